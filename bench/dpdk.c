/*
 * Unchanged XDP programs against the same jobs written by hand on DPDK's bulk libraries, each with
 * its fastest method, parsing included. Arguments, if any, choose rows.
 */
#include <arpa/inet.h>
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/support/dpdk.h"
#include "bench/support/dpdk_acl.h"
#include "bench/support/dpdk_tables.h"
#include "bench/support/drive.h"
#include "bench/support/passes.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { ROUNDS = 7, MILLION = 1000000 };

enum engine { DPDK, KELP, KELP_SCALAR, KELP_SANDBOXED, ENGINES };

struct trial;

struct job {
	const char *name, *program, *map;
	u32 entries;
	enum target target;
	void (*measure)(struct trial *trial);
	u32 kind; /* an enum family or an enum acl_style */
};

/* A job with its tables filled. It has one of DPDK's three, if there is DPDK. */
struct trial {
	const struct job *job;
	bool has_dpdk;
	struct dpdk_router *router;
	struct dpdk_counter *counter;
	struct dpdk_acl *acl;
	struct kelp *kelps[ENGINES];
	struct geomean *speed;
};

struct runner {
	const struct trial *trial;
	struct kelp *kelp;
	struct kelp_packet *packets;
	size_t count;
	u32 *verdicts;
	double seconds;
};

static void run_once(const void *context)
{
	const struct runner *r = context;

	if (r->kelp)
		run_in_batches(r->kelp, r->packets, r->count, USUAL_BATCH, r->verdicts);
	else if (r->trial->router)
		dpdk_router_run(r->trial->router, r->packets, r->count, r->verdicts);
	else if (r->trial->counter)
		dpdk_counter_run(r->trial->counter, r->packets, r->count, r->verdicts);
	else
		dpdk_acl_run(r->trial->acl, r->packets, r->count, r->verdicts);
}

static void run(void *context)
{
	struct runner *runner = context;

	runner->seconds = time_passes(runner->packets, runner->count, run_once, runner);
}

static struct rival rival_of(struct runner *runner)
{
	const bool takes_part = runner->kelp || runner->trial->has_dpdk;

	return (struct rival){ takes_part ? run : NULL, runner, .own_seconds = &runner->seconds,
			       .kelp = runner->kelp };
}

static bool use_method(const struct trial *trial, int method)
{
	if (trial->router)
		return dpdk_router_use(trial->router, method);
	return trial->acl && dpdk_acl_use(trial->acl, method);
}

static void choose_method(struct runner *runner)
{
	double least = INFINITY;
	int best = 0;

	for (int method = 0; method < DPDK_ACL_METHODS; method++) {
		struct rival rival = rival_of(runner);

		if (!use_method(runner->trial, method))
			continue;
		race(&rival, 1, 3);
		best = rival.seconds < least ? method : best;
		least = fmin(least, rival.seconds);
	}
	use_method(runner->trial, best);
}

/* Of the verdicts and the redirects of one more run. */
static u64 digest_results(const struct runner *runner)
{
	u64 digest = 0;

	for (size_t i = 0; i < runner->count; i++)
		runner->packets[i].redirect = runner->verdicts[i] = 0;
	run_once(runner);
	for (size_t i = 0; i < runner->count; i++)
		digest = (digest * 31 + runner->verdicts[i]) * 31 + runner->packets[i].redirect;
	return digest;
}

/* Prints the times, and frees the packets. */
static void measure_traffic(const struct trial *trial, struct kelp_packet *packets, size_t count)
{
	static u32 verdicts[COLD_PACKETS];
	struct runner runners[ENGINES];
	struct rival rivals[ENGINES];
	u64 digest;

	for (int i = 0; i < ENGINES; i++) {
		runners[i] = (struct runner){ trial, trial->kelps[i], packets, count,
					      .verdicts = verdicts };
		rivals[i] = rival_of(&runners[i]);
	}
	choose_method(&runners[DPDK]);
	race(rivals, ENGINES, ROUNDS);
	digest = digest_results(&runners[KELP]);
	for (int i = 0; i < ENGINES; i++) {
		if (i != KELP && rivals[i].run && digest_results(&runners[i]) != digest)
			errx(1, "%s: the results of column %d are not kelp's", trial->job->name,
			     i + 1);
		print_cell(rivals[i].seconds * 1e9 / COLD_PACKETS, "");
	}
	print_cell(rivals[DPDK].seconds / rivals[KELP].seconds, "x");
	geomean_add(trial->speed, rivals[DPDK].seconds / rivals[KELP].seconds);
	free(packets);
}

static void *must_allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "tables");
	return memory;
}

/* Opens each engine with the @elements in its map, and frees those. */
static void open_kelps(struct trial *trial, struct kelp_elements elements)
{
	static const u32 flags[ENGINES] = {
		[KELP] = KELP_IN_PROCESS, [KELP_SCALAR] = KELP_IN_PROCESS | KELP_NO_LANES
	};
	const struct kelp_source source = { .name = BUILD_DIR "/bench/dpdk_jobs/jobs.bpf.o" };
	const struct job *job = trial->job;
	const struct kelp_setting size = { job->map, NULL, job->entries };

	for (int i = KELP; i < ENGINES; i++) {
		const struct kelp_options options = { flags[i], .program = job->program,
						      .settings = &size, .setting_count = 1 };

		trial->kelps[i] = must_open(&source, &options);
		if (kelp_map_write(trial->kelps[i], job->map, &elements, KELP_UPDATE_ANY))
			errx(1, "%s", kelp_last_error(trial->kelps[i])->message);
	}
	free(elements.keys);
	free(elements.values);
}

static void measure_routing(struct trial *trial)
{
	const enum family family = trial->job->kind;
	const size_t count = trial->job->entries, key_size = sizeof(u32) + family;
	struct route *routes = routes_make(family, count);
	u8 *keys = must_allocate(count, key_size);
	u32 *hops = must_allocate(count, sizeof(*hops));

	for (size_t i = 0; i < count; i++) {
		memcpy(keys + i * key_size, &routes[i], key_size);
		hops[i] = routes[i].hop;
	}
	open_kelps(trial, (struct kelp_elements){ keys, hops, key_size, sizeof(*hops), count });
	if (trial->has_dpdk)
		trial->router = dpdk_router_open(family, routes, count,
						 !strcmp(trial->job->program, "redirect4"));
	for (size_t n = HOT_PACKETS; n <= COLD_PACKETS; n *= COLD_PACKETS / HOT_PACKETS)
		measure_traffic(trial, routes_make_packets(family, routes, count, n), n);
	if (trial->router)
		dpdk_router_close(trial->router);
	free(routes);
}

static struct kelp_packet *make_packets_from(const u32 *sources, size_t source_count, size_t count)
{
	struct kelp_packet *packets = traffic_packets(count);
	struct random random = { count };

	if (!packets)
		err(1, "packets");
	for (size_t i = 0; i < count; i++) {
		u8 *ip = network_header(&packets[i], FAMILY_IPV4);

		if (ip)
			memcpy(ip + 12, &sources[random_below(&random, source_count)], sizeof(u32));
	}
	return packets;
}

static void compare_counts(const struct trial *trial, const u32 *sources, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct traffic wanted = dpdk_counter_read(trial->counter, sources[i]);
		struct traffic found = { 0 };

		kelp_map_lookup(trial->kelps[KELP], trial->job->map, &sources[i], sizeof(u32),
				&found, sizeof(found));
		if (found.packets != wanted.packets || found.bytes != wanted.bytes)
			errx(1, "%s: the counts of source %zu differ", trial->job->name, i);
	}
}

/* The last sixteenth of the sources are left for packets to insert. */
static void measure_counting(struct trial *trial)
{
	const size_t count = trial->job->entries, known = count - count / 16;
	u32 *sources = must_allocate(count, sizeof(*sources));
	u32 *keys = must_allocate(count, sizeof(*keys));

	for (u32 i = 0; i < count; i++) {
		const u32 spread = (i + 1) * 0x9e3779b1;

		keys[i] = sources[i] = (spread ^ spread >> 15) * 0x85ebca6b;
	}
	open_kelps(trial,
		   (struct kelp_elements){ keys, must_allocate(known, sizeof(struct traffic)),
					   sizeof(*keys), sizeof(struct traffic), known });
	if (trial->has_dpdk)
		trial->counter = dpdk_counter_open(sources, known, count);
	for (size_t n = HOT_PACKETS; n <= COLD_PACKETS; n *= COLD_PACKETS / HOT_PACKETS)
		measure_traffic(trial, make_packets_from(sources, count, n), n);
	if (trial->counter) {
		compare_counts(trial, sources, count);
		dpdk_counter_close(trial->counter);
	}
	free(sources);
}

static u32 mask_of(struct acl_net net)
{
	return htonl((u32)-BIT(32 - net.length));
}

static void measure_rules(struct trial *trial)
{
	struct acl_rule *given = acl_make_rules(trial->job->kind, RULE_COUNT, 1);
	struct rule *rules = must_allocate(RULE_COUNT, sizeof(*rules));
	u32 *keys = must_allocate(RULE_COUNT, sizeof(*keys));

	for (u32 i = 0; i < RULE_COUNT; i++) {
		const struct acl_rule *rule = &given[i];

		keys[i] = i;
		rules[i] = (struct rule){ htonl(rule->source.address),
					  mask_of(rule->source),
					  htonl(rule->destination.address),
					  mask_of(rule->destination),
					  rule->first_port,
					  rule->last_port,
					  rule->protocol };
	}
	open_kelps(trial, (struct kelp_elements){ keys, rules, sizeof(*keys), sizeof(*rules),
						  RULE_COUNT });
	trial->acl = trial->has_dpdk ? dpdk_acl_open(given, RULE_COUNT) : NULL;
	trial->has_dpdk = trial->acl;
	for (size_t n = HOT_PACKETS; n <= COLD_PACKETS; n *= COLD_PACKETS / HOT_PACKETS)
		measure_traffic(trial, acl_make_packets(given, RULE_COUNT, n), n);
	dpdk_acl_close(trial->acl);
	free(given);
}

static const struct job jobs[] = {
	{ "route", "route4", "routes4", 2000, TARGET_ROUTING, measure_routing, FAMILY_IPV4 },
	{ "route-1m", "route4", "routes4", MILLION, TARGET_ROUTING, measure_routing, FAMILY_IPV4 },
	{ "redirect", "redirect4", "routes4", 2000, TARGET_ROUTING, measure_routing, FAMILY_IPV4 },
	{ "route6", "route6", "routes6", 2000, TARGET_ROUTING6, measure_routing, FAMILY_IPV6 },
	{ "route6-1m", "route6", "routes6", MILLION, TARGET_ROUTING6, measure_routing,
	  FAMILY_IPV6 },
	{ "count", "count", "sources", 2000, TARGET_COUNTING, measure_counting, 0 },
	{ "count-1m", "count", "sources", MILLION, TARGET_COUNTING, measure_counting, 0 },
	{ "rules", "first_match", "rules", RULE_COUNT, TARGET_RULE_LOOP, measure_rules,
	  ACL_SCATTERED },
	{ "firewall", "first_match", "rules", RULE_COUNT, TARGET_RULE_LOOP, measure_rules,
	  ACL_FIREWALL },
};

static void print_heading(void)
{
	printf("XDP programs and DPDK by hand, mixed traffic in batches of %d, median of %d\n",
	       USUAL_BATCH, ROUNDS);
	printf(" %18s %49s %49s\n %-10s %7s", "", "ns a packet, in the cache",
	       "ns a packet, out of it", "", "entries");
	for (int i = 0; i < 2; i++)
		printf(" %9s %9s %9s %9s %9s", "DPDK", "kelp", "no lanes", "sandbox", "/DPDK");
	putchar('\n');
}

int main(int argc, char **argv)
{
	static const enum target reported[] = { TARGET_ROUTING, TARGET_ROUTING6, TARGET_COUNTING,
						TARGET_RULE_LOOP };
	const bool has_dpdk = dpdk_start();
	struct geomean speeds[TARGET_COUNT] = { 0 };

	print_heading();
	for (const struct job *job = jobs; job < jobs + ARRAY_SIZE(jobs); job++) {
		struct trial trial = { job, has_dpdk, .speed = &speeds[job->target] };

		if (!is_chosen(job->name, argc, argv))
			continue;
		printf(" %-10s %7u", job->name, job->entries);
		job->measure(&trial);
		putchar('\n');
		fflush(stdout);
		for (int i = KELP; i < ENGINES; i++)
			kelp_close(trial.kelps[i]);
	}
	if (!has_dpdk)
		puts("DPDK is not installed, or did not start.");
	for (size_t i = 0; i < ARRAY_SIZE(reported); i++)
		target_report(reported[i], geomean_least(&speeds[reported[i]]));
	return 0;
}
