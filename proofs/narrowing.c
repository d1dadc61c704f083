/*
 * The step of narrowing. If each operand keeps its low half, and its high half wherever that is
 * said to be read, then so does the node, narrowed or not.
 */
#include "jit/opt/narrow.c"
#include "proofs/graph.h"

/* @node after the pass, in the same run. */
static struct node *narrowed(const struct node *node, u32 arg_count, bool high_is_read)
{
	const bool narrows = node->type == TYPE_I64 && !high_is_read && can_narrow(node);
	struct node *after = new_node(node->op, narrows ? TYPE_I32 : node->type);

	after->bytes = node->bytes;
	after->cond = node->cond;
	for (u32 i = 0; i < arg_count; i++) {
		const u64 value = value_of(node->args[i]);
		const bool is_whole =
			is_const(node->args[i]) || reads_high_half(node, i, high_is_read);

		after->args[i] = new_node(OP_NONE, TYPE_I64);
		value_of(after->args[i]) = is_whole ? value : any_bits(32) << 32 | (u32)value;
	}
	return after;
}

static struct node *any_user(enum op op, enum type type)
{
	struct node *node = any_root(op, type, 0);

	node->args[2] = any_node(0);
	node->args[3] = any_node(0);
	node->bytes = (u8)any_bits(8);
	node->cond = (enum cond)any_bits(8);
	assume(is_access_size(node->bytes) && node->cond < COND_COUNT && has_short_count(node));
	return node;
}

static void prove_step(enum op op)
{
	const enum type type = op == OP_MULHI ? TYPE_I32 : op == OP_SELECT ? TYPE_I64 : EACH_TYPE();
	const struct node *node = any_user(op, type);
	const bool high_is_read = each_below(2);
	const u64 before = meaning_as(node, op),
		  after = meaning_as(narrowed(node, 4, high_is_read), op);

	claim(high_is_read ? before == after : (u32)before == (u32)after);
}

#define KNOWN_OPS CHEAP_OPS, COSTLY_OPS, OP_ROTATE, OP_SEXT, OP_BSWAP, OP_SELECT

PROOF(narrowing)
{
	prove_step(EACH_OF(KNOWN_OPS));
}

PROOF(narrowing_of_other_users)
{
	static const enum op known[] = { KNOWN_OPS };
	const struct node *node =
		any_user((enum op)any_bits(8), any_bits(1) ? TYPE_I64 : TYPE_VOID);
	const bool high_is_read = any_bits(1);

	assume(node->op < OP_COUNT);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		assume(node->op != known[i]);
	claim(!can_narrow(node));
	for (u32 i = 0; i < MAX_REGISTER_ARGS; i++) {
		const bool is_compared = node->op == OP_BRANCH && i < 2;
		const bool is_stored = node_is(node, IR_ADDRESS) && i == 2;

		claim(reads_high_half(node, i, high_is_read) ||
		      (node->op == OP_PHI ? !high_is_read :
					    (is_compared || is_stored) && node->bytes < 8));
	}
}
