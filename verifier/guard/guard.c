/*
 * Placing guards. One guard serves all states at its instruction, those that came before it was
 * needed too. So each state is surveyed, and a guard that does not fit them all is refused.
 */
#include "verifier/guard/guard.h"

#include "bytecode/abi/host_helpers.h"
#include "verifier/relations/premise.h"

/* A pointer that the current instruction follows or passes. */
struct use {
	struct access access; /* without a size if the pointer is passed whole */
	u8 size_register;
	u32 least_size;
	bool takes_null; /* with a size of 0 */
};

struct insn_guards *current_guards(struct proof *proof)
{
	struct frame_facts *frame = proof->chain->facts;

	if (!frame->guards)
		frame->guards =
			arena_new(&proof->facts->arena, struct insn_guards, frame->function->count);
	return &frame->guards[proof->pc - frame->function->start];
}

static struct guard_survey *survey_of(struct proof *proof, u32 reg)
{
	struct guard_test **link = &current_guards(proof)->tests;
	struct guard_survey *survey;

	for (; *link; link = &(*link)->next)
		if ((*link)->reg == reg)
			return (struct guard_survey *)*link;
	survey = arena_new(&proof->facts->arena, struct guard_survey, 1);
	survey->guard =
		(struct guard_test){ .reg = (u8)reg, .begin = -UNBOUNDED, .end = UNBOUNDED };
	survey->proved = (struct bounds){ UNBOUNDED, -UNBOUNDED };
	*link = &survey->guard;
	return survey;
}

static void check_fit(struct proof *proof, const struct guard_survey *survey)
{
	const struct guard_test *guard = &survey->guard;
	const bool misfits =
		(guard->tests_base && survey->has_untracked) ||
		(guard->base &&
		 (survey->bases_differ || guard->begin >= guard->end ||
		  !bounds_cover((struct bounds){ guard->begin, guard->end }, survey->proved)));
	/* A function that is called does not know where its callers' frames are. */
	const bool reaches_out = guard->base == BASE_STACK && proof->chain->facts->shared &&
				 guard->target < proof->chain->facts->depth;

	if ((misfits || reaches_out) && !keep_chain_apart(proof))
		REFUSE(proof, GUARDS_DIFFER, .number = guard->reg);
}

static enum guard_base base_of(const struct proof *proof, const struct value *pointer, u32 *target)
{
	*target = 0;
	if (pointer->kind == VALUE_PACKET)
		return value_is_in_this_packet(pointer) ? BASE_PACKET : BASE_NONE;
	if (pointer->kind == VALUE_STACK) {
		*target = pointer->index;
		return BASE_STACK;
	}
	if (pointer->kind == VALUE_ELEMENT && map_of(proof->program, pointer)->is_section) {
		*target = pointer->target;
		return BASE_SECTION;
	}
	return tracked_shape(pointer) ? BASE_TRACKED : BASE_NONE;
}

/* False if no guard can test the bounds of this @use. */
static bool survey_bounds(struct proof *proof, const struct state *state, const struct use *use,
			  struct guard_survey *survey)
{
	const struct value *pointer = &state_frame(state)->at[use->access.reg];
	struct guard_test *guard = &survey->guard;
	u32 target;
	const enum guard_base base = base_of(proof, pointer, &target);
	const s64 limit = base ? region_bounds(proof, state, pointer).max : 0;

	if (!survey->base) {
		survey->base = base;
		survey->limit = limit;
		guard->target = target;
		guard->offset = use->access.offset;
		guard->size_register = use->size_register;
		guard->size = use->least_size;
	}
	survey->bases_differ |= !base || base != survey->base || target != guard->target ||
				limit != survey->limit || use->least_size != guard->size ||
				use->size_register != guard->size_register;
	return base;
}

static bool narrow_register(struct proof *proof, struct state *state, u32 reg, struct bounds to)
{
	struct value *value = &state_frame(state)->at[reg];

	return scalar_clamp(&value->scalar, to.min, to.max) &&
	       (!value->symbol ||
		(spread_to_links(proof, state, value, reg) && spread_to_sums(proof, state, value)));
}

/* What is left of @state once @guard has passed. */
static bool narrow(struct proof *proof, struct state *state, const struct guard_test *guard)
{
	struct value *pointer = &state_frame(state)->at[guard->reg];
	const s64 reach = (s64)guard->offset + guard->size;
	const struct bounds offsets = { guard->begin - guard->offset, guard->end - reach };
	struct bounds sizes = { guard->size, 0 };

	if (offsets.min > offsets.max || !scalar_clamp(&pointer->scalar, offsets.min, offsets.max))
		return false;
	if (guard->base == BASE_PACKET &&
	    !value_assume_gap(pointer, (struct bounds){ -UNBOUNDED, -reach }, &state->length))
		return false;
	if (!narrow_register(proof, state, guard->reg, offsets))
		return false;
	sizes.max = MIN(guard->end - guard->offset - pointer->scalar.wide.smin, MAX_GUARDED_SIZE);
	return guard->size_register == NO_REG ||
	       narrow_register(proof, state, guard->size_register, sizes);
}

/* As far as it is known; an offset or a size with no bound gives an extent with none. */
static bool measure(struct proof *proof, const struct state *state, const struct use *use,
		    struct extent *extent)
{
	const struct value *pointer = &state_frame(state)->at[use->access.reg];
	const bool is_modest = value_is_modest(pointer);

	if (is_modest &&
	    scalar_within(&use->access.size->scalar, use->least_size, MAX_GUARDED_SIZE)) {
		*extent = extent_of(proof, state, &use->access);
		return true;
	}
	*extent = (struct extent){ &use->access, pointer, -UNBOUNDED, UNBOUNDED };
	if (is_modest)
		extent->begin = pointer->scalar.wide.smin + use->access.offset;
	return false;
}

static bool guard_bounds(struct proof *proof, struct state *state, const struct use *use,
			 struct guard_survey *survey)
{
	struct guard_test *guard = &survey->guard;
	char words[VALUE_TEXT_SIZE];
	struct extent extent;
	struct bounds range;

	if (!survey_bounds(proof, state, use, survey))
		return true;
	if (measure(proof, state, use, &extent) && !may_stray(proof, state, &extent)) {
		survey->proved = bounds_join(
			survey->proved,
			(struct bounds){ extent.begin, MIN(extent.end, survey->limit) });
		return true;
	}
	range = plain_range(proof, state, &extent);
	if (range.min >= range.max) {
		/* The checks will refuse it, or see that it is one of several references. */
		survey->bases_differ = true;
		return true;
	}
	if (!guard->base)
		survey->region =
			arena_printf(&proof->facts->arena, "%s",
				     region_in_words(proof->program, extent.pointer, words));
	guard->base = survey->base;
	guard->tests_base |= guard->base == BASE_TRACKED;
	guard->begin = MAX(guard->begin, range.min);
	guard->end = MIN(guard->end, range.max);
	proof->facts->needs_run |= guard->base == BASE_PACKET && guard->begin < 0;
	check_fit(proof, survey);
	return !survey->bases_differ ? narrow(proof, state, guard) : true;
}

static bool guard_use(struct proof *proof, struct state *state, const struct use *use)
{
	struct guard_survey *survey;
	struct value pointer;
	bool passes = true;

	if (!frame_has(state_frame(state), use->access.reg))
		return true;
	pointer = *read_closely(proof, state, use->access.reg);
	survey = survey_of(proof, use->access.reg);
	if (value_is_zero(&pointer) && !use->takes_null) {
		survey->guard.tests_null = true;
		return false;
	}
	survey->shapes |= tracked_shape(&pointer);
	survey->has_untracked |= !tracked_shape(&pointer);
	if (pointer.may_be_null && pointer.kind != VALUE_TAGGED && value_is_pointer(&pointer) &&
	    !use->takes_null && (!pointer.is_displaced || tracked_shape(&pointer))) {
		survey->guard.tests_null = true;
		survey->guard.tests_base |= pointer.is_displaced;
		learn_nullness(proof, state, &pointer, false);
	}
	if (use->access.size && !state_frame(state)->at[use->access.reg].may_be_null)
		passes = guard_bounds(proof, state, use, survey);
	else
		survey->bases_differ = true;
	check_fit(proof, survey);
	return passes;
}

static bool guard_access(struct proof *proof, struct state *state, struct insn insn)
{
	const bool is_load = insn_class(insn) == CLASS_LDX;
	const struct value size = value_constant(insn_bytes(insn));
	const struct use use = {
		.access = { .reg = is_load ? insn.src : insn.dst,
			    .offset = insn.off,
			    .size = &size,
			    .reads = is_load || insn_mode(insn) == MODE_ATOMIC,
			    .writes = !is_load },
		.size_register = NO_REG,
		.least_size = insn_bytes(insn),
	};

	return guard_use(proof, state, &use);
}

static bool guard_buffer(struct proof *proof, struct state *state, const struct helper *helper,
			 u32 reg)
{
	const enum helper_arg arg = helper->args[reg - 1];
	const u32 map = helper_register(helper, ARG_MAP);
	const struct frame *frame = state_frame(state);
	const bool has_map = map && frame_has(frame, map) && frame->at[map].kind == VALUE_MAP;
	struct value size;
	struct use use = {
		.access = { .reg = reg,
			    .size = &size,
			    .reads = arg_traits(arg) & ARG_READS,
			    .writes = arg_traits(arg) & ARG_WRITES,
			    .helper = helper },
		.size_register = NO_REG,
	};

	if (arg_traits(arg) & ARG_SIZED_BY_MAP && !has_map)
		return true;
	if (fixed_buffer_size(helper, has_map ? map_of(proof->program, &frame->at[map]) : NULL, reg,
			      &use.least_size)) {
		size = value_constant(use.least_size);
		return guard_use(proof, state, &use);
	}
	use.size_register = (u8)helper_size_register(helper, reg);
	use.least_size = helper->args[use.size_register - 1] == ARG_SIZE;
	read_closely(proof, state, use.size_register);
	size = *read_number(proof, state, use.size_register, VERB_PASSES);
	use.takes_null = arg_traits(arg) & ARG_MAY_BE_NULL && !size.scalar.wide.umin;
	return guard_use(proof, state, &use);
}

static bool guard_printed(struct proof *proof, struct state *state, const struct helper *helper,
			  u32 reg)
{
	const struct frame *frame = state_frame(state);
	struct value size;
	struct use use = { .access = { .reg = reg, .size = &size, .reads = true, .helper = helper },
			   .size_register = NO_REG };

	if (!frame_has(frame, reg))
		return true;
	if (!value_is_number(&frame->at[reg]) && frame_has(frame, 1))
		use.least_size = least_printed_bytes(proof, state, reg);
	size = value_constant(use.least_size);
	if (use.least_size)
		return guard_use(proof, state, &use);
	survey_of(proof, reg)->bases_differ = true;
	check_fit(proof, survey_of(proof, reg));
	return true;
}

static bool guard_argument(struct proof *proof, struct state *state, const struct helper *helper,
			   u32 reg)
{
	switch (helper->args[reg - 1]) {
	case ARG_CONTEXT:
	case ARG_MAP:
	case ARG_POINTER:
	case ARG_LOCK:
	case ARG_UNLOCK:
	case ARG_TIMER:
	case ARG_ARRAY:
	case ARG_BYTES:
		return guard_use(proof, state, &(const struct use){ .access.reg = reg });
	case ARG_FORMATTED:
		return guard_printed(proof, state, helper, reg);
	default:
		return !(arg_traits(helper->args[reg - 1]) & (ARG_READS | ARG_WRITES)) ||
		       guard_buffer(proof, state, helper, reg);
	}
}

static bool guard_instruction(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct helper *helper = NULL;

	if (insn_class(insn) >= CLASS_LDX && insn_class(insn) <= CLASS_STX)
		return guard_access(proof, state, insn);
	if (insn.code == (CLASS_JMP | JMP_CALL))
		helper = object_helper_called_by(proof->program->object, insn);
	for (u32 reg = 1; helper && reg <= ARG_COUNT; reg++)
		if (!guard_argument(proof, state, helper, reg))
			return false;
	return true;
}

bool step_guards(struct proof *proof, struct state *state)
{
	if (!proof->verifier->bars_guard[proof->pc] && !guard_instruction(proof, state))
		return false;
	track_operand(proof, state);
	return true;
}
