#include "engine/map_changes.h"

#include "bytecode/abi/map_kinds.h"
#include "engine/engine.h"

static void note_helper(struct map_changes *changes, const struct call_facts *call)
{
	for (u32 i = 0; i < ARG_COUNT; i++) {
		const struct pointer_facts *arg = &call->args[i];
		const u32 traits = arg_traits(call->helper->args[i]);

		if (arg->regions & REGION_MAP && call->helper->flags & HELPER_WRITES_MAP)
			changes->elements |= arg->maps;
		if (arg->regions & REGION_MAP_VALUE &&
		    (traits & (ARG_READS | ARG_WRITES)) != ARG_READS)
			changes->values |= arg->maps;
	}
}

/* Leaves out the shared frames that it calls. */
static void note_frame(struct map_changes *changes, const struct program *program,
		       const struct frame_facts *frame)
{
	const struct function *function = frame->function;

	for (u32 pc = function->start; pc < function->start + function->count; pc++) {
		const enum insn_class class = insn_class(program->insns.at[pc]);
		const struct call_facts *call = facts_call_at(program, frame, pc);
		const struct pointer_facts *access = &facts_at(frame, pc)->access;

		if ((class == CLASS_ST || class == CLASS_STX) && access->regions & REGION_MAP_VALUE)
			changes->values |= access->maps;
		if (!call)
			continue;
		if (call->helper)
			note_helper(changes, call);
		for_each_callee(callee, call)
			if (!callee->shared)
				note_frame(changes, program, callee);
	}
}

static void note_program(struct map_changes *changes, const struct facts *program)
{
	for_each_entry(facts, program)
	{
		note_frame(changes, facts->program, facts->entry);
		vec_for_each(frame, &facts->shared)
			note_frame(changes, facts->program, *frame);
	}
}

/* Any map that fits a holder may come to be in it. */
static u64 with_inner_maps(const struct object *object, u64 changed)
{
	u64 maps = changed;

	vec_for_each(holder, &object->maps) {
		if (!holder->inner || !(changed & map_bit(holder - object->maps.at)))
			continue;
		vec_for_each(inner, &object->maps)
			if (map_def_fits(inner, holder->inner))
				maps |= map_bit(inner - object->maps.at);
	}
	return maps;
}

struct map_changes find_map_changes(const struct engine *engine)
{
	struct map_changes changes = { 0 };

	note_program(&changes, &engine->main.facts);
	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			note_program(&changes, &engine->siblings[i].unit.facts);
	changes.values = with_inner_maps(&engine->object, changes.values);
	changes.elements = with_inner_maps(&engine->object, changes.elements);
	return changes;
}
