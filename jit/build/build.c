/* The builder's walk over each function, and what comes before and after the entry's. */
#include "jit/build/build.h"

#include <string.h>

#include "bytecode/abi/context.h"
#include "runtime/addresses.h"

struct exits exits_of(const struct builder *b, u32 pc)
{
	const struct insn insn = b->facts->program->insns.at[pc];
	const struct frame_facts *frame = b->frame->facts;
	const u16 flags = facts_at(frame, pc)->flags;
	struct exits exits = { NOWHERE, pc + insn_slots(insn) };

	if (!(flags & FACT_REACHED) || insn.code == (CLASS_JMP | JMP_EXIT))
		return (struct exits){ NOWHERE, NOWHERE };
	if (insn_is_jump_class(insn) && insn_op(insn) != JMP_CALL) {
		if (insn_op(insn) == JMP_JA || flags & FACT_JUMPS)
			exits.jump = (u32)insn_target(insn, pc);
		if (insn_op(insn) == JMP_JA || !(flags & FACT_FALLS))
			exits.next = NOWHERE;
	}
	if (exits.next >= frame->function->start + frame->function->count)
		exits.next = NOWHERE;
	return exits;
}

struct join *join_at(struct builder *b, u32 pc)
{
	struct join **join = &b->frame->joins[pc - b->frame->facts->function->start];

	if (!*join) {
		*join = arena_new(b->ir->arena, struct join, 1);
		join_init(b, *join, facts_at(b->frame->facts, pc)->live, false);
	}
	return *join;
}

bool starts_loop(const struct builder *b, u32 pc)
{
	const struct join *join = b->frame->joins[pc - b->frame->facts->function->start];

	return join && join->is_header;
}

enum __attribute__((packed)) visit { UNSEEN, AT_JUMP, AT_NEXT, AT_END, FINISHED };

/* Lists the frame's instructions in postorder, and makes a join wherever a jump leads. */
static u32 plan_order(struct builder *b, u32 *postorder)
{
	const struct function *function = b->frame->facts->function;
	enum visit *visits = arena_new(b->ir->arena, enum visit, function->count);
	u32 *path = arena_new(b->ir->arena, u32, function->count);
	u32 depth = 0, count = 0;

	path[depth++] = function->start;
	visits[0] = AT_JUMP;
	while (depth) {
		const u32 pc = path[depth - 1];
		const enum visit stage = visits[pc - function->start]++;
		u32 to;

		if (stage == AT_END) {
			postorder[count++] = path[--depth];
			continue;
		}
		to = stage == AT_JUMP ? exits_of(b, pc).jump : exits_of(b, pc).next;
		if (to == NOWHERE)
			continue;
		if (stage == AT_JUMP)
			join_at(b, to);
		if (visits[to - function->start] == UNSEEN) {
			visits[to - function->start] = AT_JUMP;
			path[depth++] = to;
		} else if (visits[to - function->start] != FINISHED) {
			join_at(b, to)->is_header = true;
		}
	}
	return count;
}

/* A direction that the verifier ruled out is not compiled, and neither is its test. */
static void build_jump(struct builder *b, struct insn insn, u32 pc, struct exits exits)
{
	if (exits.jump == NOWHERE)
		return;
	if (exits.next == NOWHERE) {
		build_jump_to(b, exits.jump);
		return;
	}
	if (insn_op(insn) == JMP_MAY_GOTO)
		build_may_goto(b, exits.jump);
	else
		build_jump_if(b, build_comparison(b, insn, facts_at(b->frame->facts, pc)->flags),
			      exits.jump);
}

void build_plain(struct builder *b, u32 pc)
{
	const struct insn *insn = &b->facts->program->insns.at[pc];
	const struct insn_facts *facts = facts_at(b->frame->facts, pc);

	if (insn_class(*insn) == CLASS_ALU32 || insn_class(*insn) == CLASS_ALU64)
		build_alu(b, *insn, facts);
	else if (insn->code == CODE_WIDE)
		build_wide(b, insn, pc);
	else if (insn_class(*insn) == CLASS_LD)
		build_legacy_load(b, *insn);
	else
		build_access(b, *insn, facts, pc);
}

static void note_range(struct builder *b, u32 pc)
{
	const struct insn insn = b->facts->program->insns.at[pc];
	const struct insn_profile *profile = b->subject->feedback.insns;
	struct node *result;

	if (!profile || !profile[pc].runs || profile[pc].most >= UINT16_MAX ||
	    (insn.code != (CLASS_ALU32 | ALU_AND) && insn.code != (CLASS_ALU64 | ALU_AND)))
		return;
	result = b->vars[insn.dst];
	if (result->op == OP_AND) {
		result->seen.least = (u16)profile[pc].least;
		result->seen.end = (u16)(profile[pc].most + 1);
	}
}

static void build_operation(struct builder *b, u32 pc, struct exits exits)
{
	const struct insn insn = b->facts->program->insns.at[pc];
	const struct insn_facts *facts = facts_at(b->frame->facts, pc);

	if (facts->fuel)
		build_spend(b, ir_const(b->ir, facts->fuel));
	if (!insn_is_jump_class(insn)) {
		build_plain(b, pc);
		note_range(b, pc);
	} else if (b->subject->leaves_calls && insn_calls_function(insn)) {
		b->vars[0] = ir_const(b->ir, LEFT_TO_SCALAR);
		build_goto(b, &b->done);
	} else if (insn_op(insn) == JMP_CALL) {
		if (facts->call->length_register)
			build_pay_length(b, facts->call);
		build_call(b, facts->call, exits.next);
		build_moves(b, pc, MOVE_ON_WAKING);
	} else if (insn_op(insn) == JMP_EXIT) {
		build_goto(b, &b->frame->exit);
	} else {
		build_jump(b, insn, pc, exits);
	}
}

static void weigh_block(struct builder *b, u32 pc)
{
	const struct insn_profile *profile = b->subject->feedback.insns;
	const u64 packets = profile ? profile[b->facts->entry->function->start].runs : 0;
	struct block *block = b->ir->cursor;

	if (packets)
		block->share = (u32)MIN(
			block->share, ((u64)profile[pc].runs * FULL_SHARE + packets - 1) / packets);
}

/* Straight runs are contiguous in reverse postorder, so only a join breaks the thread. */
static void build_instruction(struct builder *b, u32 pc)
{
	const u32 start = b->frame->facts->function->start;
	struct join *const *joins = b->frame->joins;
	const struct exits exits = exits_of(b, pc);

	if (joins[pc - start] ? !build_enter(b, joins[pc - start]) : !b->ir->cursor)
		return;
	weigh_block(b, pc);
	build_guards(b, pc);
	if (facts_at(b->frame->facts, pc)->flags & FACT_REACHED)
		build_operation(b, pc, exits);
	if (!b->ir->cursor)
		return;
	if (exits.next == NOWHERE) {
		ir_trap(b->ir);
		b->ir->cursor = NULL;
	} else if (joins[exits.next - start]) {
		build_jump_to(b, exits.next);
	}
}

void build_function(struct builder *b, const struct frame_facts *facts)
{
	struct inlined *const caller = b->frame;
	struct inlined frame = {
		.facts = facts,
		.first_saved = caller ? caller->var_count : VAR_FIRST_SLOT,
		.joins = arena_new(b->ir->arena, struct join *, facts->function->count),
	};
	u32 *postorder = arena_new(b->ir->arena, u32, facts->function->count);
	const bool roots_saved = caller && may_collect(b);
	struct node *copies[KEPT_REGISTERS];
	struct node **saved = roots_saved ? &b->vars[frame.first_saved] : copies;
	u32 count;

	frame.first_var = frame.first_saved + (roots_saved ? KEPT_REGISTERS : 0);
	memcpy((void *)saved, (const void *)&b->vars[FIRST_KEPT_REGISTER], sizeof(copies));
	b->frame = b->frames[facts->depth] = &frame;
	stack_enter(b);
	may_goto_enter(b);
	build_moves(b, facts->function->start, MOVE_ON_ENTRY);
	join_init(b, &frame.exit, BIT(0), false);
	frame.exit.var_count = frame.first_var;
	count = plan_order(b, postorder);
	if (frame.joins[0])
		build_goto(b, frame.joins[0]);
	while (count)
		build_instruction(b, postorder[--count]);
	b->frame = caller;
	b->frames[facts->depth] = NULL;
	build_enter(b, &frame.exit);
	memcpy((void *)&b->vars[FIRST_KEPT_REGISTER], (const void *)saved, sizeof(copies));
}

static void build_arguments(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *wire_len;

	if (program_type(b->facts->program->type)->context_name) {
		b->vars[1] = b->facts->makes_up_addresses ?
				     ir_const(ir, FIXED_BASE(AREA_INSTANCE)) :
				     ir_address(ir, &b->instance->context);
		return;
	}
	b->vars[1] = build_data(b);
	b->vars[2] = b->vars[VAR_LEN];
	if (b->facts->program->type != KELP_TYPE_CLASSIC)
		return;
	wire_len = build_input(ir, PACKET_MEMBER(wire_len));
	b->vars[3] = ir_select(ir, COMPARE32(COND_NE, wire_len, ir_const(ir, 0)), wire_len,
			       b->vars[VAR_LEN]);
}

static void build_timer_arguments(struct builder *b)
{
	const struct timers *timers = &b->instance->timers;

	for (size_t i = 0; i < ARRAY_SIZE(timers->args); i++)
		b->vars[1 + i] =
			ir_load(b->ir, ir_address(b->ir, &timers->args[i]), 0, sizeof(u64), 0);
}

static void build_entry(struct builder *b, bool is_tail_target)
{
	struct ir *ir = b->ir;

	for (int reg = 0; reg < REG_FP; reg++)
		b->vars[reg] = ir_const(ir, 0);
	if (b->base_depth)
		build_parameters(b);
	b->packet = ir_add_node(ir, ir_node(ir, OP_PACKET, TYPE_I64, 0, NULL));
	b->vars[VAR_DATA] = build_input(ir, PACKET_MEMBER(data));
	b->vars[VAR_DATA]->flags = NODE_PACKET_START;
	b->vars[VAR_LEN] = build_input(ir, PACKET_MEMBER(len));
	b->vars[VAR_LEN]->may_bits = 2 * KELP_MAX_PACKET - 1;
	if (b->facts->exact_len >= 0 && !is_tail_target)
		b->vars[VAR_LEN] = ir_const(ir, (u64)b->facts->exact_len);
	b->vars[VAR_FUEL] = is_tail_target ? ir_load(ir, ir_address(ir, b->instance),
						     INSTANCE_MEMBER(fuel), 0) :
					     ir_const(ir, (u64)b->instance->fuel_budget);
	b->vars[VAR_PORT] = ir_const(ir, 0);
	b->vars[VAR_UNENTERED] = ir_const(ir, !is_tail_target);
	if (b->facts->needs_run && run_has_socket_buffer(b->instance))
		build_run_enter(b);
	if (!b->base_depth)
		(b->facts->timer ? build_timer_arguments : build_arguments)(b);
}

static void build_failures(struct builder *b)
{
	struct ir *ir = b->ir;

	if (build_enter(b, &b->out_of_fuel)) {
		ir_store(ir, b->packet, PACKET_MEMBER(status),
			 ir_const(ir, KELP_STATUS_OUT_OF_FUEL));
		b->vars[VAR_FUEL] = ir_const(ir, 0);
		build_goto(b, &b->failed);
	}
	if (build_enter(b, &b->failed)) {
		if (run_has_locks(b->instance) && b->facts->helper_flags & HELPER_LOCKS)
			ir_call(ir, (uintptr_t)run_unlock, NODE_ARGS(ir_address(ir, b->instance)));
		b->vars[0] = ir_const(ir, program_type(b->facts->program->type)->drop_verdict);
		build_goto(b, &b->done);
	}
}

u64 build_body(struct ir *ir, const struct subject *subject)
{
	struct builder *b = arena_new(ir->arena, struct builder, 1);
	const struct shared_facts *shared = subject->frame->shared;

	b->ir = ir;
	b->facts = subject->facts;
	b->instance = subject->instance;
	b->subject = subject;
	b->base_depth = subject->frame->depth;
	b->holders = holders_of_maps(b->facts->program->object);
	b->shares_fuel = subject->is_tail_target;
	join_init(b, &b->done, BIT(0), false);
	join_init(b, &b->failed, 0, false);
	join_init(b, &b->out_of_fuel, 0, false);
	b->failed.block->cold = b->out_of_fuel.block->cold = true;
	build_entry(b, subject->is_tail_target);
	if (b->facts->sleeps.count && !shared)
		build_dispatch(b);
	build_function(b, subject->frame);
	if (ir->cursor)
		build_goto(b, &b->done);
	build_dispatch_end(b);
	build_failures(b);
	if (build_enter(b, &b->done)) {
		if (shared ? shared->spends_fuel : subject->is_tail_target && b->facts->spends_fuel)
			ir_store(ir, ir_address(ir, b->instance), INSTANCE_MEMBER(fuel),
				 b->vars[VAR_FUEL]);
		if (!subject->is_tail_target)
			build_run_leave(b);
		ir_return(ir, b->vars[0]);
	}
	cfg_analyse(ir);
	return b->shares_fuel ? UINT64_MAX : b->fuel_per_round;
}
