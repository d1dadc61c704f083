#include "cli/maps/filling.h"

#include <stdlib.h>

#include "cli/maps/literal.h"

static bool fail_memory(struct json_reader *reader)
{
	return json_fail(reader, "out of memory");
}

struct filling *filling_start(struct maps *maps, const struct item *map, const char *name)
{
	struct filling *filling = calloc(1, sizeof(*filling) + strlen(name) + 1);

	if (!filling) {
		fail_memory(&maps->files->reader);
		return NULL;
	}
	filling->entries.map = map;
	filling->reader = &maps->files->reader;
	filling->place = filling->reader->token;
	filling->next = maps->fillings;
	memcpy(filling->name, name, strlen(name) + 1);
	maps->fillings = filling;
	maps->filling_count++;
	return filling;
}

void filling_drop(struct maps *maps)
{
	struct filling *filling = maps->fillings;

	maps->fillings = filling->next;
	entries_release(&filling->entries);
	free((void *)filling->places);
	free(filling);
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
		fail_memory(filling->reader);
		return false;
	}
	filling->places[entries->count] = filling->reader->token;
	*key = memset(entry_key(entries, entries->count), 0, entries->map->key.size);
	*value = memset(entry_value(entries, entries->count), 0, entries->map->value.size);
	return true;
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
		return fail_memory(reader);
	if (!twins.second)
		return true;
	first = json_locate(reader, filling->places[twins.first]);
	reader->token = filling->places[twins.second];
	return json_fail(reader, "%s already has this key, from line %zu, column %zu",
			 filling->entries.map->name, first.line, first.column);
}

u8 *filling_start_global(struct maps *maps, const struct item *global)
{
	const u32 size = global->value.size;
	u8 *bytes = calloc(2, size);

	if (!bytes || !maps_add_setting(maps, (struct kelp_setting){ global->name, bytes, size })) {
		fail_memory(&maps->files->reader);
		return NULL;
	}
	literal_hex(string_at(global->description, "initial"), bytes + size, size);
	return bytes;
}

bool filling_claim(struct json_reader *reader, struct item *item)
{
	if (item->is_given)
		return json_fail(reader, "%s is given twice", item->name);
	if (item->kind == ITEM_EVENTS)
		return json_fail(reader, "%s carries events, and holds no entries", item->name);
	item->is_given = true;
	return true;
}
