/*
 * What the sandbox costs: kelp_run() by batch size, from ordinary memory and
 * from kelp_alloc(), beside kelp in process and libpcap with no sandbox.
 * An argument replaces the expression.
 *
 * The cost depends on where host and worker run, which a virtual machine cannot
 * choose or see. A call with one packet tells: it is little but a round trip.
 */
#include <err.h>
#include <math.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/drive.h"
#include "bench/support/measure.h"
#include "tests/support/traffic.h"

enum { PACKETS = 32768, MAX_BATCH = 4096, ROUNDS = 21, OPENS = 20 };
enum { TRIPS = 64, REPEATS = 10 };

/* The round trips follow the copied packets at once, on the same worker. */
enum column { LIBPCAP, IN_PROCESS, IN_PLACE, COPIED, COLUMNS, ROUND_TRIP = COLUMNS, RIVALS };

struct runner {
	const char *expression;
	struct bpf_program program;
	struct kelp *kelp;
	struct kelp_packet *packets;
	size_t batch;
	u32 verdicts[PACKETS];
};

static void run_libpcap(void *context)
{
	struct runner *runner = context;

	for (size_t i = 0; i < PACKETS; i++) {
		const struct kelp_packet *packet = &runner->packets[i];

		runner->verdicts[i] = bpf_filter(runner->program.bf_insns, packet->data,
						 packet->wire_len, packet->len);
	}
}

static void run_kelp(void *context)
{
	struct runner *runner = context;

	run_in_batches(runner->kelp, runner->packets, PACKETS, runner->batch, runner->verdicts);
}

static void make_trips(void *context)
{
	struct runner *runner = context;

	run_in_batches(runner->kelp, runner->packets, TRIPS, 1, runner->verdicts);
}

static void open_and_close(void *context)
{
	const struct runner *runner = context;

	for (int i = 0; i < OPENS; i++)
		kelp_close(must_open_expression(runner->expression, 0));
}

static struct kelp_packet *move_to_block(struct kelp *kelp, const struct kelp_packet *packets)
{
	static struct kelp_packet moved[PACKETS];
	u8 *next = kelp_alloc(kelp, PACKETS * ALIGN_UP(TRAFFIC_MAX_FRAME, CACHE_LINE));

	if (!next)
		errx(1, "%s", kelp_last_error(kelp)->message);
	for (size_t i = 0; i < PACKETS; i++) {
		moved[i] = packets[i];
		moved[i].data = memcpy(next, packets[i].data, packets[i].len);
		next += ALIGN_UP(packets[i].len, CACHE_LINE);
	}
	return moved;
}

static void check_verdicts(const struct runner *runner, const struct runner *libpcap)
{
	for (size_t i = 0; i < PACKETS; i++)
		if (!runner->verdicts[i] != !libpcap->verdicts[i])
			errx(1, "the verdicts on packet %zu differ", i);
}

/* Returns libpcap's time over the sandbox's. */
static double print_row(struct runner *runners, size_t batch)
{
	struct rival rivals[RIVALS];

	for (int i = 0; i < COLUMNS; i++) {
		/* An untimed pass first wakes each one's worker and warms its caches. */
		void (*run)(void *) = i == LIBPCAP ? run_libpcap : run_kelp;

		runners[i].batch = batch;
		rivals[i] = (struct rival){ .run = run, .context = &runners[i], .prepare = run };
	}
	rivals[ROUND_TRIP] = (struct rival){ .run = make_trips, .context = &runners[COPIED] };
	race(rivals, RIVALS, ROUNDS);
	printf("%5zu", batch);
	for (int i = 0; i < COLUMNS; i++) {
		check_verdicts(&runners[i], &runners[LIBPCAP]);
		printf(" %11.1f", rivals[i].seconds * 1e9 / PACKETS);
	}
	printf(" %11.0f %17.2fx\n", rivals[ROUND_TRIP].seconds * 1e9 / TRIPS,
	       rivals[LIBPCAP].seconds / rivals[COPIED].seconds);
	return rivals[LIBPCAP].seconds / rivals[COPIED].seconds;
}

int main(int argc, char **argv)
{
	const char *expression = argc > 1 ? argv[1] : "tcp port 80";
	struct kelp_packet *packets = traffic_packets(PACKETS);
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	static struct runner runners[COLUMNS];
	struct rival opener = { .run = open_and_close, .context = runners };
	double worst = INFINITY;

	if (!packets || !pcap)
		errx(1, "out of memory");
	if (pcap_compile(pcap, &runners[LIBPCAP].program, expression, 1, 0))
		errx(1, "%s", pcap_geterr(pcap));
	for (int i = 0; i < COLUMNS; i++) {
		runners[i].expression = expression;
		if (i != LIBPCAP)
			runners[i].kelp = must_open_expression(
				expression, i == IN_PROCESS ? KELP_IN_PROCESS : 0);
		runners[i].packets =
			i == IN_PLACE ? move_to_block(runners[i].kelp, packets) : packets;
	}
	printf("The sandbox, in ns a packet: '%s' on %d mixed packets\n", expression, PACKETS);
	printf("%5s %11s %11s %11s %11s %11s %18s\n", "batch", "libpcap", "in process",
	       "kelp_alloc", "sandboxed", "round trip", "libpcap/sandboxed");
	for (size_t batch = 1; batch <= MAX_BATCH; batch *= 4) {
		const double speed = print_row(runners, batch);

		worst = batch == USUAL_BATCH ? speed : worst;
	}
	printf("Again, as the placement may change:\n");
	for (int i = 0; i < REPEATS; i++)
		worst = fmin(worst, print_row(runners, USUAL_BATCH));
	printf("At worst, batches of %d ran at %.2fx libpcap.\n", USUAL_BATCH, worst);
	race(&opener, 1, ROUNDS);
	printf("A sandboxed open and close takes %.2f ms.\n", opener.seconds * 1e3 / OPENS);
	for (int i = 0; i < COLUMNS; i++)
		kelp_close(runners[i].kelp);
	pcap_freecode(&runners[LIBPCAP].program);
	pcap_close(pcap);
	free(packets);
	return 0;
}
