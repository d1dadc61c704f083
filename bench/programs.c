/*
 * Programs that clang compiled to BPF, run by kelp in process, against the same
 * C compiled for this processor and called once a packet. Arguments, if any,
 * choose among the programs.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/drive.h"
#include "bench/support/programs.h"
#include "bench/support/targets.h"

enum { PACKETS = 32768, ROUNDS = 11 };
enum engine { NATIVE, KELP_SCALAR, KELP, ENGINES };

struct runner {
	struct kelp_packet *packets;
	const struct bench_program *program;
	struct kelp *kelp;
	size_t batch;
	u32 verdicts[PACKETS];
};

static void run_native(void *context)
{
	struct runner *runner = context;

	for (size_t i = 0; i < PACKETS; i++)
		runner->verdicts[i] =
			runner->program->packet(runner->packets[i].data, runner->packets[i].len);
}

static void run_kelp(void *context)
{
	struct runner *runner = context;

	run_in_batches(runner->kelp, runner->packets, PACKETS, runner->batch, runner->verdicts);
}

/* Returns kelp's speed over that of native C. */
static double measure(const struct bench_program *program, struct kelp_packet *packets,
		      size_t batch)
{
	static struct runner runners[ENGINES];
	struct rival rivals[ENGINES];

	for (int engine = 0; engine < ENGINES; engine++) {
		struct runner *runner = &runners[engine];

		runner->packets = packets;
		runner->program = program;
		runner->batch = batch;
		if (engine != NATIVE)
			runner->kelp = must_open_file(
				program->object,
				(struct kelp_options){ .flags = engine == KELP ? 0 :
										 KELP_NO_LANES });
		rivals[engine] = (struct rival){ .run = engine == NATIVE ? run_native : run_kelp,
						 .context = runner,
						 .kelp = runner->kelp };
		rivals[engine].run(runner);
		if (memcmp(runner->verdicts, runners[NATIVE].verdicts, sizeof(runner->verdicts)) !=
		    0)
			errx(1, "%s: the verdicts differ", program->name);
	}
	race(rivals, ENGINES, ROUNDS);
	for (int engine = 0; engine < ENGINES; engine++)
		printf(" %9.2f", rivals[engine].seconds * 1e9 / PACKETS);
	printf(" %8.2fx  %s%s\n", rivals[NATIVE].seconds / rivals[KELP].seconds, program->name,
	       kelp_get_info(runners[KELP].kelp)->flags & KELP_INFO_LANES ? " (lanes)" : "");
	kelp_close(runners[KELP].kelp);
	kelp_close(runners[KELP_SCALAR].kelp);
	return rivals[NATIVE].seconds / rivals[KELP].seconds;
}

struct speeds {
	struct geomean all, headers, loops;
};

static struct speeds measure_regime(const struct regime *regime, int argc, char **argv)
{
	struct kelp_packet *packets = regime->make_packets(PACKETS);
	struct speeds speeds = { 0 };

	if (!packets)
		err(1, "packets");
	printf("Programs in process, %s: ns a packet, median of %d\n", regime->name, ROUNDS);
	printf(" %9s %9s %9s %9s\n", "native C", "no lanes", "kelp", "speed");
	for (int i = 0; i < BENCH_PROGRAM_COUNT; i++) {
		double speed;

		if (!is_chosen(bench_programs[i].name, argc, argv))
			continue;
		speed = measure(&bench_programs[i], packets, regime->batch);
		geomean_add(&speeds.all, speed);
		geomean_add(i < BENCH_HEADER_PROGRAMS ? &speeds.headers : &speeds.loops, speed);
	}
	free(packets);
	return speeds;
}

int main(int argc, char **argv)
{
	struct speeds speeds[REGIME_COUNT];

	for (int i = 0; i < REGIME_COUNT; i++)
		speeds[i] = measure_regime(&regimes[i], argc, argv);
	target_report(TARGET_HEADERS, geomean_value(&speeds[REGIME_USUAL].headers));
	target_report(TARGET_LOOPS, geomean_value(&speeds[REGIME_USUAL].loops));
	target_report(TARGET_WORST_LOOP, geomean_least(&speeds[REGIME_USUAL].loops));
	target_report(TARGET_PROGRAM_CALLS, geomean_least(&speeds[REGIME_CALLS].all));
	target_report(TARGET_PROGRAM_UNIFORM, geomean_least(&speeds[REGIME_UNIFORM].all));
	return 0;
}
