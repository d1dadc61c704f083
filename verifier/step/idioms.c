/*
 * Sequences that clang writes for one operation, and of which each step alone says little.
 *
 * A step gives its result a new symbol, and the proof remembers for a while how that was made.
 * The last step looks this up. A symbol keeps its meaning for one generation of a state.
 */
#include "verifier/relations/premise.h"
#include "verifier/step/alu.h"

static struct derivation *remember(struct proof *proof, const struct state *state,
				   struct value *result, enum derivation_kind kind,
				   const struct value *source)
{
	struct derivation *derivation;

	link_afresh(proof, result);
	derivation = &proof->derivations[result->symbol % DERIVATION_COUNT];
	derivation->symbol = result->symbol;
	derivation->generation = state->generation;
	derivation->kind = kind;
	derivation->bits = insn_bits(*current_insn(proof));
	derivation->source = *source;
	return derivation;
}

static const struct derivation *recall(const struct proof *proof, const struct state *state,
				       const struct value *value, enum derivation_kind kind)
{
	const struct derivation *derivation = &proof->derivations[value->symbol % DERIVATION_COUNT];

	if (!value->symbol || derivation->symbol != value->symbol || derivation->kind != kind ||
	    derivation->generation != state->generation || value->shift || value->links_low_half ||
	    scalar_is_constant(&value->scalar) || value_is_pointer(value))
		return NULL;
	return derivation;
}

/* Old clang extends a number with "<<= 32" and a later ">>= 32", and may add to it in between. */
static void follow_extension(struct proof *proof, const struct state *state, enum alu_op op,
			     const struct value *a, u64 constant, struct value *result)
{
	const struct derivation *shifted = recall(proof, state, a, DERIVED_SHIFTED);
	struct value original;

	if (op == ALU_LSH && constant == 32)
		remember(proof, state, result, DERIVED_SHIFTED, a);
	if (op == ALU_LSH || !shifted || !constant ||
	    (op == ALU_ADD ? (u32)constant : constant != 32))
		return;
	original = shifted->source;
	if (op == ALU_ADD) {
		value_add_constant(&original, (s64)constant >> 32);
		remember(proof, state, result, DERIVED_SHIFTED, &original);
		return;
	}
	if (op == ALU_RSH)
		value_truncate(&original, 32);
	else
		value_sign_extend(&original, 32);
	if (scalar_meet(&original.scalar, &result->scalar, 64))
		*result = original;
}

/* How many of their low bits two numbers are known to share: 0, 32 or 64. */
static unsigned equal_bits(const struct value *a, const struct value *b)
{
	s64 difference;

	if (scalar_is_constant(&a->scalar) || scalar_is_constant(&b->scalar))
		return scalar_is_constant(&a->scalar) &&
				       scalar_is(&b->scalar, a->scalar.bits.ones) ?
			       64 :
			       0;
	if (value_difference(a, b, &difference))
		return difference ? 0 : 64;
	return a->symbol && a->symbol == b->symbol && a->shift == b->shift ? 32 : 0;
}

/* Newer clang divides a 32-bit number by a constant as "a * factor >> shift". */
static void follow_scaling(struct proof *proof, const struct state *state, enum alu_op op,
			   const struct value *a, u64 constant, struct value *result)
{
	const struct derivation *found = recall(proof, state, a, DERIVED_SCALED);
	struct derivation scaled = { .source = *a, .constant = (s64)constant };
	struct derivation *new;

	if (op == ALU_RSH ? !found || found->shift || constant >= 64 :
			    (a->scalar.wide.umax | constant) > UINT32_MAX)
		return;
	if (op == ALU_RSH) {
		scaled = *found;
		scaled.shift = constant;
	}
	new = remember(proof, state, result, DERIVED_SCALED, &scaled.source);
	new->constant = scaled.constant;
	new->shift = scaled.shift;
}

/* The factor is a little above 2^shift / @divisor, by too little to reach the next quotient. */
static bool scaling_divides(const struct derivation *scaled, const struct scalar *divisor)
{
	const s128 one = (s128)1 << scaled->shift;
	const s128 excess = (s128)scaled->constant * (u32)divisor->bits.ones - one;

	return scalar_is_constant(divisor) && divisor->wide.umax <= UINT32_MAX && excess >= 0 &&
	       excess * scaled->source.scalar.wide.umax < one;
}

/* clang may write "a % b" as "a - a / b * b". Returns whether @result is such a multiple. */
static bool follow_product(struct proof *proof, const struct state *state, const struct value *a,
			   const struct value *b, struct value *result)
{
	const struct derivation *scaled = recall(proof, state, a, DERIVED_SCALED);
	const struct derivation *found = recall(proof, state, a, DERIVED_QUOTIENT);
	struct derivation quotient, *product;

	if (scaled && scaling_divides(scaled, &b->scalar))
		quotient =
			(struct derivation){ .bits = 64, .source = scaled->source, .divisor = *b };
	else if (found && equal_bits(&found->divisor, b) >= found->bits)
		quotient = *found;
	else
		return false;
	product = remember(proof, state, result, DERIVED_MULTIPLE, &quotient.source);
	product->divisor = quotient.divisor;
	product->bits = MIN(product->bits, quotient.bits);
	product->divides_bits = quotient.bits;
	return true;
}

static void follow_remainder(struct proof *proof, struct state *state, const struct value *a,
			     const struct value *b, struct value *result)
{
	const struct derivation *product = recall(proof, state, b, DERIVED_MULTIPLE);
	const unsigned bits = insn_bits(*current_insn(proof));
	const unsigned same = product ? equal_bits(&product->source, a) : 0;
	struct value remainder;
	struct scalar scalar = result->scalar;

	if (!same)
		return;
	remainder = remainder_of(proof, state, product->divides_bits, &product->source,
				 &product->divisor);
	if (bits == 32)
		value_truncate(&remainder, 32);
	if (bits == 32 || (same == 64 && product->bits == 64))
		*result = remainder;
	else if (scalar_meet(&scalar, &remainder.scalar, 32))
		result->scalar = scalar;
}

/* Gives the result of an operation with a constant the same symbol each time. */
static void name_result(struct proof *proof, const struct state *state, struct insn insn,
			const struct value *a, u64 constant, struct value *result)
{
	const bool is_low =
		insn_bits(insn) == 32 || (insn_op(insn) == ALU_AND && constant <= UINT32_MAX);
	const struct operation operation = {
		.constant = is_low ? (u32)constant : constant,
		.symbol = a->symbol,
		.shift = a->shift,
		.generation = state->generation,
		.variant = insn.off,
		.op = insn_op(insn),
		.is_low = is_low,
	};
	struct named_result *named = &proof->results[a->symbol % RESULT_COUNT];

	if (!a->symbol || (a->links_low_half && !is_low) || scalar_is_constant(&result->scalar))
		return;
	if (memcmp(&named->operation, &operation, sizeof(operation)) != 0)
		*named = (struct named_result){ operation, new_name(proof) };
	result->symbol = named->symbol;
}

void follow_number_idioms(struct proof *proof, struct state *state, struct insn insn,
			  const struct value *a, const struct value *b, struct value *result)
{
	const bool has_constant = scalar_is_constant(&b->scalar);
	const bool has_wide_constant = has_constant && insn_bits(insn) == 64;
	const enum alu_op op = insn_op(insn);

	if (op == ALU_MUL && follow_product(proof, state, a, b, result))
		return;
	if (op == ALU_SUB)
		follow_remainder(proof, state, a, b, result);
	else if (op == ALU_DIV && !insn.off)
		remember(proof, state, result, DERIVED_QUOTIENT, a)->divisor = *b;
	else if (has_wide_constant && ((op == ALU_MUL && b->scalar.bits.ones > UINT16_MAX) ||
				       (op == ALU_RSH && recall(proof, state, a, DERIVED_SCALED))))
		follow_scaling(proof, state, op, a, b->scalar.bits.ones, result);
	else if (has_wide_constant &&
		 (op == ALU_ADD || op == ALU_LSH || op == ALU_RSH || op == ALU_ARSH))
		follow_extension(proof, state, op, a, b->scalar.bits.ones, result);
	if (has_constant && !result->symbol && op != ALU_ADD && op != ALU_SUB && op != ALU_OR)
		name_result(proof, state, insn, a, b->scalar.bits.ones, result);
}

static bool is_in_packet(const struct value *value)
{
	return value_is_in_this_packet(value) && !value->may_be_null;
}

static void negate(struct proof *proof, const struct state *state, const struct value *pointer,
		   u64 constant, struct value *result)
{
	struct derivation *negated = remember(proof, state, result, DERIVED_NEGATED, pointer);

	negated->constant = (s64)constant;
	if (pointer->kind == VALUE_PACKET_LOW)
		negated->bits = 32;
}

/* clang writes "q - p - 1" as "q + ~p", and may write "q - p + 4" as "q + (4 - p)". */
bool follow_pointer_idioms(struct proof *proof, struct state *state, struct insn insn,
			   const struct value *a, const struct value *b, struct value *result)
{
	const enum alu_op op = insn_op(insn);
	const struct derivation *negated;

	if (op == ALU_XOR && is_in_packet(a) && value_is_number(b) && scalar_is(&b->scalar, ~0ULL))
		negate(proof, state, a, ~0ULL, result);
	if (op == ALU_SUB && is_in_packet(b) && value_is_number(a) &&
	    scalar_is_constant(&a->scalar))
		negate(proof, state, b, a->scalar.bits.ones, result);
	if (!is_in_packet(a))
		SWAP(a, b);
	negated =
		op == ALU_ADD && is_in_packet(a) ? recall(proof, state, b, DERIVED_NEGATED) : NULL;
	if (!negated ||
	    (insn_bits(insn) == 64 && (negated->bits == 32 || a->kind == VALUE_PACKET_LOW)))
		return false;
	*result = difference_of(proof, state, a, &negated->source);
	value_add_constant(result, negated->constant);
	value_truncate(result, insn_bits(insn));
	return true;
}
