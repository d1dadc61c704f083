/* What a test asks network.bpf.c and conntrack.bpf.c, and what they answer. */
#pragma once

enum question {
	ASK_TCP,
	ASK_ANY_TCP,
	ASK_UDP,
	ASK_MAPPED,
	ASK_CASTS,
	ASK_STORE,
	ASK_ASSIGN,
	ASK_OWN,
	ASK_COOKIE,
	ASK_RAW_COOKIE,
	ASK_MTU,
	ASK_NEIGHBOUR,
};

struct dialogue {
	__u32 question;
	__u32 size;
	__u64 args[3];
	struct bpf_sock_tuple tuple;
	__u8 ip[40], tcp[60];
	__s64 results[8];
	struct bpf_sock found;
};
