#include "engine/chooser.h"

/* A failed challenge then costs about 1% of its period, or less. */
enum { FIRST_PERIOD = 1 << 14, MOST_PERIODS = 16, SLICE_OF_SMALL = 32, COST_SCALE = 1024 };

/*
 * The holder is judged by its best slice, which no interrupt can spoil. The challenger
 * starts with cold code and tables, so it gets many tries unless it is hopeless.
 */
enum { HOLDER_SLICES = 4, MOST_TRIES = 16, WINS_NEEDED = 4, LEAST_TRIES = 4, HOPELESS_RATIO = 3 };

struct chooser chooser_start(u32 ways, bool differ_for_small, u64 now)
{
	return (struct chooser){ .ways = ways,
				 .challenger = 1,
				 .untried = ways - 1,
				 .due = ways > 1 ? now + FIRST_PERIOD : UINT64_MAX,
				 .small_from = differ_for_small ? 0 : UINT64_MAX };
}

u32 chooser_on_trial(const struct chooser *chooser)
{
	return chooser->slices < HOLDER_SLICES ? chooser->holder : chooser->challenger;
}

static bool is_lost(const struct chooser *chooser)
{
	const u32 tries = chooser->slices - HOLDER_SLICES;

	return tries == MOST_TRIES ||
	       (tries >= LEAST_TRIES && chooser->least[1] / HOPELESS_RATIO > chooser->least[0]);
}

/* The slower a challenger was, the longer it takes to earn back its slices. */
static u64 next_period(const struct chooser *chooser)
{
	const u64 periods = chooser->least[1] / HOPELESS_RATIO / MAX(chooser->least[0], 1);

	if (chooser->untried > 1)
		return FIRST_PERIOD;
	return CHOOSER_PERIOD * MIN(MAX(periods, 1), MOST_PERIODS);
}

static void end_challenge(struct chooser *chooser, u32 winner, u64 now)
{
	u32 next = (chooser->challenger + 1) % chooser->ways;

	if (next == winner)
		next = (next + 1) % chooser->ways;
	*chooser = (struct chooser){ .ways = chooser->ways,
				     .holder = winner,
				     .challenger = next,
				     .untried = chooser->untried - !!chooser->untried,
				     .due = now + next_period(chooser),
				     .small_from = chooser->small_from };
}

static void end_slice(struct chooser *chooser, u64 cost, u64 now)
{
	const bool of_challenger = chooser->slices >= HOLDER_SLICES;
	u64 *least = &chooser->least[of_challenger];

	*least = *least ? MIN(*least, cost) : cost;
	chooser->slices++;
	if (!of_challenger)
		return;
	chooser->wins += cost < chooser->least[0];
	if (chooser->wins == WINS_NEEDED)
		end_challenge(chooser, chooser->challenger, now);
	else if (is_lost(chooser))
		end_challenge(chooser, chooser->holder, now);
}

void chooser_score(struct chooser *chooser, u64 ns, size_t packets, u64 now)
{
	u64 cost;

	chooser->ns += ns;
	chooser->packets += packets;
	if (packets < LEAST_FOR_LANES && chooser->packets < SLICE_OF_SMALL)
		return;
	cost = chooser->ns * COST_SCALE / chooser->packets;
	chooser->ns = chooser->packets = 0;
	end_slice(chooser, cost, now);
}
