/*
 * Copies of maps as they lie in memory, for a mark. To go back to one takes a comparison of the
 * two, and changes only where they differ. So pages of zeros are never written, on either side.
 */
#pragma once

#include "runtime/maps/pool.h"

struct map_copy {
	struct map *map;
	u8 *bytes; /* for the owner to free */
	struct pool_tally tally;
	bool is_walked;
};

/* It must be an array or a pool, with no timer or reference, in a run that shares nothing. */
bool map_can_be_copied(const struct map *map);

/* These fail only when memory does. */
bool copy_take(struct map_copy *copy, struct map *map);
bool copy_put_back(const struct map_copy *copy);
