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

/* The word at @at of a key that is padded with zeros. */
SPECIALISED u64 hash_word(const u8 *key, u32 size, u32 at)
{
	u32 word = 0;

	if (at + HASH_WORD <= size)
		return load_u32(key + at);
	for (u32 i = size; i > at; i--)
		word = word << 8 | key[i - 1];
	return word;
}

/*
 * Pair-multiply (Thorup, "High speed hashing for integers and strings"): the products
 * do not wait for each other. The sum is stirred whenever the secret starts again.
 */
SPECIALISED u32 hash_key(const u64 *secret, const u8 *key, u32 size)
{
	u64 sum = 0;

#pragma GCC unroll 5
	for (u32 at = 0; at < size; at += 2 * HASH_WORD) {
		const u32 i = at / HASH_WORD % SECRET_WORDS;

		if (at && !i)
			sum = hash_stir(sum);
		sum += (hash_word(key, size, at) + secret[i]) *
		       (hash_word(key, size, at + HASH_WORD) + secret[i + 1]);
	}
	return hash_finish(sum);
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

		if (!bucket->id ||
		    (bucket->hash == code &&
		     keys_equal(pool_element(&hash->base.pool, bucket->id)->key, key, size)))
			return (struct probe){ bucket, code };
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
	const u32 id = hash->probe(hash, key).bucket->id;

	if (!id)
		return NULL;
	if (hash->evicts)
		*pool_element(&hash->base.pool, id) = USED_ELEMENT;
	return pool_value(&hash->base.pool, id);
}

const struct hash *map_as_hash(const struct map *map)
{
	return map->ops->lookup == hash_lookup ? (const struct hash *)map : NULL;
}

void hash_prefetch_buckets(const struct hash *hash, const u32 *codes, u32 count)
{
	for (u32 i = 0; i < count; i++)
		__builtin_prefetch(index_bucket(&hash->index, codes[i]));
}

/* Without a branch, which would be mispredicted: a key is nearly always in one of two buckets. */
void hash_prefetch_elements(const struct hash *hash, const u32 *codes, u32 count)
{
	const struct pool *pool = &hash->base.pool;

	for (u32 i = 0; i < count; i++) {
		const bool is_displaced = index_bucket(&hash->index, codes[i])->hash != codes[i];
		const struct bucket *bucket = index_bucket(&hash->index, codes[i] + is_displaced);
		const u32 id = bucket->id & -(u32)(bucket->hash == codes[i]);

		__builtin_prefetch(pool_element(pool, id));
		__builtin_prefetch(pool_value(pool, id) + sizeof(u64));
	}
}

static void *hash_find(struct map *map, const void *key)
{
	const struct hash *hash = (struct hash *)map;
	const u32 id = hash->probe(hash, key).bucket->id;

	return id ? pool_value(&hash->base.pool, id) : NULL;
}

static int hash_remove(struct map *map, const void *key)
{
	struct hash *hash = (struct hash *)map;
	const struct bucket entry = *hash->probe(hash, key).bucket;

	if (!entry.id)
		return -ENOENT;
	map_note_loss(map, pool_value(&hash->base.pool, entry.id), NULL);
	pool_remove(&hash->base.pool, entry.id);
	index_remove(&hash->index, entry);
	return 0;
}

static void evict(struct hash *hash)
{
	struct map *map = &hash->base.map;
	const struct pool *pool = &hash->base.pool;
	struct element *element;

	for (;;) {
		hash->hand = hash->hand + 1 < pool->end ? hash->hand + 1 : 1;
		element = pool_element(pool, hash->hand);
		if (element->is_live && !element->link)
			break;
		if (element->is_live)
			element->link = false;
	}
	hash_remove(map, element->key);
	MAP_COUNT(map, evictions);
}

/*
 * As in the kernel, a pointer to the old value keeps showing the old value,
 * except in a per-CPU map and under a lock. Once a program has walked the map
 * its elements stay put too, or a walk could meet one twice.
 */
static void replace(struct hash *hash, struct bucket *bucket, const void *stored, u64 flags)
{
	const struct map *map = &hash->base.map;
	struct pool *pool = &hash->base.pool;
	const u32 old = bucket->id;

	map_note_loss(map, pool_value(pool, old), stored);
	if (map->is_walked || (flags & BPF_F_LOCK) || map_has(map, MAP_PER_CPU)) {
		map_store(map, pool_value(pool, old), stored);
	} else {
		bucket->id = pool_add(&hash->base, pool_element(pool, old)->key, stored);
		pool_remove(pool, old);
	}
	pool_element(pool, bucket->id)->link = true;
}

static int insert(struct hash *hash, u32 code, const void *key, const void *stored)
{
	if (hash->base.pool.count == hash->base.map.def->max_entries) {
		if (!hash->evicts)
			return -E2BIG;
		evict(hash);
	} else if (pool_reserve(&hash->base) ||
		   index_reserve(&hash->index, hash->base.pool.count)) {
		return -ENOMEM;
	}
	index_put(&hash->index, (struct bucket){ code, pool_add(&hash->base, key, stored) });
	return 0;
}

static int hash_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	struct hash *hash = (struct hash *)map;
	const struct probe probe = hash->probe(hash, key);
	const int err = map_flags_allow(flags, probe.bucket->id);

	if (err)
		return err;
	if (!probe.bucket->id)
		return insert(hash, probe.hash, key, stored);
	replace(hash, probe.bucket, stored, flags);
	return 0;
}

static void hash_release(struct map *map)
{
	struct hash *hash = (struct hash *)map;

	index_release(&hash->index);
	pool_release(&hash->base);
}

static u64 hash_footprint(const struct map *map)
{
	return pool_footprint(map) + index_footprint(map->def->max_entries);
}

#define HASH_OPS(lookup) \
	{ lookup, hash_find, hash_update, hash_remove, pool_next, hash_release, pool_memory }

static int hash_init(struct map *map)
{
	static const struct map_ops plain = HASH_OPS(hash_lookup);
	static const struct map_ops of_maps = HASH_OPS(map_lookup_inner);
	struct hash *hash = (struct hash *)map;

	map->ops = map_def_holds_maps(map->def) ? &of_maps : &plain;
	switch (map->def->key_size) {
		COMMON_SIZES(AS_CASE)
	default:
		hash->probe = probe_any;
	}
	hash->evicts = map_has(map, MAP_EVICTS);
	return index_init(&hash->index) ?: pool_init(&hash->base);
}

const struct map_class hash_class = { sizeof(struct hash), hash_footprint, hash_init,
				      .grows = true };
