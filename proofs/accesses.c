/* Folding a load or a store keeps its address, and what is loaded or stored. */
#include "jit/ir/fold_memory.c" /* all of it */
#include "jit/ir/make.c"
#include "proofs/graph.h"

enum { STORES = 2 };

static struct node *any_access(enum op op, unsigned depth)
{
	struct node *node = new_node(op, op == OP_LOAD ? TYPE_I64 : TYPE_VOID);

	node->args[0] = any_node(depth);
	node->args[2] = any_node(0);
	node->imm = (s32)any_bits(32);
	node->bytes = (u8)any_bits(8);
	assume(is_access_size(node->bytes));
	return node;
}

static u64 address_of(const struct node *access)
{
	return value_of(access->args[0]) + (u64)access->imm;
}

static u64 stored_value(const struct node *store)
{
	return value_of(store->args[2]) & low_mask(8U * store->bytes);
}

PROOF(addresses)
{
	struct block empty = { 0 };
	struct ir ir = { .cursor = &empty };
	struct node *node;
	u64 address, value;

	choose_world(OPS(OP_ADD), OPS(OP_NONE));
	node = any_access(OP_STORE, 1);
	address = address_of(node);
	value = stored_value(node);
	claim(!fold_access(&ir, node) && stored_value(node) == value);
	claim(address_of(node) == address);
}

/* Byte @at of @load after @node. Other effects, and stores by other bases, may do anything. */
static u8 byte_after(const struct node *node, const struct node *load, u64 at, u8 before)
{
	const u64 in_store = (u64)load->imm + at - (u64)node->imm;

	if (node->op != OP_STORE || value_of(node->args[0]) != value_of(load->args[0]))
		return has_effect(node) ? (u8)any_bits(8) : before;
	return in_store < node->bytes ? (u8)(value_of(node->args[2]) >> in_store % 8 * 8) : before;
}

PROOF(forwarded_stores)
{
	struct block block = { 0 };
	struct ir ir = { .cursor = &block };
	struct node *load, *value;
	const u64 at = any_bits(3);
	u8 byte = (u8)any_bits(8);

	choose_world(OPS(OP_NONE), OPS(OP_SHR, OP_SHL, OP_AND, OP_OR));
	load = any_access(OP_LOAD, 0);
	load->bytes = (u8)EACH_OF(1, 2);
	for (int i = 0; i < STORES; i++) {
		struct node *node = any_access((enum op)any_bits(8), 0);

		assume(node->op < OP_COUNT);
		value_of(node) = (u64)i; /* which keeps the two apart */
		byte = byte_after(node, load, at, byte);
		node->prev = block.last;
		block.last = node;
	}
	loops_end_within(STORES + 1);
	value = forward_stores(&ir, load);
	if (value)
		claim((u8)(value_of(value) >> 8 * at) == (at < load->bytes ? byte : 0));
}
