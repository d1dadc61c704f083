/* The capture pass of `kelp run`: which links fit, and running their packets. */

#include "cli/capture/capture.h"
#include "cli/capture/framing.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/watch.h"
#include "shapes/literal.h"

static const char *capture_name(const struct replay *replay)
{
	return replay->live.name ?: replay->inputs.name;
}

static void write_verdict(FILE *out, u32 verdict, char end)
{
	char buffer[INTEGER_TEXT_SIZE];

	if (verdict < 10)
		putc_unlocked('0' + verdict, out);
	else
		fputs_unlocked(
			literal_format_integer((struct integer){ .magnitude = verdict }, buffer),
			out);
	putc_unlocked(end, out);
}

/* Waits for the first packet that runs, so that a capture of no use leaves existing files alone. */
static int start_outputs(struct replay *replay)
{
	int status;

	if (replay->has_started)
		return STATUS_DONE;
	replay->has_started = true;
	status = text_file_open(&replay->verdicts)  ?:
			 replay_open_events(replay) ?:
						      text_file_open(&replay->context_lines);
	for (u64 i = 0; replay->verdicts.stream && i < replay->tally.packets; i++)
		write_verdict(replay->verdicts.stream, replay->stages->info->drop_verdict, '\n');
	return status;
}

static int open_link(void *context, struct capture_link *link)
{
	struct replay *replay = context;

	if (link->dlt != DLT_EN10MB && !replay->stages->scheme.needs_ethernet &&
	    (replay->crew.cpu_count > 1 || replay->picker.shard_count))
		return report_usage(
			"%s: for a raw program, -j and --shard find flows only on Ethernet, not on link type %s",
			capture_name(replay), LINK_NAME(link));
	if (framing_fits(link->dlt) || !replay->stages->scheme.needs_ethernet) {
		link->kelp = replay->handles[0];
		replay->has_fitting_link = true;
	} else if (link->is_only) {
		return report_usage(
			"%s: %s programs take Ethernet frames, and kelp makes none of link type %s",
			capture_name(replay), replay->stages->scheme.type_name, LINK_NAME(link));
	}
	return picker_open_link(&replay->picker, link, &replay->live);
}

static void close_link(void *context, struct capture_link *link)
{
	struct replay *replay = context;

	picker_close_link(&replay->picker, link);
	replay->tally.skipped += link->skipped;
	if (link->skipped)
		report("%s: packets of link type %s skipped, as %s programs take Ethernet frames: %llu",
		       capture_name(replay), LINK_NAME(link), replay->stages->scheme.type_name,
		       (unsigned long long)link->skipped);
	replay->tally.unwritten += link->unwritten;
	if (link->unwritten)
		report("packets not written, as link type %s cannot carry the EtherType that the program gave them: %llu",
		       LINK_NAME(link), (unsigned long long)link->unwritten);
}

static void write_verdicts(const struct replay *replay, const struct capture_batch *batch)
{
	const struct text_file *file = &replay->verdicts;

	if (file->is_terminal)
		progress_hold();
	for (size_t i = 0; file->stream && i < batch->count; i++) {
		if (picker_left_out(&replay->picker, batch, i))
			continue;
		for (u32 stage = 0; stage < replay->crew.reached[i]; stage++)
			write_verdict(file->stream, replay->stages[stage].scheme.goes_on, ' ');
		write_verdict(file->stream, batch->verdicts[i], '\n');
	}
	if (file->is_terminal)
		progress_release();
}

static bool has_failed(const struct text_file *file)
{
	return file->stream && ferror(file->stream);
}

/* Whether the rest of the capture could still reach any output. */
static bool has_readers(const struct replay *replay)
{
	const char *const *option = replay->args->option;

	if (option[OPT_WRITE] || option[OPT_DROPPED] || option[OPT_DUMP] || option[OPT_PRINT] ||
	    option[OPT_SAVE] || option[OPT_COVERAGE])
		return true;
	if (!has_failed(&replay->verdicts) && !has_failed(&replay->events) &&
	    !has_failed(&replay->context_lines))
		return true;
	return (option[OPT_CONTEXTS] && !has_failed(&replay->context_lines)) ||
	       (option[OPT_VERDICTS] && !has_failed(&replay->verdicts)) ||
	       (option[OPT_EVENTS] && !has_failed(&replay->events));
}

/* On `-i any`, each packet's own header says where it came from. */
static void note_interfaces(const struct replay *replay, const struct capture_batch *batch)
{
	struct cooked cooked;

	for (size_t i = 0; replay->live.pcap && !replay->ingress && i < batch->count; i++)
		if (framing_read_cooked(batch->links[i]->dlt, &batch->originals[i], &cooked) &&
		    cooked.interface)
			batch->packets[i].ingress = cooked.interface;
}

static int route_batch(void *context, struct capture_batch *batch)
{
	struct replay *replay = context;
	int status = replay->has_fitting_link ? start_outputs(replay) : STATUS_DONE;

	status = status ?: picker_pick(&replay->picker, batch);
	if (status)
		return status;
	note_interfaces(replay, batch);
	replay_note_snapped(replay, batch);
	if (replay->flags & KELP_INFO_RESIZES_PACKETS)
		rooms_fit(replay->rooms, batch->packets, batch->count);
	contexts_attach(&replay->contexts, batch);
	status = replay_run(replay, batch);
	if (status)
		return status;
	batch->stop = picker_count(&replay->picker, batch);
	replay_route(replay, batch);
	write_verdicts(replay, batch);
	contexts_finish(&replay->contexts, batch, replay->context_lines.stream);
	replay_tell_of_fuel(replay);
	spread_review(replay);
	if (replay->live.pcap)
		fflush(NULL);
	batch->stop |= replay->lost || !has_readers(replay);
	return STATUS_DONE;
}

static struct capture_skim plan_skim(void *context, const struct capture_link *link)
{
	const struct replay *replay = context;
	const u32 quiet = replay_quiet_verdicts(replay);
	const bool needs_each = replay->verdicts.path || trace_list_awaits(&replay->traced) ||
				replay->args->option[OPT_LIMIT] || replay->picker.shard_count ||
				!replay_runs_alone(replay);

	if (replay->picker.expression)
		return (struct capture_skim){ picker_handle(&replay->picker, link),
					      .quiet = BIT(0) };
	return (struct capture_skim){ quiet && !needs_each ? link->kelp : NULL, quiet,
				      .picks_snapped = true };
}

/* A file that cannot be used leaves the run as it was, so that a slip does not end it. */
static void reload_maps(void *context)
{
	struct replay *replay = context;
	struct maps *maps = &replay->stages->maps;
	const struct args *args = replay->args;

	if (!watch_wants_reload())
		return;
	if (maps_read(maps, args->values[OPT_MAPS], args->times[OPT_MAPS]) ?:
		    maps_fill(maps, KELP_FILL_REPLACE))
		report("the maps were not reloaded, and the run goes on");
	else
		report("maps reloaded after %llu packets",
		       (unsigned long long)replay->tally.packets);
}

int replay_capture(struct replay *replay)
{
	const char *const *option = replay->args->option;
	bool resizes = replay->flags & KELP_INFO_RESIZES_PACKETS;
	const struct capture_job job = {
		.inputs = &replay->inputs,
		.live = replay->live.pcap ? &replay->live : NULL,
		.outputs = { [ROUTE_PASSED] = option[OPT_WRITE],
			     [ROUTE_DROPPED] = option[OPT_DROPPED] },
		.output_rules = replay->output_rules,
		.nano = option[OPT_NANO],
		.ingress = replay->ingress	      ?:
				   replay->live.index ?:
							DEFAULT_INGRESS,
		.rewrites = resizes || replay->contexts.of_batch ||
			    replay->flags & KELP_INFO_WRITES_PACKETS,
		.headroom = MIN((resizes ? replay->rooms.head : 0) +
					contexts_headroom(&replay->contexts),
				UINT16_MAX),
		.tailroom = resizes ? replay->rooms.tail : 0,
		.wants_ethernet = replay->stages->scheme.needs_ethernet,
		.trims = replay->stages->scheme.trims,
		.has_workers = !(replay->options.flags & KELP_IN_PROCESS),
		.runs_to_end = option[OPT_VERDICTS] || option[OPT_EVENTS] || option[OPT_CONTEXTS] ||
			       option[OPT_DUMP] || option[OPT_PRINT] || option[OPT_SAVE] ||
			       option[OPT_COVERAGE],
		.is_damaged = &replay->is_damaged,
		.context = replay,
		.open_link = open_link,
		.route_batch = route_batch,
		.plan_skim = plan_skim,
		.skims_to_pick = replay->picker.expression,
		.report_statistics = replay_report_statistics,
		.between_batches = reload_maps,
		.close_link = close_link,
	};
	int status = spread_start(replay) ?: capture_pass(&job) ?: picker_finish(&replay->picker);

	if (!status && replay->tally.skipped && !replay->has_fitting_link)
		return report_usage("%s has no interface whose packets can run",
				    capture_name(replay));
	if (status > STATUS_SIGNAL && replay->has_fitting_link)
		return start_outputs(replay) ?: replay_flush_flows(replay) ?: status;
	if (status && replay->is_damaged && replay->has_started)
		replay_flush_flows(replay);
	return status ?: start_outputs(replay) ?: replay_flush_flows(replay);
}
