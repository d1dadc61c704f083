# A limited source loses its last packet of each window.
s/++usage->packets <= limit/++usage->packets < limit/
