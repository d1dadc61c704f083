/* When to sample, to compile, and to put code in or take it out. */
#include <stdlib.h>
#include <string.h>

#include "engine/operations.h"

#define NEVER UINT64_MAX

enum { TICK = 1 << 12, POLL = 2 }; /* in packets, and in ticks as all that follow */

/* Without a second tier, a handle waits about as long as compiling one would take, and orders it.
 */
enum { LEAST_WAIT = 4, INSNS_PER_TICK = 64 };

/*
 * With one it rests, and takes a sample whose bursts are a tick apart. A sampled packet is as slow
 * as a hundred compiled ones, so the first costs a twentieth of the time so far and the rest less.
 */
enum { LEAST_REST = 512, MOST_REST = 8192 };

/* A map that changed in the run must have been left alone for so many ticks, and four times as many
 * for each strike. */
enum { QUIET = 64, MOST_STRIKES = 6 };

enum { MOST_FAILURES = 3 };

static u64 now(const struct engine *engine)
{
	return engine->instance->batch_end;
}

static void enter(struct engine *engine, enum tier_phase phase, u64 ticks)
{
	struct tiers *tiers = &engine->tiers;

	tiers->phase = phase;
	tiers->due = phase == PHASE_OVER ? NEVER : now(engine) + ticks * tiers->tick;
	tiers->sampler.left = 0;
}

static void rest(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;

	enter(engine, tiers->failures < MOST_FAILURES ? PHASE_RESTING : PHASE_OVER, tiers->rest);
	tiers->rest = MIN(2 * tiers->rest, MOST_REST);
}

static void wait_to_order(struct engine *engine)
{
	engine->tiers.rest = LEAST_REST;
	enter(engine, PHASE_RESTING, LEAST_WAIT + engine->program->insns.count / INSNS_PER_TICK);
}

static void fail(struct engine *engine)
{
	engine->tiers.failures++;
	rest(engine);
}

static u32 add_ways(struct way *ways, u32 count, const struct jit_code *code)
{
	if (code->has_lanes)
		ways[count++] = (struct way){ code, true };
	ways[count] = (struct way){ code, false };
	return count + 1;
}

/* The likeliest to be the fastest comes first. */
static void list_ways(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;
	const u32 count = tiers->has_second ? add_ways(tiers->ways, 0, &tiers->second) : 0;

	tiers->chooser = chooser_start(add_ways(tiers->ways, count, &engine->main.code),
				       tiers->has_second, now(engine));
}

int tiers_start(struct engine *engine, struct kelp_error *error)
{
	struct tiers *tiers = &engine->tiers;

	*tiers = (struct tiers){ .due = NEVER, .tick = TICK };
	if (!engine->main.code.bytes)
		return 0;
	list_ways(engine);
	if (!load_has_tiers(engine) || !engine->main.code.wants_feedback)
		return 0;
	tiers->histories = calloc(engine->object.maps.count + 1, sizeof(*tiers->histories));
	if (!tiers->histories)
		return error_no_memory(error);
	wait_to_order(engine);
	return 0;
}

static void begin_sample(struct engine *engine, u32 mean_gap)
{
	enter(engine, PHASE_SAMPLING, 0);
	if (!sampler_begin(&engine->tiers.sampler, engine->program, now(engine), mean_gap))
		fail(engine);
}

static bool has_settled(const struct engine *engine, const struct host_map *map)
{
	const struct map_history *history = &engine->tiers.histories[map->index];

	return !history->changed_at ||
	       now(engine) - history->changed_at >= (u64)engine->tiers.tick * QUIET
							    << 2 * history->strikes;
}

static bool can_be_known(const struct engine *engine, const struct host_map *map)
{
	struct map *contents = engine->instance->maps[map->index];

	return map->size || !contents->ops->next(contents, &(struct map_walk){ 0 });
}

static bool may_know_more(const struct engine *engine)
{
	const struct tiers *tiers = &engine->tiers;

	vec_for_each(map, &tiers->host_maps)
		if (!tiers->histories[map->index].is_ordered && has_settled(engine, map) &&
		    can_be_known(engine, map))
			return true;
	return false;
}

static void write_order(struct engine *engine, bool waits_for_maps)
{
	struct tiers *tiers = &engine->tiers;
	struct code_order *order = tiers->order;

	order->has_profile = tiers->sampler.insns != NULL;
	if (order->has_profile)
		memcpy(order->insns, tiers->sampler.insns,
		       engine->program->insns.count * sizeof(*order->insns));
	vec_for_each(map, &tiers->host_maps) {
		const bool is_known =
			(!waits_for_maps || has_settled(engine, map)) && can_be_known(engine, map);

		order->is_known[map - tiers->host_maps.at] = is_known;
		tiers->histories[map->index].is_ordered = is_known;
		if (is_known && map->size)
			memcpy((u8 *)order + order_copy_offset(engine->program, map),
			       engine->instance->maps[map->index]->values, map->size);
	}
}

static bool has_room_for_order(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;

	if (!tiers->order && (tiers->host_maps.at || find_host_maps(engine, &tiers->host_maps)))
		tiers->order = calloc(1, order_size(engine->program, tiers->host_maps.bytes));
	return tiers->order;
}

static void place_order(struct engine *engine, bool waits_for_maps)
{
	if (!has_room_for_order(engine)) {
		fail(engine);
		return;
	}
	write_order(engine, waits_for_maps);
	if (engine->recompiler->start(engine->recompiler, engine, engine->tiers.order))
		fail(engine);
	else
		enter(engine, PHASE_COMPILING, POLL);
}

static void review_sample(struct engine *engine)
{
	const struct tiers *tiers = &engine->tiers;

	if (!tiers->has_second || tiers->failures ||
	    sampler_has_strayed(&tiers->sampler, tiers->order->insns) || may_know_more(engine))
		place_order(engine, true);
	else
		rest(engine);
}

static void strike(struct map_history *history)
{
	history->strikes = MIN(history->strikes + 1, MOST_STRIKES);
}

/* Strikes each map that the @product relies on and that has changed since its order. */
static bool is_stale(struct tiers *tiers, const struct product *product)
{
	bool found = false;

	vec_for_each(map, &tiers->host_maps) {
		struct map_history *history = &tiers->histories[map->index];

		if (product->relies_on[map->index] && !history->is_ordered) {
			strike(history);
			found = true;
		}
	}
	return found;
}

static void install(struct engine *engine, const struct product *product)
{
	struct tiers *tiers = &engine->tiers;

	jit_release(&tiers->second);
	tiers->second = product->code;
	jit_adopt(&tiers->second);
	tiers->has_second = true;
	tiers->failures = 0;
	tiers->replacements++;
	vec_for_each(map, &tiers->host_maps)
		tiers->histories[map->index].is_relied_on = product->relies_on[map->index];
	list_ways(engine);
	rest(engine);
}

static void collect(struct engine *engine, bool waits)
{
	struct product *product = engine->recompiler->collect(engine->recompiler, waits);

	if (!product) {
		enter(engine, PHASE_COMPILING, POLL);
	} else if (product->err && product->err != -ECANCELED) {
		fail(engine);
	} else if (product->err || is_stale(&engine->tiers, product)) {
		jit_release(&product->code);
		wait_to_order(engine);
	} else {
		install(engine, product);
	}
}

void tiers_attend(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;

	if (!tiers->has_second)
		jit_release(&tiers->second);
	if (tiers->phase == PHASE_RESTING && !tiers->has_second)
		place_order(engine, true);
	else if (tiers->phase == PHASE_RESTING)
		begin_sample(engine, tiers->tick);
	else if (tiers->phase == PHASE_SAMPLING && !tiers->sampler.left)
		review_sample(engine);
	else if (tiers->phase == PHASE_COMPILING)
		collect(engine, false);
}

static void retire(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;

	tiers->has_second = false;
	tiers->retirements++;
	list_ways(engine);
	if (tiers->phase == PHASE_RESTING)
		wait_to_order(engine);
	engine_use_code(engine);
}

static void note_change(struct engine *engine, struct map_history *history)
{
	history->changed_at = now(engine);
	history->is_ordered = false;
	if (engine->tiers.has_second && history->is_relied_on) {
		strike(history);
		retire(engine);
	}
}

void tiers_note_change(struct engine *engine, u32 map)
{
	struct map_history *histories = engine->tiers.histories;
	const u32 count = histories ? engine->object.maps.count : 0;

	if (map < count)
		note_change(engine, &histories[map]);
	if (map != EVERY_MAP)
		return;
	tiers_interrupt(engine);
	for (u32 i = 0; i < count; i++)
		note_change(engine, &histories[i]);
}

void tiers_interrupt(struct engine *engine)
{
	if (engine->tiers.phase == PHASE_COMPILING)
		engine->recompiler->interrupt(engine->recompiler);
}

static void hurry(struct engine *engine, u32 steps)
{
	struct tiers *tiers = &engine->tiers;

	if (steps & KELP_TUNE_COMPILE && tiers->phase != PHASE_COMPILING)
		place_order(engine, false);
	if (steps & (KELP_TUNE_WAIT | KELP_TUNE_SAMPLE) && tiers->phase == PHASE_COMPILING)
		collect(engine, true);
	if (steps & KELP_TUNE_SAMPLE && tiers->phase != PHASE_COMPILING)
		begin_sample(engine, 0);
	engine_use_code(engine);
}

static struct kelp_tier describe(const struct tiers *tiers)
{
	struct kelp_tier tier = {
		.tier = tiers->has_second ? 2 : !!tiers->chooser.ways,
		.flags = (tiers->phase != PHASE_OVER ? KELP_TIER_FOLLOWS : 0) |
			 (tiers->sampler.left ? KELP_TIER_SAMPLING : 0) |
			 (tiers->phase == PHASE_COMPILING ? KELP_TIER_COMPILING : 0),
		.replacements = tiers->replacements,
		.retirements = tiers->retirements,
	};

	if (tiers->ways[0].in_lanes)
		tier.flags |= KELP_TIER_HAS_LANES;
	if (tiers->ways[tiers->chooser.holder].in_lanes)
		tier.flags |= KELP_TIER_IN_LANES;
	if (tiers->has_second && tiers_holder(tiers) != &tiers->second)
		tier.flags |= KELP_TIER_OUTRUN;
	for (u32 i = 0; tiers->has_second && i < tiers->host_maps.count; i++)
		tier.constant_maps += tiers->histories[tiers->host_maps.at[i].index].is_relied_on;
	return tier;
}

int serve_tune(const struct call *call)
{
	struct engine *engine = call->engine;
	struct kelp_tier tier;

	if (engine->tiers.histories && !engine->instance->is_frozen)
		hurry(engine, call->args->mode);
	tier = describe(&engine->tiers);
	return reply_add(call->reply, &tier, sizeof(tier), call->error);
}

u64 tiers_bytes(const struct engine *engine)
{
	const struct tiers *tiers = &engine->tiers;

	return jit_bytes(&tiers->second) +
	       (tiers->sampler.insns ? engine->program->insns.count * sizeof(struct insn_profile) :
				       0) +
	       (tiers->order ? order_size(engine->program, tiers->host_maps.bytes) : 0);
}

void tiers_release(struct engine *engine)
{
	struct tiers *tiers = &engine->tiers;

	tiers_interrupt(engine);
	if (tiers->phase == PHASE_COMPILING) {
		struct product *product = engine->recompiler->collect(engine->recompiler, false);

		if (product)
			jit_release(&product->code);
	}
	jit_release(&tiers->second);
	sampler_release(&tiers->sampler);
	free(tiers->order);
	free(tiers->host_maps.at);
	free(tiers->histories);
}
