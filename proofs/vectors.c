/* Each fold of vectors that works lane by lane keeps the value of any one lane. */
#include "jit/ir/fold_vector.c" /* all of it */
#include "proofs/arithmetic.h"
#include "proofs/vector_graph.h"

static u32 lane_meaning(const struct node *node, enum op op)
{
	const u32 a = lane_of(node->args[0]), b = lane_of(node->args[1]);

	switch (op) {
	case OP_ANDN:
		return ~a & b;
	case OP_EQ:
		return a == b ? UINT32_MAX : 0;
	case OP_GT:
		return (s32)a > (s32)b ? UINT32_MAX : 0;
	case OP_MIN:
		return (u32)MIN((s32)a, (s32)b);
	case OP_MAX:
		return (u32)MAX((s32)a, (s32)b);
	case OP_ADD_BYTES:
		return ((a & 0x7f7f7f7f) + (b & 0x7f7f7f7f)) ^ ((a ^ b) & 0x80808080);
	case OP_BLEND:
		return a ? b : lane_of(node->args[2]);
	default:
		return (u32)arithmetic_meaning(op, 32, a, b);
	}
}

static bool is_right_as(const struct node *node, enum op op)
{
	return node->op != op || lane_of(node) == lane_meaning(node, op);
}

static struct node *any_leaf(void)
{
	struct node *node = new_vector((enum op)any_bits(8));

	assume(node->op < OP_COUNT);
	return node;
}

/* With operands, and the meaning of the operations that folds look for. */
static struct node *any_vector(void)
{
	struct node *node = any_leaf();

	node->arg_count = (u32)any_bits(2);
	node->args[0] = any_leaf();
	node->args[1] = any_leaf();
	assume(is_right_as(node, OP_AND) && is_right_as(node, OP_ANDN) &&
	       is_right_as(node, OP_SHL) && is_right_as(node, OP_SHR));
	return node;
}

STAND_IN bool model_same_pointer(const void *a, const void *b)
{
	return a == b || (any_bits(1) && lane_of(a) == lane_of(b));
}

/* Equal constants have equal lanes. */
STAND_IN bool model_same_value(const struct node *a, const struct node *b)
{
	return model_same_pointer(a, b);
}

STAND_IN struct node *model_ir_splat(struct ir *ir UNUSED, u32 lane)
{
	struct node *node = new_vector(OP_CONST);

	lane_of(node) = lane;
	return node;
}

STAND_IN struct node *model_ir_const(struct ir *ir UNUSED, u64 value)
{
	struct node *node = new_vector(OP_CONST);

	node->imm = (s64)value;
	return node;
}

/* Of two scalar constants, as folds.c proves. */
STAND_IN struct node *model_ir_with_const(struct ir *ir, enum op op, enum type type, struct node *a,
					  u64 b)
{
	return model_ir_const(ir, arithmetic_meaning(op, type_bits(type), (u64)a->imm, b));
}

/* The step of an induction, as in graph.h. */
STAND_IN struct node *model_ir_binary(struct ir *ir UNUSED, enum op op, enum type type UNUSED,
				      struct node *a, struct node *b)
{
	struct node *node = new_operation(op, a, b);

	assume(is_right_as(node, op));
	return node;
}

static void prove_fold(struct node *node)
{
	const struct node *folded;

	assume(is_right_as(node, node->op));
	folded = fold_vector(NULL, node);
	claim(folded ? lane_of(folded) == lane_of(node) : is_right_as(node, node->op));
}

STAND_IN u32 contract_lane_bits(const struct node *node, u32 depth)
{
	const u32 bits = is_proving() ? lane_bits(node, depth) : (u32)any_bits(32);

	ensures(!(lane_of(node) & ~bits));
	return bits;
}

PROOF(lane_bits)
{
	contract_lane_bits(any_vector(), (u32)any_bits(32));
}

PROOF(vector_arithmetic)
{
	const enum op op = EACH_OF(CHEAP_OPS, OP_ANDN, OP_EQ, OP_GT, OP_MIN, OP_MAX, OP_ADD_BYTES);

	prove_fold(new_operation(op, any_vector(), any_vector()));
}

PROOF(vector_products)
{
	reason_in_integers();
	prove_fold(new_operation(EACH_OF(OP_MUL, OP_MULHI), any_leaf(), any_leaf()));
}

PROOF(blends)
{
	struct node *node = new_operation(OP_BLEND, any_leaf(), any_leaf());

	node->args[node->arg_count++] = any_leaf();
	assume(lane_of(node->args[0]) == 0 || lane_of(node->args[0]) == UINT32_MAX);
	prove_fold(node);
}
