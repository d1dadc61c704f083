#include "cli/search/search.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/capture/framing.h"
#include "cli/feed/inputs.h"
#include "cli/search/program.h"
#include "cli/watch.h"

enum {
	HOLD_MIB = 256,
	MAX_HOLD_MIB = 1 << 20,
	/* A connection that is only kept alive has a packet every two hours. */
	FLOW_TIMEOUT_MS = 3 * 3600 * 1000,
	FLOW_LIMIT = 4000000,
	/* For a packet that has no number, since the hold takes 0 for a record that is none. */
	NO_NUMBER = SEARCH_MATCH,
};

static int check_options(const struct args *args)
{
	if (!search_is_wanted(args))
		return args_refuse(args, OPTIONS(SEARCH_OPTIONS),
				   "needs --contains, --strings or --whole-flows");
	if (!args->option[OPT_CONTAINS] && !args->option[OPT_STRINGS] &&
	    args_refuse(args, OPTIONS(OPT_IGNORE_CASE), "needs --contains or --strings"))
		return STATUS_BAD_INPUT;
	if (!args->option[OPT_WHOLE_FLOWS] &&
	    args_refuse(args, OPTIONS(OPT_HOLD), "needs --whole-flows"))
		return STATUS_BAD_INPUT;
	return args_refuse(args, OPTIONS(OPT_RULES, OPT_CODE),
			   "does not go with --contains, --strings or --whole-flows");
}

int search_open(struct search **result, const struct args *args, const char *expression)
{
	const int status = check_options(args);
	u64 hold_mib = HOLD_MIB;
	struct search *search;

	if (status || !search_is_wanted(args))
		return status;
	*result = search = must_zero(1, sizeof(*search));
	search->args = search->picker.args = args;
	if (expression[strspn(expression, " \t\r\n")])
		search->picker.expression = must_copy(expression);
	search->options = args->kelp;
	search->options.flags = (args->kelp.flags & ~KELP_EXPR_DEEP) | KELP_ONE_CORE;
	search->options.heap_limit = KELP_MAX_HEAP;
	search->options.flow_limit = FLOW_LIMIT;
	search->options.flow_timeout_ms = FLOW_TIMEOUT_MS;
	if (args_number(args, OPT_HOLD, 1, MAX_HOLD_MIB, &hold_mib))
		return STATUS_BAD_INPUT;
	search->hold.limit = hold_mib << 20;
	return args_flows(args, &search->options) ?: strings_read(&search->strings, args);
}

void search_close(struct search *search)
{
	if (!search)
		return;
	for (struct held *held; (held = hold_take(&search->hold, &search->marks, UINT64_MAX));)
		free(held);
	kelp_close(search->kelp);
	picker_close(&search->picker);
	marks_release(&search->marks);
	free(search->strings.at);
	free(search);
}

static u32 task_of(const struct search *search)
{
	const u32 kind = !search->strings.count		       ? 0 :
			 search->args->option[OPT_IGNORE_CASE] ? SEARCH_IN_ANY_CASE :
								 SEARCH_EXACTLY;

	if (search->stage == STAGE_PACKETS)
		return kind;
	if (search->stage == STAGE_WRITING_FLOWS)
		return SEARCH_NUMBERS_ALL;
	return kind | (kind && search->stage == STAGE_FINDING_FLOWS ? SEARCH_NUMBERS_MATCHES :
								      SEARCH_NUMBERS_ALL);
}

static int enter_stage(struct search *search, enum search_stage stage, struct kelp_spare *spare)
{
	kelp_close(search->kelp);
	search->stage = stage;
	search->options.spare = spare;
	return search_program_open(&search->kelp, task_of(search), &search->strings,
				   search->options);
}

/* The second pass would only repeat what the first has said and counted. */
static bool is_repeat(const struct search *search)
{
	return search->stage == STAGE_WRITING_FLOWS;
}

int search_open_link(struct search *search, struct capture_link *link)
{
	if (!framing_fits(link->dlt) && link->is_only)
		return report_usage("kelp cannot follow flows on link type %s", LINK_NAME(link));
	if (framing_fits(link->dlt)) {
		link->kelp = search->kelp;
		watch_handle(search->kelp);
	}
	return is_repeat(search) ? STATUS_DONE :
				   picker_open_link(&search->picker, link, &search->every_packet);
}

void search_close_link(struct search *search, const struct capture_link *link)
{
	watch_forget_handles();
	if (is_repeat(search))
		return;
	picker_close_link(&search->picker, link);
	search->unsearched += link->skipped;
	if (link->skipped)
		report("kelp cannot follow flows on link type %s", LINK_NAME(link));
	if (link->kelp)
		kelp_get_counters(search->kelp, &search->counters);
}

struct capture_skim search_plan_skim(const struct search *search, const struct capture_link *link)
{
	const bool needs_each = task_of(search) & SEARCH_NUMBERS_ALL;

	return (struct capture_skim){ needs_each ? NULL : link->kelp, .quiet = BIT(0),
				      .reads_payloads = true };
}

static int report_lost(const struct search *search, const struct capture_batch *batch)
{
	report("%s", kelp_last_error(search->kelp)->message);
	report("packets from number %" PRIu64 " on were not searched", batch->first_number);
	return STATUS_NO_VERDICT;
}

static int take_links(struct search *search, const struct capture_batch *batch)
{
	struct kelp_event event;
	struct search_link link;
	int result;

	while ((result = kelp_next_event(search->kelp, &event)) == 1)
		if (event.size == sizeof(link) && !is_repeat(search))
			marks_link(&search->marks,
				   *(struct search_link *)memcpy(&link, event.data, sizeof(link)));
	return result ? report_lost(search, batch) : STATUS_DONE;
}

static int run_program(struct search *search, struct capture_batch *batch)
{
	bool has_fragment = false;

	if (batch->skimmed ? batch->twin_result : capture_run_in_order(batch, 0, batch->count))
		return report_lost(search, batch);
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->links[i]->kelp && batch->packets[i].status) {
			search->unsearched += !is_repeat(search);
			batch->verdicts[i] = 0;
		}
		if (batch->verdicts[i] == SEARCH_OUT_OF_NUMBERS)
			return report_usage("packet %" PRIu64
					    " is past the limit of %d flows or datagrams",
					    capture_number(batch, i), SEARCH_MAX_NUMBER);
		has_fragment |= batch->verdicts[i] & SEARCH_FRAGMENT;
	}
	return has_fragment ? take_links(search, batch) : STATUS_DONE;
}

/* Only a first fragment shows its ports, so the expression may hold for any of a datagram's. */
static bool is_selected(struct search *search, u32 verdict, bool is_picked)
{
	if (verdict & SEARCH_FRAGMENT && is_picked && search->picker.expression)
		marks_add(&search->marks, verdict, MARK_PICKED);
	return (verdict & SEARCH_MATCH || !search->strings.count) &&
	       (is_picked || marks_have(&search->marks, verdict, MARK_PICKED));
}

static int select_packets(struct search *search, struct capture_batch *batch)
{
	const bool has_expression = search->picker.expression;

	if (has_expression && picker_test(&search->picker, batch, search->picks))
		return STATUS_NO_VERDICT;
	for (size_t i = 0; i < batch->count; i++) {
		u32 *verdict = &batch->verdicts[i];
		const bool selects = *verdict && is_selected(search, *verdict,
							     !has_expression || search->picks[i]);

		search->unsearched += has_expression && *verdict && batch->originals[i].status;
		if (search->stage == STAGE_PACKETS)
			*verdict = selects;
		else if (selects)
			marks_add(&search->marks, *verdict, MARK_SELECTED);
		else if (!*verdict)
			*verdict = NO_NUMBER;
	}
	return STATUS_DONE;
}

int search_run_batch(struct search *search, struct capture_batch *batch)
{
	const int status = run_program(search, batch);

	if (status || !is_repeat(search))
		return status ?: select_packets(search, batch);
	for (size_t i = 0; i < batch->count; i++)
		batch->verdicts[i] = marks_have(&search->marks, batch->verdicts[i], MARK_SELECTED);
	return STATUS_DONE;
}

static int open_link(void *search, struct capture_link *link)
{
	return search_open_link(search, link);
}

static void close_link(void *search, struct capture_link *link)
{
	search_close_link(search, link);
}

static struct capture_skim plan_skim(void *search, const struct capture_link *link)
{
	return search_plan_skim(search, link);
}

static int find_in_batch(void *search, struct capture_batch *batch)
{
	return search_run_batch(search, batch);
}

static int find_flows(struct search *search, const struct capture_job *job)
{
	bool is_damaged = false;
	const int status = capture_pass(&(const struct capture_job){
		.inputs = job->inputs,
		.wants_ethernet = true,
		.has_workers = job->has_workers,
		.runs_to_end = true,
		.is_damaged = &is_damaged,
		.context = search,
		.open_link = open_link,
		.route_batch = find_in_batch,
		.plan_skim = plan_skim,
		.close_link = close_link,
	});

	return is_damaged ? STATUS_DONE : status;
}

int search_start(struct search *search, const struct capture_job *job, struct kelp_spare *spare)
{
	search->every_packet.index = job->live ? job->live->index : 0;
	if (!search->args->option[OPT_WHOLE_FLOWS])
		return enter_stage(search, STAGE_PACKETS, spare);
	if (job->live || !inputs_can_be_read_again(job->inputs))
		return enter_stage(search, STAGE_HOLDING, spare);
	return enter_stage(search, STAGE_FINDING_FLOWS, spare) ?:
		       find_flows(search, job)		       ?:
		       picker_finish(&search->picker)	       ?:
		       enter_stage(search, STAGE_WRITING_FLOWS, NULL);
}

static bool report_missed(u64 count, const char *what)
{
	if (count)
		report("%s: %" PRIu64, what, count);
	return count;
}

int search_finish(struct search *search)
{
	const struct kelp_counters *counters = &search->counters;
	const int status = picker_finish(&search->picker);
	bool has_missed = report_missed(search->unsearched, "packets that were not searched");

	has_missed |= report_missed(marks_count_incomplete(&search->marks),
				    "selected flows whose first packets could not be held back "
				    "(see --hold, or read a file)");
	has_missed |= report_missed(counters->broken_streams,
				    "connections with too many gaps to search across");
	has_missed |= report_missed(counters->evicted_flows,
				    "flows that were forgotten, and so may have been cut in two "
				    "(see --flow-limit)");
	return status ?: has_missed ? STATUS_NO_VERDICT : STATUS_DONE;
}
