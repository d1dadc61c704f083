# The length of one port is checked, and two are read.
s/take(cursor, sizeof(struct ports))/take(cursor, sizeof(__be16))/
