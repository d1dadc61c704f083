/*
 * `kelp filter` on folders of rotated captures, sandbox on: how many cores compressed files keep
 * busy, and what each of many small files costs. Arguments choose endings, such as .zst, or
 * "small".
 */
#include <err.h>
#include <math.h>
#include <sys/stat.h>

#include "bench/support/commands.h"
#include "bench/support/targets.h"
#include "tests/support/traffic.h"

enum { FOLDER_BYTES = 64000000, FEW = 100, MANY = 10000, ROUNDS = 5 };

#define COUNT(folder) KELP_ARGV("filter", "-r", folder, "--count", "tcp port 443")

static const char *const endings[] = { ".zst", ".lz4", ".gz", ".xz", ".bz2" };

static void write_capture(u64 size)
{
	FILE *file = file_begin("whole");

	traffic_write_pcap(file, TRAFFIC_SMALL, size);
	file_end(file);
}

static void rotate_into(const char *folder, const char *ending, const char *file_size)
{
	char pattern[64];

	if (mkdir(folder, 0700))
		err(1, "%s", folder);
	snprintf(pattern, sizeof(pattern), "%s/part.pcap%s", folder, ending);
	process_run(&(struct process){
		.argv = KELP_ARGV("filter", "-r", "whole", "-C", file_size, "-w", pattern) });
}

/* Returns how much faster all cores are than one. */
static double measure_compressed(const char *ending)
{
	const char *const folder = ending + 1;
	struct process all = { .argv = COUNT(folder), .output = "all" };
	struct process one = { .argv = ARGV("taskset", "-c", "0", (BUILD_DIR "/kelp"), "filter",
					    "-r", folder, "--count", "tcp port 443"),
			       .output = "one" };
	struct rival rivals[] = { process_rival(&one), process_rival(&all) };

	rotate_into(folder, ending, "2");
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	process_run(&(struct process){ .argv = ARGV("cmp", "one", "all") });
	printf("%-6s", ending);
	print_cell(rivals[0].seconds * 1e3, "");
	print_cell(rivals[1].seconds * 1e3, "");
	print_cell(all.cpu_seconds / ROUNDS / rivals[1].seconds, "");
	print_cell(rivals[0].seconds / rivals[1].seconds, "x");
	putchar('\n');
	return rivals[0].seconds / rivals[1].seconds;
}

/* Returns the cost of each of MANY files over that of each of FEW. */
static double measure_small_files(void)
{
	struct process few = { .argv = COUNT("few") }, many = { .argv = COUNT("many") };
	struct rival rivals[] = { process_cpu_rival(&few), process_cpu_rival(&many) };

	write_capture((u64)FEW << 12);
	rotate_into("few", "", "4k");
	write_capture((u64)MANY << 12);
	rotate_into("many", "", "4k");
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	printf("Files of 4 KB, in µs of processor time each: %.1f of %d, %.1f of %d\n",
	       rivals[0].seconds / FEW * 1e6, FEW, rivals[1].seconds / MANY * 1e6, MANY);
	return rivals[1].seconds / MANY / (rivals[0].seconds / FEW);
}

int main(int argc, char **argv)
{
	double worst = NAN;

	setlinebuf(stdout);
	enter_scratch_folder();
	write_capture(FOLDER_BYTES);
	printf("64 MB in 32 compressed files: ms, median of %d\n", ROUNDS);
	printf("%-6s %9s %9s %9s %9s\n", "", "one core", "all", "busy", "speed");
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (is_chosen(endings[i], argc, argv))
			worst = fmin(worst, measure_compressed(endings[i]));
	target_report(TARGET_FOLDER_CORES, worst);
	target_report(TARGET_MANY_FILES,
		      is_chosen("small", argc, argv) ? measure_small_files() : NAN);
	return 0;
}
