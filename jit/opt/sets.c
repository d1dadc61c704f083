/*
 * Chains of comparisons as set lookups.
 *
 * A *chain* is a run of branches that each leave for the same block if a value
 * equals a constant. Their order does not matter, so all the constants of one
 * value go in a perfect hash, and one lookup takes the place of any number of
 * comparisons.
 */
#include <stdlib.h>
#include <string.h>

#include "base/perfect_hash.h"
#include "jit/opt/opt.h"

enum { MIN_SET = 12 }; /* below this, comparing is no slower, in lanes at least */

struct set_member {
	struct node *value;
	u32 constant;
	struct block *block; /* whose branch tests it */
};

typedef VEC(struct set_member) member_list;

/* The successor that a block takes if its value equals its constant. */
static u32 hit_side(const struct block *block)
{
	return block->last->cond == COND_NE;
}

static bool is_link(const struct block *block)
{
	const struct node *branch = block->last;

	return branch->op == OP_BRANCH && (branch->cond == COND_EQ || branch->cond == COND_NE) &&
	       branch->bytes == 4 && is_const(branch->args[1]) &&
	       !has_phis(block->succs[hit_side(block)].block);
}

/* The next link may compute its value, but not load or change anything. */
static struct block *next_link(const struct block *block)
{
	struct block *next = block->succs[!hit_side(block)].block;

	if (next->preds.count != 1 || !is_link(next) ||
	    next->succs[hit_side(next)].block != block->succs[hit_side(block)].block)
		return NULL;
	for (const struct node *node = next->first; node != next->last; node = node->next)
		if (!node_is(node, IR_PURE))
			return NULL;
	return next;
}

static int compare_members(const void *left, const void *right)
{
	const struct set_member *a = left, *b = right;

	if (a->value != b->value)
		return a->value->id < b->value->id ? -1 : 1;
	if (a->constant != b->constant)
		return a->constant < b->constant ? -1 : 1;
	return a->block->index < b->block->index ? -1 : 1;
}

/* The code keeps a copy of the 2^@bits @words. */
static struct node *load_from_table(struct ir *ir, struct jit_tables *tables, const u32 *words,
				    u32 bits, struct node *index)
{
	const size_t size = sizeof(u32) << bits;
	struct node *table =
		ir_address(ir, memcpy(tables_add(tables, ir->arena, size), words, size));

	index = ir_with_const(ir, OP_SHL, TYPE_I64,
			      ir_with_const(ir, OP_AND, TYPE_I32, index, BIT(bits) - 1), 2);
	return ir_load(ir, ir_binary(ir, OP_ADD, TYPE_I64, index, table), 0, sizeof(u32), 0);
}

static struct node *top_of_product(struct ir *ir, struct node *value, u32 multiplier, u32 bits)
{
	return ir_with_const(ir, OP_SHR, TYPE_I32,
			     ir_with_const(ir, OP_MUL, TYPE_I32, value, multiplier), 32 - bits);
}

/* The one constant that @value could equal. */
static struct node *look_up(struct ir *ir, struct jit_tables *tables,
			    const struct perfect_hash *hash, struct node *value)
{
	struct node *slot = top_of_product(ir, value, hash->slot_multiplier, hash->slot_bits);

	if (hash->bucket_bits) {
		struct node *bucket =
			top_of_product(ir, value, hash->bucket_multiplier, hash->bucket_bits);

		slot = ir_binary(ir, OP_XOR, TYPE_I32, slot,
				 load_from_table(ir, tables, hash->displacements, hash->bucket_bits,
						 bucket));
	}
	return load_from_table(ir, tables, hash->slots, hash->slot_bits, slot);
}

/* The earliest link becomes the lookup, and the others always miss. */
static void replace_links(struct ir *ir, struct jit_tables *tables, const struct perfect_hash *hash,
			  const struct set_member *members, u32 count)
{
	struct block *earliest = members->block;
	struct node *branch;

	for (u32 i = 1; i < count; i++)
		if (members[i].block->index < earliest->index)
			earliest = members[i].block;
	ir->cursor = earliest;
	branch = earliest->last;
	ir_remove(branch);
	branch->args[1] = look_up(ir, tables, hash, members->value);
	ir_insert(earliest, NULL, branch);
	for (u32 i = 0; i < count; i++)
		if (members[i].block != earliest)
			ir_keep_edge(members[i].block, !hit_side(members[i].block));
}

/* The @members are sorted by constant. */
static bool convert_set(struct ir *ir, const struct set_member *members, u32 count,
			struct jit_tables *tables)
{
	VEC(u32) keys = { 0 };
	struct perfect_hash hash;

	if (count < MIN_SET)
		return false;
	for (u32 i = 0; i < count; i++)
		if (!i || members[i].constant != members[i - 1].constant)
			vec_push(ir->arena, &keys, members[i].constant);
	if (!perfect_hash_build(ir->arena, &hash, keys.at, keys.count, 1))
		return false;
	replace_links(ir, tables, &hash, members, count);
	return true;
}

static bool convert_chain(struct ir *ir, member_list *chain, struct jit_tables *tables)
{
	bool changed = false;

	qsort(chain->at, chain->count, sizeof(*chain->at), compare_members);
	for (u32 first = 0, end = 0; first < chain->count; first = end) {
		while (end < chain->count && chain->at[end].value == chain->at[first].value)
			end++;
		changed |= convert_set(ir, chain->at + first, end - first, tables);
	}
	return changed;
}

bool convert_chains_to_sets(struct ir *ir, struct jit_tables *tables)
{
	bool *is_seen = arena_new(ir->arena, bool, ir->blocks.count);
	member_list chain = { 0 };
	bool changed = false;

	for_each_block(block, ir) {
		if (is_seen[block->index] || !is_link(block))
			continue;
		chain.count = 0;
		for (struct block *link = block; link; link = next_link(link)) {
			is_seen[link->index] = true;
			vec_push(ir->arena, &chain,
				 (struct set_member){ link->last->args[0],
						      (u32)link->last->args[1]->imm, link });
		}
		if (chain.count >= MIN_SET)
			changed |= convert_chain(ir, &chain, tables);
	}
	if (changed)
		cfg_analyse(ir);
	return changed;
}
