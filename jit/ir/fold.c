/*
 * Local simplification of scalar nodes.
 *
 * Folding ends because each rule returns an operand or a constant, or makes
 * nodes that use operands nearer the leaves, a narrower type, a cheaper
 * operation, or a constant nearer the root; no rule goes the other way. Rules
 * look through a bounded number of nodes, so the work per node is constant.
 */
#include "bytecode/semantics.h"
#include "jit/ir/ir.h"

enum { MAX_LOOK_THROUGH = 16 };

/* Whether @node is "something @op constant". */
static bool has_const(const struct node *node, enum op op)
{
	return node->op == op && is_const(node->args[1]);
}

static u64 const_of(const struct node *node)
{
	return (u64)node->args[1]->imm;
}

static bool is_power_of_two(u64 value)
{
	return value && !(value & (value - 1));
}

/* All bits up to the highest one of @value. */
static u64 bits_up_to(u64 value)
{
	return value ? ~0ULL >> __builtin_clzll(value) : 0;
}

/* The operand of @value that equals it in the @wanted bits, or NULL. */
static struct node *operand_for_bits(const struct node *value, u64 wanted)
{
	if (value->type != TYPE_I64 && wanted > UINT32_MAX)
		return NULL;
	if (has_const(value, OP_AND))
		return wanted & ~const_of(value) ? NULL : value->args[0];
	if (value->op != OP_OR)
		return NULL;
	if (!(value->args[0]->may_bits & wanted))
		return value->args[1];
	return value->args[1]->may_bits & wanted ? NULL : value->args[0];
}

struct node *fold_demanded(struct node *value, u64 wanted)
{
	for (int i = 0; i < MAX_LOOK_THROUGH; i++) {
		struct node *operand = operand_for_bits(value, wanted);

		if (!operand)
			break;
		value = operand;
	}
	return value;
}

static u64 compute(const struct node *node, u64 a, u64 b)
{
	static const struct {
		enum alu_op op;
		u8 is_signed;
	} meaning[] = {
		[OP_ADD] = { ALU_ADD, 0 },  [OP_SUB] = { ALU_SUB, 0 },	[OP_MUL] = { ALU_MUL, 0 },
		[OP_UDIV] = { ALU_DIV, 0 }, [OP_UREM] = { ALU_MOD, 0 }, [OP_SDIV] = { ALU_DIV, 1 },
		[OP_SREM] = { ALU_MOD, 1 }, [OP_AND] = { ALU_AND, 0 },	[OP_OR] = { ALU_OR, 0 },
		[OP_XOR] = { ALU_XOR, 0 },  [OP_SHL] = { ALU_LSH, 0 },	[OP_SHR] = { ALU_RSH, 0 },
		[OP_SAR] = { ALU_ARSH, 0 },
	};

	if (node->op == OP_MULHI)
		return (u64)(u32)a * (u32)b >> 32;
	return alu_compute(meaning[node->op].op, meaning[node->op].is_signed, type_bits(node->type),
			   a, b);
}

/* The verifier's bits cover what the bytecode computes; these cover what the JIT adds. */
static u64 derive_bits(const struct node *node, u64 a, u64 b)
{
	u64 bound;

	switch (node->op) {
	case OP_AND:
		return a & b;
	case OP_OR:
	case OP_XOR:
		return a | b;
	case OP_ADD:
		return __builtin_add_overflow(a, b, &bound) ? ~0ULL : bits_up_to(bound);
	case OP_MUL:
		return __builtin_mul_overflow(a, b, &bound) ? ~0ULL : bits_up_to(bound);
	case OP_SHL:
		return is_const(node->args[1]) ? compute(node, a, b) : ~0ULL;
	case OP_SHR:
		return is_const(node->args[1]) ? compute(node, a, b) : bits_up_to(a);
	case OP_UDIV:
	case OP_UREM:
	case OP_MULHI:
		return bits_up_to(a);
	default:
		return ~0ULL;
	}
}

/* @value as a result of @node's width. */
static struct node *at_width(struct ir *ir, const struct node *node, struct node *value)
{
	return ir_low_bytes(ir, value, type_bits(node->type) / 8);
}

static struct node *fold_add(struct ir *ir, struct node *node, struct node *a, struct node *b)
{
	if (is_const(b) && a->op == OP_FRAME && node->type == TYPE_I64 && b->imm == (s16)b->imm &&
	    a->imm == (s16)a->imm)
		return ir_frame(ir, a->imm + b->imm);
	if (is_const(b) && has_const(a, OP_ADD) && a->type >= node->type)
		return ir_with_const(ir, OP_ADD, node->type, a->args[0], const_of(a) + (u64)b->imm);
	if (is_const(b) || node->type != TYPE_I64)
		return NULL;
	/* Constants move outwards, where they end up in addresses. */
	for (int i = 0; i < 2; i++) {
		const struct node *inner = node->args[i];

		if (has_const(inner, OP_ADD) && inner->type == TYPE_I64) {
			struct node *sum = ir_binary(ir, OP_ADD, TYPE_I64, i ? a : inner->args[0],
						     i ? inner->args[0] : b);

			return ir_binary(ir, OP_ADD, TYPE_I64, sum, inner->args[1]);
		}
	}
	return NULL;
}

/* Whether @product is (@a / d) * d for a variable d, which is how clang spells a remainder. */
static bool undoes_division(const struct node *product, const struct node *a, enum type type)
{
	const struct node *quotient;

	if (product->op != OP_MUL || product->type != type || is_const(product->args[1]))
		return false;
	quotient = product->args[0];
	return quotient->op == OP_UDIV && quotient->type == type &&
	       same_value(quotient->args[0], a) && same_value(quotient->args[1], product->args[1]);
}

static struct node *fold_sub(struct ir *ir, struct node *node, struct node *a, struct node *b)
{
	if (is_const(b))
		return ir_with_const(ir, OP_ADD, node->type, a, -(u64)b->imm);
	if (same_value(a, b))
		return ir_const(ir, 0);
	if (undoes_division(b, a, node->type))
		return ir_binary(ir, OP_UREM, node->type, a, b->args[1]);
	if (a->op == OP_ADD && a->type >= node->type && same_value(a->args[0], b))
		return at_width(ir, node, a->args[1]);
	return NULL;
}

static bool low_half_stands_alone(enum op op)
{
	return op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_OR || op == OP_XOR;
}

static struct node *fold_mask(struct ir *ir, struct node *node, struct node *a, u64 mask)
{
	const u64 width = low_mask(type_bits(node->type));

	node->args[0] = a = fold_demanded(a, mask);
	if (is_const(a))
		return ir_const(ir, (u64)a->imm & mask);
	if (!(a->may_bits & width & ~mask))
		return at_width(ir, node, a);
	if (has_const(a, OP_AND))
		return ir_with_const(ir, OP_AND, TYPE_I64, a->args[0],
				     mask & const_of(a) & low_mask(type_bits(a->type)));
	if (mask == UINT32_MAX && a->type == TYPE_I64 && low_half_stands_alone(a->op))
		return ir_binary(ir, a->op, TYPE_I32, a->args[0], a->args[1]);
	return NULL;
}

/* Granlund and Montgomery, "Division by invariant integers using multiplication". */
static struct node *divide32(struct ir *ir, struct node *a, u32 divisor)
{
	const unsigned log = 32 - (unsigned)__builtin_clz(divisor - 1);
	const u64 magic = BIT(31 + log) / divisor + 1, error = magic * divisor - BIT(31 + log);
	struct node *high, *half;

	/* The rounding error, times the largest dividend, must not reach the next quotient. */
	if (error * (u32)a->may_bits < BIT(31 + log))
		return ir_with_const(ir, OP_SHR, TYPE_I32,
				     ir_with_const(ir, OP_MULHI, TYPE_I32, a, magic), log - 1);
	high = ir_with_const(ir, OP_MULHI, TYPE_I32, a, ((BIT(log) - divisor) << 32) / divisor + 1);
	half = ir_with_const(ir, OP_SHR, TYPE_I32, ir_binary(ir, OP_SUB, TYPE_I32, a, high), 1);
	return ir_with_const(ir, OP_SHR, TYPE_I32, ir_binary(ir, OP_ADD, TYPE_I32, high, half),
			     log - 1);
}

static struct node *fold_division(struct ir *ir, struct node *node, struct node *a, struct node *b)
{
	const bool remainder = node->op == OP_UREM;
	const u64 divisor = (u64)b->imm;
	struct node *quotient;

	if (node->type == TYPE_I64 && fits_u32(a) && fits_u32(b))
		return ir_binary(ir, node->op, TYPE_I32, a, b);
	if (!is_const(b))
		return NULL;
	if (!divisor)
		return remainder ? at_width(ir, node, a) : b;
	if (is_power_of_two(divisor) && remainder)
		return ir_with_const(ir, OP_AND, node->type, a, divisor - 1);
	if (is_power_of_two(divisor))
		return ir_with_const(ir, OP_SHR, node->type, a, (u64)__builtin_ctzll(divisor));
	if (node->type == TYPE_I64)
		return NULL;
	quotient = divide32(ir, a, (u32)divisor);
	if (!remainder)
		return quotient;
	return ir_binary(ir, OP_SUB, TYPE_I32, a, ir_binary(ir, OP_MUL, TYPE_I32, quotient, b));
}

/* Compilers extend a value by shifting it to the top and back. */
static struct node *fold_right_shift(struct ir *ir, struct node *node, struct node *a, u64 count)
{
	const unsigned bits = type_bits(node->type), kept = bits - (unsigned)count;

	if (node->op == OP_SAR && !(a->may_bits & BIT(bits - 1)))
		return ir_with_const(ir, OP_SHR, node->type, a, count);
	if (node->op == OP_SHR && node->type == TYPE_I64 && fits_u32(a) && count < 32)
		return ir_with_const(ir, OP_SHR, TYPE_I32, a, count);
	node->args[0] = a = fold_demanded(a, low_mask(kept) << count);
	if (node->op == OP_SHR && count > 32 && has_const(a, OP_SHL) && const_of(a) == 32)
		return ir_with_const(ir, OP_SHR, TYPE_I32, a->args[0], count - 32);
	if (!has_const(a, OP_SHL) || a->type != node->type || const_of(a) != count)
		return NULL;
	if (node->op == OP_SHR)
		return ir_with_const(ir, OP_AND, TYPE_I64, a->args[0], low_mask(kept));
	if (kept == 8 || kept == 16 || kept == 32)
		return ir_unary(ir, OP_SEXT, node->type, (u8)(kept / 8), a->args[0]);
	return NULL;
}

static struct node *fold_rotation(struct ir *ir, const struct node *node, const struct node *left,
				  const struct node *right)
{
	if (!has_const(left, OP_SHL) || !has_const(right, OP_SHR) || left->type != node->type ||
	    right->type != node->type || left->args[0] != right->args[0] ||
	    const_of(left) + const_of(right) != type_bits(node->type))
		return NULL;
	return ir_binary(ir, OP_ROTATE, node->type, right->args[0], right->args[1]);
}

/* The stable packet load that @node is, perhaps byte-swapped if @swapped; else NULL. */
static const struct node *as_field(const struct node *node, bool swapped)
{
	if (swapped && node->op == OP_BSWAP && node->args[0]->bytes == node->bytes)
		node = node->args[0];
	else if (swapped && node->bytes != 1)
		return NULL;
	return node->op == OP_LOAD && node->flags & NODE_STABLE ? node : NULL;
}

/* Compilers read a packed or unaligned field in halves. Both were loaded, so the whole can be. */
static struct node *fold_halves(struct ir *ir, const struct node *node, const struct node *upper,
				const struct node *lower, bool big_endian)
{
	const struct node *high, *low = as_field(lower, big_endian), *first, *second;
	struct node *whole;

	if (!low || !has_const(upper, OP_SHL) || const_of(upper) != low->bytes * 8ULL ||
	    low->bytes * 16U > type_bits(MIN(node->type, upper->type)))
		return NULL;
	high = as_field(upper->args[0], big_endian);
	first = big_endian ? high : low;
	second = big_endian ? low : high;
	if (!high || high->bytes != low->bytes || high->args[0] != low->args[0] ||
	    second->imm != first->imm + first->bytes)
		return NULL;
	whole = ir_load(ir, first->args[0], first->imm, first->bytes * 2, first->flags);
	return big_endian ? ir_unary(ir, OP_BSWAP, TYPE_I64, first->bytes * 2, whole) : whole;
}

static struct node *fold_or(struct ir *ir, const struct node *node, const struct node *a,
			    const struct node *b)
{
	struct node *folded;

	if (a->op != OP_SHL)
		SWAP(a, b);
	folded = fold_rotation(ir, node, a, b);
	for (int big_endian = 0; !folded && big_endian < 2; big_endian++)
		folded = fold_halves(ir, node, a, b, big_endian);
	return folded;
}

/* A constant goes on the right, and no operand carries work that the width ignores. */
static void normalise_operands(struct ir *ir, struct node *node)
{
	const unsigned bits = type_bits(node->type);

	for (int i = 0; i < 2; i++) {
		const u64 wanted = i && op_is(node->op, IR_SHIFTS) ? bits - 1 : low_mask(bits);
		struct node *arg = fold_demanded(node->args[i], wanted);

		if (is_const(arg) && (u64)arg->imm & ~wanted)
			arg = ir_const(ir, (u64)arg->imm & wanted);
		node->args[i] = arg;
	}
	if (node_is(node, IR_COMMUTES) && is_const(node->args[0]))
		SWAP(node->args[0], node->args[1]);
}

static struct node *fold_binary(struct ir *ir, struct node *node)
{
	const u64 width = low_mask(type_bits(node->type));
	struct node *a, *b;

	normalise_operands(ir, node);
	a = node->args[0];
	b = node->args[1];
	if (is_const(a) && is_const(b))
		return ir_const(ir, compute(node, (u64)a->imm, (u64)b->imm));
	node->may_bits &= derive_bits(node, a->may_bits & width, b->may_bits & width);
	if (!node->may_bits)
		return ir_const(ir, 0);
	if (is_zero(b) && (node->op == OP_ADD || node->op == OP_OR || node->op == OP_XOR ||
			   op_is(node->op, IR_SHIFTS)))
		return at_width(ir, node, a);
	switch (node->op) {
	case OP_ADD:
		return fold_add(ir, node, a, b);
	case OP_SUB:
		return fold_sub(ir, node, a, b);
	case OP_MUL:
		if (!is_const(b) || !is_power_of_two((u64)b->imm))
			return NULL;
		return ir_with_const(ir, OP_SHL, node->type, a, (u64)__builtin_ctzll((u64)b->imm));
	case OP_UDIV:
	case OP_UREM:
		return fold_division(ir, node, a, b);
	case OP_AND:
		return is_const(b) ? fold_mask(ir, node, a, (u64)b->imm) : NULL;
	case OP_OR:
		return fold_or(ir, node, a, b);
	case OP_SHR:
	case OP_SAR:
		return is_const(b) ? fold_right_shift(ir, node, a, (u64)b->imm) : NULL;
	default:
		return NULL;
	}
}

static struct node *fold_unary(struct ir *ir, struct node *node)
{
	const unsigned bits = node->bytes * 8U;
	struct node *a = node->args[0] = fold_demanded(node->args[0], low_mask(bits));

	if (node->op == OP_SEXT && is_const(a))
		return at_width(ir, node, ir_const(ir, (u64)sign_extend((u64)a->imm, bits)));
	if (node->op == OP_SEXT)
		return a->may_bits & BIT(bits - 1) ? NULL : ir_low_bytes(ir, a, node->bytes);
	if (is_const(a))
		return ir_const(ir, swap_bytes((u64)a->imm, bits));
	if (a->op == OP_BSWAP && a->bytes == node->bytes)
		return ir_low_bytes(ir, a->args[0], node->bytes);
	node->may_bits &= swap_bytes(a->may_bits, bits);
	return NULL;
}

static struct node *fold_select(struct ir *ir, struct node *node)
{
	bool outcome;

	fold_comparison(ir, node);
	if (comparison_is_decided(node, &outcome))
		return node->args[outcome ? 2 : 3];
	node->may_bits &= node->args[2]->may_bits | node->args[3]->may_bits;
	return same_value(node->args[2], node->args[3]) ? node->args[2] : NULL;
}

struct node *fold_scalar(struct ir *ir, struct node *node)
{
	if (node_is(node, IR_INTEGER))
		return fold_binary(ir, node);
	if (node->op == OP_SEXT || node->op == OP_BSWAP)
		return fold_unary(ir, node);
	if (node->op == OP_SELECT)
		return fold_select(ir, node);
	if (node->op == OP_BRANCH)
		fold_comparison(ir, node);
	return node_is(node, IR_ADDRESS) ? fold_access(ir, node) : NULL;
}
