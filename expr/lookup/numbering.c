#include "expr/lookup/numbering.h"

enum { FIRST_CAPACITY = 8 };

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

struct numbered {
	const void *thing;
	u64 detail;
	u32 number;
};

static struct numbered *find(const struct numbering *numbering, const void *thing, u64 detail)
{
	const u64 hash = ((uintptr_t)thing * GOLDEN_RATIO ^ detail) * GOLDEN_RATIO;

	for (u64 i = hash >> 32;; i++) {
		struct numbered *slot = &numbering->slots[i & (numbering->capacity - 1)];

		if (!slot->thing || (slot->thing == thing && slot->detail == detail))
			return slot;
	}
}

static void grow(struct arena *arena, struct numbering *numbering)
{
	const struct numbering old = *numbering;

	numbering->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
	numbering->slots = arena_new(arena, struct numbered, numbering->capacity);
	for (u32 i = 0; i < old.capacity; i++)
		if (old.slots[i].thing)
			*find(numbering, old.slots[i].thing, old.slots[i].detail) = old.slots[i];
}

u32 number_of(struct arena *arena, struct numbering *numbering, const void *thing, u64 detail)
{
	struct numbered *slot;

	if (2 * numbering->count >= numbering->capacity)
		grow(arena, numbering);
	slot = find(numbering, thing, detail);
	if (!slot->thing)
		*slot = (struct numbered){ thing, detail, numbering->count++ };
	return slot->number;
}
