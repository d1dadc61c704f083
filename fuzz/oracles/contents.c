#include "fuzz/oracles/contents.h"

#include <netinet/in.h>
#include <zlib.h>

#include "bytecode/abi/map_kinds.h"
#include "runtime/tables/tables.h"

enum {
	MAX_VALUE_BYTES = 512,
	FIRST_KEYS = 3,
	MANY_KEYS = 5000, /* more than a first-level cache holds */
	MAX_ARRAY_ELEMENTS = 300,
};

static bool is_usable(const struct map *map)
{
	return map && map->def->key_size <= MAX_KEY_BYTES &&
	       map->def->value_size <= MAX_VALUE_BYTES;
}

static bool is_changeable(const struct map *map)
{
	return is_usable(map) && !map->def->is_section && map->def->kind != BPF_MAP_TYPE_PROG_ARRAY;
}

static bool holds_maps(const struct map *map)
{
	return map_kind(map->def->kind)->content == CONTENT_MAP;
}

static bool is_system_table(const struct instance *instance, u32 index)
{
	return index - instance->object->maps.count < TABLE_COUNT;
}

/* A map of maps refuses those that are not of its shape. */
static void put_any_map(struct map *outer, const void *key, struct random *random)
{
	const u32 count = outer->instance->map_count, first = random_below(random, count);

	for (u32 i = 0; i < count; i++)
		if (!map_host_update(outer, key, &(u32){ (first + i) % count }, BPF_ANY))
			return;
}

/* Mostly a short string of the bytes that programs and packets are full of. */
static void make_string(u8 *key, u32 most, struct random *random)
{
	static const u8 usual[] = { 0, 0, 0, 0, 1, 8, 0x45, 0x65, 0xff };

	key[0] = 1 + random_below(random, random_percent(random, 80) ? MIN(most, 2) : most);
	for (u32 i = 1; i <= key[0]; i++)
		key[i] = random_pick(random, usual);
}

/* A trie gets some prefix of @key. */
static void put(struct map *map, struct key key, struct random *random)
{
	const u32 most_bits = 8 * (map->def->key_size - sizeof(u32));
	u8 value[MAX_VALUE_BYTES];

	if (holds_maps(map)) {
		put_any_map(map, key.words, random);
		return;
	}
	if (map->def->kind == BPF_MAP_TYPE_LPM_TRIE)
		key.words[0] = random_percent(random, 30) ? most_bits :
							    random_below(random, most_bits + 1);
	if (map->def->kind == KELP_MAP_TYPE_STRINGS && random_percent(random, 70))
		make_string((u8 *)key.words, map->def->key_size - 1, random);
	random_fill(random, value, map->def->value_size);
	map_host_update(map, key.words, value, BPF_ANY);
}

static void fill(struct map *map, struct random *random)
{
	const bool is_trie = map->def->kind == BPF_MAP_TYPE_LPM_TRIE;
	const bool gets_many = map->def->max_entries > MANY_KEYS && !map->values &&
			       !is_system_table(map->instance, map->index) &&
			       random_percent(random, 10);

	for (u32 n = random_below(random, 2); n < (gets_many ? MANY_KEYS : FIRST_KEYS); n++) {
		struct key key = { 0 };

		key.words[is_trie] = n;
		put(map, key, random);
	}
}

/* Where the kind allows, it has another size than the shape that the program was compiled for. */
static void add_inner_map(struct instance *instance, const struct map *outer, struct random *random)
{
	if (instance_add_inner_map(instance, outer, "host's", 1 + random_below(random, 8), NULL) <
	    0)
		instance_add_inner_map(instance, outer, "host's", 0, NULL);
}

/* Some of these are refused, as a listener in TIME_WAIT is. */
static void list_endpoints(struct instance *instance, struct random *random)
{
	static const u32 states[] = { 0, 0, BPF_TCP_TIME_WAIT, BPF_TCP_NEW_SYN_RECV };
	struct map *sockets = table_open(instance, TABLE_SOCKETS);
	struct map *connections = table_open(instance, TABLE_CONNECTIONS);

	for (u32 i = 0; sockets && connections && i < 4 * LISTED_PORTS * LISTED_PORTS; i++) {
		const struct kelp_tuple key = {
			.source_port = 1 + random_below(random, LISTED_PORTS),
			.destination_port = random_below(random, LISTED_PORTS + 1),
			.protocol = random_percent(random, 60) ? IPPROTO_TCP : IPPROTO_UDP,
		};

		map_host_update(sockets, &key,
				&(struct kelp_socket){ .state = random_pick(random, states),
						       .mark = i,
						       .uses_syncookies = i % 2 },
				BPF_ANY);
		if (i % 4 == 0)
			map_host_update(connections, &key, &(struct kelp_connection){ .mark = i },
					BPF_ANY);
	}
}

void contents_fill(struct instance *instance, struct random random)
{
	const bool fills_tables = random_percent(&random, 10);

	if (fills_tables)
		tables_open_all(instance, NULL);
	if (random_percent(&random, 60))
		list_endpoints(instance, &random);
	for (u32 i = 0; i < instance->map_count; i++) {
		struct map *map = instance->maps[i];

		if (!is_changeable(map) || (is_system_table(instance, i) && !fills_tables))
			continue;
		if (holds_maps(map))
			add_inner_map(instance, map, &random);
		fill(map, &random);
	}
}

void contents_change(struct instance *instance, const struct usage *usage, struct random random)
{
	for (u32 i = 0; i < MIN(usage->key_count, MAX_KEYS); i++) {
		const struct key *key = &usage->keys[i];
		struct map *map = instance->maps[key->map];

		if (!is_changeable(map) || random_percent(&random, 40))
			continue;
		if (random_percent(&random, 25))
			map_host_delete(map, key->words);
		else
			put(map, *key, &random);
	}
}

static u32 add_to_digest(u32 digest, struct map *map)
{
	u8 key[MAX_KEY_BYTES], value[MAX_VALUE_BYTES];
	u32 left = map->values ? MAX_ARRAY_ELEMENTS : 2 * MANY_KEYS;

	for (u64 cursor = 0; left && !map_host_next(map, &cursor, key, value); left--) {
		digest = crc32(digest + map->index, key, map->def->key_size);
		digest = crc32(digest, value, map->def->value_size);
	}
	return digest;
}

u32 contents_digest(const struct instance *instance)
{
	u32 digest = 0;

	for (u32 i = 0; i < instance->map_count; i++)
		if (is_usable(instance->maps[i]) &&
		    (!is_system_table(instance, i) ||
		     i == instance->object->maps.count + TABLE_CONNECTIONS))
			digest = add_to_digest(digest, instance->maps[i]);
	return digest;
}
