/* Timing a rival with its packets in the cache, and out of it. */
#pragma once

#include "base/types.h"
#include "kelp.h"

/* The headers of the first fit in the second-level cache, as does what they look up. */
enum { HOT_PACKETS = 4096, COLD_PACKETS = 1 << 18 };

/*
 * The seconds that COLD_PACKETS take, in passes over these @count. Hot packets are shuffled
 * before each pass, since a branch predictor would learn their order.
 */
double time_passes(struct kelp_packet *packets, size_t count, void (*pass)(const void *context),
		   const void *context);
