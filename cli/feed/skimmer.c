#include "cli/feed/skimmer.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/shrinking.h"
#include "cli/feed/guess.h"

enum {
	LEAST_STRETCH = 256 << 10,
	FIRST_STRETCH = 4 << 20,
	MOST_STRETCH = 64 << 20,
	WORTH_A_TWIN = 64 << 20, /* bytes that are left of the inputs */
	SEARCH_SIZE = 32 << 10,
};

/* A file that is not in the cache is better read in order, which the kernel then does ahead. */
static bool is_cached(int fd, u64 offset)
{
	u8 byte;

	return preadv2(fd, &(struct iovec){ &byte, 1 }, 1, offset, RWF_NOWAIT) >= 0 ||
	       errno != EAGAIN;
}

/* Sets the place of the stretch. Fails if that is not worth a skim. */
static bool aim(struct picks *picks, u64 offset, u64 end, u64 file_size)
{
	struct kelp_stretch *stretch = &picks->stretch;

	end = MIN(end, file_size);
	if (offset + LEAST_STRETCH > end || !is_cached(stretch->fd, offset) ||
	    !is_cached(stretch->fd, end - 1))
		return false;
	stretch->offset = offset;
	stretch->size = end - offset;
	picks->pages = pages_at(stretch->fd, offset + stretch->size / 2, file_size);
	return true;
}

static void *help(void *argument)
{
	struct skim_helper *helper = argument;
	const struct capture_job *job = helper->job;

	if (!helper->twin)
		helper->twin = job->open_twin(job->context, helper->link);
	helper->has_skimmed = helper->twin && picks_take(&helper->picks, helper->twin);
	return NULL;
}

static struct skim_helper *await_helper(struct skimmer *skimmer)
{
	struct skim_helper *helper = &skimmer->helpers[skimmer->next_helper++];

	pthread_join(helper->thread, NULL);
	skimmer->lacks_twins |= !helper->twin;
	return helper;
}

static void dismiss_helpers(struct skimmer *skimmer)
{
	while (skimmer->next_helper < skimmer->helper_count)
		await_helper(skimmer);
	if (skimmer->reading)
		close(skimmer->fd);
	skimmer->reading = NULL;
	skimmer->next_helper = skimmer->helper_count = 0;
}

/* Where a record seems to begin, soon after @offset. Without one, where the file ends. */
static u64 guess_start(struct skimmer *skimmer, const struct reading *reading, u64 offset)
{
	u8 bytes[SEARCH_SIZE];
	const ssize_t size = read_fully_at(skimmer->fd, bytes, sizeof(bytes), offset);
	size_t at = 0;

	return guess_record(&reading->reader, bytes, MAX(size, 0), &at) ? offset + at : UINT64_MAX;
}

/* Gives them the stretches that follow the skimmer's own, each up to the start of the next. */
static void call_helpers(struct skimmer *skimmer, const struct reading *reading,
			 const struct capture_link *link)
{
	const struct kelp_stretch *own = &skimmer->own.stretch;
	const int wanted = count_cores(SKIM_MAX_HELPERS + 1) - 1;
	u64 start;

	skimmer->reading = reading;
	skimmer->link = link;
	skimmer->fd = dup(own->fd);
	start = wanted ? guess_start(skimmer, reading, own->offset + own->size) : UINT64_MAX;
	while (skimmer->helper_count < wanted && start < UINT64_MAX) {
		struct skim_helper *helper = &skimmer->helpers[skimmer->helper_count];
		const u64 next = guess_start(skimmer, reading, start + own->size);

		helper->job = skimmer->job;
		helper->link = link;
		helper->picks.stretch = *own;
		helper->picks.stretch.fd = skimmer->fd;
		if (!aim(&helper->picks, start, MIN(next, start + own->size + SEARCH_SIZE),
			 reading->source.file_size) ||
		    pthread_create(&helper->thread, NULL, help, helper))
			return;
		skimmer->helper_count++;
		start = next;
	}
}

/* Huge pages are skimmed in little more than the time that twins would take to start. */
static bool wants_helpers(const struct skimmer *skimmer, const struct skim_order *order)
{
	return skimmer->job->open_twin && order->plan.kelp == order->link->kelp &&
	       !skimmer->lacks_twins && !skimmer->reading &&
	       (skimmer->link ? skimmer->link == order->link : order->bytes_left >= WORTH_A_TWIN) &&
	       skimmer->own.pages != PAGES_HUGE && skimmer->stretch_size;
}

u64 skimmer_limit(const struct skimmer *skimmer, const struct reading *reading)
{
	return skimmer->reading == reading && skimmer->next_helper < skimmer->helper_count ?
		       skimmer->helpers[skimmer->next_helper].picks.stretch.offset :
		       UINT64_MAX;
}

/* A header on the way may have changed how the records are to be read. */
static bool are_read_alike(struct kelp_stretch a, struct kelp_stretch b)
{
	a.fd = b.fd;
	a.offset = b.offset;
	a.size = b.size;
	return !memcmp(&a, &b, sizeof(a));
}

/* A helper's guess was right if the records before it end just there. */
static struct picks *take_helpers_picks(struct skimmer *skimmer, const struct reading *reading,
					const struct skim_order *order)
{
	const struct kelp_stretch *own = &skimmer->own.stretch;
	const u64 limit = skimmer_limit(skimmer, reading);
	struct skim_helper *helper;

	if (limit == UINT64_MAX || limit < own->offset || skimmer->link != order->link)
		dismiss_helpers(skimmer);
	if (skimmer_limit(skimmer, reading) != own->offset)
		return NULL;
	helper = await_helper(skimmer);
	return helper->has_skimmed && are_read_alike(helper->picks.stretch, *own) ? &helper->picks :
										    NULL;
}

static struct picks *take_own_picks(struct skimmer *skimmer, const struct reading *reading,
				    const struct skim_order *order)
{
	struct picks *picks = &skimmer->own;
	const u64 offset = picks->stretch.offset;
	u64 limit = skimmer_limit(skimmer, reading);

	if (!aim(picks, offset, MIN(offset + (skimmer->stretch_size ?: FIRST_STRETCH), limit),
		 reading->source.file_size))
		return NULL;
	if (wants_helpers(skimmer, order))
		call_helpers(skimmer, reading, order->link);
	limit = skimmer_limit(skimmer, reading);
	if (limit - offset <= picks->stretch.size + SEARCH_SIZE)
		picks->stretch.size = limit - offset;
	return picks_take(picks, order->plan.kelp) ? picks : NULL;
}

static bool parse_picks(const struct reader *reader, const struct picks *picks,
			const struct capture_link *link, struct chunk *chunk)
{
	const struct kelp_skimmed *skimmed = picks->skimmed;

	chunk_reserve(chunk, picks->records.size);
	if (picks->records.size)
		memcpy(chunk->bytes, picks->records.data, picks->records.size);
	for (u32 i = 0; i < skimmed->pick_count; i++) {
		const struct kelp_pick *pick = &skimmed->picks[i];

		if (pick->size > picks->records.size - chunk->size ||
		    !reader_take_packet(reader, chunk, pick->size) || chunk->links[i] != link)
			return false;
		chunk->packets[i].status = pick->status;
		chunk->packets[i].redirect = pick->redirect;
		chunk->verdicts[i] = pick->verdict;
		chunk->skimmed.indexes[i] = pick->index;
	}
	return true;
}

/* What a file has lost was read as zeros. */
static void fill_chunk(struct reading *reading, const struct picks *picks,
		       const struct skim_order *order, struct chunk *chunk)
{
	const struct kelp_skimmed *skimmed = picks->skimmed;
	const u64 end = picks->stretch.offset + skimmed->size;
	struct stat file;

	chunk_clear(chunk);
	if (!fstat(picks->stretch.fd, &file) && (u64)file.st_size < end) {
		reading_fail(reading, chunk, SOURCE_HAS_SHRUNK);
	} else if (!parse_picks(&reading->reader, picks, order->link, chunk)) {
		reading_fail(reading, chunk, "the file changed while it was being read");
	} else {
		chunk->is_skimmed = true;
		chunk->twin = order->plan.kelp;
		chunk->skimmed.packets = skimmed->packets;
		memcpy(chunk->skimmed.counts, skimmed->counts, sizeof(skimmed->counts));
		reading->source.position = end;
		reader_pass_over(&reading->reader, skimmed->size, skimmed->records);
	}
	chunk->piece.position = reading->source.position;
}

/* So that the next stretches have room for their picks, with some to spare. */
static u32 fit_stretch(const struct kelp_skimmed *skimmed)
{
	const u64 size = (u64)skimmed->size * (KELP_MAX_PICKS * 3 / 4) / (skimmed->pick_count + 1);

	return MIN(MAX(size, FIRST_STRETCH / 2), MOST_STRETCH);
}

/* Whatever makes a skim fail, the ordinary way will meet and explain, or else get round. */
enum skim_result skimmer_run(struct skimmer *skimmer, struct reading *reading,
			     const struct skim_order *order, struct chunk *chunk)
{
	struct kelp_stretch *stretch = &skimmer->own.stretch;
	const struct picks *picks;

	if (!skimmer->own.skimmed)
		outlive_shrinking_files();
	*stretch = order->stretch;
	stretch->fd = source_descriptor(&reading->source);
	stretch->offset = reading_next_record(reading);
	stretch->ingress = reading->reader.ingress;
	stretch->quiet = order->plan.quiet;
	stretch->flags = (order->plan.picks_snapped ? KELP_STRETCH_PICK_SNAPPED : 0) |
			 (order->plan.reads_payloads ? KELP_STRETCH_COPY : 0);
	stretch->from_ns = reading->window.from_ns;
	stretch->to_ns = reading->window.to_ns;
	picks = take_helpers_picks(skimmer, reading, order) ?:
							      take_own_picks(skimmer, reading, order);
	if (!picks)
		return SKIM_NOT_DONE;
	fill_chunk(reading, picks, order, chunk);
	if (picks->skimmed->size < LEAST_STRETCH / 2 || picks_were_in_vain(picks)) {
		skimmer->stretch_size = 0;
		return SKIM_IN_VAIN;
	}
	skimmer->stretch_size = fit_stretch(picks->skimmed);
	return SKIM_DONE;
}

void skimmer_release(struct skimmer *skimmer)
{
	dismiss_helpers(skimmer);
	picks_release(&skimmer->own);
	for (int i = 0; i < SKIM_MAX_HELPERS; i++) {
		kelp_close(skimmer->helpers[i].twin);
		picks_release(&skimmer->helpers[i].picks);
	}
}
