/* Small captures in the scratch folder, for the tests of `kelp run`. */
#pragma once

#include "base/types.h"

enum { FRAME_SIZE = 64 };

struct frame {
	u8 bytes[256];
	u32 len, wire_len; /* 0 means FRAME_SIZE, and len */
	u32 seconds;
};

#define assert_status(run, expected)                                                   \
	do {                                                                           \
		const struct outcome outcome_ = (run);                                 \
		if (outcome_.status != (expected))                                     \
			fail_msg("exit status %d: %s", outcome_.status, outcome_.err); \
	} while (0)

void write_frames(const char *name, int dlt, const struct frame *frames, size_t count);

/* An Ethernet frame for each of @digits, which gives its first byte. Frame N is at N seconds. */
void write_first_bytes(const char *name, const char *digits);

/* Reads with libpcap, and returns how many frames there are. */
size_t read_frames(const char *name, struct frame *frames, size_t capacity);
