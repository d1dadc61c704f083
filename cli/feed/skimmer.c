#include "cli/feed/skimmer.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/shrinking.h"

enum {
	STRETCH_SIZE = 64 << 20,
	/* A pick costs as much as this many packets that are read and run as usual. */
	PACKETS_PER_PICK = 8,
	LEAST_WORTHWHILE = 256 << 10,
	READ_COST = 6 << 10, /* in bytes that it could copy meanwhile */
	LONGEST_RUN = 256 << 10,
	LARGE_PAGE = 256 << 10,
	HUGE_PAGE = 2 << 20,
	MAPPED_AT_ONCE = 8 << 20,
};

/* How many bytes can be mapped for the cost of one read. Small pages cost more than copying them.
 */
static const u32 mapped_per_read[] = { [PAGES_LARGE] = 32 << 10, [PAGES_HUGE] = 192 << 10 };

static long count_faults(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/*
 * What it costs to map a file depends on the size of the pages that the cache has it in, and that
 * on how it was written or read. A fault maps a whole page, so the faults here tell the size.
 */
static enum pages find_pages(int fd, u64 offset, u64 file_size)
{
	const u64 start = offset - offset % HUGE_PAGE;
	const volatile u8 *mapping = mmap(NULL, HUGE_PAGE, PROT_READ, MAP_SHARED, fd, start);
	const size_t size = MIN(file_size - start, HUGE_PAGE);
	long faults = count_faults();

	if (mapping == MAP_FAILED)
		return PAGES_SMALL;
	(void)mapping[0];
	(void)mapping[MIN(size, LARGE_PAGE) - 1];
	(void)mapping[size - 1];
	faults = count_faults() - faults;
	munmap((void *)mapping, HUGE_PAGE);
	return faults < 2 ? PAGES_HUGE : faults == 2 ? PAGES_LARGE : PAGES_SMALL;
}

static u32 end_of(const struct kelp_pick *pick)
{
	return pick->offset + pick->size;
}

/* Takes the picks from @pick up to @end, which all lie in the file. */
static bool copy_mapped(const struct kelp_stretch *stretch, const struct kelp_pick *pick,
			const struct kelp_pick *end, struct chunk *chunk)
{
	enum { PICKS_AHEAD = 8 };
	const u64 start = (stretch->offset + pick->offset) / HUGE_PAGE * HUGE_PAGE;
	const size_t size = ALIGN_UP(stretch->offset + end_of(end - 1) - start, HUGE_PAGE);
	u8 *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, stretch->fd, start);

	if (mapping == MAP_FAILED)
		return false;
	for (; pick < end; pick++) {
		const u8 *record = mapping + (stretch->offset + pick->offset - start);
		const u8 *later =
			record + (pick[MIN(PICKS_AHEAD, end - pick - 1)].offset - pick->offset);

		__builtin_prefetch(later);
		__builtin_prefetch(later + CACHE_LINE);
		memcpy(chunk_extend(chunk, pick->size), record, pick->size);
	}
	munmap(mapping, size);
	return true;
}

static bool copy_read(struct skimmer *skimmer, const struct kelp_stretch *stretch,
		      const struct kelp_pick *pick, const struct kelp_pick *end,
		      struct chunk *chunk)
{
	const u32 start = pick->offset;
	const ssize_t size = end_of(end - 1) - start;

	skimmer->run.size = 0;
	if (read_fully_at(stretch->fd, bytes_extend(&skimmer->run, size), size,
			  stretch->offset + start) != size)
		return false;
	for (; pick < end; pick++)
		memcpy(chunk_extend(chunk, pick->size), skimmer->run.data + (pick->offset - start),
		       pick->size);
	return true;
}

/* The end of the picks that follow @pick closely, within @size bytes. */
static const struct kelp_pick *end_of_run(const struct kelp_pick *pick, const struct kelp_pick *end,
					  u32 gap, u32 size)
{
	const struct kelp_pick *next = pick + 1;

	while (next < end && next->offset - end_of(next - 1) < gap &&
	       end_of(next) - pick->offset < size)
		next++;
	return next;
}

static bool fetch_picks(struct skimmer *skimmer, const struct kelp_stretch *stretch,
			struct chunk *chunk)
{
	const struct kelp_skimmed *skimmed = skimmer->skimmed;
	const struct kelp_pick *end = skimmed->picks + skimmed->pick_count, *next;
	const bool maps =
		(u64)skimmed->pick_count * mapped_per_read[skimmer->pages] > skimmed->size;
	size_t size = 0;

	for (u32 i = 0; i < skimmed->pick_count; i++)
		size += skimmed->picks[i].size;
	chunk_reserve(chunk, size);
	for (const struct kelp_pick *pick = skimmed->picks; pick < end; pick = next) {
		next = maps ? end_of_run(pick, end, MAPPED_AT_ONCE, MAPPED_AT_ONCE) :
			      end_of_run(pick, end, READ_COST, LONGEST_RUN);
		if (!(maps && copy_mapped(stretch, pick, next, chunk)) &&
		    !copy_read(skimmer, stretch, pick, next, chunk))
			return false;
	}
	return true;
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
	stretch->fd = source_descriptor(&reading->source);
	stretch->offset = reading->source.position - reading->reader.unfinished.size;
	stretch->size = MIN(STRETCH_SIZE, file_size - MIN(file_size, stretch->offset));
	stretch->ingress = reading->reader.ingress;
	stretch->from_ns = reading->window.from_ns;
	stretch->to_ns = reading->window.to_ns;
	if (stretch->size < LEAST_WORTHWHILE || !is_cached(stretch->fd, stretch->offset) ||
	    !is_cached(stretch->fd, stretch->offset + stretch->size - 1))
		return false;
	skimmer->pages = find_pages(stretch->fd, stretch->offset + stretch->size / 2, file_size);
	if (skimmer->pages == PAGES_SMALL)
		stretch->flags |= KELP_STRETCH_COPY;
	return true;
}

/* Whatever makes a skim fail, the ordinary way will meet and explain, or else get round. */
enum skim_result skimmer_run(struct skimmer *skimmer, struct reading *reading,
			     struct kelp_stretch stretch, struct capture_skim plan,
			     struct chunk *chunk)
{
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
