/* `kelp run`: reads the options, opens the program with its maps, and writes what it leaves. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/replacement.h"
#include "cli/report.h"
#include "cli/run/memory.h"
#include "cli/run/replay.h"
#include "cli/run/saved.h"
#include "cli/watch.h"

#define PACKET_OPTIONS                                                                         \
	OPT_WRITE, OPT_DROPPED, OPT_NANO, OPT_VERDICTS, OPT_EVENTS, OPT_EVENT_TYPE, OPT_TRACE, \
		OPT_COVERAGE, OPT_INGRESS, OPT_HEADROOM, OPT_TAILROOM, CONTEXT_OPTIONS,        \
		FLOW_OPTIONS, OUTPUT_OPTIONS, PICKER_OPTIONS, OPT_SHARD, OPT_STATS, OPT_RELOAD
#define MAP_OPTIONS OPT_MAPS, OPT_DUMP, OPT_PRINT, OPT_SORT, OPT_TOP, OPT_CSV, OPT_AS, OPT_MAP_SIZE
#define CREW_OPTIONS OPT_JOBS, OPT_THEN
#define SAVED_OPTIONS OPT_SAVE, OPT_RESTORE

static bool has_packets(const struct args *args)
{
	return inputs_are_given(args) || args->option[OPT_INTERFACE];
}

static int check_usage(const struct args *args)
{
	const char *const *option = args->option;

	if (args->operand_count > 1 && (option[OPT_MEM] || !has_packets(args)))
		return report_usage("run takes one program; an expression after it needs packets");
	if (option[OPT_MEM])
		return args_refuse(args,
				   OPTIONS(INPUT_OPTIONS, LIVE_OPTIONS, PACKET_OPTIONS, MAP_OPTIONS,
					   CREW_OPTIONS, SAVED_OPTIONS),
				   "does not go with --mem");
	if (!option[OPT_PRINT] &&
	    args_refuse(args, OPTIONS(OPT_SORT, OPT_TOP), "needs --print MAP"))
		return STATUS_BAD_INPUT;
	if (has_packets(args))
		return STATUS_DONE;
	if (!option[OPT_DUMP] && !option[OPT_PRINT] && !option[OPT_SAVE])
		return report_usage(
			"run needs a capture (-r FILE), an interface (-i IFACE) or bytes (--mem HEX)");
	return args_refuse(args, OPTIONS(PACKET_OPTIONS),
			   "needs a capture (-r FILE) or an interface (-i IFACE)");
}

/* What is read again must be there to be read again. */
static int check_reload(const struct args *args)
{
	if (!args->option[OPT_RELOAD])
		return STATUS_DONE;
	if (!args->option[OPT_INTERFACE] || !args->option[OPT_MAPS])
		return report_usage("--reload needs an interface (-i IFACE) and --maps FILE");
	for (int i = 0; i < args->times[OPT_MAPS]; i++) {
		const char *path = maps_path(args->values[OPT_MAPS][i]);
		struct stat file;

		if (is_standard(path) || (!stat(path, &file) && !S_ISREG(file.st_mode)))
			return report_usage("--reload cannot read %s again", input_name(path));
	}
	watch_for_reloads();
	return STATUS_DONE;
}

static int read_numbers(struct replay *replay)
{
	struct kelp_options *options = &replay->options;
	const struct args *args = replay->args;
	u64 heap_mb = 0, memory_mb = 0, cpus = 0, seconds = 0;

	if (args_number(args, OPT_HEAP_LIMIT, 1, KELP_MAX_HEAP >> 20, &heap_mb) ||
	    args_number(args, OPT_MEMORY_LIMIT, 1, UINT32_MAX, &memory_mb) ||
	    args_number(args, OPT_JOBS, 1, KELP_MAX_CPUS, &cpus) ||
	    args_number(args, OPT_STATS, 1, UINT32_MAX, &seconds))
		return STATUS_BAD_INPUT;
	watch_ask_for_statistics((u32)seconds);
	options->cpus = (u32)cpus;
	options->heap_limit = (u32)(heap_mb << 20);
	options->memory_limit_mb = (u32)memory_mb;
	return args_number(args, OPT_FUEL, 1, INT64_MAX, &options->fuel)	       ?:
		       args_number(args, OPT_SEED, 0, UINT64_MAX, &options->seed)      ?:
		       trace_list_parse(&replay->traced, args)			       ?:
		       args_number(args, OPT_INGRESS, 1, UINT32_MAX, &replay->ingress) ?:
		       args_number(args, OPT_TOP, 1, UINT64_MAX, &replay->printed.top) ?:
		       output_rules_parse(args, &replay->output_rules)		       ?:
		       rooms_check(args);
}

static int check_input(const struct replay *replay, const char *role, const char *path)
{
	struct file_use uses[1 + RUN_FILES] = { { role, path, false } };

	memcpy(uses + 1, replay->files, sizeof(replay->files));
	return files_check(uses, ARRAY_SIZE(uses));
}

/* Those of the options that may be repeated. */
static int check_further_inputs(const struct replay *replay)
{
	const struct args *args = replay->args;
	int status = STATUS_DONE;

	for (int i = 0; i < args->times[OPT_MAPS] && !status; i++)
		status = check_input(replay, "--maps", maps_path(args->values[OPT_MAPS][i]));
	for (u32 i = 1; i < replay->stage_count && !status; i++)
		status = check_input(replay, "--then", replay->stages[i].path);
	return status;
}

static int choose_event_form(struct replay *replay)
{
	const char *const *option = replay->args->option;
	const char *suffix = strrchr(replay->events.path ?: "", '.');
	const bool is_asked = option[OPT_CSV] && !option[OPT_PRINT];

	replay->events_are_csv = is_asked || (suffix && !strcasecmp(suffix, ".csv"));
	if (is_asked && (!replay->events.path || !has_packets(replay->args)))
		return report_usage("--csv needs --print MAP, or --events FILE");
	return STATUS_DONE;
}

/* Standard output takes one thing: what was sent there, else the trace, else the events. */
static int plan_files(struct replay *replay)
{
	const char *const *option = replay->args->option;
	const struct file_use uses[RUN_FILES] = {
		{ "the program", replay->args->operands[0], false },
		{ "the capture", inputs_standard_path(&replay->inputs), false },
		{ "--btf", option[OPT_BTF], false },
		{ "-F", option[OPT_EXPR_FILE], false },
		{ "--restore", saved_input(replay->args), false },
		{ "--save", option[OPT_SAVE], true },
		{ "-w", output_rules_checkable(&replay->output_rules, option[OPT_WRITE]), true },
		{ "--dropped", output_rules_checkable(&replay->output_rules, option[OPT_DROPPED]),
		  true },
		{ "--verdicts", option[OPT_VERDICTS], true },
		{ "--events", option[OPT_EVENTS], true },
		{ "--contexts", option[OPT_CONTEXTS], true },
		{ "--dump", option[OPT_DUMP], true },
		{ "--coverage", option[OPT_COVERAGE], true },
		{ "--print", option[OPT_PRINT] ? "-" : NULL, true },
	};
	bool is_stdout_free = !files_take_stdout(uses, ARRAY_SIZE(uses));

	memcpy(replay->files, uses, sizeof(uses));
	replay->trace_stream = is_stdout_free ? stdout : stderr;
	replay->verdicts.path = option[OPT_VERDICTS];
	replay->context_lines.path = option[OPT_CONTEXTS];
	replay->events.path = option[OPT_EVENTS]			   ?:
				      is_stdout_free && !option[OPT_TRACE] ? "-" :
									     NULL;
	replay->events_are_written = replay->events.path;
	return choose_event_form(replay)	    ?:
		       check_further_inputs(replay) ?:
						      files_check(uses, ARRAY_SIZE(uses));
}

static int apply_each(struct replay *replay, enum option_id id,
		      int (*apply)(struct maps *maps, const char *assignment))
{
	const struct args *args = replay->args;
	int status = STATUS_DONE;

	for (int i = 0; i < args->times[id] && !status; i++)
		status = maps_apply(&replay->stages->maps, args->values[id][i], apply);
	return status;
}

static int prepare_maps(struct replay *replay)
{
	const char *const *option = replay->args->option, *printed = option[OPT_PRINT];
	struct maps *maps = &replay->stages->maps;
	int status;

	if (args_first_given(replay->args, OPTIONS(MAP_OPTIONS, OPT_EVENT_TYPE, OPT_TRACE)) ==
		    OPTION_COUNT &&
	    replay->options.cpus <= 1)
		return STATUS_DONE;
	status = programs_describe(replay)					 ?:
			 apply_each(replay, OPT_MAP_SIZE, maps_set_size)	 ?:
			 apply_each(replay, OPT_EVENT_TYPE, maps_set_event_type) ?:
			 apply_each(replay, OPT_AS, maps_set_notation);
	if (!status && printed) {
		replay->printed.maps = maps_owner(maps, printed, strlen(printed));
		status = maps_choose(replay->printed.maps, "--print", printed, strlen(printed),
				     item_has_entries, &replay->printed.map);
	}
	replay->printed.sort = option[OPT_SORT];
	replay->printed.as_csv = option[OPT_CSV];
	if (!status && printed)
		status = maps_check_view(&replay->printed);
	return status ?:
			maps_read(maps, replay->args->values[OPT_MAPS],
				  replay->args->times[OPT_MAPS]);
}

static int put_dump(struct replay *replay, FILE *out)
{
	return maps_dump(&replay->stages->maps, out);
}

static int put_coverage(struct replay *replay, FILE *out)
{
	int status = STATUS_DONE;

	for (size_t i = 0; i < replay->handle_count && !status; i++)
		status = coverage_add(&replay->coverage, replay->handles[i]);
	if (!status)
		coverage_print(&replay->coverage, out);
	return status;
}

/* Writes the file of the option @id, if that was given. */
static int write_whole(struct replay *replay, enum option_id id,
		       int (*put)(struct replay *replay, FILE *out), bool is_partial)
{
	const char *path = replay->args->option[id];
	struct replacement whole = { .file.path = path };
	char partial[PARTIAL_PATH_SIZE];
	int status;

	if (!path)
		return STATUS_DONE;
	if (is_partial && partial_path(path, partial)) {
		whole.file.path = partial;
		whole.model = path;
	}
	status = replacement_open(&whole) ?: put(replay, whole.file.stream);
	status = replacement_close(&whole, status);
	if (!status && whole.model)
		report_partial(path, partial);
	return status;
}

static int write_maps(struct replay *replay, bool is_partial)
{
	const int status = write_whole(replay, OPT_DUMP, put_dump, is_partial);

	return status || !replay->printed.map ? status : maps_print_table(&replay->printed, stdout);
}

/* A dump collects the heap, and so comes second. */
static int write_state(struct replay *replay, bool is_partial)
{
	const int saved =
		saved_write(replay->args, replay->handles, replay->handle_count, is_partial);
	const int covered = write_whole(replay, OPT_COVERAGE, put_coverage, is_partial);

	return write_maps(replay, is_partial) ?: saved ?: covered;
}

/* A capture that is cut off, or a signal, still leaves the state and the summary so far. */
static int run_capture(struct replay *replay)
{
	int status = replay_capture(replay), written = STATUS_DONE, summary;
	const bool is_partial = status > STATUS_SIGNAL;
	const bool has_state = (!status || is_partial || replay->is_damaged) && !replay->lost;

	status = text_file_close(&replay->verdicts, status);
	status = text_file_close(&replay->events, status);
	status = text_file_close(&replay->context_lines, status);
	if (!replay->has_started)
		return status;
	if (has_state)
		written = write_state(replay, is_partial);
	summary = replay_summarise(replay);
	coverage_report(&replay->coverage);
	return written ?: status ?: summary;
}

static int try_outputs(const struct replay *replay)
{
	const char *dump = replay->args->option[OPT_DUMP];
	const char *coverage = replay->args->option[OPT_COVERAGE];
	int status = files_try_outputs(replay->files, RUN_FILES);

	if (!status && dump)
		status = replacement_try(dump);
	return !status && coverage ? replacement_try(coverage) : status;
}

static int run_programs(struct replay *replay)
{
	const struct args *args = replay->args;
	int status = picker_open(&replay->picker, args) ?: contexts_open(&replay->contexts, args);

	for_each_stage(stage, replay) {
		stage->options.flags &= ~KELP_EXPR_DEEP;
		stage->options.flags |= KELP_PAUSE_FOR_EVENTS | KELP_NO_SPIN |
					(replay->contexts.of_batch ? KELP_CONTEXTS : 0) |
					(args->option[OPT_COVERAGE] ? KELP_COVER : 0) |
					(args->option[OPT_THEN] ? KELP_SHARE_MAPS : 0);
	}
	replay->spare = args_start_spare(args);
	status = status ?: prepare_maps(replay) ?: programs_open(replay);
	status = status ?: live_open(&replay->live, args) ?: try_outputs(replay) ?: saved_try(args);
	if (!status) {
		replay->rooms = rooms_choose(args, replay->stages->info->type);
		status = has_packets(args) ? run_capture(replay) : write_state(replay, false);
	}
	live_close(&replay->live);
	crew_close(&replay->crew);
	picker_close(&replay->picker);
	event_rows_release(&replay->event_rows);
	contexts_close(&replay->contexts);
	return status;
}

static int run(const struct args *args)
{
	struct replay replay = { .args = args, .options = args->kelp };
	int status = check_usage(args) ?: check_reload(args) ?: read_numbers(&replay);

	status = status ?: args_flows(args, &replay.options) ?: programs_plan(&replay);
	status = status ?: inputs_open(&replay.inputs, args) ?: plan_files(&replay);
	status = status ?: programs_read(&replay);
	if (!status && args->option[OPT_MEM])
		status = run_on_memory(&replay.stages->source, &replay.options, args);
	else if (!status)
		status = run_programs(&replay);
	programs_close(&replay);
	inputs_release(&replay.inputs);
	trace_list_release(&replay.traced);
	coverage_release(&replay.coverage);
	return status;
}

const struct command command_run = {
	.name = "run",
	.synopsis = "PROG (-r FILE... | -i IFACE | --mem HEX) [OPTION...] [EXPRESSION]",
	.summary = "Run an eBPF program on a capture or an interface, or once on some bytes",
	.options = OPTIONS(INPUT_OPTIONS, OPT_MEM, OPT_FUEL, OPT_SEED, OPT_MEMORY_LIMIT,
			   OPT_HEAP_LIMIT, PACKET_OPTIONS, MAP_OPTIONS, CREW_OPTIONS, SAVED_OPTIONS,
			   PROGRAM_OPTIONS, LIVE_OPTIONS, ENGINE_OPTIONS, OPT_GUARD),
	.operand = "program",
	.takes_expression = true,
	.takes_examples = true,
	.run = run,
};
