#include "cli/fuzz/features.h"

#include <stdlib.h>

#include "cli/report.h"

/* The first feature is in every trial, since AFL++ takes an empty map for a mistake. */
enum { FIRST_DECISION = 1, DECISIONS = 509, MAP_UNIT = 64 };

void features_open(struct features *features, const struct harness *harness)
{
	u32 count = FIRST_DECISION + DECISIONS;

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		features->first[role] = count;
		count += WAYS_OF_A_PLACE * harness->subjects[role].place_count;
	}
	features->count = ALIGN_UP(count, MAP_UNIT);
	features->seen = must_zero(features->count, 1);
}

void features_close(struct features *features)
{
	free(features->seen);
}

/* As AFL++ has it: 1, 2, 3, and from 4, 8, 16, 32 and 128 on. */
static u8 rough_count(u64 count)
{
	if (count < 4)
		return (u8)BIT(count - 1);
	return count >= 128 ? BIT(7) : (u8)BIT(log2_up((u32)MIN(count, 32) + 1));
}

bool features_note(struct features *features, const struct harness *harness, u8 *map)
{
	bool has_new = false;

	for_each_subject(subject, harness) {
		const u32 first = features->first[subject - harness->subjects];

		for_each_count(count, subject) {
			const u32 decision = first + count->place * KELP_MAX_OUTCOMES + count->kind;
			const u32 feature = way_of(count) != NO_WAY ?
						    first + way_of(count) :
						    FIRST_DECISION + decision % DECISIONS;
			const u64 times = way_of(count) != NO_WAY ? count->count : 1;

			has_new |= !(features->seen[feature] & rough_count(times));
			features->seen[feature] |= rough_count(times);
			if (map)
				map[feature] = (u8)MIN(times, UINT8_MAX);
		}
	}
	if (map)
		map[0] = 1;
	return has_new;
}

static bool has_gone_both_ways(const u8 *seen, u32 place)
{
	return seen[way_of(&(struct kelp_count){ place, KELP_COUNT_JUMPS, 1 })] &&
	       seen[way_of(&(struct kelp_count){ place, KELP_COUNT_FALLS, 1 })];
}

void features_list_wanted(const struct features *features, const struct harness *harness,
			  struct wanted *wanted)
{
	wanted->count = 0;
	for_each_subject(subject, harness) {
		const u8 *seen = features->seen + features->first[subject - harness->subjects];

		for_each_count(count, subject)
			if (count->kind == KELP_COUNT_RUNS && subject->compared[count->place] &&
			    !has_gone_both_ways(seen, count->place) && wanted->count < MAX_WANTED)
				wanted->numbers[wanted->count++] = subject->compared[count->place];
	}
}
