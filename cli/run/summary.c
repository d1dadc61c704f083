/* The summary on standard error: the verdicts, and a line for anything else that happened. */
#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/watch.h"

static void report_stage(const struct stage *stage, const char *when, bool is_chained)
{
	char text[KELP_MAX_OUTCOMES * 48] = "";
	int len = 0;

	for (u32 i = 0; i < stage->scheme.outcome_count; i++) {
		if (stage->verdicts[i].count)
			len += snprintf(text + len, sizeof(text) - len, "%s %" PRIu64 " %s",
					len ? "," : ":", stage->verdicts[i].count,
					stage->scheme.outcomes[i].name);
	}
	report("%s%" PRIu64 " packet%s%s%s%s", when, stage->packets, stage->packets == 1 ? "" : "s",
	       is_chained ? " to " : "", is_chained ? stage->title : "", text);
}

static void report_verdicts(const struct replay *replay, const char *when)
{
	for_each_stage(stage, replay)
		report_stage(stage, when, stage > replay->stages);
}

static void report_incident(const struct incident *incident, const char *what, const char *hint)
{
	if (incident->count)
		report("%s: %" PRIu64 ", from packet %" PRIu64 "%s", what, incident->count,
		       incident->first, hint);
}

static void report_count(u64 count, const char *what, const char *hint)
{
	if (count)
		report("%s: %" PRIu64 "%s", what, count, hint);
}

static void report_packets(const struct replay *replay)
{
	const struct tally *tally = &replay->tally;

	for_each_stage(stage, replay)
		for (u32 i = 0; i < stage->scheme.outcome_count; i++)
			if (stage->scheme.outcomes[i].flags & KELP_OUTCOME_FAULT)
				report_incident(&stage->verdicts[i], stage->scheme.outcomes[i].name,
						" (see --trace)");
	report_count(replay->picker.left_out,
		     !replay->picker.shard_count ? "left out by the expression" :
		     replay->picker.expression ? "left out by the expression, or for other shards" :
						 "left for other shards",
		     "");
	report_count(replay->picker.undecided, "of those, because it ran out of fuel", "");
	report_incident(&tally->out_of_fuel, "out of fuel", " (see --fuel)");
	report_incident(&tally->guarded, "stopped by a guard", " (see --trace)");
	report_incident(&tally->too_long, "too long to run", "");
	report_incident(&tally->heap_full, "no heap for their flow to sleep in",
			" (see --heap-limit)");
	report_incident(&tally->worker_lost, "lost with the worker", "");
	report_incident(&tally->not_run, "not run, as their CPU was behind when the signal came",
			"");
	report_incident(&tally->snapped, "cut short by the capture's snap length", "");
	report_incident(&tally->trimmed, "trimmed to the length that the filter returned", "");
	report_count(tally->events, "events",
		     replay->events_are_written ? "" : ", not written (see --events)");
}

static void report_targets(const struct tally *tally)
{
	for (const struct target *target = tally->targets; target < tally->targets + MAX_TARGETS;
	     target++) {
		if (target->id == KELP_REDIRECT_ALL)
			report_count(target->count, "broadcast", "");
		else if (target->count)
			report("redirected to %u: %" PRIu64, target->id, target->count);
	}
	report_count(tally->to_other_targets, "redirected to other targets", "");
}

static struct kelp_map_info add_up_map(const struct maps *maps, const char *name)
{
	struct kelp_map_info sum = { 0 }, map;

	for (u32 cpu = 0; cpu < maps->cpu_count && !kelp_map_get_info(maps->cpus[cpu], name, &map);
	     cpu++) {
		sum.failed_updates += map.failed_updates;
		sum.evictions += map.evictions;
		sum.lost_events += map.lost_events;
	}
	return sum;
}

/* Lists each map's share of the counters, and takes it out of @rest. */
static void report_maps(const struct maps *maps, struct kelp_counters *rest)
{
	const struct catalog *catalog = &maps->loader->catalog;

	for (size_t i = 0; i < catalog->map_count; i++) {
		const char *name = catalog->items[i].name;
		const struct kelp_map_info map = add_up_map(maps, name);

		if (map.failed_updates)
			report("failed updates of %s, which was full: %" PRIu64 " (see --map-size)",
			       name, map.failed_updates);
		if (map.evictions)
			report("evictions from %s: %" PRIu64 " (see --map-size)", name,
			       map.evictions);
		if (map.lost_events)
			report("lost events of %s: %" PRIu64, name, map.lost_events);
		rest->failed_updates -= map.failed_updates;
		rest->evictions -= map.evictions;
		rest->lost_events -= map.lost_events;
	}
}

int report_guards_hit(struct kelp *const *cpus, u32 count)
{
	struct kelp_guard guard, other;
	int err;

	for (u32 number = 0; !(err = kelp_get_guard(cpus[0], number, &guard)); number++) {
		char line[16] = "";

		for (u32 cpu = 1; cpu < count; cpu++) {
			if (kelp_get_guard(cpus[cpu], number, &other))
				return report_error(kelp_last_error(cpus[cpu]));
			guard.stopped += other.stopped;
		}
		if (guard.line)
			snprintf(line, sizeof(line), ":%u", guard.line);
		if (guard.stopped)
			report("stopped at %s%s (instruction %u of %s), by %s: %" PRIu64,
			       guard.file, line, guard.instruction, guard.program, guard.test,
			       guard.stopped);
	}
	return err == -ENOENT ? STATUS_DONE : report_error(kelp_last_error(cpus[0]));
}

/* The limit is for each handle, so each has a line. */
static int report_memory(const struct replay *replay, struct kelp *kelp)
{
	struct kelp_usage usage;

	if (kelp_get_usage(kelp, &usage))
		return report_error(kelp_last_error(kelp));
	report("memory: %.1f of %u MiB (maps %.1f, heap %.1f, flows %.1f, events %.1f, code %.1f)",
	       (double)usage.memory / BIT(20), replay->options.memory_limit_mb,
	       (double)usage.maps / BIT(20), (double)usage.heap / BIT(20),
	       (double)usage.flows / BIT(20), (double)usage.events / BIT(20),
	       (double)usage.code / BIT(20));
	return STATUS_DONE;
}

/* All members are counts. Only timers are not a handle's own: each sees all that are shared. */
static int add_counters(struct kelp_counters *sum, struct kelp *kelp)
{
	u64 words[sizeof(*sum) / sizeof(u64)], more[ARRAY_SIZE(words)];
	struct kelp_counters counters;

	if (kelp_get_counters(kelp, &counters))
		return report_error(kelp_last_error(kelp));
	counters.pending_timers -= MIN(counters.pending_timers, sum->pending_timers);
	memcpy(words, sum, sizeof(words));
	memcpy(more, &counters, sizeof(more));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] += more[i];
	memcpy(sum, words, sizeof(words));
	return STATUS_DONE;
}

static int count_stage(struct replay *replay, const struct maps *maps, struct kelp_counters *sum)
{
	if (replay->options.flags & KELP_GUARD && report_guards_hit(maps->cpus, maps->cpu_count))
		return STATUS_NO_VERDICT;
	for (u32 cpu = 0; cpu < maps->cpu_count; cpu++)
		if ((replay->options.memory_limit_mb && report_memory(replay, maps->cpus[cpu])) ||
		    add_counters(sum, maps->cpus[cpu]))
			return STATUS_NO_VERDICT;
	if ((sum->failed_updates || sum->evictions || sum->lost_events) &&
	    !programs_describe(replay))
		report_maps(maps, sum);
	return STATUS_DONE;
}

static void report_counters(const struct replay *replay, struct kelp_counters counters)
{
	static const char no_table[] = " (fill the table with --maps)";

	report_count(counters.flows, "flows", "");
	report_count(counters.timed_out_flows, "flows that timed out", " (see --flow-timeout)");
	report_count(counters.evicted_flows, "flows evicted", " (see --flow-limit)");
	report_count(counters.failed_flows,
		     replay->options.flags & KELP_GUARD ?
			     "flows that a guard stopped, or that ran out of fuel or heap" :
			     "flows that ran out of fuel or heap",
		     "");
	report_count(counters.stream_holes, "holes in streams", "");
	report_count(counters.stream_conflicts, "packets that disagreed with earlier data", "");
	report_count(counters.broken_streams, "broken streams", "");
	report_count(counters.lost_datagrams, "datagrams with fragments missing", "");
	report_count(counters.fired_timers, "timers fired", "");
	report_count(counters.failed_timers, "timers whose callback was cut short",
		     replay->options.flags & KELP_GUARD ? " (by a guard, or see --fuel)" :
							  " (see --fuel)");
	report_count(counters.timer_overruns, "packets that did not wait for all due timers",
		     " (see --fuel)");
	report_count(counters.pending_timers, "timers still pending", "");
	report_count(counters.failed_updates, "failed updates of inner maps", "");
	report_count(counters.evictions, "evictions from inner maps", "");
	report_count(counters.lost_events, "lost events", "");
	report_count(counters.failed_resizes, "resizes that found no room",
		     " (see --headroom and --tailroom)");
	report_count(counters.missed_tail_calls, "tail calls that found no program", "");
	report_count(counters.missed_redirects, "redirects to an empty slot", "");
	report_count(counters.unanswered_routes,
		     "lookups in the empty kelp.routes4 or kelp.routes6", no_table);
	report_count(counters.unanswered_tunnels, "lookups in the empty kelp.tunnels", no_table);
	report_count(counters.unanswered_cgroups, "lookups in the empty kelp.cgroups", no_table);
	report_count(counters.unanswered_interfaces, "lookups in the empty kelp.interfaces",
		     no_table);
	report_count(counters.unanswered_sockets, "lookups in the empty kelp.sockets", no_table);
	report_count(counters.unanswered_connections, "lookups in the empty kelp.connections",
		     no_table);
}

static int report_handles(struct replay *replay)
{
	struct kelp_counters counters = { 0 };
	int status = STATUS_DONE;

	for_each_stage(stage, replay)
		status = status ?: count_stage(replay, &stage->maps, &counters);
	if (!status)
		report_counters(replay, counters);
	for_each_stage(stage, replay)
		status = status ?: report_heap(stage->maps.cpus, stage->maps.cpu_count);
	return status;
}

void replay_report_statistics(void *context)
{
	struct replay *replay = context;

	report_verdicts(replay, "so far ");
	report_targets(&replay->tally);
	report_packets(replay);
	report_handles(replay);
}

void replay_tell_of_fuel(struct replay *replay)
{
	if (!replay->tally.out_of_fuel.count || replay->has_told_of_fuel || watch_signal() ||
	    !watch_has_run_long())
		return;
	replay->has_told_of_fuel = true;
	report("packet %" PRIu64 " ran out of fuel (see --fuel); the run goes on",
	       replay->tally.out_of_fuel.first);
}

int replay_summarise(struct replay *replay)
{
	const struct tally *tally = &replay->tally;
	int status = STATUS_DONE;

	report_verdicts(replay, "");
	report_targets(tally);
	report_packets(replay);
	if (replay->lost) {
		report_error(kelp_last_error(replay->lost));
		report("the run ended there, and its maps are lost");
		return STATUS_NO_VERDICT;
	}
	if ((!watch_signal() &&
	     trace_list_check(&replay->traced, "the program ran on no packet")) ||
	    tally->unwritten)
		status = STATUS_BAD_INPUT;
	else if (tally->out_of_fuel.count || tally->too_long.count || tally->heap_full.count ||
		 tally->guarded.count || tally->not_run.count || tally->skipped ||
		 replay->picker.undecided)
		status = STATUS_NO_VERDICT;
	return report_handles(replay) ?: status;
}
