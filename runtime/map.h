/*
 * Maps. One thread uses a map at a time, so there are no locks, and a per-CPU
 * map has one CPU. A program holds a map as the address of its struct map.
 * Value addresses stay valid until the map is destroyed.
 */
#pragma once

#include "bytecode/object.h"

struct map;

/* A walk over a map's elements; zeroed, it stands before the first. */
struct map_walk {
	void *key, *value;
	u64 position;
};

struct map_ops {
	/* What bpf_map_lookup_elem returns. Compiled code calls this directly. */
	void *(*lookup)(struct map *map, const void *key);
};

struct map {
	const struct map_def *def;
	const struct map_ops *ops;
	/* Set only for arrays of plain values: element i is at values + i * stride. */
	u8 *values;
	u32 stride;
};

/* Steps @walk to the next element; returns 1, or 0 at the end. */
u64 map_walk_next(struct map *map, struct map_walk *walk);
