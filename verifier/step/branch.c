/*
 * Conditional jumps. A jump may look at numbers, at offsets within one region,
 * at whether a pointer is null, and at whether two pointers are the same. No
 * outcome may depend on where a region really lies, so any other test needs
 * made-up addresses, and teaches nothing of them.
 */
#include <string.h>

#include "verifier/check/check.h"
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

enum test { TEST_NOTHING, TEST_VALUES, TEST_NULL, TEST_IDENTITY };

/* The operands as they are if the jump goes one way. */
struct outcome {
	struct relation relation;
	struct value operands[2];
	struct length length;
};

struct branch {
	struct insn insn;
	enum test test;
	struct value operands[2];
	struct outcome outcomes[2]; /* falling through, and jumping */
};

static u32 operand_register(const struct branch *branch, u32 operand)
{
	return operand ? branch->insn.src : branch->insn.dst;
}

static bool tests_equality(struct insn insn)
{
	return insn_op(insn) == JMP_JEQ || insn_op(insn) == JMP_JNE;
}

static bool means_equal(const struct branch *branch, bool taken)
{
	return taken == (insn_op(branch->insn) == JMP_JEQ);
}

/* Just past one region may lie the start of another. */
static bool is_inside(const struct proof *proof, const struct state *state,
		      const struct value *value)
{
	if (value->is_displaced)
		return false;
	switch (value->kind) {
	case VALUE_MAP:
		return true;
	case VALUE_STACK:
		return scalar_within(&value->scalar, stack_bottom(state, value), -1);
	case VALUE_PACKET:
		return value_is_in_this_packet(value) && value->scalar.wide.smin >= 0 &&
		       value_gap(value, state->length).max < 0;
	case VALUE_CONTEXT:
		return scalar_is(&value->scalar, 0);
	default:
		return value_points_to_memory(value) &&
		       scalar_within(&value->scalar, 0, (s64)region_size(proof, value) - 1);
	}
}

static enum test test_of_addresses(struct proof *proof, const struct branch *branch)
{
	const struct value *a = &branch->operands[0], *b = &branch->operands[1];

	if (is_numeric(proof, a) && is_numeric(proof, b))
		return TEST_NOTHING;
	for (u32 i = 0; i < 2; i++)
		if (branch->operands[i].kind == VALUE_SPOILED &&
		    !is_numeric(proof, &branch->operands[i]))
			refuse_value(proof, VERB_COMPARES, operand_register(branch, i),
				     WANT_ANYTHING);
	if (insn_class(branch->insn) == CLASS_JMP32)
		REFUSE(proof, COMPARES_HALF_ADDRESS, .value = a, .other = b);
	REFUSE(proof, COMPARES_ADDRESS, .value = a, .other = b);
}

/* With -mcpu=v3, clang tests ctx->data for null as the 32-bit field that it seems to be. */
static bool tests_field_for_null(const struct proof *proof, const struct branch *branch)
{
	const struct value *pointer = &branch->operands[0];
	const struct insn insn = branch->insn;

	if (insn_class(insn) != CLASS_JMP32 || !tests_equality(insn) || insn_uses_src(insn) ||
	    insn.imm || !value_tests_for_null(pointer))
		return false;
	if (makes_up(proof))
		return is_numeric(proof, pointer) && pointer->scalar.wide.smax < LOW_HALF_MARGIN;
	return pointer->kind == VALUE_PACKET && !pointer->may_be_null;
}

static enum test choose_test(struct proof *proof, const struct state *state,
			     const struct branch *branch)
{
	const struct value *a = &branch->operands[0], *b = &branch->operands[1];
	const struct insn insn = branch->insn;

	if (value_is_number(a) && value_is_number(b))
		return TEST_VALUES;
	if (tests_equality(insn) && (value_same_region(a, b) || (insn_class(insn) == CLASS_JMP32 &&
								 values_share_packet(a, b))))
		return TEST_VALUES;
	if (tests_field_for_null(proof, branch))
		return TEST_NULL;
	if (insn_class(insn) == CLASS_JMP32 || insn_op(insn) == JMP_JSET)
		return test_of_addresses(proof, branch);
	if (value_same_region(a, b) && value_is_modest(a) && value_is_modest(b))
		return TEST_VALUES;
	if (tests_equality(insn) && ((value_tests_for_null(a) && value_is_zero(b)) ||
				     (value_tests_for_null(b) && value_is_zero(a))))
		return TEST_NULL;
	/* A tagged integer is the program's choice, and could equal any address but an object's. */
	if (tests_equality(insn) && value_is_managed(a) && value_is_managed(b))
		return TEST_IDENTITY;
	if (tests_equality(insn) && is_inside(proof, state, a) && is_inside(proof, state, b))
		return TEST_IDENTITY;
	return test_of_addresses(proof, branch);
}

/* A flag that holds on all paths starts out set, before any direction is. */
static void record_operands(struct proof *proof, const struct branch *branch)
{
	const struct value *a = &branch->operands[0], *b = &branch->operands[1];
	const bool is_real = !is_numeric(proof, a);
	const bool orders_pointers = is_real && !tests_equality(branch->insn);
	struct insn_facts *facts = current_facts(proof);
	u16 flags = orders_pointers || (is_real && tests_field_for_null(proof, branch)) ?
			    FACT_POINTERS :
			    0;

	if (orders_pointers || (value_is_number(a) && value_is_number(b))) {
		if (scalar_within(&a->scalar, 0, UINT32_MAX) &&
		    scalar_within(&b->scalar, 0, UINT32_MAX))
			flags |= FACT_FITS_U32;
		if (scalar_within(&a->scalar, INT32_MIN, INT32_MAX) &&
		    scalar_within(&b->scalar, INT32_MIN, INT32_MAX))
			flags |= FACT_FITS_S32;
	}
	if (!(facts->flags & (FACT_JUMPS | FACT_FALLS)))
		facts->flags = FACT_REACHED | flags;
	if ((facts->flags ^ flags) & FACT_POINTERS && !keep_chain_apart(proof))
		REFUSE(proof, COMPARISONS_DIFFER);
	facts->flags &= flags | ~(FACT_FITS_U32 | FACT_FITS_S32);
}

static bool foresee(struct proof *proof, const struct state *state, struct branch *branch,
		    bool taken)
{
	const struct value *a = &branch->operands[0], *b = &branch->operands[1];
	struct outcome *outcome = &branch->outcomes[taken];

	if (branch->test == TEST_NULL)
		return !means_equal(branch, taken) || a->may_be_null || b->may_be_null;
	if (branch->test != TEST_VALUES)
		return true;
	outcome->relation = relation_of(insn_op(branch->insn), insn_bits(branch->insn), taken);
	outcome->relation.is_signed |= !value_is_number(a);
	outcome->operands[0] = *a;
	outcome->operands[1] = *b;
	outcome->length = state->length;
	return assume_relation(proof, outcome->relation, &outcome->operands[0],
			       &outcome->operands[1], &outcome->length);
}

static bool learn_operand(struct proof *proof, struct state *state, const struct branch *branch,
			  struct value *learned, u32 operand)
{
	const struct value *before = &branch->operands[operand];
	const u32 reg = operand_register(branch, operand);
	struct frame *frame = state_frame(state);

	if (scalar_is_constant(&before->scalar) ||
	    (!memcmp(&before->scalar, &learned->scalar, sizeof(before->scalar)) &&
	     before->gap.min == learned->gap.min && before->gap.max == learned->gap.max))
		return true;
	learned->site = proof->pc;
	if (learned->loop == NO_PC)
		learned->loop = branch->operands[!operand].loop;
	if (frame_has(frame, reg))
		frame->at[reg] = *learned;
	/* Values at a fixed gap follow the length by themselves. */
	return !learned->symbol || value_follows_length(before) ||
	       (spread_to_links(proof, state, learned, reg) &&
		spread_to_sums(proof, state, learned));
}

static bool learn_values(struct proof *proof, struct state *state, struct branch *branch,
			 bool taken)
{
	struct outcome *outcome = &branch->outcomes[taken];
	const struct relation relation = outcome->relation;
	const u32 proved = state->length.min;

	state->length = outcome->length;
	for (u32 operand = 0; operand < 2; operand++)
		if (!learn_operand(proof, state, branch, &outcome->operands[operand], operand))
			return false;
	if (state->sums.count && relation.kind == REL_BELOW &&
	    holds_of_values(relation, &outcome->operands[0], &outcome->operands[1]))
		inherit_sums(state, &outcome->operands[relation.swapped],
			     &outcome->operands[!relation.swapped], relation.is_strict);
	if (state->length.min > proved)
		state->length_check = proof->pc;
	return !proof->precision.reasons ||
	       reason_about_jump(proof, state, relation, branch->operands, outcome->operands);
}

/* What the pointer's gap says of the length holds once it is known not to be null. */
static void confirm(struct value *pointer, struct length *length)
{
	struct value confirmed = *pointer;

	if (value_has_gap(pointer) &&
	    value_assume_gap(&confirmed, value_gap(pointer, *length), length))
		*pointer = confirmed;
	pointer->may_be_null = pointer->is_displaced = false;
}

void learn_nullness(struct proof *proof, struct state *state, const struct value *pointer,
		    bool is_null)
{
	const struct value zero = value_constant(0), number = value_number(scalar_any(64));
	place_set unmade = 0;

	for (u32 depth = 0; pointer->may_be_null && pointer->object && depth <= state->depth;
	     depth++) {
		struct frame *frame = state->frames[depth];

		for_each_place(place, frame->present) {
			struct value *value = &frame->at[place];

			if (value->object != pointer->object)
				continue;
			if (!is_null)
				confirm(value, &state->length);
			else if (PLACE(place) & HELD_PLACES)
				unmade |= PLACE(place);
			else
				frame_set(frame, place, value->is_displaced ? &number : &zero);
		}
	}
	for_each_place(place, unmade)
		drop_resource(proof, state, place);
	spend(proof, 1 + state->depth);
}

static bool learn(struct proof *proof, struct state *state, struct branch *branch, bool taken)
{
	const struct value *a = &branch->operands[0], *b = &branch->operands[1];

	if (branch->test == TEST_VALUES)
		return learn_values(proof, state, branch, taken);
	if (branch->test == TEST_NULL)
		learn_nullness(proof, state, value_is_number(a) ? b : a,
			       means_equal(branch, taken));
	if (branch->test == TEST_IDENTITY && means_equal(branch, taken) &&
	    a->may_be_null != b->may_be_null)
		learn_nullness(proof, state, a->may_be_null ? a : b, false);
	return true;
}

/* A range cannot have a hole, but two states can. Returns them, or @state as it is. */
static struct state *split_range(struct proof *proof, struct state *state, struct branch *branch,
				 bool taken)
{
	const struct frame *frame = state_frame(state);
	const struct value *hole = &branch->operands[1];
	struct value *value = &branch->operands[0];
	struct value halves[2];
	struct state *list = NULL;

	if (branch->test != TEST_VALUES || !tests_equality(branch->insn) ||
	    means_equal(branch, taken) || !frame_has(frame, branch->insn.dst) ||
	    !scalar_is_constant(&hole->scalar) || !scalar_within(&value->scalar, 0, UINT32_MAX) ||
	    !scalar_within(&hole->scalar, 0, INT32_MAX))
		return state;
	halves[0] = halves[1] = frame->at[branch->insn.dst];
	if (!scalar_clamp(&halves[0].scalar, 0, hole->scalar.wide.smin - 1) ||
	    !scalar_clamp(&halves[1].scalar, hole->scalar.wide.smin + 1, UINT32_MAX))
		return state;
	for (u32 i = 0; i < 2; i++) {
		struct state *half = i ? state : state_copy(proof, state, ALL_PLACES);

		if (learn_operand(proof, half, branch, &halves[i], 0)) {
			half->next = list;
			list = half;
		} else {
			state_free(proof, half);
		}
	}
	return list;
}

static void record_choice(struct proof *proof, struct state *state, bool taken)
{
	vec_push(&proof->arena, &proof->choices, (struct choice){ state->trail, proof->pc, taken });
	state->trail = proof->choices.count;
}

/*
 * What is an address on some paths only may be a number that this jump bounds. Otherwise it keeps
 * the reason why it cannot be followed, for the refusal of a program that goes on to do so.
 */
static struct value read_operand(struct proof *proof, struct state *state, u32 reg)
{
	const struct value *value = read_closely(proof, state, reg);
	const struct insn insn = *current_insn(proof);

	if (unlikely(value->kind == VALUE_SPOILED) && value->spoil == SPOIL_MIXED &&
	    is_numeric(proof, value) && (!tests_equality(insn) || insn.imm)) {
		const struct value any = value_number(scalar_any(64));

		write_register(proof, state, reg, &any);
	}
	return *value;
}

void step_branch(struct proof *proof, struct state *state, const place_set keep[2],
		 struct state *next[2])
{
	struct branch branch;
	bool possible[2];

	branch.insn = *current_insn(proof);
	branch.test = TEST_NOTHING;
	if (insn_op(branch.insn) == JMP_MAY_GOTO) {
		proof->facts->spends_fuel = true;
	} else {
		branch.operands[0] = read_operand(proof, state, branch.insn.dst);
		branch.operands[1] = insn_uses_src(branch.insn) ?
					     read_operand(proof, state, branch.insn.src) :
					     value_constant((u64)branch.insn.imm);
		branch.test = choose_test(proof, state, &branch);
		record_operands(proof, &branch);
	}
	possible[0] = foresee(proof, state, &branch, false);
	possible[1] = foresee(proof, state, &branch, true);
	next[1] = !possible[1] ? NULL : possible[0] ? state_copy(proof, state, keep[1]) : state;
	next[0] = possible[0] ? state : NULL;
	state->next = NULL;
	if (possible[0] || possible[1])
		frame_forget(state_frame(state), ALL_PLACES & ~keep[!possible[0]]);
	else
		state_free(proof, state);
	for (u32 taken = 0; taken < 2; taken++) {
		if (next[taken] && !learn(proof, next[taken], &branch, taken)) {
			state_free(proof, next[taken]);
			next[taken] = NULL;
		}
		if (next[taken] && possible[!taken])
			record_choice(proof, next[taken], taken);
		if (next[taken])
			current_facts(proof)->flags |= taken ? FACT_JUMPS : FACT_FALLS;
		if (next[taken] && proof->precision.splits_ranges)
			next[taken] = split_range(proof, next[taken], &branch, taken);
	}
	spend(proof, 2);
}
