/* The builder's guards, and the offsets that they track; runtime/guards.c has their meaning. */
#include "jit/build/build.h"
#include "runtime/addresses.h"
#include "runtime/guards.h"

static struct node *cell_address(struct builder *b, u16 cell)
{
	return ir_address(b->ir, &b->instance->offsets[cell]);
}

static struct node *load_cell(struct builder *b, u16 cell)
{
	return ir_load(b->ir, cell_address(b, cell), 0, sizeof(u64), 0);
}

static struct node *tracked_offset(struct builder *b, const struct guard_test *guard)
{
	return load_cell(b, cell_of(b->frame->facts->depth, guard->reg));
}

static struct node *offset_of(struct builder *b, const struct guard_test *guard)
{
	struct node *base;

	if (guard->base == BASE_TRACKED)
		return tracked_offset(b, guard);
	if (guard->base == BASE_PACKET)
		base = build_data(b);
	else if (guard->base == BASE_STACK)
		base = build_frame_pointer(b, guard->target);
	else
		base = ir_const(b->ir, section_address(b->instance->maps[guard->target],
						       b->facts->makes_up_addresses));
	return ir_binary(b->ir, OP_SUB, TYPE_I64, build_reg(b, guard->reg), base);
}

static void test_bounds(struct builder *b, const struct guard_test *guard, struct join *stopped)
{
	struct ir *ir = b->ir;
	struct node *before = ir_const(ir, (u64)-guard->begin),
		    *end = ir_const(ir, (u64)guard->end);
	struct node *size = ir_const(ir, guard->size), *at, *room;

	if (guard->base == BASE_PACKET)
		end = b->vars[VAR_LEN];
	if (guard->base == BASE_PACKET && guard->begin) {
		build_run_enter(b);
		before = ir_load(ir, ir_address(ir, b->instance), INSTANCE_MEMBER(meta_len), 0);
	}
	if (guard->size_register != NO_REG) {
		size = build_reg(b, guard->size_register);
		build_goto_if(b,
			      COMPARE64(COND_UGT,
					ir_with_const(ir, OP_SUB, TYPE_I64, size, guard->size),
					ir_const(ir, MAX_GUARDED_SIZE - guard->size)),
			      stopped);
	}
	at = ir_with_const(ir, OP_ADD, TYPE_I64, offset_of(b, guard), (u64)(s64)guard->offset);
	at = ir_binary(ir, OP_ADD, TYPE_I64, at, before);
	room = ir_binary(ir, OP_SUB, TYPE_I64, ir_binary(ir, OP_ADD, TYPE_I64, end, before), size);
	build_goto_if(b, COMPARE64(COND_SLT, room, ir_const(ir, 0)), stopped);
	build_goto_if(b, COMPARE64(COND_UGT, at, room), stopped);
}

static void build_tests(struct builder *b, const struct guard_test *first)
{
	struct ir *ir = b->ir;
	struct join stopped, passed;

	join_init(b, &stopped, 0, false);
	join_init(b, &passed, ALL_REGISTERS, false);
	stopped.block->cold = true;
	for (const struct guard_test *guard = first; guard; guard = guard->next) {
		struct node *pointer = build_reg(b, guard->reg);

		if (guard->tests_null)
			build_goto_if(b, COMPARE64(COND_EQ, pointer, ir_const(ir, 0)), &stopped);
		if (guard->tests_base)
			build_goto_if(b, COMPARE64(COND_EQ, pointer, tracked_offset(b, guard)),
				      &stopped);
		if (guard->base)
			test_bounds(b, guard, &stopped);
	}
	build_goto(b, &passed);
	if (build_enter(b, &stopped)) {
		ir_call(ir, (uintptr_t)guard_stop,
			NODE_ARGS(ir_address(ir, b->instance), b->packet,
				  ir_const(ir, first->number)));
		build_goto(b, &b->failed);
	}
	build_enter(b, &passed);
}

void build_moves(struct builder *b, u32 pc, enum move_time time)
{
	const struct insn_guards *guards = guards_at(b->frame->facts, pc);
	struct ir *ir = b->ir;

	for (const struct offset_move *move = guards && ir->cursor ? guards->moves : NULL; move;
	     move = move->next) {
		struct node *const zero = ir_const(ir, 0), *offset;

		if (move->time != time)
			continue;
		offset = move->from == NO_CELL ? zero : load_cell(b, move->from);
		if (move->nullable != NO_REG)
			offset = ir_select(ir,
					   COMPARE64(COND_NE, build_reg(b, move->nullable), zero),
					   offset, zero);
		if (move->addend != NO_REG)
			offset = ir_binary(ir, move->subtracts ? OP_SUB : OP_ADD, TYPE_I64, offset,
					   build_reg(b, move->addend));
		ir_store(ir, cell_address(b, move->to), 0, sizeof(u64),
			 ir_with_const(ir, OP_ADD, TYPE_I64, offset, move->constant));
	}
}

void build_guards(struct builder *b, u32 pc)
{
	const struct insn_guards *guards = guards_at(b->frame->facts, pc);

	if (guards && guards->tests)
		build_tests(b, guards->tests);
	build_moves(b, pc, MOVE_BEFORE);
}
