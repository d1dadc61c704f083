#include "api/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "api/turn.h"
#include "sandbox/host/mapping.h"

/* A block is the handle's own unless it is @registered. Both are NULL for one that is free. */
static u32 find_block(const struct kelp *kelp, const void *own, const void *registered)
{
	u32 index = 0;

	while (index < KELP_MAX_ALLOCS &&
	       (kelp->registered[index] != registered ||
		(!registered && kelp->sandbox.blocks[index].bytes != own)))
		index++;
	return index;
}

/* Returns the index of a free block, with the engine ready to be told of it. */
static int make_room(struct kelp *kelp, size_t size)
{
	const u32 index = find_block(kelp, NULL, NULL);
	const int err = handle_check(kelp);

	if (err)
		return err;
	if (index == KELP_MAX_ALLOCS || !size || size > KELP_MAX_ALLOC_SIZE)
		return error_limit(
			&kelp->error,
			"a handle has up to %u blocks of packet memory, of 1 byte to %u MB",
			KELP_MAX_ALLOCS, KELP_MAX_ALLOC_SIZE >> 20);
	batches_settle(kelp);
	return handle_check(kelp) ?: (int)index;
}

static int allocate(struct kelp *kelp, u32 index, size_t size)
{
	void *bytes;

	if (kelp->is_sandboxed)
		return sandbox_attach(&kelp->sandbox, index, size, kelp->sandbox.crossing.writes);
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return error_no_memory(&kelp->error);
	kelp->sandbox.blocks[index] = (struct shared_block){ bytes, size };
	return 0;
}

void *kelp_alloc(struct kelp *kelp, size_t size)
{
	TURN(turn, kelp, false);
	const int index = turn.is_refused ? -EBUSY : make_room(kelp, size);

	return index < 0 || allocate(kelp, index, size) ? NULL : kelp->sandbox.blocks[index].bytes;
}

void kelp_free(struct kelp *kelp, void *memory)
{
	TURN(turn, kelp, false);
	const u32 index = turn.is_refused ? KELP_MAX_ALLOCS : find_block(kelp, memory, NULL);

	if (!memory || index == KELP_MAX_ALLOCS)
		return;
	batches_settle(kelp);
	block_unmap(&kelp->sandbox.blocks[index]);
	if (kelp->is_sandboxed)
		sandbox_detach(&kelp->sandbox, index);
}

/* Nothing can keep a worker to part of a file, so the host must mean all that it lets one write. */
static int check_access(const struct mapping *mapping, enum kelp_access access,
			struct kelp_error *error)
{
	if (access == KELP_READ_ONLY)
		return 0;
	if (access != KELP_READ_WRITE)
		return error_input(error,
				   "the access is one that kelp " KELP_VERSION " does not know");
	if (!mapping->is_writable)
		return error_input(error, "the memory is mapped for reading only");
	if (!mapping->is_whole_file)
		return error_input(error, "a worker could write all of this memory's file: give "
					  "the packets a file of their own, and register it whole");
	return 0;
}

/* A program that writes gets copies of what it may only read, so its worker is shown nothing. */
static int show_to_worker(struct kelp *kelp, u32 index, const struct mapping *mapping, int fd,
			  enum kelp_access access)
{
	const bool writes = kelp->sandbox.crossing.writes;
	int copy, err;

	if (!kelp->is_sandboxed || (writes && access == KELP_READ_ONLY))
		return 0;
	copy = mapping_reopen(fd, writes, &kelp->error);
	if (copy < 0)
		return copy;
	err = sandbox_show(&kelp->sandbox, index, mapping->pages, copy, mapping->offset, writes);
	close(copy);
	return err;
}

int kelp_register(struct kelp *kelp, void *memory, size_t size, int fd, enum kelp_access access)
{
	TAKE_TURN(kelp);
	struct kelp_error *error = &kelp->error;
	struct mapping mapping;
	int index = make_room(kelp, size), err;

	if (index < 0)
		return index;
	if (memory && find_block(kelp, NULL, memory) < KELP_MAX_ALLOCS)
		return error_set(error, KELP_ERROR_INPUT, -EEXIST,
				 "the memory is registered already");
	err = mapping_find(&mapping, (struct span){ memory, size }, fd, error) ?:
		      check_access(&mapping, access, error);
	/* Its pages may come to more. */
	index = err ?: make_room(kelp, mapping.pages.size);
	err = index < 0 ? index : show_to_worker(kelp, index, &mapping, fd, access);
	if (!err)
		kelp->registered[index] = memory;
	return err;
}

int kelp_unregister(struct kelp *kelp, void *memory)
{
	TAKE_TURN(kelp);
	const u32 index = find_block(kelp, NULL, memory);

	if (!memory || index == KELP_MAX_ALLOCS)
		return handle_check(kelp) ?:
					    error_set(&kelp->error, KELP_ERROR_INPUT, -ENOENT,
						      "no memory has been registered at that address");
	batches_settle(kelp);
	kelp->registered[index] = NULL;
	if (kelp->sandbox.blocks[index].bytes)
		sandbox_detach(&kelp->sandbox, index);
	return handle_check(kelp);
}

void memory_release(struct kelp *kelp)
{
	for (u32 i = 0; i < BLOCK_COUNT; i++)
		if (i == SPILL_BLOCK || !kelp->registered[i])
			block_unmap(&kelp->sandbox.blocks[i]);
}
