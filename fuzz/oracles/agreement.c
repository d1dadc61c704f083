/*
 * The Agreement oracle. The interpreter runs packets one at a time, with the
 * Soundness oracle watching, and compiled code must then do just the same. Each
 * engine has its maps, stack and packets at other addresses, so a program that
 * lets an address out is found too.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "bytecode/map_kinds.h"
#include "fuzz/oracles/oracles.h"
#include "fuzz/oracles/packets.h"
#include "fuzz/oracles/soundness.h"
#include "fuzz/text.h"
#include "jit/jit.h"
#include "runtime/flows.h"

enum {
	PASSES = 2, /* one for each side that a packet can have its unmapped page on */
	MAX_ELEMENT_BYTES = 512,
	MAX_ELEMENTS = 64,
	FIRST_KEYS = 3,
	MAX_HEAP_BYTES = 1 << 14,
	/* Only some engines freeze frames, so that must not bring a heap to its limit. */
	FLOW_HEAP_BYTES = 1 << 24,
};

enum batching { WHOLE, SINGLY, IN_PIECES };

struct engine {
	struct trial *trial;
	u32 flags; /* enum jit_flags */
	enum batching batching[PASSES];
	struct soundness *soundness; /* for the interpreter, else NULL */
	struct run *run;
	struct jit_code code, tail_codes[MAX_PROGRAMS];
	struct tail_target targets[MAX_PROGRAMS];
};

/* All that a pass leaves behind, as named numbers. */
#define PACKET_FINDINGS(X) \
	X(verdict)         \
	X(status) X(redirect) X(moved) X(len) X(wire_len) X(headroom) X(tailroom) X(bytes)
#define PASS_FINDINGS(X) X(events) X(maps) X(counters) X(heap)
#define AS_MEMBER(name) u32 name;

struct outcome {
	struct packet_outcome {
		PACKET_FINDINGS(AS_MEMBER)
		bool has_r0;
		u64 r0;
	} packets[PACKET_COUNT];
	PASS_FINDINGS(AS_MEMBER)
};

/* False if the program is past one of the compiler's stated limits. */
static bool compile(struct engine *engine, const struct facts *facts, struct jit_options options,
		    struct jit_code *code)
{
	const u64 start = cost_clock();
	struct kelp_error error;
	const int err = jit_compile(facts, engine->run, &options, code, &error);

	cost_check_compiling(start, facts);
	require(!err || err == -E2BIG || err == -EOPNOTSUPP, "flags %#x: %s", options.flags,
		error.message);
	if (!err && options.target == KELP_TARGET_HOST)
		require(!jit_seal(code, &error), "%s", error.message);
	return !err;
}

static int resolve(void *owner, u32 entry, const struct tail_target **target,
		   struct kelp_error *error UNUSED)
{
	struct engine *engine = owner;
	const struct facts *facts = &engine->trial->facts[MIN(entry, MAX_PROGRAMS - 1)];
	const struct jit_options options = { .flags = engine->flags | JIT_TAIL_TARGET };

	if (entry >= MAX_PROGRAMS || !facts->program || facts->program->type != engine->run->type ||
	    facts->program->is_flow || run_admit(engine->run, facts->program, NULL))
		return -EINVAL;
	*target = &engine->targets[entry];
	if ((*target)->call)
		return 0;
	if (!engine->soundness && !compile(engine, facts, options, &engine->tail_codes[entry]))
		return -EINVAL;
	engine->targets[entry] = (struct tail_target){
		engine->soundness ? soundness_tail_call : engine->tail_codes[entry].tail_call, facts
	};
	return 0;
}

static bool is_small(const struct map *map)
{
	return map && map->def->key_size <= MAX_ELEMENT_BYTES &&
	       map->def->value_size <= MAX_ELEMENT_BYTES;
}

/* Lookups should find something from the first packet on. */
static void fill_maps(struct run *run, struct random random)
{
	for (u32 i = 0; i < run->object->maps.count; i++) {
		struct map *map = run->maps[i];
		u32 key[MAX_ELEMENT_BYTES / sizeof(u32)] = { 0 };
		u8 value[MAX_ELEMENT_BYTES];

		if (!is_small(map) || map->def->is_section ||
		    map_kind(map->def->kind)->content == CONTENT_MAP ||
		    map->def->kind == BPF_MAP_TYPE_PROG_ARRAY)
			continue;
		for (*key = random_below(&random, 2); *key < FIRST_KEYS; ++*key) {
			random_fill(&random, value, map->def->value_size);
			map_host_update(map, key, value, BPF_ANY);
		}
	}
}

/* False if the program cannot run. Stop @engine either way. */
static bool start(struct engine *engine)
{
	const struct trial *trial = engine->trial;
	const struct facts *facts = trial->subject;
	const struct run_options options = {
		.type = facts->program->type,
		.fuel = trial->settings.fuel,
		.seed = trial->settings.seed,
		/* Without checks, compiled code allocates in line, and only the limit collects. */
		.checks_heap = trial->settings.seed / 4 % 3,
		.heap_limit = facts->program->is_flow ?
				      FLOW_HEAP_BYTES :
				      MAX_HEAP_BYTES >> trial->settings.seed % 4 * 2,
		.resolve = resolve,
		.owner = engine,
	};

	if (run_create(&trial->object, &options, &engine->run, NULL) ||
	    run_admit(engine->run, facts->program, NULL) ||
	    (facts->program->is_flow && flows_create(engine->run, facts, 1, 0, NULL)))
		return false;
	fill_maps(engine->run, (struct random){ trial->settings.seed });
	if (engine->soundness)
		soundness_watch(engine->soundness, engine->run, facts, trial->claims);
	if (run_link_programs(engine->run, NULL))
		return false;
	return engine->soundness ||
	       compile(engine, facts, (struct jit_options){ .flags = engine->flags },
		       &engine->code);
}

static void stop(struct engine *engine)
{
	for (u32 i = 0; i < MAX_PROGRAMS; i++)
		jit_release(&engine->tail_codes[i]);
	jit_release(&engine->code);
	run_destroy(engine->run);
}

static u32 digest_maps(struct run *run)
{
	u8 key[MAX_ELEMENT_BYTES], value[MAX_ELEMENT_BYTES];
	u32 digest = 0;

	for (u32 i = 0; i < run->object->maps.count; i++) {
		struct map *map = run->maps[i];
		u64 cursor = 0;

		for (u32 n = 0;
		     n < MAX_ELEMENTS && is_small(map) && !map_host_next(map, &cursor, key, value);
		     n++)
			digest = crc32(crc32(digest + i, key, map->def->key_size), value,
				       map->def->value_size);
	}
	return digest;
}

static u32 digest_heap(const struct run *run)
{
	static _Alignas(u64) u8 image[MAX_HEAP_BYTES];
	struct heap *heap = run->heap;
	const char *fault = heap ? heap_verify(heap, (struct roots){ 0 }) : NULL;

	require(!fault, "heap: %s", fault);
	/* Freezing collects, which changes the order of objects. */
	if (!heap || run->flows)
		return 0;
	heap_collect(heap, (struct roots){ 0 });
	heap_write_image(heap, run->object->classes.count, image);
	return crc32(heap->refused, image, heap_used(heap));
}

static u32 digest_events(struct event_queue *queue)
{
	u32 digest = 0;

	for (const struct event *event; (event = events_peek(queue)); events_pop(queue))
		digest = crc32(digest, (const u8 *)event, sizeof(*event) + event->size);
	return digest;
}

static void run_batches(struct engine *engine, enum batching batching, struct kelp_packet *packets,
			u32 *verdicts, struct outcome *outcome)
{
	static const u8 pieces[] = { 9, 0, 8, 4, 5, 1 };
	struct run *run = engine->run;

	for (u32 first = 0, batch = 0, n; first < PACKET_COUNT; first += n, batch++) {
		n = batching == IN_PIECES ? pieces[batch] : batching == SINGLY ? 1 : PACKET_COUNT;
		run_start_batch(run, packets + first, n);
		if (run->flows)
			run_sleeper(run,
				    &(struct tail_target){ engine->code.tail_call,
							   engine->trial->subject },
				    packets + first, n, verdicts + first);
		else if (engine->soundness)
			interp_run(engine->trial->subject, run, packets + first, n,
				   verdicts + first);
		else
			engine->code.run_batch(packets + first, n, verdicts + first);
		require(verdicts[first + n] == UINT32_MAX, "a verdict is written past the batch");
		if (n && run->type == KELP_TYPE_RAW && !packets[first + n - 1].status) {
			outcome->packets[first + n - 1].has_r0 = true;
			outcome->packets[first + n - 1].r0 = run->result;
		}
	}
}

static void run_pass(struct engine *engine, const struct packet_set *set, u32 pass,
		     struct outcome *outcome)
{
	struct kelp_packet placed[PACKET_COUNT], packets[PACKET_COUNT];
	u32 verdicts[PACKET_COUNT + 1];

	*outcome = (struct outcome){ 0 };
	packets_place(set, !engine->soundness, pass, placed);
	memcpy(packets, placed, sizeof(packets));
	memset(verdicts, 0xff, sizeof(verdicts));
	run_batches(engine, engine->batching[pass], packets, verdicts, outcome);
	for (u32 i = 0; i < PACKET_COUNT; i++) {
		struct packet_outcome *result = &outcome->packets[i];

		result->verdict = verdicts[i];
		result->status = packets[i].status;
		result->redirect = packets[i].redirect;
		result->moved = packets[i].data - placed[i].data;
		result->len = packets[i].len;
		result->wire_len = packets[i].wire_len;
		result->headroom = packets[i].headroom;
		result->tailroom = packets[i].tailroom;
		result->bytes = packet_digest(&placed[i], pass);
	}
	outcome->events = digest_events(&engine->run->events);
	outcome->maps = digest_maps(engine->run);
	outcome->heap = digest_heap(engine->run);
	outcome->counters =
		crc32(0, (const u8 *)&engine->run->counters, sizeof(struct run_counters));
}

static void require_same(const struct engine *engine, const char *what, u32 index, u64 wanted,
			 u64 got)
{
	require(got == wanted,
		"agreement: %s %#" PRIx64 " with JIT flags %#x%s, but %#" PRIx64
		" in the interpreter, at packet %u",
		what, got, engine->flags, engine->code.has_lanes ? " and lanes" : "", wanted,
		index);
}

#define COMPARE(name) require_same(engine, #name, index, wanted->name, got->name);

static void compare_packet(const struct engine *engine, u32 index,
			   const struct packet_outcome *wanted, const struct packet_outcome *got)
{
	PACKET_FINDINGS(COMPARE)
	if (got->has_r0)
		COMPARE(r0)
}

static void compare(const struct engine *engine, u32 pass, const struct outcome *wanted,
		    const struct outcome *got)
{
	const u32 index = (pass + 1) * PACKET_COUNT - 1;

	for (u32 i = 0; i < PACKET_COUNT; i++)
		compare_packet(engine, pass * PACKET_COUNT + i, &wanted->packets[i],
			       &got->packets[i]);
	PASS_FINDINGS(COMPARE)
}

/* Code for the other kind of machine cannot run here, but making it must not fail. */
static void compile_for_others(struct engine *engine)
{
	struct text ir;
	struct jit_code code;
	const struct jit_options options = {
		.flags = engine->flags,
		.target = HOST_TARGET == KELP_TARGET_ARM64 ? KELP_TARGET_X86_64 : KELP_TARGET_ARM64,
		.ir = text_open(&ir),
	};

	compile(engine, engine->trial->subject, options, &code);
	jit_release(&code);
	text_free(&ir);
}

static bool check_compiled(struct trial *trial, const struct packet_set *sets,
			   const struct outcome *wanted)
{
	static const u32 variants[] = {
		JIT_NO_OPTIMISE | JIT_NO_LANES,
		JIT_NO_OPTIMISE | JIT_FORCE_LANES,
		JIT_NO_OPTIMISE | JIT_FAR_BRANCHES,
		JIT_FAR_BRANCHES | JIT_FORCE_LANES,
		JIT_NO_LANES,
		0,
	};
	const u64 seed = trial->settings.seed;
	struct engine engines[] = {
		{ .flags = JIT_FORCE_LANES, .batching = { WHOLE, seed % 2 ? WHOLE : IN_PIECES } },
		{ .flags = variants[seed % ARRAY_SIZE(variants)], .batching = { SINGLY, WHOLE } },
	};
	bool has_lanes = false;

	for (struct engine *engine = engines; engine < engines + ARRAY_SIZE(engines); engine++) {
		struct outcome got;

		engine->trial = trial;
		for (u32 pass = start(engine) ? 0 : PASSES; pass < PASSES; pass++) {
			run_pass(engine, &sets[pass], pass, &got);
			compare(engine, pass, &wanted[pass], &got);
		}
		has_lanes |= engine->code.has_lanes;
		if (engine->code.bytes && seed % 7 == (u64)(engine - engines))
			compile_for_others(engine);
		stop(engine);
	}
	return has_lanes;
}

bool check_agreement(struct trial *trial)
{
	static struct packet_set sets[PASSES];
	static struct soundness soundness;
	struct engine interpreter = { .trial = trial,
				      .batching = { SINGLY, SINGLY },
				      .soundness = &soundness };
	struct random random = { trial->settings.seed };
	struct outcome wanted[PASSES];
	const bool can_run = start(&interpreter);

	for (u32 pass = 0; can_run && pass < PASSES; pass++) {
		packets_make(&sets[pass], trial->subject, &random);
		run_pass(&interpreter, &sets[pass], pass, &wanted[pass]);
	}
	stop(&interpreter);
	return can_run && check_compiled(trial, sets, wanted);
}
