/* `kelp exec`: its options, what it does with what the server tells it, and its end. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "cli/commands.h"
#include "cli/coverage/coverage.h"
#include "cli/exec/launch.h"
#include "cli/exec/listener.h"
#include "cli/replacement.h"
#include "cli/report.h"
#include "cli/trace/trace.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"

/* Enough for anything that Linux lets one run do in a few seconds. */
#define DEFAULT_FUEL BIT(32)

struct execution {
	const struct args *args;
	struct launch launch;
	struct coverage coverage;
	struct trace_list traced;
	struct text_file printed;
	int failure; /* of kelp's own outputs */
};

static void say(void *context UNUSED, const char *message)
{
	report("%s", message);
}

static void print(void *context, const char *text, size_t size)
{
	struct execution *execution = context;
	FILE *out = execution->printed.stream;
	char *line = out ? strndup(text, size) : NULL;

	if (!line)
		return;
	print_safely(out, line);
	if (!size || text[size - 1] != '\n')
		putc('\n', out);
	fflush(out);
	free(line);
}

static void close_handle(void *context, struct kelp *kelp)
{
	struct execution *execution = context;

	if (execution->args->option[OPT_COVERAGE])
		execution->failure = coverage_add(&execution->coverage, kelp) ?: execution->failure;
}

static bool wants_trace(void *context, u64 run)
{
	return trace_list_has(&((struct execution *)context)->traced, run);
}

static void show_trace(void *context, const struct traced_run *run)
{
	struct execution *execution = context;
	const struct kelp_options options = { .flags = execution->args->kelp.flags &
						       KELP_IN_PROCESS };
	struct maps maps = { 0 };

	maps_describe(&maps, NULL, &run->source, &options);
	report("test run %llu, of %s on %u bytes: %s (%u)", (unsigned long long)run->number,
	       run->source.name, run->size, kelp_outcome_of(run->type, run->verdict)->name,
	       run->verdict);
	trace_print(stderr, run->text, &maps);
	trace_list_note(&execution->traced, run->number);
	maps_release(&maps);
}

/* Loaders size per-CPU values by this file, which ends with the highest number. */
static int count_cpus(u32 *cpus)
{
	FILE *file = fopen(POSSIBLE_CPUS, "re");
	char text[256] = "", *last = text;

	if (!file)
		return report_errno(POSSIBLE_CPUS);
	(void)!fgets(text, sizeof(text), file);
	fclose(file);
	for (char *at = text; (at = strpbrk(at, ",-"));)
		last = ++at;
	*cpus = (u32)strtoul(last, NULL, 10) + 1;
	if (*cpus > KELP_MAX_CPUS)
		return report_usage("this machine may have %u CPUs, and kelp exec at most %d",
				    *cpus, KELP_MAX_CPUS);
	return STATUS_DONE;
}

static int read_options(struct execution *execution, struct server_options *options)
{
	static const struct server_hooks hooks = { say, print, close_handle, wants_trace,
						   show_trace };
	static const struct choice policies[] = { { "name", LIBERTIES_NAMED },
						  { "refuse", LIBERTIES_REFUSED },
						  { "allow", LIBERTIES_ALLOWED },
						  { 0 } };
	const struct args *args = execution->args;
	u32 policy = 0;
	int status;

	*options = (struct server_options){ .kelp = args->kelp,
					    .kernel_types = KERNEL_TYPES,
					    .hooks = &hooks,
					    .context = execution };
	options->kelp.fuel = DEFAULT_FUEL;
	options->kelp.flags |= args->option[OPT_COVERAGE] ? KELP_COVER : 0;
	if (!args->operand_count)
		return report_usage("exec takes a command; see 'kelp exec --help'");
	status = args_choose(args, OPT_LIBERTIES, policies, &policy)			 ?:
			 args_number(args, OPT_FUEL, 1, UINT64_MAX, &options->kelp.fuel) ?:
			 args_number(args, OPT_SEED, 0, UINT64_MAX, &options->kelp.seed) ?:
			 trace_list_parse(&execution->traced, args)			 ?:
			 count_cpus(&options->kelp.cpus);
	options->liberties = policy;
	return status;
}

static int open_outputs(struct execution *execution)
{
	const char *const *option = execution->args->option;
	const struct file_use uses[] = {
		{ "--maps", option[OPT_MAPS] ? maps_path(option[OPT_MAPS]) : NULL, false },
		{ "--coverage", option[OPT_COVERAGE], true },
		{ "--printk", option[OPT_PRINTK], true }
	};
	int status = files_check(uses, ARRAY_SIZE(uses));

	if (!status && option[OPT_COVERAGE])
		status = replacement_try(option[OPT_COVERAGE]);
	execution->printed.path = option[OPT_PRINTK];
	return status ?: text_file_open(&execution->printed);
}

/* Each asset takes a descriptor. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int fill_tables(struct server *server, const struct args *args)
{
	const struct kelp_source source = server_keeper_source();
	struct kelp *keeper = NULL;
	struct maps maps = { .cpus = &keeper, .cpu_count = 1 };
	int status;

	if (!args->option[OPT_MAPS])
		return STATUS_DONE;
	keeper = server_keeper(server);
	if (!keeper)
		return STATUS_BAD_INPUT;
	status = maps_describe(&maps, NULL, &source, &args->kelp)			 ?:
			 maps_read(&maps, args->values[OPT_MAPS], args->times[OPT_MAPS]) ?:
			 maps_fill(&maps, KELP_FILL_ADD);
	maps_release(&maps);
	return status;
}

static int run_command(struct execution *execution, const struct server_options *options)
{
	struct launch *launch = &execution->launch;
	struct server *server = server_open(options);
	int status;

	if (!server)
		return report_errno("cannot start the server");
	listener_block_signals(&launch->signal_mask);
	/* Some systems let only an ancestor read a process's memory. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	launch->argv = execution->args->operands;
	status = fill_tables(server, execution->args) ?: launch_command(launch);
	allow_many_descriptors();
	if (!status)
		status = listener_serve(launch->listener, server, launch->pid);
	server_close(server);
	if (launch->pid)
		listener_close(launch->listener);
	return status;
}

static int finish_outputs(struct execution *execution)
{
	const char *path = execution->args->option[OPT_COVERAGE];
	int status = text_file_close(&execution->printed, execution->failure);

	if (!execution->launch.pid)
		return status;
	if (path) {
		status = coverage_write(&execution->coverage, path) ?: status;
		coverage_report(&execution->coverage);
	}
	return trace_list_check(&execution->traced, "there was no test run") ?: status;
}

static int run(const struct args *args)
{
	struct execution execution = { .args = args };
	struct server_options options;
	int status = read_options(&execution, &options) ?: open_outputs(&execution);

	if (!status) {
		const int of_command = run_command(&execution, &options);

		status = finish_outputs(&execution);
		status = of_command ?: status;
	}
	coverage_release(&execution.coverage);
	trace_list_release(&execution.traced);
	return status;
}

const struct command command_exec = {
	.name = "exec",
	.synopsis = "[OPTION...] COMMAND [ARG...]",
	.summary = "Run a command with kelp in place of the kernel's BPF",
	.options = OPTIONS(OPT_COVERAGE, OPT_TRACE, OPT_PRINTK, OPT_MAPS, OPT_LIBERTIES, OPT_FUEL,
			   OPT_SEED, OPT_ENGINE, OPT_NO_SANDBOX),
	.takes_command = true,
	.run = run,
};
