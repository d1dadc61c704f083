/* Seeded choices, so that every run of a test or benchmark is the same. */
#pragma once

#include "base/random.h"

static inline bool random_percent(struct random *random, unsigned percent)
{
	return random_below(random, 100) < percent;
}

static inline void random_fill(struct random *random, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = random_u64(random);
}

#define random_pick(random, array) ((array)[random_below(random, ARRAY_SIZE(array))])
