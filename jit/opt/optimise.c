/* Folding and value numbering over a whole function, and removal of what is then unused. */
#include "base/bitset.h"
#include "jit/opt/opt.h"

/* Each round can expose work for another, but later ones find little. */
enum { MAX_ROUNDS = 3, MAX_PHI_ROUNDS = 8 };

/* The one value that @phi merges besides itself, or NULL. */
static struct node *only_input(const struct node *phi)
{
	struct node *only = NULL;

	for (u32 i = 0; i < phi->arg_count; i++) {
		if (phi->args[i] == phi || (only && same_value(phi->args[i], only)))
			continue;
		if (only)
			return NULL;
		only = phi->args[i];
	}
	return only;
}

static bool has_same_inputs(const struct node *phi, const struct node *other)
{
	for (u32 i = 0; i < phi->arg_count; i++)
		if (!same_value(phi->args[i], other->args[i]))
			return false;
	return true;
}

/* Copies of a register make equal phis. Registers' phis stand together, so look no further. */
static struct node *equal_phi(const struct node *phi)
{
	struct node *other = phi->prev;

	for (int i = 0; other && i < REG_COUNT; i++, other = other->prev)
		if (has_same_inputs(phi, other))
			return other;
	return NULL;
}

static bool simplify_phis(struct block *block)
{
	bool removed = false;

	for_each_phi(phi, block) {
		struct node *only;
		u64 may_bits = 0;

		resolve_args(phi);
		only = only_input(phi);
		if (!only)
			only = equal_phi(phi);
		if (only)
			ir_replace(phi, only);
		removed |= only != NULL;
		for (u32 i = 0; i < phi->arg_count; i++)
			may_bits |= phi->args[i] == phi ? 0 : phi->args[i]->may_bits;
		phi->may_bits &= may_bits;
	}
	return removed;
}

/* Loop headers start with a phi for everything. Each round frees one more level of nesting. */
static void remove_loop_phis(struct ir *ir)
{
	bool removed = ir->has_cycles;

	for (int round = 0; removed && round < MAX_PHI_ROUNDS; round++) {
		removed = false;
		for_each_block(block, ir)
			removed |= simplify_phis(block);
	}
}

/* Takes the nodes out and adds each again, which folds and numbers it. */
static void remake_block(struct ir *ir, struct block *block)
{
	struct node *node;

	simplify_phis(block);
	for (node = block->first; node->op == OP_PHI;)
		node = node->next;
	block->last = node->prev;
	*(node->prev ? &node->prev->next : &block->first) = NULL;
	ir->cursor = block;
	while (node) {
		struct node *const next = node->next;
		struct node *made;

		resolve_args(node);
		node->block = NULL;
		made = ir_add_node(ir, node);
		if (made != node)
			node->replacement = made;
		node = next;
	}
}

static void number_values(struct ir *ir)
{
	remove_loop_phis(ir);
	ir_forget_known(ir);
	ir->numbers = true;
	for_each_block(block, ir)
		remake_block(ir, block);
	ir->numbers = false;
}

/* Also points every remaining use at its replacement. */
void remove_dead_nodes(struct ir *ir)
{
	u64 *needed = arena_new(ir->arena, u64, BITSET_WORDS(ir->node_count));
	VEC(struct node *) work = { 0 };

	bitset_add(needed, 0); /* all that float */
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node_is(node, IR_EFFECT))
				vec_push(ir->arena, &work, node);
	while (work.count) {
		struct node *node = vec_pop(&work);

		for (u32 i = 0; i < node->arg_count; i++) {
			struct node *arg = node->args[i] = resolve(node->args[i]);

			if (bitset_has(needed, arg->id))
				continue;
			bitset_add(needed, arg->id);
			vec_push(ir->arena, &work, arg);
		}
	}
	for_each_block(block, ir)
		for_each_node(node, block)
			if (!node_is(node, IR_EFFECT) && !bitset_has(needed, node->id))
				ir_remove(node);
}

void optimise(struct ir *ir)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		number_values(ir);
		remove_dead_nodes(ir);
		if (!simplify_control_flow(ir))
			return;
	}
	remove_dead_nodes(ir);
}
