/*
 * The order of packets from several files, which is mergecap's: each file keeps its own, the
 * earliest next packet goes first, and of equal ones that of the file which was named last.
 *
 * A file takes part from the time of its first packet. It waits for one that ends at that very
 * time, so that files which were rotated between two packets of one time follow each other.
 */
#pragma once

#include "cli/feed/survey.h"

struct merge {
	const struct survey *survey;
	size_t begun;	       /* of the survey's order */
	struct reading **heap; /* those that have begun and not ended */
	size_t count;
};

void merge_start(struct merge *merge, const struct survey *survey);
void merge_release(struct merge *merge);

/* The reading whose turn it is, or NULL after the last. */
struct reading *merge_top(struct merge *merge);

/* Comes after that one has moved on in its parcel, or has got another. */
void merge_update_top(struct merge *merge);
void merge_remove_top(struct merge *merge);

/* When the next file begins, or UINT64_MAX. */
u64 merge_horizon(const struct merge *merge);

static inline bool has_note_due(const struct reading *reading)
{
	const struct chunk *chunk = &reading->parcel->chunk;

	return reading->note < chunk->note_count &&
	       chunk->notes[reading->note].packets_before == reading->packet;
}
