/* Puts what a loader holds into a handle. Errors point at the place in its file. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "loader/filling.h"

#define INNER_NAME "inner map "

/* More than a handle can have, so that a lying worker cannot keep the search for a name going. */
enum { MOST_INNER_MAPS = 1 << 20 };

struct fill {
	struct kelp_loader *loader;
	struct kelp *kelp;
	enum kelp_fill how;
	struct kelp_error *error;
};

/* A program for a slot may be refused or unsupported, so the kind of the error is kept. */
static int fail_call(const struct fill *fill, const struct filling *filling)
{
	const struct kelp_error *cause = kelp_last_error(fill->kelp);

	json_fail(filling->reader, "%s", cause->message);
	return error_set(fill->error, cause->kind, cause->code, "%s", filling->reader->error.text);
}

/* An LRU map would take too many entries and quietly evict the first. */
static bool has_room(struct json_reader *reader, const struct filling *filling, u32 max_entries)
{
	const struct entries *entries = &filling->entries;
	const struct item *map = entries->map;
	bool is_indexed = map->kind == ITEM_ARRAY || map->kind == ITEM_SLOTS;
	const char *hint = filling->outer || map->is_table ? "" : " (see --map-size)";

	for (size_t i = 0; is_indexed && map->key.size == sizeof(u32) && i < entries->count; i++) {
		u32 index;

		memcpy(&index, entry_key(entries, i), sizeof(index));
		if (index >= max_entries) {
			reader->token = filling->places[i];
			return json_fail(reader, "%s has keys 0 to %u%s, and this is %u", map->name,
					 max_entries - 1, hint, index);
		}
	}
	return entries->count <= max_entries ||
	       json_fail(reader, "%s holds %u entries%s, and this list has %zu", map->name,
			 max_entries, hint, entries->count);
}

static int check_map(const struct fill *fill, struct filling *filling)
{
	struct kelp_map_info info = { .max_entries = number_at(filling->entries.map->description,
							       "max_entries") };

	filling->reader->token = filling->place;
	if (!filling->outer && kelp_map_get_info(fill->kelp, filling->name, &info))
		return fail_call(fill, filling);
	if (!filling->outer && filling->entries.map->cpus > MAX(info.cpus, 1))
		json_fail(
			filling->reader,
			"%s holds references, so a file can fill it only for a program on one CPU",
			filling->name);
	return !filling->reader->failed && has_room(filling->reader, filling, info.max_entries) ?
		       0 :
		       json_explain(filling->reader, fill->error);
}

/* One that is right already is left alone, so a constant fails only if it differs. */
static int set_global(const struct fill *fill, const struct kelp_setting *setting)
{
	void *old = malloc(setting->size);
	int err;

	if (!old)
		return error_no_memory(fill->error);
	err = kelp_global_get(fill->kelp, setting->name, old, setting->size);
	if (!err && memcmp(old, setting->value, setting->size) != 0)
		err = kelp_global_set(fill->kelp, setting->name, setting->value, setting->size);
	free(old);
	return err ? error_copy(fill->error, kelp_last_error(fill->kelp)) : 0;
}

static int set_globals(const struct fill *fill, bool constants)
{
	const struct kelp_loader *loader = fill->loader;
	int err = 0;

	for (u32 i = 0; !err && i < loader->setting_count; i++) {
		const char *name = loader->settings[i].name;

		if (item_is_constant(catalog_find(&loader->catalog, name, strlen(name))) ==
		    constants)
			err = set_global(fill, &loader->settings[i]);
	}
	return err;
}

static int note_inner(const struct fill *fill, u32 index, const char *name)
{
	struct kelp_loader *loader = fill->loader;
	char key[16];

	snprintf(key, sizeof(key), "%u", index);
	if (!loader->inner_names)
		loader->inner_names = json_object();
	return json_object_set_new(loader->inner_names, key, json_string_nocheck(name)) ?
		       error_no_memory(fill->error) :
		       0;
}

static bool has_outer_map(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->map_count; i++)
		if (catalog->items[i].inner)
			return true;
	return false;
}

/* Saved state brings inner maps that this loader has not made. */
static int meet_inner_maps(const struct fill *fill)
{
	const struct catalog *catalog = &fill->loader->catalog;
	struct kelp_map_info info;
	struct kelp_item item;
	int err = 0;

	if (!has_outer_map(catalog))
		return 0;
	for (u32 i = 0; !err && !kelp_map_at(fill->kelp, i, &item); i++)
		if (!catalog_find(catalog, item.name, strlen(item.name)) &&
		    !kelp_map_get_info(fill->kelp, item.name, &info))
			err = note_inner(fill, info.index, item.name);
	return err;
}

/* Those that a host has made are left alone. */
static bool is_from_a_file(const char *name)
{
	return name && !strncmp(name, INNER_NAME, strlen(INNER_NAME));
}

static int make_inner(const struct fill *fill, const struct filling *filling, u32 *index)
{
	size_t number = json_object_size(fill->loader->inner_names);
	struct kelp_map_info info;
	char name[32];
	int made;

	do
		snprintf(name, sizeof(name), INNER_NAME "%zu", number++);
	while (!kelp_map_get_info(fill->kelp, name, &info) && number < MOST_INNER_MAPS);
	made = kelp_map_create(fill->kelp, filling->outer->name, name);
	if (made < 0)
		return fail_call(fill, filling);
	*index = made;
	return note_inner(fill, *index, name);
}

/* A map cannot be destroyed, so the one that an earlier file made for this key is used again. */
static int find_inner(const struct fill *fill, struct filling *filling)
{
	const struct entries *outer = &filling->outer->entries;
	u32 index = 0;

	if (kelp_map_lookup(fill->kelp, filling->outer->name,
			    entry_key(outer, filling->outer_entry), outer->map->key.size, &index,
			    sizeof(index)) ||
	    !is_from_a_file(loader_inner_name(fill->loader, index))) {
		const int err = make_inner(fill, filling, &index);

		if (err)
			return err;
	}
	filling->name = loader_inner_name(fill->loader, index);
	memcpy(entry_value(outer, filling->outer_entry), &index, sizeof(index));
	return 0;
}

/* A Bloom filter cannot forget, and slots that the object fills are not a file's to empty. */
static bool can_lose_entries(const struct item *map)
{
	return strcmp(string_at(map->description, "kind"), "bloom_filter") != 0 &&
	       !json_array_size(json_object_get(map->description, "slots"));
}

static int remove_entries(struct kelp *kelp, const char *name, const struct entries *entries)
{
	struct kelp_elements elements = entries_elements(entries);

	if (entries->map->kind != ITEM_ARRAY)
		return kelp_map_delete_batch(kelp, name, &elements, NULL);
	memset(elements.values, 0, elements.count * elements.value_size);
	return kelp_map_write(kelp, name, &elements, KELP_UPDATE_ANY);
}

/* Entries that stay are never missing, whatever other CPUs look up meanwhile. */
static int remove_others(const struct fill *fill, const struct filling *filling)
{
	struct entries old = { .map = filling->entries.map };
	int err = entries_read(&old, fill->kelp, filling->name, fill->error);

	if (!err && old.map->kind != ITEM_SEQUENCE && !entries_subtract(&old, &filling->entries))
		err = error_no_memory(fill->error);
	if (!err && remove_entries(fill->kelp, filling->name, &old))
		err = fail_call(fill, filling);
	entries_release(&old);
	return err;
}

static int fill_map(const struct fill *fill, struct filling *filling)
{
	struct kelp_elements elements = entries_elements(&filling->entries);
	int err;

	filling->reader->token = filling->place;
	err = filling->outer ? find_inner(fill, filling) : 0;
	if (!err && fill->how == KELP_FILL_REPLACE && can_lose_entries(filling->entries.map))
		err = remove_others(fill, filling);
	if (err || !elements.count ||
	    !kelp_map_write(fill->kelp, filling->name, &elements, KELP_UPDATE_ANY))
		return err;
	if (elements.count < filling->entries.count)
		filling->reader->token = filling->places[elements.count];
	return fail_call(fill, filling);
}

static int each_map(const struct fill *fill, int (*act)(const struct fill *, struct filling *))
{
	int err = 0;

	for (struct filling *filling = fill->loader->fillings; !err && filling;
	     filling = filling->next)
		err = act(fill, filling);
	return err;
}

int kelp_loader_fill(struct kelp_loader *loader, struct kelp *kelp, enum kelp_fill how,
		     struct kelp_error *error)
{
	const struct fill fill = { loader, kelp, how, error };
	int err = (u32)how > KELP_FILL_NOTHING ?
			  error_input(error, "there is no way %d to fill maps", how) :
			  0;

	if (!err && how != KELP_FILL_NOTHING) {
		err = meet_inner_maps(&fill)		 ?:
			      each_map(&fill, check_map) ?:
							   set_globals(&fill, true);
		err = err ?: each_map(&fill, fill_map) ?: set_globals(&fill, false);
	}
	filling_forget_all(loader);
	return err;
}
