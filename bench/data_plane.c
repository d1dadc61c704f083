/*
 * The sandbox as a data plane uses it: a thread on a core of its own, small bursts, and a pool of
 * packets that fits the cache. libpcap runs with no sandbox. Arguments replace the expressions.
 */
#include <err.h>
#include <pcap/pcap.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/support/drive.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { PACKETS = 2048, PASSES = 16, ROUNDS = 21, TRIPS = 64 };
enum { BURST = 32, IN_FLIGHT = 16, STRIDE = 2368 /* of DPDK's mbufs */ };

static const char *const usual_expressions[] = {
	"tcp port 80",
	"udp port 53",
	"host 10.0.0.1",
	"port 80 or port 443 or port 8080",
	"tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn",
	"vlan and tcp port 443",
};

static struct {
	int fd;
	u8 *bytes;
	struct kelp_packet packets[PACKETS];
} pool;

struct runner {
	const struct way *way;
	struct bpf_program program;
	struct kelp *kelp;
	u32 verdicts[PACKETS];
};

struct way {
	const char *name;
	void (*run)(void *runner);
	size_t batch;
	u32 flags;
	bool registers;
};

static void run_libpcap(void *context)
{
	struct runner *runner = context;

	for (int pass = 0; pass < PASSES; pass++)
		for (size_t i = 0; i < PACKETS; i++)
			runner->verdicts[i] =
				bpf_filter(runner->program.bf_insns, pool.packets[i].data,
					   pool.packets[i].wire_len, pool.packets[i].len);
}

static void run_plainly(void *context)
{
	struct runner *runner = context;

	for (int pass = 0; pass < PASSES; pass++)
		run_in_batches(runner->kelp, pool.packets, PACKETS, runner->way->batch,
			       runner->verdicts);
}

static void run_pipelined(void *context)
{
	struct runner *runner = context;
	const size_t bursts = PASSES * PACKETS / BURST;

	for (size_t i = 0; i < bursts + IN_FLIGHT; i++) {
		const size_t first = i * BURST % PACKETS;
		const struct kelp_batch batch = { pool.packets + first, BURST,
						  runner->verdicts + first, NULL };
		struct kelp_batch done;

		if ((i >= IN_FLIGHT && kelp_collect(runner->kelp, &done, KELP_WAIT) != 1) ||
		    (i < bursts && kelp_submit(runner->kelp, &batch)))
			errx(1, "%s", kelp_last_error(runner->kelp)->message);
	}
}

static void make_trips(void *context)
{
	struct runner *runner = context;

	run_in_batches(runner->kelp, pool.packets, TRIPS, 1, runner->verdicts);
}

/* The round trips follow the last of these at once, on the same worker. */
enum { LIBPCAP, IN_PROCESS, RUN_BURST, COPIED, REGISTERED, RUN_USUAL, WAYS, ROUND_TRIP = WAYS };

static const struct way ways[WAYS] = {
	[LIBPCAP] = { "libpcap", .run = run_libpcap },
	[IN_PROCESS] = { "in process", run_pipelined, .flags = KELP_IN_PROCESS },
	[RUN_BURST] = { "run 32", run_plainly, .batch = BURST },
	[COPIED] = { "pipelined", .run = run_pipelined },
	[REGISTERED] = { "registered", run_pipelined, .registers = true },
	[RUN_USUAL] = { "run 256", run_plainly, .batch = USUAL_BATCH },
};

static void fill_pool(void)
{
	struct kelp_packet *packets = traffic_packets(PACKETS);

	pool.fd = memfd_create("pool", MFD_CLOEXEC);
	if (!packets || pool.fd < 0 || ftruncate(pool.fd, PACKETS * STRIDE))
		err(1, "the pool");
	pool.bytes = mmap(NULL, PACKETS * STRIDE, PROT_READ | PROT_WRITE, MAP_SHARED, pool.fd, 0);
	if (pool.bytes == MAP_FAILED)
		err(1, "the pool");
	for (size_t i = 0; i < PACKETS; i++) {
		pool.packets[i] = packets[i];
		pool.packets[i].data =
			memcpy(pool.bytes + i * STRIDE, packets[i].data, packets[i].len);
	}
	free(packets);
}

static void open_runner(struct runner *runner, const struct way *way, const char *expression)
{
	*runner = (struct runner){ .way = way };
	if (way == &ways[LIBPCAP]) {
		pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);

		if (!pcap || pcap_compile(pcap, &runner->program, expression, 1, 0))
			errx(1, "%s: libpcap cannot compile it", expression);
		pcap_close(pcap);
		return;
	}
	runner->kelp = must_open_expression(expression, way->flags);
	if (way->registers &&
	    kelp_register(runner->kelp, pool.bytes, PACKETS * STRIDE, pool.fd, KELP_READ_ONLY))
		errx(1, "%s", kelp_last_error(runner->kelp)->message);
}

static void close_runner(struct runner *runner, const struct runner *libpcap)
{
	for (size_t i = 0; i < PACKETS; i++)
		if (!runner->verdicts[i] != !libpcap->verdicts[i])
			errx(1, "%s: the verdicts on packet %zu differ", runner->way->name, i);
	kelp_close(runner->kelp);
	pcap_freecode(&runner->program);
}

/* Adds libpcap's time over each way's to @speeds. */
static void print_row(const char *expression, struct geomean speeds[WAYS])
{
	static struct runner runners[WAYS];
	struct rival rivals[WAYS + 1];

	for (int i = 0; i < WAYS; i++) {
		open_runner(&runners[i], &ways[i], expression);
		/* An untimed pass first wakes each one's worker and warms its caches. */
		rivals[i] = (struct rival){ .run = ways[i].run,
					    .context = &runners[i],
					    .prepare = ways[i].run };
	}
	rivals[ROUND_TRIP] = (struct rival){ .run = make_trips, .context = &runners[WAYS - 1] };
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	for (int i = 0; i < WAYS; i++) {
		printf(" %10.1f", rivals[i].seconds * 1e9 / (PASSES * PACKETS));
		geomean_add(&speeds[i], rivals[LIBPCAP].seconds / rivals[i].seconds);
		close_runner(&runners[i], &runners[LIBPCAP]);
	}
	printf(" %10.0f  %s\n", rivals[ROUND_TRIP].seconds * 1e9 / TRIPS, expression);
}

static void pin_this_thread(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
}

int main(int argc, char **argv)
{
	const size_t count = argc > 1 ? (size_t)argc - 1 : ARRAY_SIZE(usual_expressions);
	struct geomean speeds[WAYS] = { 0 };

	pin_this_thread();
	fill_pool();
	printf("A pinned thread, in ns a packet: a pool of %d, and %d bursts of %d in flight\n",
	       PACKETS, IN_FLIGHT, BURST);
	for (int i = 0; i < WAYS; i++)
		printf(" %10s", ways[i].name);
	printf(" %10s\n", "round trip");
	for (size_t i = 0; i < count; i++)
		print_row(argc > 1 ? argv[i + 1] : usual_expressions[i], speeds);
	for (int i = 0; i < WAYS; i++)
		printf(" %9.2fx", geomean_value(&speeds[i]));
	printf(" %10s  the speed of libpcap, geometric mean\n", "");
	target_report(TARGET_PIPELINED, geomean_value(&speeds[REGISTERED]));
	target_report(TARGET_SANDBOXED, geomean_value(&speeds[RUN_USUAL]));
	return 0;
}
