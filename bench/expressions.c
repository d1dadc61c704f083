/*
 * kelp_run() in process against libpcap's interpreter and DPDK's JIT, on the
 * same packets. Arguments, if any, replace the list of expressions.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/support/dpdk.h"
#include "bench/support/drive.h"
#include "bench/support/targets.h"

#define PACKETS 65536
#define ROUNDS 21

static const char *const ordinary[] = {
	"tcp",
	"udp port 53",
	"tcp port 80",
	"tcp dst port 443",
	"port 80 or port 443 or port 8080",
	"not port 22",
	"portrange 5000-9000",
	"host 10.0.0.1",
	"net 192.168.0.0/16",
	"src net 10.0.0.0/24 and not dst net 10.0.0.0/8",
	"host 10.0.0.7 and tcp port 443",
	"ip6 and udp",
	"host 2001:db8::5",
	"icmp or icmp6 or arp",
	"vlan and tcp port 443",
	"tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn",
	"tcp port 80 and (ip[2:2] - ((ip[0]&0xf)<<2)) - ((tcp[12]&0xf0)>>2) != 0",
	"tcp[((tcp[12] & 0xf0) >> 2):4] = 0x47455420",
	"udp and greater 500",
	"ether host 02:00:00:00:00:03",
};

enum engine { LIBPCAP, DPDK, KELP_SCALAR, KELP, KELP_DEEP, ENGINES };

struct runner {
	struct kelp_packet *packets;
	u32 *verdicts;
	struct bpf_program program;
	struct dpdk *dpdk;
	struct kelp *kelp;
	size_t batch;
};

struct summary {
	struct geomean ns[ENGINES], speedup[ENGINES];
	struct geomean over_faster_peer;
};

static void run_libpcap(void *context)
{
	const struct runner *runner = context;
	const struct kelp_packet *packets = runner->packets;

	for (size_t i = 0; i < PACKETS; i++)
		runner->verdicts[i] = bpf_filter(runner->program.bf_insns, packets[i].data,
						 packets[i].wire_len, packets[i].len);
}

static void run_dpdk(void *context)
{
	const struct runner *runner = context;

	dpdk_run(runner->dpdk, 0, PACKETS, runner->verdicts);
}

static void run_kelp(void *context)
{
	const struct runner *runner = context;

	run_in_batches(runner->kelp, runner->packets, PACKETS, runner->batch, runner->verdicts);
}

static void compile_classic(const char *expression, struct bpf_program *program)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, 262144);

	if (!pcap || pcap_compile(pcap, program, expression, 1, 0))
		errx(1, "%s: libpcap cannot compile it", expression);
	pcap_close(pcap);
}

static bool agrees(const struct rival *rival, const u32 *expected)
{
	const struct runner *runner = rival->context;

	rival->run(rival->context);
	for (size_t i = 0; i < PACKETS; i++)
		if (!runner->verdicts[i] != !expected[i])
			return false;
	return true;
}

static void print_row(const struct summary *row, const char *name)
{
	for (int engine = 0; engine < ENGINES; engine++)
		print_cell(geomean_value(&row->ns[engine]), "");
	print_cell(geomean_value(&row->speedup[LIBPCAP]), "x");
	print_cell(geomean_value(&row->speedup[DPDK]), "x");
	printf("  %s\n", name);
}

static void add_times(struct summary *summary, const struct rival *rivals)
{
	for (int engine = 0; engine < ENGINES; engine++) {
		geomean_add(&summary->ns[engine], rivals[engine].seconds * 1e9 / PACKETS);
		geomean_add(&summary->speedup[engine],
			    rivals[engine].seconds / rivals[KELP].seconds);
	}
	geomean_add(&summary->over_faster_peer,
		    fmin(rivals[LIBPCAP].seconds, rivals[DPDK].seconds) / rivals[KELP].seconds);
}

static void measure(const char *expression, struct runner common, struct summary *summary)
{
	static u32 verdicts[ENGINES][PACKETS];
	struct runner runners[ENGINES];
	struct rival rivals[ENGINES] = {
		[LIBPCAP] = { .run = run_libpcap },  [DPDK] = { .run = run_dpdk },
		[KELP_SCALAR] = { .run = run_kelp }, [KELP] = { .run = run_kelp },
		[KELP_DEEP] = { .run = run_kelp },
	};
	struct summary row = { 0 };

	compile_classic(expression, &common.program);
	for (int engine = 0; engine < ENGINES; engine++) {
		runners[engine] = common;
		runners[engine].verdicts = verdicts[engine];
		rivals[engine].context = &runners[engine];
		/* Each is timed with its own packet descriptors in cache, not a rival's. */
		rivals[engine].prepare = rivals[engine].run;
	}
	runners[KELP_SCALAR].kelp =
		must_open_expression(expression, KELP_IN_PROCESS | KELP_NO_LANES);
	runners[KELP].kelp = must_open_expression(expression, KELP_IN_PROCESS);
	runners[KELP_DEEP].kelp =
		must_open_expression(expression, KELP_IN_PROCESS | KELP_EXPR_DEEP);

	run_libpcap(&runners[LIBPCAP]);
	if (!agrees(&rivals[KELP_SCALAR], verdicts[LIBPCAP]) ||
	    !agrees(&rivals[KELP], verdicts[LIBPCAP]))
		errx(1, "%s: kelp and libpcap select different packets", expression);
	if (!common.dpdk || !dpdk_compile(common.dpdk, &common.program) ||
	    !agrees(&rivals[DPDK], verdicts[LIBPCAP]))
		rivals[DPDK].run = NULL;

	for (int engine = KELP_SCALAR; engine < ENGINES; engine++)
		rivals[engine].kelp = runners[engine].kelp;
	race(rivals, ENGINES, ROUNDS);
	add_times(&row, rivals);
	add_times(summary, rivals);
	print_row(&row, expression);
	for (int engine = KELP_SCALAR; engine < ENGINES; engine++)
		kelp_close(runners[engine].kelp);
	pcap_freecode(&common.program);
}

static struct summary measure_regime(const struct regime *regime, struct dpdk *dpdk,
				     const char *const *expressions, size_t count)
{
	const struct runner common = { .packets = regime->make_packets(PACKETS),
				       .dpdk = dpdk,
				       .batch = regime->batch };
	struct summary summary = { 0 };

	if (!common.packets)
		err(1, "packets");
	if (dpdk)
		dpdk_wrap(dpdk, common.packets, PACKETS);
	printf("Expressions in process, %s: ns a packet, median of %d\n", regime->name, ROUNDS);
	printf(" %9s %9s %9s %9s %9s %9s %9s\n", "libpcap", "DPDK", "no lanes", "kelp", "deep",
	       "/libpcap", "/DPDK");
	for (size_t i = 0; i < count; i++)
		measure(expressions[i], common, &summary);
	print_row(&summary, "geometric mean");
	free(common.packets);
	return summary;
}

int main(int argc, const char *const *argv)
{
	const char *const *expressions = argc > 1 ? argv + 1 : ordinary;
	size_t count = argc > 1 ? (size_t)argc - 1 : ARRAY_SIZE(ordinary);
	struct dpdk *dpdk = dpdk_open(PACKETS);
	struct summary summaries[REGIME_COUNT];

	for (int i = 0; i < REGIME_COUNT; i++)
		summaries[i] = measure_regime(&regimes[i], dpdk, expressions, count);
	puts(dpdk ? "A - means that DPDK refused the filter or selected the wrong packets." :
		    "DPDK is not installed, or did not start.");
	target_report(TARGET_LIBPCAP, geomean_value(&summaries[REGIME_USUAL].speedup[LIBPCAP]));
	target_report(TARGET_DPDK, geomean_value(&summaries[REGIME_USUAL].speedup[DPDK]));
	target_report(TARGET_DEEP, geomean_value(&summaries[REGIME_USUAL].speedup[KELP_DEEP]));
	target_report(TARGET_EXPRESSION_CALLS,
		      geomean_least(&summaries[REGIME_CALLS].over_faster_peer));
	target_report(TARGET_EXPRESSION_UNIFORM,
		      geomean_least(&summaries[REGIME_UNIFORM].over_faster_peer));
	dpdk_close(dpdk);
	return 0;
}
