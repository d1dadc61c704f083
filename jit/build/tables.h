/* Constants that compiled code indexes. They live as long as the code. */
#pragma once

#include "base/arena.h"

struct jit_table;

/*
 * Memory that its owner lends to one compilation, and protects. The instructions end where the
 * data begins. That has the pool of constants at its start, and the tables at its end.
 */
struct code_space {
	u8 *data;
	size_t text_room, data_room;
};

/* Zeroed, it is empty. */
struct jit_tables {
	struct jit_table *first;
	const struct code_space *space; /* of all the code, or NULL */
};

/* How much of the space's data is below the tables. */
size_t tables_room(const struct jit_tables *tables);

/* Zeroed bytes that start a cache line. Like an array map, they have VALUES_PADDING after them. */
void *tables_add(struct jit_tables *tables, struct arena *failing, size_t size);

bool tables_hold(const struct jit_tables *tables, u64 address, u64 size);
size_t tables_bytes(const struct jit_tables *tables);
void tables_release(struct jit_tables *tables);

static inline bool lies_within(u64 address, u64 size, const u8 *start, u64 extent)
{
	return size <= extent && address - (uintptr_t)start <= extent - size;
}
