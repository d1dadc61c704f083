/* Which frames are compiled once and called. All others are inlined. */
#include "jit/build/body.h"

/* About what a call costs, with its arguments and the callee's saving of registers. */
enum { MAX_REPEATED_INSNS = 16 };

/* The frame's instructions and those that are inlined in it. @sizes has 0 for a called frame. */
static u32 inlined_size(const struct program *program, const struct frame_facts *frame,
			const u32 *sizes)
{
	const struct function *function = frame->function;
	u32 size = function->count;

	for (u32 pc = function->start; pc < function->start + function->count; pc++) {
		const struct call_facts *call = facts_call_at(program, frame, pc);

		if (!call)
			continue;
		for_each_callee(callee, call)
			size += sizes[callee->shared->index];
	}
	return size;
}

/* In line, each loop carries the callers' slots, and each allocation saves their roots. */
static bool is_worth_calling(const struct shared_facts *shared, u32 size)
{
	return shared->may_collect ||
	       (shared->call_sites > 1 && (shared->has_loops || size > MAX_REPEATED_INSNS));
}

const bool *choose_calls(struct arena *arena, const struct facts *facts, bool calls_all)
{
	bool *is_called = arena_new(arena, bool, facts->shared.count);
	u32 *sizes = arena_new(arena, u32, facts->shared.count);

	for (u32 i = 0; i < facts->shared.count; i++) {
		const struct frame_facts *frame = facts->shared.at[i];
		const u32 size = inlined_size(facts->program, frame, sizes);

		is_called[i] = calls_all || is_worth_calling(frame->shared, size);
		sizes[i] = is_called[i] ? 0 : size;
	}
	return is_called;
}
