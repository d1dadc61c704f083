#include "cli/feed/reading.h"

#include <sched.h>
#include <stdlib.h>

#include "cli/capture/live.h"
#include "cli/input.h"

void reading_init(struct reading *reading, const struct capture_job *job,
		  const struct input_file *file, struct links *links)
{
	const char *path = file ? file->path : job->live->name;

	*reading = (struct reading){
		.file = file,
		.live = job->live,
		.source = source_at(path),
		.reader = { .nano = job->nano,
			    .ingress = job->ingress,
			    .links = links,
			    .path = path },
		.horizon_ns = UINT64_MAX,
	};
	if (file)
		reading->window = job->inputs->window;
}

void reading_fetch(struct reading *reading, struct chunk *chunk, size_t size)
{
	u8 *to = chunk->memory + CHUNK_ROOM;

	if (reading->live)
		live_read(reading->live, to, CHUNK_SIZE, &chunk->piece);
	else
		source_read(&reading->source, to, size, &chunk->piece);
	reading->reader.compressed = reading->source.decoder;
}

void reading_parse(struct reading *reading, struct chunk *chunk)
{
	reader_parse(&reading->reader, chunk);
	if (!chunk->is_last)
		return;
	source_close(&reading->source);
	reader_release(&reading->reader);
}

void reading_fail(struct reading *reading, struct chunk *chunk, const char *cause)
{
	chunk->piece = (struct source_piece){ .is_last = true };
	snprintf(chunk->piece.problem, sizeof(chunk->piece.problem), "%s", cause);
	reading->reader.unfinished.size = 0;
	reading_parse(reading, chunk);
}

static void drop_outside(struct chunk *chunk, struct time_window window)
{
	struct note *note = chunk->notes, *end = note + chunk->note_count;
	size_t kept = 0;

	for (size_t i = 0; i < chunk->count; i++) {
		for (; note < end && note->packets_before == i; note++)
			note->packets_before = kept;
		if (window_holds(window, chunk->packets[i].time_ns))
			chunk_move_packet(chunk, kept++, i);
	}
	for (; note < end; note++)
		note->packets_before = kept;
	chunk->count = kept;
	if (!kept && !chunk->note_count)
		chunk->size = 0;
}

/* Without a later file, the latest time is of no interest. */
void reading_apply_window(const struct reading *reading, struct chunk *chunk)
{
	u64 latest_ns = 0;

	if (window_is_set(reading->window))
		drop_outside(chunk, reading->window);
	for (size_t i = 0; reading->horizon_ns != UINT64_MAX && i < chunk->count; i++)
		latest_ns = MAX(latest_ns, chunk->packets[i].time_ns);
	chunk->latest_ns = latest_ns;
}

void reading_read(struct reading *reading, struct chunk *chunk, size_t size)
{
	reading_fetch(reading, chunk, size);
	reading_parse(reading, chunk);
	reading_apply_window(reading, chunk);
}

void reading_rewind(struct reading *reading)
{
	struct reader *reader = &reading->reader;

	source_close(&reading->source);
	reader_release(reader);
	reading->source = source_at(reader->path);
	*reader = (struct reader){ .nano = reader->nano,
				   .ingress = reader->ingress,
				   .links = reader->links,
				   .path = reader->path };
}

const char *reading_name(const struct reading *reading)
{
	return reading->live ? reading->live->name : input_name(reading->file->path);
}

struct chunk *scratch_new(void)
{
	struct chunk *chunk = must_resize(NULL, 1, sizeof(*chunk) + CHUNK_MEMORY);

	*chunk = (struct chunk){ .memory = (u8 *)(chunk + 1) };
	chunk_init(chunk);
	return chunk;
}

void scratch_free(struct chunk *chunk)
{
	if (chunk)
		chunk_release(chunk);
	free(chunk);
}

int count_cores(int most)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : MIN(CPU_COUNT(&cpus), most);
}
