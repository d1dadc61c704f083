#include "jit/lanes/handover.h"

#include "jit/build/build.h"
#include "jit/lanes/group.h"

enum { REMAKING_DEPTH = 4 };

static bool is_pointer(enum tie tie)
{
	return tie == TIE_POINTER || tie == TIE_FAR_POINTER;
}

static enum tie tie_of_phi(const struct handover *h, const struct node *phi)
{
	bool has_pointer = false, has_small = false, has_large = false, has_far = false;

	for (u32 i = 0; i < phi->arg_count; i++) {
		const enum tie tie = h->ties[phi->args[i]->id];

		if (!h->front->has[phi->block->preds.at[i].block->last->id])
			continue;
		if (tie == TIE_UNKNOWN)
			return tie;
		has_pointer |= tie != TIE_NONE;
		has_far |= tie == TIE_FAR_POINTER;
		has_small |= !is_pointer(tie);
		has_large |= tie == TIE_NONE && !fits_u32(phi->args[i]);
	}
	if (!has_pointer)
		return TIE_NONE;
	if (has_far)
		return has_small ? TIE_UNKNOWN : TIE_FAR_POINTER;
	return has_large ? TIE_UNKNOWN : has_small ? TIE_POINTER_OR_SMALL : TIE_POINTER;
}

/* A front has too few nodes for such steps to add up to PACKET_ADDRESS. */
static bool is_short_step(const struct node *step)
{
	return fits_u32(step) || (is_const(step) && step->imm == (s32)step->imm);
}

static enum tie tie_of_sum(const struct handover *h, const struct node *sum)
{
	const bool step_is_first = h->ties[sum->args[0]->id] == TIE_NONE;

	return is_short_step(sum->args[!step_is_first]) ? h->ties[sum->args[step_is_first]->id] :
							  TIE_FAR_POINTER;
}

static enum tie tie_of(const struct handover *h, const struct node *node)
{
	const u32 first = node->op == OP_SELECT ? 2 : 0;
	u32 tied = 0, pointers = 0;

	if (node->flags & NODE_PACKET_START)
		return TIE_POINTER;
	if (node->op == OP_PHI)
		return tie_of_phi(h, node);
	for (u32 i = first; node_is(node, IR_PURE) && i < node->arg_count; i++) {
		tied += h->ties[node->args[i]->id] != TIE_NONE;
		pointers += is_pointer(h->ties[node->args[i]->id]);
	}
	if (!tied || (node->op == OP_SUB && pointers == 2))
		return TIE_NONE;
	if (node->op == OP_ADD && node->type == TYPE_I64 && tied == 1 && pointers)
		return tie_of_sum(h, node);
	return TIE_UNKNOWN;
}

struct handover handover_start(const struct front *front, struct lanes_plan *plan)
{
	const struct ir *ir = front->body;
	struct handover h = { front, plan, arena_new(ir->arena, enum tie, ir->node_count),
			      arena_new(ir->arena, u16, ir->node_count) };

	for_each_block(block, ir)
		for_each_node(node, block)
			if (front->has[node->id])
				h.ties[node->id] = tie_of(&h, node);
	return h;
}

/* Whether the rest works @value out again from its operands. */
static bool is_remade(const struct handover *h, const struct node *value)
{
	if (!node_is(value, IR_PURE))
		return false;
	return !value->arg_count || h->ties[value->id] != TIE_NONE ||
	       (is_indexed(value) && !fits_u32(value));
}

static u32 row_count(const struct node *value)
{
	return fits_u32(value) ? 1 : 2;
}

static u32 rows_within(const struct handover *h, const struct node *value, u32 depth)
{
	u32 count = 0;

	if (node_is(value, IR_FLOATS) || h->rows[value->id])
		return 0;
	if (!is_remade(h, value))
		return h->front->is_absent[value->id] || h->ties[value->id] == TIE_UNKNOWN ?
			       MAX_KEPT_ROWS + 1 :
			       row_count(value);
	for (u32 i = 0; i < value->arg_count; i++)
		count += depth ? rows_within(h, value->args[i], depth - 1) : MAX_KEPT_ROWS + 1;
	return count;
}

u32 rows_needed(const struct handover *h, const struct node *value)
{
	return rows_within(h, value, REMAKING_DEPTH);
}

void give_rows(struct handover *h, const struct node *value)
{
	if (node_is(value, IR_FLOATS) || h->rows[value->id])
		return;
	if (!is_remade(h, value))
		h->rows[value->id] = 1 + plan_rows(h->plan, row_count(value));
	for (u32 i = 0; !h->rows[value->id] && i < value->arg_count; i++)
		give_rows(h, value->args[i]);
}

static void keep(struct ir *ir, struct node *value, u32 row)
{
	struct node *kept = ir_node(ir, OP_KEEP, TYPE_VOID, NODE_ARGS(value));
	struct node *next = value->next;

	while (next->op == OP_PHI)
		next = next->next;
	kept->imm = row;
	kept->bytes = (u8)(row_count(value) * sizeof(u32));
	ir_insert(value->block, next, kept);
}

void keep_values(const struct handover *h, struct ir *ir, const struct copies *copies)
{
	for_each_block(block, h->front->body)
		for_each_node(node, block)
			if (h->rows[node->id])
				keep(ir, copies->nodes[node->id], h->rows[node->id] - 1U);
}

struct node *read_row(const struct rest *rest, u32 row)
{
	return ir_load(rest->ir, rest->column, (s64)row * ROW_BYTES, sizeof(u32), NODE_STABLE);
}

static struct node *read_kept(const struct handover *h, const struct rest *rest,
			      const struct node *value)
{
	const u32 row = h->rows[value->id] - 1U;
	struct ir *ir = rest->ir;
	struct node *kept = read_row(rest, row), *data, *moved;

	if (row_count(value) == 2)
		kept = ir_binary(ir, OP_OR, TYPE_I64, kept,
				 ir_with_const(ir, OP_SHL, TYPE_I64, read_row(rest, row + 1), 32));
	if (h->ties[value->id] == TIE_NONE) {
		kept->may_bits &= value->may_bits;
		return kept;
	}
	data = build_input(ir, PACKET_MEMBER(data));
	moved = ir_binary(ir, OP_ADD, TYPE_I64, data,
			  ir_with_const(ir, OP_SUB, TYPE_I64, kept, PACKET_ADDRESS));
	if (is_pointer(h->ties[value->id]))
		return moved;
	return ir_select(ir, COMPARE64(COND_UGT, kept, ir_const(ir, UINT32_MAX)), moved, kept);
}

struct node *hand_over(const struct handover *h, const struct rest *rest, struct node *value)
{
	struct node *copy;

	if (node_is(value, IR_FLOATS))
		return value;
	if (h->rows[value->id])
		return read_kept(h, rest, value);
	copy = ir_clone(rest->ir, value);
	for (u32 i = 0; i < value->arg_count; i++)
		copy->args[i] = hand_over(h, rest, value->args[i]);
	return ir_add_node(rest->ir, copy);
}
