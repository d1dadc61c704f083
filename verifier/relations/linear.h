/* Linear inequalities over integers that go by symbols, and the bounds that follow from them. */
#pragma once

#include "verifier/domain/bounds.h"

enum {
	MAX_TERMS = 4,
	MAX_FACTOR = 1 << 16,
	MAX_UNKNOWNS = 24,
	MAX_ROWS = 96,
};

/* A constant, far below MODEST, plus multiples of symbols. */
struct linear {
	s64 constant;
	u32 count;
	struct term {
		u32 symbol;
		s32 factor;
	} terms[MAX_TERMS];
};

/* @a + @factor * @b */
static inline struct linear linear_add(struct linear a, s32 factor, struct linear b)
{
	a.constant += factor * b.constant;
	for (u32 i = 0; i < b.count; i++)
		a.terms[a.count++] = (struct term){ b.terms[i].symbol, factor * b.terms[i].factor };
	return a;
}

/* Bounds on a sum of unknowns. Its factors have no common divisor, and the first is positive. */
struct row {
	s32 factors[MAX_UNKNOWNS];
	struct bounds bounds;
};

/* Some inequalities around one goal, which is unknown 0. What does not fit is left out. */
struct system {
	u32 unknown_count, row_count;
	u32 symbols[MAX_UNKNOWNS];
	u32 oldest; /* the least of the symbols */
	bool is_contradictory;
	u64 work, allowance; /* in the units of the budget; past the allowance it gives up */
	struct row rows[MAX_ROWS];
};

void system_start(struct system *system, const struct linear *goal, u64 allowance);

static inline bool system_may_work(const struct system *system)
{
	return system->work <= system->allowance;
}

/* Takes in that @form lies within @bounds, if it shares a symbol with the system. */
void system_offer(struct system *system, const struct linear *form, struct bounds bounds);

/* Uses up the system. If it has no solution, min is above max. */
struct bounds system_solve(struct system *system);
