/*
 * One `kelp run` over a capture. Functions that return an int report their
 * errors and give an enum exit_status.
 */
#pragma once

#include "cli/args.h"
#include "cli/capture/capture.h"
#include "cli/capture/live.h"
#include "cli/feed/inputs.h"
#include "cli/files.h"
#include "cli/maps/maps.h"
#include "cli/run/contexts.h"
#include "cli/run/event_rows.h"
#include "cli/picker.h"
#include "cli/run/rooms.h"
#include "cli/run/verdicts.h"
#include "cli/text_file.h"

enum { DEFAULT_INGRESS = 1, RUN_FILES = 13 };

/* How many packets something happened to, and the number of the first. */
struct incident {
	u64 count, first;
};

enum route { ROUTE_PASSED, ROUTE_DROPPED };

enum { MAX_TARGETS = 16 };

/* An interface, CPU or queue that packets were redirected to. */
struct target {
	u32 id;
	u64 count;
};

struct tally {
	u64 packets; /* read from the capture, and picked */
	struct incident verdicts[KELP_MAX_OUTCOMES];
	struct incident out_of_fuel, too_long, heap_full, guarded, worker_lost, snapped, trimmed;
	u64 skipped;   /* for their link type */
	u64 unwritten; /* for the EtherType that they were given */
	struct target targets[MAX_TARGETS];
	u64 to_other_targets;
	u64 events;
};

struct replay {
	const struct args *args;
	struct kelp_source source;
	struct kelp_options options;
	struct inputs inputs;
	struct live live;
	struct maps maps;
	struct table_view printed; /* its map is NULL without --print */
	struct picker picker;
	struct kelp *kelp;
	const struct kelp_info *info;
	struct verdict_scheme scheme;
	struct file_use files[RUN_FILES];
	struct output_rules output_rules;
	struct rooms rooms;
	u64 ingress; /* of --ingress, or 0 */
	u64 traced;  /* the number of the packet to trace, or 0 */
	FILE *trace_stream;
	struct contexts contexts;
	struct text_file verdicts, events, context_lines;
	bool events_are_csv;
	struct event_rows event_rows;
	bool has_started; /* the files above are open */
	bool events_are_written, has_fitting_link, is_damaged, has_lost_worker;
	bool has_told_of_fuel;
	bool is_flushing; /* the capture has ended, so events belong to no packet */
	struct tally tally;

	/* Where in this batch the packets that ran are, for the numbers in their events. */
	u32 places[CAPTURE_MAX_BATCH];
	bool has_places; /* otherwise they all ran */
	u64 first_number, ran_before, ran_now;
	bool was_snapped[CAPTURE_MAX_BATCH]; /* before the run, if any in the batch may be */
};

/* Loads the catalog on first use: after the open that takes another worker, and many runs never
 * need it. */
int replay_describe(struct replay *replay);

int replay_capture(struct replay *replay);

/* Notes which packets of a batch the capture cut short. Comes before the run. */
void replay_note_snapped(struct replay *replay, const struct capture_batch *batch);

/* Counts the verdicts of a batch that has run, and gives each packet its route. */
void replay_route(struct replay *replay, const struct capture_batch *batch);

/* The verdicts, as in struct kelp_stretch, for which that would do no more than count. */
u32 replay_quiet_verdicts(const struct replay *replay);

int replay_open_events(struct replay *replay);

/* Takes the events of the batch that has just run. */
int replay_write_events(struct replay *replay);

/* Says on standard error what happened. Fails if some packets got no verdict. */
int replay_summarise(struct replay *replay);

/* The same lines, during a run. */
void replay_report_statistics(void *context);

/* In a long run, says at once that packets are out of fuel, since each takes so long. */
void replay_tell_of_fuel(struct replay *replay);
/* A line for each guard that has stopped a packet. */
int report_guards_hit(struct kelp *kelp);
int report_heap(struct kelp *kelp);
