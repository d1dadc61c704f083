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

/* A hash from a 32-bit interface index to a struct kelp_interface. */
#define KELP_INTERFACES "kelp.interfaces"

/* Hashes from a struct kelp_tuple to a struct kelp_socket or a struct kelp_connection. */
#define KELP_SOCKETS "kelp.sockets"
#define KELP_CONNECTIONS "kelp.connections"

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

struct kelp_interface {
	uint32_t mtu;
};

/*
 * A socket's source is its own end, with the address zero if it is bound to all. One with no peer
 * has zeros for the destination. A connection's source is the end that began it.
 */
struct kelp_tuple {
	uint8_t source[16];
	uint8_t destination[16];
	uint16_t source_port;
	uint16_t destination_port;
	uint8_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	uint8_t is_ipv6;
	uint16_t zone; /* of connection tracking; 0 for a socket */
};

/* The first members of struct bpf_tcp_sock. Programs read the others as 0. */
struct kelp_tcp {
	uint32_t snd_cwnd;
	uint32_t srtt_us;
	uint32_t rtt_min;
	uint32_t snd_ssthresh;
	uint32_t rcv_nxt;
	uint32_t snd_nxt;
	uint32_t snd_una;
	uint32_t mss_cache;
};

struct kelp_socket {
	uint64_t cookie;  /* no two may share one; for 0, the table chooses */
	uint32_t state;	  /* BPF_TCP_*; 0 for established with a peer, and else for listening */
	uint32_t ifindex; /* that it is bound to, or 0 */
	uint32_t mark;
	uint32_t priority;
	uint32_t uid;
	uint8_t is_ipv6_only;	 /* else one that is bound to :: also takes IPv4 */
	uint8_t uses_syncookies; /* as a listener does while its queue overflows */
	uint16_t reserved;
	struct kelp_tcp tcp;
};

struct kelp_connection {
	uint64_t status;     /* IPS_*; IPS_CONFIRMED is added */
	uint64_t expires_ms; /* in the packets' time; 0 for never */
	uint32_t mark;
	uint32_t zone_directions; /* 1 if only the key is in a zone, 2 if only the reply; else both
				   */
	struct kelp_tuple reply;  /* what is zero here is the key's, reversed */
};

#endif
