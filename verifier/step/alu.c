/*
 * Arithmetic on values. Nothing is refused here: what is not allowed on a
 * pointer gives a number if addresses are made up, and otherwise a spoiled value,
 * of which only a use is an error.
 */
#include "bytecode/semantics.h"
#include "verifier/relations/premise.h"
#include "verifier/step/alu.h"

static u32 blamed_loop(const struct value *a, const struct value *b)
{
	return a->loop != NO_PC ? a->loop : b->loop;
}

static struct value derived(struct scalar scalar, const struct value *a, const struct value *b)
{
	struct value value = value_number(scalar);

	value.loop = blamed_loop(a, b);
	value.site = a->site != NO_PC ? a->site : b->site;
	return value;
}

static struct value as_number(const struct value *value)
{
	struct value number = *value;

	number.kind = VALUE_NUMBER;
	number.object = number.target = number.index = 0;
	number.may_be_null = number.is_displaced = false;
	return number;
}

static struct value plus_constant(const struct value *value, u64 addend)
{
	struct value sum = as_number(value);

	value_add_constant(&sum, (s64)addend);
	return sum;
}

/* The sum of two numbers or offsets, as a number. */
static struct value add(struct proof *proof, struct state *state, const struct value *a,
			const struct value *b)
{
	const struct range *y = &b->scalar.wide;
	struct value sum;

	if (scalar_is_constant(&b->scalar))
		return plus_constant(a, b->scalar.bits.ones);
	if (scalar_is_constant(&a->scalar))
		return plus_constant(b, a->scalar.bits.ones);
	sum = derived(scalar_alu(ALU_ADD, 0, 64, &a->scalar, &b->scalar), a, b);
	if (value_has_gap(a) || value_has_gap(b) || state->sums.count) {
		value_set_gap(&sum, gap_of_sum(state, a, b), state->length);
		value_refresh(&sum, state->length);
	}
	if (a->level && value_is_modest(a) && value_is_modest(b))
		value_set_tie(&sum, a->level, a->stride,
			      bounds_add(bounds_unpack(a->tie), y->smin, y->smax));
	link_sum(proof, state, &sum, a, b);
	return sum;
}

struct value difference_of(struct proof *proof, struct state *state, const struct value *a,
			   const struct value *b)
{
	const struct length length = state->length;
	struct value result;
	s64 difference;

	if (scalar_is_constant(&b->scalar))
		return plus_constant(a, -b->scalar.bits.ones);
	if (value_difference(a, b, &difference))
		return value_constant((u64)difference);
	result = derived(scalar_alu(ALU_SUB, 0, 64, &a->scalar, &b->scalar), a, b);
	if ((value_has_gap(a) || value_has_gap(b)) && value_is_modest(a) && value_is_modest(b)) {
		const struct bounds p = value_gap(a, length), q = value_gap(b, length);
		struct scalar bounded = result.scalar;

		if (scalar_clamp(&bounded, p.min - q.max, p.max - q.min))
			result.scalar = bounded;
		value_set_gap(&result, bounds_add(p, -b->scalar.wide.smax, -b->scalar.wide.smin),
			      length);
		/* This makes "end - p >= 4" say as much as "p + 4 <= end". */
		if (value_is_checked(a)) {
			link_afresh(proof, &result);
			remember_sum(state, &result, b, a->gap.max);
		}
	}
	return result;
}

/* A result that is at most one of its operands is no further past the packet's end than that. */
static void inherit_gap(struct value *result, struct insn insn, struct length length,
			const struct value *a, const struct value *b)
{
	const enum alu_op op = insn_op(insn);
	const s64 limit = insn_class(insn) == CLASS_ALU64 ? MODEST : INT32_MAX;
	s64 max = UNBOUNDED;

	if (insn.off || !(value_has_gap(a) || value_has_gap(b)))
		return;
	if (scalar_within(&a->scalar, 0, limit) &&
	    (op == ALU_AND || op == ALU_RSH || op == ALU_ARSH || op == ALU_DIV || op == ALU_MOD))
		max = value_gap(a, length).max;
	if (op == ALU_AND && scalar_within(&b->scalar, 0, limit))
		max = MIN(max, value_gap(b, length).max);
	if (op == ALU_MOD && scalar_within(&b->scalar, 1, limit))
		max = MIN(max, value_gap(b, length).max - 1);
	value_set_gap(result, (struct bounds){ -UNBOUNDED, max }, length);
}

struct value remainder_of(struct proof *proof, struct state *state, unsigned bits,
			  const struct value *a, const struct value *b)
{
	const struct insn insn = { .code = (bits == 64 ? CLASS_ALU64 : CLASS_ALU32) | ALU_MOD };
	struct value result = derived(scalar_alu(ALU_MOD, 0, bits, &a->scalar, &b->scalar), a, b);

	inherit_gap(&result, insn, state->length, a, b);
	link_afresh(proof, &result);
	note_landmark(proof, &result, LANDMARK_ABOVE, b->scalar.wide.umax - 1);
	if (unlikely(proof->precision.reasons))
		reason_about_remainder(proof, state, b, &result);
	return result;
}

static struct value compute(struct proof *proof, struct state *state, struct insn insn,
			    const struct value *a, const struct value *b)
{
	const unsigned bits = insn_bits(insn);
	const enum alu_op op = insn_op(insn);
	struct value result = derived(scalar_alu(op, insn.off, bits, &a->scalar, &b->scalar), a, b);

	inherit_gap(&result, insn, state->length, a, b);
	follow_number_idioms(proof, state, insn, a, b, &result);
	if (op == ALU_AND && !result.symbol)
		link_afresh(proof, &result);
	if (op == ALU_AND)
		note_landmark(proof, &result, LANDMARK_ABOVE, b->scalar.wide.umax);
	return result;
}

/* Operations that are additions or moves in disguise keep their links. */
static struct value on_numbers(struct proof *proof, struct state *state, struct insn insn,
			       const struct value *a, const struct value *b)
{
	const u64 mask = b->scalar.bits.ones, may = scalar_may_bits(&a->scalar);
	const bool has_mask = scalar_is_constant(&b->scalar);
	const enum alu_op op = insn_op(insn);
	struct value result = *a;

	if (op == ALU_ADD || (op == ALU_OR && has_mask && !(may & mask)))
		result = add(proof, state, a, b);
	else if (op == ALU_SUB)
		result = difference_of(proof, state, a, b);
	else if (op == ALU_MOD && !insn.off)
		return remainder_of(proof, state, insn_bits(insn), a, b);
	else if (op == ALU_AND && has_mask && mask == UINT32_MAX)
		value_truncate(&result, 32);
	else if (op == ALU_AND && has_mask && !(may & ~mask))
		note_landmark(proof, &result, LANDMARK_ABOVE, mask);
	else
		return compute(proof, state, insn, a, b);
	if (insn_class(insn) == CLASS_ALU32)
		value_truncate(&result, 32);
	if (op == ALU_ADD || op == ALU_SUB)
		follow_number_idioms(proof, state, insn, a, b, &result);
	return result;
}

static struct value with_offset(const struct value *pointer, struct value offset)
{
	offset.kind = pointer->kind;
	offset.object = pointer->object;
	offset.target = pointer->target;
	offset.index = pointer->index;
	offset.may_be_null = offset.is_displaced = pointer->may_be_null;
	if (pointer->may_be_null)
		offset.site = pointer->site;
	return offset;
}

static struct value spoiled_by(const struct proof *proof, const struct value *a,
			       const struct value *b)
{
	const struct value *cause = a->kind == VALUE_SPOILED ? a : b;
	struct value result = value_spoiled(SPOIL_ARITHMETIC, proof->pc);

	if (cause->kind == VALUE_SPOILED)
		return value_spoiled(cause->spoil, cause->site);
	if (a->may_be_null || b->may_be_null)
		result.spoil = SPOIL_NULL_ARITHMETIC;
	return result;
}

/* Low halves of addresses are good only for the low half of their difference. */
static struct value on_low_halves(struct proof *proof, struct state *state, enum alu_op op,
				  const struct value *a, const struct value *b)
{
	struct value result;

	if (op == ALU_SUB && (value_same_region(a, b) || values_share_packet(a, b))) {
		result = difference_of(proof, state, a, b);
		value_truncate(&result, 32);
		return result;
	}
	if (op == ALU_ADD && value_is_number(a))
		SWAP(a, b);
	if ((op != ALU_ADD && op != ALU_SUB) || !value_is_in_packet(a) || !value_is_number(b))
		return spoiled_by(proof, a, b);
	result = op == ALU_ADD ? add(proof, state, a, b) : difference_of(proof, state, a, b);
	if (a->index == EARLIER_PACKET)
		result = with_offset(a, result);
	result.kind = VALUE_PACKET_LOW;
	return result;
}

static struct value or_of_pointers(const struct proof *proof, const struct value *a,
				   const struct value *b)
{
	struct value either = value_of(VALUE_EITHER, scalar_any(64));

	if (value_is_number(a))
		SWAP(a, b);
	if (value_is_zero(b))
		return *a;
	/* r10 is a multiple of 8, and clang knows it. */
	if (a->kind == VALUE_STACK && !a->may_be_null && value_is_number(b) &&
	    b->scalar.wide.umax < SLOT_SIZE)
		return with_offset(
			a, derived(scalar_alu(ALU_OR, 0, 64, &a->scalar, &b->scalar), a, b));
	if (!value_tests_for_null(a) || !value_tests_for_null(b))
		return spoiled_by(proof, a, b);
	either.may_be_null = a->may_be_null && b->may_be_null;
	either.site = proof->pc;
	return either;
}

/* clang writes "test ? pointer : NULL" as an AND with all ones or none. */
static struct value and_of_pointer(struct proof *proof, const struct value *a,
				   const struct value *b)
{
	struct value result;

	if (value_is_number(a))
		SWAP(a, b);
	if (!value_points_to_memory(a) || a->may_be_null || !value_is_number(b) ||
	    !scalar_within(&b->scalar, -1, 0))
		return spoiled_by(proof, a, b);
	if (scalar_is_constant(&b->scalar))
		return value_is_zero(b) ? *b : *a;
	result = *a;
	result.may_be_null = true;
	result.object = new_name(proof);
	return result;
}

/*
 * A size that was computed in 32 bits must be a term for a check of this sum to be remembered.
 * Linear reasoning does better with the link that it has.
 */
static struct value advance(struct proof *proof, struct state *state, const struct value *pointer,
			    const struct value *number)
{
	if (pointer->kind == VALUE_PACKET && value_is_term(pointer) && number->links_low_half &&
	    !proof->precision.reasons)
		make_term(proof, state, number);
	return with_offset(pointer, add(proof, state, pointer, number));
}

static struct value on_pointers(struct proof *proof, struct state *state, struct insn insn,
				const struct value *a, const struct value *b)
{
	const enum alu_op op = insn_op(insn);

	if (insn_class(insn) == CLASS_ALU32)
		return on_low_halves(proof, state, op, a, b);
	if (op == ALU_OR)
		return or_of_pointers(proof, a, b);
	if (op == ALU_AND)
		return and_of_pointer(proof, a, b);
	if (op == ALU_ADD && value_is_number(a))
		SWAP(a, b);
	if (op == ALU_ADD && value_points_to_memory(a) && value_is_number(b))
		return advance(proof, state, a, b);
	if (op == ALU_SUB && value_points_to_memory(a) && !a->may_be_null && value_is_number(b))
		return with_offset(a, difference_of(proof, state, a, b));
	if (op == ALU_SUB && value_same_region(a, b))
		return difference_of(proof, state, a, b);
	return spoiled_by(proof, a, b);
}

static struct value move(const struct proof *proof, struct insn insn, const struct value *source)
{
	const bool is_wide = insn_class(insn) == CLASS_ALU64;
	struct value result = *source;

	if (value_is_number(source)) {
		if (insn.off)
			value_sign_extend(&result, insn.off);
		if (!is_wide)
			value_truncate(&result, 32);
	} else if (insn.off || (!is_wide && !value_is_in_packet(source))) {
		return spoiled_by(proof, source, source);
	} else if (!is_wide) {
		result.kind = VALUE_PACKET_LOW;
	}
	return result;
}

static struct value reorder_bytes(const struct proof *proof, struct insn insn,
				  const struct value *a)
{
	struct value result = *a;

	if (!value_is_number(a))
		return spoiled_by(proof, a, a);
	if (end_swaps(insn))
		return derived(scalar_swap_bytes(&a->scalar, insn.imm), a, a);
	value_truncate(&result, insn.imm);
	return result;
}

static struct value on_any(struct proof *proof, struct state *state, struct insn insn,
			   const struct value *a, const struct value *b)
{
	if (insn_op(insn) == ALU_MOV)
		return move(proof, insn, b);
	if (insn_op(insn) == ALU_END)
		return reorder_bytes(proof, insn, a);
	if (value_is_number(a) && value_is_number(b))
		return on_numbers(proof, state, insn, a, b);
	return on_pointers(proof, state, insn, a, b);
}

/* A copy of an address is still no verdict, and nor is a dead pointer with something added. */
static bool stays_address(struct insn insn, const struct value *a, const struct value *b)
{
	const enum alu_op op = insn_op(insn);

	if (op == ALU_ADD && value_is_number(a))
		SWAP(a, b);
	return op == ALU_MOV || ((op == ALU_ADD || op == ALU_SUB) && insn_bits(insn) == 64 &&
				 a->kind == VALUE_SPOILED && value_is_number(b));
}

/* Puts right the @result of what pointers do not allow, where the operands are made up. */
static void on_made_up(struct proof *proof, struct state *state, struct insn insn,
		       const struct value *a, const struct value *b, struct value *result)
{
	const struct value any = value_number(scalar_any(64));

	if (stays_address(insn, a, b))
		result->secret_bytes = 0;
	else
		*result = on_any(proof, state, insn, value_is_number(a) ? a : &any,
				 value_is_number(b) ? b : &any);
}

void step_alu(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const bool has_source = insn_uses_src(insn) && insn_op(insn) != ALU_END;
	const struct value *a, *b;
	struct value result, constant;
	bool is_exact; /* the result is the operation's on the operands' numbers or offsets */

	if (!has_source)
		constant = value_constant((u64)insn.imm);
	b = has_source ? read_register(proof, state, insn.src) : &constant;
	a = insn_op(insn) == ALU_MOV ? b : read_register(proof, state, insn.dst);
	result = on_any(proof, state, insn, a, b);
	is_exact = is_numeric(proof, &result) || !is_numeric(proof, a) || !is_numeric(proof, b);
	if (unlikely(!is_exact))
		on_made_up(proof, state, insn, a, b, &result);
	if (!value_is_number(a) || !value_is_number(b))
		is_exact &= !follow_pointer_idioms(proof, state, insn, a, b, &result);
	if (unlikely(proof->precision.reasons) && is_exact)
		reason_about_result(proof, state, a, b, &result);
	write_result(proof, state, insn.dst, &result);
}

void step_wide_load(struct proof *proof, struct state *state)
{
	const struct insn *insn = current_insn(proof);
	struct value value = value_constant(insn_wide_imm(insn));

	if (insn->src == WIDE_FUNCTION) {
		value = value_pointer(VALUE_FUNCTION, (u32)insn_target(*insn, proof->pc), 0);
	} else if (insn->src == WIDE_MAP) {
		value = value_pointer(VALUE_MAP, (u32)insn->imm, 0);
	} else if (insn->src == WIDE_MAP_VALUE) {
		value = value_pointer(VALUE_ELEMENT, (u32)insn->imm, 0);
		value.scalar = scalar_constant((u32)insn[1].imm);
	}
	write_result(proof, state, insn->dst, &value);
}
