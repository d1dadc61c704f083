/*
 * Lanes run no loop, so the first rounds of one are copied out before it: all of them if they are
 * few, and otherwise one, which is all that most packets make of a search.
 */
#include "jit/lanes/front.h"
#include "jit/lanes/group.h"

enum { MAX_ROUND_NODES = 256, MAX_PEELED_ROUNDS = 32, MAX_PEELED_NODES = 1024 };

/* Each round costs a pass over all blocks, and each of its nodes may need a phi in any of them. */
enum { MAX_NODES_TIMES_BLOCKS = 1 << 20 };

/* The nodes of a round, or 0 if lanes could not run it. */
static u32 round_size(const struct ir *ir, const struct loop *loop, const struct subject *subject)
{
	u32 size = 0;

	for (u32 i = loop->header->index; i <= loop->last->index; i++) {
		const struct block *block = ir->blocks.at[i];

		for_each_node(node, block)
			if (++size > MAX_ROUND_NODES ||
			    (!block->cold && block->share >= LEAST_FRONT_SHARE &&
			     !lanes_can_run(subject, node)))
				return 0;
	}
	return size;
}

static u64 usual_rounds(const struct block *header)
{
	const u64 packets = MIN(header->dominator->share, FULL_SHARE);

	if (header->share == UINT32_MAX || !packets)
		return most_rounds(header);
	return MIN(most_rounds(header), (header->share + packets - 1) / packets);
}

static void enter_copy(struct ir *ir, struct block *header, const struct copies *copies)
{
	for (u32 i = header->preds.count; i--;) {
		const struct edge from = header->preds.at[i];

		if (from.block->index >= header->index)
			continue;
		for_each_phi(phi, header)
			ir_phi_push(ir, copies->nodes[phi->id], phi->args[i]);
		ir_unlink(from.block, from.index);
		ir_link(ir, from.block, from.index, copies->blocks[header->index]);
	}
}

/* The values of @loop that code after it uses, some more than once. */
static node_list find_results(const struct ir *ir, const struct loop *loop)
{
	node_list results = { 0 };

	for_each_block(block, ir)
		for_each_node(node, block)
			for (u32 i = 0; block->loop != loop && i < node->arg_count; i++)
				if (node->args[i]->block && node->args[i]->block->loop == loop)
					vec_push(ir->arena, &results, node->args[i]);
	return results;
}

static void peel_round(struct ir *ir, struct block *header)
{
	const node_list results = find_results(ir, header->loop);
	const struct copies copies = ir_copy_round(ir, header->loop);
	struct mender mender;

	enter_copy(ir, header, &copies);
	mender = mender_start(ir);
	vec_for_each(value, &results) {
		struct node *copy = copies.nodes[(*value)->id];

		mender_define(&mender, *value, copy->block, copy);
	}
	mender_finish(&mender);
}

bool peel_loops(struct ir *ir, const struct subject *subject)
{
	const u64 most_nodes = MIN(MAX_PEELED_NODES, MAX_NODES_TIMES_BLOCKS / ir->blocks.count);
	block_list headers = { 0 };
	u64 budget = most_nodes;

	for_each_block(block, ir)
		if (is_loop_header(block) && !block->loop->parent && !block->loop->has_inner &&
		    !block->cold && block->share >= LEAST_FRONT_SHARE)
			vec_push(ir->arena, &headers, block);
	vec_for_each(header, &headers) {
		const u32 size = round_size(ir, (*header)->loop, subject);
		u64 rounds = usual_rounds(*header);

		if (!size || size > budget)
			continue;
		if (rounds > MAX_PEELED_ROUNDS || rounds * size > budget)
			rounds = 1;
		for (budget -= rounds * size; rounds; rounds--)
			peel_round(ir, *header);
	}
	return budget < most_nodes;
}
