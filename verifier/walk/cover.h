/* Whether one state covers another, and the pairing of their names that this takes. */
#pragma once

#include "verifier/proof.h"

#define NULL_OBJECT UINT32_MAX

struct link {
	u32 symbol; /* 0 for a constant */
	s32 shift;
	bool is_low, exists;
};

struct pairing {
	u32 left, right;
	s64 shift;
	u32 name;
	bool is_low;
};

/* A VEC with a name. */
struct pairings {
	struct pairing *at;
	u32 count, capacity;
};

static inline struct link link_of(const struct value *value)
{
	const u64 constant = value->scalar.bits.ones;

	if (scalar_is_constant(&value->scalar))
		return (struct link){ 0, (s32)constant, (s64)constant != (s32)constant, true };
	return (struct link){ value->symbol, value->shift, value->links_low_half, value->symbol };
}

static inline bool length_covers(struct length outer, struct length inner)
{
	return outer.min <= inner.min && outer.max >= inner.max;
}

/* Whether every run in @inner is also in @outer. */
bool state_covers(struct proof *proof, const struct state *outer, const struct state *inner);
