#include "loader/filling.h"

#include <stdlib.h>

#include "shapes/literal.h"

struct filling *filling_start(struct kelp_loader *loader, const struct item *map)
{
	struct filling *filling = calloc(1, sizeof(*filling));

	if (!filling) {
		json_fail_memory(&loader->files->reader);
		return NULL;
	}
	filling->entries.map = map;
	filling->reader = &loader->files->reader;
	filling->place = filling->reader->token;
	filling->next = loader->fillings;
	filling->name = map->name;
	loader->fillings = filling;
	return filling;
}

void filling_drop(struct kelp_loader *loader)
{
	struct filling *filling = loader->fillings;

	loader->fillings = filling->next;
	entries_release(&filling->entries);
	free((void *)filling->places);
	free(filling);
}

void filling_forget_all(struct kelp_loader *loader)
{
	while (loader->fillings)
		filling_drop(loader);
	while (loader->files) {
		struct maps_file *file = loader->files;

		loader->files = file->next;
		json_reader_release(&file->reader);
		free(file);
	}
	while (loader->setting_count)
		free((void *)loader->settings[--loader->setting_count].value);
	free(loader->settings);
	loader->settings = NULL;
	for (size_t i = 0; i < loader->catalog.count; i++)
		loader->catalog.items[i].is_claimed = false;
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

bool filling_start_entry(struct filling *filling, u8 **key, u8 **value)
{
	struct entries *entries = &filling->entries;

	if (!reserve_entry(filling)) {
		json_fail_memory(filling->reader);
		return false;
	}
	filling->places[entries->count] = filling->reader->token;
	*key = memset(entry_key(entries, entries->count), 0, entries->map->key.size);
	*value = memset(entry_value(entries, entries->count), 0, item_value_size(entries->map));
	return true;
}

static void copy_to_cpus(const struct filling *filling)
{
	const struct item *map = filling->entries.map;
	u8 *value = entry_value(&filling->entries, filling->entries.count);

	for (size_t cpu = 1; cpu < map->cpus; cpu++)
		memcpy(value + cpu * map->value.size, value, map->value.size);
}

static bool check_prefix(struct json_reader *reader, const struct shape *shape, const u8 *key)
{
	u32 bits, most = 8 * (shape->size - PREFIX_LENGTH_SIZE);

	memcpy(&bits, key, sizeof(bits));
	return bits <= most || json_fail(reader, "a prefix length is 0 to %u, not %u", most, bits);
}

bool filling_keep_entry(struct filling *filling)
{
	struct entries *entries = &filling->entries;
	const struct shape *key = &entries->map->key;

	filling->reader->token = filling->places[entries->count];
	if (filling->reader->failed ||
	    (key->is_prefix &&
	     !check_prefix(filling->reader, key, entry_key(entries, entries->count))))
		return false;
	if (!filling->has_each_cpu)
		copy_to_cpus(filling);
	filling->has_each_cpu = false;
	entries->count++;
	return true;
}

bool filling_finish(struct filling *filling)
{
	struct json_reader *reader = filling->reader;
	struct json_place first;
	struct twins twins;

	if (reader->failed)
		return false;
	if (!entries_find_twins(&filling->entries, &twins))
		return json_fail_memory(reader);
	if (!twins.second)
		return true;
	first = json_locate(reader, filling->places[twins.first]);
	reader->token = filling->places[twins.second];
	return json_fail(reader, "%s already has this key, from line %zu, column %zu",
			 filling->entries.map->name, first.line, first.column);
}

u8 *filling_start_global(struct kelp_loader *loader, const struct item *global)
{
	const u32 size = global->value.size;
	struct kelp_setting *settings =
		reallocarray(loader->settings, loader->setting_count + 1, sizeof(*settings));
	u8 *bytes = settings ? calloc(2, size) : NULL;

	loader->settings = settings ?: loader->settings;
	if (!bytes) {
		json_fail_memory(&loader->files->reader);
		return NULL;
	}
	settings[loader->setting_count++] = (struct kelp_setting){ global->name, bytes, size };
	literal_hex(string_at(global->description, "initial"), bytes + size, size);
	return bytes;
}

bool filling_claim(struct json_reader *reader, struct item *item)
{
	if (item->is_claimed)
		return json_fail(reader, "%s is given twice", item->name);
	if (item->kind == ITEM_EVENTS)
		return json_fail(reader, "%s carries events, and holds no entries", item->name);
	item->is_given = item->is_claimed = true;
	return true;
}
