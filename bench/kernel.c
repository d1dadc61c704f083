/*
 * XDP programs with maps, in process, against Linux's JIT. Linux's time is net of
 * an empty program that is fed the same way, so its packets are in cache for free.
 * kelp's, which the targets go by, includes fetching them. Another column gives
 * kelp's time if each batch has just been copied in.
 *
 * Arguments, if any, are pairs of an object and its --maps file, to time instead.
 */
#include <err.h>
#include <glob.h>
#include <linux/bpf.h>
#include <math.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "bench/map_progs/lookups.h"
#include "bench/support/commands.h"
#include "bench/support/drive.h"
#include "bench/support/kernel_side.h"
#include "bench/support/map_files.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"
#include "cli/maps/maps.h"

/* There are lookups enough to reach nearly every key of the larger tables. */
enum { PACKETS = 65536, LOOKUPS = 262144, ROUNDS = 9, HEADROOM = 128 };

#define MAPS_FILE "maps.json"

struct subject {
	const char *name, *object, *program;
	const char *maps_file, *map_size; /* as --maps and --map-size take them, or NULL */
	const struct kelp_packet *packets;
	u32 count;
};

struct comparison {
	const struct subject *subject;
	struct kelp *kelp;
	struct kelp_packet *copies;
	u8 *bytes;
	u32 *verdicts;
	struct kernel_side side;
	double kelp_seconds, cached_seconds, kernel_seconds, feeding_seconds;
};

/* Gives kelp @count packets afresh, since a program may have changed them. */
static void copy_packets(struct comparison *comparison, u32 first, u32 count)
{
	const bool resizes = kelp_get_info(comparison->kelp)->flags & KELP_INFO_RESIZES_PACKETS;
	u8 *next = comparison->bytes;

	for (u32 i = 0; i < count; i++) {
		const struct kelp_packet *packet = &comparison->subject->packets[first + i];
		struct kelp_packet *copy = &comparison->copies[i];

		*copy = *packet;
		copy->headroom = resizes ? HEADROOM : 0;
		copy->data =
			memcpy(next + copy->headroom, packet->data, MIN(packet->len, FED_BYTES));
		next = copy->data + ALIGN_UP(packet->len, CACHE_LINE);
	}
}

static void run_batch(struct comparison *comparison, u32 first)
{
	struct kelp_event event;

	run_in_batches(comparison->kelp, comparison->copies + first, USUAL_BATCH, USUAL_BATCH,
		       comparison->verdicts + first);
	while (kelp_next_event(comparison->kelp, &event) == 1)
		continue;
}

/* Like Linux's test clock, the thread's stops while another task has the processor. */
static void run_kelp(void *context)
{
	struct comparison *comparison = context;
	double start;

	copy_packets(comparison, 0, comparison->subject->count);
	start = thread_seconds();
	for (u32 i = 0; i < comparison->subject->count; i += USUAL_BATCH)
		run_batch(comparison, i);
	comparison->kelp_seconds = thread_seconds() - start;
}

static void run_kelp_in_cache(void *context)
{
	struct comparison *comparison = context;

	comparison->cached_seconds = 0;
	for (u32 i = 0; i < comparison->subject->count; i += USUAL_BATCH) {
		copy_packets(comparison, i, USUAL_BATCH);
		comparison->cached_seconds -= thread_seconds();
		run_batch(comparison, 0);
		comparison->cached_seconds += thread_seconds();
	}
}

static void run_kernel(void *context)
{
	struct comparison *comparison = context;

	comparison->feeding_seconds = kernel_side_time(&comparison->side, FEED_EMPTY);
	comparison->kernel_seconds =
		kernel_side_time(&comparison->side, FEED_PROGRAM) - comparison->feeding_seconds;
}

static void open_engines(struct comparison *comparison)
{
	const struct subject *subject = comparison->subject;
	const struct kelp_source source = { .name = subject->object };
	struct kelp_options options = { .flags = KELP_IN_PROCESS, .program = subject->program };
	struct maps maps = { .cpus = &comparison->kelp, .cpu_count = 1 };

	if (maps_describe(&maps, NULL, &source, &options) ||
	    (subject->map_size && maps_set_size(&maps, subject->map_size)) ||
	    maps_read(&maps, &subject->maps_file, !!subject->maps_file))
		exit(1);
	maps_settle(&maps);
	options.settings = maps.settings;
	options.setting_count = maps.setting_count;
	comparison->kelp = must_open(&source, &options);
	if (maps_fill(&maps, KELP_FILL_ADD))
		exit(1);
	kernel_side_open(&comparison->side, subject->object, &options, comparison->kelp,
			 subject->packets, subject->count);
	maps_release(&maps);
}

/* On the first PACKETS. Returns the percentage whose verdict is not to pass. */
static double compare_verdicts(struct comparison *comparison)
{
	const struct subject *subject = comparison->subject;
	u32 acted_on = 0;

	run_kelp(comparison);
	for (u32 i = 0; i < PACKETS; i++) {
		const u32 verdict = kernel_side_step(&comparison->side);

		if (verdict != comparison->verdicts[i])
			errx(1, "%s: packet %u gets %u from Linux and %u from kelp", subject->name,
			     i, verdict, comparison->verdicts[i]);
		acted_on += verdict != XDP_PASS;
	}
	return 100.0 * acted_on / PACKETS;
}

/* Returns kelp's speed over Linux's. */
static double measure(const struct subject *subject)
{
	struct comparison comparison = {
		.subject = subject,
		.copies = calloc(subject->count, sizeof(struct kelp_packet)),
		.bytes = aligned_alloc(
			CACHE_LINE, (size_t)subject->count *
					    (HEADROOM + ALIGN_UP(TRAFFIC_MAX_FRAME, CACHE_LINE))),
		.verdicts = calloc(subject->count, sizeof(u32)),
	};
	struct rival rivals[] = {
		{ .run = run_kernel,
		  .context = &comparison,
		  .own_seconds = &comparison.kernel_seconds },
		{ .run = run_kelp,
		  .context = &comparison,
		  .own_seconds = &comparison.kelp_seconds },
		{ .run = run_kelp_in_cache,
		  .context = &comparison,
		  .own_seconds = &comparison.cached_seconds },
	};

	if (!comparison.copies || !comparison.bytes || !comparison.verdicts)
		err(1, "packets");
	open_engines(&comparison);
	print_cell(compare_verdicts(&comparison), "%");
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	print_cell(comparison.feeding_seconds * 1e9 / subject->count, "");
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		print_cell(rivals[i].seconds * 1e9 / subject->count, "");
	print_cell(rivals[0].seconds / rivals[1].seconds, "x");
	printf("  %s\n", subject->name);
	fflush(stdout);
	kernel_side_close(&comparison.side);
	kelp_close(comparison.kelp);
	free(comparison.copies);
	free(comparison.bytes);
	free(comparison.verdicts);
	return rivals[0].seconds / rivals[1].seconds;
}

/* A hash map holds all its keys. An LRU map meets an eighth more, and so keeps evicting. */
static struct lookup_key draw_key(struct random *random, enum target target, u32 entries)
{
	struct random of_key = { random_below(random, target == TARGET_LRU ? entries + entries / 8 :
									     entries) };
	struct lookup_key key;

	if (target == TARGET_LPM)
		return (struct lookup_key){ { htonl(draw_routed_address(random, entries)) } };
	random_fill(&of_key, &key, sizeof(key));
	return key;
}

static double measure_lookups(enum target target, const char *program, u32 entries)
{
	static struct lookup_frame frames[LOOKUPS];
	static struct kelp_packet packets[LOOKUPS];
	struct random random = { entries };
	char size[32];

	for (u32 i = 0; i < LOOKUPS; i++) {
		frames[i].key = draw_key(&random, target, entries);
		packets[i] =
			(struct kelp_packet){ .data = (u8 *)&frames[i], .len = sizeof(frames[i]) };
	}
	snprintf(size, sizeof(size), "%s_table=%u", program, entries);
	if (target == TARGET_LPM)
		write_routes(MAPS_FILE, entries);
	return measure(&(struct subject){ size, BUILD_DIR "/bench/map_progs/lookups.bpf.o", program,
					  target == TARGET_LPM ? MAPS_FILE : NULL, size, packets,
					  LOOKUPS });
}

static void measure_map_kind(enum target target, const char *program)
{
	const double small = measure_lookups(target, program, 1024);

	target_report(target, fmin(small, measure_lookups(target, program, 65536)));
}

static double measure_program(const char *object, const char *maps_file)
{
	struct kelp_packet *packets = traffic_packets(PACKETS);
	double speed;

	if (!packets)
		err(1, "packets");
	speed = measure(&(struct subject){ basename(object), object, NULL, maps_file, NULL, packets,
					   PACKETS });
	free(packets);
	return speed;
}

static double measure_usual_programs(void)
{
	double least = measure_program(EXAMPLE("flow_counter"), NULL);
	glob_t found = { 0 };

	write_firewall_rules(MAPS_FILE);
	least = fmin(least, measure_program(EXAMPLE("firewall"), MAPS_FILE));
	write_services(MAPS_FILE);
	least = fmin(least, measure_program(EXAMPLE("load_balancer"), MAPS_FILE));
	write_xdp_filter_lists(MAPS_FILE);
	if (glob("/usr/lib/*/bpf/xdpfilt_alw_all.o", 0, NULL, &found))
		puts("xdp-filter is skipped: Debian's libxdp1 package is not installed.");
	else
		least = fmin(least, measure_program(found.gl_pathv[0], MAPS_FILE));
	globfree(&found);
	return least;
}

int main(int argc, char **argv)
{
	double least = NAN;

	if (argc % 2 == 0)
		errx(1, "the arguments are pairs of an object and its maps file");
	if (!kernel_is_available()) {
		puts("Maps against Linux are skipped: loading programs needs privilege.");
		for (enum target target = TARGET_HASH; target <= TARGET_REAL_PROGRAMS; target++)
			target_report(target, NAN);
		return 0;
	}
	printf("Programs with maps against Linux's JIT: ns a packet, median of %d\n", ROUNDS);
	printf(" %9s %9s %9s %9s %9s %9s\n", "not PASS", "feeding", "Linux net", "kelp", "in cache",
	       "speed");
	for (int i = 1; i < argc; i += 2)
		least = fmin(least, measure_program(argv[i], argv[i + 1]));
	if (argc == 1) {
		enter_scratch_folder();
		measure_map_kind(TARGET_HASH, "hash");
		measure_lookups(TARGET_HASH, "hash", 1 << 20);
		measure_map_kind(TARGET_LRU, "lru");
		measure_map_kind(TARGET_LPM, "lpm");
		least = measure_usual_programs();
	}
	target_report(TARGET_REAL_PROGRAMS, least);
	return 0;
}
