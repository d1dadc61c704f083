/* The lots of the commons: finding a map's by name, giving out memory, and taking it back. */
#pragma once

#include "runtime/sharing/member.h"

/* These nest. A lot is complete before it gets its first user, so a death leaves no mess. */
void directory_lock(struct member *member);
void directory_unlock(struct member *member);

/* The rest need the lock. This frees what only closed programs had, and lists the member's own. */
int directory_enrol(struct member *member, struct kelp_error *error);

/* Frees the lots of the programs that are not open, except @spared. */
void directory_sweep(struct member *member, u32 spared);

/* Unpins a @lot, and frees it unless an open program has it too. */
void directory_give_up(struct member *member, struct lot *lot);

/* NULL if there is none. */
struct lot *directory_find(const struct member *member, const char *name, u64 scope);

/* Makes a lot like @wanted, which says all but its users and its place. */
int directory_add(struct member *member, const struct lot *wanted, struct lot **added,
		  struct kelp_error *error);

/* These need no lock, for a lot that the member uses or that is pinned. */

/* Its memory, or NULL. A worker's goes @over memory of that size, unless that is NULL. */
void *lot_map(const struct member *member, const struct lot *lot, void *over);
void lot_warm(const struct member *member, const struct lot *lot, const u8 *memory);
void lot_unmap(const struct member *member, void *memory, size_t size);

static inline u32 lot_number(const struct member *member, const struct lot *lot)
{
	return (u32)(lot - member->commons->lots);
}
