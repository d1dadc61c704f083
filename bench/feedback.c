/*
 * What feedback costs or gains: a handle's time over that of one with KELP_NO_FEEDBACK. The two
 * take short turns on the same packets, and all turns count, so rare costs are not lost in a
 * median. A first argument chooses a program, and further ones choose workloads.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/commands.h"
#include "bench/support/map_files.h"
#include "bench/support/player.h"
#include "bench/support/programs.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { TURN = 1 << 16, TURNS_OF_NEW_FLOWS = 4, FEW_FLOWS = 1024, SHORT_ROUNDS = 5 };
enum { MOST_ELEMENT_BYTES = 64 };

enum side { OFF, ON, SIDES };
enum mix { MIXED, UNIFORM, PLAIN_TCP, NOT_PLAIN_TCP, OLD_FLOWS, NEW_FLOWS, MIXES };

#define MAPS_FILE "maps.json"
#define JOBS BUILD_DIR "/bench/dpdk_jobs/jobs.bpf.o"

struct subject {
	const char *name, *object, *program;
	void (*write_maps)(const char *path);
	const char *configuration; /* a map that it fills */
	struct kelp_setting size;
	bool evicts; /* so new flows are inserts without end */
};

static const struct subject subjects[] = {
	{ "firewall", EXAMPLE("firewall"), .write_maps = write_firewall_rules, "rules4" },
	{ "load_balancer", EXAMPLE("load_balancer"), .write_maps = write_services, "services",
	  .evicts = true },
	{ "flow_counter", .object = EXAMPLE("flow_counter") },
	{ "server_name", .object = EXAMPLE("server_name") },
	{ "route", JOBS, "route4", write_local_routes, "routes4",
	  .size = { "routes4", NULL, 4096 } },
	{ "count", JOBS, "count", .size = { "sources", NULL, 1 << 16 } },
	{ "first_match", JOBS, "first_match", .write_maps = write_local_rules, "rules" },
	{ "lru", BUILD_DIR "/bench/map_progs/lookups.bpf.o", "lru",
	  .size = { "lru_table", NULL, 1 << 16 }, .evicts = true },
};

struct trial;

struct workload {
	const char *name;
	double (*measure)(const struct trial *trial);
	enum mix mixes[2]; /* in even seconds, and in odd ones */
	u32 batch;
	double seconds;
	u32 turns; /* between rewrites, or of a short run */
};

struct trial {
	const struct subject *subject;
	const struct workload *workload;
	u32 flags;
};

static struct kelp_packet *mixes[MIXES];

static struct kelp_packet *must_have(struct kelp_packet *packets)
{
	if (!packets)
		err(1, "packets");
	return packets;
}

/* The mixed traffic that is untagged TCP over IPv4, or all but that. */
static struct kelp_packet *sift_packets(bool wants_plain_tcp)
{
	struct kelp_packet *packets = must_have(traffic_packets(3 * TURN));
	size_t kept = 0;

	for (size_t i = 0; i < 3 * TURN; i++) {
		const u8 *frame = packets[i].data;

		if ((frame[12] == 8 && !frame[13] && frame[23] == 6) == wants_plain_tcp)
			packets[kept++] = packets[i];
	}
	if (kept < TURN)
		errx(1, "too few packets of a kind");
	return packets;
}

/* To a service of the load balancer, from each of the @flows in turn. */
static struct kelp_packet *make_flows(size_t count, u32 flows)
{
	struct kelp_packet *packets = must_have(traffic_uniform_packets(count));

	for (size_t i = 0; i < count; i++) {
		const u32 source = (i % flows + 1) * 0x9e3779b1;

		memcpy(packets[i].data + 8, &source, sizeof(source)); /* in the MAC address too */
		memcpy(packets[i].data + 26, &source, sizeof(source));
		memcpy(packets[i].data + 30, (u8[]){ 10, 0, 0, 1 }, 4);
	}
	return packets;
}

static void make_mixes(void)
{
	mixes[MIXED] = must_have(traffic_packets(TURN));
	mixes[UNIFORM] = must_have(traffic_uniform_packets(TURN));
	mixes[PLAIN_TCP] = sift_packets(true);
	mixes[NOT_PLAIN_TCP] = sift_packets(false);
	mixes[OLD_FLOWS] = make_flows(TURN, FEW_FLOWS);
	mixes[NEW_FLOWS] = make_flows(TURNS_OF_NEW_FLOWS * TURN, UINT32_MAX);
}

static struct kelp *open_subject(const struct subject *subject, u32 flags)
{
	const struct kelp_options options = { flags, .program = subject->program,
					      .settings = &subject->size,
					      .setting_count = !!subject->size.name };

	return must_open_with_maps(subject->object, subject->write_maps ? MAPS_FILE : NULL,
				   &options);
}

/* Returns the seconds of the open. */
static double open_side(struct player *player, const struct trial *trial, enum side side)
{
	const double start = now_seconds();
	struct kelp *kelp =
		open_subject(trial->subject, trial->flags | (side == ON ? 0 : KELP_NO_FEEDBACK));
	const double seconds = now_seconds() - start;

	player_open(player, kelp, mixes[trial->workload->mixes[0]], TURN);
	player->batch = trial->workload->batch;
	return seconds;
}

/* Turns the lowest bit of the first value over, and returns the seconds that this took. */
static double rewrite(struct kelp *kelp, const char *map)
{
	u8 key[MOST_ELEMENT_BYTES], value[MOST_ELEMENT_BYTES];
	struct kelp_elements first = { key, value, .count = 1 };
	struct kelp_map_info info;
	double start;

	if (kelp_map_get_info(kelp, map, &info))
		errx(1, "%s", kelp_last_error(kelp)->message);
	first.key_size = MIN(info.key_size, sizeof(key));
	first.value_size = MIN(info.value_size, sizeof(value));
	if (kelp_map_read(kelp, map, &(uint64_t){ 0 }, &first))
		errx(1, "%s", kelp_last_error(kelp)->message);
	value[0] ^= 1;
	start = now_seconds();
	if (kelp_map_write(kelp, map, &first, KELP_UPDATE_ANY))
		errx(1, "%s", kelp_last_error(kelp)->message);
	return now_seconds() - start;
}

static double take_turn(struct player *player, const struct trial *trial, u32 turn, enum mix mix)
{
	const u32 period = trial->workload->turns;

	player->packets = mixes[mix] + (mix == NEW_FLOWS ? turn % TURNS_OF_NEW_FLOWS * TURN : 0);
	play_cached(player);
	if (period && turn % period == period - 1)
		return player->seconds + rewrite(player->kelp, trial->subject->configuration);
	return player->seconds;
}

/* Closes the @players. They go first in turn, since the second finds the packets in the cache. */
static double compare(struct player *players, const struct trial *trial)
{
	const struct workload *workload = trial->workload;
	const double start = now_seconds();
	double seconds[SIDES] = { 0 }, elapsed;

	for (u32 turn = 0; (elapsed = now_seconds() - start) < workload->seconds; turn++) {
		for (u32 i = turn; i < turn + SIDES; i++)
			seconds[i % SIDES] += take_turn(&players[i % SIDES], trial, turn,
							workload->mixes[(int)elapsed % 2]);
		if (memcmp(players[ON].verdicts, players[OFF].verdicts, TURN * sizeof(u32)) != 0)
			errx(1, "%s, %s: the verdicts differ", trial->subject->name,
			     workload->name);
	}
	for (int i = 0; i < SIDES; i++)
		player_close(&players[i]);
	return seconds[ON] / seconds[OFF];
}

static double measure_settled(const struct trial *trial)
{
	struct player players[SIDES];
	struct rival rivals[SIDES];

	for (int i = 0; i < SIDES; i++) {
		open_side(&players[i], trial, i);
		rivals[i] = (struct rival){ play_cached, &players[i], .kelp = players[i].kelp };
	}
	settle(rivals, SIDES);
	return compare(players, trial);
}

/* The handle is left to find its own time for each step. */
static double measure_changing(const struct trial *trial)
{
	const struct workload *workload = trial->workload;
	struct player players[SIDES];

	if ((workload->turns && !trial->subject->configuration) ||
	    (workload->mixes[1] == NEW_FLOWS && !trial->subject->evicts))
		return NAN;
	for (int i = 0; i < SIDES; i++)
		open_side(&players[i], trial, i);
	return compare(players, trial);
}

struct short_run {
	const struct trial *trial;
	enum side side;
	double seconds;
};

/* The close counts, since it may have to wait for the compiler. */
static void run_short(void *context)
{
	struct short_run *run = context;
	struct player player;

	run->seconds = open_side(&player, run->trial, run->side);
	for (u32 turn = 0; turn < run->trial->workload->turns; turn++) {
		play_cached(&player);
		run->seconds += player.seconds;
	}
	run->seconds -= now_seconds();
	kelp_close(player.kelp);
	run->seconds += now_seconds();
	player.kelp = NULL;
	player_close(&player);
}

static double measure_short(const struct trial *trial)
{
	struct short_run runs[SIDES];
	struct rival rivals[SIDES];

	for (int i = 0; i < SIDES; i++) {
		runs[i] = (struct short_run){ trial, .side = i };
		rivals[i] = (struct rival){ run_short, &runs[i], .own_seconds = &runs[i].seconds };
	}
	race(rivals, SIDES, SHORT_ROUNDS);
	return rivals[ON].seconds / rivals[OFF].seconds;
}

static const struct workload workloads[] = {
	{ "mixed", measure_settled, { MIXED, MIXED }, USUAL_BATCH, 0.5, 0 },
	{ "uniform", measure_settled, { UNIFORM, UNIFORM }, USUAL_BATCH, 0.5, 0 },
	{ "calls", measure_settled, { MIXED, MIXED }, 1, 0.5, 0 },
	{ "shifts", measure_changing, { PLAIN_TCP, NOT_PLAIN_TCP }, USUAL_BATCH, 4, 0 },
	{ "inserts", measure_changing, { OLD_FLOWS, NEW_FLOWS }, USUAL_BATCH, 4, 0 },
	{ "write-64k", measure_changing, { MIXED, MIXED }, USUAL_BATCH, 1, 1 },
	{ "write-2m", measure_changing, { MIXED, MIXED }, USUAL_BATCH, 1, 32 },
	{ "first-64k", measure_short, { MIXED }, USUAL_BATCH, 0, 1 },
	{ "first-512k", measure_short, { MIXED }, USUAL_BATCH, 0, 8 },
	{ "first-2m", measure_short, { MIXED }, USUAL_BATCH, 0, 32 },
};

static bool follows_feedback(const struct subject *subject, u32 flags)
{
	struct kelp *kelp = open_subject(subject, flags);
	const bool follows = tier_of(kelp).flags & KELP_TIER_FOLLOWS;

	kelp_close(kelp);
	return follows;
}

/* The arguments choose workloads. Returns the greatest ratio, or NAN if there is none. */
static double measure_row(const struct subject *subject, u32 flags, int argc, char **argv)
{
	double worst = NAN;

	if (!follows_feedback(subject, flags))
		return NAN;
	for (const struct workload *w = workloads; w < workloads + ARRAY_SIZE(workloads); w++) {
		const struct trial trial = { subject, w, flags };
		const double ratio = is_chosen(w->name, argc, argv) ? w->measure(&trial) : NAN;

		putchar(' ');
		print_cell(ratio, "x");
		worst = fmax(worst, ratio);
	}
	printf("  %s%s\n", subject->name, flags & KELP_IN_PROCESS ? "" : ", sandboxed");
	fflush(stdout);
	return worst;
}

static double measure(const struct subject *subject, int argc, char **argv)
{
	double worst;

	if (!is_chosen(subject->name, MIN(argc, 2), argv))
		return NAN;
	if (argc > 1) {
		argc--;
		argv++;
	}
	if (subject->write_maps)
		subject->write_maps(MAPS_FILE);
	worst = measure_row(subject, KELP_IN_PROCESS, argc, argv);
	return fmax(worst, measure_row(subject, 0, argc, argv));
}

int main(int argc, char **argv)
{
	double worst = NAN;

	enter_scratch_folder();
	make_mixes();
	puts("Time with feedback over time without. Programs that are compiled only once have no row.");
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		printf(" %10s", workloads[i].name);
	putchar('\n');
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		worst = fmax(worst, measure(&subjects[i], argc, argv));
	for (const struct bench_program *p = bench_programs;
	     p < bench_programs + BENCH_PROGRAM_COUNT; p++)
		worst = fmax(worst, measure(&(struct subject){ p->name, .object = p->object }, argc,
					    argv));
	target_report(TARGET_FEEDBACK, worst);
	for (int i = 0; i < MIXES; i++)
		free(mixes[i]);
	return 0;
}
