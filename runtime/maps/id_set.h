/*
 * A set of element numbers, in which finding the next member takes a few steps
 * however far off it is. That keeps a walk's time within the fuel of its rounds.
 *
 * Level 0 has a bit for each number. A bit of any other level says that a word of
 * the level below is not zero.
 */
#pragma once

#include "runtime/sharing/ledger.h"

enum { ID_SET_LEVELS = 6 }; /* 64^6 covers every u32 */

struct id_set {
	u64 *levels[ID_SET_LEVELS];
};

/* The bytes of zeroed, aligned memory that a set of numbers up to @last needs. */
size_t id_set_size(u32 last);
void id_set_init(struct id_set *set, u32 last, void *memory);

/* The least member above @id, or 0. The set may change meanwhile. */
u32 id_set_next(const struct id_set *set, u32 id);

static inline void id_set_add(struct id_set *set, u32 id, struct ledger *ledger)
{
	u64 before = 0;

	for (int level = 0; !before && level < ID_SET_LEVELS; level++, id /= 64) {
		before = set->levels[level][id / 64];
		PUT(ledger, set->levels[level][id / 64], before | BIT(id % 64));
	}
}

static inline void id_set_remove(struct id_set *set, u32 id, struct ledger *ledger)
{
	u64 left = 0;

	for (int level = 0; !left && level < ID_SET_LEVELS; level++, id /= 64) {
		left = set->levels[level][id / 64] & ~BIT(id % 64);
		PUT(ledger, set->levels[level][id / 64], left);
	}
}
