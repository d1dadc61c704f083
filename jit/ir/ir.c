/* The IR's graph: nodes in blocks, and edges that know their place at both ends. */
#include "jit/ir/ir.h"

#include <string.h>

void ir_init(struct ir *ir, struct arena *arena, u32 vector_bytes, bool folds)
{
	*ir = (struct ir){
		.arena = arena, .vector_bytes = vector_bytes, .node_count = 1, .folds = folds
	};
	ir_forget_known(ir);
	ir->cursor = ir_block(ir);
}

struct block *ir_block(struct ir *ir)
{
	struct block *block = arena_new(ir->arena, struct block, 1);

	block->index = ir->blocks.count;
	block->share = UINT32_MAX;
	vec_push(ir->arena, &ir->blocks, block);
	return block;
}

struct node *ir_node(struct ir *ir, enum op op, enum type type, u32 arg_count,
		     struct node *const *args)
{
	struct node *node = arena_alloc(ir->arena, 1, sizeof(*node) + arg_count * sizeof(void *));

	node->op = op;
	node->type = type;
	node->id = node_is(node, IR_FLOATS) ? 0 : ir->node_count++;
	node->may_bits = low_mask(type_bits(type));
	node->reg = NO_REGISTER;
	memset(node->in, NO_REGISTER, sizeof(node->in));
	node->args = (struct node **)(node + 1);
	node->arg_count = node->arg_capacity = arg_count;
	for (u32 i = 0; i < arg_count; i++)
		node->args[i] = args[i];
	return node;
}

struct node *ir_clone(struct ir *ir, const struct node *node)
{
	struct node *copy = ir_node(ir, node->op, node->type, node->arg_count, node->args);

	copy->cond = node->cond;
	copy->bytes = node->bytes;
	copy->flags = node->flags;
	copy->imm = node->imm;
	copy->may_bits = node->may_bits;
	copy->seen = node->seen;
	copy->effect = node->effect;
	return copy;
}

void ir_insert(struct block *block, struct node *next, struct node *node)
{
	node->block = block;
	node->next = next;
	node->prev = next ? next->prev : block->last;
	*(node->prev ? &node->prev->next : &block->first) = node;
	*(next ? &next->prev : &block->last) = node;
}

void ir_remove(struct node *node)
{
	*(node->prev ? &node->prev->next : &node->block->first) = node->next;
	*(node->next ? &node->next->prev : &node->block->last) = node->prev;
	node->block = NULL;
}

void ir_replace(struct node *node, struct node *replacement)
{
	ir_remove(node);
	node->replacement = replacement;
}

struct node *ir_phi(struct ir *ir, struct block *block, enum type type)
{
	struct node *phi = ir_node(ir, OP_PHI, type, 0, NULL);

	ir_insert(block, block->first, phi);
	return phi;
}

void ir_phi_push(struct ir *ir, struct node *phi, struct node *value)
{
	if (phi->arg_count == phi->arg_capacity)
		phi->args = (struct node **)arena_grow(ir->arena, (const void *)phi->args,
						       &phi->arg_capacity, sizeof(void *));
	phi->args[phi->arg_count++] = value;
}

void ir_link(struct ir *ir, struct block *from, u32 index, struct block *to)
{
	from->succs[index] = (struct edge){ to, to->preds.count };
	from->succ_count = MAX(from->succ_count, index + 1);
	vec_push(ir->arena, &to->preds, (struct edge){ from, index });
}

/* The last predecessor takes the freed place, so this costs nothing per other edge. */
void ir_unlink(struct block *from, u32 index)
{
	const struct edge gone = from->succs[index];
	const struct edge moved = vec_pop(&gone.block->preds);

	gone.block->preds.at[gone.index] = moved;
	moved.block->succs[moved.index].index = gone.index;
	for_each_phi(phi, gone.block)
		phi->args[gone.index] = phi->args[--phi->arg_count];
}

/* Makes @from's successor @index the source of the edge that ends at @to. */
static void take_over_edge(struct block *from, u32 index, struct edge to)
{
	from->succs[index] = to;
	to.block->preds.at[to.index] = (struct edge){ from, index };
}

struct block *ir_split_edge(struct ir *ir, struct block *from, u32 index)
{
	struct block *middle = ir_block(ir);

	middle->cold = from->cold || from->succs[index].block->cold;
	middle->succ_count = 1;
	take_over_edge(middle, 0, from->succs[index]);
	ir_link(ir, from, index, middle);
	ir_insert(middle, NULL, ir_node(ir, OP_JUMP, TYPE_VOID, 0, NULL));
	return middle;
}

void ir_move_tail(struct node *first, struct block *to)
{
	struct block *from = first->block;

	for (struct node *node = first, *next; node; node = next) {
		next = node->next;
		ir_remove(node);
		ir_insert(to, NULL, node);
	}
	to->share = MIN(to->share, from->share);
	to->succ_count = from->succ_count;
	for (u32 i = 0; i < from->succ_count; i++)
		take_over_edge(to, i, from->succs[i]);
	from->succ_count = 0;
}

void ir_keep_edge(struct block *block, u32 index)
{
	ir_unlink(block, !index);
	take_over_edge(block, 0, block->succs[index]);
	block->succ_count = 1;
	block->last->op = OP_JUMP;
	block->last->arg_count = 0;
}

void ir_renumber(struct ir *ir)
{
	ir->node_count = 1;
	for_each_block(block, ir)
		for_each_node(node, block)
			node->id = ir->node_count++;
}

struct node *ir_local(struct ir *ir, u32 size)
{
	const s32 offset = ir->frame_high;

	ir->frame_high += (s32)ALIGN_UP(size, ir->vector_bytes);
	return ir_frame(ir, offset);
}
