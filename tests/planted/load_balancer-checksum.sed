# The carry of the first fold is lost.
s/return ~(sum + (sum >> 16));/return ~sum;/
