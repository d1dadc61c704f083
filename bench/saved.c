/*
 * Saving to a file and restoring from it, at several sizes. Beside them are a plain write and sync
 * of as many bytes, and for maps kelp_take_over(), which is the other way to carry them over.
 */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/support/commands.h"
#include "bench/support/drive.h"
#include "tests/support/frames.h"

enum { ROUNDS = 3, MILLION = 1000000 };

struct job {
	const char *title, *object, *program;
	const char *map; /* that it fills, or NULL for flows */
};

static const struct job jobs[] = {
	{ "keys", BUILD_DIR "/bench/map_progs/shared.bpf.o", "block", "rules" },
	{ "prefixes", BUILD_DIR "/bench/map_progs/shared.bpf.o", "route", "routes" },
	{ "flows", BUILD_DIR "/bench/flow_work/flows.bpf.o", "sleeps", NULL },
};

struct trial {
	const struct job *job;
	u32 count, flags;
	struct kelp *full, *empty;
	struct kelp_buffer bytes;
};

static void check(int result, struct kelp *kelp)
{
	if (result)
		errx(1, "%s", kelp_last_error(kelp)->message);
}

static struct kelp *open_empty(const struct trial *trial)
{
	const struct kelp_setting size = { trial->job->map, NULL, trial->count };
	const struct kelp_options options = { .flags = trial->flags,
					      .program = trial->job->program,
					      .settings = &size,
					      .setting_count = !!size.name };

	return must_open(&(struct kelp_source){ .name = trial->job->object }, &options);
}

static void add_keys(const struct trial *trial, u32 first, u32 count)
{
	const bool is_trie = !strcmp(trial->job->map, "routes");
	u32 keys[2 * USUAL_BATCH], *key = keys;
	u64 values[USUAL_BATCH];

	for (u32 i = 0; i < count; i++) {
		if (is_trie)
			*key++ = 24;
		*key++ = (first + i) * 2654435761U & 0xffffff;
		values[i] = first + i;
	}
	check(kelp_map_write(trial->full, trial->job->map,
			     &(struct kelp_elements){ keys, values, is_trie ? 8 : 4, 8, count },
			     KELP_UPDATE_NEW),
	      trial->full);
}

static void add_flows(const struct trial *trial, u32 first, u32 count)
{
	static u8 frames[USUAL_BATCH][MAX_FRAME_HEADERS];
	struct kelp_packet packets[USUAL_BATCH];
	u32 verdicts[USUAL_BATCH];

	for (u32 i = 0; i < count; i++)
		packets[i] = frame_make(frames[i], &(struct segment){ first + i, .flags = TH_SYN });
	run_in_batches(trial->full, packets, count, count, verdicts);
}

static void save(void *context)
{
	const struct trial *trial = context;

	check(kelp_save(trial->full, "state"), trial->full);
}

static void renew(void *context)
{
	struct trial *trial = context;

	kelp_close(trial->empty);
	trial->empty = open_empty(trial);
}

static void restore(void *context)
{
	const struct trial *trial = context;

	check(kelp_restore(trial->empty, "state"), trial->empty);
}

static void take_over(void *context)
{
	const struct trial *trial = context;

	check(kelp_take_over(trial->empty, trial->full, NULL), trial->empty);
}

static void write_plainly(void *context)
{
	const struct trial *trial = context;
	FILE *file = file_begin("plain");

	if (!fwrite(trial->bytes.data, trial->bytes.size, 1, file) || fflush(file) ||
	    fsync(fileno(file)))
		err(1, "plain");
	file_end(file);
}

static void measure(struct trial trial)
{
	struct rival rivals[] = {
		{ .run = save, &trial },
		{ .run = write_plainly, &trial },
		{ .run = restore, &trial, renew },
		{ .run = trial.job->map ? take_over : NULL, &trial, renew },
	};

	trial.full = open_empty(&trial);
	for (u32 i = 0; i < trial.count; i += USUAL_BATCH)
		(trial.job->map ? add_keys : add_flows)(&trial, i,
							MIN(trial.count - i, USUAL_BATCH));
	check(kelp_save_bytes(&trial.full, 1, &trial.bytes), trial.full);
	race(rivals, ARRAY_SIZE(rivals), ROUNDS);
	printf("| %9u %-8s | %-10s |", trial.count, trial.job->title,
	       trial.flags ? "in process" : "sandbox");
	print_cell((double)trial.bytes.size / MILLION, "");
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		print_cell(rivals[i].run ? rivals[i].seconds * 1000 : NAN, "");
	putchar('\n');
	free(trial.bytes.data);
	kelp_close(trial.full);
	kelp_close(trial.empty);
}

int main(int argc, char **argv)
{
	static const u32 counts[] = { 1000, MILLION / 10, MILLION };

	enter_scratch_folder();
	puts("| State | Engine | MB | Save, ms | Write and sync | Restore | Take over |");
	puts("|---|---|--:|--:|--:|--:|--:|");
	for (const struct job *job = jobs; job < jobs + ARRAY_SIZE(jobs); job++)
		for (size_t i = 0; is_chosen(job->title, argc, argv) && i < 2 * ARRAY_SIZE(counts);
		     i++)
			measure((struct trial){ job, counts[i / 2],
						.flags = i % 2 ? 0 : KELP_IN_PROCESS });
	return 0;
}
