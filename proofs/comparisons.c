/* Folding a comparison keeps its outcome, and one that is called decided is so. */
#include "jit/ir/fold.c"
#include "jit/ir/fold_compare.c" /* all of it */
#include "jit/ir/make.c"
#include "proofs/graph.h"

static enum cond any_cond(void)
{
	const enum cond cond = (enum cond)any_bits(8);

	assume(cond > COND_NONE && cond < COND_COUNT);
	return cond;
}

static void choose_comparison(struct node *node, unsigned depth)
{
	node->args[0] = any_node(depth);
	node->args[1] = any_node(depth);
	node->cond = any_cond();
	node->bytes = any_bits(1) ? 8 : 4;
}

static struct node *any_branch(unsigned depth)
{
	struct node *node = new_node(OP_BRANCH, TYPE_VOID);

	choose_comparison(node, depth);
	return node;
}

PROOF(table_of_conditions)
{
	const enum cond cond = any_cond();
	const unsigned bits = EACH_OF(32, 64);
	const u64 a = any_bits(64), b = any_bits(64);
	const bool holds = comparison_at(cond, bits, a, b);

	claim(cond_holds(cond, bits / 8, a, b) == holds);
	claim(comparison_at(cond_negate(cond), bits, a, b) != holds);
	claim(comparison_at(ir_conds[cond].swapped, bits, b, a) == holds);
}

STAND_IN bool contract_comparison_is_decided(const struct node *node, bool *outcome)
{
	const bool is_decided = is_proving() ? comparison_is_decided(node, outcome) :
					       (*outcome = any_bits(1), any_bits(1));

	ensures(!is_decided || *outcome == comparison_holds(node));
	return is_decided;
}

PROOF(decided_comparisons)
{
	struct node *node = any_branch(0);
	bool outcome;

	node->bytes = (u8)EACH_OF(4, 8);
	contract_comparison_is_decided(node, &outcome);
}

static bool is_valid_comparison(const struct node *node)
{
	return node->cond > COND_NONE && node->cond < COND_COUNT &&
	       (node->bytes == 4 || node->bytes == 8);
}

STAND_IN void contract_absorb_into_constant(struct ir *ir, struct node *node)
{
	const bool held = comparison_holds(node);

	requires(is_const(node->args[1]) && !cond_orders(node->cond) && !node->flags);
	if (is_proving())
		absorb_into_constant(ir, node);
	else
		choose_comparison(node, 0);
	ensures(is_valid_comparison(node) && comparison_holds(node) == held);
}

PROOF(absorbed_operands)
{
	choose_world(OPS(OP_AND, OP_BSWAP), OPS(OP_AND));
	contract_absorb_into_constant(NULL, any_branch(1));
}

/* A comparison of pointers first goes through compare_offsets(), which has its own proof. */
STAND_IN void contract_fold_comparison(struct ir *ir, struct node *node)
{
	const bool held = comparison_holds(node);

	requires(is_valid_comparison(node) && !node->flags);
	if (is_proving())
		fold_comparison(ir, node);
	else
		choose_comparison(node, 0);
	ensures(is_valid_comparison(node) && comparison_holds(node) == held);
}

PROOF(comparisons)
{
	struct node *node = any_branch(0);

	node->cond = (enum cond)(COND_NONE + 1 + each_below(COND_COUNT - 1));
	contract_fold_comparison(NULL, node);
}

PROOF(selects)
{
	struct node *node = any_root(OP_SELECT, TYPE_I64, 0);

	choose_world(OPS(OP_NONE), OPS(OP_SELECT));
	choose_comparison(node, 0);
	node->args[2] = any_node(0);
	node->args[3] = any_node(0);
	claim(keeps_value(settled(node), fold_scalar(NULL, node)));
}

/*
 * The proofs of sums over the data pointer are inductions on their depth. What packet_start()
 * says of a node is noted in a member that folds do not use.
 */
#define start_of(sum) (((struct node *)(sum))->replacement)

STAND_IN const struct node *contract_packet_start(const struct node *pointer, int depth)
{
	if (is_proving())
		start_of(pointer) = (struct node *)packet_start(pointer, depth);
	return start_of(pointer);
}

STAND_IN struct node *contract_packet_offset(struct ir *ir, const struct node *pointer, int depth)
{
	struct node *offset;

	requires(start_of(pointer) && depth >= 0);
	offset = is_proving() ? packet_offset(ir, pointer, depth) : any_node(0);
	ensures(value_of(offset) == value_of(pointer) - value_of(start_of(pointer)));
	return offset;
}

PROOF(packet_offsets)
{
	const int depth = (int)any_bits(8);
	struct node *pointer;

	reason_in_integers();
	choose_world(OPS(OP_ADD), OPS(OP_ADD));
	pointer = any_node(1);
	start_of(pointer->args[0]) = any_node_or_none();
	start_of(pointer->args[1]) = any_node_or_none();
	contract_packet_start(pointer, depth);
	contract_packet_offset(NULL, pointer, depth);
}

PROOF(offset_in_packet)
{
	struct node *pointer = any_node(0);
	const struct node *offset;

	start_of(pointer) = any_node_or_none();
	offset = offset_in_packet(NULL, pointer);
	claim(!offset || value_of(offset) == value_of(pointer) - value_of(start_of(pointer)));
}

/* What the verifier vouches for: see FACT_POINTERS. */
static bool is_near_start(const struct node *pointer, bool is_narrow)
{
	const s64 limit = is_narrow ? INT32_MAX : INT64_MAX / 2;
	const u64 start = value_of(start_of(pointer));
	const s64 offset = (s64)(value_of(pointer) - start);

	return start <= INT64_MAX / 2 && offset >= -limit - 1 && offset <= limit;
}

PROOF(pointer_comparisons)
{
	const bool is_narrow = each_below(2);
	struct node *node = any_branch(0);
	bool held;

	reason_in_integers();
	node->cond = (enum cond)EACH_OF(COND_EQ, COND_NE, COND_SLT, COND_SGE, COND_SGT, COND_SLE);
	node->bytes = 8;
	node->flags = NODE_POINTERS | (is_narrow ? NODE_NARROW : 0);
	for (int i = 0; i < 2; i++) {
		start_of(node->args[i]) = any_node_or_none();
		assume(!start_of(node->args[i]) || is_near_start(node->args[i], is_narrow));
	}
	held = comparison_holds(node);
	compare_offsets(NULL, node);
	claim(comparison_holds(node) == held);
}
