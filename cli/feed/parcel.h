/* A chunk's records, kept for later in no more memory than they need. */
#pragma once

#include "cli/capture/chunk.h"

struct parcel {
	struct parcel *next; /* in a queue */
	size_t cost;	     /* in bytes of memory */
	struct chunk chunk;  /* which has only what a reader finds, and any verdicts */
};

/* One free() releases it. */
struct parcel *parcel_pack(const struct chunk *chunk);

/* Fills an empty chunk. */
void parcel_unpack(const struct parcel *parcel, struct chunk *chunk);
