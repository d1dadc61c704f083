/*
 * `kelp run -j 2` against one CPU, sandbox on, on a short capture and on long ones. Then
 * kelp_offline_filter() against libpcap's call. Arguments choose programs, or "offline".
 */
#include <err.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "bench/support/commands.h"
#include "tests/support/traffic.h"

#define WORK (BUILD_DIR "/bench/spread_work/spread.bpf.o")

enum { ROUNDS = 5, PACKETS = 4096, PASSES = 100 };

static const struct work {
	const char *name, *object, *option, *value;
} works[] = {
	{ "firewall", EXAMPLE("firewall"), "--maps", SOURCE_DIR "/examples/firewall.json" },
	{ "per_cpu", WORK, "--program", "count_per_cpu" },
	{ "costly", WORK, "--program", "costly" },
	{ "handshake_time", EXAMPLE("handshake_time"), "--events", "/dev/null" },
	{ "costly_flow", WORK, "--program", "costly_flow" },
};

static const struct capture {
	const char *name;
	enum traffic_sizes sizes;
	u64 packets;
} captures[] = {
	{ "1k", TRAFFIC_MIXED, 1000 },
	{ "300k mixed", TRAFFIC_MIXED, 300000 },
	{ "600k small", TRAFFIC_SMALL, 600000 },
};

static void measure_run(const struct work *work, const char *capture)
{
	struct process one = { .argv = KELP_ARGV("run", work->object, "-r", capture, work->option,
						 work->value) };
	struct process two = { .argv = KELP_ARGV("run", work->object, "-r", capture, work->option,
						 work->value, "-j", "2") };
	struct rival rivals[] = { process_rival(&one), process_rival(&two) };

	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	printf("%-15s %-11s", work->name, capture);
	print_cell(rivals[0].seconds * 1e3, "");
	print_cell(rivals[1].seconds * 1e3, "");
	print_cell(rivals[0].seconds / rivals[1].seconds, "x");
	putchar('\n');
}

struct filtering {
	const struct kelp_packet *packets;
	struct bpf_program program;
	struct kelp *kelp; /* or NULL, for libpcap */
	size_t matches;
};

static void filter_all(void *context)
{
	struct filtering *filtering = context;
	size_t matches = 0;

	for (size_t i = 0; i < (size_t)PASSES * PACKETS; i++) {
		const struct kelp_packet *packet = &filtering->packets[i % PACKETS];
		const struct pcap_pkthdr header = { .caplen = packet->len, .len = packet->len };

		matches +=
			!!(filtering->kelp ?
				   kelp_offline_filter(filtering->kelp, &header, packet->data) :
				   pcap_offline_filter(&filtering->program, &header, packet->data));
	}
	filtering->matches = matches;
}

static void measure_offline(const struct kelp_packet *packets, const char *expression)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS };
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, TRAFFIC_MAX_FRAME);
	struct filtering theirs = { .packets = packets };
	struct filtering ours = { packets,
				  .kelp = kelp_open_expr(expression, DLT_EN10MB, &options, NULL) };
	struct rival rivals[] = { { filter_all, .context = &theirs },
				  { filter_all, .context = &ours } };

	if (!ours.kelp || !pcap || pcap_compile(pcap, &theirs.program, expression, 1, 0))
		errx(1, "%s cannot be compiled", expression);
	race(rivals, ARRAY_SIZE(rivals), 3 * ROUNDS);
	if (ours.matches != theirs.matches)
		errx(1, "%s: the matches differ", expression);
	printf("%-40.40s", expression);
	print_cell(rivals[0].seconds * 1e9 / PASSES / PACKETS, "");
	print_cell(rivals[1].seconds * 1e9 / PASSES / PACKETS, "");
	print_cell(rivals[0].seconds / rivals[1].seconds, "x");
	putchar('\n');
	kelp_close(ours.kelp);
	pcap_freecode(&theirs.program);
	pcap_close(pcap);
}

static void measure_all_offline(void)
{
	static const char *const expressions[] = { "arp", "tcp port 443", "net 10.0.0.0/25 and udp",
						   "port 53 or port 80 or port 443 or icmp" };
	struct kelp_packet *packets = traffic_packets(PACKETS);

	if (!packets)
		errx(1, "out of memory");
	printf("\nOne packet a call, in process: ns\n%-40s %9s %9s %9s\n", "", "libpcap", "kelp",
	       "speed");
	for (size_t i = 0; i < ARRAY_SIZE(expressions); i++)
		measure_offline(packets, expressions[i]);
	free(packets);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	enter_scratch_folder();
	for (const struct capture *capture = captures; capture < captures + ARRAY_SIZE(captures);
	     capture++) {
		FILE *file = file_begin(capture->name);

		traffic_write(file, TRAFFIC_PCAP, capture->sizes, UINT64_MAX, capture->packets);
		file_end(file);
	}
	printf("kelp run: ms, median of %d\n%-27s %9s %9s %9s\n", ROUNDS, "", "-j 1", "-j 2",
	       "speed");
	for (const struct work *work = works; work < works + ARRAY_SIZE(works); work++)
		for (size_t i = 0; is_chosen(work->name, argc, argv) && i < ARRAY_SIZE(captures);
		     i++)
			measure_run(work, captures[i].name);
	if (is_chosen("offline", argc, argv))
		measure_all_offline();
	return 0;
}
