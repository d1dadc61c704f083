/*
 * Fields: keeping one of each formula, and computing them ahead of the rounds that test them.
 *
 * They are computed afresh for each lookup, and the rounds that it skips store nothing. So any load
 * may be part of one, if it cannot fault.
 */
#include "bytecode/abi/context.h"
#include "jit/build/build.h"
#include "jit/rules/loop.h"

enum { MAX_FORMULA_NODES = 24 };

static bool is_leaf(const struct rule_loop *loop, const struct node *node)
{
	return !is_in_loop(loop, node->block) || node->op == OP_PHI;
}

static bool is_in_array(const struct subject *subject, u64 address, u32 bytes)
{
	vec_for_each(index, &subject->facts->program->maps) {
		const struct map *map = subject->instance->maps[*index];

		if (map && map->values &&
		    lies_within(address, bytes, map->values,
				(u64)map->def->max_entries * map->stride))
			return true;
	}
	return false;
}

bool may_load_early(const struct rule_loop *loop, const struct node *load)
{
	const struct node *base = load->args[0];
	const u64 address = (u64)base->imm + (u64)load->imm;

	if (base->op == OP_FRAME)
		return (s64)address >= loop->ir->frame_low && (s64)address <= -(s64)load->bytes;
	if (is_const(base))
		return load->flags & NODE_IN_MAP &&
		       is_in_array(loop->subject, address, load->bytes);
	return load->flags & NODE_IN_PACKET;
}

static bool is_small(const struct rule_loop *loop, const struct node *formula, u32 *nodes)
{
	if (is_leaf(loop, formula))
		return true;
	if (++*nodes > MAX_FORMULA_NODES)
		return false;
	for (u32 i = 0; i < formula->arg_count; i++)
		if (!is_small(loop, formula->args[i], nodes))
			return false;
	return true;
}

static bool same_formula(const struct rule_loop *loop, const struct node *a, const struct node *b)
{
	if (is_leaf(loop, a) || is_leaf(loop, b))
		return same_value(a, b);
	if (!same_operation(a, b))
		return false;
	for (u32 i = 0; i < a->arg_count; i++)
		if (!same_formula(loop, a->args[i], b->args[i]))
			return false;
	return true;
}

static struct node *keep(const struct rule_loop *loop, struct node *formula)
{
	struct node *copy;

	if (!node_is(formula, IR_FLOATS) && is_leaf(loop, formula))
		return formula;
	copy = ir_clone(loop->ir, formula);
	copy->block = formula->block ? loop->header : NULL;
	for (u32 i = 0; i < copy->arg_count; i++)
		copy->args[i] = keep(loop, formula->args[i]);
	return copy;
}

u32 field_for(struct rule_loop *loop, struct node *formula)
{
	if (!is_small(loop, formula, &(u32){ 0 }))
		return NO_FIELD;
	for (u32 field = 0; field < loop->field_count; field++)
		if (same_formula(loop, loop->fields[field], formula))
			return field;
	if (loop->field_count == MAX_FIELDS)
		return NO_FIELD;
	loop->fields[loop->field_count] = keep(loop, formula);
	return loop->field_count++;
}

static bool packet_moves(const struct rule_loop *loop)
{
	return loop->subject->facts->helper_flags & HELPER_MOVES_PACKET;
}

static struct node *packet_member(const struct rule_loop *loop, u32 offset, u8 bytes)
{
	struct ir *ir = loop->ir;

	if (!packet_moves(loop))
		return build_input(ir, offset, bytes);
	return ir_load(ir, ir_add_node(ir, ir_node(ir, OP_PACKET, TYPE_I64, 0, NULL)), offset,
		       bytes, 0);
}

/* Of the first byte that @load reads, from the packet's start. */
static struct node *offset_of(const struct rule_loop *loop, const struct node *load)
{
	struct ir *ir = loop->ir;
	struct node *offset = packet_moves(loop) ? NULL : offset_in_packet(ir, load->args[0]),
		    *data;

	if (!offset) {
		data = packet_member(loop, PACKET_MEMBER(data));
		data->flags |= NODE_PACKET_START;
		offset = ir_binary(ir, OP_SUB, TYPE_I64, load->args[0], data);
	}
	return ir_with_const(ir, OP_ADD, TYPE_I64, offset, (u64)load->imm);
}

/*
 * The loop itself never makes a load that would leave the packet, so any value will do for one. It
 * may read metadata, though, whose length is not at hand: then nothing is skipped.
 */
static struct node *load_within_packet(const struct rule_loop *loop, struct node *load,
				       struct block *plain)
{
	struct ir *ir = loop->ir;
	struct node *const start = offset_of(loop, load);
	struct node *const len = packet_member(loop, PACKET_MEMBER(len));
	struct block *const done = ir_block(ir);
	struct node *const value = ir_phi(ir, done, TYPE_I64);

	if (!fits_u32(start))
		ir_leave_if(ir, COMPARE64(COND_UGE, start, ir_const(ir, (u64)-MAX_METADATA)),
			    plain);
	ir_leave_if(
		ir,
		COMPARE64(COND_UGT, ir_with_const(ir, OP_ADD, TYPE_I64, start, load->bytes), len),
		done);
	ir_phi_push(ir, value, ir_const(ir, 0));
	ir_phi_push(ir, value, ir_add_node(ir, load));
	ir_jump(ir, done);
	ir->cursor = done;
	value->may_bits = load->may_bits;
	return value;
}

static struct node *compute(const struct rule_loop *loop, struct node *formula, struct edge way,
			    struct block *plain)
{
	struct node *copy;

	if (is_leaf(loop, formula))
		return formula->block == loop->header ? formula->args[way.index] : formula;
	copy = clone_for_anywhere(loop->ir, formula);
	for (u32 i = 0; i < copy->arg_count; i++)
		copy->args[i] = compute(loop, formula->args[i], way, plain);
	if (copy->op == OP_LOAD && copy->flags & NODE_IN_PACKET)
		return load_within_packet(loop, copy, plain);
	return ir_add_node(loop->ir, copy);
}

struct node *compute_field(const struct rule_loop *loop, u32 field, struct edge way,
			   struct block *plain)
{
	return compute(loop, loop->fields[field], way, plain);
}
