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

/* Marks the packets of --trace. It may shorten the batch. */
static void choose_traced(struct replay *replay, struct capture_batch *batch)
{
	struct crew *crew = &replay->crew;
	u32 chosen = 0;

	for (size_t i = 0; trace_list_awaits(&replay->traced) && i < batch->count; i++) {
		crew->is_traced[i] = batch->links[i]->kelp &&
				     trace_list_has(&replay->traced, capture_number(batch, i));
		chosen += crew->is_traced[i];
		if (chosen == MOST_TRACED)
			batch->count = i + 1;
	}
	crew->has_traced_packets = chosen;
}

static void tell_story(struct replay *replay, u64 number, struct seat *seat)
{
	const struct story *story = &seat->stories[seat->stories_told++];

	progress_hold();
	fprintf(replay->trace_stream, "packet %llu, %u bytes: %s\n", (unsigned long long)number,
		story->len, story->outcome);
	trace_print(replay->trace_stream, story->text, &seat->stage->maps);
	progress_release();
	trace_list_note(&replay->traced, number);
	free(story->text);
	if (seat->stories_told == seat->story_count)
		seat->stories_told = seat->story_count = 0;
}

/* In the order of the input, whichever CPU was first. */
static void tell_stories(struct replay *replay, const struct capture_batch *batch)
{
	for (u32 place = 0; replay->crew.has_traced_packets && place < batch->count; place++)
		for_each_seat(seat, &replay->crew)
			if (seat->story_count && seat->stories[seat->stories_told].place == place)
				tell_story(replay, capture_number(batch, place), seat);
}

/* Runs every packet even after a failure, which is what gives each its status. */
static int run_in_order(struct crew *crew, struct capture_batch *batch)
{
	size_t done = 0;
	int err = 0;

	for (u32 at = 0; crew->has_traced_packets && at < batch->count; at++) {
		if (!crew->is_traced[at])
			continue;
		err = capture_run_in_order(batch, done, at) ?: err;
		if (at >= batch->count)
			return err;
		err = seat_trace(crew->seats, at, &batch->packets[at], &batch->verdicts[at]) ?: err;
		done = at + 1;
	}
	return capture_run_in_order(batch, done, batch->count) ?: err;
}

/* The one handle takes the batch as it is, with nothing dealt or collected. */
static int run_alone(struct replay *replay, struct capture_batch *batch)
{
	struct seat *seat = replay->crew.seats;

	seat->err = batch->skimmed ? 0 : run_in_order(&replay->crew, batch);
	tell_stories(replay, batch);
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

	crew_deal(crew, batch);
	do {
		pauses += crew_run_round(crew);
		frontier = crew_frontier(crew);
		status = replay_write_events(replay, batch, frontier);
	} while (!status && frontier != NO_PLACE &&
		 (pauses < LEVEL_ROUNDS || !watch_is_overdue(LEVEL_GRACE_MS)));
	crew_collect(crew);
	tell_stories(replay, batch);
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

	choose_traced(replay, batch);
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
