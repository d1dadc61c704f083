/* What a shared frame does to its callers, so that no later pass has to follow each chain. */
#include "verifier/walk/walk.h"

u64 slots_touched(const struct facts *facts, const struct pointer_facts *where, u32 depth)
{
	const s32 top = -(s32)(depth * facts->frame_stride);
	const s32 begin = MAX(where->begin - top, -FRAME_SIZE), end = MIN(where->end - top, 0);

	if (!(where->regions & REGION_STACK) || begin >= end)
		return 0;
	return low_mask(word_at(begin) + 1) & ~0ULL << word_at(end - 1);
}

static void add_pointer(const struct facts *facts, const struct frame_facts *frame,
			const struct pointer_facts *where)
{
	for (u32 depth = 0; where->regions & REGION_STACK && depth < frame->depth; depth++)
		frame->shared->outer_slots[depth] |= slots_touched(facts, where, depth);
}

static void add_helper(const struct facts *facts, const struct frame_facts *frame,
		       const struct call_facts *call)
{
	const struct helper *helper = call->helper;
	struct shared_facts *shared = frame->shared;

	for (u32 i = 0; i < ARG_COUNT; i++)
		add_pointer(facts, frame, &call->args[i]);
	shared->has_loops |= !!call->callees;
	shared->moves_packet |= helper->flags & HELPER_MOVES_PACKET;
	shared->spends_fuel |= helper->flags & HELPER_SPENDS_FUEL || call->length_register;
}

static void add_callee(const struct frame_facts *frame, const struct shared_facts *callee)
{
	struct shared_facts *shared = frame->shared;

	for (u32 depth = 0; depth < frame->depth; depth++)
		shared->outer_slots[depth] |= callee->outer_slots[depth];
	shared->moves_packet |= callee->moves_packet;
	shared->has_loops |= callee->has_loops;
	shared->spends_fuel |= callee->spends_fuel;
}

static void summarise(const struct facts *all, const struct frame_facts *frame)
{
	const struct program *program = all->program;
	const struct function *function = frame->function;

	for (u32 pc = function->start; pc < function->start + function->count; pc++) {
		const struct call_facts *call = facts_call_at(program, frame, pc);
		const struct insn_facts *facts = facts_at(frame, pc);
		const struct insn insn = program->insns.at[pc];

		frame->shared->spends_fuel |=
			facts->fuel || insn.code == (CLASS_JMP | JMP_MAY_GOTO);
		if (insn_class(insn) >= CLASS_LDX && insn_class(insn) <= CLASS_STX)
			add_pointer(all, frame, &facts->access);
		if (!call)
			continue;
		frame->shared->may_collect |= call->heap.may_collect;
		if (call->helper)
			add_helper(all, frame, call);
		for_each_callee(callee, call)
			add_callee(frame, callee->shared);
	}
}

void summarise_shared(struct proof *proof)
{
	struct facts *facts = proof->facts;
	const u32 count = facts->shared.count;
	struct frame_facts **const made = facts->shared.at;

	if (!count)
		return;
	facts->shared.at = NULL;
	facts->shared.count = facts->shared.capacity = 0;
	for (u32 depth = facts->frame_count; depth--;) {
		for (u32 i = 0; i < count; i++) {
			if (made[i]->depth != depth)
				continue;
			made[i]->shared->has_loops = variant_of(made[i])->routine->has_loops;
			made[i]->shared->index = facts->shared.count;
			vec_push(&facts->arena, &facts->shared, made[i]);
			summarise(facts, made[i]);
		}
	}
}
