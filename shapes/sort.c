/* A radix sort from the first byte on. Most bytes of a map's keys are alike, and it skips those. */
#include "shapes/sort.h"

#include <stdlib.h>
#include <string.h>

enum { FEW = 16, VALUES = UINT8_MAX + 1 };

struct sort {
	const u8 *records;
	size_t size;
	u32 *scratch; /* as long as the whole order */
};

static const u8 *record(const struct sort *sort, u32 index)
{
	return sort->records + index * sort->size;
}

static void sort_few(const struct sort *sort, u32 *order, size_t count)
{
	for (size_t i = 1; i < count; i++)
		for (size_t k = i; k && memcmp(record(sort, order[k - 1]), record(sort, order[k]),
					       sort->size) > 0;
		     k--)
			SWAP(order[k - 1], order[k]);
}

/* The first byte from @from on in which any two of the records differ, or their size. */
static size_t first_difference(const struct sort *sort, const u32 *order, size_t count, size_t from)
{
	const u8 *first = record(sort, order[0]);
	size_t least = sort->size;

	for (size_t i = 1; i < count && least > from; i++) {
		const u8 *other = record(sort, order[i]);
		size_t at = from;

		while (at < least && other[at] == first[at])
			at++;
		least = at;
	}
	return least;
}

/* Orders by the byte @at alone. The records whose byte is N then end at @ends[N]. */
static void distribute(const struct sort *sort, u32 *order, size_t count, size_t at,
		       u32 ends[VALUES])
{
	memset(ends, 0, VALUES * sizeof(*ends));
	for (size_t i = 0; i < count; i++)
		ends[record(sort, order[i])[at]]++;
	for (u32 value = 0, start = 0; value < VALUES; value++) {
		const u32 size = ends[value];

		ends[value] = start;
		start += size;
	}
	for (size_t i = 0; i < count; i++)
		sort->scratch[ends[record(sort, order[i])[at]]++] = order[i];
	memcpy(order, sort->scratch, count * sizeof(*order));
}

/* The records agree before the byte @at. Only groups of up to half of them are recursed into. */
static void sort_from(const struct sort *sort, u32 *order, size_t count, size_t at)
{
	while (count > FEW) {
		u32 ends[VALUES], *const all = order;
		const size_t half = count / 2;

		at = first_difference(sort, order, count, at);
		if (at == sort->size)
			return;
		distribute(sort, order, count, at++, ends);
		count = 0;
		for (u32 value = 0, start = 0; value < VALUES; start = ends[value++]) {
			const size_t size = ends[value] - start;

			if (size > half) {
				order = all + start;
				count = size;
			} else if (size > 1) {
				sort_from(sort, all + start, size, at);
			}
		}
	}
	sort_few(sort, order, count);
}

u32 *sort_records(const u8 *records, size_t count, size_t size)
{
	const struct sort sort = { records, size, calloc(count + 1, sizeof(u32)) };
	u32 *order = sort.scratch ? calloc(count + 1, sizeof(u32)) : NULL;

	for (size_t i = 0; order && i < count; i++)
		order[i] = i;
	if (order && size)
		sort_from(&sort, order, count, 0);
	free(sort.scratch);
	return order;
}
