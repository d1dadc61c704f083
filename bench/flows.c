/* Flow programs in process: the cost of a sleep, a race with a state machine, and memory. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/drive.h"
#include "bench/support/measure.h"
#include "tests/support/random.h"

enum { FEW_FLOWS = 1000, MANY_FLOWS = 1000000, ROUNDS = 11 };
enum { FEW_PACKETS = 1 << 14, MANY_PACKETS = 1 << 20 };

enum shape { PLAIN, TAGGED, IPV6, SHAPE_COUNT };

static const struct {
	const char *name;
	u32 frame_bytes;
} shapes[SHAPE_COUNT] = { { "IPv4", 64 }, { "VLAN", 64 }, { "IPv6", 128 } };

struct traffic {
	struct kelp_packet *packets;
	u8 *frames;
	size_t count;
};

struct runner {
	struct kelp *kelp;
	const struct traffic *traffic;
	u64 digest; /* of all its verdicts */
};

/* A TCP segment with only ACK set, in a zeroed frame. */
static void make_frame(u8 *frame, enum shape shape, u32 flow, bool is_reply)
{
	const u8 client[6] = { 10, flow >> 16, flow >> 8, flow, 0x80 | flow >> 3, flow * 7 };
	const u8 server[6] = { 192, 0, 2, flow % 251, 443 >> 8, 443 & 0xff };
	const u8 *from = is_reply ? server : client, *to = is_reply ? client : server;
	const u32 padding = shape == IPV6 ? 12 : 0;
	u8 *at = frame + 12;

	if (shape == TAGGED)
		at = mempcpy(at, (const u8[]){ 0x81, 0, 0, 7 }, 4);
	if (shape == IPV6)
		at = mempcpy(at, (const u8[10]){ 0x86, 0xdd, 0x60, [7] = 26, 6 }, 10);
	else
		at = mempcpy(at, (const u8[14]){ 8, 0, 0x45, [5] = 46, [11] = 6 }, 14);
	at = mempcpy((u8 *)mempcpy(at + padding, from, 4) + padding, to, 4);
	at = mempcpy(mempcpy(at, from + 4, 2), to + 4, 2);
	memcpy(at + 8, (const u8[]){ 0x50, 0x10 }, 2);
}

/* Packets of random flows and directions, or unless @random is given the first of each flow. */
static struct traffic make_traffic(size_t count, enum shape shape, u32 flows, struct random *random)
{
	const u32 size = shapes[shape].frame_bytes;
	struct traffic traffic = { calloc(count, sizeof(struct kelp_packet)),
				   aligned_alloc(size, count * size), count };

	if (!traffic.packets || !traffic.frames)
		err(1, "packets");
	memset(traffic.frames, 0, count * size);
	for (size_t i = 0; i < count; i++) {
		const u32 flow = random ? random_below(random, flows) : i;
		u8 *frame = traffic.frames + i * size;

		make_frame(frame, shape, flow, random && random_percent(random, 50));
		traffic.packets[i] = (struct kelp_packet){ .data = frame, .len = size };
	}
	return traffic;
}

static void release_traffic(struct traffic *traffic)
{
	free(traffic->packets);
	free(traffic->frames);
}

static void run_kelp(void *context)
{
	struct runner *runner = context;
	const struct traffic *traffic = runner->traffic;
	u32 verdicts[USUAL_BATCH];

	for (size_t i = 0; i < traffic->count; i += USUAL_BATCH) {
		const size_t n = MIN(traffic->count - i, USUAL_BATCH);
		u32 sum = 0;

		run_in_batches(runner->kelp, traffic->packets + i, n, n, verdicts);
		for (size_t j = 0; j < n; j++)
			sum += verdicts[j];
		runner->digest = runner->digest * 31 + sum;
	}
}

/* Opens @program, and shows it the first packet of each flow. */
static struct runner start(const char *program, const struct traffic *openings)
{
	const struct kelp_options options = { .program = program };
	struct runner runner = { must_open_file(BUILD_DIR "/bench/flow_work/flows.bpf.o", options),
				 openings, 0 };

	run_kelp(&runner);
	return runner;
}

static __attribute__((noinline)) void empty(void)
{
	__asm__ volatile("");
}

static void call_empty(void *context)
{
	const struct traffic *traffic = context;

	for (size_t i = traffic->count; i; i--)
		empty();
}

static void measure_speed(u32 flows, size_t packets)
{
	static const char *const programs[] = { "returns", "sleeps", "straight", "machine" };
	enum { RETURNS, SLEEPS, STRAIGHT, MACHINE, CALLS, RIVALS };
	struct traffic openings = make_traffic(flows, PLAIN, flows, NULL);
	struct traffic traffic = make_traffic(packets, PLAIN, flows, &(struct random){ 1 });
	struct rival rivals[RIVALS] = { [CALLS] = { .run = call_empty, .context = &traffic } };
	struct runner runners[CALLS];
	double ns[RIVALS];

	for (int i = 0; i < CALLS; i++) {
		runners[i] = start(programs[i], &openings);
		runners[i].traffic = &traffic;
		rivals[i] = (struct rival){ .run = run_kelp,
					    .context = &runners[i],
					    .kelp = runners[i].kelp };
	}
	race(rivals, RIVALS, flows == FEW_FLOWS ? MAX_ROUNDS - 1 : ROUNDS);
	if (runners[STRAIGHT].digest != runners[MACHINE].digest)
		errx(1, "the verdicts differ");
	for (int i = 0; i < RIVALS; i++)
		ns[i] = rivals[i].seconds * 1e9 / (double)packets;
	printf(" %8u %9.2f %12.2f %8.1f %13.2f %14.2f %6.2fx\n", flows, ns[RETURNS],
	       ns[SLEEPS] - ns[RETURNS], (ns[SLEEPS] - ns[RETURNS]) / ns[CALLS], ns[STRAIGHT],
	       ns[MACHINE], ns[STRAIGHT] / ns[MACHINE]);
	for (int i = 0; i < CALLS; i++)
		kelp_close(runners[i].kelp);
	release_traffic(&openings);
	release_traffic(&traffic);
}

static void measure_shape(enum shape shape)
{
	struct traffic openings = make_traffic(FEW_FLOWS, shape, FEW_FLOWS, NULL);
	struct traffic traffic = make_traffic(FEW_PACKETS, shape, FEW_FLOWS, &(struct random){ 1 });
	struct runner runner = start("sleeps", &openings);
	struct rival rival = { .run = run_kelp, .context = &runner, .kelp = runner.kelp };

	runner.traffic = &traffic;
	race(&rival, 1, MAX_ROUNDS - 1);
	printf(" %s %.2f", shapes[shape].name, rival.seconds * 1e9 / FEW_PACKETS);
	kelp_close(runner.kelp);
	release_traffic(&openings);
	release_traffic(&traffic);
}

static void measure_memory(void)
{
	struct traffic openings = make_traffic(MANY_FLOWS, PLAIN, MANY_FLOWS, NULL);
	const double before = resident_bytes();
	const struct runner runner = start("sleeps", &openings);
	struct kelp_heap_stats heap;

	if (kelp_get_heap_stats(runner.kelp, &heap))
		errx(1, "%s", kelp_last_error(runner.kelp)->message);
	printf("%d sleeping flows: %.0f resident bytes each, %.0f of them frozen frames\n",
	       MANY_FLOWS, (resident_bytes() - before) / MANY_FLOWS,
	       (double)heap.used / MANY_FLOWS);
	kelp_close(runner.kelp);
	release_traffic(&openings);
}

int main(void)
{
	measure_memory();
	printf("Flows in process: ns a packet, in batches of %d. A sleep keeps four words.\n",
	       USUAL_BATCH);
	printf(" %8s %9s %12s %8s %13s %14s %7s\n", "flows", "returned", "freeze+thaw", "C calls",
	       "flow program", "state machine", "time");
	measure_speed(FEW_FLOWS, FEW_PACKETS);
	measure_speed(MANY_FLOWS, MANY_PACKETS);
	printf("A program that sleeps, at %d flows:", FEW_FLOWS);
	for (enum shape shape = 0; shape < SHAPE_COUNT; shape++)
		measure_shape(shape);
	printf("\n");
	return 0;
}
