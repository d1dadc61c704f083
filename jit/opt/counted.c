#include "jit/opt/counted.h"

struct counted_exit counted_exit_at(const struct block *block, u32 side, u32 arg)
{
	const struct node *branch = block->last, *value = branch->args[arg];
	const enum cond stay = side ? cond_negate(branch->cond) : branch->cond;
	const bool has_offset = adds_constant(value, branch->bytes);

	return (struct counted_exit){
		.block = block,
		.phi = has_offset ? value->args[0] : value,
		.offset = has_offset ? value->args[1]->imm : 0,
		.bound = branch->args[!arg],
		.stay = arg ? ir_conds[stay].swapped : stay,
	};
}

static bool moves_towards_exit(const struct counted_exit *exit)
{
	const enum cond stay = cond_with_sign(exit->stay, false);

	if (stay == COND_NE)
		return exit->step;
	if (exit->step > 0)
		return stay == COND_ULT || stay == COND_ULE;
	return exit->step && (stay == COND_UGT || stay == COND_UGE);
}

bool counted_exit_step(struct counted_exit *exit, u64 step)
{
	exit->step = sign_extend(step, exit->block->last->bytes * 8U);
	return exit->step == (s16)exit->step && moves_towards_exit(exit);
}

struct node *groups_within(struct ir *ir, const struct counted_exit *exit, struct node *start,
			   u32 factor, struct node *limit)
{
	const u8 bytes = exit->block->last->bytes;
	const enum type type = bytes == 8 ? TYPE_I64 : TYPE_I32;
	const u32 stride = (u32)(exit->step < 0 ? -exit->step : exit->step) * factor;
	struct node *first = ir_with_const(ir, OP_ADD, type, start, (u64)exit->offset);
	struct node *room = exit->step > 0 ? ir_binary(ir, OP_SUB, type, exit->bound, first) :
					     ir_binary(ir, OP_SUB, type, first, exit->bound);

	room = ir_with_const(ir, OP_SHR, type, room, log2_up(stride));
	room = ir_select(ir, (struct comparison){ exit->stay, bytes, first, exit->bound, 0 }, room,
			 ir_const(ir, 0));
	return ir_select(ir, COMPARE64(COND_ULT, room, limit), room, limit);
}
