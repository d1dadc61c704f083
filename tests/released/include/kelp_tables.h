/* SPDX-License-Identifier: MIT */
/*
 * The tables from which helpers answer questions about the system. Every handle
 * has them as maps with these names, empty until the host fills them. Addresses
 * are in network order and numbers in host order.
 */
#ifndef KELP_TABLES_H
#define KELP_TABLES_H

#include <stdint.h>

/* LPM tries from a 32-bit prefix length and a 4- or 16-byte address to a struct kelp_route. */
#define KELP_ROUTES4 "kelp.routes4"
#define KELP_ROUTES6 "kelp.routes6"

/* Hashes from a packet's 32-bit ingress to a struct kelp_tunnel or a struct kelp_cgroup. */
#define KELP_TUNNELS "kelp.tunnels"
#define KELP_CGROUPS "kelp.cgroups"

/* An IPv4 address takes the first four bytes of a 16-byte member. */
struct kelp_route {
	uint32_t ifindex;
	uint32_t mtu; /* 0 for no limit */
	uint32_t metric;
	uint32_t result;     /* 0, or the BPF_FIB_LKUP_RET_* that the route always gives */
	uint8_t gateway[16]; /* zero where the destination is on the link */
	uint8_t source[16];  /* for BPF_FIB_LOOKUP_SRC */
	uint8_t smac[6];
	uint8_t dmac[6]; /* zero where the neighbour is unknown */
};

struct kelp_tunnel {
	uint32_t id;
	uint32_t label; /* the IPv6 flow label */
	uint8_t remote[16];
	uint8_t local[16];
	uint8_t is_ipv6;
	uint8_t tos;
	uint8_t ttl;
	uint8_t options_len;
	uint8_t options[256];
};

/* The cgroup of the packet's socket. A cgroup array holds the same ids. */
struct kelp_cgroup {
	uint32_t classid;
	uint32_t path[15]; /* nonzero ids, from the root down to the cgroup itself */
};

#endif
