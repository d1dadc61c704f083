/*
 * The instructions that kelp's code and clang's execute for the benchmark
 * programs, on the same packets. It runs under qemu-user with counter_plugin.c.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/drive.h"
#include "bench/support/measure.h"
#include "bench/support/programs.h"
#include "tests/support/traffic.h"
#include "bench/tools/counter_plugin.h"

enum { PACKETS = 4096 };
enum engine { CLANG, CLANG_SCALAR, KELP_SCALAR, KELP, ENGINES };

static u64 instructions_so_far(void)
{
	static int ends[2];
	u64 count;

	if (!ends[1] && pipe2(ends, O_NONBLOCK))
		err(1, "pipe");
	syscall(SYS_WRITE_COUNT, ends[1]);
	if (read(ends[0], &count, sizeof(count)) != sizeof(count))
		errx(1, "nothing is counting; use 'make bench-arm64'");
	return count;
}

static double count_native(native_batch *batch, struct kelp_packet *packets, u32 *verdicts)
{
	const u64 before = instructions_so_far();

	for (size_t i = 0; i < PACKETS; i += USUAL_BATCH)
		batch(packets + i, USUAL_BATCH, verdicts + i);
	return (double)(instructions_so_far() - before) / PACKETS;
}

static double count_kelp(const char *object, u32 flags, struct kelp_packet *packets, u32 *verdicts)
{
	struct kelp *kelp = must_open_file(object, (struct kelp_options){ .flags = flags });
	const u64 before = instructions_so_far();
	u64 executed;

	run_in_batches(kelp, packets, PACKETS, USUAL_BATCH, verdicts);
	executed = instructions_so_far() - before;
	kelp_close(kelp);
	return (double)executed / PACKETS;
}

static void count_all(const struct bench_program *program, struct kelp_packet *packets,
		      double counts[ENGINES])
{
	static u32 verdicts[ENGINES][PACKETS];

	counts[CLANG] = count_native(program->batch, packets, verdicts[CLANG]);
	counts[CLANG_SCALAR] = count_native(program->scalar_batch, packets, verdicts[CLANG_SCALAR]);
	counts[KELP_SCALAR] =
		count_kelp(program->object, KELP_NO_LANES, packets, verdicts[KELP_SCALAR]);
	counts[KELP] = count_kelp(program->object, 0, packets, verdicts[KELP]);
	for (int engine = 0; engine < ENGINES; engine++)
		if (memcmp(verdicts[engine], verdicts[CLANG], sizeof(verdicts[CLANG])) != 0)
			errx(1, "%s: kelp and clang give different results", program->name);
}

static void print_row(const double counts[ENGINES], const char *name)
{
	for (int engine = 0; engine < ENGINES; engine++)
		printf(" %11.1f", counts[engine]);
	printf(" %10.2fx %10.2fx  %s\n", counts[KELP] / counts[CLANG],
	       counts[KELP_SCALAR] / counts[CLANG_SCALAR], name);
}

int main(void)
{
	struct kelp_packet *packets = traffic_packets(PACKETS);
	struct geomean means[ENGINES] = { 0 };
	double counts[ENGINES];

	if (!packets)
		err(1, "packets");
	printf("Instructions executed a packet, %d packets in batches of %d\n", PACKETS,
	       USUAL_BATCH);
	printf(" %11s %11s %11s %11s %11s %11s\n", "clang -O2", "no vectors", "no lanes", "kelp",
	       "kelp/clang", "both scalar");
	for (int i = 0; i < BENCH_PROGRAM_COUNT; i++) {
		count_all(&bench_programs[i], packets, counts);
		print_row(counts, bench_programs[i].name);
		for (int engine = 0; engine < ENGINES; engine++)
			geomean_add(&means[engine], counts[engine]);
	}
	for (int engine = 0; engine < ENGINES; engine++)
		counts[engine] = geomean_value(&means[engine]);
	print_row(counts, "geometric mean");
	free(packets);
	return 0;
}
