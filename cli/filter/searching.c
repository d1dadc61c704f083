/* The pass of `kelp filter` when it searches, or selects whole flows. */
#include <stdlib.h>
#include <time.h>

#include "cli/capture/link.h"
#include "cli/filter/filter.h"
#include "cli/progress.h"

/* A quiet interface would take hours to fill the hold, and what is selected waits in it too. */
enum { LIVE_HOLD_SECONDS = 10 };

static int open_link(void *context, struct capture_link *link)
{
	struct filter *filter = context;
	const int status = search_open_link(filter->search, link);

	filter->fits_a_link |= !status && link->kelp;
	return status;
}

static void close_link(void *context, struct capture_link *link)
{
	search_close_link(((struct filter *)context)->search, link);
}

static struct capture_skim plan_skim(void *context, const struct capture_link *link)
{
	return search_plan_skim(((struct filter *)context)->search, link);
}

static int route_batch(void *context, struct capture_batch *batch)
{
	struct filter *filter = context;
	const int status = search_run_batch(filter->search, batch);

	if (status)
		return status;
	if (filter->search->stage != STAGE_HOLDING) {
		filter_take_verdicts(filter, batch);
		return STATUS_DONE;
	}
	memset(batch->routes, CAPTURE_NOWHERE, batch->count);
	filter->seen += batch->count;
	batch->stop = filter->matched == filter->limit || ferror(stdout);
	return STATUS_DONE;
}

static void let_go(struct filter *filter, struct held *held, struct bytes *output)
{
	if (filter->matched == filter->limit)
		return;
	filter->matched += !!held->verdict;
	if (filter->args->option[OPT_WRITE])
		bytes_append(output, held->record, held->size);
	if (!filter->prints_lines || !held->verdict)
		return;
	if (held->needs_import)
		link_import(held->link, &held->packet);
	printer_add(&filter->printer, held->number, held->link, &held->packet);
}

static void hold(void *context, const struct chunk *chunk, struct bytes *output)
{
	struct filter *filter = context;
	struct search *search = filter->search;
	const u64 overdue =
		filter->live.pcap ? (time(NULL) - LIVE_HOLD_SECONDS) * NS_PER_SECOND : 0;

	if (chunk)
		hold_add(&search->hold, chunk);
	progress_hold();
	for (struct held *held;
	     (held = hold_take(&search->hold, &search->marks, chunk ? overdue : UINT64_MAX));
	     free(held))
		let_go(filter, held, output);
	if (filter->prints_lines) {
		printer_flush(&filter->printer);
		flush_stdout();
	}
	progress_release();
}

int filter_search(struct filter *filter, struct capture_job job)
{
	struct search *search = filter->search;
	int status = search_start(search, &job, filter->options.spare), missed;

	if (status)
		return status;
	job.is_repeat = search->stage == STAGE_WRITING_FLOWS;
	job.wants_ethernet = true;
	job.open_link = open_link;
	job.route_batch = route_batch;
	job.open_twin = NULL;
	job.plan_skim = plan_skim;
	job.hold = search->stage == STAGE_HOLDING ? hold : NULL;
	job.close_link = close_link;
	status = capture_pass(&job);
	missed = search_finish(search);
	return status ?: missed;
}
