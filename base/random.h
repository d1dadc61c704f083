/* Seeded random numbers (SplitMix64), for choices that must be the same in every run. */
#pragma once

#include "base/types.h"

struct random {
	u64 state; /* any seed will do */
};

static inline u64 random_u64(struct random *random)
{
	u64 value = random->state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

/* From 0 to @bound - 1. */
static inline u64 random_below(struct random *random, u64 bound)
{
	return random_u64(random) % bound;
}
