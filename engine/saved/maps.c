/* The list of a run's maps, and the contents of each by its kind of storage. */
#include "engine/saved/elements.h"
#include "runtime/tables/tables.h"

static enum map_storage storage_of(const struct map *map)
{
	return map_kind(map->def->kind)->storage;
}

/* The first of the object's maps that could hold @map, or NULL. */
static const struct map *outer_of(const struct map *map)
{
	const struct instance *instance = map->instance;

	for (u32 i = 0; i < instance->object->maps.count; i++) {
		const struct map *outer = instance->maps[i];

		if (outer && outer->def->inner && map_def_fits(map->def, outer->def->inner))
			return outer;
	}
	return NULL;
}

static bool is_inner(const struct map *map)
{
	return map->index >= map->instance->object->maps.count + TABLE_COUNT;
}

/* A run that shares state may have seen inner maps that only other programs can hold. */
static bool is_state(const struct map *map)
{
	return map && !map->def->is_constant && (!is_inner(map) || outer_of(map));
}

static bool is_in_scope(const struct map *map, enum saved_scope scope)
{
	return is_state(map) && (scope == SCOPE_ALL || !map->is_shared);
}

/* Such a run also learns of what the others have made only when it first comes to that. */
static void discover_maps(struct instance *instance)
{
	for (enum system_table table = 0; table < TABLE_COUNT; table++)
		table_if_made(instance, table);
	for (u32 i = 0; instance->member && i < instance->object->maps.count; i++) {
		struct map *outer = instance->maps[i];

		for (struct map_walk walk = { 0 };
		     outer && map_def_holds_maps(outer->def) && outer->ops->next(outer, &walk);)
			map_follow(outer, walk.value);
	}
}

static void save_bits(struct word_writer *out, const struct map *map)
{
	size_t count;
	const u64 *words = bloom_words(map, &count);
	u64 *copy = (u64 *)put_room(out, count * sizeof(u64));

	for (size_t i = 0; copy && i < count; i++)
		copy[i] = LOAD_ONCE(words[i]);
}

/* NULL stands for zeros. Pages that stay zero are not touched. */
static void set_bits(const struct map *map, const u64 *saved)
{
	size_t count;
	u64 *words = bloom_words(map, &count);

	for (size_t i = 0; i < count; i++)
		if (LOAD_ONCE(words[i]) != (saved ? saved[i] : 0))
			STORE_ONCE(words[i], saved ? saved[i] : 0);
}

void save_elements(struct saving *saving, struct held_element *element)
{
	while (!saving->out.err && element_next(element)) {
		put_word(&saving->out, true);
		element_save(saving, element);
	}
	put_word(&saving->out, false);
}

void save_contents(struct saving *saving, struct map *map)
{
	struct held_element element;

	put_word(&saving->out, map->is_walked);
	if (!element_init(&element, map))
		words_fail(&saving->out, error_no_memory(saving->out.error));
	else if (storage_of(map) == STORAGE_RING)
		put_word(&saving->out, ring_query(map, BPF_RB_PROD_POS));
	else if (storage_of(map) == STORAGE_BLOOM)
		save_bits(&saving->out, map);
	else
		(map_is_pooled(map) ? save_pool : save_elements)(saving, &element);
	free(element.key);
}

static void list_maps(struct saving *saving, u64 *listed)
{
	struct instance *instance = saving->instance;

	discover_maps(instance);
	for (u32 i = 0; i < instance->map_count; i++) {
		const struct map *map = instance->maps[i];

		if (!is_state(map))
			continue;
		bitset_add(listed, i);
		put_word(&saving->out, i + 1);
		if (i < instance->object->maps.count)
			continue;
		put_name(&saving->out, map->def->name);
		put_word(&saving->out, is_inner(map) ? outer_of(map)->index + 1 : 0);
		put_word(&saving->out, map->def->max_entries);
	}
	put_word(&saving->out, 0);
}

void save_map_list(struct saving *saving)
{
	list_maps(saving, (u64[BITSET_WORDS(MAX_INSTANCE_MAPS)]){ 0 });
}

/* All are listed first, since any may be in a slot of another. */
void save_maps(struct saving *saving)
{
	const struct instance *instance = saving->instance;
	u64 listed[BITSET_WORDS(MAX_INSTANCE_MAPS)] = { 0 };

	list_maps(saving, listed);
	for (u32 i = 0; i < instance->map_count; i++)
		if (bitset_has(listed, i) && is_in_scope(instance->maps[i], saving->scope))
			save_contents(saving, instance->maps[i]);
}

/* A walk that needs no memory, so that a failure cannot leave a reference behind. */
static void empty_own_array(struct map *map)
{
	for (u32 i = 0; i < map->def->max_entries; i++) {
		u8 *value = map->values + (size_t)i * map->stride;

		if (bytes_are_zero(value, map->stored_size))
			continue;
		map_note_loss(map, value, NULL);
		memset(value, 0, map->stored_size);
	}
}

static void remove_elements(struct map *map)
{
	struct held_element element;

	if (map->values && element_init(&element, map)) {
		while (element_next(&element))
			element_blank(&element);
		free(element.key);
	}
	for (struct map_walk walk = { 0 }; !map->values && map->ops->next(map, &walk);)
		map_host_delete(map, walk.key);
}

void empty_map(struct map *map)
{
	if (storage_of(map) == STORAGE_BLOOM)
		set_bits(map, NULL);
	else if (storage_of(map) == STORAGE_QUEUE)
		for (u32 i = 0; i < map->def->max_entries && !map_host_delete(map, NULL); i++)
			continue;
	else if (map->values && !map->is_shared)
		empty_own_array(map);
	else if (map->ops->next)
		remove_elements(map);
	if (map_is_pooled(map))
		reset_pool(map);
}

void empty_maps(struct instance *instance, enum saved_scope scope)
{
	discover_maps(instance);
	for (u32 i = 0; i < instance->map_count; i++)
		if (is_in_scope(instance->maps[i], scope))
			empty_map(instance->maps[i]);
}

/* One that the host has already made is used again. */
static struct map *find_inner(struct restoring *restoring, const char *name,
			      const struct map *outer, u32 entries)
{
	struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;
	struct map *map = instance_find_map(instance, name);
	int index;

	if (!map) {
		index = instance_add_inner_map(instance, outer, name, entries, in->error);
		in->err = MIN(index, 0);
		return in->err ? NULL : instance->maps[index];
	}
	if (is_inner(map) && outer->def->inner && map_def_fits(map->def, outer->def->inner) &&
	    map->def->max_entries == entries)
		return map;
	words_fail(in, error_set(in->error, KELP_ERROR_INPUT, -ESTALE,
				 "the state was saved with another definition of '%s'", name));
	return NULL;
}

static struct map *find_undeclared(struct restoring *restoring)
{
	struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;
	const char *name = take_name(in);
	const u64 outer = take_at_most(in, instance->object->maps.count, "a map's outer map");
	const u64 entries = take_at_most(in, UINT32_MAX, "a map's size");
	struct map *table;

	if (!expect(in, outer ? !!instance->maps[outer - 1] : table_named(name) < TABLE_COUNT,
		    "map '%s' has no place", name))
		return NULL;
	if (outer)
		return find_inner(restoring, name, instance->maps[outer - 1], (u32)entries);
	table = table_open(instance, table_named(name));
	if (!table)
		words_fail(in, error_no_space(in->error, "map '%s'", name));
	return table;
}

static void read_list(struct restoring *restoring)
{
	const struct instance *instance = restoring->instance;
	u64 seen[BITSET_WORDS(MAX_INSTANCE_MAPS)] = { 0 };
	struct word_reader *in = &restoring->in;

	for (u32 end; (end = (u32)take_at_most(in, MAX_INSTANCE_MAPS, "a map's index"));) {
		struct map *map = end <= instance->object->maps.count ? instance->maps[end - 1] :
									find_undeclared(restoring);

		if (!expect(in,
			    end > restoring->map_count && is_state(map) &&
				    !bitset_has(seen, map->index),
			    "its list of maps is impossible"))
			return;
		bitset_add(seen, map->index);
		restoring->maps[end - 1] = map;
		restoring->map_count = end;
	}
}

static void restore_bits(struct word_reader *in, const struct map *map)
{
	size_t count;

	bloom_words(map, &count);
	set_bits(map, take_bytes(in, count * sizeof(u64)));
}

static void restore_elements(struct restoring *restoring, struct held_element *element)
{
	while (take_word(&restoring->in) && element_read(restoring, element))
		element_restore(restoring, element);
}

void restore_contents(struct restoring *restoring, struct map *map)
{
	struct word_reader *in = &restoring->in;
	struct held_element element;

	map->is_walked = take_word(in);
	if (!element_init(&element, map))
		words_fail(in, error_no_memory(in->error));
	else if (storage_of(map) == STORAGE_RING)
		ring_set_position(map, take_word(in));
	else if (storage_of(map) == STORAGE_BLOOM)
		restore_bits(in, map);
	else
		(map_is_pooled(map) ? restore_pool : restore_elements)(restoring, &element);
	free(element.key);
}

void restore_map_list(struct restoring *restoring)
{
	restoring->maps = (struct map **)calloc(MAX_INSTANCE_MAPS, sizeof(*restoring->maps));
	if (restoring->maps)
		read_list(restoring);
	else
		words_fail(&restoring->in, error_no_memory(restoring->in.error));
}

void restore_maps(struct restoring *restoring)
{
	restore_map_list(restoring);
	for (u32 i = 0; i < restoring->map_count && !restoring->in.err; i++)
		if (is_in_scope(restoring->maps[i], restoring->scope))
			restore_contents(restoring, restoring->maps[i]);
}

/* Those made since this very run saved the state. Another CPU may have found a shared one. */
void drop_later_maps(const struct restoring *restoring)
{
	struct instance *instance = restoring->instance;
	const u32 kept = MAX(restoring->map_count, instance->object->maps.count + TABLE_COUNT);

	while (!instance->member && instance->map_count > kept)
		instance_drop_last_map(instance);
}
