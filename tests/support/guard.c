#include "tests/support/guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/test.h"

u8 *guarded_copy(const void *bytes, size_t size, enum guard_side side)
{
	size_t page = getpagesize(), usable = ALIGN_UP(size, page);
	u8 *start = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(start != MAP_FAILED);
	start += page;
	assert_true(!usable || !mprotect(start, usable, PROT_READ | PROT_WRITE));
	if (side == GUARD_AFTER)
		start += usable - size;
	return size ? memcpy(start, bytes, size) : start;
}

void guarded_free(u8 *copy, size_t size)
{
	size_t page = getpagesize();

	munmap(copy - (uintptr_t)copy % page - page, ALIGN_UP(size, page) + 2 * page);
}
