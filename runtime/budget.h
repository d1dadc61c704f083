/*
 * One limit on all the memory of a run. Each part pays before it grows, for the most that the
 * growth can come to take, and treats a refusal as it does one from the system.
 */
#pragma once

#include <errno.h>

#include "base/types.h"

enum budget_part { FOR_MAPS, FOR_HEAP, FOR_FLOWS, FOR_EVENTS, FOR_CODE, BUDGET_PARTS };

/* Zeroed, it only counts. */
struct budget {
	u64 limit, total;
	u64 parts[BUDGET_PARTS];
};

static inline u64 budget_left(const struct budget *budget)
{
	return budget->limit ? budget->limit - MIN(budget->total, budget->limit) : UINT64_MAX;
}

/* Returns 0 or -ENOMEM. */
static inline int budget_pay(struct budget *budget, enum budget_part part, u64 bytes)
{
	if (bytes > budget_left(budget))
		return -ENOMEM;
	budget->total += bytes;
	budget->parts[part] += bytes;
	return 0;
}

static inline void budget_refund(struct budget *budget, enum budget_part part, u64 bytes)
{
	budget->total -= bytes;
	budget->parts[part] -= bytes;
}

/*
 * Events get a fixed share of a @limit, or else when they are drained would decide what programs
 * can have. This much of them may wait in the run's queue, and as much again in its host.
 */
static inline u64 budget_event_room(u64 limit)
{
	return limit / 16;
}
