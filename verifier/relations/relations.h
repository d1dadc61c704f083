/*
 * What holds between values: links, ties, checked sums and, in premise.h, inequalities.
 *
 * May include domain/.
 */
#pragma once

#include "verifier/domain/domain.h"

/* stride.c. A @level is the depth of a loop, from 1. */
void count_entry(struct state *state, u32 first_level);
void count_round(struct proof *proof, struct state *state, u32 level);
void apply_ties(struct proof *proof, struct state *state, u32 level);
/* The best bounds on @value - @stride * the count of @level. */
struct bounds tie_of(const struct value *value, const struct state *state, u32 level, s64 stride);
/* @outer has a tie, and @inner is in @state. */
bool tie_is_covered(const struct value *outer, const struct value *inner,
		    const struct state *state);

/* sum.c */
struct bounds gap_of_sum(const struct state *state, const struct value *a, const struct value *b);
void link_sum(struct proof *proof, const struct state *state, struct value *value,
	      const struct value *a, const struct value *b);
/* Gives a number that is linked by its low half, and its like, an exact link in place of that. */
void make_term(struct proof *proof, struct state *state, const struct value *number);
void remember_sum(struct state *state, const struct value *a, const struct value *b, s64 gap);
/* Follows from @lower + @step <= @upper. */
void inherit_sums(struct state *state, const struct value *lower, const struct value *upper,
		  s64 step);
bool spread_to_sums(struct proof *proof, struct state *state, const struct value *learned);
bool sums_are_covered(struct proof *proof, const struct state *outer, const struct state *inner);

/* compare.c. Whether @relation between the compared bits is also that between the signed values. */
bool holds_of_values(struct relation relation, const struct value *a, const struct value *b);
/* These return false if no run is left. */
bool assume_relation(struct proof *proof, struct relation relation, struct value *a,
		     struct value *b, struct length *length);
bool spread_to_links(struct proof *proof, struct state *state, const struct value *learned,
		     u32 source);
