/* Fitting operands to a target: indexed addresses, shifted operands and constants. */
#include <limits.h>

#include "jit/backend/backend.h"
#include "jit/opt/opt.h"

enum { MAX_SCALE = 3, COPY_REUSE_DISTANCE = 16 };

static bool try_index(const struct target *target, struct node *access, struct node *base,
		      struct node *index, u32 scale)
{
	if (node_is(index, IR_FLOATS) || !target->takes_index(access, base, scale))
		return false;
	access->args[0] = base;
	access->args[1] = index;
	access->scale = (u8)scale;
	return true;
}

static bool try_scaled_index(const struct target *target, struct node *access, struct node *base,
			     const struct node *term)
{
	return term->op == OP_SHL && term->type == TYPE_I64 && is_const(term->args[1]) &&
	       (u64)term->args[1]->imm <= MAX_SCALE &&
	       try_index(target, access, base, term->args[0], (u32)term->args[1]->imm);
}

static void form_address(const struct target *target, struct node *access)
{
	const struct node *sum = access->args[0];

	if (sum->op != OP_ADD || sum->type != TYPE_I64)
		return;
	for (int i = 0; i < 2; i++)
		if (try_scaled_index(target, access, sum->args[i], sum->args[!i]))
			return;
	for (int i = 0; i < 2; i++)
		if (try_index(target, access, sum->args[i], sum->args[!i], 0))
			return;
}

static bool try_shifted(const struct target *target, struct node *node, u32 arg, const u8 *uses)
{
	const struct node *shift = node->args[arg];

	if ((!node_is(shift, IR_SHIFTS) && shift->op != OP_ROTATE) || shift->type != node->type ||
	    shift->block != node->block || uses[shift->id] > 1 || !is_const(shift->args[1]) ||
	    (u64)shift->args[1]->imm >= type_bits(shift->type) ||
	    node_is(shift->args[0], IR_FLOATS) || node_is(node->args[!arg], IR_FLOATS) ||
	    !target->takes_shifted(node, shift))
		return false;
	node->args[0] = node->args[!arg];
	node->args[1] = shift->args[0];
	node->shift = shift->op;
	node->scale = (u8)shift->args[1]->imm;
	return true;
}

static bool is_sum_or_logic(const struct node *node)
{
	return node->type != TYPE_VECTOR &&
	       (node->op == OP_ADD || node->op == OP_SUB || node_is(node, IR_BITWISE));
}

/* By node id: 0, 1, or 2 for any more. */
static const u8 *count_uses(struct ir *ir)
{
	u8 *uses = arena_new(ir->arena, u8, ir->node_count);

	for_each_block(block, ir)
		for_each_node(node, block)
			for (u32 i = 0; i < node->arg_count; i++)
				uses[node->args[i]->id] += uses[node->args[i]->id] < 2;
	return uses;
}

/* Only a shift with one user is absorbed, since only then does it go away. */
static void form_shifted_operands(struct ir *ir, const struct target *target)
{
	const u8 *uses = count_uses(ir);

	for_each_block(block, ir)
		for_each_node(node, block)
			if (is_sum_or_logic(node) && !try_shifted(target, node, 1, uses) &&
			    node_is(node, IR_COMMUTES))
				try_shifted(target, node, 0, uses);
}

/* A copy of @value just before @before: one that is there, or a new one. NULL if copies @crowd. */
static struct node *copy_before(struct ir *ir, struct node *before, struct node *value, int crowd)
{
	struct node *earlier = before->prev, *copy;

	for (int i = 0; earlier && i < COPY_REUSE_DISTANCE; i++, earlier = earlier->prev) {
		if (earlier->op == OP_COPY && same_value(earlier->args[0], value))
			return earlier;
		crowd -= earlier->op == OP_COPY;
	}
	if (!crowd)
		return NULL;
	copy = ir_node(ir, OP_COPY, value->type, NODE_ARGS(value));
	ir_insert(before->block, before, copy);
	return copy;
}

/*
 * A program's innermost loops get their first scalar constants beforehand; more would only
 * fill the frame. The batch loop is too broad.
 */
static struct node *copy_for(struct ir *ir, struct node *user, struct node *value)
{
	const struct loop *loop = user->block->loop;
	struct node *copy = NULL;

	if (loop && loop->parent && !loop->has_inner && !user->block->cold &&
	    value->type != TYPE_VECTOR && loop->header->dominator->loop == loop->parent)
		copy = copy_before(ir, loop->header->dominator->last, value, COPY_REUSE_DISTANCE);
	return copy ?: copy_before(ir, user, value, INT_MAX);
}

/* Phis, calls and returns get their operands through moves, which take anything. */
static bool needs_register(const struct target *target, const struct node *node, u32 arg)
{
	if (!node_is(node->args[arg], IR_FLOATS) || node->op == OP_PHI || node->op == OP_RETURN ||
	    node_is(node, IR_CALLS))
		return false;
	if (node_is(node, IR_ADDRESS) && arg == 1)
		return false;
	return !target->takes_in_place(node, arg);
}

void select_operands(struct ir *ir, const struct target *target)
{
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node_is(node, IR_ADDRESS))
				form_address(target, node);
	form_shifted_operands(ir, target);
	remove_dead_nodes(ir);
	ir->is_selected = true;
	if (target->combine) {
		target->combine(ir, count_uses(ir));
		remove_dead_nodes(ir);
	}
	for_each_block(block, ir)
		for_each_node(node, block)
			for (u32 i = 0; i < node->arg_count; i++)
				if (needs_register(target, node, i))
					node->args[i] = copy_for(ir, node, node->args[i]);
	if (target->constant_registers[GENERAL])
		hoist_constants(ir, target);
}
