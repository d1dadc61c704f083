/*
 * A map whose memory is in the commons. Each run has a struct map of its own for it, which the
 * same class lays over that memory. A shared map takes all its address space at once, and so never
 * grows under a reader.
 *
 * Readers take no lock. Its update() and remove() are the class's, inside the ledger's lock.
 */
#pragma once

#include "runtime/maps/map.h"
#include "runtime/sharing/ledger.h"
#include "runtime/timer_queue.h"

struct share {
	struct map_ops ops;
	const struct map_ops *unlocked; /* the class's */
	struct map *map;		/* and not one of its parts */
	u8 *memory;
	size_t size, used;
	u32 lock_depth;
	bool needs_lock;
	/* How many elements this handle has removed, and its stamps at the last two marks. */
	u32 retired;
	u64 last_mark, awaited_mark;
	struct timer_queue timers;
	u8 key[]; /* a copy that no other CPU can change while it is being stored */
};

/* Whether the runs that share state have one copy of such a map. */
bool map_def_is_shared(const struct map_def *def);

/* Comes before the class's init(), whose memory is at most @footprint. Takes no @lot by name. */
int share_open(struct map *map, u64 footprint, struct lot *lot, struct kelp_error *error);
/* ... and this after it. */
void share_finish(struct map *map);
void share_close(struct map *map);

/* For a worker, which made the @map over memory of its own before it had joined. */
int share_claim_late(struct map *map, struct kelp_error *error);

/* Enters the pages that hold something in this process's tables, so that no packet waits for that.
 */
void share_warm(const struct map *map);

/* The next @size bytes of its memory, in cache lines of their own. */
void *share_take(struct share *share, size_t size);

void share_lock(struct share *share, bool is_for_host);
void share_unlock(struct share *share);

/* These nest, and make several operations one to other writers. Unshared, they do nothing. */
static inline void map_lock(const struct map *map)
{
	if (unlikely(map->share))
		share_lock(map->share, false);
}

static inline void map_unlock(const struct map *map)
{
	if (unlikely(map->share))
		share_unlock(map->share);
}

/* Copy @size bytes from @offset on of the @value, under its spin lock and around its timer. NULL is
 * zeros. */
void share_store(const struct map *map, u8 *value, const void *from, u32 offset, u32 size);
void share_load(const struct map *map, void *to, u8 *value, u32 offset, u32 size);
