/*
 * jit/lanes/: a body to a function that takes a group of packets at once, in vectors.
 * It builds on ir/, build/ and opt/, and knows a target only by the width of its vectors.
 */
#pragma once

#include "jit/build/body.h"
#include "jit/lanes/finish.h"

struct lanes_plan {
	struct ir
		*front; /* what lanes run: a body without loops, which changes nothing but counts */
	struct ir *rest; /* a body for the packets that go on from there, or NULL */
	u32 row_count;
	u16 exits;     /* a row, or NO_ROW if all packets end in the front */
	u16 redirects; /* a row, or NO_ROW */
	VEC(struct row_counter) counters;
	struct tile_recipe *recipe; /* or NULL. Its two functions are for the driver to fill in. */
};

#define EMPTY_PLAN ((struct lanes_plan){ .exits = NO_ROW, .redirects = NO_ROW })

/* Returns the first of @count new rows. */
static inline u16 plan_rows(struct lanes_plan *plan, u32 count)
{
	plan->row_count += count;
	return (u16)(plan->row_count - count);
}

/* Whether @address is a constant plus 32 bits. */
static inline bool is_indexed(const struct node *address)
{
	return adds_constant(address, sizeof(u64)) && fits_u32(address->args[0]);
}

/* Whether all of @body is a front as it stands, with no lookup and nothing to count. */
bool is_plain(const struct ir *body, const struct subject *subject);
bool is_too_large_for_lanes(const struct ir *body);

/* Gives @plan a front and a rest, and leaves @body as it is. False if the front would be idle. */
bool split_body(struct lanes_plan *plan, const struct ir *body, const struct subject *subject);

/*
 * Makes @out a function of (packets, verdicts, column) that runs the front for one group, and traps
 * if the scalar function has to take the group.
 */
void build_group(struct ir *out, struct lanes_plan *plan, const struct subject *subject);
bool lanes_pay_off(const struct ir *group, const struct ir *front);

/* Turns that into the lanes function, which takes a batch. */
void wrap_group(struct ir *ir, struct lanes_plan *plan, const struct subject *subject);

/* Turns the rest into a recipe's resume(). Leaves dead nodes and needless blocks. */
void wrap_rest(struct ir *ir, const struct subject *subject);
