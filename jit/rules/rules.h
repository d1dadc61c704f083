/*
 * jit/rules/: loops over rules that are known at compile time, made to skip those that cannot
 *match.
 *
 * A round of a loop is *idle* if it has no effect, changes nothing but counters, and goes on to the
 * next. Each round is run at compile time, with its counters and the known bytes of maps as
 * constants. Its other tests are then of *fields*: values that stay the same through idle rounds.
 * That gives *boxes*, sets of the fields' values outside which the round is idle. A classifier of
 *all rounds' boxes lets the loop go straight to the next round that may not be idle.
 *
 * The loop's own body still decides, so a box may be too large, but never too small. Fuel is a
 * counter like any other, and so comes out the same.
 *
 *	loop.c		one way into the loop and one way round it; packed.c frees its counters
 *	counters.c	their values in any round
 *	rounds.c	a round to boxes, through claims.c, fields.c and boxes.c
 *	columns.c	which bytes of the fields tell the boxes apart, and whether that pays
 *	table.c		the classifier, and key.c its key
 *	skip.c		the code that asks it
 */
#pragma once

#include "jit/build/body.h"

/* For all of a program's functions. */
struct rule_effort {
	bool is_forced; /* loops skip even where that does not pay */
	u64 work;	/* so far; about a unit for each node that is run */
};

/* Returns whether it left work for optimise(). */
bool skip_idle_rounds(struct ir *ir, const struct subject *subject, struct rule_effort *effort);
