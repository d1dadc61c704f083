/* The heap in process: against glibc's malloc() and free(), as it grows, and over a long run. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/support/drive.h"
#include "bench/support/measure.h"

#define NEW(type) ((type *)malloc(sizeof(type)))
#define FREE(pointer) free(pointer)
#include "bench/heap_work/work.h"

enum { ROUNDS = 7, MAX_ORDERS = 64, LINK_BYTES = 40 };

struct job {
	struct kelp *kelp; /* or NULL for malloc() */
	unsigned (*native)(struct order order);
	struct order orders[MAX_ORDERS];
	unsigned order_count;
	u64 result;
};

static struct kelp *open_program(const char *name)
{
	return must_open_file(BUILD_DIR "/bench/heap_work/work.bpf.o",
			      (struct kelp_options){ .type = KELP_TYPE_RAW, .program = name });
}

/* Runs @order on @count packets, at most USUAL_BATCH, and returns the last verdict. */
static u32 run_order(struct kelp *kelp, struct order order, size_t count)
{
	struct kelp_packet packets[USUAL_BATCH];
	u32 verdicts[USUAL_BATCH];

	for (size_t i = 0; i < count; i++)
		packets[i] = (struct kelp_packet){ .data = (u8 *)&order, .len = sizeof(order) };
	if (kelp_run(kelp, packets, count, verdicts) || packets[0].status)
		errx(1, "a packet got no verdict");
	return verdicts[count - 1];
}

static void run_job(void *context)
{
	struct job *job = context;

	for (const struct order *order = job->orders; order < job->orders + job->order_count;
	     order++)
		job->result += job->kelp ? run_order(job->kelp, *order, 1) : job->native(*order);
}

static struct kelp_heap_stats stats_of(struct kelp *kelp)
{
	struct kelp_heap_stats stats;

	if (kelp_get_heap_stats(kelp, &stats) || stats.refused)
		errx(1, "the heap failed");
	return stats;
}

static void compare(const char *title, const char *program, struct job job, double objects)
{
	struct job jobs[] = { job, job };
	struct rival rivals[] = { { .run = run_job, .context = &jobs[0] },
				  { .run = run_job, .context = &jobs[1] } };

	jobs[1].kelp = open_program(program);
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	if (jobs[0].result != jobs[1].result)
		errx(1, "%s: the results differ", title);
	printf(" %9.2f %9.2f %8.2fx  %s\n", rivals[0].seconds * 1e9 / objects,
	       rivals[1].seconds * 1e9 / objects, rivals[0].seconds / rivals[1].seconds, title);
	kelp_close(jobs[1].kelp);
}

static unsigned native_cells(struct order order)
{
	return churn_cells(order.count);
}

static void compare_cells(void)
{
	enum { CELLS = 1 << 16 };
	struct job job = { .native = native_cells, .order_count = MAX_ORDERS };

	for (unsigned i = 0; i < MAX_ORDERS; i++)
		job.orders[i].count = CELLS;
	compare("short-lived 32-byte objects", "cells", job, (double)CELLS * MAX_ORDERS);
}

/* As in the well-known benchmark: one tree lives on, while as many nodes of each depth die. */
static void compare_trees(void)
{
	enum { DEPTH = 16, STEP = 4, REPEATS = 16 };
	struct job job = { .native = grow_trees,
			   .orders = { { 0, DEPTH | KEPT_TREE } },
			   .order_count = 1 };
	double nodes = (2 << DEPTH) - 1;

	for (unsigned depth = STEP; depth <= DEPTH; depth += STEP) {
		const struct order order = { 2U << (DEPTH - depth), depth };

		for (unsigned i = 0; i < REPEATS / 2; i++)
			job.orders[job.order_count++] = order;
		nodes += REPEATS / 2.0 * order.count * ((2 << depth) - 1);
	}
	compare("binary trees of depth 4 to 16", "trees", job, nodes);
}

static void add_old_objects(struct kelp *kelp, unsigned megabytes)
{
	while (megabytes--)
		run_order(kelp, (struct order){ (1 << 20) / LINK_BYTES, 0 }, 1);
}

/* The mean over a few collections, in microseconds, with 1024 survivors each. */
static double minor_pause(struct kelp *kelp)
{
	const struct kelp_pauses before = stats_of(kelp).minor;
	struct kelp_pauses after;

	run_order(kelp, (struct order){ 1 << 11, 1024 }, USUAL_BATCH);
	after = stats_of(kelp).minor;
	return (double)(after.total_ns - before.total_ns) / (double)(after.count - before.count) /
	       1e3;
}

/* The two heaps take turns, as rivals do. */
static void compare_pauses(void)
{
	enum { SMALL_MB = 16, LARGE_MB = 160, TURNS = 31 };
	struct kelp *heaps[] = { open_program("table"), open_program("table") };
	double pauses[ARRAY_SIZE(heaps)][TURNS];

	add_old_objects(heaps[0], SMALL_MB);
	add_old_objects(heaps[1], LARGE_MB);
	for (unsigned turn = 0; turn < TURNS; turn++)
		for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
			pauses[i][turn] = minor_pause(heaps[i]);
	for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
		kelp_close(heaps[i]);
	printf("Minor pauses with 1024 survivors: %.1f us with %d MiB of old objects, %.1f us with %d\n",
	       median(pauses[0], TURNS), SMALL_MB, median(pauses[1], TURNS), LARGE_MB);
}

static void run_long(void)
{
	struct kelp *kelp = open_program("table");
	u64 packets = 0;

	printf("Resident MiB, when each packet's object outlives 65536 packets:");
	for (u64 mark = 1000000; mark <= 100000000; mark *= 10) {
		for (; packets < mark; packets += USUAL_BATCH)
			run_order(kelp, (struct order){ 1, 1 << 16 }, USUAL_BATCH);
		printf(" %.1f after %d million%s", resident_bytes() / (1 << 20),
		       (int)(mark / 1000000), mark < 100000000 ? "," : "\n");
	}
	printf("  longest pauses: minor %.2f ms, major %.2f ms\n",
	       (double)stats_of(kelp).minor.longest_ns / 1e6,
	       (double)stats_of(kelp).major.longest_ns / 1e6);
	kelp_close(kelp);
}

int main(void)
{
	printf("The heap in process: ns an object, median of %d\n", ROUNDS);
	printf(" %9s %9s %9s\n", "malloc", "kelp", "speed");
	compare_cells();
	compare_trees();
	compare_pauses();
	run_long();
	return 0;
}
