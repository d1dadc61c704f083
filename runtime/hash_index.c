#include "runtime/hash_index.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/pages.h"

/* A second probe is a mispredicted branch, so an index that fits in the cache is kept sparser. */
enum { FIRST_BUCKETS = 16, CACHED_BUCKETS = 1 << 15, CACHED_SPARSENESS = 16, SPARSENESS = 2 };

static int allocate(struct hash_index *index, size_t size)
{
	const size_t bytes = size * sizeof(struct bucket);

	*index = (struct hash_index){ bytes < HUGE_PAGE ? calloc(1, bytes) :
							  pages_reserve_huge(bytes),
				      size - 1 };
	return index->buckets ? 0 : -ENOMEM;
}

int index_init(struct hash_index *index)
{
	return allocate(index, FIRST_BUCKETS);
}

void index_release(struct hash_index *index)
{
	const size_t bytes = ((size_t)index->mask + 1) * sizeof(struct bucket);

	if (bytes < HUGE_PAGE)
		free(index->buckets);
	else
		pages_release(index->buckets, bytes);
}

int index_reserve(struct hash_index *index, u32 count)
{
	const size_t size = (size_t)index->mask + 1;
	struct hash_index grown;

	if (count < (size < CACHED_BUCKETS ? size / CACHED_SPARSENESS : size / SPARSENESS))
		return 0;
	if (allocate(&grown, 2 * size))
		return -ENOMEM;
	for (size_t i = 0; i < size; i++)
		if (index->buckets[i].id)
			index_put(&grown, index->buckets[i]);
	index_release(index);
	*index = grown;
	return 0;
}

u64 index_footprint(u64 count)
{
	return sizeof(struct bucket) *
	       MAX(count * 2 * SPARSENESS, MIN(count * 2 * CACHED_SPARSENESS, CACHED_BUCKETS));
}

u64 index_fixed_size(u64 count)
{
	const u64 least = MAX(count * 3, MIN(count * CACHED_SPARSENESS, CACHED_BUCKETS));

	return BIT(64 - __builtin_clzll(least - 1));
}

/* Later buckets close the gap, unless that would put them before their hash. So no tombstones. */
static inline __attribute__((always_inline)) void
close_gap(struct hash_index *index, struct bucket entry, struct ledger *ledger)
{
	struct bucket *buckets = index->buckets;
	const u32 mask = index->mask;
	u32 gap = entry.hash & mask;

	while (buckets[gap].id != entry.id || buckets[gap].hash != entry.hash)
		gap = (gap + 1) & mask;
	for (u32 at = (gap + 1) & mask; buckets[at].id; at = (at + 1) & mask) {
		if (((at - buckets[at].hash) & mask) < ((at - gap) & mask))
			continue;
		bucket_write(&buckets[gap], buckets[at], ledger);
		ledger_note_move(ledger);
		gap = at;
	}
	bucket_write(&buckets[gap], (struct bucket){ 0 }, ledger);
}

void index_remove(struct hash_index *index, struct bucket entry)
{
	close_gap(index, entry, NULL);
}

void index_remove_shared(struct hash_index *index, struct bucket entry, struct ledger *ledger)
{
	close_gap(index, entry, ledger);
}
