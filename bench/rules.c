/*
 * kelp_open_rules() against DPDK's rte_acl with its fastest method, on the same rules and packets,
 * parsing included. Arguments, if any, choose styles of rules, and $RULES_SEED makes other ones.
 */
#include <err.h>
#include <math.h>
#include <pcap/dlt.h>
#include <stdlib.h>

#include "bench/support/dpdk.h"
#include "bench/support/dpdk_acl.h"
#include "bench/support/drive.h"
#include "bench/support/passes.h"
#include "bench/support/targets.h"

enum { ROUNDS = 7 };

/* The trie of rte_acl grows with the product of the ranges that overlap. */
enum { MOST_WIDE_FOR_DPDK = 100, LARGE_SET = 10000 };

enum engine { DPDK, KELP, KELP_SCALAR, KELP_SANDBOXED, ENGINES };

struct runner {
	struct kelp *kelp;
	struct dpdk_acl *acl;
	struct kelp_packet *packets;
	size_t count;
	u32 *verdicts;
	double seconds;
};

struct summary {
	struct geomean small, large, opening;
};

static void run_once(const void *context)
{
	const struct runner *r = context;

	if (r->acl)
		dpdk_acl_run(r->acl, r->packets, r->count, r->verdicts);
	else
		run_in_batches(r->kelp, r->packets, r->count, USUAL_BATCH, r->verdicts);
}

static void run(void *context)
{
	struct runner *runner = context;

	runner->seconds = time_passes(runner->packets, runner->count, run_once, runner);
}

static struct rival rival_of(struct runner *runner)
{
	const bool takes_part = runner->kelp || runner->acl;

	return (struct rival){ takes_part ? run : NULL, runner, .own_seconds = &runner->seconds,
			       .kelp = runner->kelp };
}

static void choose_method(struct runner *runner)
{
	double least = INFINITY;
	int best = 0;

	for (int method = 0; method < DPDK_ACL_METHODS; method++) {
		struct rival rival = rival_of(runner);

		if (!dpdk_acl_use(runner->acl, method))
			continue;
		race(&rival, 1, 3);
		best = rival.seconds < least ? method : best;
		least = fmin(least, rival.seconds);
	}
	dpdk_acl_use(runner->acl, best);
}

/* Prints the times, and returns kelp's speed over DPDK's. */
static double measure_traffic(struct runner *runners, const struct acl_rule *rules,
			      size_t rule_count, size_t count)
{
	static u32 verdicts[ENGINES][COLD_PACKETS];
	struct kelp_packet *packets = acl_make_packets(rules, rule_count, count);
	struct rival rivals[ENGINES];

	for (int i = 0; i < ENGINES; i++) {
		runners[i].packets = packets;
		runners[i].count = count;
		runners[i].verdicts = verdicts[i];
		rivals[i] = rival_of(&runners[i]);
	}
	if (runners[DPDK].acl)
		choose_method(&runners[DPDK]);
	race(rivals, ENGINES, ROUNDS);
	for (int i = 0; i < ENGINES; i++)
		if (rivals[i].run)
			run_once(&runners[i]);
	for (int i = 0; i < ENGINES; i++) {
		if (rivals[i].run && memcmp(verdicts[i], verdicts[KELP], count * sizeof(u32)))
			errx(1, "%zu rules: the verdicts of column %d are not kelp's", rule_count,
			     i + 1);
		print_cell(rivals[i].seconds * 1e9 / COLD_PACKETS, "");
	}
	print_cell(rivals[DPDK].seconds / rivals[KELP].seconds, "x");
	free(packets);
	return rivals[DPDK].seconds / rivals[KELP].seconds;
}

static struct kelp *open_rules(const char *const *texts, size_t count, u32 flags, double *seconds)
{
	const double start = now_seconds();
	struct kelp_error error;
	struct kelp *kelp = kelp_open_rules(texts, count, DLT_EN10MB,
					    &(struct kelp_options){ .flags = flags }, &error);

	if (!kelp)
		errx(1, "%s", error.message);
	*seconds = now_seconds() - start;
	return kelp;
}

static void open_all(struct runner *runners, const struct acl_rule *rules, size_t count,
		     bool has_dpdk, double *seconds)
{
	static const u32 flags[ENGINES] = {
		[KELP] = KELP_IN_PROCESS, [KELP_SCALAR] = KELP_IN_PROCESS | KELP_NO_LANES
	};
	const char **texts = acl_expressions(rules, count);
	double start;

	/* Its heap is meant to be in memory beforehand. */
	if (has_dpdk)
		dpdk_acl_close(dpdk_acl_open(rules, count));
	start = now_seconds();
	runners[DPDK].acl = has_dpdk ? dpdk_acl_open(rules, count) : NULL;
	seconds[DPDK] = runners[DPDK].acl ? now_seconds() - start : NAN;
	for (int i = KELP; i < ENGINES; i++)
		runners[i].kelp = open_rules(texts, count, flags[i], &seconds[i]);
	free((void *)texts);
}

static void measure(enum acl_style style, size_t count, bool has_dpdk, struct summary *summary)
{
	struct acl_rule *rules =
		acl_make_rules(style, count, strtoull(getenv("RULES_SEED") ?: "1", NULL, 0));
	struct geomean *speed = count < LARGE_SET ? &summary->small : &summary->large;
	struct runner runners[ENGINES] = { 0 };
	double opening[ENGINES];

	open_all(runners, rules, count,
		 has_dpdk && (style != ACL_WIDE || count <= MOST_WIDE_FOR_DPDK), opening);
	printf(" %-9s %6zu", acl_style_names[style], count);
	print_cell(opening[DPDK] * 1e3, "");
	print_cell(opening[KELP] * 1e3, "");
	print_cell(opening[KELP_SANDBOXED] * 1e3, "");
	geomean_add(&summary->opening, opening[DPDK] / opening[KELP]);
	geomean_add(speed, measure_traffic(runners, rules, count, HOT_PACKETS));
	geomean_add(speed, measure_traffic(runners, rules, count, COLD_PACKETS));
	putchar('\n');
	fflush(stdout);
	dpdk_acl_close(runners[DPDK].acl);
	for (int i = KELP; i < ENGINES; i++)
		kelp_close(runners[i].kelp);
	free(rules);
}

int main(int argc, char **argv)
{
	const bool has_dpdk = dpdk_start();
	struct summary summary = { 0 };

	printf("Rule sets, mixed traffic in batches of %d, median of %d\n", USUAL_BATCH, ROUNDS);
	printf(" %16s %29s %49s %49s\n", "", "opening, ms", "ns a packet, in the cache",
	       "ns a packet, out of it");
	printf(" %16s %9s %9s %9s", "", "rte_acl", "kelp", "sandbox");
	for (int i = 0; i < 2; i++)
		printf(" %9s %9s %9s %9s %9s", "rte_acl", "kelp", "no lanes", "sandbox",
		       "/rte_acl");
	putchar('\n');
	for (int style = 0; style < ACL_STYLES; style++)
		for (size_t count = 100;
		     count <= LARGE_SET && is_chosen(acl_style_names[style], argc, argv);
		     count *= 10)
			measure(style, count, has_dpdk, &summary);
	if (!has_dpdk)
		puts("DPDK is not installed, or did not start.");
	target_report(TARGET_RULES, geomean_least(&summary.small));
	target_report(TARGET_MANY_RULES, geomean_least(&summary.large));
	target_report(TARGET_RULES_OPEN, geomean_least(&summary.opening));
	return 0;
}
