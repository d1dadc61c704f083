#include "bench/support/targets.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A speed is the rival's time over kelp's, and must reach its goal. A time must stay within it. */
enum sense { SPEED, TIME };

static const struct {
	const char *work, *against;
	enum sense sense;
	double goal;
} targets[TARGET_COUNT] = {
	[TARGET_HEADERS] = { "Header programs, mean", "native C", SPEED, 2 },
	[TARGET_LOOPS] = { "Payload and compute loops, mean", "native C", SPEED, 0.95 },
	[TARGET_WORST_LOOP] = { "Payload and compute loops, worst", "native C", SPEED, 0.8 },
	[TARGET_HASH] = { "Hash lookup with update, worse size", "Linux's JIT", SPEED, 2 },
	[TARGET_LRU] = { "LRU lookup with update, worse size", "Linux's JIT", SPEED, 2 },
	[TARGET_LPM] = { "LPM lookup, worse size", "Linux's JIT", SPEED, 2 },
	[TARGET_REAL_FETCHED] = { "Real programs with filled maps, mean", "Linux's JIT", SPEED, 4 },
	[TARGET_WORST_FETCHED] = { "Real programs with filled maps, worst", "Linux's JIT", SPEED,
				   2 },
	[TARGET_REAL_CACHED] = { "The same, packets in the cache, mean", "Linux's JIT", SPEED, 4 },
	[TARGET_WORST_CACHED] = { "The same, packets in the cache, worst", "Linux's JIT", SPEED,
				  2 },
	[TARGET_ROUTING] = { "Routing IPv4, worst", "DPDK by hand", SPEED, 2 },
	[TARGET_ROUTING6] = { "Routing IPv6, worst", "DPDK by hand", SPEED, 2 },
	[TARGET_COUNTING] = { "Counting by source, worst", "DPDK by hand", SPEED, 2 },
	[TARGET_RULE_LOOP] = { "A loop over 1,000 rules, worst", "DPDK by hand", SPEED, 1 },
	[TARGET_FEEDBACK] = { "Any workload with feedback, worst", "no feedback", TIME, 1.1 },
	[TARGET_LIBPCAP] = { "Expressions, mean", "libpcap", SPEED, 8 },
	[TARGET_DPDK] = { "Expressions, mean", "DPDK's JIT", SPEED, 3 },
	[TARGET_DEEP] = { "Deep expressions without tunnels, mean", "not deep", TIME, 1.5 },
	[TARGET_LIST_OPEN] = { "Opening a list of 10,000, worst", "one second", TIME, 0.5 },
	[TARGET_LIST_RUN] = { "Running a list of 10,000, worst", "one host", TIME, 3 },
	[TARGET_LONG_LIST_OPEN] = { "Opening a file of a million, worst", "one second", TIME, 1 },
	[TARGET_CLAUSES_OPEN] = { "Opening 20,000 clauses, worst", "one second", TIME, 0.5 },
	[TARGET_RULES] = { "100 and 1,000 rules, worst", "rte_acl", SPEED, 2 },
	[TARGET_MANY_RULES] = { "10,000 rules, worst", "rte_acl", SPEED, 1 },
	[TARGET_RULES_OPEN] = { "Opening rules, worst", "rte_acl", SPEED, 1 },
	[TARGET_EXPRESSION_CALLS] = { "Expressions, a packet a call, worst", "faster peer", SPEED,
				      1 },
	[TARGET_EXPRESSION_UNIFORM] = { "Expressions, uniform traffic, worst", "faster peer", SPEED,
					1 },
	[TARGET_PROGRAM_CALLS] = { "Programs, a packet a call, worst", "native C", SPEED, 1 },
	[TARGET_PROGRAM_UNIFORM] = { "Programs, uniform traffic, worst", "native C", SPEED, 1 },
	[TARGET_OPEN] = { "Open, worst", "Linux's load", SPEED, 2 },
	[TARGET_OPEN_GROWTH] = { "Open, an instruction of 100,000", "one of 1,000", TIME, 2 },
	[TARGET_FILTER_SMALL] = { "`kelp filter`, small packets, worst", "cat", TIME, 1.4 },
	[TARGET_FILTER_MIXED] = { "`kelp filter`, mixed packets, worst", "cat", TIME, 1 },
	[TARGET_FIREWALL_SMALL] = { "A firewall, small packets, worst", "cat", TIME, 3 },
	[TARGET_FIREWALL_MIXED] = { "A firewall, mixed packets, worst", "cat", TIME, 1.5 },
	[TARGET_WRITING_FEW] = { "Writing few packets, slowest run", "tcpdump", SPEED, 4 },
	[TARGET_WRITING_MOST] = { "Writing most packets, slowest run", "tcpdump", SPEED, 4 },
	[TARGET_FOLDER_CORES] = { "A compressed folder, worst", "one core", SPEED, 1.8 },
	[TARGET_MANY_FILES] = { "Each of 10,000 small files", "one of 100", TIME, 1 },
	[TARGET_SHORT_FILTER] = { "`kelp filter` on ten packets", "tcpdump", TIME, 1 },
	[TARGET_SHORT_FIREWALL] = { "`kelp run` with a firewall on ten packets", "tcpdump", TIME,
				    1 },
	[TARGET_ONE_STRING] = { "Searching 500 MB for a string, worst", "Hyperscan", TIME, 0.66 },
	[TARGET_MANY_STRINGS] = { "Searching it for 5,000, worst", "Hyperscan", TIME, 0.66 },
	[TARGET_STRINGS_OPEN] = { "Opening 5,000 strings, worst", "one second", TIME, 0.05 },
	[TARGET_TWO_CPUS] = { "Two CPUs on shared maps, worst", "one CPU", SPEED, 1.8 },
	[TARGET_RELOAD] = { "A reload at a million rules, worst", "a millisecond", TIME, 1 },
	[TARGET_PIPELINED] = { "Sandboxed bursts of 32, pipelined", "libpcap", SPEED, 3 },
	[TARGET_SANDBOXED] = { "Sandboxed batches of 256", "libpcap", SPEED, 2 },
	[TARGET_FUZZ_FAULTS] = { "`kelp fuzz`, finding a planted fault, worst", "a minute", TIME,
				 1 },
	[TARGET_FUZZ_RATE] = { "`kelp fuzz`, packets a second, worst", "50,000", SPEED, 1 },
};

static void print_row(FILE *out, enum target target, double ratio)
{
	const bool is_speed = targets[target].sense == SPEED;
	const double goal = targets[target].goal;

	fprintf(out, "| %-42s | %-12s | %4gx the %-5s | ", targets[target].work,
		targets[target].against, goal, is_speed ? "speed" : "time");
	if (isnan(ratio))
		fprintf(out, "%8s | %-3s |\n", "skipped", "");
	else
		fprintf(out, "%7.2fx | %-3s |\n", ratio,
			(is_speed ? ratio >= goal : ratio <= goal) ? "yes" : "no");
}

void target_report(enum target target, double ratio)
{
	const char *path = getenv("BENCH_TARGETS");
	FILE *out = path ? fopen(path, "ae") : stdout;

	if (!out)
		err(1, "%s", path);
	if (path)
		fprintf(out, "%d\t", target);
	print_row(out, target, ratio);
	if (path && fclose(out))
		err(1, "%s", path);
}
