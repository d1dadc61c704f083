/*
 * runtime/maps/: a class for each enum map_storage. It may include bytecode/ and the top of
 * runtime/, and tells the kinds of one storage apart by their traits.
 *
 * One thread uses a struct map at a time, though several may lie over the same
 * elements (share.h). A program holds a map as the address of its struct map.
 * Value addresses stay valid until the map is destroyed.
 */
#pragma once

#include "bytecode/object.h"
#include "runtime/maps/finder.h"

struct map;
struct root_area;
struct instance;

/* A walk over a map's elements; zeroed, it stands before the first. */
struct map_walk {
	void *key, *value;
	u64 position;
};

/* The memory that holds all of a map that a program may point into. It never moves. */
struct map_memory {
	const u8 *base;
	size_t size, limit; /* now, and at most */
};

/*
 * Errors are the kernel's. A "stored" value is what the map keeps: the value
 * itself, or a struct map_link in a map of maps or of programs.
 */
struct map_ops {
	/* What bpf_map_lookup_elem returns. Compiled code calls this directly. */
	void *(*lookup)(struct map *map, const void *key);
	/* The stored value, or NULL. Finding it does not count as a use. */
	void *(*find)(struct map *map, const void *key);
	int (*update)(struct map *map, const void *key, const void *stored, u64 flags);
	int (*remove)(struct map *map, const void *key);
	bool (*next)(struct map *map, struct map_walk *walk);
	void (*release)(struct map *map);		    /* all but the struct map itself */
	struct map_memory (*memory)(const struct map *map); /* NULL if it lends none */
};

/* Readable bytes after the values of an array, or of a pool in a run that shares nothing, so that
 * any of them can be loaded as a vector. */
enum { VALUES_PADDING = 16 };

struct map {
	const struct map_def *def;
	const struct map_ops *ops;
	/* Set only for pooled maps of plain values with short keys: it gives elements' numbers. */
	const struct finder_ops *finder;
	/* Set only for arrays of plain values: element i is at values + i * stride. */
	u8 *values;
	u32 stride;
	u32 stored_size;
	u32 index;	/* in instance->maps */
	bool is_walked; /* by a program, ever */
	bool is_shared;
	bool has_plain_values; /* that are its own, with no lock, timer or reference */
	u32 traits : 24;       /* its kind's enum map_trait */
	u32 paid_entries;      /* against the limit on memory */
	u64 paid_bytes;
	struct instance *instance;
	struct root_area *area;			    /* if its values hold references */
	u64 failed_updates, evictions, lost_events; /* of programs; the host sees its own errors */
	const struct map_class *class;
	/* If it is shared. The parts that a map is made of have its own. */
	struct share *share;
	struct ledger *ledger;
	size_t cpu_stride; /* from one CPU's value to the next one's, or 0 if there is only one */
	/* In a run that shares state, even a map of its own has a lot. */
	struct lot *lot;
	bool is_fresh; /* no run had it before this one */
};

/* A slot of a map of maps or of programs. */
struct map_link {
	void *target; /* a struct map or a struct tail_target; NULL in a shared map */
	u32 number;   /* of one of the object's entries; or a map's index, or if shared its lot */
};

/*
 * The slots of an array of maps that is not shared, or else NULL. Each starts with a link, whose
 * target is NULL while it is empty.
 */
enum { SLOT_STRIDE = 24 };
const u8 *map_inner_slots(const struct map *map);

static inline struct map_memory map_memory(const struct map *map)
{
	return map->ops->memory ? map->ops->memory(map) : (struct map_memory){ 0 };
}

/* Where a real reader is, of a ring buffer. That of a perf event array is only there or not. */
struct ring_reader {
	u64 produced, consumed;
	u64 is_there;
};

/* From now on the map of events is no longer taken to be read at once. */
void ring_set_reader(struct map *map, struct ring_reader reader);

/* Steps @walk to the next element; returns 1, or 0 at the end. */
u64 map_walk_next(struct map *map, struct map_walk *walk);

/*
 * The host's side, as bpf(2) has it: each call returns 0 or the kernel's negative
 * errno. Keys and values have the definition's sizes and need no alignment. The
 * value of a map of maps or of programs is a link's 32-bit number. A queue or a
 * stack has no keys: a lookup peeks, an update pushes and a deletion pops.
 */
int map_host_lookup(struct map *map, const void *key, void *value);
int map_host_update(struct map *map, const void *key, const void *value, u64 flags);
u32 map_host_count(struct map *map);
int map_host_delete(struct map *map, const void *key);

/*
 * Copies out the element at or after *@cursor, which starts as 0, and steps past
 * it; -ENOENT at the end. The order depends only on the map's history. Deleting
 * elements on the way is safe. A queue or a stack gives its oldest first.
 */
int map_host_next(struct map *map, u64 *cursor, void *key, void *value);

/* The same three for a map with a cpu_stride, on an array of all CPUs' values. */
int map_host_lookup_all(struct map *map, const void *key, void *values);
int map_host_update_all(struct map *map, const void *key, const void *values, u64 flags);
int map_host_next_all(struct map *map, u64 *cursor, void *key, void *values);

/* Hides the addresses in a copy of @size bytes of a value, from @offset on. */
void map_export(const struct map *map, void *bytes, u32 offset, u32 size);
