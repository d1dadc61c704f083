#include "jit/build/tables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/maps/map.h"

struct jit_table {
	struct jit_table *next;
	size_t size;
	_Alignas(CACHE_LINE) u8 bytes[];
};

size_t tables_room(const struct jit_tables *tables)
{
	return tables->first ? (size_t)((u8 *)tables->first - tables->space->data) :
			       tables->space->data_room;
}

static struct jit_table *allocate(const struct jit_tables *tables, size_t size)
{
	if (!tables->space)
		return aligned_alloc(CACHE_LINE, size);
	if (size > tables_room(tables))
		return NULL;
	return (struct jit_table *)(tables->space->data + tables_room(tables) - size);
}

void *tables_add(struct jit_tables *tables, struct arena *failing, size_t size)
{
	const size_t whole = ALIGN_UP(sizeof(struct jit_table) + size + VALUES_PADDING, CACHE_LINE);
	struct jit_table *table = allocate(tables, whole);

	if (!table)
		arena_fail(failing, -ENOMEM);
	memset(table, 0, whole);
	table->next = tables->first;
	table->size = size;
	tables->first = table;
	return table->bytes;
}

bool tables_hold(const struct jit_tables *tables, u64 address, u64 size)
{
	for (const struct jit_table *table = tables->first; table; table = table->next)
		if (lies_within(address, size, table->bytes, table->size))
			return true;
	return false;
}

size_t tables_bytes(const struct jit_tables *tables)
{
	size_t bytes = 0;

	for (const struct jit_table *table = tables->first; table; table = table->next)
		bytes += table->size;
	return bytes;
}

void tables_release(struct jit_tables *tables)
{
	while (tables->first && !tables->space) {
		struct jit_table *table = tables->first;

		tables->first = table->next;
		free(table);
	}
}
