/* A map file, read whole and checked before any of it goes into a handle. */
#include "loader/parse.h"

#include <stdlib.h>
#include <string.h>

#include "loader/bpftool/dump.h"
#include "loader/filling.h"
#include "loader/read_value.h"

static bool parse_entries(struct kelp_loader *loader, struct item *map, struct filling **result);

static bool parse_global(struct kelp_loader *loader, struct item *global)
{
	u8 *bytes = filling_start_global(loader, global);

	return bytes && read_value(&loader->files->reader, &global->value, bytes,
				   bytes + global->value.size);
}

static bool parse_program(struct kelp_loader *loader, u8 *value)
{
	struct json_reader *reader = &loader->files->reader;
	const char *name;

	if (!json_read_scalar(reader))
		return false;
	for (u32 i = 0; (name = catalog_program(&loader->catalog, i)); i++) {
		if (json_scalar_is(reader, name)) {
			memcpy(value, &i, sizeof(i));
			return true;
		}
	}
	json_fail(reader, "there is no program \"%.80s\"", reader->scalar);
	for (u32 i = 0; (name = catalog_program(&loader->catalog, i)); i++)
		complaint_offer(&reader->error, name);
	return false;
}

static bool may_be_inner(const struct item *item)
{
	return item->kind != ITEM_GLOBAL && item->kind != ITEM_SECTION &&
	       item->content != CONTENT_MAP && !item->is_table;
}

static bool parse_map_name(struct kelp_loader *loader, u8 *value)
{
	struct json_reader *reader = &loader->files->reader;
	const struct catalog *catalog = &loader->catalog;
	const struct item *map;

	if (!json_read_scalar(reader))
		return false;
	map = catalog_find(catalog, reader->scalar, reader->scalar_len);
	if (map && may_be_inner(map)) {
		memcpy(value, &(u32){ map - catalog->items }, sizeof(u32));
		return true;
	}
	json_fail(reader, "expected a list of entries or the name of a map, not \"%.80s\"",
		  reader->scalar);
	for (size_t i = 0; i < catalog->named_count; i++) {
		if (may_be_inner(catalog->by_name[i]))
			complaint_offer(&reader->error, catalog->by_name[i]->name);
	}
	return false;
}

static bool parse_content(struct kelp_loader *loader, struct item *map, struct filling *filling,
			  u8 *value)
{
	struct filling *inner = NULL;

	if (map->content == CONTENT_DATA)
		return read_value(&loader->files->reader, &map->value, value, NULL);
	if (map->content == CONTENT_PROGRAM)
		return parse_program(loader, value);
	if (json_peek(&loader->files->reader) != TOKEN_LIST)
		return parse_map_name(loader, value);
	if (!map->inner || !item_has_entries(map->inner))
		return json_fail(&loader->files->reader,
				 "%s takes only maps of the program, by name", map->name);
	if (!parse_entries(loader, map->inner, &inner) || !inner)
		return false;
	inner->outer = filling;
	inner->outer_entry = filling->entries.count;
	return true;
}

static bool parse_cpus(struct json_reader *reader, struct item *map, u8 *values)
{
	const char *start;
	size_t count = 0;

	if (!json_enter_a(reader, TOKEN_LIST))
		return false;
	for (start = reader->token; json_next_item(reader); count++) {
		if (count < map->cpus)
			read_value(reader, &map->value, values + count * map->value.size, NULL);
		else
			json_skip(reader);
	}
	reader->token = start;
	if (count != map->cpus)
		return json_fail(reader, "this is a list for %zu CPUs, and the program has %u",
				 count, map->cpus);
	return !reader->failed;
}

static bool parse_entry(struct kelp_loader *loader, struct item *map, struct filling *filling)
{
	struct json_reader *reader = &loader->files->reader;
	bool needs_key = map->kind != ITEM_SEQUENCE, needs_value = true;
	const char *members = needs_key ? "one \"key\" and one \"value\"" : "only a \"value\"";
	const char *start = reader->token;
	u8 *key, *value;

	if (!filling_start_entry(filling, &key, &value))
		return false;
	json_enter(reader);
	while (json_next_member(reader)) {
		if (needs_key && json_scalar_is(reader, "key")) {
			needs_key = !read_value(reader, &map->key, key, NULL);
		} else if (needs_value && json_scalar_is(reader, "value")) {
			needs_value = !parse_content(loader, map, filling, value);
		} else if (needs_value && map->is_per_cpu && json_scalar_is(reader, "cpus")) {
			filling->has_each_cpu = true;
			needs_value = !parse_cpus(reader, map, value);
		} else {
			return json_fail(reader,
					 "an entry of %s has %s, so \"%.80s\" has no place here",
					 map->name, members, reader->scalar);
		}
	}
	reader->token = start;
	if (needs_key || needs_value)
		return json_fail(reader, "this entry of %s has no \"%s\"", map->name,
				 needs_key ? "key" : "value");
	return filling_keep_entry(filling);
}

/* In a set of strings, a string alone is an entry with a value of 0. */
static bool is_bare_string(struct json_reader *reader, const struct item *map)
{
	return map->key.is_string && json_peek(reader) == TOKEN_STRING;
}

static bool parse_bare_string(struct json_reader *reader, struct item *map, struct filling *filling)
{
	u8 *key, *value;

	return filling_start_entry(filling, &key, &value) &&
	       read_value(reader, &map->key, key, NULL) && filling_keep_entry(filling);
}

static bool parse_entries(struct kelp_loader *loader, struct item *map, struct filling **result)
{
	struct json_reader *reader = &loader->files->reader;
	const char *example =
		map->kind == ITEM_SEQUENCE ? "{\"value\": ...}" : "{\"key\": ..., \"value\": ...}";
	struct filling *filling;

	if (json_peek(reader) != TOKEN_LIST && !is_bare_string(reader, map))
		return json_fail(reader, "%s is a map, and takes a list: [%s]", map->name, example);
	*result = filling = filling_start(loader, map);
	if (!filling)
		return false;
	if (is_bare_string(reader, map))
		return parse_bare_string(reader, map, filling) && filling_finish(filling);
	json_enter(reader);
	while (json_next_item(reader)) {
		if (is_bare_string(reader, map))
			parse_bare_string(reader, map, filling);
		else if (json_peek(reader) == TOKEN_OBJECT)
			parse_entry(loader, map, filling);
		else
			return json_fail(reader, "expected an entry of %s: %s", map->name, example);
	}
	return filling_finish(filling);
}

static bool has_named(const struct kelp_loader *loader, const struct json_reader *reader)
{
	return catalog_find(&loader->catalog, reader->scalar, reader->scalar_len);
}

/* A shared map is filled through the first program that has it. @item may be NULL. */
static bool is_for_another(const struct kelp_loader *loader, const struct item *item)
{
	const struct json_reader *reader = &loader->files->reader;

	if (item && (item->kind == ITEM_GLOBAL || item->content == CONTENT_PROGRAM))
		return false;
	for (const struct kelp_loader *other = loader->earlier; other; other = other->earlier)
		if (has_named(other, reader))
			return true;
	for (const struct kelp_loader *other = loader->later; !item && other; other = other->later)
		if (has_named(other, reader))
			return true;
	return false;
}

static bool parse_item(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;
	const struct catalog *catalog = &loader->catalog;
	struct item *item = catalog_find(catalog, reader->scalar, reader->scalar_len);
	struct filling *filling;

	if (is_for_another(loader, item))
		return json_skip(reader);
	if (!item && json_scalar_is(reader, HEAP_NAME))
		return json_fail(reader, "a file cannot fill the heap; remove " HEAP_NAME
					 " and make each reference null");
	if (!item) {
		json_fail(reader, "there is no map or global \"%.80s\"", reader->scalar);
		for (size_t i = 0; i < catalog->named_count; i++) {
			if (catalog->by_name[i]->kind != ITEM_EVENTS)
				complaint_offer(&reader->error, catalog->by_name[i]->name);
		}
		return false;
	}
	if (!filling_claim(reader, item))
		return false;
	if (item->kind == ITEM_GLOBAL)
		return parse_global(loader, item);
	if (bpftool_is_list(reader, item))
		return bpftool_read_map(loader, item);
	return parse_entries(loader, item, &filling);
}

static bool parse_dump(struct kelp_loader *loader, const char *name)
{
	struct json_reader *reader = &loader->files->reader;
	struct item *map = name ? catalog_find(&loader->catalog, name, strlen(name)) : NULL;

	if (name && (!map || !item_has_entries(map)))
		return json_fail(reader, "there is no map \"%.80s\" for this dump", name);
	if (map)
		return filling_claim(reader, map) && bpftool_read_map(loader, map);
	if (!loader->earlier)
		return bpftool_read_any(loader);
	reader->next = reader->end;
	return true;
}

bool parse_file(struct kelp_loader *loader, const char *map)
{
	struct json_reader *reader = &loader->files->reader;

	if (reader->failed)
		return false;
	if (bpftool_is_file(reader))
		return parse_dump(loader, map);
	if (map)
		return json_fail(reader, "MAP=FILE takes what `bpftool map dump` prints");
	if (json_peek(reader) != TOKEN_OBJECT)
		return json_fail(
			reader,
			"expected a JSON object from the names of maps and globals to their contents");
	json_enter(reader);
	while (json_next_member(reader))
		parse_item(loader);
	return !reader->failed;
}
