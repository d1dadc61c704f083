/*
 * One `kelp run` over a capture. Functions that return an int report their
 * errors and give an enum exit_status.
 */
#pragma once

#include "cli/args.h"
#include "cli/capture/capture.h"
#include "cli/capture/live.h"
#include "cli/coverage/coverage.h"
#include "cli/feed/inputs.h"
#include "cli/files.h"
#include "cli/run/contexts.h"
#include "cli/run/crew.h"
#include "cli/run/event_rows.h"
#include "cli/picker.h"
#include "cli/run/rooms.h"
#include "cli/text_file.h"
#include "cli/trace/trace.h"

enum { DEFAULT_INGRESS = 1, RUN_FILES = 14 };

enum route { ROUTE_PASSED, ROUTE_DROPPED };

enum { MAX_TARGETS = 16 };

/* An interface, CPU or queue that packets were redirected to. */
struct target {
	u32 id;
	u64 count;
};

struct tally {
	u64 packets; /* read from the capture, and picked */
	struct incident out_of_fuel, too_long, heap_full, guarded, worker_lost, not_run, snapped,
		trimmed;
	u64 skipped;   /* for their link type */
	u64 unwritten; /* for the EtherType that they were given */
	struct target targets[MAX_TARGETS];
	u64 to_other_targets;
	u64 events;
};

/* A stretch of a run on one CPU, whose time decides whether more are used. */
struct trial {
	u64 start_ns, packets_before;
};

struct replay {
	const struct args *args;
	struct kelp_options options; /* that all programs have */
	struct kelp_spare *spare;
	struct inputs inputs;
	struct live live;
	struct table_view printed; /* its map is NULL without --print */
	struct picker picker;
	struct stage stages[MAX_STAGES];
	u32 stage_count;
	u32 flags;	       /* enum kelp_info_flags, of any stage */
	struct kelp **handles; /* the first stage's for each CPU, then the second's */
	size_t handle_count;
	struct kelp *lost; /* one whose worker is, or NULL */
	struct crew crew;
	struct trial trial;
	struct file_use files[RUN_FILES];
	struct output_rules output_rules;
	struct rooms rooms;
	u64 ingress; /* of --ingress, or 0 */
	struct trace_list traced;
	FILE *trace_stream;
	struct contexts contexts;
	struct text_file verdicts, events, context_lines;
	bool events_are_csv;
	struct event_rows event_rows;
	bool has_started; /* the files above are open */
	bool events_are_written, has_fitting_link, is_damaged;
	bool has_told_of_fuel;
	struct coverage coverage;
	struct tally tally;
	bool was_snapped[CAPTURE_MAX_BATCH]; /* before the run, if any in the batch may be */
};

#define for_each_stage(stage, replay)                  \
	for (__auto_type stage = &(replay)->stages[0]; \
	     stage < (replay)->stages + (replay)->stage_count; stage++)

static inline bool replay_runs_alone(const struct replay *replay)
{
	return replay->crew.width == 1 && replay->stage_count == 1;
}

/* programs.c, in the order of their use. The first comes once the options are complete. */
int programs_plan(struct replay *replay);
int programs_read(struct replay *replay);

/* Makes the loaders on first use: after the open that takes another worker, and many runs need
 * none. */
int programs_describe(struct replay *replay);
int programs_open(struct replay *replay);
void programs_close(struct replay *replay);

/* Opens the crew. With several CPUs, the programs must have been described. */
int spread_start(struct replay *replay);

/* Comes between batches, and may widen the crew. */
void spread_review(struct replay *replay);

int replay_capture(struct replay *replay);

/* Runs a batch, which it may shorten, and writes its events. */
int replay_run(struct replay *replay, struct capture_batch *batch);
int replay_flush_flows(struct replay *replay);

/* Notes which packets of a batch the capture cut short. Comes before the run. */
void replay_note_snapped(struct replay *replay, const struct capture_batch *batch);

/* Counts the verdicts of a batch that has run, and gives each packet its route. */
void replay_route(struct replay *replay, const struct capture_batch *batch);

/* The verdicts, as in struct kelp_stretch, for which that would do no more than count. */
u32 replay_quiet_verdicts(const struct replay *replay);

int replay_open_events(struct replay *replay);

/*
 * Takes the events that the crew holds, and those behind them, for the packets up to @last.
 * Without a @batch the capture has ended, and they belong to no packet.
 */
int replay_write_events(struct replay *replay, const struct capture_batch *batch, u32 last);

/* Says on standard error what happened. Fails if some packets got no verdict. */
int replay_summarise(struct replay *replay);

/* The same lines, during a run. */
void replay_report_statistics(void *context);

/* In a long run, says at once that packets are out of fuel, since each takes so long. */
void replay_tell_of_fuel(struct replay *replay);

/* These add up the handles of one program. The first has a line for each guard that has stopped a
 * packet. */
int report_guards_hit(struct kelp *const *cpus, u32 count);
int report_heap(struct kelp *const *cpus, u32 count);
