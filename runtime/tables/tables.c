#include "runtime/tables/tables.h"

#include "base/error.h"
#include "runtime/maps/pool.h"
#include "runtime/membership.h"
#include "runtime/tables/connections.h"
#include "runtime/tables/sockets.h"

enum { MANY = 1 << 20, MAX_INTERFACES = 4096, TUPLE = sizeof(struct kelp_tuple) };

struct table_row {
	struct map_def def;
	size_t unanswered;	       /* the offset of its counter */
	const struct viewing *viewing; /* unless it is a plain map */
};

#define TABLE(title, type, key, value, entries, counter, viewing)   \
	{ { .name = (title),                                        \
	    .kind = BPF_MAP_TYPE_##type,                            \
	    .key_size = (key),                                      \
	    .value_size = sizeof(struct kelp_##value),              \
	    .max_entries = (entries),                               \
	    .lock_offset = -1 },                                    \
	  offsetof(struct instance_counters, unanswered_##counter), \
	  (viewing) }

static const struct table_row rows[TABLE_COUNT] = {
	[TABLE_ROUTES4] = TABLE(KELP_ROUTES4, LPM_TRIE, 4 + 4, route, MANY, routes, NULL),
	[TABLE_ROUTES6] = TABLE(KELP_ROUTES6, LPM_TRIE, 4 + 16, route, MANY, routes, NULL),
	[TABLE_TUNNELS] = TABLE(KELP_TUNNELS, HASH, 4, tunnel, MAX_INTERFACES, tunnels, NULL),
	[TABLE_CGROUPS] = TABLE(KELP_CGROUPS, HASH, 4, cgroup, MAX_INTERFACES, cgroups, NULL),
	[TABLE_INTERFACES] =
		TABLE(KELP_INTERFACES, HASH, 4, interface, MAX_INTERFACES, interfaces, NULL),
	[TABLE_SOCKETS] = TABLE(KELP_SOCKETS, HASH, TUPLE, socket, MANY, sockets, &socket_viewing),
	[TABLE_CONNECTIONS] = TABLE(KELP_CONNECTIONS, HASH, TUPLE, connection, MANY, connections,
				    &connection_viewing),
};

enum system_table table_named(const char *name)
{
	enum system_table table = 0;

	while (table < TABLE_COUNT && strcmp(rows[table].def.name, name) != 0)
		table++;
	return table;
}

const struct map_def *table_definition(enum system_table table)
{
	return &rows[table].def;
}

struct map *table_open(struct instance *instance, enum system_table table)
{
	const struct table_row *row = &rows[table];
	const struct map_order order = { instance, &row->def,
					 .class = row->viewing ? &row->viewing->class : NULL };
	const u32 index = instance->object->maps.count + table;
	struct map *map = instance->maps[index];

	if (map)
		return map;
	if (map_create_as(&order, &map, NULL))
		return NULL;
	if (instance->member)
		membership_pin_table(map, table);
	instance_adopt(instance, map, index);
	return map;
}

int tables_open_all(struct instance *instance, struct kelp_error *error)
{
	for (enum system_table table = 0; table < TABLE_COUNT; table++)
		if (!table_open(instance, table))
			return error_no_space(error, "map '%s'", rows[table].def.name);
	return 0;
}

struct map *table_consult(struct instance *instance, enum system_table table)
{
	struct map *map = table_if_made(instance, table);
	const struct map *elements = map && rows[table].viewing ? as_viewed(map)->views : map;

	if (elements && LOAD_ONCE(((const struct pooled_map *)elements)->pool.tally->count))
		return map;
	++*(u64 *)((u8 *)&instance->counters + rows[table].unanswered);
	return NULL;
}

void *table_ask(struct instance *instance, enum system_table table, const void *key)
{
	struct map *map = table_consult(instance, table);

	return map ? map->ops->find(map, key) : NULL;
}
