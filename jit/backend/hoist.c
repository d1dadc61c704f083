/*
 * Constants that stay in registers. A target with registers to spare makes the
 * constants that its loops want most once, on entry. Should the allocator run
 * short, it spills one, and a reload costs no more than making it again.
 */
#include <stdlib.h>

#include "jit/backend/backend.h"
#include "jit/opt/opt.h"

/* The copies of one constant, which stand together in the sorted list. */
struct candidate {
	struct node **copies;
	u32 count;
	u64 saving;
};

static int compare_constants(const void *left, const void *right)
{
	const struct node *a = (*(struct node *const *)left)->args[0];
	const struct node *b = (*(struct node *const *)right)->args[0];

	return ORDER(a->type, b->type) ?: ORDER(a->imm, b->imm) ?: ORDER(a->may_bits, b->may_bits);
}

static int compare_savings(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return ORDER(b->saving, a->saving) ?: compare_constants(a->copies, b->copies);
}

/* A wide scalar takes longer to make, and a block behind many branches runs less often. */
static u64 saving_of(const struct node *copy)
{
	const bool is_wide = copy->type != TYPE_VECTOR && (u64)copy->args[0]->imm > UINT16_MAX;

	return (is_wide ? 2048 : 1024) / (8 + copy->block->depth);
}

/* None if a loop makes calls, which leave too few registers. */
static node_list copies_in_loops(struct ir *ir)
{
	node_list copies = { 0 };

	for_each_block(block, ir) {
		if (!block->loop || block->cold)
			continue;
		for_each_node(node, block) {
			if (node_is(node, IR_CALLS))
				return (node_list){ 0 };
			if (node->op == OP_COPY && is_const(node->args[0]))
				vec_push(ir->arena, &copies, node);
		}
	}
	return copies;
}

static void hoist(struct ir *ir, const struct candidate *candidate)
{
	struct block *entry = ir->blocks.at[0];
	struct node *kept = candidate->copies[0];

	ir_remove(kept);
	ir_insert(entry, entry->last, kept);
	for (u32 i = 1; i < candidate->count; i++)
		ir_replace(candidate->copies[i], kept);
}

void hoist_constants(struct ir *ir, const struct target *target)
{
	const node_list copies = copies_in_loops(ir);
	VEC(struct candidate) candidates = { 0 };
	u32 hoisted[CLASS_COUNT] = { 0 };

	if (!copies.count)
		return;
	qsort((void *)copies.at, copies.count, sizeof(void *), compare_constants);
	vec_for_each(copy, &copies) {
		if (copy == copies.at || compare_constants(copy - 1, copy))
			vec_push(ir->arena, &candidates, (struct candidate){ .copies = copy });
		vec_last(&candidates).count++;
		vec_last(&candidates).saving += saving_of(*copy);
	}
	qsort(candidates.at, candidates.count, sizeof(*candidates.at), compare_savings);
	vec_for_each(candidate, &candidates) {
		const enum register_class class = class_of(candidate->copies[0]);

		if (hoisted[class]++ < target->constant_registers[class])
			hoist(ir, candidate);
	}
	remove_dead_nodes(ir);
}
