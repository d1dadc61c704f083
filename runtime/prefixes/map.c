/* The class of longest-prefix maps, with the kernel's rules for updates. */
#include "runtime/prefixes/change.h"
#include "runtime/prefixes/rows.h"
#include "runtime/prefixes/search.h"

static bool is_too_long(const struct trie *trie, const struct prefix *key)
{
	return key->length > 8 * trie->key_bytes;
}

/* No reader may see half of a value, so in a shared map a new element takes the old one's place. */
static void replace(struct trie *trie, struct place *place, u32 id, const void *key,
		    const void *stored)
{
	const struct map *map = &trie->base.map;
	const struct pool *pool = &trie->base.pool;

	if (map->is_shared) {
		trie_change(trie, place, id, pool_add(&trie->base, key, stored, id));
		pool_remove(&trie->base, id);
		return;
	}
	/* The bits past the prefix mean nothing, but the kernel keeps the newest. */
	memmove(pool_element(pool, id)->key, key, map->def->key_size);
	map_note_loss(map, pool_value(pool, id), stored);
	map_store(map, pool_value(pool, id), stored);
}

static int add(struct trie *trie, struct place *place, const void *key, const void *stored)
{
	const bool was_open = nodes_are_open(trie);

	if (trie->base.pool.tally->count == trie->base.map.def->max_entries)
		return -ENOSPC;
	if (nodes_reserve(trie) || (!trie->base.map.is_shared && pool_reserve(&trie->base)))
		return -ENOMEM;
	if (!was_open)
		trie_locate(trie, key, place);
	trie_change(trie, place, NO_ELEMENT, pool_add(&trie->base, key, stored, NO_ELEMENT));
	return 0;
}

static int lpm_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	struct trie *trie = (struct trie *)map;
	struct place place;
	u32 id;
	int err;

	if (is_too_long(trie, key))
		return -EINVAL;
	id = trie_locate(trie, key, &place);
	err = map_flags_allow(flags, id);
	if (err)
		return err;
	if (!id)
		return add(trie, &place, key, stored);
	replace(trie, &place, id, key, stored);
	return 0;
}

static int lpm_remove(struct map *map, const void *key)
{
	struct trie *trie = (struct trie *)map;
	struct place place;
	u32 id;

	if (is_too_long(trie, key))
		return -EINVAL;
	id = trie_locate(trie, key, &place);
	if (!id)
		return -ENOENT;
	trie_change(trie, &place, id, NO_ELEMENT);
	map_note_loss(map, pool_value(&trie->base.pool, id), NULL);
	pool_remove(&trie->base, id);
	return 0;
}

static u64 lpm_footprint(const struct map *map)
{
	return pool_footprint(map) + root_footprint(map) + nodes_footprint(map);
}

static void lpm_release(struct map *map)
{
	struct trie *trie = (struct trie *)map;

	nodes_release(trie);
	pool_release(&trie->base);
}

struct variant {
	struct map_ops ops;
	struct finder_ops finder, without_rows;
};

#define DEFINE_VARIANT(name, size, is_shared)                                                \
	static const struct variant name = {                                                 \
		{ trie_lookup_##name, trie_lookup_##name, lpm_update, lpm_remove, pool_next, \
		  lpm_release, pool_memory },                                                \
		{ trie_find_##name, trie_find_many_##name, NULL },                           \
		{ trie_find_##name, trie_find_each, NULL },                                  \
	};

TRIE_VARIANTS(DEFINE_VARIANT)

static const struct variant *variant_for(const struct trie *trie)
{
	const bool is_shared = trie->base.map.is_shared;

	if (trie->key_bytes == 4)
		return is_shared ? &shared_ipv4 : &ipv4;
	if (trie->key_bytes == 16)
		return is_shared ? &shared_ipv6 : &ipv6;
	return is_shared ? &shared_any : &any;
}

static int lpm_init(struct map *map)
{
	struct trie *trie = (struct trie *)map;
	const struct variant *variant;

	nodes_init(trie);
	variant = variant_for(trie);
	map->ops = &variant->ops;
	if (map->def->key_size <= MAX_KEY_WORDS * sizeof(u32))
		map->finder = CAN_USE_ROWS() ? &variant->finder : &variant->without_rows;
	return pool_init(&trie->base);
}

const struct map_class lpm_class = {
	.size = sizeof(struct trie),
	.footprint = lpm_footprint,
	.init = lpm_init,
	.grows = true,
	.count = pool_count,
	.paid_apart = nodes_footprint,
};
