/*
 * An object's maps and globals with their shapes, from its inspect report, and
 * the system tables that every handle has.
 */
#pragma once

#include "kelp.h"
#include "shapes/types.h"

enum item_kind {
	ITEM_GLOBAL,
	ITEM_SECTION,  /* is reached only through its globals */
	ITEM_KEYED,    /* hashes and tries */
	ITEM_ARRAY,    /* always has all its elements */
	ITEM_SLOTS,    /* is indexed like an array, but may have gaps */
	ITEM_SEQUENCE, /* queues, stacks and Bloom filters, which have no keys */
	ITEM_EVENTS,   /* keeps nothing; its value is the shape of a record */
};

enum item_content {
	CONTENT_DATA,
	CONTENT_PROGRAM,
	CONTENT_MAP,
};

struct item {
	const char *name;
	enum item_kind kind;
	enum item_content content;
	struct shape key, value;
	struct item *inner; /* with CONTENT_MAP */
	const json_t *description;
	u32 cpus; /* how many values an entry has, side by side */
	bool is_per_cpu;
	bool is_table;	 /* one of the system tables */
	bool is_given;	 /* a file has named it */
	bool is_claimed; /* by one that has not been put into a handle yet */
	char *key_label, *value_label;
};

struct catalog {
	json_t *description;
	struct item *items; /* the object's maps come first, so a map's index is its place here */
	size_t count, map_count;
	struct item **by_name; /* sorted, without sections */
	size_t named_count;
};

/* Returns a negative errno, or 0. Release @catalog afterwards even if this fails. */
int catalog_inspect(struct catalog *catalog, const struct kelp_source *source,
		    const struct kelp_options *options, struct kelp_error *error);
void catalog_release(struct catalog *catalog);

struct item *catalog_find(const struct catalog *catalog, const char *name, size_t len);

/* The name of the program at @index, or NULL past the last. */
const char *catalog_program(const struct catalog *catalog, size_t index);

bool item_has_entries(const struct item *item);
bool item_is_constant(const struct item *item);

/* Of the values of all CPUs. */
static inline size_t item_value_size(const struct item *map)
{
	return (size_t)map->value.size * map->cpus;
}

/* The "maps" of kelp_tables.h and their "types", as a report would give them; or NULL. */
json_t *describe_system_tables(void);
