/*
 * A body in two parts. The *front* is as much of its start as lanes can run for a whole tile before
 * the first packet has any effect: what it reads, no warm code writes, and what it counts, no warm
 * code looks at. Where a packet leaves the front, the *rest* takes it on, in packet order.
 *
 * Cold code may *disturb* the front all the same. The tile then ends with that packet, and the
 * scalar function takes the others. So weights decide speed alone.
 */
#pragma once

#include "jit/lanes/lanes.h"
#include "jit/opt/opt.h"

/* As block->share. Rarer code is not worth vectors, and cold code may cut a tile short. */
enum { LEAST_FRONT_SHARE = FULL_SHARE / 50, LEAST_WARM_SHARE = FULL_SHARE / 256 };

/* Where packets leave the front: from the end of one block to the start of another. */
struct site {
	struct block *last, *rest;
	u32 exit; /* enum lane_exit */
};

struct front {
	struct ir *body; /* a copy, split at the sites */
	const struct subject *subject;
	VEC(struct site) sites;
	VEC(const struct node *) clearings;  /* stores of zero to the frame, which lanes put off */
	bool *has;			     /* by node id: lanes get as far as it */
	bool *is_absent;		     /* likewise: but have no value for it */
	u64 *demanded;			     /* likewise: the bits that its users look at */
	VEC(const struct node *) stateful;   /* all nodes that touch maps */
	VEC(const struct node *) speculated; /* those of them that lanes run */
};

/* front.c: false if lanes would have nothing to do. */
bool choose_front(struct front *front, struct ir *body, const struct subject *subject);

bool has_operands(const struct front *front, const struct node *node);

/* peel.c: returns whether it left work for optimise(). */
bool peel_loops(struct ir *ir, const struct subject *subject);

/* conflicts.c */

void survey_state(struct front *front);

/* Whether @node, which touches maps, may run for a whole tile at once. */
bool is_free_of_conflicts(const struct front *front, const struct node *node);
bool disturbs(const struct front *front, const struct node *node);
