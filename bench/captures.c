/*
 * The command, sandbox on, on captures in the page cache: `kelp filter` and
 * `kelp run` with the example firewall, against cat and tcpdump. Arguments, if
 * any, choose among the captures, "writing" and "ten". The files take 4 GB under $TMPDIR.
 */
#include <err.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/support/commands.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { CAPTURE_SIZE = 1000000000, ROUNDS = 5, SHORT_ROUNDS = 51, PREFIXES = 4096 };

#define INPUT "in"
#define PREFIX_LIST "prefixes.json"
#define FEW_MATCHES "host 10.0.0.7 and tcp port 443"
#define MANY_MATCHES "not port 22"

/* As root, tcpdump would become a user who may not write here. */
#define TCPDUMP(expression) \
	ARGV("tcpdump", "-Z", "root", "-r", INPUT, "-w", "tcpdump.out", expression)
#define FILTER(expression) KELP_ARGV("filter", "-r", INPUT, "-w", "kelp.out", expression)
/* The packets that the firewall drops are what is kept. */
#define FIREWALL(maps)                                                                  \
	KELP_ARGV("run", EXAMPLE("firewall"), "-r", INPUT, "--maps", maps, "--dropped", \
		  "dropped.out")

static const struct capture {
	const char *name;
	enum traffic_sizes sizes;
	enum traffic_format format;
} captures[] = {
	{ "small.pcap", TRAFFIC_SMALL, TRAFFIC_PCAP },
	{ "small.pcapng", TRAFFIC_SMALL, TRAFFIC_PCAPNG },
	{ "mixed.pcap", TRAFFIC_MIXED, TRAFFIC_PCAP },
	{ "mixed.pcapng", TRAFFIC_MIXED, TRAFFIC_PCAPNG },
};

/* The worst of each. */
struct ratios {
	double filter[2], firewall[2]; /* by enum traffic_sizes */
	double writing[2];	       /* with few packets kept, and with most */
};

/* tcpdump writes pcap whatever it reads, so it also converts what kelp wrote. */
static void compare_outputs(void)
{
	process_run(&(struct process){ .argv = ARGV("tcpdump", "-r", "kelp.out", "-w", "-"),
				       .output = "converted" });
	process_run(&(struct process){ .argv = ARGV("cmp", "converted", "tcpdump.out") });
}

static void measure_cost(const struct capture *capture, const char *cache, struct ratios *worst)
{
	struct process cat = { .argv = ARGV("cat", INPUT) };
	struct process filter = { .argv = FILTER(FEW_MATCHES) };
	struct process firewall = { .argv = FIREWALL(PREFIX_LIST) };
	struct rival rivals[] = { process_cpu_rival(&cat), process_cpu_rival(&filter),
				  process_cpu_rival(&firewall) };
	double *const ratios[] = { NULL, &worst->filter[capture->sizes],
				   &worst->firewall[capture->sizes] };

	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	printf("  processor time, %s: cat %.0f", cache, rivals[0].seconds * 1e3);
	for (size_t i = 1; i < ARRAY_SIZE(rivals); i++) {
		printf(", %s %.0f (%.2fx)", i == 1 ? "filter" : "firewall", rivals[i].seconds * 1e3,
		       rivals[i].seconds / rivals[0].seconds);
		*ratios[i] = fmax(*ratios[i], rivals[i].seconds / rivals[0].seconds);
	}
	putchar('\n');
}

/* Freeing the last run's pages is no part of the job. */
static void remove_outputs(UNUSED void *context)
{
	unlink("kelp.out");
	unlink("tcpdump.out");
}

/* Returns how much faster kelp's slowest run is than tcpdump's median. */
static double measure_writing(const char *expression)
{
	struct process tcpdump = { .argv = TCPDUMP(expression) };
	struct process kelp = { .argv = FILTER(expression) };
	struct rival rivals[] = { process_rival(&kelp), process_rival(&tcpdump) };
	struct stat written;

	rivals[0].prepare = remove_outputs;
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	compare_outputs();
	if (stat("kelp.out", &written))
		err(1, "kelp.out");
	printf("  clock, keeping %.1f%%: tcpdump %.0f, kelp %.0f, at worst %.0f (%.2fx), in %.1f MB\n",
	       100.0 * (double)written.st_size / CAPTURE_SIZE, rivals[1].seconds * 1e3,
	       rivals[0].seconds * 1e3, kelp.slowest_seconds * 1e3,
	       rivals[1].seconds / kelp.slowest_seconds, (double)kelp.peak_kib / 1024);
	return rivals[1].seconds / kelp.slowest_seconds;
}

/* Networks to deny, of which 16 send some of the traffic. */
static void write_prefix_list(void)
{
	FILE *file = file_begin(PREFIX_LIST);

	fputs("{\"rules4\": [\n", file);
	for (unsigned i = 0; i < PREFIXES; i++)
		fprintf(file, "{\"key\": \"172.%u.%u.0/24\", \"value\": {\"action\": \"DENY\"}},\n",
			i % 256, i / 256);
	fputs("]}\n", file);
	file_end(file);
}

static void measure_long_capture(const struct capture *capture, bool writes, struct ratios *worst)
{
	FILE *file = file_begin(INPUT);

	traffic_write(file, capture->format, capture->sizes, CAPTURE_SIZE, UINT64_MAX);
	file_end(file);
	puts(capture->name);
	measure_cost(capture, "as written", worst);
	if (writes) {
		worst->writing[0] = fmin(worst->writing[0], measure_writing(FEW_MATCHES));
		worst->writing[1] = fmin(worst->writing[1], measure_writing(MANY_MATCHES));
	}
	file_read_back(INPUT);
	measure_cost(capture, "read back", worst);
}

static void measure_long_captures(int argc, char **argv)
{
	struct ratios worst = { { NAN, NAN }, { NAN, NAN }, { NAN, NAN } };

	write_prefix_list();
	printf("The command on 1 GB, sandbox on: ms, median of %d; outputs match tcpdump's\n",
	       ROUNDS);
	for (size_t i = 0; i < ARRAY_SIZE(captures); i++)
		if (is_chosen(captures[i].name, argc, argv))
			measure_long_capture(&captures[i],
					     captures[i].format == TRAFFIC_PCAP &&
						     is_chosen("writing", argc, argv),
					     &worst);
	target_report(TARGET_FILTER_SMALL, worst.filter[TRAFFIC_SMALL]);
	target_report(TARGET_FILTER_MIXED, worst.filter[TRAFFIC_MIXED]);
	target_report(TARGET_FIREWALL_SMALL, worst.firewall[TRAFFIC_SMALL]);
	target_report(TARGET_FIREWALL_MIXED, worst.firewall[TRAFFIC_MIXED]);
	target_report(TARGET_WRITING_FEW, worst.writing[0]);
	target_report(TARGET_WRITING_MOST, worst.writing[1]);
}

static void measure_ten_packets(void)
{
	struct process tcpdump = { .argv = TCPDUMP("tcp port 443") };
	struct process filter = { .argv = FILTER("tcp port 443") };
	struct process firewall = { .argv = FIREWALL((SOURCE_DIR "/examples/firewall.json")) };
	struct rival rivals[] = { process_rival(&tcpdump), process_rival(&filter),
				  process_rival(&firewall) };
	FILE *file = file_begin(INPUT);

	traffic_write(file, TRAFFIC_PCAP, TRAFFIC_MIXED, UINT64_MAX, 10);
	file_end(file);
	race(rivals, ARRAY_SIZE(rivals), SHORT_ROUNDS);
	compare_outputs();
	printf("Ten packets, in ms: tcpdump %.2f, kelp filter %.2f, kelp run %.2f\n",
	       rivals[0].seconds * 1e3, rivals[1].seconds * 1e3, rivals[2].seconds * 1e3);
	target_report(TARGET_SHORT_FILTER, rivals[1].seconds / rivals[0].seconds);
	target_report(TARGET_SHORT_FIREWALL, rivals[2].seconds / rivals[0].seconds);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	enter_scratch_folder();
	measure_long_captures(argc, argv);
	if (is_chosen("ten", argc, argv))
		measure_ten_packets();
	return 0;
}
