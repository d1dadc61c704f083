/* The parts of a dump's reader. */
#pragma once

#include "loader/filling.h"

static inline bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* An entry that is being read. */
struct dumped_entry {
	struct filling *filling;
	u8 *key, *value;
	u8 *of_cpu;	   /* room for one CPU's value */
	bool *cpus_differ; /* in any entry so far */
};

/* entries.c: takes the value that is in @of_cpu, and zeroes that again. */
void entry_take_cpu(const struct dumped_entry *entry);
bool entries_read_json(struct dumped_entry *entry);

/* rows.c */
bool rows_start_at(const char *text);
bool entries_read_rows(struct dumped_entry *entry);

/* value.c: a key, a value or a global, as bytes or by its type, into zeroed @bytes. */
bool value_read_dumped(struct json_reader *reader, const struct shape *shape, u8 *bytes);

/* Whether a list of bytes, as in ["0x0a", "0x00"], comes next. */
bool value_is_bytes(struct json_reader *reader);
