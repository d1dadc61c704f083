/* The file of --maps, read whole and checked before the program is opened. */
#include <stdlib.h>
#include <string.h>

#include "cli/input.h"
#include "cli/maps/codec.h"
#include "cli/maps/literal.h"
#include "cli/maps/maps.h"
#include "cli/report.h"

static bool parse_entries(struct maps *maps, struct item *map, const char *name,
			  struct filling **result);

static bool fail_memory(struct json_reader *reader)
{
	return json_fail(reader, "out of memory");
}

static bool parse_global(struct maps *maps, struct item *global)
{
	const char *initial = string_at(global->description, "initial");
	u32 size = global->value.size;
	u8 *bytes = calloc(2, size); /* the value, and then its defaults */

	if (!bytes || !maps_add_setting(maps, (struct kelp_setting){ global->name, bytes, size }))
		return fail_memory(&maps->reader);
	literal_hex(initial, bytes + size, size);
	return read_value(&maps->reader, &global->value, bytes, bytes + size);
}

static bool parse_program(struct maps *maps, u8 *value)
{
	struct json_reader *reader = &maps->reader;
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
	struct json_reader *reader = &maps->reader;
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
		return read_value(&maps->reader, &map->value, value, NULL);
	if (map->content == CONTENT_PROGRAM)
		return parse_program(maps, value);
	if (json_peek(&maps->reader) != TOKEN_LIST)
		return parse_map_name(maps, value);
	if (!map->inner || !item_has_entries(map->inner))
		return json_fail(&maps->reader, "%s takes only maps of the program, by name",
				 map->name);
	snprintf(name, sizeof(name), "inner map %zu", maps->filling_count);
	if (!parse_entries(maps, map->inner, name, &inner))
		return false;
	inner->outer = filling;
	inner->outer_entry = filling->entries.count;
	return true;
}

static bool check_prefix(struct json_reader *reader, const struct shape *shape, const u8 *key)
{
	u32 bits, most = 8 * (shape->size - PREFIX_LENGTH_SIZE);

	memcpy(&bits, key, sizeof(bits));
	return bits <= most || json_fail(reader, "a prefix length is 0 to %u, not %u", most, bits);
}

static bool parse_entry(struct maps *maps, struct item *map, struct filling *filling)
{
	struct json_reader *reader = &maps->reader;
	u8 *key = memset(entry_key(&filling->entries, filling->entries.count), 0, map->key.size);
	u8 *value =
		memset(entry_value(&filling->entries, filling->entries.count), 0, map->value.size);
	bool needs_key = map->kind != ITEM_SEQUENCE, needs_value = true;
	const char *members = needs_key ? "one \"key\" and one \"value\"" : "only a \"value\"";
	const char *start = reader->token;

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
	return !reader->failed && (!map->key.is_prefix || check_prefix(reader, &map->key, key));
}

static bool reserve_entry(struct filling *filling)
{
	size_t capacity = filling->entries.capacity;
	const char **places;

	if (!entries_reserve(&filling->entries, 1))
		return false;
	if (capacity == filling->entries.capacity)
		return true;
	places = reallocarray(filling->places, filling->entries.capacity, sizeof(*places));
	if (places)
		filling->places = places;
	return places;
}

static bool check_unique(struct json_reader *reader, struct filling *filling)
{
	struct json_place first;
	struct twins twins;

	if (!entries_find_twins(&filling->entries, &twins))
		return fail_memory(reader);
	if (!twins.second)
		return true;
	first = json_locate(reader, filling->places[twins.first]);
	reader->token = filling->places[twins.second];
	return json_fail(reader, "%s already has this key, from line %zu, column %zu",
			 filling->entries.map->name, first.line, first.column);
}

static struct filling *add_filling(struct maps *maps, const struct item *map, const char *name)
{
	struct filling *filling = calloc(1, sizeof(*filling) + strlen(name) + 1);

	if (!filling)
		return NULL;
	filling->entries.map = map;
	filling->place = maps->reader.token;
	filling->next = maps->fillings;
	memcpy(filling->name, name, strlen(name) + 1);
	maps->fillings = filling;
	maps->filling_count++;
	return filling;
}

static bool parse_entries(struct maps *maps, struct item *map, const char *name,
			  struct filling **result)
{
	struct json_reader *reader = &maps->reader;
	const char *example =
		map->kind == ITEM_SEQUENCE ? "{\"value\": ...}" : "{\"key\": ..., \"value\": ...}";
	struct filling *filling;

	if (json_peek(reader) != TOKEN_LIST)
		return json_fail(reader, "%s is a map, and takes a list: [%s]", map->name, example);
	*result = filling = add_filling(maps, map, name);
	if (!filling)
		return fail_memory(reader);
	json_enter(reader);
	while (json_next_item(reader)) {
		if (json_peek(reader) != TOKEN_OBJECT)
			return json_fail(reader, "expected an entry of %s: %s", map->name, example);
		if (!reserve_entry(filling))
			return fail_memory(reader);
		filling->places[filling->entries.count] = reader->token;
		filling->entries.count += parse_entry(maps, map, filling);
	}
	return !reader->failed && check_unique(reader, filling);
}

static bool parse_item(struct maps *maps)
{
	struct json_reader *reader = &maps->reader;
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
	if (item->is_given)
		return json_fail(reader, "%s is given twice", item->name);
	item->is_given = true;
	if (item->kind == ITEM_EVENTS)
		return json_fail(reader, "%s carries events, and holds no entries", item->name);
	if (item->kind == ITEM_GLOBAL)
		return parse_global(maps, item);
	return parse_entries(maps, item, item->name, &filling);
}

int maps_parse(struct maps *maps, const char *path)
{
	struct json_reader *reader = &maps->reader;
	struct kelp_buffer file;
	int status = input_read(path, MAX_MAPS_FILE, &file);

	if (status)
		return status;
	maps->text = file.data;
	json_reader_init(reader, input_name(path), file.data, file.size);
	if (json_peek(reader) == TOKEN_OBJECT)
		json_enter(reader);
	else
		json_fail(
			reader,
			"expected a JSON object from the names of maps and globals to their contents");
	while (json_next_member(reader))
		parse_item(maps);
	return json_expect_end(reader) ? STATUS_DONE : report_usage("%s", reader->error.text);
}
