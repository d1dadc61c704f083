/* Emitting an allocated function: all that does not depend on the instruction set. */
#include "jit/backend/backend.h"

static void emit_fetch(struct emitter *e, u8 to, u8 from, const struct node *value)
{
	if (from == to)
		return;
	if (from != NO_REGISTER)
		e->target->emit_move(e, to, from);
	else if (node_is(value, IR_FLOATS))
		e->target->emit_floating(e, to, value);
	else
		e->target->emit_reload(e, to, value->slot);
}

/* The swap slot holds either class, so the other end says which is moved. */
static void emit_move(struct emitter *e, const struct node *move)
{
	const struct node *source = move->args[0], *target = move->args[1];
	u8 from = move->in[0];

	if (move->reg != NO_REGISTER) {
		emit_fetch(e, move->reg, from, source);
		return;
	}
	if (from == NO_REGISTER) {
		from = e->target->scratch[MIN(class_of(source), class_of(target))];
		emit_fetch(e, from, NO_REGISTER, source);
	}
	e->target->emit_spill(e, target->slot, from);
}

/* The test that sends a branching block to its successor @index. */
static struct test test_for(const struct block *block, u32 index)
{
	return (struct test){ block->last,
			      index ? cond_negate(block->last->cond) : block->last->cond };
}

/* Where successor @index of @block leads, past a block that only jumps. */
static const struct block *destination(const struct block *block, u32 index)
{
	const struct block *to = block->succs[index].block;

	return to->first->op == OP_JUMP ? to->succs[0].block : to;
}

/* The successor to branch to: not the next block, or else one that is seldom taken. */
static u32 side_taken(const struct block *block)
{
	const struct block *first = destination(block, 0), *second = destination(block, 1);

	return first->index == block->index + 1 ||
	       (second->index != block->index + 1 && second->cold && !first->cold);
}

static u32 label_of(const struct emitter *e, const struct block *block, u32 index)
{
	return e->first_label + destination(block, index)->index;
}

static void continue_at(struct emitter *e, const struct block *from, u32 index)
{
	if (destination(from, index)->index != from->index + 1)
		e->target->emit_jump(e, label_of(e, from, index));
}

/* Takes in the next block too, if all that it does is branch to where @block's branch leads. */
static bool emit_both_branches(struct emitter *e, const struct block *block)
{
	const u32 side = side_taken(block);
	const struct block *shared = destination(block, side), *next = block->succs[!side].block;
	u32 next_side, taken;

	if (next->index != block->index + 1 || next->preds.count != 1 ||
	    next->first->op != OP_BRANCH)
		return false;
	next_side = destination(next, 1) == shared;
	taken = side_taken(next);
	if (destination(next, next_side) != shared ||
	    !e->target->emit_either(e, test_for(block, side), test_for(next, next_side),
				    taken != next_side, label_of(e, next, taken)))
		return false;
	continue_at(e, next, !taken);
	return true;
}

/* Returns how many blocks this finishes. */
static u32 emit_branch(struct emitter *e, const struct block *block)
{
	const u32 side = side_taken(block);

	if (emit_both_branches(e, block))
		return 2;
	e->target->emit_branch(e, test_for(block, side), label_of(e, block, side));
	continue_at(e, block, !side);
	return 1;
}

static void emit_node(struct emitter *e, const struct node *node)
{
	const struct target *target = e->target;

	switch (node->op) {
	case OP_PHI:
	case OP_PARAM:
	case OP_BRANCH:
		break;
	case OP_COPY:
		target->emit_floating(e, node->reg, node->args[0]);
		break;
	case OP_MOVE:
		emit_move(e, node);
		break;
	case OP_JUMP:
		continue_at(e, node->block, 0);
		break;
	case OP_RETURN:
		if (node->arg_count)
			emit_fetch(e, target->result, node->in[0], node->args[0]);
		target->emit_epilogue(e);
		break;
	default:
		target->emit_node(e, node);
		if (node_is(node, IR_CALLS) && node->reg != NO_REGISTER)
			emit_fetch(e, node->reg, target->result, node);
	}
}

static bool is_worth_aligning(const struct block *block)
{
	return is_loop_header(block) && !block->is_unaligned && !block->loop->has_inner &&
	       !block->loop->last->cold;
}

void emit_function(struct emitter *e, const struct ir *ir)
{
	e->first_label = e->code.labels.count;
	for (u32 i = 0; i < ir->blocks.count; i++)
		code_label(&e->code);
	e->target->emit_prologue(e);
	for (u32 i = 0; i < ir->blocks.count;) {
		const struct block *block = ir->blocks.at[i];

		if (is_worth_aligning(block))
			code_align(&e->code, e->target->loop_alignment, e->target->pad_with_nops);
		code_bind(&e->code, e->first_label + i);
		for_each_node(node, block)
			emit_node(e, node);
		i += block->last->op == OP_BRANCH ? emit_branch(e, block) : 1;
	}
}
