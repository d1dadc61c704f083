/*
 * Classifiers: many boxes tested at once, a bit for each (Lakshman and Stiliadis, "High-speed
 * policy-based packet forwarding using efficient multi-dimensional range matching").
 *
 * The terms that look at one field are a *column*. The ends of their intervals cut each word of it
 * into *classes*, and a class has a *vector* of the boxes that it passes. Vectors are ored over the
 * places and layers of a column, and anded over columns, just as single tests would be.
 *
 * A vector holds only one *page* of boxes. A *shelf* is pages of which a packet needs just one: the
 * class of some word, its *anchor*, says which. So the work for a packet grows with how many boxes
 * overlap in the best of their fields, and not with how many there are. Boxes that are wide in
 * every field get shelves of one page, with no anchor.
 */
#pragma once

#include "expr/lookup/ranks.h"

struct clause {
	const struct test *test;
	u32 rule;     /* from 1, or 0 in a plain or */
	bool is_list; /* it is better left to its own lookup */
};

typedef VEC(struct clause) clause_list;
typedef VEC(const struct classifier *) classifier_list;

/* Takes the clauses that fit out of @clauses, which are in the order of their rules. */
classifier_list classifiers_build(struct compiler *c, clause_list *clauses);

/* A rule's priority is this less its number, and that of no rule is 0. */
enum { PRIORITY_BASE = 1 << 30 };

enum outcome_kind {
	OUTCOME_ANY,   /* jump to @found */
	OUTCOME_FIRST, /* raise @best to the priority of the first rule that matches */
	OUTCOME_ALL,   /* emit_match() for each box that does */
};

struct outcome {
	enum outcome_kind kind;
	bool is_hopeful; /* a box counts unless it is known not to match */
	u32 found;
	struct variable best;
};

void classifier_emit(struct compiler *c, const struct classifier *classifier,
		     const struct outcome *outcome);

/* Raises @best to the priority in R_VALUE. */
void emit_raise(struct compiler *c, struct variable best);

/* rules.c: tells the host that the rule whose priority is in R_VALUE matches. */
void emit_match(struct compiler *c);
