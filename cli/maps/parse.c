/* The file of --maps, read whole and checked before the program is opened. */
#include <stdlib.h>
#include <string.h>

#include "cli/bpftool/dump.h"
#include "cli/input.h"
#include "cli/maps/codec.h"
#include "cli/maps/filling.h"
#include "cli/report.h"

static bool parse_entries(struct maps *maps, struct item *map, const char *name,
			  struct filling **result);

static bool parse_global(struct maps *maps, struct item *global)
{
	u8 *bytes = filling_start_global(maps, global);

	return bytes &&
	       read_value(&maps->files->reader, &global->value, bytes, bytes + global->value.size);
}

static bool parse_program(struct maps *maps, u8 *value)
{
	struct json_reader *reader = &maps->files->reader;
	const char *name;

	if (!json_read_scalar(reader))
		return false;
	for (u32 i = 0; (name = catalog_program(&maps->catalog, i)); i++) {
		if (json_scalar_is(reader, name)) {
			memcpy(value, &i, sizeof(i));
			return true;
		}
	}
	json_fail(reader, "there is no program \"%.80s\"", reader->scalar);
	for (u32 i = 0; (name = catalog_program(&maps->catalog, i)); i++)
		complaint_offer(&reader->error, name);
	return false;
}

static bool may_be_inner(const struct item *item)
{
	return item->kind != ITEM_GLOBAL && item->kind != ITEM_SECTION &&
	       item->content != CONTENT_MAP && !item->is_table;
}

static bool parse_map_name(struct maps *maps, u8 *value)
{
	struct json_reader *reader = &maps->files->reader;
	const struct catalog *catalog = &maps->catalog;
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

static bool parse_content(struct maps *maps, struct item *map, struct filling *filling, u8 *value)
{
	struct filling *inner = NULL;
	char name[32];

	if (map->content == CONTENT_DATA)
		return read_value(&maps->files->reader, &map->value, value, NULL);
	if (map->content == CONTENT_PROGRAM)
		return parse_program(maps, value);
	if (json_peek(&maps->files->reader) != TOKEN_LIST)
		return parse_map_name(maps, value);
	if (!map->inner || !item_has_entries(map->inner))
		return json_fail(&maps->files->reader, "%s takes only maps of the program, by name",
				 map->name);
	snprintf(name, sizeof(name), "inner map %zu", maps->filling_count);
	if (!parse_entries(maps, map->inner, name, &inner) || !inner)
		return false;
	inner->outer = filling;
	inner->outer_entry = filling->entries.count;
	return true;
}

static bool parse_entry(struct maps *maps, struct item *map, struct filling *filling)
{
	struct json_reader *reader = &maps->files->reader;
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
			needs_value = !parse_content(maps, map, filling, value);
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

static bool parse_entries(struct maps *maps, struct item *map, const char *name,
			  struct filling **result)
{
	struct json_reader *reader = &maps->files->reader;
	const char *example =
		map->kind == ITEM_SEQUENCE ? "{\"value\": ...}" : "{\"key\": ..., \"value\": ...}";
	struct filling *filling;

	if (json_peek(reader) != TOKEN_LIST && !is_bare_string(reader, map))
		return json_fail(reader, "%s is a map, and takes a list: [%s]", map->name, example);
	*result = filling = filling_start(maps, map, name);
	if (!filling)
		return false;
	if (is_bare_string(reader, map))
		return parse_bare_string(reader, map, filling) && filling_finish(filling);
	json_enter(reader);
	while (json_next_item(reader)) {
		if (is_bare_string(reader, map))
			parse_bare_string(reader, map, filling);
		else if (json_peek(reader) == TOKEN_OBJECT)
			parse_entry(maps, map, filling);
		else
			return json_fail(reader, "expected an entry of %s: %s", map->name, example);
	}
	return filling_finish(filling);
}

static bool parse_item(struct maps *maps)
{
	struct json_reader *reader = &maps->files->reader;
	const struct catalog *catalog = &maps->catalog;
	struct item *item = catalog_find(catalog, reader->scalar, reader->scalar_len);
	struct filling *filling;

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
		return parse_global(maps, item);
	if (bpftool_is_list(reader, item))
		return bpftool_read_map(maps, item);
	return parse_entries(maps, item, item->name, &filling);
}

static bool parse_file(struct maps *maps, struct item *map)
{
	struct json_reader *reader = &maps->files->reader;

	if (reader->failed)
		return false;
	if (bpftool_is_file(reader))
		return map ? filling_claim(reader, map) && bpftool_read_map(maps, map) :
			     bpftool_read_any(maps);
	if (map)
		return json_fail(reader, "MAP=FILE takes what `bpftool map dump` prints");
	if (json_peek(reader) != TOKEN_OBJECT)
		return json_fail(
			reader,
			"expected a JSON object from the names of maps and globals to their contents");
	json_enter(reader);
	while (json_next_member(reader))
		parse_item(maps);
	return !reader->failed;
}

int maps_parse(struct maps *maps, const char *path, struct item *map)
{
	struct maps_file *file;
	struct kelp_buffer text;
	const int status = input_read(path, MAX_MAPS_FILE, &text);

	if (status)
		return status;
	file = must_resize(NULL, 1, sizeof(*file));
	*file = (struct maps_file){ maps->files, .text = text.data };
	maps->files = file;
	json_reader_init(&file->reader, input_name(path), text.data, text.size);
	if (parse_file(maps, map) && json_expect_end(&file->reader))
		return STATUS_DONE;
	return report_usage("%s", file->reader.error.text);
}
