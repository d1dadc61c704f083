/* The `kelp` command: finds the subcommand, parses its options and runs it. */
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/examples.h"
#include "cli/report.h"
#include "cli/watch.h"

static const struct command *const commands[] = {
	&command_filter,  &command_run, &command_exec,	 &command_fuzz, &command_verify,
	&command_inspect, &command_asm, &command_disasm, NULL,
};

static void print_overview(FILE *stream)
{
	fputs("usage: kelp COMMAND [OPTION...]\n\n", stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'kelp COMMAND --help' lists a command's options; 'kelp --version' gives the version.\n"
	      "Exit status: 0 done, 1 refused by the verifier, 2 bad usage, bad file or I/O error,\n"
	      "3 unsupported feature, 4 some packets got no verdict from the program,\n"
	      "5 fuzzing has findings, 128+N stopped by signal N before the capture's end.\n",
	      stream);
}

static int run_command(const struct command *command, int argc, char **argv)
{
	struct example example;
	struct args args;
	int status = args_parse(command, argc, argv, &args);

	if (!status && command->takes_examples && args.operand_count)
		example_resolve(&args, &example);
	if (!status && args.option[OPT_HELP])
		args_print_help(command);
	else if (!status)
		status = command->run(&args);
	args_release(&args);
	return status;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_BAD_INPUT;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_overview(stdout);
		return STATUS_DONE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("kelp " KELP_VERSION);
		return STATUS_DONE;
	}
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp(argv[1], (*command)->name))
			return run_command(*command, argc - 1, argv + 1);
	return report_usage("there is no command '%s'; see 'kelp --help'", argv[1]);
}

int main(int argc, char **argv)
{
	int status;

	/* A closed pipe or a file size limit must not end us before other outputs are whole. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	watch_prepare();
	/* Threads seldom allocate, and each arena would take 64 MB of address space. */
	mallopt(M_ARENA_MAX, 1);
	setvbuf(stderr, NULL, _IOLBF, 0);
	status = dispatch(argc, argv);
	return finish_stdout() ?: status;
}
