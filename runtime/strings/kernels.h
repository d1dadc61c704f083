/* The loops that touch every byte of a text, for one instruction set. All give the same results. */
#pragma once

#include "runtime/strings/sieve.h"

enum {
	MAX_SIEVES = 4,
	MARK_WORDS = MAX_STRETCH / MARK_BITS,
	STRETCH_START = ALIGN_UP(KELP_MAX_STRING + SIEVE_REACH, CACHE_LINE),
};

struct sieves {
	bool lowers_case;
	u32 count;
	struct sieve at[MAX_SIEVES];
};

/* A part of a text, copied behind what came before it. Nothing that reads it meets an edge. */
struct stretch {
	/* From the second word on, a bit for each byte that may be the last of a string. */
	_Alignas(CACHE_LINE) u64 marks[ALIGN_UP(1 + MARK_WORDS + 1, CACHE_LINE / sizeof(u64))];
	_Alignas(CACHE_LINE) u8 bytes[STRETCH_START + MAX_STRETCH + SIEVE_MARGIN];
};

struct kernels {
	bool (*is_usable)(void);
	/*
	 * Copies 1 to MAX_STRETCH bytes to STRETCH_START, and marks them and maybe a few more.
	 * Returns a bit for each word of marks, from the second on, that is not 0.
	 */
	u64 (*sift)(const struct sieves *sieves, struct stretch *stretch, const u8 *from, u32 size);
};

/* Fastest first, up to a NULL. The last is usable on any processor. */
extern const struct kernels *const all_kernels[];

extern const struct kernels avx512_kernels, avx2_kernels, sse4_kernels;
