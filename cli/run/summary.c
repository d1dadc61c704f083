/* The summary on standard error: the verdicts, and a line for anything else that happened. */
#include <errno.h>
#include <inttypes.h>

#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/watch.h"

static void report_verdicts(const struct replay *replay, const char *when)
{
	char text[KELP_MAX_OUTCOMES * 48] = "";
	int len = 0;

	for (u32 i = 0; i < replay->scheme.outcome_count; i++) {
		if (replay->tally.verdicts[i].count)
			len += snprintf(text + len, sizeof(text) - len, "%s %" PRIu64 " %s",
					len ? "," : ":", replay->tally.verdicts[i].count,
					replay->scheme.outcomes[i].name);
	}
	report("%s%" PRIu64 " packet%s%s", when, replay->tally.packets,
	       replay->tally.packets == 1 ? "" : "s", text);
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

	for (u32 i = 0; i < replay->scheme.outcome_count; i++) {
		if (replay->scheme.outcomes[i].flags & KELP_OUTCOME_FAULT)
			report_incident(&tally->verdicts[i], replay->scheme.outcomes[i].name,
					" (see --trace)");
	}
	report_count(replay->picker.left_out, "left out by the expression", "");
	report_count(replay->picker.undecided, "of those, because it ran out of fuel", "");
	report_incident(&tally->out_of_fuel, "out of fuel", " (see --fuel)");
	report_incident(&tally->guarded, "stopped by a guard", " (see --trace)");
	report_incident(&tally->too_long, "too long to run", "");
	report_incident(&tally->heap_full, "no heap for their flow to sleep in",
			" (see --heap-limit)");
	report_incident(&tally->worker_lost, "lost with the worker", "");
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

/* Lists each map's share of the counters, and takes it out of @rest. */
static void report_maps(const struct replay *replay, struct kelp_counters *rest)
{
	const struct catalog *catalog = &replay->maps.loader->catalog;

	for (size_t i = 0; i < catalog->map_count; i++) {
		const char *name = catalog->items[i].name;
		struct kelp_map_info map;

		if (kelp_map_get_info(replay->kelp, name, &map))
			continue;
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

int report_guards_hit(struct kelp *kelp)
{
	struct kelp_guard guard;
	int err;

	for (u32 number = 0; !(err = kelp_get_guard(kelp, number, &guard)); number++) {
		char line[16] = "";

		if (guard.line)
			snprintf(line, sizeof(line), ":%u", guard.line);
		if (guard.stopped)
			report("stopped at %s%s (instruction %u of %s), by %s: %" PRIu64,
			       guard.file, line, guard.instruction, guard.program, guard.test,
			       guard.stopped);
	}
	return err == -ENOENT ? STATUS_DONE : report_error(kelp_last_error(kelp));
}

static int report_memory(const struct replay *replay)
{
	struct kelp_usage usage;

	if (kelp_get_usage(replay->kelp, &usage))
		return report_error(kelp_last_error(replay->kelp));
	report("memory: %.1f of %u MiB (maps %.1f, heap %.1f, flows %.1f, events %.1f, code %.1f)",
	       (double)usage.memory / BIT(20), replay->options.memory_limit_mb,
	       (double)usage.maps / BIT(20), (double)usage.heap / BIT(20),
	       (double)usage.flows / BIT(20), (double)usage.events / BIT(20),
	       (double)usage.code / BIT(20));
	return STATUS_DONE;
}

static int report_counters(struct replay *replay)
{
	static const char no_table[] = " (fill the table with --maps)";
	struct kelp_counters counters;

	if (replay->options.flags & KELP_GUARD && report_guards_hit(replay->kelp))
		return STATUS_NO_VERDICT;
	if (replay->options.memory_limit_mb && report_memory(replay))
		return STATUS_NO_VERDICT;
	if (kelp_get_counters(replay->kelp, &counters))
		return report_error(kelp_last_error(replay->kelp));
	if ((counters.failed_updates || counters.evictions || counters.lost_events) &&
	    !replay_describe(replay))
		report_maps(replay, &counters);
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
	return STATUS_DONE;
}

void replay_report_statistics(void *context)
{
	struct replay *replay = context;

	report_verdicts(replay, "so far ");
	report_targets(&replay->tally);
	report_packets(replay);
	if (!report_counters(replay))
		report_heap(replay->kelp);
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
	if (replay->has_lost_worker) {
		report_error(kelp_last_error(replay->kelp));
		report("the run ended there, and its maps are lost");
		return STATUS_NO_VERDICT;
	}
	if (replay->traced && !watch_signal())
		status = report_usage("--trace: the program ran on no packet %" PRIu64,
				      replay->traced);
	else if (tally->unwritten)
		status = STATUS_BAD_INPUT;
	else if (tally->out_of_fuel.count || tally->too_long.count || tally->heap_full.count ||
		 tally->guarded.count || tally->skipped || replay->picker.undecided)
		status = STATUS_NO_VERDICT;
	return report_counters(replay) ?: report_heap(replay->kelp) ?: status;
}
