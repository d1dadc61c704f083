/*
 * Bloom filters, sized as in Linux. They have no keys: an update adds a value, and a lookup takes
 * the value to test. Their hash has a fixed seed, since false positives are seen by the program.
 */
#include "runtime/maps/impl.h"

enum { USUAL_HASHES = 5, BITS_PER_WORD = 64 };

static u32 hash_count(const struct map *map)
{
	return map->def->extra ?: USUAL_HASHES;
}

/* Entries times hashes, over the logarithm of 2. */
static u64 bit_count(const struct map *map)
{
	const u64 bits = (u64)map->def->max_entries * hash_count(map) / 5 * 7;

	return bits > BIT(31) ? BIT(32) : BIT(log2_up((u32)MAX(bits, BITS_PER_WORD)));
}

/* A word after the bits says whether any is set. */
static u64 bloom_footprint(const struct map *map)
{
	return bit_count(map) / 8 + sizeof(u64);
}

struct bloom {
	struct map map;
	u64 *words;
	u32 mask;
};

/* Says whether all of the @value's bits were set, and if it @adds sets them. */
static bool visit(const struct map *map, const void *value, bool adds)
{
	const struct bloom *bloom = (const struct bloom *)map;
	u64 state = hash_bytes(0, value, map->stored_size);
	bool is_there = true;

	for (u32 i = 0; i < hash_count(map); i++) {
		const u32 bit = hash_finish(state = hash_stir(state + 1)) & bloom->mask;
		u64 *word = &bloom->words[bit / BITS_PER_WORD];
		const u64 bits = LOAD_ONCE(*word), mask = BIT(bit % BITS_PER_WORD);

		is_there &= !!(bits & mask);
		if (adds && !map->is_shared)
			*word = bits | mask;
		else if (adds && !(bits & mask))
			__sync_fetch_and_or(word, mask);
	}
	return is_there;
}

int bloom_test(const struct map *map, const void *value)
{
	return visit(map, value, false) ? 0 : -ENOENT;
}

static u64 *filled_word(const struct map *map)
{
	const struct bloom *bloom = (const struct bloom *)map;

	return &bloom->words[bloom->mask / BITS_PER_WORD + 1];
}

bool bloom_is_filled(const struct map *map)
{
	return LOAD_ONCE(*filled_word(map));
}

u64 *bloom_words(const struct map *map, size_t *count)
{
	*count = bloom_footprint(map) / sizeof(u64);
	return ((const struct bloom *)map)->words;
}

static int bloom_add(struct map *map, const void *key UNUSED, const void *value, u64 flags)
{
	if (flags != BPF_ANY)
		return -EINVAL;
	if (!bloom_is_filled(map))
		STORE_ONCE(*filled_word(map), true);
	visit(map, value, true);
	return 0;
}

static int bloom_remove(struct map *map UNUSED, const void *key UNUSED)
{
	return -EOPNOTSUPP;
}

static void bloom_release(struct map *map)
{
	map_release_pages(map, ((struct bloom *)map)->words, bloom_footprint(map));
}

static int bloom_init(struct map *map)
{
	static const struct map_ops ops = { .update = bloom_add,
					    .remove = bloom_remove,
					    .release = bloom_release };
	struct bloom *bloom = (struct bloom *)map;

	map->ops = &ops;
	bloom->mask = (u32)(bit_count(map) - 1);
	bloom->words = map_reserve_pages(map, bloom_footprint(map));
	return bloom->words ? 0 : -ENOMEM;
}

const struct map_class bloom_class = { .size = sizeof(struct bloom),
				       .footprint = bloom_footprint,
				       .init = bloom_init,
				       .has_no_structure = true };
