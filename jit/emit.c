/* Emitting an allocated function: all that does not depend on the instruction set. */
#include "jit/passes.h"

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
	const struct node *source = move->args[0], *destination = move->args[1];
	u8 from = move->in[0];

	if (move->reg != NO_REGISTER) {
		emit_fetch(e, move->reg, from, source);
		return;
	}
	if (from == NO_REGISTER) {
		from = e->target->scratch[MIN(class_of(source), class_of(destination))];
		emit_fetch(e, from, NO_REGISTER, source);
	}
	e->target->emit_spill(e, destination->slot, from);
}

static void emit_exits(struct emitter *e, const struct block *block, u32 first_label)
{
	const struct block *last = block->succs[block->succ_count - 1].block;

	if (block->succ_count == 2) {
		const bool negate = block->succs[0].block->index == block->index + 1;
		const enum cond cond = block->last->cond;

		e->target->emit_branch(e, block->last, negate ? cond_negate(cond) : cond,
				       first_label + block->succs[negate].block->index);
		last = block->succs[!negate].block;
	}
	if (last->index != block->index + 1)
		e->target->emit_jump(e, first_label + last->index);
}

static void emit_node(struct emitter *e, const struct node *node, u32 first_label)
{
	const struct target *target = e->target;

	switch (node->op) {
	case OP_PHI:
	case OP_PARAM:
		break;
	case OP_COPY:
		target->emit_floating(e, node->reg, node->args[0]);
		break;
	case OP_MOVE:
		emit_move(e, node);
		break;
	case OP_JUMP:
	case OP_BRANCH:
		emit_exits(e, node->block, first_label);
		break;
	case OP_RETURN:
		if (node->arg_count)
			emit_fetch(e, target->result, node->in[0], node->args[0]);
		target->emit_epilogue(e);
		break;
	default:
		target->emit_node(e, node);
		if (node->op == OP_CALL && node->reg != NO_REGISTER)
			emit_fetch(e, node->reg, target->result, node);
	}
}

void emit_function(struct emitter *e, const struct ir *ir)
{
	const u32 first_label = e->code.labels.count;

	for (u32 i = 0; i < ir->blocks.count; i++)
		code_label(&e->code);
	e->target->emit_prologue(e);
	for_each_block(block, ir) {
		if (is_loop_header(block) && !block->loop->has_inner)
			code_align(&e->code, e->target->loop_alignment, e->target->pad_with_nops);
		code_bind(&e->code, first_label + block->index);
		for_each_node(node, block)
			emit_node(e, node, first_label);
	}
}
