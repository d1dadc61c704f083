/*
 * Programs that clang compiled to BPF, run by kelp in process, against the same
 * C compiled for this processor and called once a packet. Arguments, if any,
 * choose among the programs.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/measure.h"
#include "bench/support/programs.h"
#include "bench/support/traffic.h"

enum { PACKETS = 32768, BATCH = 256, ROUNDS = 11 };
enum engine { NATIVE, KELP_SCALAR, KELP, ENGINES };

struct runner {
	struct kelp_packet *packets;
	const struct bench_program *program;
	struct kelp *kelp;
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

	for (size_t i = 0; i < PACKETS; i += BATCH)
		if (kelp_run(runner->kelp, runner->packets + i, BATCH, runner->verdicts + i))
			errx(1, "%s", kelp_last_error(runner->kelp)->message);
}

static struct kelp *open_kelp(const char *path, u32 flags)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | flags };
	struct kelp_error error;
	struct kelp *kelp = kelp_open_file(path, &options, &error);

	if (!kelp)
		errx(1, "%s", error.message);
	return kelp;
}

static void measure(const struct bench_program *program, struct kelp_packet *packets)
{
	static struct runner runners[ENGINES];
	struct rival rivals[ENGINES];

	for (int engine = 0; engine < ENGINES; engine++) {
		struct runner *runner = &runners[engine];

		runner->packets = packets;
		runner->program = program;
		if (engine != NATIVE)
			runner->kelp =
				open_kelp(program->object, engine == KELP ? 0 : KELP_NO_LANES);
		rivals[engine] = (struct rival){ .run = engine == NATIVE ? run_native : run_kelp,
						 .context = runner };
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
}

static bool is_chosen(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], name))
			return true;
	return argc == 1;
}

int main(int argc, char **argv)
{
	struct kelp_packet *packets = traffic_packets(PACKETS);

	if (!packets)
		err(1, "packets");
	printf("Programs in process: ns a packet, %d packets in batches of %d, median of %d\n",
	       PACKETS, BATCH, ROUNDS);
	printf(" %9s %9s %9s %9s\n", "native C", "no lanes", "kelp", "speed");
	for (int i = 0; i < BENCH_PROGRAM_COUNT; i++)
		if (is_chosen(bench_programs[i].name, argc, argv))
			measure(&bench_programs[i], packets);
	free(packets);
	return 0;
}
