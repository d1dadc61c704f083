/*
 * An expression that picks packets beside a program, and the -c and --shard of `kelp run`. It sees
 * each link as it is. Functions that return an int report errors and give an enum exit_status.
 */
#pragma once

#include "cli/args.h"
#include "cli/capture/capture.h"
#include "cli/capture/live.h"

#define PICKER_OPTIONS OPT_EXPR_FILE, OPT_DEEP, OPT_LIMIT

struct picked_link {
	const struct capture_link *link;
	struct capture_link own; /* whose handle is the expression's */
};

struct picker {
	const struct args *args;
	char *expression;	/* or NULL */
	u32 shard, shard_count; /* from 0; the count is 0 without --shard */
	u64 limit, picked, left_out, undecided;
	struct picked_link **links;
	size_t link_count;
	bool fits_a_link;
	struct kelp_error misfit; /* why it does not fit the first link that it does not */

	/* In a batch, a packet that is left out has this for its link, so it is not run. */
	struct capture_link nowhere;
	struct capture_link *of_batch[CAPTURE_MAX_BATCH];
};

/* Prepares a zeroed @picker, which is to be closed even if this fails. */
int picker_open(struct picker *picker, const struct args *args);
void picker_close(struct picker *picker);

int picker_open_link(struct picker *picker, const struct capture_link *link,
		     const struct live *live);
void picker_close_link(struct picker *picker, const struct capture_link *link);

/* The expression's, or NULL if it has no meaning for the link. */
struct kelp *picker_handle(const struct picker *picker, const struct capture_link *link);

/* Gives the expression's verdict on each packet of the batch. */
int picker_test(struct picker *picker, const struct capture_batch *batch, u32 *verdicts);

/* Comes before the run. It may shorten the batch, to end with the packet that reaches -c. */
int picker_pick(struct picker *picker, struct capture_batch *batch);

/* Comes after, since a pause may shorten it too. Returns whether -c has been reached. */
bool picker_count(struct picker *picker, const struct capture_batch *batch);

/* After the last batch: fails if the expression had no meaning for any link. */
int picker_finish(const struct picker *picker);

static inline bool picker_left_out(const struct picker *picker, const struct capture_batch *batch,
				   size_t index)
{
	return batch->links[index] == &picker->nowhere;
}
