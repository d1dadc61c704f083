/*
 * From bytes to a program that is ready to run.
 *
 * No code can be made executable after the first packet. So a program with a
 * program array has every sibling that could go in it compiled now, and a
 * sibling's failure is kept until someone asks for that sibling.
 */
#include <stdlib.h>
#include <string.h>

#include "bytecode/abi/context.h"
#include "bytecode/abi/host_helpers.h"
#include "bytecode/abi/map_kinds.h"
#include "engine/operations.h"
#include "engine/prove.h"
#include "runtime/flows/flows.h"
#include "runtime/frags.h"
#include "runtime/interp.h"
#include "runtime/slices.h"

#define FRAGS_SECTION "xdp.frags"

#if (defined(__x86_64__) && defined(CONFIG_JIT_X86_64)) || \
	(defined(__aarch64__) && defined(CONFIG_JIT_ARM64))
#define HAS_BACK_END true
#else
#define HAS_BACK_END false
#endif

/* run_enter() looks this far into a frame to fill in a socket buffer. */
enum { CONTEXT_REACH = 16 };

int serve_load(const struct call *call)
{
	const struct object_source source = {
		.format = call->args->mode,
		.name = call->name,
		.bytes = call->request->data.bytes,
		.size = call->request->data.size,
		.btf = call->request->keys.bytes,
		.btf_size = call->request->keys.size,
	};

	return object_load_source(&call->engine->object, &source, call->error);
}

int serve_setting(const struct call *call)
{
	const struct span *value = &call->request->data;
	const struct kelp_setting setting =
		call->args->op == REQUEST_PRESET ?
			(struct kelp_setting){ call->name, value->bytes, value->size } :
			(struct kelp_setting){ call->name, NULL, call->args->count };

	return object_apply(&call->engine->object, &setting, call->error);
}

int serve_helper(const struct call *call)
{
	return object_add_helper(&call->engine->object, call->name, call->request->data.bytes,
				 call->error);
}

void load_take_options(const struct call *call)
{
	memcpy(&call->engine->options, call->request->data.bytes, sizeof(call->engine->options));
}

int load_choose_entry(const struct call *call)
{
	struct engine *engine = call->engine;
	const int entry = object_find_entry(&engine->object, call->name, call->error);

	if (entry < 0)
		return entry;
	engine->entry = entry;
	return 0;
}

int load_verify(struct engine *engine, struct verify_options options, struct kelp_error *error)
{
	const int err = link_entry(&engine->object, engine->entry, engine->options.type,
				   &engine->program, error);

	engine->has_frags = !err && engine->program->type == KELP_TYPE_XDP &&
			    strstr(engine->object.entries.at[engine->entry].section, FRAGS_SECTION);
	/* The length that the host promises is then not that of the first buffer. */
	options.has_exact_len =
		engine->options.flags & KELP_EXACT_LEN &&
		!(engine->has_frags && engine->options.exact_len > FIRST_BUFFER_BYTES);
	options.exact_len = engine->options.exact_len;
	options.cpus = engine->options.membership.cpus;
	options.may_guard = engine->options.flags & KELP_GUARD;
	return err ?: verify_linked(engine->program, &options, &engine->main.facts, error);
}

static int resolve_sibling(void *owner, u32 entry, const struct tail_target **target,
			   struct kelp_error *error)
{
	struct engine *engine = owner;
	const struct kelp_error *failure;

	if (!engine->siblings)
		return -EBADF;
	failure = engine->slot_failure = engine->siblings[entry].failure;
	if (failure)
		return error_set(error, failure->kind, failure->code, "%s", failure->message);
	*target = &engine->siblings[entry].target;
	return 0;
}

static bool checks_heap(const struct engine *engine UNUSED)
{
#ifdef CONFIG_SELF_CHECKS
	return true;
#else
	return engine->options.flags & KELP_CHECK_HEAP;
#endif
}

/* Any other program is soon done with a batch, and is the same with KELP_SLICES as without. */
static bool needs_slicer(const struct engine *engine)
{
	const struct facts *facts = &engine->main.facts;

	return engine->options.flags & KELP_SLICES &&
	       (facts->spends_fuel || facts->next_entry || engine->program->is_flow);
}

int load_create_instance(struct engine *engine, struct kelp_error *error)
{
	const struct instance_options options = {
		.type = engine->program->type,
		.fuel = engine->options.fuel,
		.seed = engine->options.seed,
		.heap_limit = engine->options.heap_limit,
		.checks_heap = checks_heap(engine),
		.has_whole_packets = engine->main.facts.packet_reach == KELP_MAX_PACKET,
		.resolve = resolve_sibling,
		.owner = engine,
		.host = engine->host,
		.membership = engine->options.membership.cpus ? &engine->options.membership : NULL,
		.commons = engine->commons,
		.program_name = engine->program->name,
	};
	int err = instance_create(&engine->object, &options, &engine->instance, error) ?:
			  instance_admit(engine->instance, engine->program, error);

	if (!err && needs_slicer(engine))
		err = slices_create(engine->instance, error);
	if (err || !engine->program->is_flow)
		return err;
	return flows_create(engine->instance, &engine->main.facts, engine->options.flow_limit,
			    engine->options.flow_timeout_ms, error);
}

struct jit_options load_jit_options(const struct engine *engine)
{
	return (struct jit_options){
		.flags = engine->options.flags & KELP_NO_LANES ? JIT_NO_LANES : 0,
	};
}

bool load_has_tiers(const struct engine *engine)
{
	return engine->recompiler &&
	       options_allow_tiers(engine->options.flags, engine->options.memory_limit);
}

static int compile_entry(struct engine *engine, const struct facts *facts, struct jit_code *code,
			 enum jit_flags flags, struct kelp_error *error)
{
	struct jit_options options = load_jit_options(engine);

	if (!HAS_BACK_END || engine->options.flags & (KELP_INTERPRET | KELP_COVER))
		return 0;
	options.flags |= flags;
	return jit_compile(facts, engine->instance, &options, code, error) ?: jit_seal(code, error);
}

static int compile_callback(struct engine *engine, struct unit *unit, const struct facts *facts,
			    struct kelp_error *error)
{
	struct jit_code *code =
		reallocarray(unit->callbacks, unit->callback_count + 1, sizeof(*code));
	struct tail_target target = { .facts = facts };
	int err;

	if (!code)
		return error_no_memory(error);
	unit->callbacks = code;
	code += unit->callback_count++;
	*code = (struct jit_code){ 0 };
	err = compile_entry(engine, facts, code, JIT_TAIL_TARGET, error);
	if (err)
		return err;
	target.call = code->tail_call ?: interp_tail_call;
	return timers_add_code(&engine->instance->timers, &target) ? error_no_memory(error) : 0;
}

static int compile(struct engine *engine, struct unit *unit, enum jit_flags flags,
		   struct kelp_error *error)
{
	int err = compile_entry(engine, &unit->facts, &unit->code, flags, error);

	for_each_entry(callback, unit->facts.next_entry) err =
		err ?: compile_callback(engine, unit, callback, error);
	return err;
}

/* A type that the host forced on the program goes for the siblings that were of its type. */
static int check_sibling_type(const struct engine *engine, u32 index, struct kelp_error *error)
{
	const struct entry_point *own = &engine->object.entries.at[engine->entry];
	const struct entry_point *entry = &engine->object.entries.at[index];
	const enum kelp_type type = entry->type;

	if (entry->is_flow)
		return error_input(error, "'%s' is a flow program, which cannot be tail-called",
				   entry->name);
	if (entry == own || (!entry->foreign_type && (type == KELP_TYPE_AUTO || type == own->type ||
						      type == engine->program->type)))
		return 0;
	return error_input(error, "'%s' cannot tail-call '%s', a program of another type",
			   own->name, entry->name);
}

static int build_sibling(struct engine *engine, u32 entry, struct kelp_error *error)
{
	/* The caller may have resized the packet, so no length is promised here. */
	const struct verify_options options = { .may_guard = engine->options.flags & KELP_GUARD,
						.cpus = engine->options.membership.cpus,
						.first_guard = engine->guard_count };
	struct sibling *sibling = &engine->siblings[entry];
	const struct program *program;
	int err;

	err = check_sibling_type(engine, entry, error) ?:
		      link_entry(&engine->object, entry, engine->program->type, &program, error);
	if (err)
		return err;
	err = verify_linked(program, &options, &sibling->unit.facts, error) ?:
		      instance_admit(engine->instance, program, error);
	if (err)
		return err;
	err = compile(engine, &sibling->unit, JIT_TAIL_TARGET, error);
	engine->guard_count += err ? 0 : sibling->unit.facts.guards.count;
	sibling->target.facts = &sibling->unit.facts;
	sibling->target.call = sibling->unit.code.tail_call ?: interp_tail_call;
	return err;
}

static bool has_program_array(const struct program *program)
{
	vec_for_each(index, &program->maps)
		if (map_kind_has(program->object->maps.at[*index].kind, MAP_OF_PROGRAMS))
			return true;
	return false;
}

static int build_siblings(struct engine *engine, struct kelp_error *error)
{
	const u32 count = engine->object.entries.count;
	struct kelp_error failure;

	if (!has_program_array(engine->program))
		return 0;
	engine->guard_count = engine->main.facts.guards.count;
	engine->siblings = calloc(count, sizeof(*engine->siblings));
	if (!engine->siblings)
		return error_no_memory(error);
	for (u32 i = 0; i < count; i++) {
		struct sibling *sibling = &engine->siblings[i];

		if (!build_sibling(engine, i, &failure))
			continue;
		if (failure.kind == KELP_ERROR_SYSTEM)
			return error_set(error, failure.kind, failure.code, "%s", failure.message);
		sibling->failure = malloc(sizeof(failure));
		if (!sibling->failure)
			return error_no_memory(error);
		*sibling->failure = failure;
	}
	return instance_link_programs(engine->instance, error);
}

static void add_facts(struct engine_info *info, const struct facts *facts)
{
	/* A tail call counts as a helper that may do anything, even where the type forbids it. */
	const bool may_write = program_type(info->type)->writes_packet;

	if (may_write && (facts->writes_packet || facts->helper_flags & HELPER_WRITES_PACKET))
		info->flags |= KELP_INFO_WRITES_PACKETS;
	if (may_write && facts->helper_flags & HELPER_MOVES_PACKET)
		info->flags |= KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS;
	if (facts->helper_flags & HELPER_NEEDS_RUN)
		info->flags |= KELP_INFO_EMITS_EVENTS;
	info->packet_reach = MAX(info->packet_reach, facts->packet_reach);
	if (facts->needs_run)
		info->packet_reach = MAX(info->packet_reach, CONTEXT_REACH);
	/* A callback has no packet, but takes time and may send events. */
	if (facts->spends_fuel || facts->next_entry)
		info->flags |= KELP_INFO_SPENDS_FUEL;
}

static struct engine_info describe_engine(const struct engine *engine)
{
	struct engine_info info = { .type = engine->program->type };

	if (engine->main.code.run_batch)
		info.flags |= KELP_INFO_COMPILED;
	if (engine->main.code.has_lanes)
		info.flags |= KELP_INFO_LANES;
	if (engine->program->is_flow) {
		info.flags |= KELP_INFO_FLOWS;
		info.packet_reach = KELP_MAX_PACKET; /* extension headers have no bound */
	}
	add_facts(&info, &engine->main.facts);
	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			add_facts(&info, &engine->siblings[i].unit.facts);
	return info;
}

static bool is_plain(const struct engine *engine)
{
	const struct instance *instance = engine->instance;

	return engine->main.code.run_batch && !engine->program->is_flow && !engine->has_frags &&
	       !instance->timers.code_count && !instance->member && !instance->slicer &&
	       !(engine->options.flags & KELP_COUNT_TRAFFIC);
}

int serve_start(const struct call *call)
{
	struct engine *engine = call->engine;
	struct kelp_error *error = call->error;
	int err;

	load_take_options(call);
	err = load_choose_entry(call) ?: load_verify(engine, (struct verify_options){ 0 }, error);
	if (err)
		return err;
	err = load_create_instance(engine, error) ?: build_siblings(engine, error);
	if (err)
		return err;
	err = compile(engine, &engine->main, load_has_tiers(engine) ? JIT_FIRST_TIER : 0, error) ?:
		      tiers_start(engine, error);
	if (err)
		return err;
	engine->is_plain = is_plain(engine);
	engine_use_code(engine);
	engine->info = describe_engine(engine);
	engine->traffic.outcomes = outcomes_of(engine->info.type);
	return load_start_cover(engine, error)		?:
		       load_limit_memory(engine, error) ?:
		       reply_add(call->reply, &engine->info, sizeof(engine->info), error);
}

int serve_join(const struct call *call)
{
	struct engine *engine = call->engine;
	const int err = instance_join(engine->instance, engine->commons_fd, call->error);

	return err || !engine->siblings ? err :
					  instance_link_programs(engine->instance, call->error);
}
