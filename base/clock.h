#pragma once

#include <time.h>

#include "base/types.h"

enum { NS_PER_MS = 1000000 };

static inline struct timespec timespec_of(s64 ns)
{
	return (struct timespec){ ns / 1000000000, ns % 1000000000 };
}

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

static inline u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
