#include "engine/chooser.h"

#include "base/clock.h"

/* A failed challenge then costs about 1% of its period, or less. */
enum { SLICE = 256, FIRST_PERIOD = 1 << 14, PERIOD = 1 << 19, COST_SCALE = 1024 };

/*
 * The holder is judged by its best slice, which no interrupt can spoil. The challenger
 * starts with cold code and tables, so it gets many tries unless it is hopeless.
 */
enum { HOLDER_SLICES = 4, MOST_TRIES = 16, WINS_NEEDED = 4, LEAST_TRIES = 4, HOPELESS_RATIO = 3 };

struct chooser chooser_start(batch_fn *lanes, batch_fn *scalar)
{
	return (struct chooser){ .holder = lanes,
				 .challenger = scalar,
				 .packets_left = FIRST_PERIOD };
}

static bool is_lost(const struct chooser *chooser)
{
	const u32 tries = chooser->slices - HOLDER_SLICES;

	return tries == MOST_TRIES ||
	       (tries >= LEAST_TRIES && chooser->least[1] / HOPELESS_RATIO > chooser->least[0]);
}

void chooser_score(struct chooser *chooser, u64 cost)
{
	const bool of_challenger = chooser->slices >= HOLDER_SLICES;
	u64 *least = &chooser->least[of_challenger];

	*least = *least ? MIN(*least, cost) : cost;
	chooser->slices++;
	if (!of_challenger)
		return;
	chooser->wins += cost < chooser->least[0];
	if (chooser->wins == WINS_NEEDED)
		SWAP(chooser->holder, chooser->challenger);
	else if (!is_lost(chooser))
		return;
	*chooser = (struct chooser){ .holder = chooser->holder,
				     .challenger = chooser->challenger,
				     .packets_left = PERIOD };
}

void chooser_run(struct chooser *chooser, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	while (unlikely(chooser->packets_left <= 0) && n >= LEAST_FOR_LANES) {
		const size_t slice = MIN(n, SLICE);
		batch_fn *const run =
			chooser->slices < HOLDER_SLICES ? chooser->holder : chooser->challenger;
		const u64 start = monotonic_ns();

		run(packets, slice, verdicts);
		chooser_score(chooser, (monotonic_ns() - start) * COST_SCALE / slice);
		packets += slice;
		verdicts += slice;
		n -= slice;
	}
	chooser->packets_left -= (s64)n;
	chooser->holder(packets, n, verdicts);
}
