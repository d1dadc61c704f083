#include "fuzz/targets/skim_forgery.h"

#include "fuzz/finding.h"
#include "sandbox/host/answers.h"

enum { WORDS = sizeof(struct kelp_pick) / sizeof(u32) };

/* Changes a word of the totals, or of one of the last picks, which lie nearest to the end. */
static void forge(struct kelp_skimmed *answer, struct choices *choices)
{
	const u32 count = answer->pick_count;
	u8 *word = (u8 *)answer;
	u32 value;

	if (count && !choose_rarely(choices, 2))
		word = (u8 *)&answer->picks[count - 1 - choose_below(choices, MIN(count, 2))];
	word += sizeof(value) * choose_below(choices, WORDS);
	memcpy(&value, word, sizeof(value));
	value += choose_rarely(choices, 2) ? choose_number(choices) : 1;
	memcpy(word, &value, sizeof(value));
}

void check_forged_skim(const struct kelp_stretch *stretch, const struct kelp_skimmed *truth,
		       struct choices *choices)
{
	static const struct crossing crossing;
	static struct kelp_skimmed taken;
	static struct slot slot;
	u64 end = 0;

	slot.skimmed = *truth;
	require(answer_take_skimmed(&slot, &crossing, stretch, &taken),
		"skim: a true answer is refused");
	forge(&slot.skimmed, choices);
	if (!answer_take_skimmed(&slot, &crossing, stretch, &taken))
		return;
	for (u32 i = 0; i < taken.pick_count; i++) {
		require(taken.picks[i].offset >= end && taken.picks[i].index < taken.packets,
			"skim: picks are out of order");
		end = (u64)taken.picks[i].offset + taken.picks[i].size;
	}
	require(end <= taken.size && taken.size <= stretch->size, "skim: a pick lies outside");
}
