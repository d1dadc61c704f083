/* What counting fuel and running in slices cost, beside a handle that does neither. */
#include <err.h>
#include <stdio.h>

#include "bench/support/measure.h"
#include "bench/support/programs.h"

enum { PACKETS = 256, LENGTH = 512, PASSES = 8, ROUNDS = 15, SHORT_SLICE = 10000 };

struct job {
	struct kelp *kelp;
	u64 slice; /* or 0 for kelp_run() */
	u64 calls;
};

static void run_once(struct job *job, struct kelp_packet *packets)
{
	u32 verdicts[PACKETS];

	for (size_t done = 0; done < PACKETS; job->calls++) {
		const size_t n = PACKETS - done;
		const int result = job->slice ? kelp_run_slice(job->kelp, packets + done, n,
							       verdicts, job->slice) :
						kelp_run(job->kelp, packets, n, verdicts);

		if (result < 0)
			errx(1, "%s", kelp_last_error(job->kelp)->message);
		while (done < PACKETS && (!result || packets[done].status != KELP_STATUS_NOT_RUN))
			done++;
	}
}

static void run_job(void *job)
{
	static u8 bytes[PACKETS][LENGTH];
	struct kelp_packet packets[PACKETS];

	for (u32 i = 0; i < PACKETS; i++) {
		for (u32 at = 0; at < LENGTH; at += 7)
			bytes[i][at] = (u8)(i * 31 + at);
		packets[i] = (struct kelp_packet){ .data = bytes[i], .len = LENGTH };
	}
	for (u32 pass = 0; pass < PASSES; pass++)
		run_once(job, packets);
}

static struct kelp *open_program(const struct bench_program *program, u32 flags)
{
	struct kelp_error error;
	struct kelp *kelp =
		kelp_open_file(program->object, &(struct kelp_options){ .flags = flags }, &error);

	if (!kelp)
		errx(1, "%s", error.message);
	return kelp;
}

static void print_program(const struct bench_program *program, u32 flags)
{
	enum { PLAIN, COUNTED, ONE_SLICE, SHORT_SLICES, COLUMNS };
	struct kelp *plain = open_program(program, flags);
	struct kelp *sliced = open_program(program, flags | KELP_SLICES);
	struct job jobs[COLUMNS] = { { plain, 0, 0 },
				     { sliced, 0, 0 },
				     { sliced, INT64_MAX / 2, 0 },
				     { sliced, SHORT_SLICE, 0 } };
	struct rival rivals[COLUMNS];
	double freezes;

	for (int i = 0; i < COLUMNS; i++)
		rivals[i] = (struct rival){ .run = run_job, .context = &jobs[i] };
	race(rivals, COLUMNS, ROUNDS);
	freezes = ((double)jobs[SHORT_SLICES].calls / (double)jobs[ONE_SLICE].calls - 1) * PASSES;
	printf("%-10s %-11s", program->name, flags ? "in process" : "sandboxed");
	for (int i = 0; i < COLUMNS; i++)
		print_cell(rivals[i].seconds * 1e9 / PASSES / PACKETS, "");
	print_cell((rivals[SHORT_SLICES].seconds - rivals[ONE_SLICE].seconds) * 1e9 / freezes, "");
	putchar('\n');
	kelp_close(plain);
	kelp_close(sliced);
}

int main(void)
{
	printf("Slices of fuel, in ns for a packet of %d bytes, and for each freeze\n", LENGTH);
	printf("%-22s%10s%10s%10s%10s%10s\n", "", "plain", "counted", "one slice", "of 10,000",
	       "a freeze");
	for (u32 i = BENCH_HEADER_PROGRAMS; i < BENCH_PROGRAM_COUNT; i++) {
		print_program(&bench_programs[i], KELP_IN_PROCESS);
		print_program(&bench_programs[i], 0);
	}
	return 0;
}
