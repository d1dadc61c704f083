#include "runtime/tables/viewed.h"

#include "runtime/packet.h"

enum { IPV4_SIZE = 4, IPV6_SIZE = 16, PORTS_SIZE = 4 };

static void *viewed_find(struct map *map, const void *key)
{
	struct map *views = as_viewed(map)->views;

	return views->ops->find(views, key);
}

void *viewed_find_alias(struct map *map, const void *alias)
{
	struct map *keys = as_viewed(map)->keys;
	const void *key = keys->ops->find(keys, alias);

	return key ? viewed_find(map, key) : NULL;
}

/* A failure leaves the table as it was. */
static int store_view(struct viewed_table *table, const struct kelp_tuple *key, const u8 *view,
		      const u8 *old)
{
	const u32 at = table->viewing->alias_offset;
	struct map *views = table->views, *keys = table->keys;
	const bool keeps_alias = old && !memcmp(old + at, view + at, table->viewing->alias_size);
	u8 old_view[MAX_VIEW_SIZE];
	int err;

	if (keeps_alias)
		return views->ops->update(views, key, view, BPF_ANY);
	if (old)
		memcpy(old_view, old, table->viewing->view_size);
	err = keys->ops->update(keys, view + at, key, BPF_NOEXIST);
	if (err)
		return err;
	err = views->ops->update(views, key, view, BPF_ANY);
	if (err || old)
		keys->ops->remove(keys, (err ? view : old_view) + at);
	return err;
}

static int viewed_update(struct map *map, const void *given_key, const void *value, u64 flags)
{
	struct viewed_table *table = as_viewed(map);
	const u8 *old = viewed_find(map, given_key);
	_Alignas(u64) u8 view[MAX_VIEW_SIZE] = { 0 };
	struct kelp_tuple key;

	memcpy(&key, given_key, sizeof(key));
	memcpy(view, value, map->def->value_size);
	if (!tuple_is_canonical(&key))
		return -EINVAL;
	return map_flags_allow(flags, old)			   ?:
		       table->viewing->complete(table, &key, view) ?:
		       store_view(table, &key, view, old);
}

static int viewed_remove(struct map *map, const void *key)
{
	struct viewed_table *table = as_viewed(map);
	const u8 *view = viewed_find(map, key);

	if (view)
		table->keys->ops->remove(table->keys, view + table->viewing->alias_offset);
	return table->views->ops->remove(table->views, key);
}

static bool viewed_next(struct map *map, struct map_walk *walk)
{
	struct map *views = as_viewed(map)->views;

	return views->ops->next(views, walk);
}

static void viewed_release(struct map *map)
{
	map_destroy(as_viewed(map)->views);
	map_destroy(as_viewed(map)->keys);
}

static struct map_memory viewed_memory(const struct map *map)
{
	return map_memory(((const struct viewed_table *)map)->views);
}

static struct map_def views_of(const struct map *map)
{
	struct map_def views = *map->def;

	views.value_size = ((const struct viewing *)map->class)->view_size;
	return views;
}

static struct map_def keys_of(const struct map *map)
{
	struct map_def keys = *map->def;

	keys.key_size = ((const struct viewing *)map->class)->alias_size;
	keys.value_size = map->def->key_size;
	keys.max_entries++; /* an element that is being replaced has two */
	return keys;
}

u64 viewed_footprint(const struct map *map)
{
	const struct map_def views = views_of(map), keys = keys_of(map);

	return map_footprint_as(&(struct map_order){ map->instance, &views, .whole = map }) +
	       map_footprint_as(&(struct map_order){ map->instance, &keys, .whole = map });
}

static int create_part(struct map *map, struct map_def def, struct map **part)
{
	return map_create_as(&(struct map_order){ map->instance, &def, .whole = map }, part, NULL);
}

int viewed_init(struct map *map)
{
	static const struct map_ops ops = { viewed_find,   viewed_find, viewed_update,
					    viewed_remove, viewed_next, viewed_release,
					    viewed_memory };
	struct viewed_table *table = as_viewed(map);

	map->ops = &ops;
	table->viewing = (const struct viewing *)map->class;
	return create_part(map, views_of(map), &table->views) ?:
		       create_part(map, keys_of(map), &table->keys);
}

bool tuple_is_canonical(const struct kelp_tuple *tuple)
{
	if (tuple->protocol != IPPROTO_TCP && tuple->protocol != IPPROTO_UDP)
		return false;
	if (tuple->is_ipv6)
		return tuple->is_ipv6 == 1;
	return bytes_are_zero(tuple->source + IPV4_SIZE, IPV6_SIZE - IPV4_SIZE) &&
	       bytes_are_zero(tuple->destination + IPV4_SIZE, IPV6_SIZE - IPV4_SIZE);
}

bool tuple_from_program(struct kelp_tuple *tuple, const void *given, u32 size, u8 protocol)
{
	const bool is_ipv6 = size == 2 * IPV6_SIZE + PORTS_SIZE;
	const size_t each = is_ipv6 ? IPV6_SIZE : IPV4_SIZE;
	const u8 *bytes = given;

	if (size != 2 * each + PORTS_SIZE)
		return false;
	*tuple = (struct kelp_tuple){
		.source_port = ntohs(load_u16(bytes + 2 * each)),
		.destination_port = ntohs(load_u16(bytes + 2 * each + sizeof(u16))),
		.protocol = protocol,
		.is_ipv6 = is_ipv6,
	};
	memcpy(tuple->source, bytes, each);
	memcpy(tuple->destination, bytes + each, each);
	return true;
}

struct kelp_tuple tuple_reversed(const struct kelp_tuple *tuple)
{
	struct kelp_tuple reversed = *tuple;

	memcpy(reversed.source, tuple->destination, sizeof(reversed.source));
	memcpy(reversed.destination, tuple->source, sizeof(reversed.destination));
	reversed.source_port = tuple->destination_port;
	reversed.destination_port = tuple->source_port;
	return reversed;
}
