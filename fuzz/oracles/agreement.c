/*
 * The Agreement oracle. The interpreter runs packets one at a time, with the
 * Soundness oracle watching, and compiled code must then do just the same. Each
 * engine has its maps, stack and packets at other addresses, so a program that
 * lets an address out is found too.
 */
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "fuzz/oracles/contents.h"
#include "fuzz/oracles/engines.h"
#include "fuzz/oracles/packets.h"
#include "fuzz/oracles/soundness.h"

enum batching { WHOLE, SINGLY, IN_PIECES };

/* All that a pass leaves behind, as named numbers. */
#define PACKET_FINDINGS(X) \
	X(verdict)         \
	X(status) X(redirect) X(moved) X(len) X(wire_len) X(headroom) X(tailroom) X(bytes)
#define PASS_FINDINGS(X) X(events) X(maps) X(counters) X(heap) X(stops)
#define AS_MEMBER(name) u32 name;

struct outcome {
	struct packet_outcome {
		PACKET_FINDINGS(AS_MEMBER)
		u32 buffer; /* a digest of its rooms too */
		bool has_r0;
		u64 r0;
	} packets[MAX_PACKETS];
	PASS_FINDINGS(AS_MEMBER)
	u64 fuel;
};

/* Some packets run, and before one of them the host changes the maps. */
struct pass {
	enum guard_side side;
	struct usage earlier; /* says which keys are worth changing */
	u32 change_at;
	struct packet_set set;
	struct outcome wanted;
};

static u32 digest_heap(const struct instance *instance)
{
	static _Alignas(u64) u8 image[MAX_HEAP_BYTES];
	struct heap *heap = instance->heap;
	const char *fault = heap ? heap_verify(heap, (struct roots){ 0 }) : NULL;

	require(!fault, "heap: %s", fault);
	/* Freezing collects, which changes the order of objects. */
	if (!heap || instance->flows)
		return 0;
	heap_collect(heap, (struct roots){ 0 });
	heap_write_image(heap, instance->object->classes.count, image);
	return crc32(heap->refused, image, heap_used(heap));
}

static u32 digest_events(struct event_queue *queue)
{
	u32 digest = 0;

	for (const struct event *event; (event = events_peek(queue)); events_pop(queue))
		digest = crc32(digest, (const u8 *)event, sizeof(*event) + event->size);
	return digest;
}

static void run_batch(struct engine *engine, const struct kelp_packet *placed, u32 n,
		      struct packet_outcome *results)
{
	struct kelp_packet *packets = memcpy(guarded_descriptors(n), placed, n * sizeof(*placed));
	u32 *verdicts = memset(guarded_verdicts(n), 0xff, n * sizeof(u32));

	engine_run_batch(engine, packets, n, verdicts);
	for (u32 i = 0; i < n; i++)
		results[i] = (struct packet_outcome){
			.verdict = verdicts[i],
			.status = packets[i].status,
			.redirect = packets[i].redirect,
			.moved = packets[i].data - placed[i].data,
			.len = packets[i].len,
			.wire_len = packets[i].wire_len,
			.headroom = packets[i].headroom,
			.tailroom = packets[i].tailroom,
			.bytes = crc32(0, packets[i].data, packets[i].len),
			.has_r0 = engine->instance->type == KELP_TYPE_RAW && i == n - 1 &&
				  !packets[i].status,
			.r0 = engine->instance->result,
		};
}

static u32 batch_size(enum batching batching, u32 batch)
{
	static const u8 pieces[] = { 9, 0, 8, 4, 5, 1, 33, 16, 64 };

	if (batching == IN_PIECES)
		return pieces[batch % ARRAY_SIZE(pieces)];
	return batching == SINGLY ? 1 : MAX_PACKETS;
}

/* Code that was made with feedback may rely on what the host changes, and so is replaced. */
static bool change_maps(struct engine *engine, const struct pass *pass)
{
	contents_change(engine->instance, &pass->earlier,
			(struct random){ engine->trial->settings.seed });
	return !engine->usage || !pass->earlier.key_count || engine_replace_code(engine);
}

/* False if new code was past a limit. */
static bool run_pass(struct engine *engine, const struct pass *pass, enum batching batching,
		     struct outcome *outcome)
{
	struct kelp_packet placed[MAX_PACKETS];
	struct instance *instance = engine->instance;

	packets_place(&pass->set, !engine->soundness, pass->side, placed);
	for (u32 first = 0, batch = 0, n; first < pass->set.count; first += n, batch++) {
		const u32 end = first < pass->change_at ? pass->change_at : pass->set.count;

		n = MIN(batch_size(batching, batch), end - first);
		if (n && first == pass->change_at && !change_maps(engine, pass))
			return false;
		run_batch(engine, placed + first, n, outcome->packets + first);
	}
	for (u32 i = 0; i < pass->set.count; i++)
		outcome->packets[i].buffer = packet_digest(&placed[i], pass->side);
	outcome->events = digest_events(&instance->events);
	outcome->fuel = instance->meter->spent;
	outcome->maps = contents_digest(instance);
	outcome->heap = digest_heap(instance);
	outcome->counters = crc32(0, (const u8 *)&instance->counters, sizeof(instance->counters));
	outcome->stops = crc32(0, (const u8 *)instance->stops, instance->stop_count * sizeof(u64));
	return true;
}

#define COMPARE(member)                                                                      \
	require(got->member == wanted->member,                                               \
		"agreement: " #member " %#" PRIx64 " with JIT flags %#x%s%s, but %#" PRIx64  \
		" in the interpreter, at packet %u of the pass with the guard %s",           \
		(u64)got->member, engine->flags, engine->code.has_lanes ? " and lanes" : "", \
		engine->usage ? " after feedback" : "", (u64)wanted->member, index,          \
		pass->side == GUARD_AFTER ? "after" : "before");

static void compare_packet(const struct engine *engine, const struct pass *pass, u32 index,
			   const struct packet_outcome *got)
{
	const struct packet_outcome *wanted = &pass->wanted.packets[index];

	PACKET_FINDINGS(COMPARE)
	/* What a program leaves in the rooms of a slice's copy stays there. */
	if (!engine->is_sliced || !(engine->trial->subject->helper_flags & HELPER_MOVES_PACKET))
		COMPARE(buffer)
	if (got->has_r0)
		COMPARE(r0)
}

static bool check_pass(struct engine *engine, const struct pass *pass, enum batching batching)
{
	static struct outcome outcome;
	const struct outcome *wanted = &pass->wanted, *got = &outcome;
	const u32 index = pass->set.count - 1;

	if (!run_pass(engine, pass, batching, &outcome))
		return false;
	for (u32 i = 0; i <= index; i++)
		compare_packet(engine, pass, i, &got->packets[i]);
	PASS_FINDINGS(COMPARE)
	/* Only the engines that freeze flows pay for the collections that this causes. */
	if (engine->is_sliced && !engine->instance->flows)
		COMPARE(fuel)
	return true;
}

/* Returns whether the code had lanes. */
static bool check_compiled(struct engine engine, const struct pass passes[2], enum batching first,
			   enum batching second)
{
	enum { OTHER_MACHINE_EVERY = 7 };
	bool has_lanes = false;

	if (engine_start(&engine) && check_pass(&engine, &passes[0], first) &&
	    check_pass(&engine, &passes[1], second)) {
		has_lanes = engine.code.has_lanes;
		if (!((engine.trial->settings.seed + engine.flags) % OTHER_MACHINE_EVERY))
			engine_compile_for_others(&engine);
	}
	engine_stop(&engine);
	return has_lanes;
}

/* Makes the passes, and has the interpreter say what they must give. False if it cannot run. */
static bool interpret(struct trial *trial, struct pass passes[2], struct usage *usage)
{
	static struct soundness soundness;
	struct engine engine = { .trial = trial, .soundness = &soundness };
	struct random random = { trial->settings.seed };
	const bool can_run = engine_start(&engine);

	if (can_run) {
		passes[0].side = random_percent(&random, 50) ? GUARD_AFTER : GUARD_BEFORE;
		packets_make(&passes[0].set, trial->subject, &random);
		run_pass(&engine, &passes[0], SINGLY, &passes[0].wanted);
		passes[1].side = passes[0].side == GUARD_AFTER ? GUARD_BEFORE : GUARD_AFTER;
		passes[1].earlier = soundness.usage;
		packets_make_repeats(&passes[1].set, &passes[0].set, trial->subject, &random);
		passes[1].change_at = random_percent(&random, 30) ?
					      random_below(&random, passes[1].set.count) :
					      0;
		run_pass(&engine, &passes[1], SINGLY, &passes[1].wanted);
		*usage = soundness.usage;
	}
	engine_stop(&engine);
	return can_run;
}

/* Each gets another profile. Short programs are quick, and lanes get furthest in them. */
static u32 feedback_rounds(const struct trial *trial, const struct usage *usage,
			   struct random *random)
{
	enum { SHORT_PROGRAM = 160 };

	if (!(usage->traits & BIT(TRAIT_MAPS)) && !usage->changed_maps)
		return random_percent(random, 20);
	return trial->subject->program->insns.count <= SHORT_PROGRAM ? 4 : 1;
}

u32 check_agreement(struct trial *trial)
{
	static const u32 variants[] = {
		JIT_NO_OPTIMISE | JIT_NO_LANES,
		JIT_NO_OPTIMISE | JIT_FORCE_LANES,
		JIT_NO_OPTIMISE | JIT_FAR_BRANCHES | JIT_FORCE_CALLS,
		JIT_FAR_BRANCHES | JIT_FORCE_LANES,
		JIT_NO_LANES,
		0,
		0,
		0,
	};
	static struct pass passes[2];
	struct random random = { ~trial->settings.seed };
	const enum batching second = random_percent(&random, 50) ? WHOLE : IN_PIECES;
	struct usage usage;
	u32 traits;

	if (!interpret(trial, passes, &usage))
		return 0;
	traits = usage.traits;
	/* Just enough fuel, or just too little, shows a check that is dropped or misplaced. */
	if (usage.most_fuel > 1 && random_percent(&random, 20)) {
		trial->settings.fuel = usage.most_fuel - random_percent(&random, 70);
		interpret(trial, passes, &usage);
	}
	if (check_compiled(
		    (struct engine){ .trial = trial, .flags = JIT_FORCE_LANES | JIT_FORCE_CALLS },
		    passes, WHOLE, second))
		traits |= BIT(TRAIT_LANES);
	for (u32 i = feedback_rounds(trial, &usage, &random); i; i--)
		check_compiled((struct engine){ .trial = trial,
						.flags = JIT_FORCE_LANES,
						.usage = &usage,
						.compilations = 4 * i },
			       passes, WHOLE, second);
	check_compiled((struct engine){ .trial = trial, .flags = random_pick(&random, variants) },
		       passes, SINGLY, WHOLE);
	if (usage.most_fuel && random_percent(&random, 40))
		check_compiled(
			(struct engine){ .trial = trial,
					 .flags = random_percent(&random, 50) ? JIT_FORCE_CALLS : 0,
					 .is_sliced = true },
			passes, second, WHOLE);
	return traits;
}
