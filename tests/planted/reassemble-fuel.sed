# The walk along the list starts over at each step, so a third fragment in order never ends it.
s/link = &(\*link)->next;/link = \&datagram->pieces->next;/
