/* Zeroed memory straight from the kernel, of a fixed size or growing in place. */
#pragma once

#include "base/types.h"

enum { HUGE_PAGE = 2 << 20 };

/* NULL if there is none. Pages are committed as they are touched. */
void *pages_reserve(size_t size);
void *pages_reserve_huge(size_t size);	      /* if it can, for memory that is read at random */
void pages_release(void *pages, size_t size); /* NULL is allowed */

/*
 * Memory that never moves, and takes address space only as it grows. So compiled code
 * and programs can keep its addresses, and neither a limit on address space nor a host
 * that locks its memory pays for the part that is unused. Zeroed, it is closed.
 */
struct extent {
	u8 *base;
	size_t size; /* that is mapped */
	size_t limit;
	bool is_read_at_random; /* so once it is large, it asks for huge pages */
};

/* Maps at least @size bytes, which can grow to @limit. Returns 0 or -ENOMEM. */
int extent_open(struct extent *extent, size_t size, size_t limit);
void extent_close(struct extent *extent);

#define error_no_space(error, what, ...)                                                         \
	error_set(error, KELP_ERROR_SYSTEM, -ENOMEM, "out of memory or address space for " what, \
		  ##__VA_ARGS__)

int extent_grow(struct extent *extent, size_t size);

/* Makes the first @size bytes usable. Returns 0 or -ENOMEM. */
static inline int extent_reach(struct extent *extent, size_t size)
{
	return likely(size <= extent->size) ? 0 : extent_grow(extent, size);
}
