/*
 * Simplification of loads and stores.
 *
 * A load of bytes that its block has just stored takes them from the stored values.
 * Processors do that too, but only from a single store: a header that is written in
 * bytes and then summed in words would wait until all of it had reached the cache.
 */
#include "jit/ir/ir.h"

enum { MAX_LOOK_BACK = 32 };

/* The latest store to each byte of @load. False unless all are certain. */
static bool find_sources(const struct ir *ir, const struct node *load, const struct node **sources)
{
	const struct node *node = ir->cursor->last;
	u32 missing = load->bytes;

	for (int i = 0; node && missing && i < MAX_LOOK_BACK; i++, node = node->prev) {
		if (!has_effect(node))
			continue;
		if (node->op != OP_STORE || node->bytes > sizeof(u64) ||
		    !same_value(node->args[0], load->args[0]))
			return false;
		for (u32 at = 0; at < load->bytes; at++) {
			if (!sources[at] && (u64)(load->imm + at - node->imm) < node->bytes) {
				sources[at] = node;
				missing--;
			}
		}
	}
	return !missing;
}

static struct node *forward_stores(struct ir *ir, const struct node *load)
{
	const struct node *sources[sizeof(u64)] = { 0 };
	struct node *value;

	if (!find_sources(ir, load, sources))
		return NULL;
	value = ir_const(ir, 0);
	for (u32 at = 0, end = 0; at < load->bytes; at = end) {
		struct node *part = ir_with_const(ir, OP_SHR, TYPE_I64, sources[at]->args[2],
						  (u64)(load->imm + at - sources[at]->imm) * 8);

		while (end < load->bytes && sources[end] == sources[at])
			end++;
		part = ir_with_const(ir, OP_SHL, TYPE_I64, ir_low_bytes(ir, part, end - at),
				     at * 8ULL);
		value = ir_binary(ir, OP_OR, TYPE_I64, part, value);
	}
	return value;
}

struct node *fold_access(struct ir *ir, struct node *node)
{
	const struct node *base = node->args[0];

	/* An offset stands in the instruction, so it stays as short as the bytecode's own. */
	if (adds_constant(base, sizeof(u64)) &&
	    (u64)base->args[1]->imm + (u64)node->imm + BIT(15) < BIT(16)) {
		node->imm += base->args[1]->imm;
		node->args[0] = base->args[0];
	}
	if (node->op == OP_STORE && node->bytes < 8)
		node->args[2] = fold_demanded(node->args[2], low_mask(node->bytes * 8U));
	return node->op == OP_LOAD ? forward_stores(ir, node) : NULL;
}
