/* The rules of rule_loops.bpf.c, and the header of the packets that it takes. */
#pragma once

#include <linux/types.h>

enum { RULE_SLOTS = 1200, RULE_TYPES = 3 };

/* Ports follow it, unless its type is 0. */
struct ruled_header {
	__u8 type, flags, hops, rule_count;
	__be32 source, destination[2];
};

/* A mask, a length or a flag of 0 leaves its field open. */
struct rule {
	__u8 is_set : 1, has_ports : 1, has_flag : 1, flag : 1, has_hops : 1;
	__u8 type, length, least_hops;
	__be32 source, source_mask, destination[2];
	__u16 first_port, last_port;
	__u32 priority, unused;
};
