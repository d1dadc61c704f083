/* Entries in JSON. One has a "key", and a "value" or each CPU's in "values". */
#include "loader/bpftool/forms.h"

void entry_take_cpu(const struct dumped_entry *entry)
{
	const u32 size = entry->filling->entries.map->value.size;

	if (bytes_are_zero(entry->value, size))
		memcpy(entry->value, entry->of_cpu, size);
	else if (!bytes_are_zero(entry->of_cpu, size) &&
		 memcmp(entry->value, entry->of_cpu, size) != 0)
		*entry->cpus_differ = true;
	memset(entry->of_cpu, 0, size);
}

static bool read_cpus(const struct dumped_entry *entry)
{
	struct json_reader *reader = entry->filling->reader;

	if (!json_enter_a(reader, TOKEN_LIST))
		return false;
	while (json_next_item(reader) && json_enter_a(reader, TOKEN_OBJECT)) {
		while (json_next_member(reader)) {
			if (json_scalar_is(reader, "value"))
				value_read_dumped(reader, &entry->filling->entries.map->value,
						  entry->of_cpu);
			else
				json_skip(reader);
		}
		entry_take_cpu(entry);
	}
	return !reader->failed;
}

/* A slot that holds nothing is printed with {"error": ...} for its value. */
static bool is_empty_slot(struct json_reader *reader, const struct item *map)
{
	return map->kind == ITEM_SLOTS && json_peek(reader) == TOKEN_OBJECT &&
	       starts_with(reader->next + 1 + strspn(reader->next + 1, " \r\n"), "\"error\"");
}

static bool read_entry(struct dumped_entry *entry)
{
	struct json_reader *reader = entry->filling->reader;
	const struct item *map = entry->filling->entries.map;
	bool has_key = false, has_value = false, is_empty = false;

	while (json_next_member(reader)) {
		if (!has_key && json_scalar_is(reader, "key")) {
			has_key = value_read_dumped(reader, &map->key, entry->key);
		} else if (!has_value && json_scalar_is(reader, "value")) {
			is_empty = is_empty_slot(reader, map);
			has_value = is_empty ? json_skip(reader) :
					       value_read_dumped(reader, &map->value, entry->value);
		} else if (!has_value && json_scalar_is(reader, "values")) {
			has_value = read_cpus(entry);
		} else if (json_scalar_is(reader, "formatted")) {
			json_skip(reader);
		} else {
			json_fail(reader, "\"%.80s\" has no place in an entry of bpftool's",
				  reader->scalar);
		}
	}
	if (!has_key || !has_value)
		return json_fail(reader, "this entry has no \"%s\"", has_key ? "value" : "key");
	return is_empty || filling_keep_entry(entry->filling);
}

bool entries_read_json(struct dumped_entry *entry)
{
	struct json_reader *reader = entry->filling->reader;

	if (!json_enter_a(reader, TOKEN_LIST))
		return false;
	while (json_next_item(reader) && json_enter_a(reader, TOKEN_OBJECT) &&
	       filling_start_entry(entry->filling, &entry->key, &entry->value))
		read_entry(entry);
	return !reader->failed;
}
