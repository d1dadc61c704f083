/* The limit on an engine's memory, and what it has used. */
#include "engine/operations.h"
#include "runtime/flows/flows.h"

static u64 unit_bytes(const struct unit *unit)
{
	u64 bytes = unit->facts.arena.size + jit_bytes(&unit->code);

	for (u32 i = 0; i < unit->callback_count; i++)
		bytes += jit_bytes(&unit->callbacks[i]);
	return bytes;
}

static u64 code_bytes(const struct engine *engine)
{
	u64 bytes = engine->object.arena.size + unit_bytes(&engine->main) +
		    engine->atlas.arena.size + engine->cover.size;

	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		bytes += unit_bytes(&engine->siblings[i].unit);
	return bytes;
}

static double in_mib(u64 bytes)
{
	return (double)bytes / (1 << 20);
}

/* Until now the budget has only counted, so that a refusal can give the whole account. */
int load_limit_memory(struct engine *engine, struct kelp_error *error)
{
	const u64 limit = engine->options.memory_limit;
	struct instance *instance = engine->instance;
	struct budget *budget = &instance->budget;
	const u64 *parts = budget->parts;

	budget_pay(budget, FOR_CODE, code_bytes(engine));
	if (!limit)
		return 0;
	instance->events.room = budget_event_room(limit);
	if (engine->info.flags & KELP_INFO_EMITS_EVENTS)
		budget_pay(budget, FOR_EVENTS, 2 * instance->events.room);
	/* Like events, fragments get a share: they must not be lost because maps have filled. */
	if (instance->flows)
		budget_pay(budget, FOR_FLOWS,
			   datagrams_confine(&instance->flows->datagrams, limit / 16));
	budget->limit = limit;
	if (budget->total <= limit)
		return 0;
	return error_limit(
		error,
		"%s needs %.1f MiB to start, and the limit on memory is %.0f MiB: "
		"%.1f for maps, %.1f for the heap, %.1f for flows, %.1f for events and %.1f for code",
		engine->object.name, in_mib(budget->total), in_mib(limit), in_mib(parts[FOR_MAPS]),
		in_mib(parts[FOR_HEAP]), in_mib(parts[FOR_FLOWS]), in_mib(parts[FOR_EVENTS]),
		in_mib(parts[FOR_CODE]));
}

int serve_usage(const struct call *call)
{
	const struct instance *instance = call->engine->instance;
	const u64 *parts = instance->budget.parts;
	const bool has_shares = instance->budget.limit;
	const struct kelp_usage usage = {
		.fuel = instance->meter->spent,
		.maps = parts[FOR_MAPS],
		.heap = parts[FOR_HEAP],
		.flows = parts[FOR_FLOWS] + (instance->flows && !has_shares ?
						     datagrams_bytes(&instance->flows->datagrams) :
						     0),
		.events = has_shares ? parts[FOR_EVENTS] : instance->events.capacity,
		.code = parts[FOR_CODE] + tiers_bytes(call->engine),
	};

	return reply_add(call->reply, &usage, sizeof(usage), call->error);
}
