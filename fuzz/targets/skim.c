/*
 * kelp_skim() against the command's reader and kelp_run(), which find and run the same records
 * another way. Its answer is then forged, and what the host accepts must lie inside the stretch.
 */
#include <fcntl.h>
#include <pcap/dlt.h>
#include <stdlib.h>

#include "cli/capture/pcapng_block.h"
#include "cli/feed/reading.h"
#include "fuzz/choices.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/skim_forgery.h"
#include "fuzz/targets/targets.h"

enum { MOST_RECORDS = 600, SNAP_LENGTH = 700, FIRST_SECOND = 1000 };

/* The verdict is a packet's first byte, for the second plus its time. */
static const char *const programs[] = {
	[false] = "r0 = 0; if r2 == 0 goto +1; r0 = *(u8 *)(r1 + 0); r0 &= 31; exit\n",
	[true] =
		".section xdp\n"
		"r6 = *(u32 *)(r1 + 0); r7 = *(u32 *)(r1 + 4); call ktime_get_ns; r2 = r6; r2 += 1\n"
		"if r2 > r7 goto +2; r2 = *(u8 *)(r6 + 0); r0 += r2; r0 %= 19; exit\n",
};

static struct kelp *handle_for(bool is_xdp)
{
	static struct kelp *handles[2];
	const struct kelp_source source = { "skim.s", programs[is_xdp],
					    .size = strlen(programs[is_xdp]) };
	const struct kelp_options options = { KELP_IN_PROCESS,
					      .type = is_xdp ? 0 : KELP_TYPE_CLASSIC };
	struct kelp_error error;

	handles[is_xdp] = handles[is_xdp] ?: kelp_open(&source, &options, &error);
	require(handles[is_xdp], "skim: %s", error.message);
	return handles[is_xdp];
}

#define PUT_WORDS(file, ...) \
	bytes_append(file, (const u32[]){ __VA_ARGS__ }, sizeof((const u32[]){ __VA_ARGS__ }))

static void put_record(struct bytes *file, bool is_pcapng, u32 index, u32 len,
		       struct choices *choices)
{
	const u32 wire_len = len + choose_rarely(choices, 8),
		  options = 8 * choose_rarely(choices, 64);
	const u32 size = packet_options(len) + options + BLOCK_TRAILER_SIZE;
	const u32 ticks = FIRST_SECOND * 1000000 + index + choose_below(choices, 4);
	const size_t stored = is_pcapng ? size - PACKET_DATA - BLOCK_TRAILER_SIZE : len;

	if (is_pcapng)
		PUT_WORDS(file, BLOCK_PACKET, size, 0, 0, ticks, len, wire_len);
	else
		PUT_WORDS(file, ticks / 1000000, ticks % 1000000, len, wire_len);
	memset(bytes_extend(file, stored), 0, stored);
	file->data[file->size - stored] = choose_rarely(choices, 4) ? choose_byte(choices) : 0;
	if (is_pcapng)
		PUT_WORDS(file, size);
}

/* Returns where the records begin. */
static size_t make_file(struct bytes *file, bool is_pcapng, struct choices *choices)
{
	const u32 count = choose_below(choices, MOST_RECORDS);
	const u32 longest = 1 + choose_below(choices, SNAP_LENGTH + 2),
		  flaws = choose_below(choices, 3);
	struct choices damage = { .filler = { choose_bytes(choices, 4) } };
	size_t start;

	if (is_pcapng)
		PUT_WORDS(file, BLOCK_SECTION, 28, BYTE_ORDER_MAGIC, 1, ~0U, ~0U, 28,
			  BLOCK_INTERFACE, 20, DLT_EN10MB, SNAP_LENGTH, 20);
	else
		PUT_WORDS(file, MAGIC_MICRO, 2 | 4 << 16, 0, 0, SNAP_LENGTH, DLT_EN10MB);
	start = file->size;
	for (u32 i = 0; i < count; i++)
		put_record(file, is_pcapng, i, longest - choose_below(choices, longest) / 2,
			   choices);
	for (u32 i = 0; count && i < flaws; i++)
		file->data[start + choose_below(&damage, file->size - start)] =
			choose_number(&damage);
	file->size -= choose_below(&damage, MIN(file->size - start + 1, 4));
	return start;
}

static struct kelp_stretch any_stretch(struct choices *choices)
{
	const u64 start_ns = FIRST_SECOND * NS_PER_SECOND;
	struct kelp_stretch stretch = { .quiet = choose_bytes(choices, 2),
					.flags = choose_below(choices, 4) };

	if (choose_rarely(choices, 3))
		stretch.from_ns = start_ns + 1000ULL * choose_below(choices, MOST_RECORDS);
	if (choose_rarely(choices, 3))
		stretch.to_ns = MAX(stretch.from_ns, start_ns) +
				1000ULL * choose_below(choices, MOST_RECORDS);
	if (choose_rarely(choices, 3))
		stretch.stop_ns = start_ns + 1000ULL * choose_below(choices, MOST_RECORDS);
	return stretch;
}

static void check_packet(const struct kelp_stretch *stretch, const struct chunk *chunk, size_t i,
			 const struct kelp_skimmed *got, struct kelp_skimmed *due)
{
	const struct kelp_packet *packet = &chunk->packets[i];
	const u32 count = MIN(chunk->verdicts[i], KELP_SKIM_VERDICTS - 1);
	const struct kelp_pick *pick = &got->picks[due->pick_count];

	require(!stretch->stop_ns || packet->time_ns < stretch->stop_ns,
		"skim: it does not stop in time");
	require(!chunk_hidden_fcs(chunk, i), "skim: a program sees a frame check sequence");
	if (stretch->quiet & BIT(count) &&
	    !(stretch->flags & KELP_STRETCH_PICK_SNAPPED && packet->len < packet->wire_len))
		due->counts[count]++;
	else
		require(due->pick_count++ < got->pick_count && pick->index == due->packets &&
				pick->verdict == chunk->verdicts[i] &&
				stretch->offset + pick->offset == chunk->records[i].offset,
			"skim: packet %zu is not picked as it should be", i);
	due->packets++;
}

static void check_skimmed(const struct kelp_stretch *stretch, const struct chunk *chunk,
			  const struct kelp_skimmed *got)
{
	const struct time_window window = { stretch->from_ns, stretch->to_ns };
	static struct kelp_skimmed due;

	require(got->records <= chunk->count, "skim: it takes a record that the reader does not");
	memset(&due, 0, offsetof(struct kelp_skimmed, picks));
	due.size = got->size;
	for (; due.records < got->records; due.records++)
		if (window_holds(window, chunk->packets[due.records].time_ns))
			check_packet(stretch, chunk, due.records, got, &due);
	require(!memcmp(&due, got, offsetof(struct kelp_skimmed, picks)),
		"skim: its totals are wrong");
	require(got->records == chunk->count ||
			stretch->offset + got->size <= chunk->records[got->records].offset,
		"skim: it ends inside a record");
}

static void read_and_run(struct reading *reading, const char *path, struct kelp *kelp,
			 struct chunk *chunk)
{
	static struct links links = { .lock = PTHREAD_MUTEX_INITIALIZER };
	const struct capture_job job = { .inputs = LONE_INPUT(path) };

	links.count = 0;
	links_find(&links, DLT_EN10MB, false)->hides_fcs =
		kelp_get_info(kelp)->type != KELP_TYPE_CLASSIC;
	reading_init(reading, &job, job.inputs->files, &links);
	reading_read(reading, chunk, CHUNK_SIZE);
	reading_rewind(reading);
	require(!kelp_run(kelp, chunk->packets, chunk->count, chunk->verdicts),
		"skim: a run fails");
}

void fuzz_skim(const u8 *bytes, size_t size)
{
	static struct chunk *chunk;
	static struct kelp_skimmed skimmed;
	struct choices choices = choices_of(bytes, size);
	struct choices forger = { .filler = { choose_bytes(&choices, 4) } };
	struct kelp *kelp = handle_for(choose_rarely(&choices, 2));
	struct kelp_stretch stretch = any_stretch(&choices);
	struct bytes contents = { 0 };
	struct memory_file file;

	chunk = chunk ?: scratch_new();
	stretch.records = choose_below(&choices, 2);
	stretch.offset = make_file(&contents, stretch.records == KELP_RECORDS_PCAPNG, &choices);
	file = memory_file_of(contents.data, contents.size);
	stretch.fd = open(file.path, O_RDONLY | O_CLOEXEC);
	stretch.size = contents.size - stretch.offset;
	stretch.snap_length = SNAP_LENGTH;
	stretch.ns_per_tick = 1000;
	stretch.interfaces = 1;
	read_and_run(&(struct reading){ 0 }, file.path, kelp, chunk);
	require(!kelp_skim(kelp, &stretch, &skimmed), "skim: %s", kelp_last_error(kelp)->message);
	check_skimmed(&stretch, chunk, &skimmed);
	check_forged_skim(&stretch, &skimmed, &forger);
	close(stretch.fd);
	close(file.fd);
	free(contents.data);
}
