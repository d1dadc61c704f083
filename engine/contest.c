#include "engine/contest.h"

#include "base/clock.h"

/* A challenge that fails costs two slices in a period, so under 1% if they take 3x as long. */
enum { SLICE = 256, FIRST_PERIOD = 1 << 12, PERIOD = 1 << 17 };

/* One interrupt decides nothing, and a near tie stays with the holder. */
enum { WINS_NEEDED = 4, LOSSES_ALLOWED = 1, COST_SCALE = 1024 };

struct contest contest_start(batch_fn *lanes, batch_fn *scalar)
{
	return (struct contest){ .holder = lanes,
				 .challenger = scalar,
				 .packets_left = FIRST_PERIOD };
}

void contest_score(struct contest *contest, u64 cost)
{
	if (!contest->holder_cost) {
		contest->holder_cost = MAX(cost, 1);
		return;
	}
	++*(cost < contest->holder_cost - contest->holder_cost / 16 ? &contest->wins :
								      &contest->losses);
	contest->holder_cost = 0;
	if (contest->wins == WINS_NEEDED)
		SWAP(contest->holder, contest->challenger);
	else if (contest->losses <= LOSSES_ALLOWED)
		return;
	contest->wins = contest->losses = 0;
	contest->packets_left = PERIOD;
}

void contest_run(struct contest *contest, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	while (unlikely(contest->packets_left <= 0) && n >= LEAST_FOR_LANES) {
		const size_t slice = MIN(n, SLICE);
		const u64 start = monotonic_ns();

		(contest->holder_cost ? contest->challenger : contest->holder)(packets, slice,
									       verdicts);
		contest_score(contest, (monotonic_ns() - start) * COST_SCALE / slice);
		packets += slice;
		verdicts += slice;
		n -= slice;
	}
	contest->packets_left -= (s64)n;
	contest->holder(packets, n, verdicts);
}
