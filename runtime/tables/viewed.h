/*
 * A table whose elements are lent to programs, as the kernel's structures.
 *
 * To the host it is a hash from a struct kelp_tuple. Each value is the start of a larger view,
 * which holds only numbers. As with any map's values, a view's memory stays valid after it is
 * removed. An element is also found by a second key, its alias, which no other may have.
 */
#pragma once

#include "runtime/maps/impl.h"

enum { MAX_VIEW_SIZE = 512 };

struct viewed_table;

struct viewing {
	struct map_class class; /* VIEWED_CLASS */
	u32 view_size;
	u32 alias_offset, alias_size; /* in the view, where no program can write */
	/* Completes a zeroed view that starts with the host's value; -EINVAL if that is wrong. */
	int (*complete)(struct viewed_table *table, const struct kelp_tuple *key, void *view);
};

struct viewed_table {
	struct map map;
	const struct viewing *viewing;
	struct map *views, *keys; /* by key, and by alias */
	u64 cursor;		  /* for the owner of the viewing to use */
};

u64 viewed_footprint(const struct map *map);
int viewed_init(struct map *map);

#define VIEWED_CLASS { sizeof(struct viewed_table), viewed_footprint, viewed_init, .grows = true }

static inline struct viewed_table *as_viewed(struct map *map)
{
	return (struct viewed_table *)map;
}

/* The view, or NULL. */
void *viewed_find_alias(struct map *map, const void *alias);

/* Whether it is the only way to write that tuple, as a key must be. */
bool tuple_is_canonical(const struct kelp_tuple *tuple);

/* Reads a struct bpf_sock_tuple. False if @size is that of neither family. */
bool tuple_from_program(struct kelp_tuple *tuple, const void *given, u32 size, u8 protocol);

struct kelp_tuple tuple_reversed(const struct kelp_tuple *tuple);
