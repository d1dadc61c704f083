#include "cli/feed/picks.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "cli/capture/source.h"

enum {
	READ_COST = 6 << 10, /* in bytes that it could copy meanwhile */
	LONGEST_RUN = 256 << 10,
	LARGE_PAGE = 256 << 10,
	HUGE_PAGE = 2 << 20,
	MAPPED_AT_ONCE = 8 << 20,

	/* What is saved on the usual way, roughly. */
	NS_PER_RECORD = 6,
	BYTES_PER_NS = 25,
};

static const struct {
	u32 mapped_per_read; /* bytes, for the same cost */
	u32 ns_per_pick;
} costs[] = {
	[PAGES_SMALL] = { 0, 600 },
	[PAGES_LARGE] = { 32 << 10, 250 },
	[PAGES_HUGE] = { 192 << 10, 130 },
};

static long count_faults(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* A fault maps a whole page, so the faults here tell its size. */
enum pages pages_at(int fd, u64 offset, u64 file_size)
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

/* These two take the picks from @pick up to @end. */
static bool copy_mapped(struct picks *picks, const struct kelp_pick *pick,
			const struct kelp_pick *end)
{
	enum { PICKS_AHEAD = 8 };
	const u64 offset = picks->stretch.offset;
	const u64 start = (offset + pick->offset) / HUGE_PAGE * HUGE_PAGE;
	const size_t size = ALIGN_UP(offset + end_of(end - 1) - start, HUGE_PAGE);
	u8 *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, picks->stretch.fd, start);

	if (mapping == MAP_FAILED)
		return false;
	for (; pick < end; pick++) {
		const u8 *record = mapping + (offset + pick->offset - start);
		const struct kelp_pick *later = pick + MIN(PICKS_AHEAD, end - pick - 1);

		__builtin_prefetch(record + (later->offset - pick->offset));
		__builtin_prefetch(record + (later->offset - pick->offset) + CACHE_LINE);
		bytes_append(&picks->records, record, pick->size);
	}
	munmap(mapping, size);
	return true;
}

static bool copy_read(struct picks *picks, const struct kelp_pick *pick,
		      const struct kelp_pick *end)
{
	const u32 start = pick->offset;
	const ssize_t size = end_of(end - 1) - start;

	picks->run.size = 0;
	if (read_fully_at(picks->stretch.fd, bytes_extend(&picks->run, size), size,
			  picks->stretch.offset + start) != size)
		return false;
	for (; pick < end; pick++)
		bytes_append(&picks->records, picks->run.data + (pick->offset - start), pick->size);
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

static void fetch(struct picks *picks)
{
	const struct kelp_skimmed *skimmed = picks->skimmed;
	const struct kelp_pick *end = skimmed->picks + skimmed->pick_count, *next;
	const bool maps =
		(u64)skimmed->pick_count * costs[picks->pages].mapped_per_read > skimmed->size;

	picks->records.size = 0;
	for (const struct kelp_pick *pick = skimmed->picks; pick < end; pick = next) {
		next = maps ? end_of_run(pick, end, MAPPED_AT_ONCE, MAPPED_AT_ONCE) :
			      end_of_run(pick, end, READ_COST, LONGEST_RUN);
		if (!(maps && copy_mapped(picks, pick, next)) && !copy_read(picks, pick, next))
			return;
	}
}

bool picks_take(struct picks *picks, struct kelp *kelp)
{
	struct kelp_stretch stretch = picks->stretch;

	if (!picks->skimmed)
		picks->skimmed = must_resize(NULL, 1, sizeof(*picks->skimmed));
	stretch.flags |= picks->pages == PAGES_SMALL ? KELP_STRETCH_COPY : 0;
	if (kelp_skim(kelp, &stretch, picks->skimmed))
		return false;
	fetch(picks);
	return true;
}

void picks_release(struct picks *picks)
{
	free(picks->skimmed);
	free(picks->records.data);
	free(picks->run.data);
}

bool picks_were_in_vain(const struct picks *picks)
{
	const struct kelp_skimmed *skimmed = picks->skimmed;

	return (u64)skimmed->pick_count * costs[picks->pages].ns_per_pick >
	       (u64)skimmed->records * NS_PER_RECORD + skimmed->size / BYTES_PER_NS;
}
