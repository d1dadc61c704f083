/* Which form a dump has, and which map or globals it is of. */
#include "loader/bpftool/dump.h"

#include <linux/bpf.h>
#include <stdlib.h>

#include "loader/bpftool/forms.h"

/* Where a reader stood, to read from there again. */
struct mark {
	const char *next;
	bool after_value;
};

static struct mark mark_of(const struct json_reader *reader)
{
	return (struct mark){ reader->next, reader->after_value };
}

static void go_back(struct json_reader *reader, struct mark mark)
{
	reader->token = reader->next = mark.next;
	reader->after_value = mark.after_value;
	reader->failed = reader->lacks_memory;
}

/* Moves to the value of a member of the object that comes next. */
static bool seek_member(struct json_reader *reader, const char *name)
{
	if (!json_enter_a(reader, TOKEN_OBJECT))
		return false;
	while (json_next_member(reader)) {
		if (json_scalar_is(reader, name))
			return true;
		json_skip(reader);
	}
	return false;
}

static bool seek_in_first(struct json_reader *reader, const char *name)
{
	return json_enter_a(reader, TOKEN_LIST) && json_next_item(reader) &&
	       seek_member(reader, name);
}

static bool first_has(struct json_reader *reader, const char *name)
{
	const struct mark start = mark_of(reader);
	const bool has = seek_in_first(reader, name);

	go_back(reader, start);
	return has;
}

/* Whether the first entry has the bytes of @shape, in a list that kelp's notation would refuse. */
static bool first_has_bytes(struct json_reader *reader, const char *name, const struct shape *shape)
{
	const struct mark start = mark_of(reader);
	const bool has = seek_in_first(reader, name) && value_is_bytes(reader);
	u32 count = 0;

	if (has)
		for (json_enter(reader); json_next_item(reader); count++)
			json_skip(reader);
	go_back(reader, start);
	return has && (shape->kind != SHAPE_ARRAY || count > shape->count);
}

static bool is_line(const char *line, const char *text)
{
	return strcspn(line, "\r\n") == strlen(text) && starts_with(line, text);
}

/*
 * Nothing else tells a dump by types from a list in kelp's own notation. It opens with "[{" alone,
 * is indented by four, and closes in the first column.
 */
static bool has_typed_layout(const char *list)
{
	const char *last = list, *at = strchr(list, '\n');

	if (!is_line(list, "[{") || !at || !starts_with(at + 1, "        \"key\": "))
		return false;
	for (; at && starts_with(at + 1, "    "); at = strchr(at + 1, '\n'))
		last = at + 1;
	return at && at[1] == ']' && is_line(last, "    }");
}

bool bpftool_is_file(struct json_reader *reader)
{
	return json_peek(reader) == TOKEN_LIST || rows_start_at(reader->next);
}

bool bpftool_is_list(struct json_reader *reader, const struct item *map)
{
	return json_peek(reader) == TOKEN_LIST && !reader->failed && map->content == CONTENT_DATA &&
	       (has_typed_layout(reader->next) || first_has(reader, "formatted") ||
		first_has(reader, "values") || first_has_bytes(reader, "key", &map->key) ||
		first_has_bytes(reader, "value", &map->value));
}

/* Leaves a filling behind only if it succeeds. */
static bool read_entries(struct kelp_loader *loader, const struct item *map, bool *cpus_differ)
{
	struct json_reader *reader = &loader->files->reader;
	const bool is_json = json_peek(reader) == TOKEN_LIST;
	struct dumped_entry entry = { .filling = filling_start(loader, map) };

	if (!entry.filling)
		return false;
	entry.of_cpu = calloc(1, map->value.size + 1);
	entry.cpus_differ = cpus_differ;
	if (entry.of_cpu)
		(is_json ? entries_read_json : entries_read_rows)(&entry);
	else
		json_fail_memory(reader);
	free(entry.of_cpu);
	if (filling_finish(entry.filling))
		return true;
	filling_drop(loader);
	return false;
}

static bool holds_data(const struct item *item)
{
	return item_has_entries(item) && item->content == CONTENT_DATA && item->key.size;
}

bool bpftool_read_map(struct kelp_loader *loader, const struct item *map)
{
	struct json_reader *reader = &loader->files->reader;
	bool cpus_differ = false;

	if (!holds_data(map))
		return json_fail(reader, "%s cannot be filled from bpftool's dump%s", map->name,
				 map->content == CONTENT_DATA ? "" : ", which has a kernel's ids");
	if (!read_entries(loader, map, &cpus_differ))
		return false;
	if (cpus_differ)
		json_note(
			reader,
			"%s: note: the CPUs differ in %s, so each entry gets the first value that is not zero",
			reader->name, map->name);
	return true;
}

static bool read_global(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;
	struct item *global = catalog_find(&loader->catalog, reader->scalar, reader->scalar_len);
	u8 *bytes;

	/* A constant inside a function, such as a format. */
	if (!global && strchr(reader->scalar, '.'))
		return json_skip(reader);
	if (!global || global->kind != ITEM_GLOBAL)
		return json_fail(reader, "there is no global \"%.80s\"", reader->scalar);
	bytes = filling_claim(reader, global) ? filling_start_global(loader, global) : NULL;
	return bytes && value_read_dumped(reader, &global->value, bytes);
}

/* Moves to the list in {".data": [{"name": value}, ...]}, if the dump is of such a section. */
static bool seek_globals(struct json_reader *reader)
{
	const struct mark start = mark_of(reader);
	const bool is_at_value =
		first_has(reader, "formatted") ?
			seek_in_first(reader, "formatted") && seek_member(reader, "value") :
			seek_in_first(reader, "value");

	if (is_at_value && json_enter_a(reader, TOKEN_OBJECT) && json_next_member(reader) &&
	    *reader->scalar == '.')
		return true;
	go_back(reader, start);
	return false;
}

static bool read_globals(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;

	if (!json_enter_a(reader, TOKEN_LIST))
		return false;
	while (json_next_item(reader) && json_enter_a(reader, TOKEN_OBJECT))
		while (json_next_member(reader))
			read_global(loader);
	/* Only closing brackets are left. */
	reader->next += strspn(reader->next, "]} \t\r\n");
	return !reader->failed;
}

/* Linux keeps only the start of a long name. */
static struct item *find_by_kernel_name(const struct catalog *catalog, const char *name, size_t len)
{
	struct item *found = catalog_find(catalog, name, len);

	if (found || len != BPF_OBJ_NAME_LEN - 1)
		return found;
	for (size_t i = 0; i < catalog->map_count; i++) {
		if (strncmp(catalog->items[i].name, name, len) != 0)
			continue;
		if (found)
			return NULL;
		found = &catalog->items[i];
	}
	return found;
}

/* Several maps, each as {"id": ..., "name": ..., "elements": [...]}. */
static bool read_named(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;

	json_enter_a(reader, TOKEN_LIST);
	while (json_next_item(reader) && json_enter_a(reader, TOKEN_OBJECT)) {
		struct item *map = NULL;

		while (json_next_member(reader)) {
			if (json_scalar_is(reader, "name") && json_read_scalar(reader)) {
				map = find_by_kernel_name(&loader->catalog, reader->scalar,
							  reader->scalar_len);
				if (!map)
					json_fail(reader, "there is no map \"%.80s\"",
						  reader->scalar);
			} else if (!json_scalar_is(reader, "elements")) {
				json_skip(reader);
			} else if (!map) {
				json_fail(reader, "these elements come before any \"name\"");
			} else if (filling_claim(reader, map)) {
				bpftool_read_map(loader, map);
			}
		}
	}
	return !reader->failed;
}

static bool is_candidate(const struct item *item)
{
	return holds_data(item) && !item->is_table && !item->is_claimed;
}

static bool fits(struct kelp_loader *loader, const struct item *map)
{
	struct json_reader *reader = &loader->files->reader;
	const struct mark start = mark_of(reader);
	const bool is_read = read_entries(loader, map, &(bool){ false });

	if (is_read)
		filling_drop(loader);
	go_back(reader, start);
	return is_read;
}

/* With one candidate, that is given even if it does not fit, so that reading it says why. */
static struct item *find_by_fit(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;
	const struct catalog *catalog = &loader->catalog;
	struct item *candidate = NULL, *fitting = NULL;
	size_t candidates = 0, count = 0;

	for (struct item *map = catalog->items; map < catalog->items + catalog->map_count; map++) {
		if (!is_candidate(map))
			continue;
		candidate = map;
		candidates++;
		if (count < 2 && fits(loader, map)) {
			fitting = map;
			count++;
		}
	}
	if (count == 1 || candidates == 1)
		return fitting ?: candidate;
	json_fail(reader, "this dump names no map, and fits %s; give --maps MAP=%s",
		  count ? "several" : "none", reader->name);
	for (size_t i = 0; i < catalog->map_count; i++)
		if (is_candidate(&catalog->items[i]))
			complaint_offer(&reader->error, catalog->items[i].name);
	return NULL;
}

bool bpftool_read_any(struct kelp_loader *loader)
{
	struct json_reader *reader = &loader->files->reader;
	const char *name = basename(reader->name);
	struct item *map;

	if (first_has(reader, "elements") || first_has(reader, "name"))
		return read_named(loader);
	if (seek_globals(reader))
		return read_globals(loader);
	map = catalog_find(&loader->catalog, name, strcspn(name, "."));
	if (!map || !is_candidate(map))
		map = find_by_fit(loader);
	return map && filling_claim(reader, map) && bpftool_read_map(loader, map);
}
