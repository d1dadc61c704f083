/*
 * Selecting packets by strings and by flows: a flow program sees every packet, and the expression
 * only tells which of its findings count.
 *
 * For whole flows, a first pass over files finds the flows and a second writes them. Both number
 * the flows alike, since the program is deterministic. A stream is held back instead.
 * Functions that return an int report errors and give an enum exit_status.
 */
#pragma once

#include "cli/picker.h"
#include "cli/search/hold.h"
#include "cli/search/strings.h"

#define SEARCH_OPTIONS \
	OPT_CONTAINS, OPT_STRINGS, OPT_IGNORE_CASE, OPT_WHOLE_FLOWS, OPT_HOLD, FLOW_OPTIONS

enum search_stage { STAGE_PACKETS, STAGE_FINDING_FLOWS, STAGE_WRITING_FLOWS, STAGE_HOLDING };

struct search {
	const struct args *args;
	struct kelp_options options;
	struct strings strings;
	struct picker picker;
	struct live every_packet; /* for the picker, which must not narrow the capture */
	enum search_stage stage;
	struct kelp *kelp;
	struct marks marks;
	struct hold hold;
	u64 unsearched; /* packets of other links, or without a verdict */
	struct kelp_counters counters;
	u32 picks[CAPTURE_MAX_BATCH];
};

static inline bool search_is_wanted(const struct args *args)
{
	return args->option[OPT_CONTAINS] || args->option[OPT_STRINGS] ||
	       args->option[OPT_WHOLE_FLOWS];
}

/* Reads the options. *@result stays NULL if they ask for none; close it even after a failure. */
int search_open(struct search **result, const struct args *args, const char *expression);
void search_close(struct search *search);

/* Opens the program, and makes any first pass that @job needs. */
int search_start(struct search *search, const struct capture_job *job, struct kelp_spare *spare);

/* For the job of the pass that selects. */
int search_open_link(struct search *search, struct capture_link *link);
void search_close_link(struct search *search, const struct capture_link *link);
struct capture_skim search_plan_skim(const struct search *search, const struct capture_link *link);

/* Leaves a verdict that is 0 unless the packet is selected; or in STAGE_HOLDING, for the hold. */
int search_run_batch(struct search *search, struct capture_batch *batch);

/* Tells of whatever may have been missed. */
int search_finish(struct search *search);
