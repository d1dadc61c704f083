/*
 * The kernel's own structures that calls lend to programs. Their layout varies between kernels,
 * so programs reach them through CO-RE, and kelp has a layout of its own with the members that
 * it can fill. The end of bytecode/core/linux_definitions.c gives it under the kernel's names.
 */
#pragma once

#include "base/types.h"
#include "kelp_tables.h"

/* struct tcp_sock, of which every other kind of socket is a beginning. */
struct linux_sock {
	u32 daddr, rcv_saddr;
	u16 dport, num, family;
	u8 state;
	u32 bound_dev_if;
	u32 v6_daddr[4], v6_rcv_saddr[4];
	u64 cookie;
	u32 mark, priority;
	u16 type, protocol;
	_Alignas(u64) struct kelp_tcp tcp;
};

struct linux_conntrack_tuple {
	u32 source[4];
	u16 source_port, family;
	u32 destination[4];
	u16 destination_port;
	u8 protocol, direction;
};

/* Its status and mark are the very ones that the host reads. */
struct linux_nf_conn {
	struct kelp_connection given;
	u32 timeout; /* in jiffies */
	u16 zone;
	u8 zone_flags, zone_directions;
	struct linux_conntrack_tuple tuples[2];
};

struct linux_flow_tuple {
	u32 source[4], destination[4];
	u16 source_port, destination_port;
	u8 family, protocol;
	u8 direction : 2, xmit_type : 3, encap_num : 2;
};

struct linux_flow_offload {
	struct linux_flow_tuple tuples[2];
	u64 flags;
};

/* A program that is given either tuple of the flow may reach the other, so one more follows. */
struct connection_view {
	struct linux_nf_conn conn;
	struct kelp_tuple key;
	struct linux_flow_offload flow;
	struct linux_flow_tuple beyond;
};
