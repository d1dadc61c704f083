/* A packet for sharing.bpf.c: one operation, and what came of it. */
#pragma once

enum subject { ON_HASH, ON_LRU, ON_TRIE, ON_QUEUE, ON_STACK, ON_WORD, ON_PER_CPU_HASH, ON_PER_CPU };

enum deed {
	DO_LOOKUP, /* or peek */
	DO_UPDATE, /* or push */
	DO_DELETE, /* or pop */
	DO_ADD,
	DO_EXCHANGE,
	DO_COMPARE, /* with the key */
	DO_ASK_CPU,
	DO_LOOK_AT_CPU, /* whose number is the value */
	DO_ALL_ATOMICS,
	DO_TRANSFER,	/* under the lock, taking as many rounds as the key says */
	DO_START_TIMER, /* for as many ns as the value says */
	DO_CANCEL_TIMER,
	DO_FOLLOW_INNER,
	DO_TAIL_CALL,
	DO_TEST_MEMBER,
	DO_SEARCH, /* in the value's bytes */
	DO_ROUTE,
	DO_SEND,
	DO_DRAW,
	DO_CHURN, /* until the fuel is gone: puts and takes keys, whose values are 1 more */
};

enum { SMALL = 6, ROOMY = 64, DEPTH = 4, TORN = -1000 };

struct prefix_key {
	__u32 length, address;
};

/* Both halves are always the same. */
struct twins {
	__u64 first, second;
};

struct account {
	__u64 debit;
	__u32 lock;
	__u64 credit;
};

struct order {
	__u8 subject, deed, flags;
	__u8 is_timed;
	__u32 length; /* of a prefix */
	__u32 key;
	__u64 value;
	__s64 result; /* a value that was found, or an errno */
	__u64 called, returned;
};
