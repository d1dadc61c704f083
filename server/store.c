/* A map's elements, wherever they are, in Linux's layout. */
#include "server/maps.h"
#include "server/streams.h"

/* Linux pads each CPU's value to a multiple of 8. */
static u32 cpus_of(const struct server *server, const struct served_map *map)
{
	return map_has_trait(map, MAP_PER_CPU) ? server->options.kelp.cpus : 1;
}

static size_t padded_size(const struct served_map *map)
{
	const size_t size = shape_of_map(map)->value_size;

	return map_has_trait(map, MAP_PER_CPU) ? ALIGN_UP(size, sizeof(u64)) : size;
}

size_t store_value_size(const struct server *server, const struct served_map *map)
{
	return padded_size(map) * cpus_of(server, map);
}

bool elements_create(const struct server *server, const struct served_map *map, size_t count,
		     struct kelp_elements *elements)
{
	const size_t key_size = shape_of_map(map)->key_size;
	const size_t value_size = store_value_size(server, map);

	count = MIN(count, BULK_BYTES / (key_size + value_size + 1) + 1);
	*elements = (struct kelp_elements){ calloc(1, count * key_size + 1),
					    calloc(1, count * value_size + 1), key_size, value_size,
					    count };
	if (elements->keys && elements->values)
		return true;
	elements_release(elements);
	return false;
}

void elements_release(const struct kelp_elements *elements)
{
	free(elements->keys);
	free(elements->values);
}

bool lock_flag_suits(const struct served_map *map, u64 flags)
{
	return !flags || (flags == BPF_F_LOCK && shape_of_map(map)->lock_offset >= 0);
}

static u32 word_at(const void *bytes, size_t index)
{
	u32 word;

	memcpy(&word, (const u8 *)bytes + index * sizeof(word), sizeof(word));
	return word;
}

static void put_word(void *bytes, size_t index, u32 word)
{
	memcpy((u8 *)bytes + index * sizeof(word), &word, sizeof(word));
}

/* The @elements as the keeper sizes them. */
static struct kelp_elements as_kept(const struct server *server, const struct served_map *map,
				    struct kelp_elements elements)
{
	elements.value_size = (size_t)shape_of_map(map)->value_size * cpus_of(server, map);
	return elements;
}

/* Turns @count values from the keeper's form into Linux's, in place. */
static void from_keeper(const struct server *server, const struct served_map *map, u8 *values,
			size_t count)
{
	const size_t size = shape_of_map(map)->value_size, padded = padded_size(map);

	for (size_t i = padded == size ? 0 : count * cpus_of(server, map); i--;) {
		memmove(values + i * padded, values + i * size, size);
		memset(values + i * padded + size, 0, padded - size);
	}
	for (size_t i = 0; kind_of_map(map)->content == CONTENT_MAP && i < count; i++) {
		const struct served_map *inner = map_by_index(server, word_at(values, i), 0);

		put_word(values, i, inner ? inner->asset.id : 0);
	}
}

/* The other way. It stops at a descriptor that is no map's, and leaves in count how far it got. */
static int to_keeper(const struct bpf_call *call, const struct served_map *map,
		     struct kelp_elements *elements)
{
	const size_t size = shape_of_map(map)->value_size, padded = padded_size(map);
	u8 *values = elements->values;

	for (size_t i = 0; padded != size && i < elements->count * cpus_of(call->server, map); i++)
		memmove(values + i * size, values + i * padded, size);
	for (size_t i = 0; kind_of_map(map)->content == CONTENT_MAP && i < elements->count; i++) {
		struct served_map *inner =
			asset_of(call->server, call->caller, (int)word_at(values, i), ASSET_MAP);

		if (!inner || !inner->is_kept) {
			elements->count = i;
			return -errno;
		}
		if (!inner->is_inner)
			call->server->inner_changes++;
		inner->is_inner = true;
		put_word(values, i, inner->number + KEPT_MAPS_FOLLOW);
	}
	return 0;
}

static bool has_own_slots(const struct served_map *map)
{
	return map_has_trait(map, MAP_OF_PROGRAMS | MAP_OF_SAMPLES);
}

static int refuse_idle(struct server *server, const struct served_map *map)
{
	return server_say(server, -KERNEL_ENOTSUPP,
			  "map '%s' is of a kind that kelp lacks, and stays empty",
			  map->record.name);
}

static int test_member(struct server *server, const struct served_map *map, const void *value)
{
	const struct request request = { .args.op = REQUEST_MAP_TEST,
					 .name = span_of_name(map->name.text),
					 .data = { value, shape_of_map(map)->value_size } };

	return handle_ask(server->keeper, &request) ?: server->keeper->reply.count ? 0 : -ENOENT;
}

static int look_up_here(const struct served_map *map, u32 key, void *value)
{
	const struct asset *program = slots_find(map, key);

	if (map_has_trait(map, MAP_OF_SAMPLES))
		return -KERNEL_ENOTSUPP;
	if (program)
		put_word(value, 0, program->id);
	else if (map->mirror.mapped && mirror_value(map, key))
		memcpy(value, mirror_value(map, key), shape_of_map(map)->value_size);
	else
		return -ENOENT;
	return 0;
}

int store_lookup(struct server *server, struct served_map *map, const void *key, void *value)
{
	const size_t size = as_kept(server, map, (struct kelp_elements){ 0 }).value_size;
	int err;

	if (has_own_slots(map) || map->mirror.mapped)
		return look_up_here(map, word_at(key, 0), value);
	if (!map->is_kept)
		return refuse_idle(server, map);
	if (map_has_trait(map, MAP_OF_MEMBERS))
		return server_explain(server, server->keeper, test_member(server, map, value));
	err = kelp_map_lookup(server->keeper, map->name.text, key, shape_of_map(map)->key_size,
			      value, size);
	if (!err)
		from_keeper(server, map, value, 1);
	return server_explain(server, server->keeper, err);
}

static int update_here(const struct bpf_call *call, struct served_map *map, u32 key,
		       const void *value, u64 flags)
{
	if (!map->mirror.mapped)
		return slots_update(call, map, key, (int)word_at(value, 0), flags);
	if (flags > BPF_EXIST)
		return -EINVAL;
	if (!mirror_value(map, key))
		return -E2BIG;
	if (flags == BPF_NOEXIST)
		return -EEXIST;
	memcpy(mirror_value(map, key), value, shape_of_map(map)->value_size);
	return 0;
}

static int write_here(const struct bpf_call *call, struct served_map *map,
		      struct kelp_elements *elements, u64 flags)
{
	const size_t wanted = elements->count;
	int err = 0;

	for (elements->count = 0; !err && elements->count < wanted; elements->count += !err)
		err = update_here(call, map, word_at(elements->keys, elements->count),
				  (u8 *)elements->values + elements->count * elements->value_size,
				  flags);
	return err;
}

int store_write(const struct bpf_call *call, struct served_map *map, struct kelp_elements *elements,
		u64 flags)
{
	struct server *server = call->server;
	struct kelp_elements kept = as_kept(server, map, *elements);
	int err, later;

	if (has_own_slots(map) || map->mirror.mapped)
		return write_here(call, map, elements, flags);
	elements->count = 0;
	if (!map->is_kept)
		return refuse_idle(server, map);
	if (flags > UINT32_MAX)
		return -EINVAL;
	later = to_keeper(call, map, &kept);
	err = kelp_map_write(server->keeper, map->name.text, &kept, (enum kelp_update)flags);
	elements->count = kept.count;
	walk_note_change(map, elements);
	return server_explain(server, server->keeper, err) ?: later;
}

int store_delete(struct server *server, struct served_map *map, const void *key)
{
	int err;

	if (has_own_slots(map))
		return slots_delete(map, word_at(key, 0));
	if (!map->is_kept)
		return refuse_idle(server, map);
	if (map_has_trait(map, MAP_OF_MEMBERS))
		return -EOPNOTSUPP;
	err = kelp_map_delete(server->keeper, map->name.text, key, shape_of_map(map)->key_size);
	if (!err)
		walk_note_deletion(map, key);
	return server_explain(server, server->keeper, err);
}

int store_read(struct server *server, struct served_map *map, u64 *cursor,
	       struct kelp_elements *elements)
{
	struct kelp_elements kept = as_kept(server, map, *elements);
	const int err = (map->mirror.mapped ? mirror_push(server, server->keeper, map) : 0) ?:
				kelp_map_read(server->keeper, map->name.text, cursor, &kept);

	elements->count = err ? 0 : kept.count;
	from_keeper(server, map, elements->values, elements->count);
	return server_explain(server, server->keeper, err);
}
