/* kelp filter: select a capture's packets with a tcpdump expression. */
#include "cli/filter/filter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/expression.h"
#include "cli/feed/inputs.h"
#include "cli/files.h"
#include "cli/filter/code.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/watch.h"

/* Names are resolved and lists are read once, so that all handles on a link run the same code. */
static int translate(const struct filter *filter, const struct capture_link *link,
		     struct kelp_buffer *code, struct kelp_error *error)
{
	struct kelp_source source = expression_source(filter->args, filter->expression);
	struct kelp_options options = filter->options;

	source.dlt = link->dlt;
	options.flags |= link->swapped ? KELP_EXPR_SWAPPED : 0;
	if (filter->rules.count)
		return rules_compile_for(&filter->rules, link->dlt, &options, code, error);
	return kelp_report(&source, &options, KELP_REPORT_COMPILED, code, error);
}

static struct kelp *open_twin(void *context, const struct capture_link *link)
{
	const struct filter *filter = context;
	struct kelp_options options = filter->args->kelp;

	/* A twin runs a whole chunk, so it could not be paused. The loops over layers are short. */
	if (kelp_get_info(link->kelp)->flags & KELP_INFO_SPENDS_FUEL &&
	    !(options.flags & KELP_EXPR_DEEP))
		return NULL;
	options.flags |= KELP_NO_SPIN | KELP_ONE_CORE;
	return expression_open(&link->code, &options, NULL);
}

/* Only D-Bus allows packets that are too long to run. */
static void note_fit(struct filter *filter, const struct capture_link *link)
{
	watch_handle(link->kelp);
	filter->fits_a_link = true;
	filter->may_be_undecided |=
		kelp_get_info(link->kelp)->flags & KELP_INFO_SPENDS_FUEL || link->dlt == DLT_DBUS;
}

static int open_link(void *context, struct capture_link *link)
{
	struct filter *filter = context;
	struct kelp_error error;

	if (!translate(filter, link, &link->code, &error))
		link->kelp = expression_open(&link->code, &filter->options, &error);
	if (link->kelp) {
		note_fit(filter, link);
		if (filter->live.pcap)
			live_narrow(&filter->live, &link->code);
		return STATUS_DONE;
	}
	free(link->code.data);
	if (error.code != -EPROTONOSUPPORT || link->is_only)
		return report_error(&error);
	if (!filter->misfit.code)
		filter->misfit = error;
	return STATUS_DONE;
}

/* For -d, which wants only the first link. Only a failure ends a pass there. */
static int print_code(void *context, struct capture_link *link)
{
	struct filter *filter = context;

	filter->has_printed_code = !code_print(filter->args, filter->expression, link,
					       filter->output_rules.snap_length);
	return STATUS_BAD_INPUT;
}

static void close_link(void *context, struct capture_link *link)
{
	const struct filter *filter = context;

	watch_forget_handles();
	if (link->kelp) {
		kelp_close(link->kelp);
		free(link->code.data);
	} else if (filter->fits_a_link) {
		report("the expression has no meaning for link type %s, so its %" PRIu64
		       " packet%s did not match",
		       LINK_NAME(link), link->skipped, link->skipped == 1 ? "" : "s");
	}
}

static int report_lost_worker(const struct capture_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		const struct kelp *kelp = batch->twin ?: batch->links[i]->kelp;

		if (kelp && kelp_last_error(kelp)->code) {
			report("%s", kelp_last_error(kelp)->message);
			break;
		}
	}
	report("packets from number %" PRIu64 " on were not filtered", batch->first_number);
	return STATUS_NO_VERDICT;
}

/* Ends the batch with the packet that reaches the limit. */
static void apply_limit(const struct filter *filter, struct capture_batch *batch)
{
	u64 left = filter->limit - filter->matched;

	if (left > batch->count)
		return;
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->verdicts[i] && !--left) {
			batch->count = i + 1;
			batch->stop = true;
		}
	}
}

static void route_matches(struct filter *filter, const struct capture_batch *batch)
{
	const u32 *verdicts = batch->verdicts;
	size_t count = batch->count, matched = 0;
	u8 *routes = batch->routes;

	for (size_t i = 0; i < count; i++) {
		bool matches = verdicts[i];

		routes[i] = !matches * CAPTURE_NOWHERE;
		matched += matches;
	}
	for (u32 verdict = 1; batch->skimmed && verdict < KELP_SKIM_VERDICTS; verdict++)
		matched += batch->skimmed->counts[verdict];
	filter->seen += capture_span(batch);
	filter->matched += matched;
	for (size_t i = 0; filter->may_be_undecided && i < count; i++)
		filter->undecided += batch->packets[i].status != KELP_STATUS_OK;
}

static void print_matches(struct filter *filter, struct capture_batch *batch)
{
	progress_hold();
	for (size_t i = 0; i < batch->count; i++)
		if (batch->verdicts[i])
			printer_add(&filter->printer, capture_number(batch, i), batch->links[i],
				    &batch->originals[i]);
	printer_flush(&filter->printer);
	batch->stop |= !flush_stdout();
	progress_release();
}

void filter_take_verdicts(struct filter *filter, struct capture_batch *batch)
{
	const u64 matched_before = filter->matched;

	apply_limit(filter, batch);
	if (filter->rules.count)
		rules_count(&filter->rules, batch->verdicts, batch->count);
	route_matches(filter, batch);
	if (filter->prints_lines && filter->matched > matched_before)
		print_matches(filter, batch);
}

static int route_batch(void *context, struct capture_batch *batch)
{
	struct filter *filter = context;

	if (capture_run_batch(batch))
		return report_lost_worker(batch);
	filter_take_verdicts(filter, batch);
	deep_hint_look(&filter->hint, batch);
	if (filter->undecided && !filter->has_told_of_fuel && watch_has_run_long()) {
		report("the expression is running out of fuel on some packets, which do not match");
		filter->has_told_of_fuel = true;
	}
	return STATUS_DONE;
}

static struct capture_skim plan_skim(void *context, const struct capture_link *link)
{
	const struct filter *filter = context;
	const char *const *option = filter->args->option;
	const bool only_counts =
		option[OPT_COUNT] && !option[OPT_WRITE] && !option[OPT_LIMIT] && !option[OPT_RULES];
	const u32 quiet = only_counts ? BIT(KELP_SKIM_VERDICTS) - 1 : BIT(0);

	return (struct capture_skim){
		link->kelp, .quiet = deep_hint_wants_all(&filter->hint, filter->seen) ? 0 : quiet
	};
}

static void report_statistics(void *context)
{
	const struct filter *filter = context;

	report("so far %" PRIu64 " packet%s, %" PRIu64 " matched", filter->seen,
	       filter->seen == 1 ? "" : "s", filter->matched);
}

static int filter_by_expression(struct filter *filter, const struct capture_job *job)
{
	int status;

	filter->options.interface = filter->live.index;
	deep_hint_start(&filter->hint, expression_source(filter->args, filter->expression),
			&filter->options);
	filter->options.flags |= job->live ? KELP_EXPR_SOCKET : 0;
	status = capture_pass(job);
	deep_hint_finish(&filter->hint);
	return status;
}

static int filter_capture(struct filter *filter)
{
	const char *const *option = filter->args->option;
	const struct capture_job job = {
		.inputs = filter->inputs,
		.live = option[OPT_INTERFACE] ? &filter->live : NULL,
		.outputs = { filter->rules.outputs ? NULL : option[OPT_WRITE] },
		.output_rules = filter->output_rules,
		.split_paths = filter->rules.outputs,
		.split_count = filter->rules.outputs ? filter->rules.count : 0,
		.nano = option[OPT_NANO],
		.has_workers = !(filter->options.flags & KELP_IN_PROCESS),
		.context = filter,
		.open_link = option[OPT_CODE] ? print_code : open_link,
		.route_batch = route_batch,
		.open_twin = open_twin,
		.plan_skim = plan_skim,
		.report_statistics = report_statistics,
		.close_link = close_link,
	};
	bool stdout_is_taken = option[OPT_WRITE] && is_standard(option[OPT_WRITE]);
	const int status =
		filter->search ? filter_search(filter, job) : filter_by_expression(filter, &job);

	if (filter->has_printed_code)
		return STATUS_DONE;
	if (!filter->fits_a_link)
		return filter->misfit.code ? report_error(&filter->misfit) : status;
	if (filter->rules.count)
		rules_print_counts(&filter->rules, stdout_is_taken ? stderr : stdout);
	else if (option[OPT_COUNT])
		fprintf(stdout_is_taken ? stderr : stdout, "%" PRIu64 " packet%s\n",
			filter->matched, filter->matched == 1 ? "" : "s");
	if (!filter->undecided)
		return status;
	report("the expression ran out of fuel on %" PRIu64 " packet%s, which did not match",
	       filter->undecided, filter->undecided == 1 ? "" : "s");
	return status ?: STATUS_NO_VERDICT;
}

static int read_rules(struct filter *filter, const struct file_use *inputs, size_t count)
{
	const struct args *args = filter->args;
	const char *pattern = args->option[OPT_WRITE];
	int status;

	if (args->operand_count || args->option[OPT_EXPR_FILE])
		return report_usage("give --rules or an expression, not both");
	if (rules_are_in_pattern(pattern) && rotation_is_wanted(&filter->output_rules.rotation))
		return report_usage("-C and -G do not go with {rule} in -w");
	if (args_refuse(args, OPTIONS(OPT_CODE), "needs one expression, not --rules"))
		return STATUS_BAD_INPUT;
	status = rules_read(&filter->rules, args->option[OPT_RULES]);
	if (status)
		return status;
	filter->expression = rules_as_one_expression(&filter->rules);
	return rules_are_in_pattern(pattern) ?
		       rules_name_outputs(&filter->rules, pattern, inputs, count) :
		       STATUS_DONE;
}

static int read_selection(struct filter *filter, const struct file_use *inputs, size_t count)
{
	if (filter->args->option[OPT_RULES])
		return read_rules(filter, inputs, count);
	if (rules_are_in_pattern(filter->args->option[OPT_WRITE]))
		return report_usage("{rule} in -w needs --rules FILE");
	filter->expression = expression_choose(filter->args, 0);
	return filter->expression ? STATUS_DONE : STATUS_BAD_INPUT;
}

static int filter_inputs(const struct args *args, const struct inputs *inputs)
{
	const char *output = args->option[OPT_WRITE];
	struct file_use files[] = {
		{ "the capture", inputs_standard_path(inputs), false },
		{ "-F", args->option[OPT_EXPR_FILE], false },
		{ "--strings", args->option[OPT_STRINGS], false },
		{ "--rules", args->option[OPT_RULES], false },
		{ "-w", rules_are_in_pattern(output) ? NULL : output, true },
	};
	struct file_use *const written = &files[ARRAY_SIZE(files) - 1];
	const bool has_packets = inputs_are_given(args) || args->option[OPT_INTERFACE];
	struct filter filter = {
		.args = args,
		.inputs = inputs,
		.options = args->kelp,
		.limit = UINT64_MAX,
		.prints_lines = !output && !args->option[OPT_COUNT] && !args->option[OPT_RULES],
	};
	int status;

	if (output_rules_parse(args, &filter.output_rules))
		return STATUS_BAD_INPUT;
	written->path = output_rules_checkable(&filter.output_rules, written->path);
	if (args_number(args, OPT_LIMIT, 1, UINT64_MAX, &filter.limit) ||
	    printer_open(&filter.printer, args, filter.output_rules.snap_length, stdout) ||
	    files_check(files, ARRAY_SIZE(files)))
		return STATUS_BAD_INPUT;
	status = read_selection(&filter, files, ARRAY_SIZE(files) - 1);
	status = status ?: search_open(&filter.search, args, filter.expression);
	if (!status && !has_packets)
		status = code_print_without_link(args, filter.expression,
						 filter.output_rules.snap_length);
	if (status || !has_packets)
		goto out;
	filter.options.flags |=
		KELP_EXPR_FILES | KELP_NO_SPIN | (inputs->count ? KELP_ONE_CORE : 0);
	filter.options.spare = args_start_spare(args);
	status = live_open(&filter.live, args) ?: files_try_outputs(files, ARRAY_SIZE(files));
	status = status ?: rules_try_outputs(&filter.rules) ?: filter_capture(&filter);
	kelp_spare_free(filter.options.spare);
	live_close(&filter.live);
out:
	search_close(filter.search);
	printer_close(&filter.printer);
	rules_release(&filter.rules);
	free(filter.expression);
	return status;
}

static int run_filter(const struct args *args)
{
	struct inputs inputs;
	int status;

	if (args->option[OPT_LIST_INTERFACES])
		return interfaces_print();
	if (!inputs_are_given(args) && !args->option[OPT_INTERFACE] && !args->option[OPT_CODE])
		return report_usage(
			"filter needs a capture: -r FILE, -r - for standard input, or -i IFACE");
	status = inputs_open(&inputs, args) ?: filter_inputs(args, &inputs);
	inputs_release(&inputs);
	return status;
}

const struct command command_filter = {
	.name = "filter",
	.synopsis = "(-r FILE... | -i IFACE) [-w FILE] [OPTION...] [EXPRESSION]",
	.summary = "Select packets with a tcpdump expression, or by what they contain",
	.options = OPTIONS(INPUT_OPTIONS, OPT_WRITE, OPT_LIMIT, OPT_COUNT, OPT_EXPR_FILE, OPT_RULES,
			   OPT_DEEP, OPT_NANO, LIVE_OPTIONS, PRINTER_OPTIONS, OUTPUT_OPTIONS,
			   OPT_LIST_INTERFACES, OPT_CODE, SEARCH_OPTIONS, ENGINE_OPTIONS),
	.run = run_filter,
};
