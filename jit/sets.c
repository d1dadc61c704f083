/*
 * Chains of comparisons as set lookups.
 *
 * A *chain* is a run of branches that each leave for the same block if a value
 * equals a constant. Their order does not matter, so all the constants of one
 * value go in a cuckoo hash table, and two probes take the place of any number
 * of comparisons. A small set gets a table in which one probe is enough.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "jit/passes.h"

enum {
	MIN_SET = 12, /* below this, comparing is no slower, in lanes at least */
	MAX_SINGLE_PROBE_SET = 64,
	MAX_PROBES = 2,
	TRIES_PER_SIZE = 16,
	MAX_DOUBLINGS = 4,
	MAX_DISPLACEMENTS = 64,
};

struct member {
	struct node *value;
	u32 constant;
	struct block *block; /* whose branch tests it */
};

typedef VEC(struct member) member_list;

/* One array of 1 << bits keys for each probe. Vacant slots repeat a member. */
struct table {
	u32 probes, bits;
	u32 multipliers[MAX_PROBES];
	u32 *keys;
	bool *is_taken;
};

static u32 slot_of(const struct table *table, u32 probe, u32 key)
{
	return probe << table->bits | key * table->multipliers[probe] >> (32 - table->bits);
}

static bool insert(struct table *table, u32 key)
{
	for (u32 step = 0; step < MAX_DISPLACEMENTS; step++) {
		const u32 slot = slot_of(table, step % table->probes, key);
		const bool was_taken = table->is_taken[slot];

		table->is_taken[slot] = true;
		SWAP(key, table->keys[slot]);
		if (!was_taken)
			return true;
		if (table->probes == 1)
			break;
	}
	return false;
}

static bool fill(struct table *table, const struct member *members, u32 count)
{
	for (u32 slot = 0; slot < table->probes << table->bits; slot++) {
		table->keys[slot] = members[0].constant;
		table->is_taken[slot] = false;
	}
	for (u32 i = 0; i < count; i++)
		if ((!i || members[i].constant != members[i - 1].constant) &&
		    !insert(table, members[i].constant))
			return false;
	return true;
}

/* The multipliers come from a fixed sequence, so a program always compiles to the same code. */
static bool make_table(struct ir *ir, struct table *table, const struct member *members, u32 count)
{
	const bool is_small = count <= MAX_SINGLE_PROBE_SET;
	u64 random = count;

	table->probes = is_small ? 1 : MAX_PROBES;
	table->bits = 32 - (u32)__builtin_clz(is_small ? count * count / 4 : count + count / 8);
	for (int size = 0; size < MAX_DOUBLINGS; size++, table->bits++) {
		table->keys = arena_new(ir->arena, u32, table->probes << table->bits);
		table->is_taken = arena_new(ir->arena, bool, table->probes << table->bits);
		for (int try = 0; try < TRIES_PER_SIZE; try++) {
			for (u32 probe = 0; probe < table->probes; probe++) {
				random = random * 0x5851f42d4c957f2d + 1;
				table->multipliers[probe] = (u32)(random >> 32) | 1;
			}
			if (fill(table, members, count))
				return true;
		}
	}
	return false;
}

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
	const struct member *a = left, *b = right;

	if (a->value != b->value)
		return a->value->id < b->value->id ? -1 : 1;
	if (a->constant != b->constant)
		return a->constant < b->constant ? -1 : 1;
	return a->block->index < b->block->index ? -1 : 1;
}

static struct node *probe_table(struct ir *ir, const struct table *table, const u32 *keys,
				u32 probe, struct node *value)
{
	struct node *slot = ir_with_const(ir, OP_MUL, TYPE_I32, value, table->multipliers[probe]);

	slot = ir_with_const(ir, OP_SHR, TYPE_I32, slot, 32 - table->bits);
	slot = ir_with_const(ir, OP_SHL, TYPE_I64, slot, 2);
	slot = ir_binary(ir, OP_ADD, TYPE_I64, slot, ir_address(ir, keys + (probe << table->bits)));
	return ir_load(ir, slot, 0, sizeof(u32), 0);
}

/*
 * The earliest links become the probes, and the others always miss. A member may
 * now pass the first link and be caught at the second, against what the verifier
 * assumed of the values in between; but those can only send it the same way sooner.
 */
static void replace_links(struct ir *ir, const struct table *table, const u32 *keys,
			  struct member *members, u32 count)
{
	for (u32 probe = 0; probe < table->probes; probe++) {
		struct node *branch;

		for (u32 i = probe + 1; i < count; i++)
			if (members[i].block->index < members[probe].block->index)
				SWAP(members[i], members[probe]);
		ir->cursor = members[probe].block;
		branch = ir->cursor->last;
		ir_remove(branch);
		branch->args[1] = probe_table(ir, table, keys, probe, members[probe].value);
		ir_insert(ir->cursor, NULL, branch);
	}
	for (u32 i = table->probes; i < count; i++)
		ir_keep_edge(members[i].block, !hit_side(members[i].block));
}

static const u32 *keep_keys(struct ir *ir, const struct table *table, struct jit_code *owner)
{
	const size_t size = (sizeof(u32) * table->probes) << table->bits;
	struct jit_table *kept = calloc(1, sizeof(*kept) + size + VALUES_PADDING);

	if (!kept)
		arena_fail(ir->arena, -ENOMEM);
	kept->next = owner->tables;
	kept->size = size;
	owner->tables = kept;
	return memcpy(kept->bytes, table->keys, size);
}

static bool convert_set(struct ir *ir, struct member *members, u32 count, struct jit_code *owner)
{
	struct table table;

	if (count < MIN_SET || !make_table(ir, &table, members, count))
		return false;
	replace_links(ir, &table, keep_keys(ir, &table, owner), members, count);
	return true;
}

static bool convert_chain(struct ir *ir, member_list *chain, struct jit_code *owner)
{
	bool changed = false;

	qsort(chain->at, chain->count, sizeof(*chain->at), compare_members);
	for (u32 first = 0, end = 0; first < chain->count; first = end) {
		while (end < chain->count && chain->at[end].value == chain->at[first].value)
			end++;
		changed |= convert_set(ir, chain->at + first, end - first, owner);
	}
	return changed;
}

bool convert_chains_to_sets(struct ir *ir, const struct subject *subject)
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
				 (struct member){ link->last->args[0],
						  (u32)link->last->args[1]->imm, link });
		}
		if (chain.count >= MIN_SET)
			changed |= convert_chain(ir, &chain, subject->code);
	}
	if (changed)
		cfg_analyse(ir);
	return changed;
}
