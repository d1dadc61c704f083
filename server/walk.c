/* The key that follows a key. Each step is quick if it goes on from the last one. */
#include "server/maps.h"

static bool is_trie(const struct served_map *map)
{
	return kind_of_map(map)->storage == STORAGE_TRIE;
}

void walk_forget(struct served_map *map)
{
	free(map->walk.keys);
	map->walk = (struct walk){ 0 };
}

static int next_index(const struct served_map *map, const void *key, void *next)
{
	const u32 count = shape_of_map(map)->max_entries;
	u32 index = count;

	if (key)
		memcpy(&index, key, sizeof(index));
	if (index == count - 1)
		return -ENOENT;
	index = index < count ? index + 1 : 0;
	memcpy(next, &index, sizeof(index));
	return 0;
}

/* Linux walks a trie in postorder: the branch of 0, that of 1, and then their prefix. */
static int in_postorder(const void *left, const void *right)
{
	const u8 *a = left, *b = right;
	u32 a_bits, b_bits, common;
	int order;

	memcpy(&a_bits, a, sizeof(a_bits));
	memcpy(&b_bits, b, sizeof(b_bits));
	common = MIN(a_bits, b_bits);
	a += sizeof(u32);
	b += sizeof(u32);
	order = memcmp(a, b, common / 8);
	if (!order && common % 8)
		order = ORDER(a[common / 8] >> (8 - common % 8), b[common / 8] >> (8 - common % 8));
	return order ?: ORDER(b_bits, a_bits);
}

static bool is_prefix(const struct served_map *map, const void *key)
{
	u32 bits;

	memcpy(&bits, key, sizeof(bits));
	return bits <= 8 * (shape_of_map(map)->key_size - sizeof(bits));
}

static int gather_prefixes(struct server *server, struct served_map *map,
			   struct kelp_elements *elements)
{
	struct walk *walk = &map->walk;
	const size_t size = elements->key_size;
	u64 cursor = 0;
	int err = 0;

	while (!err && elements->count && walk->count <= shape_of_map(map)->max_entries) {
		u8 *keys = reallocarray(walk->keys, walk->count + elements->count, size);

		if (!keys)
			return -ENOMEM;
		walk->keys = keys;
		err = store_read(server, map, &cursor, elements);
		for (size_t i = 0; i < elements->count; i++)
			if (is_prefix(map, (u8 *)elements->keys + i * size))
				memcpy(keys + walk->count++ * size, (u8 *)elements->keys + i * size,
				       size);
	}
	if (walk->keys)
		qsort(walk->keys, walk->count, size, in_postorder);
	return err;
}

/* NULL unless the trie has just this prefix. */
static u8 *find_prefix(const struct served_map *map, const void *key)
{
	return key && map->walk.keys && is_prefix(map, key) ?
		       bsearch(key, map->walk.keys, map->walk.count, shape_of_map(map)->key_size,
			       in_postorder) :
		       NULL;
}

static const u8 *end_of_prefixes(const struct served_map *map)
{
	return map->walk.keys + (size_t)map->walk.count * shape_of_map(map)->key_size;
}

void walk_note_change(struct served_map *map, const struct kelp_elements *stored)
{
	if (!is_trie(map))
		return;
	for (size_t i = 0; stored && i < stored->count; i++)
		if (!find_prefix(map, (const u8 *)stored->keys + i * stored->key_size))
			stored = NULL;
	if (!stored)
		walk_forget(map);
}

void walk_note_deletion(struct served_map *map, const void *key)
{
	const size_t size = shape_of_map(map)->key_size;
	u8 *found = is_trie(map) ? find_prefix(map, key) : NULL;

	if (!found)
		return;
	memmove(found, found + size, (size_t)(end_of_prefixes(map) - found) - size);
	map->walk.count--;
}

static int next_prefix(struct server *server, struct served_map *map, const void *key, void *next)
{
	const size_t size = shape_of_map(map)->key_size;
	struct kelp_elements elements;
	const u8 *found;
	int err = 0;

	if (!map->walk.keys) {
		if (!elements_create(server, map, shape_of_map(map)->max_entries, &elements))
			return -ENOMEM;
		err = gather_prefixes(server, map, &elements);
		elements_release(&elements);
	}
	if (err) {
		walk_forget(map);
		return err;
	}
	found = find_prefix(map, key);
	found = found ? found + size : map->walk.keys;
	if (found == end_of_prefixes(map))
		return -ENOENT;
	memcpy(next, found, size);
	return 0;
}

/* Leaves the @cursor after @key, or at the start if the map lacks it. */
static int seek(struct server *server, struct served_map *map, const void *key, u64 *cursor)
{
	struct kelp_elements lot;
	int err;

	if (!elements_create(server, map, shape_of_map(map)->max_entries, &lot))
		return -ENOMEM;
	err = store_lookup(server, map, key, lot.values);
	for (size_t at = lot.count; !err && lot.count && at == lot.count;) {
		const u64 start = *cursor;

		err = store_read(server, map, cursor, &lot);
		for (at = 0; at < lot.count &&
			     memcmp((u8 *)lot.keys + at * lot.key_size, key, lot.key_size) != 0;)
			at++;
		if (at == lot.count)
			continue;
		*cursor = start;
		lot.count = at + 1;
		err = store_read(server, map, cursor, &lot);
	}
	elements_release(&lot);
	return err == -ENOENT ? 0 : err;
}

static int remember(struct walk *walk, size_t size, const void *key, const void *next)
{
	walk->keys = walk->keys ?: calloc(2, MAX(size, 1));
	if (!walk->keys)
		return -ENOMEM;
	memcpy(walk->keys, key ?: next, size);
	memcpy(walk->keys + size, next, size);
	return 0;
}

/* Unlike in Linux, a walk goes on from either of its last two keys even after its deletion. */
static int next_hashed(struct server *server, struct served_map *map, const void *key, void *next)
{
	const size_t size = shape_of_map(map)->key_size;
	struct walk *walk = &map->walk;
	struct kelp_elements one;
	u64 start = 0, cursor;
	int err = 0;

	if (key && walk->keys && !memcmp(walk->keys + size, key, size))
		start = walk->cursors[1];
	else if (key && walk->keys && !memcmp(walk->keys, key, size))
		start = walk->cursors[0];
	else if (key)
		err = seek(server, map, key, &start);
	if (err || !elements_create(server, map, 1, &one))
		return err ?: -ENOMEM;
	cursor = start;
	err = store_read(server, map, &cursor, &one);
	if (!err)
		err = one.count ? remember(walk, size, key, one.keys) : -ENOENT;
	if (!err) {
		memcpy(next, one.keys, size);
		walk->cursors[0] = start;
		walk->cursors[1] = cursor;
	}
	elements_release(&one);
	return err;
}

int walk_next(struct server *server, struct served_map *map, const void *key, void *next)
{
	switch (map_is_indexed(map) ? STORAGE_ARRAY : kind_of_map(map)->storage) {
	case STORAGE_ARRAY:
		return next_index(map, key, next);
	case STORAGE_HASH:
		return next_hashed(server, map, key, next);
	case STORAGE_TRIE:
		return next_prefix(server, map, key, next);
	case STORAGE_QUEUE:
		return -EINVAL;
	case STORAGE_BLOOM:
		return -EOPNOTSUPP;
	default:
		return -KERNEL_ENOTSUPP;
	}
}
