/*
 * An extent needs free addresses after it, and must not reserve them. So it lies where
 * nothing else goes: in the sixteenth of the address space that starts a quarter of the
 * way up. That is above the program's break and a sanitizer's shadow, and far below where
 * the kernel puts the mappings whose place it chooses.
 *
 * That window has a band for each power of two, cut into plots of that size. Whoever maps
 * a plot's first page owns the plot, so the kernel keeps the only record, and threads and
 * copies of the library agree. Nothing is ever mapped over something else: a stranger in
 * a plot only stops the extent from growing. An extent that gets no plot is mapped whole.
 */
#include "runtime/pages.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	LEAST_PLOT_BITS = 22,
	BANDS = 16,
	LEAST_SPACE_BITS = 38, /* an emulator's smaller space has no part that is left alone */
	PLOT_ATTEMPTS = 12,
	LEAST_STEP = 64 << 10,
	LEAST_MARGIN = 1 << 20,
	MOST_MARGIN = 16 << 20,
};

static void *map_near(uintptr_t address, size_t size)
{
	void *pages = mmap((void *)address, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

void *pages_reserve(size_t size)
{
	return map_near(0, size);
}

void *pages_reserve_huge(size_t size)
{
	void *pages = pages_reserve(size);

	if (pages)
		(void)madvise(pages, size, MADV_HUGEPAGE);
	return pages;
}

void pages_release(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}

static size_t whole_pages(size_t size)
{
	return ALIGN_UP(size, (size_t)getpagesize());
}

/* What growth to @size leaves of a limit, so that the host can go on and report the failure. */
static size_t margin_for(size_t size)
{
	return whole_pages(MIN(MAX(size / 4, LEAST_MARGIN), MOST_MARGIN));
}

/* Maps @size bytes at the start of a free plot of at least @room bytes, or gives NULL. */
static u8 *claim_plot(size_t size, size_t room)
{
	static _Atomic size_t plots_tried;
	/* It is on the first stack, so it is near the top, random, and the same for all. */
	const uintptr_t top = getauxval(AT_RANDOM);
	const size_t band_size = top / 16 / BANDS / HUGE_PAGE * HUGE_PAGE;
	const u32 band = log2_up((u32)((room - 1) >> LEAST_PLOT_BITS) + 1);
	const uintptr_t first = ALIGN_UP(top / 4, HUGE_PAGE) + band * band_size;
	const size_t plots = band_size >> (LEAST_PLOT_BITS + band);

	if (top < BIT(LEAST_SPACE_BITS) || band >= BANDS || !plots)
		return NULL;
	for (u32 attempt = 0; attempt < PLOT_ATTEMPTS; attempt++) {
		const size_t plot =
			(top / 16 + atomic_fetch_add(&plots_tried, BIT(attempt))) % plots;
		const uintptr_t address = first + (plot << (LEAST_PLOT_BITS + band));
		u8 *pages = map_near(address, size);

		if (!pages || (uintptr_t)pages == address)
			return pages;
		munmap(pages, size);
	}
	return NULL;
}

int extent_open(struct extent *extent, size_t size, size_t limit)
{
	size = whole_pages(MAX(size, 1));
	limit = whole_pages(limit);
	*extent = (struct extent){ .size = size, .limit = limit };
	if (limit > size + LEAST_STEP)
		extent->base = claim_plot(size, limit + margin_for(limit));
	if (!extent->base)
		*extent = (struct extent){ pages_reserve(limit), limit, .limit = limit };
	if (extent->base)
		return 0;
	*extent = (struct extent){ 0 };
	return -ENOMEM;
}

void extent_close(struct extent *extent)
{
	pages_release(extent->base, extent->size);
	*extent = (struct extent){ 0 };
}

/* Only the last page is named, since advice on a part may have split the mapping. */
static bool extend_to(struct extent *extent, size_t size)
{
	const size_t page = whole_pages(1), added = size - extent->size, margin = margin_for(size);

	if (mremap(extent->base + extent->size - page, page, page + added + margin, 0) ==
	    MAP_FAILED)
		return false;
	munmap(extent->base + size, margin);
	if (extent->is_read_at_random && added >= HUGE_PAGE)
		(void)madvise(extent->base + extent->size, added, MADV_HUGEPAGE);
	extent->size = size;
	return true;
}

/* A large extent grows by whole huge pages, or the kernel could not use any. */
static size_t next_size(size_t size)
{
	if (size < HUGE_PAGE / 2)
		return size + MAX(size, LEAST_STEP);
	return ALIGN_UP(size + size / 8, HUGE_PAGE);
}

int extent_grow(struct extent *extent, size_t size)
{
	const size_t least = whole_pages(size);
	const size_t ample = MIN(MAX(next_size(extent->size), least), extent->limit);

	if (least > extent->limit)
		return -ENOMEM;
	return extend_to(extent, ample) || (least < ample && extend_to(extent, least)) ? 0 :
											 -ENOMEM;
}
