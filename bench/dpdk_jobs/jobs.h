/* The keys and values of the maps in jobs.bpf.c. */
#pragma once

#include <linux/types.h>

enum { RULE_COUNT = 1000 };

struct route4_key {
	__u32 length;
	__be32 address;
};

struct route6_key {
	__u32 length;
	__be32 address[4];
};

struct traffic {
	__u64 packets, bytes;
};

/* Addresses and masks are in network order, and ports in the host's. */
struct rule {
	__be32 source, source_mask, destination, destination_mask;
	__u16 first_port, last_port;
	__u32 protocol;
};
