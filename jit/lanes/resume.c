/* The rest as a function: a loop over the packets of a tile's list. */
#include "jit/build/batch.h"
#include "jit/build/build.h"
#include "jit/lanes/lanes.h"

#define TILE_POINTER(member) offsetof(struct tile_state, member), sizeof(void *)

static struct node *find_node(const struct ir *ir, enum op op)
{
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->op == op)
				return node;
	return NULL;
}

static struct node *for_lane(struct ir *ir, struct node *array, struct node *lane, u32 stride)
{
	return ir_binary(ir, OP_ADD, TYPE_I64, array,
			 ir_with_const(ir, OP_MUL, TYPE_I64, lane, stride));
}

static struct node *column_at(struct ir *ir, struct node *tile, struct node *entry)
{
	return for_lane(ir, ir_load(ir, tile, TILE_POINTER(rows), 0), ir_load(ir, entry, 0, 1, 0),
			sizeof(u32));
}

static void cut_if_paused(struct ir *ir, const struct subject *subject, struct node *tile,
			  struct node *entry)
{
	struct block *paused = ir_block(ir), *onward = ir_block(ir);

	ir_branch(ir, build_is_paused(ir, subject->instance), paused, onward);
	paused->cold = true;
	ir->cursor = paused;
	ir_call(ir, (uintptr_t)tile_cut, NODE_ARGS(tile, column_at(ir, tile, entry)));
	ir_jump(ir, onward);
	ir->cursor = onward;
}

/* What follows the packet is worked out again, so that only two values outlast its code. */
static void end_packet(struct ir *ir, const struct subject *subject, struct node *returns,
		       struct node *tile, struct node *entry)
{
	const bool may_pause = heeds_pauses(ir, subject->facts);
	struct block *done = ir_block(ir);
	struct node *next;

	ir->cursor = returns->block;
	ir_remove(returns);
	ir_store(ir,
		 for_lane(ir, ir_load(ir, tile, TILE_POINTER(verdicts), 0),
			  ir_load(ir, entry, 0, 1, 0), sizeof(u32)),
		 0, sizeof(u32), resolve(returns->args[0]));
	if (may_pause)
		cut_if_paused(ir, subject, tile, entry);
	next = ir_with_const(ir, OP_ADD, TYPE_I64, entry, 1);
	ir_branch(ir, COMPARE32(COND_NE, ir_load(ir, entry, 1, 1, 0), ir_const(ir, END_OF_LIST)),
		  entry->block, done);
	ir_phi_push(ir, entry, next);
	ir->cursor = done;
	ir_return(ir, NULL);
}

void wrap_rest(struct ir *ir, const struct subject *subject)
{
	struct node *tile = find_node(ir, OP_PARAM), *column = find_node(ir, OP_COLUMN);
	struct block *body = batch_new_entry(ir), *head = ir_block(ir);
	struct node *entry = ir_phi(ir, head, TYPE_I64), *packet, *returns;

	ir_remove(tile);
	ir_insert(ir->cursor, NULL, tile);
	ir_phi_push(ir, entry,
		    ir_with_const(ir, OP_ADD, TYPE_I64, tile, offsetof(struct tile_state, list)));
	ir_jump(ir, head);
	ir->cursor = head;
	packet = for_lane(ir, ir_load(ir, tile, TILE_POINTER(packets), 0),
			  ir_load(ir, entry, 0, 1, 0), PACKET_STRIDE);
	if (column)
		ir_replace(column, column_at(ir, tile, entry));
	returns = bind_inputs(ir, packet, ir_load(ir, packet, PACKET_MEMBER(len), 0));
	ir_jump(ir, body);
	if (returns)
		end_packet(ir, subject, returns, tile, entry);
	cfg_analyse(ir);
}
