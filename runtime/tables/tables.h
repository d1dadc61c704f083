/*
 * runtime/tables/: the tables of kelp_tables.h, from which helpers answer questions about the
 * system. It may include bytecode/ and all of runtime/.
 *
 * A table is made when the host first names it or a program first adds to it, so one that
 * nobody uses costs nothing. Until then its place in instance->maps is NULL.
 */
#pragma once

#include "runtime/maps/impl.h"

/* TABLE_COUNT if there is none of that name. */
enum system_table table_named(const char *name);

const struct map_def *table_definition(enum system_table table);

/* Makes it if need be. NULL without memory. */
struct map *table_open(struct instance *instance, enum system_table table);
int tables_open_all(struct instance *instance, struct kelp_error *error);

/* NULL if neither this run nor one that it shares state with has made it. */
static inline struct map *table_if_made(struct instance *instance, enum system_table table)
{
	struct map *map = instance->maps[instance->object->maps.count + table];

	if (likely(map || !instance->member))
		return map;
	return LOAD_ACQUIRE(instance->member->commons->tables) & BIT(table) ?
		       table_open(instance, table) :
		       NULL;
}

/* NULL if it is empty. That question is counted, so that users learn what their run lacked. */
struct map *table_consult(struct instance *instance, enum system_table table);

/* Consults it for the value of @key, or NULL. */
void *table_ask(struct instance *instance, enum system_table table, const void *key);
