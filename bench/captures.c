/*
 * The command, sandbox on, on captures in the page cache: `kelp filter` and
 * `kelp run` with the example firewall, against cat and tcpdump. Arguments, if
 * any, choose among the captures. The files take 3 GB under $TMPDIR.
 */
#include <err.h>
#include <math.h>
#include <sys/stat.h>

#include "bench/support/commands.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { CAPTURE_SIZE = 1000000000, ROUNDS = 5, SHORT_ROUNDS = 51, PREFIXES = 4096 };

#define INPUT "in"
#define PREFIX_LIST "prefixes.json"
#define FEW_MATCHES "host 10.0.0.7 and tcp port 443"
#define MANY_MATCHES "not port 22"

#define TCPDUMP(expression) ARGV("tcpdump", "-r", INPUT, "-w", "-", expression)
#define FILTER(expression) KELP_ARGV("filter", "-r", INPUT, "-w", "-", expression)
/* The packets that the firewall drops are what is kept. */
#define FIREWALL(maps) \
	KELP_ARGV("run", EXAMPLE("firewall"), "-r", INPUT, "--maps", maps, "--dropped", "-")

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

enum { CAT, TCPDUMP, KELP, RIVALS };

static double percent_kept(const struct process *kelp)
{
	struct stat written;

	if (stat(kelp->output, &written))
		err(1, "%s", kelp->output);
	return 100.0 * written.st_size / CAPTURE_SIZE;
}

/* tcpdump writes pcap whatever it reads, so it also converts what kelp wrote. */
static void compare_outputs(const struct process *kelp, const struct process *tcpdump,
			    enum traffic_format format)
{
	const char *ours = format == TRAFFIC_PCAP ? kelp->output : "converted";

	if (format != TRAFFIC_PCAP)
		process_run(&(struct process){
			.argv = ARGV("tcpdump", "-r", kelp->output, "-w", "-"), .output = ours });
	process_run(&(struct process){ .argv = ARGV("cmp", ours, tcpdump->output) });
}

/* Returns kelp's time over cat's. Without @tcpdump_argv, tcpdump takes no part. */
static double measure(const struct capture *capture, const char *work, const char *const *kelp_argv,
		      const char *const *tcpdump_argv)
{
	struct process cat = { .argv = ARGV("cat", INPUT) };
	struct process tcpdump = { .argv = tcpdump_argv, .output = "tcpdump.out" };
	struct process kelp = { .argv = kelp_argv, .output = "kelp.out" };
	struct rival rivals[RIVALS] = {
		[CAT] = process_rival(&cat), [KELP] = process_rival(&kelp)
	};

	if (tcpdump_argv)
		rivals[TCPDUMP] = process_rival(&tcpdump);
	race(rivals, RIVALS, ROUNDS);
	if (tcpdump_argv)
		compare_outputs(&kelp, &tcpdump, capture->format);
	printf("%-12s %5.1f%%", capture->name, percent_kept(&kelp));
	for (int i = 0; i < RIVALS; i++)
		print_cell(rivals[i].seconds * 1e3, "");
	print_cell(kelp.cpu_seconds / ROUNDS * 1e3, "");
	print_cell(rivals[KELP].seconds / rivals[CAT].seconds, "x");
	printf(" %7.1f  %s\n", kelp.peak_kib / 1024.0, work);
	fflush(stdout);
	return rivals[KELP].seconds / rivals[CAT].seconds;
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

static void measure_long_captures(int argc, char **argv)
{
	double filter = NAN, firewall = NAN;

	write_prefix_list();
	printf("The command on 1 GB, sandbox on: ms, median of %d; outputs match tcpdump's\n",
	       ROUNDS);
	printf("%-12s %6s %9s %9s %9s %9s %9s %7s\n", "capture", "kept", "cat", "tcpdump", "kelp",
	       "kelp CPU", "kelp/cat", "peak MB");
	for (const struct capture *capture = captures; capture < captures + ARRAY_SIZE(captures);
	     capture++) {
		FILE *file;

		if (!is_chosen(capture->name, argc, argv))
			continue;
		file = file_begin(INPUT);
		traffic_write(file, capture->format, capture->sizes, CAPTURE_SIZE, UINT64_MAX);
		file_end(file);
		filter = fmax(filter, measure(capture, FEW_MATCHES, FILTER(FEW_MATCHES),
					      TCPDUMP(FEW_MATCHES)));
		firewall = fmax(firewall, measure(capture, "firewall, 4,096 prefixes",
						  FIREWALL(PREFIX_LIST), NULL));
		if (capture->format == TRAFFIC_PCAP && is_chosen("many", argc, argv))
			measure(capture, MANY_MATCHES, FILTER(MANY_MATCHES), TCPDUMP(MANY_MATCHES));
	}
	target_report(TARGET_FILTER, filter);
	target_report(TARGET_FIREWALL, firewall);
}

static void measure_ten_packets(void)
{
	struct process tcpdump = { .argv = TCPDUMP("tcp port 443"), .output = "tcpdump.out" };
	struct process filter = { .argv = FILTER("tcp port 443"), .output = "kelp.out" };
	struct process firewall = { .argv = FIREWALL((SOURCE_DIR "/examples/firewall.json")),
				    .output = "dropped.out" };
	struct rival rivals[] = { process_rival(&tcpdump), process_rival(&filter),
				  process_rival(&firewall) };
	FILE *file = file_begin(INPUT);

	traffic_write(file, TRAFFIC_PCAP, TRAFFIC_MIXED, UINT64_MAX, 10);
	file_end(file);
	race(rivals, ARRAY_SIZE(rivals), SHORT_ROUNDS);
	compare_outputs(&filter, &tcpdump, TRAFFIC_PCAP);
	printf("Ten packets, in ms: tcpdump %.2f, kelp filter %.2f, kelp run %.2f\n",
	       rivals[0].seconds * 1e3, rivals[1].seconds * 1e3, rivals[2].seconds * 1e3);
	target_report(TARGET_SHORT_FILTER, rivals[1].seconds / rivals[0].seconds);
	target_report(TARGET_SHORT_FIREWALL, rivals[2].seconds / rivals[0].seconds);
}

int main(int argc, char **argv)
{
	enter_scratch_folder();
	measure_long_captures(argc, argv);
	if (is_chosen("ten", argc, argv))
		measure_ten_packets();
	return 0;
}
