#include "runtime/maps/id_set.h"

static size_t level_words(u32 last, int level)
{
	return ((u64)last >> 6 * (level + 1)) + 1;
}

size_t id_set_size(u32 last)
{
	size_t words = 0;

	for (int level = 0; level < ID_SET_LEVELS; level++)
		words += level_words(last, level);
	return words * sizeof(u64);
}

/* The top comes first, so that a small set keeps to one page. */
void id_set_init(struct id_set *set, u32 last, void *memory)
{
	u64 *words = memory;

	for (int level = ID_SET_LEVELS; level--; words += level_words(last, level))
		set->levels[level] = words;
}

/* A word that has been emptied under the descent sends it up again, to go on from there. */
u32 id_set_next(const struct id_set *set, u32 id)
{
	u64 wanted = ~1ULL << id % 64;

	for (int level = 0; level < ID_SET_LEVELS;) {
		const u64 later = LOAD_ACQUIRE(set->levels[level][id / 64]) & wanted;

		if (!later) {
			level++;
			id /= 64;
			wanted = ~1ULL << id % 64;
			continue;
		}
		id = id / 64 * 64 + __builtin_ctzll(later);
		if (!level--)
			return id;
		id *= 64;
		wanted = ~0ULL;
	}
	return 0;
}
