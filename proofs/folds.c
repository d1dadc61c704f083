/* Each fold of arithmetic gives a node of the same value, and bits that cover it. */
#include "jit/ir/fold.c" /* all of it */
#include "jit/ir/make.c"
#include "proofs/graph.h"

STAND_IN struct node *contract_operand_for_bits(const struct node *value, u64 wanted)
{
	struct node *inner = is_proving() ? operand_for_bits(value, wanted) : any_node_or_none();

	ensures(!inner || !((value_of(inner) ^ value_of(value)) & wanted));
	return inner;
}

PROOF(operand_for_bits)
{
	choose_world(OPS(OP_AND, OP_OR), OPS(OP_NONE));
	contract_operand_for_bits(any_node(1), any_bits(64));
}

PROOF(demanded_bits)
{
	contract_fold_demanded(any_node(0), any_bits(64));
}

static bool is_normal(const struct node *node)
{
	const unsigned bits = type_bits(node->type);
	const u64 most = op_is(node->op, IR_SHIFTS) ? bits - 1 : low_mask(bits);

	return implies(is_const(node->args[0]), value_of(node->args[0]) <= low_mask(bits)) &&
	       implies(is_const(node->args[1]), value_of(node->args[1]) <= most);
}

/* How deep a proof looks into the operands that this leaves. */
static unsigned operand_depth;

STAND_IN void contract_normalise_operands(struct ir *ir, struct node *node)
{
	if (is_proving()) {
		normalise_operands(ir, node);
	} else {
		node->args[0] = any_node(operand_depth);
		node->args[1] = any_node(operand_depth);
	}
	ensures(is_normal(node) && meaning(node) == value_of(node));
}

static struct node *any_operation(enum op op)
{
	choose_world(OPS(OP_NONE), OPS(op));
	return settled(any_root(op, op == OP_MULHI ? TYPE_I32 : EACH_TYPE(), 0));
}

PROOF(operands)
{
	contract_normalise_operands(NULL, any_operation(EACH_OF(CHEAP_OPS)));
}

PROOF(operands_of_products)
{
	reason_in_integers();
	contract_normalise_operands(NULL, any_operation(EACH_OF(COSTLY_OPS)));
}

/* The value that the bits are to cover. */
static u64 covered;

STAND_IN u64 contract_bits_up_to(u64 value)
{
	const u64 bits = is_proving() ? bits_up_to(value) : any_bits(64);

	ensures(implies(covered <= value, !(covered & ~bits)));
	return bits;
}

PROOF(bits_up_to)
{
	covered = any_bits(64);
	contract_bits_up_to(any_bits(64));
}

static bool is_covered(const struct node *node, u64 mask)
{
	return implies(!(value_of(node) & ~node->may_bits),
		       (value_of(node) & mask) <= (node->may_bits & mask));
}

STAND_IN u64 contract_derive_bits(const struct node *node, u64 a, u64 b)
{
	const u64 width = low_mask(type_bits(node->type)), value = value_of(node);
	const u64 bits = is_proving() ? derive_bits(node, a, b) : any_bits(64);

	requires(a == (node->args[0]->may_bits & width) && b == (node->args[1]->may_bits & width));
	ensures(!(value & ~bits));
	lemma(implies(!(value & ~node->may_bits) && !(value & ~bits),
		      !(value & ~(node->may_bits & bits))));
	return bits;
}

PROOF(derived_bits)
{
	const enum op op = EACH_OF(CHEAP_OPS, COSTLY_OPS);
	const struct node *node = any_operation(op), *a = node->args[0], *b = node->args[1];
	const u64 width = low_mask(type_bits(node->type));

	covered = value_of(node);
	if (op == OP_ADD || op == OP_MUL || op == OP_MULHI || op_is(op, IR_DIVIDES)) {
		reason_in_integers();
		lemma(is_covered(a, width) && is_covered(b, width));
	}
	contract_derive_bits(node, a->may_bits & width, b->may_bits & width);
}

STAND_IN u64 contract_compute(const struct node *node, u64 a, u64 b)
{
	const bool is_shift = op_is(node->op, IR_SHIFTS); /* whose bits are computed so too */
	const u64 result = is_proving() || is_shift ? compute(node, a, b) : any_bits(64);

	ensures(implies(a == value_of(node->args[0]) && b == value_of(node->args[1]),
			result == value_of(node)));
	return result;
}

PROOF(constants)
{
	const struct node *node = any_operation(EACH_OF(CHEAP_OPS, COSTLY_OPS));

	contract_compute(node, value_of(node->args[0]), value_of(node->args[1]));
}

/* @operands and @made are as in choose_world(), and the first of @made is the node's own. */
static void prove_rules(struct ops operands, struct ops made, unsigned depth)
{
	struct node *node =
		any_root(made.at[0], made.at[0] == OP_MULHI ? TYPE_I32 : EACH_TYPE(), 0);

	choose_world(operands, made);
	operand_depth = depth;
	value_of(node) = any_bits(64);
	assume(!(value_of(node) & ~node->may_bits));
	claim(keeps_value(node, fold_scalar(NULL, node)));
}

PROOF(fold_add)
{
	reason_in_integers();
	prove_rules(OPS(OP_ADD), OPS(OP_ADD, OP_AND), 1);
}

STAND_IN bool contract_undoes_division(const struct node *product, const struct node *a,
				       enum type type)
{
	const bool undoes = is_proving() ? undoes_division(product, a, type) : any_bits(1);
	const unsigned bits = type_bits(type);

	ensures(!undoes ||
		arithmetic_meaning(OP_SUB, bits, value_of(a), value_of(product)) ==
			arithmetic_meaning(OP_UREM, bits, value_of(a), value_of(product->args[1])));
	return undoes;
}

PROOF(remainders)
{
	reason_in_integers();
	choose_world(OPS(OP_MUL, OP_UDIV), OPS(OP_NONE));
	contract_undoes_division(any_node(2), any_node(0), EACH_TYPE());
}

PROOF(fold_sub)
{
	reason_in_integers();
	prove_rules(OPS(OP_ADD), OPS(OP_SUB, OP_ADD, OP_AND, OP_UREM), 1);
}

PROOF(fold_and)
{
	demanded_depth = 1;
	prove_rules(OPS(OP_AND, OP_ADD, OP_SUB, OP_MUL, OP_OR, OP_XOR),
		    OPS(OP_AND, OP_ADD, OP_SUB, OP_MUL, OP_OR, OP_XOR), 0);
}

PROOF(fold_shifts)
{
	demanded_depth = 1;
	prove_rules(OPS(OP_SHL), OPS(EACH_OF(OP_SHL, OP_SHR, OP_SAR), OP_SHR, OP_AND, OP_SEXT), 0);
}

static bool is_union(const struct node *folded, const struct node *node, const struct node *a,
		     const struct node *b)
{
	return value_of(folded) ==
	       arithmetic_meaning(OP_OR, type_bits(node->type), value_of(a), value_of(b));
}

STAND_IN struct node *contract_fold_rotation(struct ir *ir, const struct node *node,
					     const struct node *left, const struct node *right)
{
	struct node *folded =
		is_proving() ? fold_rotation(ir, node, left, right) : any_node_or_none();

	ensures(!folded || is_union(folded, node, left, right));
	return folded;
}

PROOF(rotations)
{
	choose_world(OPS(OP_SHL, OP_SHR), OPS(OP_ROTATE));
	contract_fold_rotation(NULL, new_node(OP_OR, EACH_TYPE()), any_node(1), any_node(1));
}

STAND_IN struct node *contract_fold_halves(struct ir *ir, const struct node *node,
					   const struct node *upper, const struct node *lower,
					   bool big_endian)
{
	struct node *folded =
		is_proving() ? fold_halves(ir, node, upper, lower, big_endian) : any_node_or_none();

	ensures(!folded || is_union(folded, node, upper, lower));
	return folded;
}

PROOF(halves)
{
	choose_world(OPS(OP_SHL, OP_BSWAP, OP_LOAD), OPS(OP_LOAD, OP_BSWAP));
	contract_fold_halves(NULL, new_node(OP_OR, any_type()), any_node(3), any_node(2),
			     each_below(2));
}

PROOF(fold_or)
{
	prove_rules(OPS(OP_NONE), OPS(EACH_OF(OP_OR, OP_XOR), OP_AND), 0);
}

STAND_IN bool contract_is_power_of_two(u64 value)
{
	const bool is_power = is_power_of_two(value);

	if (is_power) {
		const unsigned log = (unsigned)__builtin_ctzll(value);

		ensures(log < 64 && value == BIT(log) && implies(value <= UINT32_MAX, log < 32));
	}
	return is_power;
}

PROOF(powers_of_two)
{
	contract_is_power_of_two(any_bits(64));
}

STAND_IN struct node *contract_divide32(struct ir *ir, struct node *a, u32 divisor)
{
	struct node *quotient = is_proving() ? divide32(ir, a, divisor) : any_node(0);

	requires(divisor & (divisor - 1));
	ensures(value_of(quotient) == (u32)value_of(a) / divisor);
	return quotient;
}

/* No solver finishes for an unknown divisor. */
PROOF(division_by_constants)
{
	struct node *a = any_node(0);

	reason_in_integers();
	choose_world(OPS(OP_NONE), OPS(OP_MULHI, OP_SHR, OP_SUB, OP_ADD));
	lemma(is_covered(a, UINT32_MAX));
	contract_divide32(NULL, a, EACH_OF(3, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15));
}

PROOF(fold_division)
{
	reason_in_integers();
	prove_rules(OPS(OP_NONE), OPS(EACH_OF(OP_UDIV, OP_UREM), OP_AND, OP_SHR, OP_SUB, OP_MUL),
		    0);
}

PROOF(fold_mul)
{
	reason_in_integers();
	prove_rules(OPS(OP_NONE), OPS(EACH_OF(OP_MUL, OP_MULHI, OP_SDIV, OP_SREM), OP_SHL), 0);
}

PROOF(fold_unary)
{
	const enum op op = EACH_OF(OP_SEXT, OP_BSWAP);
	struct node *node;

	choose_world(OPS(OP_BSWAP), OPS(op, OP_AND));
	demanded_depth = 1;
	node = any_root(op, EACH_TYPE(), 0);
	node->bytes = (u8)any_bits(8);
	assume(is_well_formed(settled(node)));
	claim(keeps_value(node, fold_scalar(NULL, node)));
}
