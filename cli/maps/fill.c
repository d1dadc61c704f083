/* Puts the entries that were parsed into the open program's maps. */
#include <stdlib.h>
#include <string.h>

#include "cli/maps/filling.h"
#include "cli/report.h"

static bool fail_call(struct json_reader *reader, struct kelp *kelp)
{
	return json_fail(reader, "%s", kelp_last_error(kelp)->message);
}

/* An LRU map would take too many entries and quietly evict the first. */
static bool check_room(struct json_reader *reader, const struct filling *filling, u32 max_entries)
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

static bool create_inner(struct maps *maps, struct kelp *kelp, const struct filling *filling)
{
	int index = kelp_map_create(kelp, filling->outer->name, filling->name);
	char key[16];

	if (index < 0)
		return fail_call(filling->reader, kelp);
	memcpy(entry_value(&filling->outer->entries, filling->outer_entry), &index, sizeof(index));
	snprintf(key, sizeof(key), "%d", index);
	if (!maps->inner_names)
		maps->inner_names = json_object();
	return !json_object_set_new(maps->inner_names, key, json_string(filling->name)) ||
	       json_fail(filling->reader, "out of memory");
}

static bool fill_map(struct maps *maps, struct kelp *kelp, const struct filling *filling)
{
	const struct entries *entries = &filling->entries;
	struct kelp_elements elements = { entries->keys, entries->values, entries->map->key.size,
					  entries->map->value.size, entries->count };
	struct json_reader *reader = filling->reader;
	struct kelp_map_info info;

	reader->token = filling->place;
	if (filling->outer && !create_inner(maps, kelp, filling))
		return false;
	if (kelp_map_get_info(kelp, filling->name, &info))
		return fail_call(reader, kelp);
	if (!check_room(reader, filling, info.max_entries))
		return false;
	if (!entries->count || !kelp_map_write(kelp, filling->name, &elements, KELP_UPDATE_ANY))
		return true;
	if (elements.count < entries->count)
		reader->token = filling->places[elements.count];
	return fail_call(reader, kelp);
}

static void release_files(struct maps *maps)
{
	while (maps->fillings)
		filling_drop(maps);
	while (maps->files) {
		struct maps_file *file = maps->files;

		maps->files = file->next;
		json_reader_release(&file->reader);
		free(file->text);
		free(file);
	}
}

int maps_fill(struct maps *maps, struct kelp *kelp)
{
	for (const struct filling *filling = maps->fillings; filling; filling = filling->next) {
		if (!fill_map(maps, kelp, filling)) {
			/* A program for a slot may be refused or unsupported. */
			struct kelp_error error = { .kind = kelp_last_error(kelp)->kind };

			snprintf(error.message, sizeof(error.message), "%s",
				 filling->reader->error.text);
			return report_error(&error);
		}
	}
	release_files(maps);
	return STATUS_DONE;
}

bool maps_add_setting(struct maps *maps, struct kelp_setting setting)
{
	struct kelp_setting *settings =
		reallocarray(maps->settings, maps->setting_count + 1, sizeof(setting));

	if (!settings) {
		free((void *)setting.value);
		return false;
	}
	maps->settings = settings;
	settings[maps->setting_count++] = setting;
	return true;
}

void maps_release(struct maps *maps)
{
	release_files(maps);
	for (u32 i = 0; i < maps->setting_count; i++)
		free((void *)maps->settings[i].value);
	free(maps->settings);
	json_decref(maps->inner_names);
	catalog_release(&maps->catalog);
}
