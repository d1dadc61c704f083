/* Running a batch, on one handle or on the whole crew, and ending the flows after the last. */
#include <errno.h>
#include <stdlib.h>

#include "cli/progress.h"
#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/watch.h"

enum {
	/* How long after a signal the flows of a file may still be ended. */
	FLUSH_GRACE_MS = 700,
	/* And how long, and for at least how many rounds, CPUs may catch up with one another. */
	LEVEL_GRACE_MS = 500,
	LEVEL_ROUNDS = 3,
};

static int run_traced(void *context, const struct seat *seat, struct kelp_packet *packet,
		      u32 *verdict)
{
	struct replay *replay = context;
	const struct stage *stage = seat->stage;
	const struct verdict_scheme *scheme = &stage->scheme;
	struct kelp_buffer trace = { 0 };
	const u32 len = packet->len;
	u64 result = stage->info->drop_verdict;
	const int err = kelp_run_one(seat->kelp, packet, &result, &trace);

	*verdict = result;
	if (!err) {
		progress_hold();
		fprintf(replay->trace_stream, "packet %llu, %u bytes: %s\n",
			(unsigned long long)replay->traced, len,
			packet->status ? "no verdict" :
					 scheme->outcomes[verdict_classify(scheme, *verdict)].name);
		print_safely(replay->trace_stream, trace.data);
		progress_release();
		replay->has_traced = true;
	}
	free(trace.data);
	return err;
}

/* The packet of --trace, or NO_PLACE. */
static u32 find_traced(const struct replay *replay, const struct capture_batch *batch)
{
	for (size_t i = 0; replay_awaits_trace(replay) && i < batch->count; i++)
		if (capture_number(batch, i) == replay->traced && batch->links[i]->kelp)
			return i;
	return NO_PLACE;
}

/* Runs every packet even after a failure, which is what gives each its status. */
static int run_in_order(struct replay *replay, struct capture_batch *batch)
{
	const u32 at = find_traced(replay, batch);
	int before, traced;

	if (at == NO_PLACE)
		return capture_run_in_order(batch, 0, batch->count);
	before = capture_run_in_order(batch, 0, at);
	if (at >= batch->count)
		return before;
	traced = run_traced(replay, replay->crew.seats, &batch->packets[at], &batch->verdicts[at]);
	return capture_run_in_order(batch, at + 1, batch->count) ?: before ?: traced;
}

/* The one handle takes the batch as it is, with nothing dealt or collected. */
static int run_alone(struct replay *replay, struct capture_batch *batch)
{
	struct seat *seat = replay->crew.seats;

	seat->err = batch->skimmed ? 0 : run_in_order(replay, batch);
	seat_begin(seat);
	seat->has_places =
		!batch->skimmed && (batch->indexes || !batch->one_link || !batch->links[0]->kelp);
	seat->queued = seat->has_places ? 0 : capture_span(batch);
	for (size_t i = 0; seat->has_places && i < batch->count; i++)
		if (batch->links[i]->kelp)
			seat->places[seat->queued++] = i;
	seat->done = seat->queued;
	seat_peek(seat);
	return replay_write_events(replay, batch, NO_PLACE);
}

static int run_on_crew(struct replay *replay, struct capture_batch *batch)
{
	struct crew *crew = &replay->crew;
	u32 frontier, pauses = 0;
	int status;

	crew->traced = find_traced(replay, batch);
	crew->trace = run_traced;
	crew->context = replay;
	crew_deal(crew, batch);
	do {
		pauses += crew_run_round(crew);
		frontier = crew_frontier(crew);
		status = replay_write_events(replay, batch, frontier);
	} while (!status && frontier != NO_PLACE &&
		 (pauses < LEVEL_ROUNDS || !watch_is_overdue(LEVEL_GRACE_MS)));
	crew_collect(crew);
	return status			    ?:
		       frontier == NO_PLACE ? STATUS_DONE :
					      replay_write_events(replay, batch, NO_PLACE);
}

/* A lost worker ends the run in order, and the summary tells of it. */
static int check_crew(struct replay *replay)
{
	const struct seat *seat = crew_failure(&replay->crew);

	if (seat && seat->err != -EPIPE)
		return report_error(kelp_last_error(seat->kelp));
	replay->lost = seat ? seat->kelp : NULL;
	return STATUS_DONE;
}

int replay_run(struct replay *replay, struct capture_batch *batch)
{
	const bool is_alone = batch->skimmed || replay_runs_alone(replay);

	return (is_alone ? run_alone : run_on_crew)(replay, batch) ?: check_crew(replay);
}

static int flush_seat(struct replay *replay, struct seat *seat)
{
	int status = STATUS_DONE, is_paused = seat->stage->info->flags & KELP_INFO_FLOWS;

	while (is_paused > 0 && !status && !replay->lost) {
		is_paused = kelp_flush(seat->kelp);
		seat->err = MIN(is_paused, 0);
		seat_peek(seat);
		status = replay_write_events(replay, NULL, NO_PLACE) ?: check_crew(replay);
		if (is_paused > 0 && !status && !replay->live.pcap &&
		    watch_is_overdue(FLUSH_GRACE_MS)) {
			report("some flows were left asleep");
			status = STATUS_SIGNAL + watch_signal();
		}
	}
	return status;
}

int replay_flush_flows(struct replay *replay)
{
	int status = STATUS_DONE;

	for_each_seat(seat, &replay->crew)
		if (!status && !replay->args->option[OPT_SAVE])
			status = flush_seat(replay, seat);
	return status;
}
