#include "engine/saved/elements.h"

static size_t values_size(const struct map *map)
{
	return (size_t)map->def->value_size * MAX(map_cpus(map), 1);
}

bool element_init(struct held_element *element, struct map *map)
{
	const size_t key_room = ALIGN_UP((size_t)map->def->key_size, WORD_SIZE);

	*element =
		(struct held_element){ .map = map, .key = malloc(key_room + values_size(map) + 1) };
	element->values = element->key ? element->key + key_room : NULL;
	return element->key;
}

static u8 *stored_value(const struct held_element *element)
{
	return element->map->ops->find(element->map, element->key);
}

void element_complete(struct held_element *element, u8 *stored)
{
	const struct map *map = element->map;

	if (map->area)
		save_references(map->instance->heap, &map->def->refs, stored, element->values);
	element->timer = map->def->has_timer && stored ? timer_describe(map, stored) :
							 (struct timer_record){ 0 };
}

/* A large array is mostly blank. */
static void pass_blanks(struct held_element *element)
{
	const struct map *map = element->map;
	struct map_walk walk = { .position = element->cursor };

	while (walk_next_index(&walk, map->def->max_entries) &&
	       bytes_are_zero(map->values + (size_t)load_u32(walk.key) * map->stride,
			      map->stored_size))
		element->cursor = walk.position;
}

bool element_next(struct held_element *element)
{
	struct map *map = element->map;

	if (map->values && !map->is_shared)
		pass_blanks(element);
	while (!map_host_next_all(map, &element->cursor, element->key, element->values)) {
		if (map->area || map->def->has_timer)
			element_complete(element, stored_value(element));
		if (!map->values || element->timer.stage ||
		    !bytes_are_zero(element->values, values_size(map)))
			return true;
	}
	return false;
}

/* The host's own update would make nil of the references. */
static int store(const struct held_element *element)
{
	struct map *map = element->map;

	if (map->area)
		return map->ops->update(map, element->key, element->values, BPF_ANY);
	return (map_cpus(map) ? map_host_update_all : map_host_update)(map, element->key,
								       element->values, BPF_ANY);
}

void element_blank(struct held_element *element)
{
	memset(element->values, 0, values_size(element->map));
	store(element);
}

void element_save(struct saving *saving, const struct held_element *element)
{
	const struct map *map = element->map;

	put_bytes(&saving->out, element->key, map->def->key_size);
	put_bytes(&saving->out, element->values, values_size(map));
	if (map->def->has_timer)
		put_bytes(&saving->out, &element->timer, sizeof(element->timer));
}

static void restore_link(struct restoring *restoring, u8 *value)
{
	const u32 index = load_u32(value);
	const struct map *inner = index < restoring->map_count ? restoring->maps[index] : NULL;

	if (expect(&restoring->in, inner, "a slot holds a map that was not saved") && inner)
		memcpy(value, &inner->index, sizeof(inner->index));
}

bool element_read(struct restoring *restoring, struct held_element *element)
{
	const struct map *map = element->map;
	struct word_reader *in = &restoring->in;
	const void *key = take_bytes(in, map->def->key_size);
	const void *values = take_bytes(in, values_size(map));
	const void *timer = take_bytes(in, map->def->has_timer ? sizeof(element->timer) : 0);

	if (in->err)
		return false;
	memcpy(element->key, key, map->def->key_size);
	memcpy(element->values, values, values_size(map));
	if (map->def->has_timer)
		memcpy(&element->timer, timer, sizeof(element->timer));
	if (map->area)
		restore_references(restoring, &map->def->refs, element->values);
	if (map_def_holds_maps(map->def))
		restore_link(restoring, element->values);
	return !in->err;
}

static void judge(struct word_reader *in, const struct map *map, int err, const char *what)
{
	if (err == -ENOMEM)
		words_fail(in, error_no_space(in->error, "map '%s'", map->def->name));
	else if (err)
		refuse_damaged(in, "map '%s' cannot hold one of its %s", map->def->name, what);
}

void element_restore_timer(struct restoring *restoring, const struct held_element *element,
			   u8 *stored)
{
	if (element->timer.stage && stored)
		judge(&restoring->in, element->map,
		      timer_revive(element->map, stored, &element->timer), "timers");
}

void element_restore(struct restoring *restoring, struct held_element *element)
{
	judge(&restoring->in, element->map, store(element), "elements");
	if (!restoring->in.err && element->timer.stage)
		element_restore_timer(restoring, element, stored_value(element));
}
