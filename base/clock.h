#pragma once

#include <time.h>

#include "base/types.h"

enum { NS_PER_MS = 1000000 };

static inline struct timespec timespec_of(s64 ns)
{
	return (struct timespec){ ns / 1000000000, ns % 1000000000 };
}

static inline u64 monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}
