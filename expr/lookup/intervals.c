#include "expr/lookup/intervals.h"

#include <errno.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_INTERVALS = 128 };

static int by_first(const void *left, const void *right)
{
	return ORDER(((const struct interval *)left)->first,
		     ((const struct interval *)right)->first);
}

static int by_wide_first(const void *left, const void *right)
{
	return ORDER(((const struct wide_interval *)left)->first,
		     ((const struct wide_interval *)right)->first);
}

/* qsort() would take most of the time that a long list needs to open. */
static void radix_sort(struct interval *from, struct interval *to, u32 count)
{
	for (u32 shift = 0; shift < 32; shift += DIGIT_BITS) {
		u32 places[DIGITS + 1] = { 0 };

		for (u32 i = 0; i < count; i++)
			places[(from[i].first >> shift) % DIGITS + 1]++;
		for (u32 digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (u32 i = 0; i < count; i++)
			to[places[(from[i].first >> shift) % DIGITS]++] = from[i];
		SWAP(from, to);
	}
}

void intervals_sort(struct arena *arena, interval_list *list)
{
	struct interval *spare;

	if (list->count <= FEW_INTERVALS) {
		vec_sort(list, by_first);
		return;
	}
	spare = calloc(list->count, sizeof(*spare));
	if (!spare)
		arena_fail(arena, -ENOMEM);
	radix_sort(list->at, spare, list->count);
	free(spare);
}

void intervals_merge(struct arena *arena, interval_list *list)
{
	u32 kept = 0;

	intervals_sort(arena, list);
	vec_for_each(next, list) {
		if (kept && next->first <= (u64)list->at[kept - 1].last + 1)
			list->at[kept - 1].last = MAX(list->at[kept - 1].last, next->last);
		else
			list->at[kept++] = *next;
	}
	list->count = kept;
}

void wide_intervals_merge(wide_interval_list *list)
{
	u32 kept = 0;

	vec_sort(list, by_wide_first);
	vec_for_each(next, list) {
		if (kept && next->first <= list->at[kept - 1].last)
			list->at[kept - 1].last = MAX(list->at[kept - 1].last, next->last);
		else
			list->at[kept++] = *next;
	}
	list->count = kept;
}

u128 wide_interval_first_block(struct wide_interval interval)
{
	u128 fitting = interval.last - interval.first;

	if (fitting & (fitting + 1)) {
		for (u32 shift = 1; shift < 128; shift *= 2)
			fitting |= fitting >> shift;
		fitting >>= 1;
	}
	return fitting & (interval.first - 1) & ~interval.first;
}

void wide_interval_split(struct arena *arena, wide_interval_list *prefixes,
			 struct wide_interval interval)
{
	do {
		vec_push(arena, prefixes,
			 { interval.first, interval.first | wide_interval_first_block(interval) });
		interval.first = vec_last(prefixes).last + 1;
	} while (vec_last(prefixes).last != interval.last);
}
