#include "cli/feed/merge.h"

#include <stdlib.h>

void merge_start(struct merge *merge, const struct survey *survey)
{
	*merge = (struct merge){
		.survey = survey,
		.heap = (struct reading **)must_resize(NULL, survey->count + 1,
						       sizeof(*merge->heap)),
	};
}

void merge_release(struct merge *merge)
{
	free((void *)merge->heap);
}

static bool has_packet_due(const struct reading *reading)
{
	return reading->parcel && reading->packet < reading->parcel->chunk.count &&
	       !has_note_due(reading);
}

/* Readings lie in the order of their names. Their headers go in that order, and before packets. */
static bool goes_before(const struct reading *a, const struct reading *b)
{
	if (a->key != b->key)
		return a->key < b->key;
	return a->key ? a > b : a < b;
}

static void sift_down(struct merge *merge)
{
	struct reading **heap = merge->heap;

	for (size_t at = 0, child; (child = 2 * at + 1) < merge->count; at = child) {
		child += child + 1 < merge->count && goes_before(heap[child + 1], heap[child]);
		if (!goes_before(heap[child], heap[at]))
			return;
		SWAP(heap[child], heap[at]);
	}
}

static void set_key(struct reading *reading)
{
	const u64 time_ns = has_packet_due(reading) ?
				    reading->parcel->chunk.packets[reading->packet].time_ns :
				    0;

	reading->key = has_packet_due(reading) + MIN(time_ns, UINT64_MAX - 1);
}

static void begin_next(struct merge *merge)
{
	struct reading **heap = merge->heap;
	size_t at = merge->count++;

	heap[at] = merge->survey->order[merge->begun++];
	set_key(heap[at]);
	for (; at && goes_before(heap[at], heap[(at - 1) / 2]); at = (at - 1) / 2)
		SWAP(heap[at], heap[(at - 1) / 2]);
}

u64 merge_horizon(const struct merge *merge)
{
	return merge->begun < merge->survey->count ? merge->survey->order[merge->begun]->first_ns :
						     UINT64_MAX;
}

static bool must_let_next_begin(const struct merge *merge)
{
	const struct reading *top = merge->heap[0];
	const u64 horizon_ns = merge_horizon(merge);
	const struct chunk *chunk;

	if (likely(top->key <= horizon_ns))
		return false;
	chunk = &top->parcel->chunk;
	return top->key - 1 > horizon_ns || chunk->packets[chunk->count - 1].time_ns != horizon_ns;
}

struct reading *merge_top(struct merge *merge)
{
	while (merge->begun < merge->survey->count && (!merge->count || must_let_next_begin(merge)))
		begin_next(merge);
	return merge->count ? merge->heap[0] : NULL;
}

void merge_update_top(struct merge *merge)
{
	set_key(merge->heap[0]);
	sift_down(merge);
}

void merge_remove_top(struct merge *merge)
{
	merge->heap[0] = merge->heap[--merge->count];
	sift_down(merge);
}
