/* The capture pass of `kelp run`: which links fit, and running their packets. */
#include <errno.h>
#include <stdlib.h>

#include "cli/capture/capture.h"
#include "cli/capture/framing.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/watch.h"
#include "shapes/literal.h"

/* How long after a signal the flows of a file may still be ended. */
enum { FLUSH_GRACE_MS = 700 };

static const char *capture_name(const struct replay *replay)
{
	return replay->live.name ?: replay->inputs.name;
}

static void write_verdict(FILE *out, u32 verdict)
{
	char buffer[INTEGER_TEXT_SIZE];

	if (verdict < 10)
		putc_unlocked('0' + verdict, out);
	else
		fputs_unlocked(
			literal_format_integer((struct integer){ .magnitude = verdict }, buffer),
			out);
	putc_unlocked('\n', out);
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
		write_verdict(replay->verdicts.stream, replay->info->drop_verdict);
	return status;
}

static int open_link(void *context, struct capture_link *link)
{
	struct replay *replay = context;

	if (framing_fits(link->dlt) || !replay->scheme.needs_ethernet) {
		link->kelp = replay->kelp;
		replay->has_fitting_link = true;
	} else if (link->is_only) {
		return report_usage(
			"%s: %s programs take Ethernet frames, and kelp makes none of link type %s",
			capture_name(replay), replay->scheme.type_name, LINK_NAME(link));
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
		       capture_name(replay), LINK_NAME(link), replay->scheme.type_name,
		       (unsigned long long)link->skipped);
	replay->tally.unwritten += link->unwritten;
	if (link->unwritten)
		report("packets not written, as link type %s cannot carry the EtherType that the program gave them: %llu",
		       LINK_NAME(link), (unsigned long long)link->unwritten);
}

static void note_places(struct replay *replay, const struct capture_batch *batch)
{
	replay->first_number = batch->first_number;
	replay->ran_before += replay->ran_now;
	replay->has_places =
		!batch->skimmed && (batch->indexes || !batch->one_link || !batch->links[0]->kelp);
	replay->ran_now = replay->has_places ? 0 : capture_span(batch);
	for (size_t i = 0; replay->has_places && i < batch->count; i++)
		if (batch->links[i]->kelp)
			replay->places[replay->ran_now++] =
				capture_number(batch, i) - batch->first_number;
}

static int run_traced(struct replay *replay, struct kelp_packet *packet, u32 *verdict)
{
	const struct verdict_scheme *scheme = &replay->scheme;
	struct kelp_buffer trace = { 0 };
	u32 len = packet->len;
	u64 result = replay->info->drop_verdict;
	int err = kelp_run_one(replay->kelp, packet, &result, &trace);

	*verdict = result;
	if (!err) {
		progress_hold();
		fprintf(replay->trace_stream, "packet %llu, %u bytes: %s\n",
			(unsigned long long)replay->traced, len,
			packet->status ? "no verdict" :
					 scheme->outcomes[verdict_classify(scheme, *verdict)].name);
		print_safely(replay->trace_stream, trace.data);
		progress_release();
		replay->traced = 0;
	}
	free(trace.data);
	return err;
}

/* The packet of --trace, or the count if it is not in the batch. */
static size_t find_traced(const struct replay *replay, const struct capture_batch *batch)
{
	size_t at = replay->traced ? 0 : batch->count;

	while (at < batch->count && capture_number(batch, at) != replay->traced)
		at++;
	return at;
}

/* Runs every packet even after a failure, which is what gives each its status. */
static int run_packets(struct replay *replay, struct capture_batch *batch)
{
	const size_t at = find_traced(replay, batch);
	int before, traced;

	if (at >= batch->count || !batch->links[at]->kelp)
		return capture_run_in_order(batch, 0, batch->count);
	before = capture_run_in_order(batch, 0, at);
	if (at >= batch->count)
		return before;
	traced = run_traced(replay, &batch->packets[at], &batch->verdicts[at]);
	return capture_run_in_order(batch, at + 1, batch->count) ?: before ?: traced;
}

static void write_verdicts(const struct replay *replay, const struct capture_batch *batch)
{
	const struct text_file *file = &replay->verdicts;

	if (file->is_terminal)
		progress_hold();
	for (size_t i = 0; file->stream && i < batch->count; i++)
		if (!picker_left_out(&replay->picker, batch, i))
			write_verdict(file->stream, batch->verdicts[i]);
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
	    option[OPT_SAVE])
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
	int err;

	status = status ?: picker_pick(&replay->picker, batch);
	if (status)
		return status;
	note_interfaces(replay, batch);
	replay_note_snapped(replay, batch);
	if (replay->info->flags & KELP_INFO_RESIZES_PACKETS)
		rooms_fit(replay->rooms, batch->packets, batch->count);
	contexts_attach(&replay->contexts, batch);
	err = batch->skimmed ? 0 : run_packets(replay, batch);
	if (err && err != -EPIPE)
		return report_error(kelp_last_error(replay->kelp));
	batch->stop = picker_count(&replay->picker, batch);
	note_places(replay, batch);
	replay_route(replay, batch);
	write_verdicts(replay, batch);
	contexts_finish(&replay->contexts, batch, replay->context_lines.stream);
	replay_tell_of_fuel(replay);
	replay->has_lost_worker = err;
	status = err ? STATUS_DONE : replay_write_events(replay);
	if (replay->live.pcap)
		fflush(NULL);
	batch->stop |= replay->has_lost_worker || !has_readers(replay);
	return status;
}

static struct capture_skim plan_skim(void *context, const struct capture_link *link)
{
	const struct replay *replay = context;
	const u32 quiet = replay_quiet_verdicts(replay);
	const bool needs_each =
		replay->verdicts.path || replay->traced || replay->args->option[OPT_LIMIT];

	if (replay->picker.expression)
		return (struct capture_skim){ picker_handle(&replay->picker, link),
					      .quiet = BIT(0) };
	return (struct capture_skim){ quiet && !needs_each ? link->kelp : NULL, quiet,
				      .picks_snapped = true };
}

static int flush_flows(struct replay *replay)
{
	int status = STATUS_DONE, is_paused = replay->info->flags & KELP_INFO_FLOWS;

	if (replay->args->option[OPT_SAVE])
		return STATUS_DONE;
	replay->is_flushing = true;
	while (is_paused && !status && !replay->has_lost_worker) {
		is_paused = kelp_flush(replay->kelp);
		if (is_paused == -EPIPE)
			replay->has_lost_worker = true;
		else if (is_paused < 0)
			status = report_error(kelp_last_error(replay->kelp));
		else
			status = replay_write_events(replay);
		if (is_paused > 0 && !status && !replay->live.pcap &&
		    watch_is_overdue(FLUSH_GRACE_MS)) {
			report("some flows were left asleep");
			status = STATUS_SIGNAL + watch_signal();
		}
	}
	return status;
}

int replay_capture(struct replay *replay)
{
	const char *const *option = replay->args->option;
	bool resizes = replay->info->flags & KELP_INFO_RESIZES_PACKETS;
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
			    replay->info->flags & KELP_INFO_WRITES_PACKETS,
		.headroom = MIN((resizes ? replay->rooms.head : 0) +
					contexts_headroom(&replay->contexts),
				UINT16_MAX),
		.tailroom = resizes ? replay->rooms.tail : 0,
		.wants_ethernet = replay->scheme.needs_ethernet,
		.trims = replay->scheme.trims,
		.has_workers = !(replay->options.flags & KELP_IN_PROCESS),
		.runs_to_end = option[OPT_VERDICTS] || option[OPT_EVENTS] || option[OPT_CONTEXTS] ||
			       option[OPT_DUMP] || option[OPT_PRINT] || option[OPT_SAVE],
		.is_damaged = &replay->is_damaged,
		.context = replay,
		.open_link = open_link,
		.route_batch = route_batch,
		.plan_skim = plan_skim,
		.skims_to_pick = replay->picker.expression,
		.report_statistics = replay_report_statistics,
		.close_link = close_link,
	};
	int status = capture_pass(&job) ?: picker_finish(&replay->picker);

	if (!status && replay->tally.skipped && !replay->has_fitting_link)
		return report_usage("%s has no interface whose packets can run",
				    capture_name(replay));
	if (status > STATUS_SIGNAL && replay->has_fitting_link)
		return start_outputs(replay) ?: flush_flows(replay) ?: status;
	if (status && replay->is_damaged && replay->has_started)
		flush_flows(replay);
	return status ?: start_outputs(replay) ?: flush_flows(replay);
}
