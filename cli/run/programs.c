/* Opening the programs of a run on all its CPUs, with their maps. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/examples.h"
#include "cli/input.h"
#include "cli/report.h"
#include "cli/run/replay.h"
#include "cli/run/saved.h"
#include "cli/watch.h"

/* Of --then FILE or FILE:NAME. A file whose name has a colon in it comes first. */
static void name_later_stage(struct stage *stage, const char *value)
{
	char *colon, example[PATH_MAX];

	stage->path = must_copy(value);
	colon = access(value, F_OK) ? strrchr(stage->path, ':') : NULL;
	stage->options.type = KELP_TYPE_AUTO;
	stage->options.program = colon ? value + (colon + 1 - stage->path) : NULL;
	if (colon)
		*colon = '\0';
	if (example_find_program(stage->path, example)) {
		free(stage->path);
		stage->path = must_copy(example);
	}
}

int programs_plan(struct replay *replay)
{
	const struct args *args = replay->args;

	if (args->times[OPT_THEN] >= MAX_STAGES)
		return report_usage("--then may be given at most %d times", MAX_STAGES - 1);
	replay->stage_count = 1 + args->times[OPT_THEN];
	for (u32 i = 0; i < replay->stage_count; i++) {
		struct stage *stage = &replay->stages[i];

		stage->title = i ? args->values[OPT_THEN][i - 1] : args->operands[0];
		stage->options = replay->options;
		if (i) {
			name_later_stage(stage, stage->title);
			stage[-1].maps.next = &stage->maps;
		} else {
			stage->path = must_copy(stage->title);
		}
		stage->source.name = input_name(stage->path);
	}
	return STATUS_DONE;
}

int programs_read(struct replay *replay)
{
	for_each_stage(stage, replay) {
		struct kelp_buffer program;

		if (input_read(stage->path, KELP_MAX_SOURCE, &program))
			return STATUS_BAD_INPUT;
		stage->source.bytes = program.data;
		stage->source.size = program.size;
	}
	return STATUS_DONE;
}

int programs_describe(struct replay *replay)
{
	int status = STATUS_DONE;

	for (u32 i = 0; i < replay->stage_count && !status; i++) {
		struct stage *stage = &replay->stages[i];
		struct kelp_options options = replay->args->kelp;

		options.program = stage->options.program;
		options.type = stage->options.type;
		options.cpus = stage->options.cpus;
		options.spare = replay->spare;
		status = maps_describe(&stage->maps, i ? &stage[-1].maps : NULL, &stage->source,
				       &options);
	}
	return status;
}

static int open_first_cpu(struct replay *replay, struct stage *stage)
{
	struct kelp_options options = stage->options;
	struct kelp_error error;

	maps_settle(&stage->maps);
	options.settings = stage->maps.settings;
	options.setting_count = stage->maps.setting_count;
	options.spare = stage == replay->stages ? replay->spare : NULL;
	options.share_with = stage == replay->stages ? NULL : replay->handles[0];
	stage->maps.cpus[0] = kelp_open(&stage->source, &options, &error);
	if (!stage->maps.cpus[0]) {
		const int status = report_error(&error);

		if (strstr(error.message, "leaves max_entries") && !programs_describe(replay))
			maps_report_unsized(&stage->maps);
		return status;
	}
	stage->info = kelp_get_info(stage->maps.cpus[0]);
	stage->scheme = verdict_scheme(stage->info->type);
	replay->flags |= stage->info->flags;
	return STATUS_DONE;
}

static int check_link(const struct stage *before, const struct stage *stage)
{
	const u32 first = before->info->type, second = stage->info->type;

	if ((first == KELP_TYPE_XDP && second == KELP_TYPE_XDP) ||
	    ((first == KELP_TYPE_XDP || first == KELP_TYPE_TC) && second == KELP_TYPE_TC))
		return STATUS_DONE;
	return report_usage(
		"--then %s: a chain is XDP programs and then tc programs, so %s cannot follow %s",
		stage->title, stage->scheme.type_name, before->scheme.type_name);
}

struct cloning {
	pthread_t thread;
	bool has_thread;
	struct kelp *original, *clone;
	struct kelp_error error;
};

static void *make_clone(void *argument)
{
	struct cloning *cloning = argument;

	cloning->clone = kelp_clone(cloning->original, &cloning->error);
	return NULL;
}

/* Each is verified and compiled anew, so they are made side by side. */
static int open_other_cpus(const struct maps *maps)
{
	struct cloning *clonings = must_resize(NULL, maps->cpu_count, sizeof(*clonings));
	int status = STATUS_DONE;

	for (u32 i = maps->cpu_count; --i;) {
		clonings[i].original = maps->cpus[0];
		clonings[i].has_thread = i > 1 && !pthread_create(&clonings[i].thread, NULL,
								  make_clone, &clonings[i]);
		if (!clonings[i].has_thread)
			make_clone(&clonings[i]);
	}
	for (u32 i = 1; i < maps->cpu_count; i++) {
		if (clonings[i].has_thread)
			pthread_join(clonings[i].thread, NULL);
		if (clonings[i].clone)
			maps->cpus[kelp_get_info(clonings[i].clone)->cpu] = clonings[i].clone;
		else if (!status)
			status = report_error(&clonings[i].error);
	}
	free(clonings);
	return status;
}

int programs_open(struct replay *replay)
{
	const u32 cpus = MAX(replay->options.cpus, 1);
	int status = STATUS_DONE;

	replay->handle_count = (size_t)cpus * replay->stage_count;
	replay->handles = (struct kelp **)must_resize(NULL, replay->handle_count, sizeof(void *));
	memset((void *)replay->handles, 0, replay->handle_count * sizeof(void *));
	for (size_t i = 0; i < replay->stage_count && !status; i++) {
		struct stage *stage = &replay->stages[i];

		stage->maps.cpus = replay->handles + i * cpus;
		stage->maps.cpu_count = cpus;
		status = open_first_cpu(replay, stage);
		if (!status && i)
			status = check_link(stage - 1, stage);
		status = status ?: open_other_cpus(&stage->maps);
	}
	if (status)
		return status;
	for (size_t i = 0; i < replay->handle_count; i++)
		watch_handle(replay->handles[i]);
	if (!(replay->flags & KELP_INFO_FLOWS) &&
	    args_refuse(replay->args, OPTIONS(FLOW_OPTIONS),
			"needs a program in SEC(\"kelp/flow\")"))
		return STATUS_BAD_INPUT;
	return saved_restore(replay->args, replay->handles, replay->handle_count) ?:
		       maps_fill(&replay->stages->maps, KELP_FILL_ADD);
}

void programs_close(struct replay *replay)
{
	watch_forget_handles();
	for (size_t i = 0; i < replay->handle_count; i++)
		kelp_close(replay->handles[i]);
	free((void *)replay->handles);
	kelp_spare_free(replay->spare);
	for_each_stage(stage, replay) {
		maps_release(&stage->maps);
		free((void *)stage->source.bytes);
		free(stage->path);
	}
}
