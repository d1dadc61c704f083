#include "runtime/maps/hash.h"

/* All of a key of at most 8 bytes, as one number. */
SPECIALISED u64 load_short(const u8 *key, u32 size)
{
	if (size == 8)
		return load_u64(key);
	if (size >= 4)
		return load_u32(key) | (size > 4 ? (u64)load_u32(key + size - 4) << 32 : 0);
	return key[0] | key[size / 2] << 8 | key[size - 1] << 16;
}

SPECIALISED bool keys_equal(const u8 *a, const u8 *b, u32 size)
{
	u64 difference = 0;

	for (; size > 8; a += 8, b += 8, size -= 8)
		difference |= load_u64(a) ^ load_u64(b);
	return !(difference | (load_short(a, size) ^ load_short(b, size)));
}

SPECIALISED struct probe probe_sized(const struct hash *hash, const void *key, u32 size)
{
	const u32 code = hash_key(hash->base.map.instance->secret, key, size);

	for (u32 i = code;; i++) {
		struct bucket *bucket = index_bucket(&hash->index, i);
		const struct bucket entry = bucket_read(bucket);

		if (!entry.id ||
		    (entry.hash == code &&
		     keys_equal(pool_element(&hash->base.pool, entry.id)->key, key, size)))
			return (struct probe){ bucket, { code, entry.id } };
	}
}

#define DEFINE_PROBE(name, size)                                                   \
	static struct probe probe_##name(const struct hash *hash, const void *key) \
	{                                                                          \
		return probe_sized(hash, key, size);                               \
	}

/* Addresses, pairs of them and flow tuples, for both IP versions. */
#define COMMON_SIZES(SIZE) \
	SIZE(4) SIZE(6) SIZE(8) SIZE(12) SIZE(16) SIZE(20) SIZE(32) SIZE(36) SIZE(40)
#define AS_PROBE(size) DEFINE_PROBE(size, size)
#define AS_CASE(size)                       \
	case size:                          \
		hash->probe = probe_##size; \
		break;

COMMON_SIZES(AS_PROBE)
DEFINE_PROBE(any, hash->base.map.def->key_size)

static void *hash_lookup(struct map *map, const void *key)
{
	const struct hash *hash = (struct hash *)map;
	const u32 id = hash->probe(hash, key).entry.id;

	if (!id)
		return NULL;
	if (hash->evicts)
		pool_element(&hash->base.pool, id)->state = ELEMENT_IS_USED;
	return pool_value(&hash->base.pool, id);
}

/* It starts again only if a writer has got on, so it never waits for one. */
static u32 search_shared(const struct hash *hash, const void *key)
{
	const u64 *moves = &hash->base.map.ledger->moves;

	for (;;) {
		const u64 seen = LOAD_ACQUIRE(*moves);
		const u32 id = hash->probe(hash, key).entry.id;

		if (id || count_is_still(moves, seen))
			return id;
	}
}

static void *find_shared(struct map *map, const void *key)
{
	const struct hash *hash = (struct hash *)map;
	const u32 id = search_shared(hash, key);

	return id ? pool_value(&hash->base.pool, id) : NULL;
}

void hash_note_shared_use(struct element *element)
{
	if (LOAD_ONCE(element->state) == ELEMENT_IS_LIVE)
		__sync_bool_compare_and_swap(&element->state, ELEMENT_IS_LIVE, ELEMENT_IS_USED);
}

static void *lookup_shared(struct map *map, const void *key)
{
	const struct hash *hash = (struct hash *)map;
	const u32 id = search_shared(hash, key);

	if (!id)
		return NULL;
	if (hash->evicts)
		hash_note_shared_use(pool_element(&hash->base.pool, id));
	return pool_value(&hash->base.pool, id);
}

const struct hash *map_as_hash(const struct map *map)
{
	return map->ops->lookup == hash_lookup || map->ops->lookup == lookup_shared ?
		       (const struct hash *)map :
		       NULL;
}

u32 hash_find_id(void *map, const u32 *key)
{
	const struct hash *hash = map;

	return hash->base.map.is_shared ? search_shared(hash, key) :
					  hash->probe(hash, key).entry.id;
}

static void *hash_find(struct map *map, const void *key)
{
	const struct hash *hash = (struct hash *)map;
	const u32 id = hash->probe(hash, key).entry.id;

	return id ? pool_value(&hash->base.pool, id) : NULL;
}

SPECIALISED int remove_key(struct hash *hash, const void *key, struct ledger *ledger)
{
	const struct bucket entry = hash->probe(hash, key).entry;

	if (!entry.id)
		return -ENOENT;
	map_note_loss(&hash->base.map, pool_value(&hash->base.pool, entry.id), NULL);
	if (ledger)
		index_remove_shared(&hash->index, entry, ledger);
	else
		index_remove(&hash->index, entry);
	pool_remove(&hash->base, entry.id);
	return 0;
}

/* Few of a shared pool's elements may be live. */
SPECIALISED u32 place_after(const struct pool *pool, u32 place, struct ledger *ledger)
{
	if (ledger)
		return id_set_next(&pool->live, place) ?: id_set_next(&pool->live, 0);
	return place + 1 < pool->tally->end ? place + 1 : 1;
}

/* The hand is on the place that it looked at last. Other CPUs cannot keep it going for ever. */
SPECIALISED void evict(struct hash *hash, struct ledger *ledger)
{
	const struct pool *pool = &hash->base.pool;
	struct pool_tally *tally = pool->tally;
	struct element *element;

	for (u32 spared = 0;;) {
		u32 state;

		tally->hand = place_after(pool, tally->hand, ledger);
		element = pool_element(pool, ledger ? pool_holder(pool, tally->hand) : tally->hand);
		state = LOAD_ONCE(element->state);
		if (state == ELEMENT_IS_LIVE || (ledger && spared++ == tally->count))
			break;
		if (state == ELEMENT_IS_USED)
			STORE_ONCE(element->state, ELEMENT_IS_LIVE);
	}
	remove_key(hash, element->key, ledger);
	MAP_COUNT(&hash->base.map, evictions);
}

/*
 * As in the kernel, a pointer to the old value keeps showing the old value, except in a per-CPU
 * map and under a lock. Once a program has walked a map that is its own, the elements stay put
 * too, or a walk could meet one twice.
 */
SPECIALISED void replace(struct hash *hash, struct probe probe, const void *stored, u64 flags,
			 struct ledger *ledger)
{
	const struct map *map = &hash->base.map;
	struct pool *pool = &hash->base.pool;
	const u32 old = probe.entry.id;

	map_note_loss(map, pool_value(pool, old), stored);
	if ((map->is_walked && !ledger) || (flags & BPF_F_LOCK) || map_has(map, MAP_PER_CPU)) {
		map_store(map, pool_value(pool, old), stored);
	} else {
		probe.entry.id = pool_add(&hash->base, pool_element(pool, old)->key, stored, old);
		bucket_write(probe.bucket, probe.entry, ledger);
		pool_remove(&hash->base, old);
	}
	if (hash->evicts)
		STORE_ONCE(pool_element(pool, probe.entry.id)->state, ELEMENT_IS_USED);
}

SPECIALISED int insert(struct hash *hash, u32 code, const void *key, const void *stored,
		       struct ledger *ledger)
{
	const u32 count = hash->base.pool.tally->count;
	struct bucket entry = { .hash = code };

	if (count == hash->base.map.def->max_entries) {
		if (!hash->evicts)
			return -E2BIG;
		evict(hash, ledger);
	} else if (!ledger && (pool_reserve(&hash->base) || index_reserve(&hash->index, count))) {
		return -ENOMEM;
	}
	entry.id = pool_add(&hash->base, key, stored, NO_ELEMENT);
	bucket_write(index_vacancy(&hash->index, code), entry, ledger);
	return 0;
}

SPECIALISED int update_key(struct hash *hash, const void *key, const void *stored, u64 flags,
			   struct ledger *ledger)
{
	const struct probe probe = hash->probe(hash, key);
	const int err = map_flags_allow(flags, probe.entry.id);

	if (err)
		return err;
	if (!probe.entry.id)
		return insert(hash, probe.entry.hash, key, stored, ledger);
	replace(hash, probe, stored, flags, ledger);
	return 0;
}

static int hash_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	return update_key((struct hash *)map, key, stored, flags, NULL);
}

static int update_shared(struct map *map, const void *key, const void *stored, u64 flags)
{
	return update_key((struct hash *)map, key, stored, flags, map->ledger);
}

static int hash_remove(struct map *map, const void *key)
{
	return remove_key((struct hash *)map, key, NULL);
}

static int remove_shared(struct map *map, const void *key)
{
	return remove_key((struct hash *)map, key, map->ledger);
}

static void hash_release(struct map *map)
{
	struct hash *hash = (struct hash *)map;

	if (!map->is_shared)
		index_release(&hash->index);
	pool_release(&hash->base);
}

static u64 hash_footprint(const struct map *map)
{
	const u32 entries = map->def->max_entries;

	return pool_footprint(map) + (map->is_shared ?
					      index_fixed_size(entries) * sizeof(struct bucket) :
					      index_footprint(entries));
}

#define HASH_OPS(lookup) \
	{ lookup, hash_find, hash_update, hash_remove, pool_next, hash_release, pool_memory }
#define SHARED_OPS(lookup) \
	{ lookup, find_shared, update_shared, remove_shared, pool_next, hash_release, pool_memory }

static int open_index(struct hash *hash)
{
	const struct map *map = &hash->base.map;
	const u64 size = index_fixed_size(map->def->max_entries);

	if (!map->is_shared)
		return index_init(&hash->index);
	hash->index = (struct hash_index){ share_take(map->share, size * sizeof(struct bucket)),
					   (u32)(size - 1) };
	return 0;
}

static int hash_init(struct map *map)
{
	static const struct map_ops ops[2][2] = {
		{ HASH_OPS(hash_lookup), HASH_OPS(map_lookup_inner) },
		{ SHARED_OPS(lookup_shared), SHARED_OPS(map_lookup_inner) },
	};
	struct hash *hash = (struct hash *)map;

	map->ops = &ops[map->is_shared][map_def_holds_maps(map->def)];
	switch (map->def->key_size) {
		COMMON_SIZES(AS_CASE)
	default:
		hash->probe = probe_any;
	}
	map->finder = map_as_hash(map) ? hash_finder(map->def->key_size) : NULL;
	hash->evicts = map_has(map, MAP_EVICTS);
	return open_index(hash) ?: pool_init(&hash->base);
}

const struct map_class hash_class = { sizeof(struct hash), hash_footprint, hash_init, .grows = true,
				      .count = pool_count };
