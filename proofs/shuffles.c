/* The folds of vectors that look at single bytes: shuffles, and the tests for equal lanes. */
#include "jit/ir/fold_vector.c"
#include "proofs/vector_graph.h"

static struct node *new_shuffle(struct node *source, struct node *control)
{
	return new_operation(OP_SHUFFLE, source, control);
}

/* A node without operands keeps its value where a constant does. */
static u8 leaf_byte(const struct node *node, unsigned at)
{
	return (u8)((at < 8 ? (u64)node->imm : node->may_bits) >> at % 8 * 8);
}

static u8 byte_of(const struct node *node, unsigned at, unsigned depth)
{
	u8 control;

	if (!depth || !node->arg_count)
		return leaf_byte(node, at);
	control = leaf_byte(node->args[1], at);
	return control & 0x80 ? 0 : byte_of(node->args[0], control & 15, depth - 1);
}

static struct node *any_leaf(void)
{
	struct node *node = new_vector(any_bits(1) ? OP_CONST : OP_PHI);

	forget(node->pattern, HALF_BYTES);
	return node;
}

STAND_IN struct node *model_ir_pattern(struct ir *ir UNUSED, const u8 pattern[HALF_BYTES])
{
	struct node *node = new_vector(OP_CONST);

	memcpy(node->pattern, pattern, HALF_BYTES);
	return node;
}

STAND_IN struct node *model_ir_binary(struct ir *ir UNUSED, enum op op, enum type type UNUSED,
				      struct node *a, struct node *b)
{
	claim(op == OP_SHUFFLE);
	return new_shuffle(a, b);
}

PROOF(shuffles)
{
	struct node *source = each_below(2) ? new_shuffle(any_leaf(), any_leaf()) : any_leaf();
	struct node *node = new_shuffle(source, any_leaf());
	const unsigned at = (unsigned)any_bits(4);
	const u8 before = byte_of(node, at, 2);
	const struct node *folded = fold_vector(NULL, node);

	claim(byte_of(folded ? folded : node, at, 2) == before);
}

PROOF(equal_lanes)
{
	struct node *node = any_leaf();
	const unsigned first = LANE_BYTES * each_below(HALF_BYTES / LANE_BYTES);
	u32 lane;

	memcpy(&lane_of(node), node->pattern + first, LANE_BYTES);
	contract_is_zero(node);
	contract_is_splat(node, &lane);
}
