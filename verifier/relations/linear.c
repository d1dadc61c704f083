/*
 * Fourier-Motzkin elimination, on rows that have two bounds. Every row that is
 * made follows from two others, so leaving one out only loosens the answer.
 */
#include "verifier/relations/linear.h"

#include <stdlib.h>
#include <string.h>

enum { GOAL, LARGEST_FACTOR = 1 << 20 };

/* A row while it is being made. */
struct draft {
	s64 factors[MAX_UNKNOWNS];
	s128 min, max;
};

/* A missing bound stays far from modest, whatever row is added to it. */
static s128 unpack(s64 bound)
{
	return llabs(bound) > MODEST ? (s128)bound * LARGEST_FACTOR * 4 : bound;
}

static void add_bounds(struct draft *draft, s64 factor, struct bounds bounds)
{
	draft->min += factor * unpack(factor > 0 ? bounds.min : bounds.max);
	draft->max += factor * unpack(factor > 0 ? bounds.max : bounds.min);
}

static s64 common_divisor(s64 a, s64 b)
{
	while (b) {
		a %= b;
		SWAP(a, b);
	}
	return llabs(a);
}

/* An upper bound on an integer whose multiple by @divisor is at most @max. */
static s64 divide_max(s128 max, s64 divisor)
{
	const s64 modest = (s64)MIN(MAX(max, -MODEST), MODEST);

	return max > MODEST ? UNBOUNDED : modest / divisor - (modest % divisor < 0);
}

static void add_row(struct system *system, const struct row *row)
{
	struct row *twin = system->rows;

	while (twin < system->rows + system->row_count &&
	       memcmp(twin->factors, row->factors, sizeof(row->factors)) != 0)
		twin++;
	if (twin == system->rows + MAX_ROWS)
		return;
	if (twin == system->rows + system->row_count)
		system->rows[system->row_count++] = *row;
	twin->bounds = bounds_meet(twin->bounds, row->bounds);
	system->is_contradictory |= twin->bounds.min > twin->bounds.max;
}

static void add_draft(struct system *system, const struct draft *draft)
{
	struct row row = { 0 };
	s64 divisor = 0, sign = 0;

	system->work += 2 + system->row_count / 16;
	for (u32 i = 0; i < system->unknown_count; i++) {
		if (llabs(draft->factors[i]) > LARGEST_FACTOR)
			return;
		divisor = common_divisor(divisor, draft->factors[i]);
		if (!sign && divisor)
			sign = draft->factors[i] > 0 ? 1 : -1;
	}
	if (!divisor) {
		system->is_contradictory |= draft->min > 0 || draft->max < 0;
		return;
	}
	for (u32 i = 0; i < system->unknown_count; i++)
		row.factors[i] = (s32)(sign * draft->factors[i] / divisor);
	row.bounds.min = -divide_max(sign > 0 ? -draft->min : draft->max, divisor);
	row.bounds.max = divide_max(sign > 0 ? draft->max : -draft->min, divisor);
	if (row.bounds.min > -UNBOUNDED || row.bounds.max < UNBOUNDED)
		add_row(system, &row);
}

/* The unknown for @symbol, or the next that is free. */
static u32 unknown_of(const struct system *system, u32 symbol)
{
	u32 unknown = GOAL + 1;

	while (unknown < system->unknown_count && system->symbols[unknown] != symbol)
		unknown++;
	return unknown;
}

static void add_form(struct system *system, struct draft *draft, const struct linear *form)
{
	for (const struct term *term = form->terms; term < form->terms + form->count; term++) {
		const u32 unknown = unknown_of(system, term->symbol);

		system->unknown_count = MAX(system->unknown_count, unknown + 1);
		system->symbols[unknown] = term->symbol;
		system->oldest = MIN(system->oldest, term->symbol);
		draft->factors[unknown] += term->factor;
	}
	draft->min -= form->constant;
	draft->max -= form->constant;
	add_draft(system, draft);
}

void system_start(struct system *system, const struct linear *goal, u64 allowance)
{
	system->allowance = allowance;
	system->unknown_count = GOAL + 1;
	system->row_count = 0;
	system->oldest = UINT32_MAX;
	system->is_contradictory = false;
	system->work = 0;
	add_form(system, &(struct draft){ .factors[GOAL] = -1 }, goal);
}

void system_offer(struct system *system, const struct linear *form, struct bounds bounds)
{
	u32 strangers = 0;

	for (u32 i = 0; i < form->count; i++)
		strangers += unknown_of(system, form->terms[i].symbol) == system->unknown_count;
	if (strangers < form->count && system_may_work(system) &&
	    system->unknown_count + strangers <= MAX_UNKNOWNS)
		add_form(system,
			 &(struct draft){ .min = unpack(bounds.min), .max = unpack(bounds.max) },
			 form);
}

static bool is_equation(const struct row *row)
{
	return row->bounds.min == row->bounds.max;
}

/*
 * The unknown whose elimination makes fewest rows, or GOAL if no other is left. One that
 * has a factor other than 1 or -1 waits, since that it is an integer may yet round a bound.
 */
static u32 cheapest_unknown(const struct system *system)
{
	u32 cheapest = GOAL, least = UINT32_MAX;

	for (u32 unknown = GOAL + 1; unknown < system->unknown_count; unknown++) {
		u32 count = 0, cost;
		bool has_equation = false, is_scaled = false;

		for (const struct row *row = system->rows; row < system->rows + system->row_count;
		     row++) {
			count += !!row->factors[unknown];
			is_scaled |= abs(row->factors[unknown]) > 1;
			has_equation |= row->factors[unknown] && is_equation(row);
		}
		cost = (has_equation ? 2 : count * (count - 1)) + (is_scaled ? MAX_ROWS : 0);
		if (count && cost < least) {
			least = cost;
			cheapest = unknown;
		}
	}
	return cheapest;
}

static void add_cancelled(struct system *system, const struct row *a, const struct row *b,
			  u32 unknown)
{
	const s64 of_a = b->factors[unknown], of_b = -a->factors[unknown];
	struct draft draft = { 0 };

	for (u32 i = 0; i < system->unknown_count; i++)
		draft.factors[i] = of_a * a->factors[i] + of_b * b->factors[i];
	add_bounds(&draft, of_a, a->bounds);
	add_bounds(&draft, of_b, b->bounds);
	add_draft(system, &draft);
}

static void eliminate(struct system *system, u32 unknown)
{
	struct row taken[MAX_ROWS];
	u32 count = 0, kept = 0;

	for (u32 i = 0; i < system->row_count; i++) {
		if (!system->rows[i].factors[unknown]) {
			system->rows[kept++] = system->rows[i];
			continue;
		}
		taken[count++] = system->rows[i];
		if (is_equation(&system->rows[i]))
			SWAP(taken[0], taken[count - 1]);
	}
	system->work += system->row_count * system->unknown_count / 32;
	system->row_count = kept;
	/* What the other rows say to one another, they also say through an equation. */
	for (u32 i = 0; i < count && !(i && is_equation(&taken[0])); i++)
		for (u32 j = i + 1;
		     j < count && system->row_count < MAX_ROWS && system_may_work(system); j++)
			add_cancelled(system, &taken[i], &taken[j], unknown);
}

struct bounds system_solve(struct system *system)
{
	for (u32 unknown; !system->is_contradictory && (unknown = cheapest_unknown(system));) {
		if (!system_may_work(system))
			return ANY_BOUNDS;
		eliminate(system, unknown);
	}
	if (system->is_contradictory)
		return (struct bounds){ UNBOUNDED, -UNBOUNDED };
	return system->row_count ? system->rows[0].bounds : ANY_BOUNDS;
}
