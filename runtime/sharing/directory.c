#include "runtime/sharing/directory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "runtime/pages.h"

#define for_each_lot(each, commons)                                                             \
	for (struct lot *each = (commons)->lots; each < (commons)->lots + (commons)->lot_count; \
	     each++)                                                                            \
		if (each->users)

struct commons *commons_create(void)
{
	return pages_reserve(sizeof(struct commons));
}

void commons_destroy(struct commons *commons)
{
	if (!commons)
		return;
	for_each_lot(lot, commons) pages_release((void *)(uintptr_t)lot->place, lot->size);
	pages_release(commons, sizeof(*commons));
}

void directory_lock(struct member *member)
{
	if (!member->directory_use++)
		lock_take(member, &member->commons->lock, NULL);
}

void directory_unlock(struct member *member)
{
	if (!--member->directory_use)
		lock_give(&member->commons->lock);
}

/* Free parts of the file are holes, and so read as zeros. A lot that cannot be emptied stays. */
static bool release_memory(const struct member *member, const struct lot *lot)
{
	if (member->fd < 0)
		pages_release((void *)(uintptr_t)lot->place, lot->size);
	return member->fd < 0 || !lot->size ||
	       !fallocate(member->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)lot->place,
			  (off_t)lot->size);
}

void directory_sweep(struct member *member, u32 spared)
{
	struct commons *commons = member->commons;
	u64 closed = 0;

	for (u32 i = 0; i < MAX_SHARING_PROGRAMS; i++)
		if (commons->programs[i] && commons->programs[i] != spared &&
		    !program_is_open(member, commons->programs[i]))
			closed |= BIT(i);
	for_each_lot(lot, commons)
	{
		if (lot->users & ~closed)
			lot->users &= ~closed;
		else if (!LOAD_ONCE(lot->is_pinned) && release_memory(member, lot))
			lot->users = 0;
	}
	for (u32 i = 0; i < MAX_SHARING_PROGRAMS; i++)
		if (closed & BIT(i))
			commons->programs[i] = 0;
}

void directory_give_up(struct member *member, struct lot *lot)
{
	directory_sweep(member, 0);
	STORE_RELEASE(lot->is_pinned, false);
	if (lot->users != member->program_bit || release_memory(member, lot))
		lot->users &= ~member->program_bit;
}

static u64 program_bit(const struct member *member, u32 program)
{
	for (u32 i = 0; i < MAX_SHARING_PROGRAMS; i++)
		if (member->commons->programs[i] == program)
			return BIT(i);
	return 0;
}

/* The sponsor's workers may all have died. Its maps are then still there for its successor. */
int directory_enrol(struct member *member, struct kelp_error *error)
{
	const struct membership *is = &member->is;

	directory_sweep(member, is->sponsor);
	if (is->sponsor && !program_bit(member, is->sponsor))
		return error_set(error, KELP_ERROR_SYSTEM, -EPIPE,
				 "the handle's worker is lost, and its maps have gone");
	member->program_bit = program_bit(member, is->program) ?: program_bit(member, 0);
	if (!member->program_bit)
		return error_limit(error, "at most %d programs can share state",
				   MAX_SHARING_PROGRAMS);
	member->commons->programs[__builtin_ctzll(member->program_bit)] = is->program;
	return 0;
}

struct lot *directory_find(const struct member *member, const char *name, u64 scope)
{
	for_each_lot(lot, member->commons) if (lot->scope == scope &&
					       !strcmp(lot->name, name)) return lot;
	return NULL;
}

static bool has_room(struct commons *commons, u64 size)
{
	for_each_lot(lot, commons) size += lot->size;
	return size <= COMMONS_MAP_BYTES;
}

/* The first gap in the file that holds @size bytes, or 0. */
static u64 find_gap(struct commons *commons, u64 size)
{
	u64 start = COMMONS_HEAD_BYTES;

	for (u64 tried = 0; tried != start;) {
		tried = start;
		for_each_lot(lot, commons) if (lot->place < start + size &&
					       start < lot->place + lot->size) start =
			lot->place + lot->size;
	}
	return start + size <= COMMONS_FILE_BYTES ? start : 0;
}

int directory_add(struct member *member, const struct lot *wanted, struct lot **added,
		  struct kelp_error *error)
{
	struct commons *commons = member->commons;
	struct lot *lot = commons->lots;
	u64 place = 0;

	while (lot < commons->lots + commons->lot_count && lot->users)
		lot++;
	if (lot == commons->lots + MAX_LOTS)
		return error_limit(error, "handles that share state can have at most %d maps",
				   MAX_LOTS);
	if (wanted->size && member->fd >= 0)
		place = find_gap(commons, wanted->size);
	if (!has_room(commons, wanted->size) || (wanted->size && member->fd >= 0 && !place))
		return error_limit(error,
				   "map '%s' has %llu MB when full, which takes the shared maps "
				   "past their limit of %llu MB",
				   wanted->name, (unsigned long long)(wanted->size >> 20),
				   (unsigned long long)(COMMONS_MAP_BYTES >> 20));
	if (wanted->size && member->fd < 0)
		place = (uintptr_t)pages_reserve(wanted->size);
	if (wanted->size && !place)
		return error_no_space(error, "map '%s'", wanted->name);
	*lot = *wanted;
	lot->place = place;
	commons->lot_count = MAX(commons->lot_count, lot_number(member, lot) + 1);
	STORE_RELEASE(lot->users, member->program_bit);
	*added = lot;
	return 0;
}

void *lot_map(const struct member *member, const struct lot *lot, void *over)
{
	void *memory;

	if (member->fd < 0)
		return (void *)(uintptr_t)lot->place;
	memory = mmap(over, lot->size, PROT_READ | PROT_WRITE, MAP_SHARED | (over ? MAP_FIXED : 0),
		      member->fd, (off_t)lot->place);
	return memory == MAP_FAILED ? NULL : memory;
}

void lot_unmap(const struct member *member, void *memory, size_t size)
{
	if (!member->commons || member->fd >= 0)
		pages_release(memory, size);
}

/* Reading a hole would fill it. */
void lot_warm(const struct member *member, const struct lot *lot, const u8 *memory)
{
	const off_t start = (off_t)lot->place, end = start + (off_t)lot->size;

	for (off_t at = start, hole; member->fd >= 0 && at < end; at = hole) {
		at = lseek(member->fd, at, SEEK_DATA);
		hole = at < 0 || at >= end ? -1 : lseek(member->fd, at, SEEK_HOLE);
		if (hole < 0)
			return;
		for (; at < MIN(hole, end); at += getpagesize())
			(void)*(const volatile u8 *)(memory + (at - start));
	}
}
