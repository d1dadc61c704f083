/* Recording premises, and drawing on them. A symbol stands for one signed 64-bit number. */
#include "verifier/relations/premise.h"

#include <string.h>

enum {
	PREMISES_SEEN = 4096, /* the newest so many */
	PASSES = 5, /* over them; each finds those that speak of what the last one found */
	RECENT_PREMISES = 8,
	PREMISE_WORK = 16, /* pays for its memory */
};

#define LARGEST_CONSTANT ((s64)1 << 40)

static const struct linear nothing;

/* No value has the symbol 0, so it is free to stand for the packet's length. */
static struct linear linked(u32 symbol, s64 shift)
{
	return (struct linear){ shift, 1, { { symbol, 1 } } };
}

static struct linear minus_length(struct linear form)
{
	return linear_add(form, -1, linked(0, 0));
}

static bool is_modest(struct bounds bounds)
{
	return bounds.min <= bounds.max && bounds_cover((struct bounds){ -MODEST, MODEST }, bounds);
}

/* The number that the low @bits of a value are read as. */
static struct bounds view_of(const struct value *value, unsigned bits, bool is_signed)
{
	const struct range range = scalar_range(&value->scalar, bits);

	if (is_signed)
		return (struct bounds){ range.smin, range.smax };
	return range.umax > MODEST ? ANY_BOUNDS :
				     (struct bounds){ (s64)range.umin, (s64)range.umax };
}

static void offer_state(struct system *system, const struct state *state)
{
	const struct linear length = linked(0, 0);

	system_offer(system, &length, (struct bounds){ state->length.min, state->length.max });
	for_each_value(value, state) {
		const struct linear form = linked(value->symbol, value->shift);
		const struct linear gap = minus_length(form);

		if (!value_is_term(value) || !system_may_work(system))
			continue;
		system->work++;
		system_offer(system, &form, view_of(value, 64, true));
		if (value_has_gap(value))
			system_offer(system, &gap, bounds_unpack(value->gap));
	}
	for (const struct checked_sum *sum = state->sums.at;
	     sum < state->sums.at + state->sums.count; sum++) {
		const struct linear gap =
			minus_length(linear_add(linked(sum->left, 0), 1, linked(sum->right, 0)));

		system_offer(system, &gap, (struct bounds){ -UNBOUNDED, sum->gap });
	}
}

static void offer_premises(struct system *system, const struct premise *premise)
{
	for (u32 seen = 0; premise && premise->last_name >= system->oldest &&
			   seen < PREMISES_SEEN && system_may_work(system);
	     premise = premise->older, seen++) {
		system_offer(system, &premise->form, premise->bounds);
		system->work += seen % 2;
	}
}

struct bounds deduce(struct proof *proof, const struct state *state, struct linear goal)
{
	struct system system;
	struct bounds bounds;

	system_start(&system, &goal, proof->verifier->budget - proof->verifier->work);
	for (u32 pass = 0, found = 0; pass < PASSES && found < system.unknown_count; pass++) {
		found = system.unknown_count;
		offer_premises(&system, state->premises);
		offer_state(&system, state);
	}
	bounds = system_solve(&system);
	spend(proof, system.work);
	return bounds;
}

static bool have_same_terms(const struct linear *a, const struct linear *b)
{
	return a->count == b->count && !memcmp(a->terms, b->terms, a->count * sizeof(*a->terms));
}

static bool implies(const struct premise *premise, const struct linear *form, struct bounds bounds)
{
	const s64 shift = form->constant - premise->form.constant;

	return have_same_terms(&premise->form, form) &&
	       bounds_cover(bounds, bounds_add(premise->bounds, shift, shift));
}

void add_premise(struct proof *proof, struct state *state, struct linear form, struct bounds bounds)
{
	const struct premise *older = state->premises, *recent = older;
	struct premise *premise;

	if (!form.count)
		return;
	for (u32 i = 0; recent && i < RECENT_PREMISES; i++, recent = recent->older)
		if (implies(recent, &form, bounds))
			return;
	spend(proof, PREMISE_WORK);
	state->premises = premise = arena_new(&proof->arena, struct premise, 1);
	*premise = (struct premise){ .older = older,
				     .count = older ? older->count + 1 : 1,
				     .last_name = proof->last_name,
				     .form = form,
				     .bounds = bounds };
}

/* What is known of an operand must outlive the places that hold it. */
static void record_operand(struct proof *proof, struct state *state, const struct value *value)
{
	const struct linear form = linked(value->symbol, value->shift);

	if (!value_is_term(value))
		return;
	add_premise(proof, state, form, view_of(value, 64, true));
	if (value_has_gap(value))
		add_premise(proof, state, minus_length(form), bounds_unpack(value->gap));
}

const struct premise *common_premises(struct proof *proof, const struct premise *a,
				      const struct premise *b)
{
	u32 steps = 0;

	for (; a && b && a != b; steps++) {
		if (a->count < b->count)
			SWAP(a, b);
		a = a->older;
	}
	spend(proof, steps / 8);
	return a == b ? a : NULL;
}

/* A form that has the low half of @value. */
static bool low_form(const struct value *value, struct linear *form)
{
	const bool is_constant = scalar_is_constant(&value->scalar);

	*form = is_constant ? (struct linear){ .constant = value->scalar.low.smin } :
			      linked(value->symbol, value->shift);
	return !value->may_be_null && (is_constant || value->symbol);
}

/* A form that equals some reading of the low @bits of @value, which lies within @view. */
static bool exact_form(struct proof *proof, const struct state *state, const struct value *value,
		       unsigned bits, struct bounds view, struct linear *form)
{
	struct bounds own;

	if (!is_modest(view) || !low_form(value, form))
		return false;
	if (!form->count) {
		form->constant = view.min;
		return view.min == view.max && view.min >= -LARGEST_CONSTANT &&
		       view.min <= LARGEST_CONSTANT;
	}
	if (bits == 64 && !value->links_low_half)
		return true;
	/* Equal low halves make equal numbers if they cannot be 2^32 apart. */
	own = value_is_term(value) ? view_of(value, 64, true) : deduce(proof, state, *form);
	return is_modest(own) && view.max - own.min <= UINT32_MAX &&
	       own.max - view.min <= UINT32_MAX;
}

bool whole_form(struct proof *proof, const struct state *state, const struct value *value,
		struct linear *form)
{
	return exact_form(proof, state, value, 64, view_of(value, 64, true), form);
}

static void narrow(struct value *value, struct bounds bounds)
{
	struct scalar scalar = value->scalar;

	if (is_modest(bounds) && scalar_clamp(&scalar, bounds.min, bounds.max))
		value->scalar = scalar;
}

void deduce_value(struct proof *proof, const struct state *state, struct value *value)
{
	struct linear form;
	struct bounds gap;

	if (scalar_is_constant(&value->scalar) || !whole_form(proof, state, value, &form))
		return;
	narrow(value, deduce(proof, state, form));
	gap = bounds_meet(value_gap(value, state->length),
			  deduce(proof, state, minus_length(form)));
	if (gap.min <= gap.max)
		value_set_gap(value, gap, state->length);
}

s64 deduce_sum(struct proof *proof, const struct state *state, const struct value *a,
	       const struct value *b, bool wants_gap)
{
	struct linear x, y;
	struct bounds sum;

	if (!proof->precision.reasons || !whole_form(proof, state, a, &x) ||
	    !whole_form(proof, state, b, &y))
		return UNBOUNDED;
	x = linear_add(x, 1, y);
	sum = deduce(proof, state, wants_gap ? minus_length(x) : x);
	return sum.min <= sum.max ? sum.max : UNBOUNDED;
}

s64 deduce_distance(struct proof *proof, const struct state *state, const struct value *a,
		    const struct value *b)
{
	struct linear x, y;

	if (!proof->precision.reasons || !whole_form(proof, state, a, &x) ||
	    !whole_form(proof, state, b, &y))
		return -UNBOUNDED;
	return deduce(proof, state, linear_add(x, -1, y)).min;
}

/* What a constant multiplies or divides by in @op; 0 if it is too large, or no constant. */
static s32 factor_of(enum alu_op op, const struct value *value)
{
	const u64 constant = value->scalar.bits.ones;

	if (!scalar_is_constant(&value->scalar))
		return 0;
	if (op == ALU_MUL || op == ALU_DIV)
		return scalar_within(&value->scalar, -MAX_FACTOR, MAX_FACTOR) ? (s32)constant : 0;
	return constant < 32 && BIT(constant) <= MAX_FACTOR ? (s32)BIT(constant) : 0;
}

/* @result is @of_a * @a + @of_b * @b, but for wrapping at @bits. */
static void define_sum(struct proof *proof, struct state *state, unsigned bits,
		       const struct value *operands[2], const s32 factors[2], struct value *result)
{
	struct linear sum = nothing, form;
	struct bounds bounds;
	bool wraps;

	for (u32 i = 0; i < 2 && factors[i]; i++) {
		if (bits == 32 ? !low_form(operands[i], &form) :
				 !whole_form(proof, state, operands[i], &form))
			return;
		sum = linear_add(sum, factors[i], form);
	}
	bounds = sum.count ? deduce(proof, state, sum) : ANY_BOUNDS;
	if (!is_modest(bounds))
		return;
	wraps = bits == 32 && (bounds.min < 0 || bounds.max > UINT32_MAX);
	if (!wraps)
		narrow(result, bounds);
	if (wraps || !value_is_term(result))
		link_afresh(proof, result);
	if (scalar_is_constant(&result->scalar))
		return;
	result->links_low_half = wraps;
	add_premise(proof, state, linear_add(sum, -1, linked(result->symbol, result->shift)),
		    (struct bounds){ 0, 0 });
	if (factors[1] < 0)
		deduce_value(proof, state, result);
}

/* If @a is not negative, it is @divisor * @result and at most @rest more. */
static void define_quotient(struct proof *proof, struct state *state, const struct value *a,
			    s32 divisor, u64 rest, struct value *result)
{
	const struct insn insn = *current_insn(proof);
	const unsigned bits = insn_bits(insn);
	const struct bounds view = view_of(a, bits, insn_op(insn) == ALU_ARSH || insn.off);
	struct linear dividend, quotient;

	if (!result->symbol)
		link_afresh(proof, result);
	if (divisor <= 0 || view.min < 0 || !exact_form(proof, state, a, bits, view, &dividend) ||
	    !whole_form(proof, state, result, &quotient))
		return;
	add_premise(proof, state, linear_add(dividend, -divisor, quotient),
		    (struct bounds){ 0, (s64)MIN(rest, (u64)view.max) });
}

void reason_about_remainder(struct proof *proof, struct state *state, const struct value *divisor,
			    const struct value *remainder)
{
	struct linear x, y;

	/* Such a divisor means the same at either width. */
	if (scalar_within(&divisor->scalar, 1, UINT32_MAX) &&
	    whole_form(proof, state, divisor, &y) && whole_form(proof, state, remainder, &x))
		add_premise(proof, state, linear_add(x, -1, y), (struct bounds){ -UNBOUNDED, -1 });
}

void reason_about_result(struct proof *proof, struct state *state, const struct value *a,
			 const struct value *b, struct value *result)
{
	const struct insn insn = *current_insn(proof);
	const unsigned bits = insn_bits(insn);
	const enum alu_op op = insn_op(insn);
	const struct value *operands[2] = { a, b };
	const s32 factor = factor_of(op, b);

	if (op == ALU_MOV && bits == 64 && !insn.off)
		return;
	record_operand(proof, state, a);
	record_operand(proof, state, b);
	/* A result that keeps an operand's link needs no more. */
	if (!(value_is_number(result) || value_points_to_memory(result)) || result->may_be_null ||
	    scalar_is_constant(&result->scalar) ||
	    (result->symbol && (result->symbol == a->symbol || result->symbol == b->symbol)))
		return;
	if (op == ALU_ADD || op == ALU_SUB ||
	    (op == ALU_OR && !(scalar_may_bits(&a->scalar) & scalar_may_bits(&b->scalar))))
		define_sum(proof, state, bits, operands, (s32[]){ 1, op == ALU_SUB ? -1 : 1 },
			   result);
	else if (op == ALU_MUL || op == ALU_LSH || op == ALU_NEG)
		define_sum(proof, state, bits, operands, (s32[]){ op == ALU_NEG ? -1 : factor, 0 },
			   result);
	else if (op == ALU_DIV || op == ALU_RSH || op == ALU_ARSH)
		define_quotient(proof, state, a, factor, (u64)factor - 1, result);
	else if (op == ALU_AND)
		define_quotient(proof, state, a, 1,
				scalar_may_bits(&a->scalar) & ~b->scalar.bits.ones, result);
}

/* What is left of the bounds on "a - b" where @relation holds. */
static struct bounds assume_difference(struct relation relation, struct bounds difference)
{
	const struct bounds zero = { 0, 0 };

	if (relation.kind == REL_BELOW)
		return bounds_meet(difference, (struct bounds){ -UNBOUNDED, -relation.is_strict });
	return relation.kind == REL_EQUAL ? bounds_meet(difference, zero) :
					    bounds_without(difference, zero);
}

bool reason_about_jump(struct proof *proof, struct state *state, struct relation relation,
		       const struct value before[2], const struct value after[2])
{
	const bool is_signed =
		relation.kind == REL_BELOW ? relation.is_signed : relation.bits == 64;
	struct linear forms[2], difference;
	struct bounds bounds;
	bool has_forms = true;

	for (u32 i = 0; i < 2; i++) {
		const struct bounds view = view_of(&after[i], relation.bits, is_signed);

		record_operand(proof, state, &before[i]);
		if (exact_form(proof, state, &before[i], relation.bits, view, &forms[i]))
			add_premise(proof, state, forms[i], view);
		else
			has_forms = false;
	}
	if (!has_forms || relation.kind == REL_SHARES_BITS || relation.kind == REL_SHARES_NO_BITS)
		return true;
	difference = linear_add(forms[relation.swapped], -1, forms[!relation.swapped]);
	if (!difference.count)
		return true;
	bounds = assume_difference(relation, deduce(proof, state, difference));
	if (bounds.min > bounds.max)
		return false;
	add_premise(proof, state, difference, bounds);
	bounds = deduce(proof, state, linked(0, 0));
	if (bounds.min > state->length.min && bounds.min <= state->length.max) {
		state->length.min = (u32)bounds.min;
		state->length_check = proof->pc;
	}
	return true;
}
