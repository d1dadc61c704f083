/* The builder's spending of fuel, and may_goto; runtime/instance.h has the rules. */
#include "jit/build/build.h"
#include "runtime/slices.h"

/* Only a budget above the default can keep a host waiting for long. */
static void heed_pause(struct builder *b)
{
	struct ir *ir = b->ir;
	struct comparison is_asked = COMPARE32(
		COND_TEST, ir_load(ir, ir_address(ir, b->instance->pause), 0, sizeof(u32), 0),
		ir_const(ir, PAUSE_AT_ONCE));
	struct join asked, onward;

	is_asked.flags = NODE_PAUSE;
	join_init(b, &asked, ALL_REGISTERS, false);
	join_init(b, &onward, ALL_REGISTERS, false);
	asked.block->cold = true;
	build_goto_if(b, is_asked, &asked);
	build_goto(b, &onward);
	build_enter(b, &asked);
	build_goto_if(b,
		      COMPARE64(COND_SLT, b->vars[VAR_FUEL],
				ir_const(ir, (u64)fuel_for_pause_checks(b->instance))),
		      &b->out_of_fuel);
	build_goto(b, &onward);
	build_enter(b, &onward);
}

#define METER_MEMBER(member) offsetof(struct fuel_meter, member), sizeof(s64)

static void build_meter(struct builder *b, struct node *amount)
{
	struct ir *ir = b->ir;
	struct node *const meter = ir_address(ir, b->instance->meter);
	struct node *const spent =
		ir_binary(ir, OP_ADD, TYPE_I64, ir_load(ir, meter, METER_MEMBER(spent), 0), amount);
	struct node *const end = ir_load(ir, meter, METER_MEMBER(end), 0);
	struct join over, onward;

	ir_store(ir, meter, METER_MEMBER(spent), spent);
	join_init(b, &over, ALL_REGISTERS, false);
	join_init(b, &onward, ALL_REGISTERS, false);
	over.block->cold = true;
	build_goto_if(b, COMPARE64(COND_SLT, end, spent), &over);
	build_goto(b, &onward);
	build_enter(b, &over);
	ir_call(ir, (uintptr_t)run_end_slice, NODE_ARGS(ir_address(ir, b->instance)));
	build_goto(b, &onward);
	build_enter(b, &onward);
}

void build_spend(struct builder *b, struct node *amount)
{
	struct node *left;

	if (b->instance->slicer)
		build_meter(b, amount);
	left = ir_binary(b->ir, OP_SUB, TYPE_I64, b->vars[VAR_FUEL], amount);
	b->vars[VAR_FUEL] = left;
	b->fuel_per_round += MIN(amount->may_bits, UINT32_MAX);
	build_goto_if(b, (struct comparison){ COND_SLT, 8, left, ir_const(b->ir, 0), NODE_FUEL },
		      &b->out_of_fuel);
	if (fuel_for_pause_checks(b->instance) > 0)
		heed_pause(b);
}

void build_pay_helper(struct builder *b, const struct helper *helper)
{
	struct node *instance, *owed;

	if (!(helper->flags & HELPER_SPENDS_FUEL))
		return;
	instance = ir_address(b->ir, b->instance);
	owed = ir_load(b->ir, instance, INSTANCE_MEMBER(fuel_owed), 0);
	ir_store(b->ir, instance, INSTANCE_MEMBER(fuel_owed), ir_const(b->ir, 0));
	build_spend(b, owed);
}

void build_pay_length(struct builder *b, const struct call_facts *call)
{
	struct node *const most = ir_const(b->ir, MAX_LENGTH_FUEL);
	struct node *words = ir_with_const(b->ir, OP_SHR, TYPE_I64, b->vars[call->length_register],
					   call->length_shift);

	build_spend(b, ir_select(b->ir, COMPARE64(COND_ULT, words, most), words, most));
}

void may_goto_enter(struct builder *b)
{
	struct inlined *frame = b->frame;
	const struct function *function = frame->facts->function;

	for (u32 pc = function->start; pc < function->start + function->count; pc++) {
		if (b->facts->program->insns.at[pc].code != (CLASS_JMP | JMP_MAY_GOTO))
			continue;
		frame->fallen_var = frame->var_count++;
		b->vars[frame->fallen_var] = ir_const(b->ir, 0);
		return;
	}
}

/* The highest floor is tested first, since the fuel is seldom below it. */
void build_may_goto(struct builder *b, u32 target)
{
	struct ir *ir = b->ir;
	struct node *const fallen = b->vars[b->frame->fallen_var], *const fuel = b->vars[VAR_FUEL];
	struct node *const highest = ir_const(ir, (u64)may_goto_floor(b->instance, MAX_MAY_GOTOS));
	struct node *floor;
	struct join low, falls;

	join_init(b, &low, ALL_REGISTERS, false);
	join_init(b, &falls, ALL_REGISTERS, false);
	low.block->cold = true;
	build_jump_if(b, COMPARE64(COND_EQ, fallen, ir_const(ir, MAX_MAY_GOTOS)), target);
	build_goto_if(b, COMPARE64(COND_SLT, fuel, highest), &low);
	build_goto(b, &falls);
	build_enter(b, &low);
	floor = ir_with_const(ir, OP_ADD, TYPE_I64,
			      ir_with_const(ir, OP_MUL, TYPE_I64, fallen, FUEL_PER_MAY_GOTO),
			      (u64)may_goto_floor(b->instance, 0));
	build_jump_if(b, COMPARE64(COND_SLT, fuel, floor), target);
	build_goto(b, &falls);
	build_enter(b, &falls);
	b->vars[b->frame->fallen_var] = ir_with_const(ir, OP_ADD, TYPE_I64, fallen, 1);
}
