/*
 * runtime/strings/: sets of strings, and searching text for them. It may include runtime/maps/.
 *
 * A matcher is made from a set's strings, and never changes. Short strings would spoil the sieve
 * of long ones, so it divides them by length into tiers. The sieves of all tiers mark places in a
 * stretch of text, and their suffixes then answer for those places in order. So the answer never
 * depends on a sieve, and a place costs a bounded time.
 */
#pragma once

#include "runtime/strings/kernels.h"
#include "runtime/strings/suffixes.h"

/* struct kelp_search of kelp_prog.h. A program owns it, so it may hold anything, anywhere. */
struct __attribute__((packed)) search {
	u32 end;
	u16 length;
	u16 kept;
	u8 recent[KELP_MAX_STRING + 1];
};

struct matcher {
	const struct kernels *kernels;
	u32 reach; /* the bytes before its last that the longest string has */
	/* By tier, the longest strings first. */
	struct sieves sieves;
	struct suffixes suffixes[MAX_SIEVES];
};

/* The most that matcher_build() takes of its room. */
enum {
	MATCHER_BASE_BYTES = MAX_SIEVES * (SIEVE_BASE_BYTES + 4 * CACHE_LINE) + CACHE_LINE,
	MATCHER_BYTES_PER_STRING =
		sizeof(struct string) + SIEVE_BYTES_PER_STRING + SUFFIXES_BYTES_PER_STRING,
};

/* The @strings must differ, and their text must outlive the matcher. */
void matcher_build(struct matcher *matcher, const struct string *strings, u32 count,
		   bool ignores_case, struct room *room);

/* kelp_strings_find(). The @data may overlap the @search. */
void *matcher_find(const struct matcher *matcher, struct search *search, const u8 *data, u32 size);
