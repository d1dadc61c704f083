/* What feeder.bpf.c shares with its host. */
#pragma once

#include <linux/types.h>

enum { FED_BYTES = 120, FEEDER_TARGETS = 2 };

/* The start of a frame, which holds all its headers, and its whole length. */
struct fed_frame {
	__u64 words[FED_BYTES / 8];
	__u32 length, padded_length; /* the second is at least FED_BYTES */
};

struct feeder_state {
	__u32 next, count;
	__u32 length; /* that the frame had when the target was last called */
	__u32 target;
};
