/*
 * A filter for a Linux packet socket, in classic BPF, that passes at least the packets which a
 * test matches once libpcap has put their VLAN tag back or made up their cooked header.
 */
#pragma once

#include "expr/compiler.h"

/*
 * Sets c->socket_filter, unless it would pass everything. @matches counts only for the packets for
 * which @applies is true, and all others pass. Comes before any emitting.
 */
void socket_filter_make(struct compiler *c, const struct test *applies, const struct test *matches);
