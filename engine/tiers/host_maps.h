/* Finding the maps that only the host can change, so that code may take them as constants. */
#pragma once

#include "base/types.h"

struct engine;

/* Of the copies of arrays. They are made between two batches, so they must be quick. */
enum { MAX_KNOWN_ARRAY = 1 << 20, MAX_KNOWN_BYTES = 2 << 20 };

struct host_map {
	u32 index; /* in the object */
	/* Of an array's copy, among those of all. A map without one is known while it is empty. */
	u32 offset, size;
};

struct host_maps {
	struct host_map *at; /* for the caller to free */
	u32 count;
	u32 bytes; /* of all the copies */
};

/* False without the memory for it. */
bool find_host_maps(const struct engine *engine, struct host_maps *found);
