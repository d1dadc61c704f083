/* Sets of numbers, as intervals with both ends included. */
#pragma once

#include "base/arena.h"

typedef unsigned __int128 u128 __attribute__((aligned(8))); /* as arenas align */

struct interval {
	u32 first, last;
};

struct wide_interval {
	u128 first, last;
};

typedef VEC(struct interval) interval_list;
typedef VEC(struct wide_interval) wide_interval_list;

void intervals_sort(struct arena *arena, interval_list *list); /* by their first numbers */

/* Sorts them, and joins those that overlap or touch. */
void intervals_merge(struct arena *arena, interval_list *list);

/*
 * Joins only those that overlap. Two nets that touch are not the net that they make together,
 * which would match a packet that ends before the bit that tells them apart.
 */
void wide_intervals_merge(wide_interval_list *list);

/* The host bits of the widest net that starts @interval and lies within it. */
u128 wide_interval_first_block(struct wide_interval interval);

/* Appends the fewest prefixes that make up @interval. */
void wide_interval_split(struct arena *arena, wide_interval_list *prefixes,
			 struct wide_interval interval);

static inline u32 wide_word(u128 number, u32 word)
{
	return (u32)(number >> (96 - 32 * word));
}
