/* The compiler's driver: the order of the passes. */
#include "jit/jit.h"

#include <unistd.h>

#include "base/error.h"
#include "jit/backend/backend.h"
#include "jit/build/body.h"
#include "jit/image.h"
#include "jit/lanes/lanes.h"
#include "jit/opt/opt.h"
#include "jit/rules/rules.h"

enum {
	/* Tail calls nest, so 34 of these must fit a thread's stack with ease. */
	MAX_NATIVE_FRAME = 64 << 10,
	FUNCTION_ALIGNMENT = 64,
	CALLEE_ALIGNMENT = 16,
	KNOWN_ROUNDS = 4, /* each folds the loads whose addresses the last one has made constant */
};

struct compilation {
	struct arena arena;
	struct arena scratch; /* for one function at a time */
	struct subject subject;
	const struct jit_options *options;
	struct jit_code *code; /* being made */
	struct rule_effort rule_effort;
	struct target target;
	struct emitter emitter;
	u32 batch_entry, resume_entry; /* labels; the second is 0 if there is none */
	struct tile_recipe *recipe;
	u32 largest_frames[MAX_FRAMES]; /* native ones, by depth */
	struct kelp_error *error;
};

static int find_target(struct compilation *c)
{
	enum kelp_target wanted = c->options->target;

	if (wanted == KELP_TARGET_HOST)
		wanted = HOST_TARGET;
#ifdef CONFIG_JIT_X86_64
	if (wanted == KELP_TARGET_X86_64) {
		c->target = x86_64_target();
		return 0;
	}
#endif
#ifdef CONFIG_JIT_ARM64
	if (wanted == KELP_TARGET_ARM64) {
		c->target = arm64_target();
		return 0;
	}
#endif
	return error_unsupported(c->error, "this build has no %s back end",
				 wanted == KELP_TARGET_ARM64 ? "ARM64" : "x86-64");
}

static void check_after(struct compilation *c, const struct ir *ir UNUSED, const char *pass UNUSED)
{
	if (c->options->is_cancelled && *c->options->is_cancelled)
		arena_fail(&c->arena, -ECANCELED);
#ifdef CONFIG_SELF_CHECKS
	const char *fault = ir_check(ir);

	if (fault)
		arena_fail(&c->arena, error_set(c->error, KELP_ERROR_SYSTEM, -ENOTRECOVERABLE,
						"compiler fault after %s: %s", pass, fault));
#endif
}

static void clean_up(struct compilation *c, struct ir *body, const char *pass)
{
	check_after(c, body, pass);
	optimise(body);
	merge_equal_edges(body);
	check_after(c, body, "optimising");
}

static void make_body(struct compilation *c, struct ir *body)
{
	const bool whole_result =
		c->subject.is_tail_target || c->subject.facts->program->type == KELP_TYPE_RAW;
	u64 fuel_per_round;
	bool changed;

	ir_init(body, &c->scratch, c->target.vector_bytes, !(c->options->flags & JIT_NO_OPTIMISE));
	fuel_per_round = build_body(body, &c->subject);
	if (!body->folds)
		return;
	clean_up(c, body, "building");
	for (int round = 0; round < KNOWN_ROUNDS && fold_known_loads(body, &c->subject); round++)
		clean_up(c, body, "folding known loads");
	changed = narrow_values(body, whole_result);
	changed |= merge_bounds_checks(body);
	if (fuel_per_round && fuel_for_pause_checks(c->subject.instance) > 0)
		changed |= drop_pause_checks(body, DEFAULT_FUEL / fuel_per_round);
	if (fuel_per_round)
		changed |= drop_fuel_checks(body,
					    (u64)c->subject.instance->fuel_budget / fuel_per_round);
	if (changed)
		clean_up(c, body, "narrowing and dropping checks");
	if (!(c->options->flags & JIT_FIRST_TIER) &&
	    skip_idle_rounds(body, &c->subject, &c->rule_effort))
		clean_up(c, body, "skipping idle rounds");
	if (convert_chains_to_sets(body, c->subject.tables))
		clean_up(c, body, "making sets");
}

static bool may_use_vectors(const struct compilation *c UNUSED)
{
#ifdef CONFIG_LANES
	return c->target.has_vectors && !(c->options->flags & JIT_NO_LANES);
#else
	return false;
#endif
}

/* A function, from its IR to its place in the code. */
struct routine {
	struct ir ir;
	struct frame frame;
	u32 label;
};

static void print(const struct compilation *c, const struct ir *ir, const char *title)
{
	if (c->options->ir)
		ir_print(ir, title, c->options->ir);
}

/* Returns whether the frame is within the limit. */
static bool allocate(struct compilation *c, struct routine *routine, const char *title)
{
	print(c, &routine->ir, title);
	select_operands(&routine->ir, &c->target);
	check_after(c, &routine->ir, "selecting operands");
	routine->frame = allocate_registers(&routine->ir, &c->target);
	return routine->frame.size <= MAX_NATIVE_FRAME;
}

/* These passes trade work for fewer branches, which lanes do not have. */
static void make_scalar(struct compilation *c, struct ir *body, const char *title)
{
	bool changed = lower_to_scalar_code(body);

	changed |= body->folds && convert_branches_to_selects(body);
	if (changed)
		clean_up(c, body, "lowering and making selects");
	if (body->folds && unroll_loops(body, may_use_vectors(c)))
		clean_up(c, body, "unrolling");
	if (body->folds)
		mark_cold_blocks(body);
	print(c, body, title);
}

static void tidy_function(struct compilation *c, struct ir *ir)
{
	remove_dead_nodes(ir);
	simplify_control_flow(ir);
	check_after(c, ir, "making the loop over packets");
}

/* The functions of a program that has lanes. */
struct lanes_routines {
	struct lanes_plan plan;
	struct routine batch, rest;
};

static bool may_have_lanes(const struct compilation *c)
{
	const struct facts *facts = c->subject.facts;

	return may_use_vectors(c) && !c->subject.is_tail_target && !facts->shared.count &&
	       !facts->guards.count && !(facts->helper_flags & HELPER_USES_HEAP) &&
	       !c->subject.instance->slicer;
}

static bool make_lanes(struct compilation *c, struct lanes_routines *lanes, const struct ir *body)
{
	struct lanes_plan *plan = &lanes->plan;
	struct ir *ir = &lanes->batch.ir;

	build_group(ir, plan, &c->subject);
	check_after(c, ir, "making lanes");
	if (!(c->options->flags & JIT_FORCE_LANES) && !lanes_pay_off(ir, plan->front))
		return false;
	if (plan->front != body)
		print(c, plan->front, "front");
	wrap_group(ir, plan, &c->subject);
	check_after(c, ir, "making stages");
	return true;
}

static bool is_small_enough(const struct compilation *c, const struct ir *body)
{
	return c->options->flags & JIT_FORCE_LANES || !is_too_large_for_lanes(body);
}

static bool make_plain_lanes(struct compilation *c, struct lanes_routines *lanes, struct ir *body)
{
	lanes->plan.front = body;
	return is_small_enough(c, body) && make_lanes(c, lanes, body);
}

/* A compiled expression has a function for the few packets that need its loops. */
static bool make_lanes_without_calls(struct compilation *c, struct lanes_routines *lanes)
{
	struct ir *body = arena_new(&c->scratch, struct ir, 1);

	if (c->subject.facts->program->functions.count < 2)
		return false;
	c->subject.leaves_calls = true;
	make_body(c, body);
	return c->subject.leaves_calls =
		       is_plain(body, &c->subject) && make_plain_lanes(c, lanes, body);
}

static bool make_split_lanes(struct compilation *c, struct lanes_routines *lanes,
			     const struct ir *body)
{
	struct lanes_plan *plan = &lanes->plan;

	if (!body->folds || !is_small_enough(c, body) || !split_body(plan, body, &c->subject))
		return false;
	clean_up(c, plan->front, "making the front");
	if (!make_lanes(c, lanes, body))
		return false;
	if (!plan->rest)
		return true;
	clean_up(c, plan->rest, "making the rest");
	make_scalar(c, plan->rest, "rest");
	wrap_rest(plan->rest, &c->subject);
	tidy_function(c, plan->rest);
	lanes->rest.ir = *plan->rest;
	return true;
}

/* A plain body gains nothing from feedback, and an expression gets none. */
static bool try_lanes(struct compilation *c, struct lanes_routines *lanes, struct ir *body)
{
	const bool is_expression = c->subject.facts->program->object->format == FORMAT_COMPILED;

	c->code->wants_feedback = !is_expression && c->subject.facts->program->maps.count;
	if (!may_have_lanes(c))
		return false;
	if (is_plain(body, &c->subject)) {
		c->code->wants_feedback = c->options->feedback.insns;
		return make_plain_lanes(c, lanes, body);
	}
	if (is_expression)
		return make_lanes_without_calls(c, lanes);
	c->code->wants_feedback = true;
	return !(c->options->flags & JIT_FIRST_TIER) && make_split_lanes(c, lanes, body);
}

static void emit(struct emitter *e, const struct routine *routine)
{
	e->frame = routine->frame;
	code_bind(&e->code, routine->label);
	emit_function(e, &routine->ir);
}

/* The functions of a chain of calls all differ in depth, and share the limit. */
static int allocate_scalar(struct compilation *c, struct routine *routine, const char *title)
{
	const struct facts *facts = c->subject.facts;
	const u32 limit =
		MAX_NATIVE_FRAME + facts->frame_count * (facts->frame_stride - FRAME_SIZE);
	u32 *largest = &c->largest_frames[c->subject.frame->depth], total = 0;

	make_scalar(c, &routine->ir, "body");
	c->code->heeds_pauses |=
		wrap_body(&routine->ir, &c->subject, is_too_large_for_lanes(&routine->ir));
	tidy_function(c, &routine->ir);
	allocate(c, routine, title);
	*largest = MAX(*largest, routine->frame.size);
	for (u32 depth = 0; depth < MAX_FRAMES; depth++)
		total += c->largest_frames[depth];
	if (total > limit)
		return error_limit(c->error,
				   "the program needs %u bytes of native stack; the limit is %u",
				   total, limit);
	return 0;
}

static u32 emit_aligned(struct compilation *c, struct routine *routine)
{
	routine->label = code_label(&c->emitter.code);
	code_align(&c->emitter.code, FUNCTION_ALIGNMENT, c->target.pad_with_traps);
	emit(&c->emitter, routine);
	return routine->label;
}

static int compile_entry(void *compilation)
{
	struct compilation *c = compilation;
	struct emitter *e = &c->emitter;
	struct lanes_routines lanes = { .plan = EMPTY_PLAN };
	struct routine scalar;
	bool has_lanes;
	int err;

	make_body(c, &scalar.ir);
	has_lanes = try_lanes(c, &lanes, &scalar.ir);
	err = allocate_scalar(c, &scalar, "scalar");
	if (err)
		return err;
	c->code->has_lanes = has_lanes && allocate(c, &lanes.batch, "lanes") &&
			     (!lanes.plan.rest || allocate(c, &lanes.rest, "resume"));
	c->batch_entry = e->scalar_entry = scalar.label = code_label(&e->code);
	emit(e, &scalar);
	if (!c->code->has_lanes)
		return 0;
	c->batch_entry = emit_aligned(c, &lanes.batch);
	c->recipe = lanes.plan.recipe;
	if (lanes.plan.rest)
		c->resume_entry = emit_aligned(c, &lanes.rest);
	return 0;
}

static void complete_recipe(const struct compilation *c)
{
	const uintptr_t start = (uintptr_t)c->code->bytes;

	c->recipe->run_scalar = (batch_fn *)start;
	if (c->resume_entry)
		c->recipe->resume = (void (*)(struct tile_state *))(
			start + code_address(&c->emitter.code, c->resume_entry));
}

static int compile_callee(void *compilation)
{
	struct compilation *c = compilation;
	const u32 index = c->subject.frame->shared->index;
	struct routine callee = { .label = c->emitter.first_frame_entry + index };
	int err;

	make_body(c, &callee.ir);
	err = allocate_scalar(c, &callee, arena_printf(&c->scratch, "frame %u", index));
	if (err)
		return err;
	code_align(&c->emitter.code, CALLEE_ALIGNMENT, c->target.pad_with_traps);
	emit(&c->emitter, &callee);
	return 0;
}

static int compile_function(struct compilation *c, int (*job)(void *))
{
	const int err = arena_try(&c->scratch, job, c, c->error);

	arena_release(&c->scratch);
	return err;
}

static int compile(void *compilation)
{
	struct compilation *c = compilation;
	const struct facts *facts = c->subject.facts;
	struct emitter *e = &c->emitter;
	int err;

	e->target = &c->target;
	e->code.arena = &c->arena;
	e->code.pool_alignment = (u32)getpagesize();
	e->code.force_far = c->options->flags & JIT_FAR_BRANCHES;
	e->first_frame_entry = e->code.labels.count;
	for (u32 i = 0; i < facts->shared.count; i++)
		code_label(&e->code);
	c->subject.is_called = choose_calls(&c->arena, facts, c->options->flags & JIT_FORCE_CALLS);
	err = compile_function(c, compile_entry);
	c->subject.is_tail_target = true;
	for (u32 i = 0; !err && i < facts->shared.count; i++) {
		c->subject.frame = facts->shared.at[i];
		if (c->subject.is_called[i])
			err = compile_function(c, compile_callee);
	}
	err = err ?: image_write(c->code, e, c->batch_entry, c->error);
	if (!err && c->recipe)
		complete_recipe(c);
	return err;
}

int jit_compile(const struct facts *facts, struct instance *instance,
		const struct jit_options *options, struct jit_code *code, struct kelp_error *error)
{
	struct compilation c = {
		.subject = { .facts = facts,
			     .instance = instance,
			     .tables = &code->tables,
			     .feedback = options->feedback,
			     .relies_on = options->relies_on,
			     .is_tail_target =
				     options->flags & JIT_TAIL_TARGET || facts->program->is_flow,
			     .frame = facts->entry },
		.options = options,
		.code = code,
		.rule_effort.is_forced = options->flags & JIT_FORCE_LANES,
		.error = error,
	};
	int err;

	*code = (struct jit_code){ .tables.space = options->space };
	err = find_target(&c);
	if (!err)
		err = arena_try(&c.arena, compile, &c, error);
	arena_release(&c.scratch);
	arena_release(&c.arena);
	if (err)
		jit_release(code);
	return err;
}
