#include "shapes/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct map_traits {
	const char *name;
	enum item_kind kind;
	enum item_content content;
};

/* Any other kind of map has keys and plain data. */
static const struct map_traits map_traits[] = {
	{ "array", ITEM_ARRAY, CONTENT_DATA },
	{ "percpu_array", ITEM_ARRAY, CONTENT_DATA },
	{ "prog_array", ITEM_SLOTS, CONTENT_PROGRAM },
	{ "array_of_maps", ITEM_SLOTS, CONTENT_MAP },
	{ "hash_of_maps", ITEM_KEYED, CONTENT_MAP },
	{ "cgroup_array", ITEM_SLOTS, CONTENT_DATA },
	{ "devmap", ITEM_SLOTS, CONTENT_DATA },
	{ "cpumap", ITEM_SLOTS, CONTENT_DATA },
	{ "xskmap", ITEM_SLOTS, CONTENT_DATA },
	{ "queue", ITEM_SEQUENCE, CONTENT_DATA },
	{ "stack", ITEM_SEQUENCE, CONTENT_DATA },
	{ "bloom_filter", ITEM_SEQUENCE, CONTENT_DATA },
	{ "ringbuf", ITEM_EVENTS, CONTENT_DATA },
	{ "perf_event_array", ITEM_EVENTS, CONTENT_DATA },
};

static struct map_traits traits_of(const json_t *map)
{
	if (json_is_true(json_object_get(map, "section")))
		return (struct map_traits){ .kind = ITEM_SECTION };
	for (size_t i = 0; i < ARRAY_SIZE(map_traits); i++) {
		if (!strcmp(map_traits[i].name, string_at(map, "kind")))
			return map_traits[i];
	}
	return (struct map_traits){ .kind = ITEM_KEYED };
}

bool item_has_entries(const struct item *item)
{
	return item->kind != ITEM_GLOBAL && item->kind != ITEM_SECTION && item->kind != ITEM_EVENTS;
}

bool item_is_constant(const struct item *item)
{
	return json_is_true(json_object_get(item->description, "constant"));
}

static char *make_label(const char *map, const char *part)
{
	char *label;

	return asprintf(&label, "%s.%s", map, part) < 0 ? NULL : label;
}

static bool build_key(struct item *item, const json_t *types)
{
	const json_t *map = item->description;
	struct place place = { item->key_label, item->name, number_at(map, "key_size") };
	struct shape *key = &item->key;

	if (!strcmp(string_at(map, "kind"), "strings") && place.size > 1) {
		*key = (struct shape){ .label = item->key_label,
				       .notation = NOTATION_TEXT,
				       .size = place.size,
				       .is_string = true,
				       .ignores_case = number_at(map, "flags") & KELP_F_NO_CASE };
		return true;
	}
	if (!shape_build(key, types, type_at(types, map, "key_type"), place))
		return false;
	key->is_prefix =
		!strcmp(string_at(map, "kind"), "lpm_trie") && key->size > PREFIX_LENGTH_SIZE;
	key->may_be_port &= item->kind != ITEM_SLOTS;
	/* An index is a number whether or not there is BTF to say so. */
	if (item->kind != ITEM_KEYED && key->kind == SHAPE_OPAQUE && key->size == sizeof(u32)) {
		key->kind = SHAPE_INTEGER;
		key->notation = NOTATION_NUMBER;
	}
	return true;
}

/* The value that a perf event array declares is its slots' descriptor, unless it is a struct. */
static bool build_record(struct item *item, const json_t *types)
{
	const json_t *type = type_at(types, item->description, "value_type");
	const struct place place = { item->value_label, NULL, number_at(type, "size") };
	const bool is_ring = !strcmp(string_at(item->description, "kind"), "ringbuf");

	if (!place.size)
		return true;
	if (!shape_build(&item->value, types, type, place))
		return false;
	if (!is_ring && !shape_has_members(&item->value))
		shape_release(&item->value);
	return true;
}

static bool build_map(struct item *item, const json_t *types, const json_t *map, const char *name)
{
	struct map_traits traits = traits_of(map);
	struct place value;

	*item = (struct item){
		.name = name,
		.kind = traits.kind,
		.content = traits.content,
		.description = map,
		.cpus = 1,
		.is_per_cpu = strstr(string_at(map, "kind"), "percpu"),
		.is_table = json_is_true(json_object_get(map, "system")),
		.key_label = make_label(name, "key"),
		.value_label = make_label(name, "value"),
	};
	if (!item->key_label || !item->value_label)
		return false;
	if (item->kind == ITEM_EVENTS)
		return build_record(item, types);
	if (!item_has_entries(item))
		return true;
	value = (struct place){ item->value_label, NULL, number_at(map, "value_size") };
	if (item->content != CONTENT_DATA)
		value.size = sizeof(u32);
	if (!build_key(item, types) ||
	    !shape_build(&item->value, types, type_at(types, map, "value_type"), value))
		return false;
	if (item->content != CONTENT_MAP || !json_is_object(json_object_get(map, "inner")))
		return true;
	item->inner = calloc(1, sizeof(*item->inner));
	return item->inner &&
	       build_map(item->inner, types, json_object_get(map, "inner"), item->value_label);
}

static bool build_global(struct item *item, const json_t *types, const json_t *global)
{
	const char *name = string_at(global, "name");

	*item = (struct item){ .name = name, .kind = ITEM_GLOBAL, .description = global };
	return shape_build(&item->value, types, type_at(types, global, "type"),
			   (struct place){ name, name, number_at(global, "size") });
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct item *const *)a)->name, (*(struct item *const *)b)->name);
}

static bool build_items(struct catalog *catalog)
{
	const json_t *maps = json_object_get(catalog->description, "maps");
	const json_t *globals = json_object_get(catalog->description, "globals");
	const json_t *types = json_object_get(catalog->description, "types");
	size_t total = json_array_size(maps) + json_array_size(globals);

	catalog->items = calloc(total, sizeof(*catalog->items));
	catalog->by_name = calloc(total, sizeof(struct item *));
	if (!catalog->items || !catalog->by_name)
		return false;
	for (size_t i = 0; i < total; i++) {
		struct item *item = &catalog->items[catalog->count++];
		const json_t *map = json_array_get(maps, i);

		if (!(map ? build_map(item, types, map, string_at(map, "name")) :
			    build_global(item, types,
					 json_array_get(globals, i - json_array_size(maps)))))
			return false;
		if (item->kind != ITEM_SECTION && (item->kind != ITEM_GLOBAL || item->value.size))
			catalog->by_name[catalog->named_count++] = item;
	}
	qsort(catalog->by_name, catalog->named_count, sizeof(struct item *), compare_names);
	return true;
}

static int read_description(struct catalog *catalog, const struct kelp_source *source,
			    const struct kelp_options *options, struct kelp_error *error)
{
	struct kelp_buffer text = { 0 };
	json_error_t syntax;
	const int err = kelp_report(source, options, KELP_REPORT_INSPECT_JSON, &text, error);

	catalog->description = err ? NULL : json_loadb(text.data, text.size, 0, &syntax);
	free(text.data);
	if (err)
		return err;
	if (!catalog->description)
		return error_set(error, KELP_ERROR_SYSTEM, -ENOMEM,
				 "%s: cannot read its description: %s",
				 source->name ?: "the program", syntax.text);
	catalog->map_count = json_array_size(json_object_get(catalog->description, "maps"));
	return 0;
}

static void count_cpus(struct item *map, u32 cpus)
{
	if (map->is_per_cpu)
		map->cpus = MAX(cpus, 1);
	if (map->inner)
		count_cpus(map->inner, cpus);
}

static bool add_tables(json_t *description, const json_t *tables)
{
	return !json_object_update(json_object_get(description, "types"),
				   json_object_get(tables, "types")) &&
	       !json_array_extend(json_object_get(description, "maps"),
				  json_object_get(tables, "maps"));
}

int catalog_inspect(struct catalog *catalog, const struct kelp_source *source,
		    const struct kelp_options *options, struct kelp_error *error)
{
	json_t *tables = describe_system_tables(); /* first, while a spare worker is starting */
	int err;

	*catalog = (struct catalog){ 0 };
	err = read_description(catalog, source, options, error);
	if (!err && !(add_tables(catalog->description, tables) && build_items(catalog)))
		err = error_no_memory(error);
	json_decref(tables);
	for (size_t i = 0; !err && options && i < catalog->map_count; i++)
		count_cpus(&catalog->items[i], options->share_with ?
						       kelp_get_info(options->share_with)->cpus :
						       options->cpus);
	return err;
}

static void release_item(struct item *item)
{
	if (item->inner)
		release_item(item->inner);
	free(item->inner);
	shape_release(&item->key);
	shape_release(&item->value);
	free(item->key_label);
	free(item->value_label);
}

void catalog_release(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++)
		release_item(&catalog->items[i]);
	free(catalog->items);
	free(catalog->by_name);
	json_decref(catalog->description);
}

struct item *catalog_find(const struct catalog *catalog, const char *name, size_t len)
{
	for (size_t low = 0, high = catalog->named_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct item *item = catalog->by_name[middle];
		int order = strncmp(item->name, name, len);

		if (!order && strlen(item->name) == len)
			return item;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

const char *catalog_program(const struct catalog *catalog, size_t index)
{
	const json_t *program =
		json_array_get(json_object_get(catalog->description, "programs"), index);

	return program ? string_at(program, "name") : NULL;
}
