/* How a run uses its crew: whether programs go in step, and when more CPUs are worth their cost. */
#include <errno.h>

#include "base/clock.h"
#include "cli/report.h"
#include "cli/run/replay.h"

/* Dealing a packet out takes about as long as a cheap program does. */
enum { TRIAL_NS = 10 * NS_PER_MS, WORTH_SPREADING_NS = 150 };

static bool have_state_in_common(struct kelp *one, struct kelp *other)
{
	struct kelp_item item;

	for (u32 i = 0; !kelp_map_at(one, i, &item); i++)
		if (!item.is_constant &&
		    kelp_map_get_info(other, item.name, &(struct kelp_map_info){ 0 }) != -ESRCH)
			return true;
	for (u32 i = 0; !kelp_global_at(one, i, &item); i++)
		if (!item.is_constant && kelp_global_get(other, item.name, &(u8){ 0 }, 1) != -ESRCH)
			return true;
	return false;
}

static bool stages_share_state(const struct replay *replay)
{
	for (u32 i = 0; i < replay->stage_count; i++)
		for (u32 k = 0; k < i; k++)
			if (have_state_in_common(replay->stages[i].maps.cpus[0],
						 replay->stages[k].maps.cpus[0]))
				return true;
	return false;
}

static bool calls_for_cpu(const json_t *program)
{
	const json_t *helpers = json_object_get(program, "helpers");

	for (size_t i = 0; i < json_array_size(helpers); i++) {
		const char *name = json_string_value(json_array_get(helpers, i)) ?: "";

		if (!strcmp(name, "get_smp_processor_id") || !strcmp(name, "get_prandom_u32"))
			return true;
	}
	return false;
}

/* Otherwise it is all the same to the program which CPU a flow has, even if that changes. */
static bool tells_cpus_apart(const struct stage *stage)
{
	const struct catalog *catalog = &stage->maps.loader->catalog;
	const json_t *programs = json_object_get(catalog->description, "programs");
	struct kelp_heap_stats heap;

	for (const struct item *map = catalog->items; map < catalog->items + catalog->map_count;
	     map++)
		if (map->is_per_cpu || (map->inner && map->inner->is_per_cpu))
			return true;
	for (size_t i = 0; i < json_array_size(programs); i++)
		if (calls_for_cpu(json_array_get(programs, i)))
			return true;
	return kelp_get_heap_stats(stage->maps.cpus[0], &heap) || heap.class_count;
}

int spread_start(struct replay *replay)
{
	struct crew *crew = &replay->crew;
	const int status = crew_open(crew, replay->stages, replay->stage_count);

	crew->is_in_step = stages_share_state(replay);
	if (status || crew->cpu_count == 1 || replay->stage_count > 1 ||
	    replay->flags & KELP_INFO_FLOWS)
		return status;
	if (!tells_cpus_apart(replay->stages))
		crew->width = 1;
	return STATUS_DONE;
}

void spread_review(struct replay *replay)
{
	struct trial *trial = &replay->trial;
	u64 now;

	if (replay->crew.width == replay->crew.cpu_count)
		return;
	now = monotonic_ns();
	if (trial->start_ns && now - trial->start_ns < TRIAL_NS)
		return;
	if (trial->start_ns &&
	    now - trial->start_ns >
		    (replay->tally.packets - trial->packets_before) * WORTH_SPREADING_NS)
		replay->crew.width = replay->crew.cpu_count;
	*trial = (struct trial){ now, replay->tally.packets };
}
