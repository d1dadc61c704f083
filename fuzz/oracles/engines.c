#include "fuzz/oracles/engines.h"

#include <errno.h>

#include "fuzz/oracles/contents.h"
#include "fuzz/oracles/feedback.h"
#include "fuzz/oracles/soundness.h"
#include "fuzz/text.h"
#include "runtime/flows/flows.h"
#include "runtime/slices.h"

/* Only some engines freeze frames, so that must not bring a heap to its limit. */
enum { FLOW_HEAP_BYTES = 1 << 24 };

/* False if the program is past one of the compiler's stated limits. */
static bool compile(struct engine *engine, const struct facts *facts, struct jit_options options,
		    struct jit_code *code)
{
	const u64 start = cost_clock();
	struct kelp_error error;
	const int err = jit_compile(facts, engine->instance, &options, code, &error);

	cost_check_compiling(start, facts);
	require(!err || err == -E2BIG || err == -EOPNOTSUPP, "flags %#x: %s", options.flags,
		error.message);
	if (!err && options.target == KELP_TARGET_HOST)
		require(!jit_seal(code, &error), "%s", error.message);
	return !err;
}

/* A callback that is past a limit is interpreted. */
static void add_callbacks(struct engine *engine, const struct facts *facts)
{
	const struct jit_options options = { .flags = engine->flags | JIT_TAIL_TARGET };

	for_each_entry(callback, facts->next_entry)
	{
		struct tail_target target = { engine->soundness ? soundness_tail_call :
								  interp_tail_call,
					      callback };
		struct jit_code *code = &engine->callback_codes[engine->callback_count];

		if (!engine->soundness && engine->callback_count < MAX_CALLBACKS &&
		    compile(engine, callback, options, code)) {
			target.call = code->tail_call;
			engine->callback_count++;
		}
		require(!timers_add_code(&engine->instance->timers, &target), "out of memory");
	}
}

static int resolve(void *owner, u32 entry, const struct tail_target **target,
		   struct kelp_error *error UNUSED)
{
	struct engine *engine = owner;
	const struct facts *facts = &engine->trial->facts[MIN(entry, MAX_PROGRAMS - 1)];
	const struct jit_options options = { .flags = engine->flags | JIT_TAIL_TARGET };

	if (entry >= MAX_PROGRAMS || !facts->program ||
	    facts->program->type != engine->instance->type || facts->program->is_flow ||
	    instance_admit(engine->instance, facts->program, NULL))
		return -EINVAL;
	*target = &engine->targets[entry];
	if ((*target)->call)
		return 0;
	if (!engine->soundness && !compile(engine, facts, options, &engine->tail_codes[entry]))
		return -EINVAL;
	add_callbacks(engine, facts);
	engine->targets[entry] = (struct tail_target){
		engine->soundness ? soundness_tail_call : engine->tail_codes[entry].tail_call, facts
	};
	return 0;
}

static bool compile_subject(struct engine *engine, struct jit_options options,
			    struct jit_code *code)
{
	const struct facts *facts = engine->trial->subject;
	struct random random = { engine->trial->settings.seed * 64 + engine->compilations++ };
	bool is_compiled;

	options.flags = engine->flags;
	if (engine->usage)
		feedback_make(&options, facts, engine->instance, engine->usage, &random);
	is_compiled = compile(engine, facts, options, code);
	feedback_release(&options);
	return is_compiled;
}

bool engine_replace_code(struct engine *engine)
{
	jit_release(&engine->code);
	return compile_subject(engine, (struct jit_options){ 0 }, &engine->code);
}

bool engine_start(struct engine *engine)
{
	const struct trial *trial = engine->trial;
	const struct facts *facts = trial->subject;
	struct membership membership = { .cpus = 1, .program = 1 };
	struct instance_options options = {
		.type = facts->program->type,
		.fuel = trial->settings.fuel,
		.seed = trial->settings.seed,
		/* Without checks, compiled code allocates in line, and only the limit collects. */
		.checks_heap = trial->settings.seed / 4 % 3 == 1,
		.heap_limit = facts->program->is_flow ?
				      FLOW_HEAP_BYTES :
				      MAX_HEAP_BYTES >> trial->settings.seed % 4 * 2,
		.resolve = resolve,
		.owner = engine,
	};

	secrets_restart(trial->settings.seed + engine->flags);
	if (trial->settings.seed % 7 == 3) {
		random_fill(&(struct random){ trial->settings.seed + engine->flags },
			    membership.secret, sizeof(membership.secret));
		options.membership = &membership;
		options.commons = engine->commons = commons_create();
	}
	if (instance_create(&trial->object, &options, &engine->instance, NULL) ||
	    instance_admit(engine->instance, facts->program, NULL) ||
	    (facts->program->is_flow && flows_create(engine->instance, facts, 1, 0, NULL)))
		return false;
	/* The interpreter only counts its fuel. */
	if (engine->is_sliced || engine->soundness)
		require(!slices_create(engine->instance, NULL), "out of memory");
	contents_fill(engine->instance, (struct random){ trial->settings.seed });
	if (engine->soundness) {
		soundness_watch(engine->soundness, engine->instance, facts, trial->claims);
		counts_start(&engine->counts, trial, engine->instance);
	}
	add_callbacks(engine, facts);
	if (instance_link_programs(engine->instance, NULL))
		return false;
	return engine->soundness || engine_replace_code(engine);
}

void engine_stop(struct engine *engine)
{
	for (u32 i = 0; i < MAX_PROGRAMS; i++)
		jit_release(&engine->tail_codes[i]);
	for (u32 i = 0; i < engine->callback_count; i++)
		jit_release(&engine->callback_codes[i]);
	jit_release(&engine->code);
	instance_destroy(engine->instance);
	counts_stop(&engine->counts);
	commons_destroy(engine->commons);
}

static void run_packets(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct engine *engine = context;
	const struct facts *facts = engine->trial->subject;
	struct instance *instance = engine->instance;

	if (instance->flows)
		run_sleeper(instance, &(struct tail_target){ engine->code.tail_call, facts },
			    packets, n, verdicts);
	else if (engine->soundness)
		interp_run(facts, instance, packets, n, verdicts);
	else
		require(!engine->code.run_batch(packets, n, verdicts),
			"compiled code has not returned 0");
}

static void run_in_time(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct engine *engine = context;

	if (engine->instance->timers.code_count)
		timers_run(engine->instance, run_packets, engine, packets, n, verdicts);
	else
		run_packets(engine, packets, n, verdicts);
}

/* Slices are from one unit to about a packet's fuel. They grow, so that a trial stays quick. */
static void run_in_slices(struct engine *engine, struct kelp_packet *packets, u32 n, u32 *verdicts)
{
	struct instance *instance = engine->instance;
	struct random random = { engine->trial->settings.seed + instance->batch_end };
	u32 done = 0;

	for (u32 slices = 0; done < n; slices++) {
		const u64 most = BIT(random_below(&random, 12)) + (u64)slices * slices;

		instance->meter->end =
			instance->meter->spent + 1 + (s64)random_below(&random, most);
		run_start_batch(instance, packets + done, n - done);
		slices_run(instance,
			   (struct sliced_batch){ run_in_time, engine, UINT32_MAX, true,
						  packets + done, n - done, verdicts + done });
		while (done < n && packets[done].status != KELP_STATUS_NOT_RUN)
			done++;
		require((atomic_exchange(instance->pause, 0) & PAUSE_FOR_SLICE) || done == n,
			"a slice has ended without a pause");
	}
	instance->meter->end = NO_SLICE;
}

void engine_run_batch(struct engine *engine, struct kelp_packet *packets, u32 n, u32 *verdicts)
{
	if (engine->is_sliced) {
		run_in_slices(engine, packets, n, verdicts);
		return;
	}
	run_start_batch(engine->instance, packets, n);
	run_in_time(engine, packets, n, verdicts);
	if (engine->soundness)
		counts_check(&engine->counts, engine->instance, packets, n, verdicts);
}

void engine_compile_for_others(struct engine *engine)
{
	struct text ir;
	struct jit_code code;
	const struct jit_options options = {
		.target = HOST_TARGET == KELP_TARGET_ARM64 ? KELP_TARGET_X86_64 : KELP_TARGET_ARM64,
		.ir = text_open(&ir),
	};

	compile_subject(engine, options, &code);
	jit_release(&code);
	text_free(&ir);
}
