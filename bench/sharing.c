/*
 * Shared maps: what sharing costs one CPU, what a second gains, and how long a reload holds
 * traffic. An argument names another build's libkelp.so, whose unshared handle then runs beside
 * this one's.
 *
 * Two unshared handles are timed as well, since they show what the machine gives a second thread.
 */
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/support/targets.h"
#include "kelp.h"
#include "tests/support/random.h"

#define OBJECT BUILD_DIR "/bench/map_progs/shared.bpf.o"

enum { CPUS = 2, PACKETS = 1 << 16, BATCH = 256, PASSES = 16, ROUNDS = 15, MILLION = 1000000 };
enum { RELOADS = 7, RUN = 500 };

struct job {
	const char *title, *program, *map;
	u32 entries;	   /* that the map is filled with */
	u32 keys;	   /* that the packets draw from, of which those are the first */
	bool is_contended; /* every packet writes one cache line, which no engine can spread */
};

static const struct job jobs[] = {
	{ "block, 10,000 rules", "block", "rules", 10000, 20000, false },
	{ "block, a million", "block", "rules", MILLION, 2 * MILLION, false },
	{ "route, 10,000 prefixes", "route", "routes", 10000, 20000, false },
	{ "atomic count by flow", "count", "rules", 10000, 10000, false },
	{ "LRU, all hits", "track", "recent", 10000, 10000, false },
	{ "LRU, all inserts", "track", "recent", 1000, MILLION, true },
	{ "one atomic global", "tally", "rules", 1, 2, true },
};

struct library {
	__typeof__(kelp_open_file) *open;
	__typeof__(kelp_map_write) *write;
	__typeof__(kelp_run) *run;
	__typeof__(kelp_close) *close;
};

static const struct library this_build = { kelp_open_file, kelp_map_write, kelp_run, kelp_close };

/* One thread's handle and packets. */
struct lane {
	const struct library *library;
	struct kelp *kelp;
	struct kelp_packet *packets;
};

static struct kelp_packet packets[CPUS][PACKETS];
static cpu_set_t allowed;

/* All different, even in their first three bytes. */
static u32 key_number(u32 number)
{
	return number * 0x9e3779b1;
}

/* As RSS would, each CPU gets flows of its own: alternate runs of the keys. */
static void make_packets(const struct job *job)
{
	static u32 keys[CPUS][PACKETS];
	struct random random = { 1 };

	for (u32 cpu = 0; cpu < CPUS; cpu++) {
		for (u32 i = 0; i < PACKETS; i++) {
			const u32 number = random_below(&random, job->keys / CPUS);

			keys[cpu][i] = key_number((number / RUN * CPUS + cpu) * RUN + number % RUN);
			packets[cpu][i] = (struct kelp_packet){ .data = (u8 *)&keys[cpu][i],
								.len = sizeof(u32) };
		}
	}
}

static struct kelp *open_empty(const struct library *library, const struct job *job,
			       struct kelp_options options)
{
	const struct kelp_setting size = { job->map, NULL, job->entries };
	struct kelp_error error;
	struct kelp *kelp;

	options.program = job->program;
	options.settings = &size;
	options.setting_count = 1;
	kelp = library->open(OBJECT, &options, &error);
	if (!kelp)
		errx(1, "%s", error.message);
	return kelp;
}

static void fill(const struct library *library, struct kelp *kelp, const struct job *job, u32 count)
{
	static u32 keys[2 * MILLION];
	static u64 values[MILLION];
	const size_t words = strcmp(job->map, "routes") ? 1 : 2;
	struct kelp_elements elements = { keys, values, words * sizeof(u32), sizeof(u64), count };

	for (u32 i = 0; i < count; i++) {
		keys[words * i] = 24;
		keys[words * i + words - 1] = key_number(i);
	}
	if (library->write(kelp, job->map, &elements, KELP_UPDATE_ANY))
		errx(1, "cannot fill '%s'", job->map);
}

static struct kelp *open_filled(const struct library *library, const struct job *job,
				struct kelp_options options)
{
	struct kelp *kelp = open_empty(library, job, options);

	fill(library, kelp, job, job->entries);
	return kelp;
}

static void run_batch(const struct lane *lane, size_t first)
{
	u32 verdicts[BATCH];

	if (lane->library->run(lane->kelp, lane->packets + first, BATCH, verdicts))
		errx(1, "a run has failed");
}

static void *run_lane(void *lane)
{
	for (size_t i = 0; i < (size_t)PASSES * PACKETS; i += BATCH)
		run_batch(lane, i % PACKETS);
	return NULL;
}

/* The scheduler would take longer than a run to move a new thread away. */
static cpu_set_t nth_cpu(int n)
{
	cpu_set_t one;
	int number = -1;

	for (int left = n + 1; left && number < CPU_SETSIZE - 1;)
		left -= !!CPU_ISSET(++number, &allowed);
	CPU_ZERO(&one);
	CPU_SET(number, &one);
	return one;
}

static pthread_t start_second(void *(*work)(void *), void *context)
{
	const cpu_set_t second = nth_cpu(1);
	pthread_attr_t pinned;
	pthread_t thread;

	pthread_attr_init(&pinned);
	pthread_attr_setaffinity_np(&pinned, sizeof(second), &second);
	if (pthread_create(&thread, &pinned, work, context))
		errx(1, "cannot start a thread on a second core");
	pthread_attr_destroy(&pinned);
	return thread;
}

static void run_one(void *lane)
{
	run_lane(lane);
}

static void run_two(void *context)
{
	struct lane *lanes = context;
	const pthread_t other = start_second(run_lane, &lanes[1]);

	run_lane(&lanes[0]);
	pthread_join(other, NULL);
}

/* A lane, and a thread that replaces the first thousand of its map's elements without rest. */
struct controlled {
	struct lane *lanes;
	const struct job *job;
	atomic_bool is_over;
};

static void *control(void *context)
{
	struct controlled *controlled = context;

	while (!controlled->is_over)
		fill(&this_build, controlled->lanes[1].kelp, controlled->job,
		     MIN(controlled->job->entries, 1000));
	return NULL;
}

static void run_controlled(void *context)
{
	struct controlled *controlled = context;
	pthread_t other;

	controlled->is_over = false;
	other = start_second(control, controlled);
	run_lane(&controlled->lanes[0]);
	controlled->is_over = true;
	pthread_join(other, NULL);
}

/* Returns the gain from a second CPU. */
static double print_job(const struct job *job, const struct library *other_build)
{
	enum { OTHER_BUILD, UNSHARED, SHARED, CONTROLLED, TWO_SHARED, TWO_UNSHARED, COLUMNS };
	const struct kelp_options alone = { .flags = KELP_IN_PROCESS };
	struct kelp *first = open_filled(&this_build, job,
					 (struct kelp_options){ KELP_IN_PROCESS, .cpus = CPUS });
	struct lane shared[] = { { &this_build, first, packets[0] },
				 { &this_build, kelp_clone(first, NULL), packets[1] } };
	struct lane unshared[] = {
		{ &this_build, open_filled(&this_build, job, alone), packets[0] },
		{ &this_build, open_filled(&this_build, job, alone), packets[1] }
	};
	struct lane other = { other_build,
			      other_build ? open_filled(other_build, job, alone) : NULL,
			      packets[0] };
	struct controlled controlled = { .lanes = shared, .job = job };
	struct rival rivals[COLUMNS] = {
		[OTHER_BUILD] = { .run = other_build ? run_one : NULL, .context = &other },
		[UNSHARED] = { .run = run_one, .context = unshared, .kelp = unshared[0].kelp },
		[SHARED] = { .run = run_one, .context = shared, .kelp = shared[0].kelp },
		[CONTROLLED] = { .run = run_controlled, .context = &controlled },
		[TWO_SHARED] = { .run = run_two, .context = shared, .kelp = shared[1].kelp },
		[TWO_UNSHARED] = { .run = run_two, .context = unshared, .kelp = unshared[1].kelp },
	};

	make_packets(job);
	race(rivals, COLUMNS, ROUNDS);
	printf("%-24s", job->title);
	for (int i = 0; i < TWO_SHARED; i++)
		print_cell(rivals[i].run ? rivals[i].seconds * 1e9 / PASSES / PACKETS : NAN, "");
	print_cell(CPUS * rivals[SHARED].seconds / rivals[TWO_SHARED].seconds, "x");
	print_cell(CPUS * rivals[UNSHARED].seconds / rivals[TWO_UNSHARED].seconds, "x");
	putchar('\n');
	for (u32 cpu = 0; cpu < CPUS; cpu++) {
		kelp_close(shared[cpu].kelp);
		kelp_close(unshared[cpu].kelp);
	}
	if (other_build)
		other_build->close(other.kelp);
	return CPUS * rivals[SHARED].seconds / rivals[TWO_SHARED].seconds;
}

/* Traffic is held from the end of the old handle's last batch to the end of the new one's first. */
static double print_reload(const char *title, u32 flags)
{
	const struct job *job = &jobs[1];
	struct lane lane = { &this_build,
			     open_filled(&this_build, job, (struct kelp_options){ .flags = flags }),
			     packets[0] };
	double held[RELOADS], with_batch[RELOADS];

	make_packets(job);
	for (u32 i = 0; i < RELOADS; i++) {
		struct kelp *old = lane.kelp;
		struct kelp *next = open_empty(
			&this_build, job,
			(struct kelp_options){
				flags, .share_with = flags & KELP_SHARE_MAPS ? old : NULL });
		double start;

		for (size_t first = 0; first < PACKETS; first += BATCH)
			run_batch(&lane, first);
		start = now_seconds();
		if (kelp_take_over(next, old, NULL))
			errx(1, "%s", kelp_last_error(next)->message);
		held[i] = now_seconds() - start;
		lane.kelp = next;
		run_batch(&lane, 0);
		with_batch[i] = now_seconds() - start;
		kelp_close(old);
	}
	printf("%-24s %11.3f", title, median(held, RELOADS) * 1e3);
	printf(" %11.3f", median(with_batch, RELOADS) * 1e3);
	printf(" %11.3f\n", with_batch[RELOADS - 1] * 1e3);
	kelp_close(lane.kelp);
	return with_batch[RELOADS - 1] * 1e3;
}

static struct library load_library(const char *path)
{
	void *handle = dlopen(path, RTLD_NOW);

	if (!handle)
		errx(1, "%s", dlerror());
	return (struct library){ dlsym(handle, "kelp_open_file"), dlsym(handle, "kelp_map_write"),
				 dlsym(handle, "kelp_run"), dlsym(handle, "kelp_close") };
}

int main(int argc, char **argv)
{
	const struct library other_build = argc > 1 ? load_library(argv[1]) : this_build;
	double least_gain = INFINITY, longest_ms;
	cpu_set_t first;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	first = nth_cpu(0);
	sched_setaffinity(0, sizeof(first), &first);
	printf("Shared maps in process, in ns a packet, and the gain from a second CPU\n");
	printf("%-24s%10s%10s%10s%10s%10s%10s\n", "", "other", "unshared", "shared", "+control",
	       "2 shared", "2 apart");
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		const double gain = print_job(&jobs[i], argc > 1 ? &other_build : NULL);

		if (!jobs[i].is_contended)
			least_gain = fmin(least_gain, gain);
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
	printf("\nA reload at a million rules, in ms\n");
	printf("%-24s %11s %11s %11s\n", "", "take-over", "and a batch", "at worst");
	longest_ms = print_reload("shared, in process", KELP_SHARE_MAPS | KELP_IN_PROCESS);
	longest_ms = fmax(longest_ms, print_reload("shared, sandboxed", KELP_SHARE_MAPS));
	print_reload("copied, in process", KELP_IN_PROCESS);
	print_reload("copied, sandboxed", 0);
	target_report(TARGET_TWO_CPUS, least_gain);
	target_report(TARGET_RELOAD, longest_ms);
	return 0;
}
