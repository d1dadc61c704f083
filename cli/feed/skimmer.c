#include "cli/feed/skimmer.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>

#include "base/shrinking.h"

enum {
	STRETCH_SIZE = 32 << 20,
	TRIAL_SIZE = 2 << 20,
	TRIALS = 4,
	BYTES_BETWEEN_TRIALS = 512 << 20,
	/* A pick costs as much as this many packets that are read and run as usual. */
	PACKETS_PER_PICK = 8,
	LEAST_WORTHWHILE = 256 << 10,
	/* A read costs as much as copying this many bytes, and mapping this many as one read. */
	READ_COST = 6 << 10,
	BYTES_PER_READ = 48 << 10,
	LONGEST_RUN = 256 << 10,
	HUGE_PAGE = 2 << 20,
};

static u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void choose_way(struct skimmer *skimmer, struct kelp_stretch *stretch)
{
	const bool is_trial = skimmer->trials < TRIALS;

	skimmer->copies = is_trial ? skimmer->trials % 2 : skimmer->least[1] < skimmer->least[0];
	stretch->flags |= skimmer->copies ? KELP_STRETCH_COPY : 0;
	stretch->size = is_trial ? TRIAL_SIZE : STRETCH_SIZE;
}

static void note_time(struct skimmer *skimmer, u64 ns, u32 size)
{
	double *least = &skimmer->least[skimmer->copies];

	if (skimmer->trials < TRIALS) {
		if (skimmer->trials++ < ARRAY_SIZE(skimmer->least) || (double)ns / size < *least)
			*least = (double)ns / size;
		skimmer->until_trials = BYTES_BETWEEN_TRIALS;
	} else if (skimmer->until_trials > size) {
		skimmer->until_trials -= size;
	} else {
		skimmer->trials = 0;
	}
}

static bool fetch_mapped(const struct kelp_stretch *stretch, const struct kelp_skimmed *skimmed,
			 struct chunk *chunk)
{
	enum { PICKS_AHEAD = 8 };
	const size_t before = stretch->offset % HUGE_PAGE;
	const size_t size = ALIGN_UP(before + skimmed->size, HUGE_PAGE);
	u8 *mapping =
		mmap(NULL, size, PROT_READ, MAP_SHARED, stretch->fd, stretch->offset - before);

	if (mapping == MAP_FAILED)
		return false;
	for (u32 i = 0; i < skimmed->pick_count; i++) {
		const struct kelp_pick *pick = &skimmed->picks[i];

		if (i + PICKS_AHEAD < skimmed->pick_count) {
			__builtin_prefetch(mapping + before + pick[PICKS_AHEAD].offset);
			__builtin_prefetch(mapping + before + pick[PICKS_AHEAD].offset +
					   CACHE_LINE);
		}
		memcpy(chunk_extend(chunk, pick->size), mapping + before + pick->offset,
		       pick->size);
	}
	munmap(mapping, size);
	return true;
}

static u32 end_of(const struct kelp_pick *pick)
{
	return pick->offset + pick->size;
}

/* Picks that lie close together are read at once. */
static bool fetch_read(struct skimmer *skimmer, const struct kelp_stretch *stretch,
		       struct chunk *chunk)
{
	const struct kelp_pick *pick = skimmer->skimmed->picks;
	const struct kelp_pick *end = pick + skimmer->skimmed->pick_count;

	while (pick < end) {
		const u32 start = pick->offset;
		const struct kelp_pick *last = pick;
		ssize_t size;

		while (last + 1 < end && last[1].offset - end_of(last) < READ_COST &&
		       end_of(last + 1) - start < LONGEST_RUN)
			last++;
		size = end_of(last) - start;
		skimmer->run.size = 0;
		if (read_fully_at(stretch->fd, bytes_extend(&skimmer->run, size), size,
				  stretch->offset + start) != size)
			return false;
		for (; pick <= last; pick++)
			memcpy(chunk_extend(chunk, pick->size),
			       skimmer->run.data + (pick->offset - start), pick->size);
	}
	return true;
}

static bool fetch_picks(struct skimmer *skimmer, const struct kelp_stretch *stretch,
			struct chunk *chunk)
{
	const struct kelp_skimmed *skimmed = skimmer->skimmed;
	size_t size = 0;

	for (u32 i = 0; i < skimmed->pick_count; i++)
		size += skimmed->picks[i].size;
	chunk_reserve(chunk, size);
	if (!skimmer->copies && skimmed->pick_count > skimmed->size / BYTES_PER_READ &&
	    fetch_mapped(stretch, skimmed, chunk))
		return true;
	return fetch_read(skimmer, stretch, chunk);
}

static bool parse_picks(const struct reader *reader, const struct kelp_skimmed *skimmed,
			struct chunk *chunk)
{
	const struct capture_link *link =
		reader->format->describe(reader, &(struct kelp_stretch){ 0 });

	chunk->size = 0;
	for (u32 i = 0; i < skimmed->pick_count; i++) {
		const struct kelp_pick *pick = &skimmed->picks[i];

		if (!reader_take_packet(reader, chunk, pick->size) || chunk->links[i] != link)
			return false;
		chunk->packets[i].status = pick->status;
		chunk->packets[i].redirect = pick->redirect;
		chunk->verdicts[i] = pick->verdict;
		chunk->skimmed.indexes[i] = pick->index;
	}
	return true;
}

static bool has_shrunk(const struct kelp_stretch *stretch, u32 size)
{
	struct stat file;

	return !fstat(stretch->fd, &file) && (u64)file.st_size < stretch->offset + size;
}

static void take_picks(struct skimmer *skimmer, struct reading *reading,
		       const struct kelp_stretch *stretch, struct chunk *chunk)
{
	const struct kelp_skimmed *skimmed = skimmer->skimmed;
	const bool is_sound = fetch_picks(skimmer, stretch, chunk) &&
			      parse_picks(&reading->reader, skimmed, chunk);
	const bool is_shorter = has_shrunk(stretch, skimmed->size);

	if (is_shorter || !is_sound) {
		reading_fail(reading, chunk,
			     is_shorter ? SOURCE_HAS_SHRUNK :
					  "the file changed while it was being read");
		return;
	}
	chunk->is_skimmed = true;
	chunk->skimmed.packets = skimmed->packets;
	memcpy(chunk->skimmed.counts, skimmed->counts, sizeof(skimmed->counts));
	reading->source.position = stretch->offset + skimmed->size;
	reader_pass_over(&reading->reader, skimmed->size, skimmed->records);
}

/* A file that is not in the cache is better read in order, which the kernel then does ahead. */
static bool is_cached(int fd, u64 offset)
{
	u8 byte;

	return preadv2(fd, &(struct iovec){ &byte, 1 }, 1, offset, RWF_NOWAIT) >= 0 ||
	       errno != EAGAIN;
}

static bool prepare(struct skimmer *skimmer, struct reading *reading, struct kelp_stretch *stretch)
{
	const u64 file_size = reading->source.file_size;

	if (!skimmer->skimmed) {
		skimmer->skimmed = must_resize(NULL, 1, sizeof(*skimmer->skimmed));
		outlive_shrinking_files();
	}
	choose_way(skimmer, stretch);
	stretch->fd = source_descriptor(&reading->source);
	stretch->offset = reading->source.position - reading->reader.unfinished.size;
	stretch->size = MIN(stretch->size, file_size - MIN(file_size, stretch->offset));
	stretch->ingress = reading->reader.ingress;
	stretch->from_ns = reading->window.from_ns;
	stretch->to_ns = reading->window.to_ns;
	return stretch->size >= LEAST_WORTHWHILE && is_cached(stretch->fd, stretch->offset) &&
	       is_cached(stretch->fd, stretch->offset + stretch->size - 1);
}

/* Whatever makes a skim fail, the ordinary way will meet and explain, or else get round. */
enum skim_result skimmer_run(struct skimmer *skimmer, struct reading *reading,
			     struct kelp_stretch stretch, struct capture_skim plan,
			     struct chunk *chunk)
{
	const u64 start_ns = now_ns();
	const struct kelp_skimmed *skimmed;

	stretch.quiet = plan.quiet;
	stretch.flags = plan.picks_snapped ? KELP_STRETCH_PICK_SNAPPED : 0;
	if (!prepare(skimmer, reading, &stretch) ||
	    kelp_skim(plan.kelp, &stretch, skimmer->skimmed))
		return SKIM_NOT_DONE;
	skimmed = skimmer->skimmed;
	chunk_clear(chunk);
	chunk->twin = plan.kelp;
	take_picks(skimmer, reading, &stretch, chunk);
	chunk->piece.position = reading->source.position;
	if (skimmed->size < LEAST_WORTHWHILE ||
	    skimmed->pick_count > skimmed->records / PACKETS_PER_PICK)
		return SKIM_IN_VAIN;
	note_time(skimmer, now_ns() - start_ns, skimmed->size);
	return SKIM_DONE;
}

void skimmer_release(struct skimmer *skimmer)
{
	free(skimmer->skimmed);
	free(skimmer->run.data);
}

static bool is_quiet(const struct kelp_packet *packet, u32 verdict, struct capture_skim plan)
{
	return plan.quiet & BIT(MIN(verdict, KELP_SKIM_VERDICTS - 1)) && !packet->status &&
	       !(plan.picks_snapped && packet->len < packet->wire_len);
}

static void keep_packet(struct chunk *chunk, size_t to, size_t from)
{
	const struct span record = chunk->records[from];

	chunk_move_packet(chunk, to, from);
	chunk->verdicts[to] = chunk->verdicts[from];
	chunk->packets[to].data -= record.offset - chunk->size;
	chunk->records[to].offset = chunk->size;
	memmove(chunk_extend(chunk, record.size), chunk->bytes + record.offset, record.size);
}

void skim_chunk(struct chunk *chunk, struct capture_skim plan)
{
	struct capture_skimmed skimmed = { chunk->count, .indexes = chunk->skimmed.indexes };
	size_t picks = 0;

	for (size_t i = 0; i < chunk->count; i++) {
		if (is_quiet(&chunk->packets[i], chunk->verdicts[i], plan))
			skimmed.counts[MIN(chunk->verdicts[i], KELP_SKIM_VERDICTS - 1)]++;
		else
			skimmed.indexes[picks++] = i;
	}
	if (picks > MIN(chunk->count / 2, KELP_MAX_PICKS))
		return;
	chunk->size = 0;
	for (size_t i = 0; i < picks; i++)
		keep_packet(chunk, i, skimmed.indexes[i]);
	chunk->count = picks;
	chunk->is_skimmed = true;
	chunk->skimmed = skimmed;
	chunk->twin = plan.kelp;
}
