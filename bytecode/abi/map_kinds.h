/* The kinds of map: which ones kelp has, and the kernel's rules for their shapes. */
#pragma once

#include "bytecode/object.h"

/* What a program gets from a lookup. */
enum map_content {
	CONTENT_HIDDEN, /* nothing: only the kind's own helpers use the map */
	CONTENT_WRITABLE,
	CONTENT_READ_ONLY,
	CONTENT_MAP,	/* an inner map */
	CONTENT_SOCKET, /* the one whose cookie is the value */
};

/* How the runtime keeps its elements. */
enum map_storage {
	STORAGE_NONE, /* kelp lacks the kind */
	STORAGE_ARRAY,
	STORAGE_SLOTS, /* an array whose elements may be absent */
	STORAGE_HASH,
	STORAGE_TRIE,
	STORAGE_QUEUE,
	STORAGE_RING,
	STORAGE_BLOOM,
	STORAGE_STRINGS,
	STORAGE_COUNT,
};

/* A helper's row names the one that its map must have. */
enum map_trait {
	MAP_LOOKUP = 1 << 0,
	MAP_UPDATE = 1 << 1, /* and delete, by key */
	MAP_WALK = 1 << 2,
	MAP_PUSH = 1 << 3, /* and peek */
	MAP_POP = 1 << 4,
	MAP_REDIRECT = 1 << 5,
	MAP_PER_CPU = 1 << 6,
	MAP_EVICTS = 1 << 7,
	MAP_NEWEST_FIRST = 1 << 8,
	MAP_OF_PROGRAMS = 1 << 9,
	MAP_OF_CGROUPS = 1 << 10,
	MAP_OF_DEVICES = 1 << 11,
	MAP_OF_XDP_SOCKETS = 1 << 12,
	MAP_OF_RECORDS = 1 << 13, /* max_entries counts its bytes */
	MAP_OF_SAMPLES = 1 << 14, /* it has an entry for each CPU */
	MAP_OF_SOCKETS = 1 << 15,
	MAP_OF_STRINGS = 1 << 19,
	MAP_TIMERS = 1 << 20,	  /* its values may have one */
	MAP_OF_MEMBERS = 1 << 21, /* it knows only whether it may have seen a value */
	MAP_OF_EVENTS = MAP_OF_RECORDS | MAP_OF_SAMPLES, /* its value's type describes those */
};

struct size_range {
	u32 min, max;
};

struct map_kind {
	const char *name; /* in lower case, without "BPF_MAP_TYPE_" */
	enum map_storage storage;
	u32 traits; /* enum map_trait */
	enum map_content content;
	struct size_range key_size, value_size;
	u32 flags; /* the BPF_F_* that a definition may have */
};

/* Describes any kind, Linux's or kelp's; a number that is none has the name "unknown". */
const struct map_kind *map_kind(u32 kind);

/* The kind after @kind, of those that may have a name. From 0, it comes round to 0 again. */
u32 map_kind_after(u32 kind);

/* Whether the @kind has any of the @traits. */
static inline bool map_kind_has(u32 kind, u32 traits)
{
	return map_kind(kind)->traits & traits;
}

static inline bool map_def_holds_maps(const struct map_def *def)
{
	return map_kind(def->kind)->content == CONTENT_MAP;
}

/* The part of a definition that can go to another process. It has no padding. */
struct flat_shape {
	u32 kind, key_size, value_size, max_entries, flags, extra;
	s32 lock_offset, timer_offset; /* or -1 */
};

struct map_def map_def_of_shape(const struct flat_shape *shape, const char *name);

/* Whether it has a value for every index, which stays in its place. */
bool map_def_is_array(const struct map_def *def);

/* Whether the bytes @begin..@end of a value have a part of its timer. */
bool map_def_touches_timer(const struct map_def *def, s64 begin, s64 end);

/* Whether a program may read, or write, the values that it looks up in such a map. */
bool map_def_is_readable(const struct map_def *def);
bool map_def_is_writable(const struct map_def *def);

/* Whether BTF's type @id is struct bpf_spin_lock. */
bool is_spin_lock(const struct btf *btf, u32 id);

/* Sets the places of any lock and timer, from its value_type. */
void map_def_find_parts(struct map_def *def, const struct btf *btf);

/* Sets max_entries. As in libbpf, a ring's grows to a power of two, and to 4096 at least. */
void map_def_resize(struct map_def *def, u32 max_entries);

/*
 * Whether a map can be made from @def. Verifying needs only a supported kind,
 * because max_entries may be left for the host to set.
 */
int map_def_check(const struct map_def *def, struct kelp_error *error);

/* Whether @def may go into a map of maps whose inner maps have this @shape. */
bool map_def_fits(const struct map_def *def, const struct map_def *shape);
