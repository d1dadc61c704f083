/*
 * The shape of the control flow: block order, dominators and loops.
 *
 * Blocks end up in reverse postorder with each loop contiguous. In a graph
 * that is not reducible no loops are found and fewer dominators are claimed
 * than exist, which costs optimisation but never correctness.
 */
#include "jit/ir/ir.h"

/* Returns the reached blocks in postorder. Successor 1 is visited last, so it falls through. */
static u32 search(struct ir *ir, struct block **postorder, bool *reached)
{
	struct edge *path = arena_new(ir->arena, struct edge, ir->blocks.count);
	u32 depth = 0, count = 0;

	path[depth++] = (struct edge){ ir->blocks.at[0], 0 };
	reached[ir->blocks.at[0]->index] = true;
	while (depth) {
		struct edge *top = &path[depth - 1];
		struct block *next;

		if (top->index == top->block->succ_count) {
			postorder[count++] = path[--depth].block;
			continue;
		}
		next = top->block->succs[top->index++].block;
		if (!reached[next->index]) {
			reached[next->index] = true;
			path[depth++] = (struct edge){ next, 0 };
		}
	}
	return count;
}

void cfg_drop_unreachable(struct ir *ir)
{
	struct block **postorder = arena_new(ir->arena, struct block *, ir->blocks.count);
	bool *reached = arena_new(ir->arena, bool, ir->blocks.count);
	const u32 count = search(ir, postorder, reached);

	for_each_block(block, ir)
		for (u32 i = 0; !reached[block->index] && i < block->succ_count; i++)
			ir_unlink(block, i);
	ir->blocks.count = count;
	for (u32 i = 0; i < count; i++) {
		ir->blocks.at[i] = postorder[count - 1 - i];
		ir->blocks.at[i]->index = i;
		ir->blocks.at[i]->loop = NULL;
	}
}

static const struct block *ancestor_at(const struct block *block, u32 depth)
{
	while (block->depth > depth)
		block = block->far_dominator->depth >= depth ? block->far_dominator :
							       block->dominator;
	return block;
}

bool dominates(const struct block *a, const struct block *b)
{
	return ancestor_at(b, a->depth) == a;
}

struct block *common_dominator(const struct block *a, const struct block *b)
{
	a = ancestor_at(a, b->depth);
	b = ancestor_at(b, a->depth);
	while (a != b) {
		const bool far = a->far_dominator != b->far_dominator;

		a = far ? a->far_dominator : a->dominator;
		b = far ? b->far_dominator : b->dominator;
	}
	return (struct block *)a;
}

/* The shortcuts are skew-binary: Myers, "An applicative random-access stack". */
static void set_dominator(struct block *block, struct block *parent)
{
	const struct block *far = parent->far_dominator;
	const bool even = parent->depth - far->depth == far->depth - far->far_dominator->depth;

	block->dominator = parent;
	block->depth = parent->depth + 1;
	block->far_dominator = even ? far->far_dominator : parent;
}

/* Backward edges change nothing if their targets dominate them; otherwise trust only the entry. */
static void find_dominators(struct ir *ir)
{
	struct block *entry = ir->blocks.at[0];

	entry->dominator = NULL;
	entry->far_dominator = entry;
	entry->depth = 0;
	for_each_block(block, ir) {
		struct block *parent = NULL;

		vec_for_each(pred, &block->preds) {
			if (pred->block->index < block->index)
				parent = parent ? common_dominator(parent, pred->block) :
						  pred->block;
			else if (ir->is_irreducible)
				parent = entry;
		}
		if (parent)
			set_dominator(block, parent);
	}
}

static void classify_cycles(struct ir *ir)
{
	for_each_block(block, ir) {
		vec_for_each(pred, &block->preds) {
			if (pred->block->index < block->index)
				continue;
			ir->has_cycles = true;
			ir->is_irreducible |= !dominates(block, pred->block);
		}
	}
}

struct loop_finder {
	struct ir *ir;
	block_list work;
	struct block **outermost; /* union-find: the header that stands for a block so far */
};

static struct block *representative(struct loop_finder *finder, struct block *block)
{
	while (finder->outermost[block->index]) {
		struct block **link = &finder->outermost[block->index];

		if (finder->outermost[(*link)->index])
			*link = finder->outermost[(*link)->index];
		block = *link;
	}
	return block;
}

/* Walks backwards from the latches; inner loops are already found and count as one block. */
static void collect_loop(struct loop_finder *finder, struct block *header)
{
	struct loop *loop = arena_new(finder->ir->arena, struct loop, 1);

	*loop = (struct loop){ .header = header, .index = finder->ir->loop_count++ };
	header->loop = loop;
	while (finder->work.count) {
		struct block *block = representative(finder, vec_pop(&finder->work));

		if (block == header)
			continue;
		finder->outermost[block->index] = header;
		loop->has_inner |= block->loop != NULL;
		*(block->loop ? &block->loop->parent : &block->loop) = loop;
		vec_for_each(pred, &block->preds)
			vec_push(finder->ir->arena, &finder->work, pred->block);
	}
}

static void find_loops(struct ir *ir)
{
	struct loop_finder finder = {
		.ir = ir,
		.outermost = arena_new(ir->arena, struct block *, ir->blocks.count),
	};

	for (u32 i = ir->blocks.count; i--;) {
		vec_for_each(pred, &ir->blocks.at[i]->preds)
			if (pred->block->index >= i)
				vec_push(ir->arena, &finder.work, pred->block);
		if (finder.work.count)
			collect_loop(&finder, ir->blocks.at[i]);
	}
}

/* Gives each loop a run of places where its header stood, and fills the runs in the old order. */
static void find_loop_bodies(struct ir *ir)
{
	struct block **order = arena_new(ir->arena, struct block *, ir->blocks.capacity);
	u32 *size = arena_new(ir->arena, u32, ir->loop_count);
	u32 *next = arena_new(ir->arena, u32, ir->loop_count);
	u32 next_outside = 0;

	for (u32 i = ir->blocks.count; i--;) {
		const struct loop *loop = ir->blocks.at[i]->loop;

		if (!loop)
			continue;
		size[loop->index]++;
		if (loop->header == ir->blocks.at[i] && loop->parent)
			size[loop->parent->index] += size[loop->index];
	}
	for_each_block(block, ir) {
		const struct loop *loop = block->loop;

		if (loop && loop->header == block) {
			u32 *around = loop->parent ? &next[loop->parent->index] : &next_outside;

			next[loop->index] = *around;
			*around += size[loop->index];
		}
		block->index = loop ? next[loop->index]++ : next_outside++;
		order[block->index] = block;
	}
	ir->blocks.at = order;
	for_each_block(block, ir)
		if (is_loop_header(block))
			block->loop->last = order[block->index + size[block->loop->index] - 1];
}

void cfg_analyse(struct ir *ir)
{
	ir->has_cycles = ir->is_irreducible = false;
	ir->loop_count = 0;
	cfg_drop_unreachable(ir);
	find_dominators(ir);
	classify_cycles(ir);
	if (ir->is_irreducible) {
		find_dominators(ir);
	} else if (ir->has_cycles) {
		find_loops(ir);
		find_loop_bodies(ir);
	}
}
