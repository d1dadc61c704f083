/*
 * Stores that only add to what is there, as OP_COUNT_UP. Additions to one word give the same sum in
 * any order, which lets lanes put them off.
 */
#include "jit/opt/opt.h"

enum { MAX_STEPS = 256 }; /* back from one store */

struct word {
	const struct node *base; /* NULL for a constant address */
	u64 offset;
};

struct search {
	const struct node *store;
	u32 steps_left;
};

static struct word word_at(const struct node *base, u64 offset)
{
	if (base && is_const(base))
		return (struct word){ NULL, offset + (u64)base->imm };
	if (base && adds_constant(base, sizeof(u64)))
		return (struct word){ base->args[0], offset + (u64)base->args[1]->imm };
	return (struct word){ base, offset };
}

static bool may_change(const struct search *search, const struct node *node, struct word word)
{
	if (!effect_changes(effect_of(node), search->store->effect))
		return false;
	if (node_is(node, IR_ADDRESS)) {
		const struct word other = word_at(node->args[0], (u64)node->imm);

		return other.base != word.base ||
		       other.offset - word.offset < search->store->bytes ||
		       word.offset - other.offset < node->bytes;
	}
	return true;
}

static bool loads(const struct search *search, const struct node *node, struct word word)
{
	return node->op == OP_LOAD && node->bytes == search->store->bytes &&
	       word_at(node->args[0], (u64)node->imm).base == word.base &&
	       word_at(node->args[0], (u64)node->imm).offset == word.offset;
}

static const struct node *along_edge(const struct node *value, const struct block *block, u32 edge)
{
	return value && value->op == OP_PHI && value->block == block ? value->args[edge] : value;
}

/* Whether @word holds @value on every way to just before @point. */
static bool holds(struct search *search, struct word word, const struct node *value,
		  const struct node *point)
{
	const struct block *block = point->block;

	for (const struct node *node = point->prev; node && node->op != OP_PHI; node = node->prev) {
		if (node == value)
			return loads(search, node, word);
		if (!search->steps_left || node == word.base || may_change(search, node, word))
			return false;
		search->steps_left--;
	}
	for (u32 i = 0; i < block->preds.count; i++) {
		if (!search->steps_left)
			return false;
		search->steps_left--;
		if (!holds(search, word_at(along_edge(word.base, block, i), word.offset),
			   along_edge(value, block, i), block->preds.at[i].block->last))
			return false;
	}
	return block->preds.count;
}

static bool convert(struct node *store)
{
	const struct node *sum = store->args[2];

	if (store->bytes < sizeof(u32) || sum->op != OP_ADD ||
	    type_bits(sum->type) < store->bytes * 8U)
		return false;
	for (int i = 0; i < 2; i++) {
		if (!node_is(sum->args[i], IR_FLOATS) &&
		    holds(&(struct search){ store, MAX_STEPS },
			  word_at(store->args[0], (u64)store->imm), sum->args[i], store)) {
			store->op = OP_COUNT_UP;
			store->args[2] = sum->args[!i];
			return true;
		}
	}
	return false;
}

bool convert_stores_to_counts(struct ir *ir)
{
	bool changed = false;

	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->op == OP_STORE && node->flags & NODE_IN_MAP)
				changed |= convert(node);
	return changed;
}
