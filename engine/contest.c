#include "engine/contest.h"

#include "base/clock.h"

/* A failed challenge then costs about 1% of its period, or less. */
enum { SLICE = 256, FIRST_PERIOD = 1 << 14, PERIOD = 1 << 19, COST_SCALE = 1024 };

/*
 * The holder is judged by its best slice, which no interrupt can spoil. The challenger
 * starts with cold code and tables, so it gets many tries unless it is hopeless.
 */
enum { HOLDER_SLICES = 4, MOST_TRIES = 16, WINS_NEEDED = 4, LEAST_TRIES = 4, HOPELESS_RATIO = 3 };

struct contest contest_start(batch_fn *lanes, batch_fn *scalar)
{
	return (struct contest){ .holder = lanes,
				 .challenger = scalar,
				 .packets_left = FIRST_PERIOD };
}

static bool is_lost(const struct contest *contest)
{
	const u32 tries = contest->slices - HOLDER_SLICES;

	return tries == MOST_TRIES ||
	       (tries >= LEAST_TRIES && contest->least[1] / HOPELESS_RATIO > contest->least[0]);
}

void contest_score(struct contest *contest, u64 cost)
{
	const bool of_challenger = contest->slices >= HOLDER_SLICES;
	u64 *least = &contest->least[of_challenger];

	*least = *least ? MIN(*least, cost) : cost;
	contest->slices++;
	if (!of_challenger)
		return;
	contest->wins += cost < contest->least[0];
	if (contest->wins == WINS_NEEDED)
		SWAP(contest->holder, contest->challenger);
	else if (!is_lost(contest))
		return;
	*contest = (struct contest){ .holder = contest->holder,
				     .challenger = contest->challenger,
				     .packets_left = PERIOD };
}

void contest_run(struct contest *contest, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	while (unlikely(contest->packets_left <= 0) && n >= LEAST_FOR_LANES) {
		const size_t slice = MIN(n, SLICE);
		batch_fn *const run =
			contest->slices < HOLDER_SLICES ? contest->holder : contest->challenger;
		const u64 start = monotonic_ns();

		run(packets, slice, verdicts);
		contest_score(contest, (monotonic_ns() - start) * COST_SCALE / slice);
		packets += slice;
		verdicts += slice;
		n -= slice;
	}
	contest->packets_left -= (s64)n;
	contest->holder(packets, n, verdicts);
}
