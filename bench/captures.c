/*
 * `kelp filter -r -w`, sandbox on, against tcpdump on 1 GB captures in the page
 * cache, and `kelp run` with the example firewall against cat.
 * An argument, "small" or "mixed", keeps to that capture. The files take
 * 3 GB under $TMPDIR while it runs.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/support/measure.h"
#include "bench/support/traffic.h"

#define CAPTURE_SIZE 1000000000
#define ROUNDS 5

#define INPUT "in.pcap"
#define PREFIX_LIST "prefixes.json"
#define KELP_OUTPUT "kelp.pcap"
#define TCPDUMP_OUTPUT "tcpdump.pcap"

static const char *const capture_names[] = { [TRAFFIC_SMALL] = "small", [TRAFFIC_MIXED] = "mixed" };
static const char *const expressions[] = { "host 10.0.0.7 and tcp port 443", "not port 22" };

static char folder[] = "kelp-bench-XXXXXX";

struct program {
	const char *const *argv;
	const char *output; /* gets its standard output */
	double cpu_seconds;
	long peak_kib; /* of its largest process */
};

static void remove_files(void)
{
	unlink(INPUT);
	unlink(PREFIX_LIST);
	unlink(KELP_OUTPUT);
	unlink(TCPDUMP_OUTPUT);
	if (chdir("..") || rmdir(folder))
		warn("%s", folder);
}

/* Freeing the last run's pages is no part of the job. */
static void remove_output(void *context)
{
	unlink(((const struct program *)context)->output);
}

static void run_program(void *context)
{
	struct program *program = context;
	posix_spawn_file_actions_t actions;
	struct rusage usage;
	int status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, program->output,
					 O_WRONLY | O_CREAT, 0600);
	status = posix_spawnp(&pid, program->argv[0], &actions, NULL, (char *const *)program->argv,
			      environ);
	posix_spawn_file_actions_destroy(&actions);
	if (status)
		errx(1, "cannot run %s: %s", program->argv[0], strerror(status));
	if (wait4(pid, &status, 0, &usage) < 0 || status)
		errx(1, "%s failed", program->argv[0]);
	program->peak_kib = MAX(program->peak_kib, usage.ru_maxrss);
	program->cpu_seconds += usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
				(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

static double percent_kept(void)
{
	struct stat written;

	if (stat(KELP_OUTPUT, &written))
		err(1, KELP_OUTPUT);
	return 100.0 * written.st_size / CAPTURE_SIZE;
}

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void measure(const char *capture, const char *expression)
{
	static const char command[] = BUILD_DIR "/kelp";
	struct program tcpdump = { .argv = ARGV("tcpdump", "-r", INPUT, "-w", "-", expression),
				   .output = TCPDUMP_OUTPUT };
	struct program kelp = { .argv = ARGV(command, "filter", "-r", INPUT, "-w", "-", expression),
				.output = KELP_OUTPUT };
	struct program cmp = { .argv = ARGV("cmp", KELP_OUTPUT, TCPDUMP_OUTPUT),
			       .output = "/dev/null" };
	struct program cat = { .argv = ARGV("cat", INPUT), .output = "/dev/null" };
	struct rival rivals[] = {
		{ .run = run_program, .context = &cat },
		{ .run = run_program, .context = &tcpdump, .prepare = remove_output },
		{ .run = run_program, .context = &kelp, .prepare = remove_output },
	};

	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	run_program(&cmp);
	printf("%-7s %5.1f%% %7.3f %8.3f %7.3f %8.1fx %8.3f %7.1f  %s\n", capture, percent_kept(),
	       rivals[0].seconds, rivals[1].seconds, rivals[2].seconds,
	       rivals[1].seconds / rivals[2].seconds, kelp.cpu_seconds / ROUNDS,
	       kelp.peak_kib / 1024.0, expression);
	fflush(stdout);
	remove_output(&tcpdump);
	remove_output(&kelp);
}

/* 4,096 networks to deny, of which 16 send some of the traffic. */
static void write_prefix_list(void)
{
	FILE *file = fopen(PREFIX_LIST, "we");

	if (!file)
		err(1, PREFIX_LIST);
	fputs("{\"rules4\": [\n", file);
	for (unsigned i = 0; i < 4096; i++)
		fprintf(file, "{\"key\": \"172.%u.%u.0/24\", \"value\": {\"action\": \"DENY\"}},\n",
			i % 256, i / 256);
	if (fputs("]}\n", file) < 0 || fclose(file))
		err(1, PREFIX_LIST);
}

/* The packets that the firewall drops are what is kept. */
static void measure_firewall(const char *capture)
{
	static const char command[] = BUILD_DIR "/kelp",
			  firewall[] = BUILD_DIR "/examples/firewall.bpf.o";
	struct program kelp = { .argv = ARGV(command, "run", firewall, "-r", INPUT, "--maps",
					     PREFIX_LIST, "--dropped", "-"),
				.output = KELP_OUTPUT };
	struct program cat = { .argv = ARGV("cat", INPUT), .output = "/dev/null" };
	struct rival rivals[] = {
		{ .run = run_program, .context = &cat },
		{ .run = run_program, .context = &kelp, .prepare = remove_output },
	};

	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	printf("%-7s %5.1f%% %7.3f %8s %7.3f %9s %8.3f %7.1f  firewall, 4,096 prefixes: %.1fx cat\n",
	       capture, percent_kept(), rivals[0].seconds, "-", rivals[1].seconds, "-",
	       kelp.cpu_seconds / ROUNDS, kelp.peak_kib / 1024.0,
	       rivals[1].seconds / rivals[0].seconds);
	fflush(stdout);
	remove_output(&kelp);
}

static void write_input(enum traffic_sizes sizes)
{
	FILE *file = fopen(INPUT, "we");

	if (!file)
		err(1, INPUT);
	traffic_write_pcap(file, sizes, CAPTURE_SIZE);
	/* Synced, so that writing it back does not disturb the timings. */
	if (fflush(file) || ferror(file) || fsync(fileno(file)) || fclose(file))
		err(1, INPUT);
}

int main(int argc, char **argv)
{
	if (chdir(getenv("TMPDIR") ?: "/tmp") || !mkdtemp(folder) || chdir(folder))
		err(1, "temporary folder");
	atexit(remove_files);
	write_prefix_list();
	printf("Filtering 1 GB to a file, sandbox on: seconds, median of %d; outputs are identical\n",
	       ROUNDS);
	printf("%-7s %6s %7s %8s %7s %9s %8s %7s\n", "packets", "kept", "cat", "tcpdump", "kelp",
	       "/tcpdump", "kelp CPU", "peak MB");
	for (size_t sizes = 0; sizes < ARRAY_SIZE(capture_names); sizes++) {
		if (argc > 1 && strcmp(argv[1], capture_names[sizes]))
			continue;
		write_input(sizes);
		for (size_t i = 0; i < ARRAY_SIZE(expressions); i++)
			measure(capture_names[sizes], expressions[i]);
		measure_firewall(capture_names[sizes]);
	}
	return 0;
}
