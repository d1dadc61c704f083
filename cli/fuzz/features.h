/*
 * What guides the search: how often a trial ran each place and each way of each branch, in all
 * subjects, and which places decided which verdicts. Each is a byte of AFL++'s map.
 */
#pragma once

#include "cli/fuzz/harness.h"
#include "cli/mutator/dictionary.h"

struct features {
	u32 count;
	u32 first[ROLE_COUNT]; /* of each subject's */
	u8 *seen;	       /* for each, a bit for each rough count that a trial has had */
};

void features_open(struct features *features, const struct harness *harness);
void features_close(struct features *features);

/* Says whether the last trial has a new one. @map is NULL, or zeroed and of the features' count. */
bool features_note(struct features *features, const struct harness *harness, u8 *map);

/* Comes after that. */
void features_list_wanted(const struct features *features, const struct harness *harness,
			  struct wanted *wanted);

/* What `kelp run --coverage` shows of a subject: its places, and the ways of their branches. */
enum { WAYS_OF_A_PLACE = 3, NO_WAY = UINT32_MAX };

static inline u32 way_of(const struct kelp_count *count)
{
	switch (count->kind) {
	case KELP_COUNT_RUNS:
		return count->place * WAYS_OF_A_PLACE;
	case KELP_COUNT_JUMPS:
		return count->place * WAYS_OF_A_PLACE + 1;
	case KELP_COUNT_FALLS:
		return count->place * WAYS_OF_A_PLACE + 2;
	default:
		return NO_WAY;
	}
}
