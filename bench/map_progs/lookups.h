/* The frames that lookups.bpf.c takes. */
#pragma once

#include <linux/types.h>

/* As long as an IPv4 flow's addresses, ports and protocol. A trie takes the first word. */
struct lookup_key {
	__u32 words[4];
};

struct lookup_frame {
	__u8 before[24];
	struct lookup_key key;
	__u8 after[24];
};
