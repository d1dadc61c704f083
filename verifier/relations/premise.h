/*
 * Linear reasoning, for the last attempts: "i < n / 2" and "p + n <= end" give "p + 2 * i < end".
 *
 * A state lists premises, which are the inequalities between symbols that arithmetic and
 * jumps have made true on all of its runs. States share the older part of their lists,
 * and a merge keeps just that part. Under other policies all of this does nothing.
 */
#pragma once

#include "verifier/relations/linear.h"
#include "verifier/relations/relations.h"

struct premise {
	const struct premise *older;
	u32 count;     /* with the older ones */
	u32 last_name; /* neither it nor an older one speaks of a later symbol */
	struct linear form;
	struct bounds bounds;
};

/* A form that equals the number or offset in @value, if one can be found. */
bool whole_form(struct proof *proof, const struct state *state, const struct value *value,
		struct linear *form);
/* If no run can be in @state, min may be above max. */
struct bounds deduce(struct proof *proof, const struct state *state, struct linear goal);
void add_premise(struct proof *proof, struct state *state, struct linear form,
		 struct bounds bounds);

/* The list that both lists end in. */
const struct premise *common_premises(struct proof *proof, const struct premise *a,
				      const struct premise *b);

/* @result is what @insn makes of @a and @b. It may get closer bounds and another link. */
void reason_about_result(struct proof *proof, struct state *state, const struct value *a,
			 const struct value *b, struct value *result);

void reason_about_remainder(struct proof *proof, struct state *state, const struct value *divisor,
			    const struct value *remainder);

/* A jump has narrowed its operands from @before to @after. False if no run is left. */
bool reason_about_jump(struct proof *proof, struct state *state, struct relation relation,
		       const struct value before[2], const struct value after[2]);

/* Narrows the scalar and the gap of a number or an offset. */
void deduce_value(struct proof *proof, const struct state *state, struct value *value);

/* As read_register(), with all that the premises say of it. */
static inline struct value *read_closely(struct proof *proof, struct state *state, u32 reg)
{
	struct value *value = read_register(proof, state, reg);

	if (unlikely(proof->precision.reasons))
		deduce_value(proof, state, value);
	return value;
}

/* A lower bound on the difference of two numbers or offsets. */
s64 deduce_distance(struct proof *proof, const struct state *state, const struct value *a,
		    const struct value *b);

/* An upper bound on the sum of two numbers or offsets, or on its gap. */
s64 deduce_sum(struct proof *proof, const struct state *state, const struct value *a,
	       const struct value *b, bool wants_gap);
