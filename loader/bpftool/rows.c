/*
 * Entries as rows of hex, which break wherever they are long:
 *
 *	key: 01 00 00 00  value: 09 00 00 00
 *	key:
 *	02 00 00 00
 *	value (CPU 00): 09 00 00 00
 *	Found 2 elements
 */
#include <ctype.h>
#include <stdlib.h>

#include "loader/bpftool/forms.h"
#include "shapes/literal.h"

/* With several maps of one name, each starts with its id and a colon. */
bool rows_start_at(const char *text)
{
	return starts_with(text, "key:") || starts_with(text, "Found ") ||
	       (isdigit((u8)*text) && text[strspn(text, "0123456789")] == ':');
}

static bool take(struct json_reader *reader, const char *word)
{
	json_peek(reader);
	if (reader->failed || !starts_with(reader->next, word))
		return false;
	reader->next += strlen(word);
	return true;
}

static bool is_byte(const char *at)
{
	return isxdigit((u8)at[0]) && isxdigit((u8)at[1]) && (!at[2] || isspace((u8)at[2]));
}

static bool read_hex(struct json_reader *reader, const struct shape *shape, u8 *bytes)
{
	const char *start = reader->token;
	size_t count = 0;

	for (json_peek(reader); is_byte(reader->next); json_peek(reader), count++) {
		if (count < shape->size)
			literal_hex((char[]){ reader->next[0], reader->next[1], 0 }, bytes + count,
				    1);
		reader->next += 2;
	}
	reader->token = start;
	return count == shape->size ||
	       json_fail(reader, "%s takes %u bytes, not %zu", shape->label, shape->size, count);
}

static bool read_values(const struct dumped_entry *entry)
{
	struct json_reader *reader = entry->filling->reader;
	const struct shape *shape = &entry->filling->entries.map->value;
	bool has_value = false;

	if (take(reader, "value:"))
		return take(reader, "<no entry>") || (read_hex(reader, shape, entry->value) &&
						      filling_keep_entry(entry->filling));
	while (take(reader, "value (CPU ")) {
		reader->next += strspn(reader->next, "0123456789");
		has_value = take(reader, "):") && read_hex(reader, shape, entry->of_cpu);
		entry_take_cpu(entry);
	}
	return has_value ? filling_keep_entry(entry->filling) :
			   json_fail(reader, "expected \"value:\"");
}

bool entries_read_rows(struct dumped_entry *entry)
{
	struct json_reader *reader = entry->filling->reader;

	if (isdigit((u8)*reader->next))
		return json_fail(reader, "this is a dump of several maps; dump one, by its id");
	while (take(reader, "key:") &&
	       filling_start_entry(entry->filling, &entry->key, &entry->value) &&
	       read_hex(reader, &entry->filling->entries.map->key, entry->key))
		read_values(entry);
	if (take(reader, "Found "))
		reader->next += strcspn(reader->next, "\r\n");
	return !reader->failed;
}
