#include "cli/fuzz/harness.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/fuzz/goals.h"
#include "cli/mutator/layers.h"
#include "cli/report.h"

#define AS_NAME(name, text) text,
#define AS_LISTED(name, text) " " text
const char *const finding_kind_names[FINDING_KIND_COUNT] = { FINDING_KINDS(AS_NAME) };

static int choose_ignored(struct harness *harness)
{
	const struct args *args = harness->args;

	for (int i = 0; i < args->times[OPT_IGNORE]; i++) {
		const char *name = args->values[OPT_IGNORE][i];
		u32 kind = 0;

		while (kind < FINDING_KIND_COUNT && strcasecmp(name, finding_kind_names[kind]) != 0)
			kind++;
		if (kind == FINDING_KIND_COUNT)
			return report_usage("--ignore cannot be '%s'; the kinds are:%s", name,
					    FINDING_KINDS(AS_LISTED));
		harness->ignored |= BIT(kind);
	}
	return STATUS_DONE;
}

static int choose_options(const struct args *args, struct kelp_options *options)
{
	u64 heap_mb = 0;

	*options = args->kelp;
	options->flags |= KELP_COVER;
	options->fuel = FUZZING_FUEL;
	if (args_number(args, OPT_HEAP_LIMIT, 1, KELP_MAX_HEAP >> 20, &heap_mb) ||
	    args_number(args, OPT_FUEL, 1, INT64_MAX, &options->fuel) ||
	    args_number(args, OPT_SEED, 0, UINT64_MAX, &options->seed))
		return STATUS_BAD_INPUT;
	options->heap_limit = (u32)(heap_mb << 20);
	return args_flows(args, options) ?: rooms_check(args);
}

static int open_other_version(struct harness *harness, const struct kelp_options *options)
{
	const struct subject *program = &harness->subjects[PROGRAM];
	struct subject *other = &harness->subjects[OTHER_VERSION];
	const int status =
		subject_open(other, harness->args->option[OPT_AGAINST], harness->args, options);

	if (status || other->info->type == program->info->type)
		return status;
	return report_usage("--against needs a program of the same type, but %s is %s and %s is %s",
			    program->path, program->scheme.type_name, other->path,
			    other->scheme.type_name);
}

static int prepare_program(struct harness *harness)
{
	const struct subject *program = &harness->subjects[PROGRAM];
	struct kelp_guard guard;

	/* Linux gives a program no frame without a whole header. */
	harness->least_len = program->scheme.needs_ethernet ? ETHERNET_SIZE : 1;
	while (!kelp_get_guard(program->kelp, harness->guard_count, &guard))
		harness->guard_count++;
	harness->guard_stops = must_zero(harness->guard_count, sizeof(u64));
	harness->is_goal = must_zero(program->place_count, sizeof(bool));
	if (!(program->info->flags & KELP_INFO_FLOWS) &&
	    args_refuse(harness->args, OPTIONS(FLOW_OPTIONS),
			"needs a program in SEC(\"kelp/flow\")"))
		return STATUS_BAD_INPUT;
	return goals_choose(harness->args, program, harness->is_goal);
}

int harness_open(struct harness *harness, const struct args *args)
{
	const char *dropped = args->option[OPT_DROPS];
	struct kelp_options options;
	int status;

	harness->args = args;
	status = choose_ignored(harness) ?: choose_options(args, &options);
	status = status ?:
			  subject_open(&harness->subjects[PROGRAM], args->operands[0], args,
				       &options);
	status = status ?: prepare_program(harness);
	if (!status && args->option[OPT_AGAINST])
		status = open_other_version(harness, &options);
	if (!status && dropped)
		status = subject_open_expression(&harness->subjects[EXPRESSION], dropped, args);
	return status;
}

void harness_close(struct harness *harness)
{
	for (size_t i = 0; i < ROLE_COUNT; i++)
		subject_close(&harness->subjects[i]);
	free(harness->guard_stops);
	free(harness->is_goal);
}

/* A timer's callback and a flow that is ended have no packet to carry a status. */
int harness_count_wakings(struct harness *harness)
{
	const struct subject *program = &harness->subjects[PROGRAM];
	struct kelp_counters counters;

	if (!program->can_wake)
		return STATUS_DONE;
	if (kelp_get_counters(program->kelp, &counters))
		return subject_report_failure(program);
	harness->has_failed_waking =
		counters.failed_flows + counters.failed_timers > harness->failed_wakings;
	harness->failed_wakings = counters.failed_flows + counters.failed_timers;
	return STATUS_DONE;
}

int harness_try(struct harness *harness, const struct sequence *sequence)
{
	int status = STATUS_DONE;

	arrivals_of(&harness->arrivals, sequence, FIRST_TIME_NS);
	for_each_subject(subject, harness)
		status = status ?:
				  subject_try(subject, &harness->arrivals,
					      subject == harness->subjects ? UNTIL_OUT_OF_FUEL :
									     TO_THE_END);
	return status ?: harness_count_wakings(harness);
}

bool harness_has_status(const struct harness *harness, u32 statuses)
{
	return subject_has_status(&harness->subjects[PROGRAM], harness->arrivals.count, statuses);
}
