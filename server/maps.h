/*
 * Maps as callers have them. Keys and values here are in Linux's layout, in the server's memory.
 *
 * The keeper has the elements, with two exceptions. The server has the slots that hold programs or
 * perf events, which no program can change. And an array that can be mapped is in its asset's
 * file, from where changes are copied to the keeper before a run, and back after it.
 */
#pragma once

#include "bytecode/abi/map_kinds.h"
#include "bytecode/bundle.h"
#include "server/state.h"

struct served_program;

struct slot_of_asset {
	u32 key;
	struct asset *asset;
};

struct mirror {
	u8 *mapped; /* NULL in any other map */
	u8 *known;  /* what the keeper has */
	size_t size;
	bool was_mapped_early; /* before any freezing, so that a caller may yet write it */
};

/* Where the last walk by keys has come to. */
struct walk {
	u8 *keys; /* the last that was asked about and its successor; in a trie, all in order */
	u32 count;
	u64 cursors[2]; /* after those two */
};

struct served_map {
	struct asset asset;
	struct bundle_map record;
	struct bundle_name name; /* the keeper's */
	u32 number;		 /* among the shared, if it @is_kept */
	struct types *types;
	bool is_kept, is_frozen;
	bool is_inner; /* it has been in a slot */
	struct mirror mirror;
	struct walk walk;
	struct slot_of_asset *slots; /* in the order of their keys */
	u32 slot_count;
	u64 slot_changes;
	u32 owner; /* the sort of program that a program array is for, or 0 until it has met one */
};

static inline const struct flat_shape *shape_of_map(const struct served_map *map)
{
	return &map->record.shape;
}

static inline const struct map_kind *kind_of_map(const struct served_map *map)
{
	return map_kind(shape_of_map(map)->kind);
}

static inline bool map_has_trait(const struct served_map *map, u32 traits)
{
	return kind_of_map(map)->traits & traits;
}

/* Whether its keys are the numbers below its max_entries. */
static inline bool map_is_indexed(const struct served_map *map)
{
	return kind_of_map(map)->storage == STORAGE_ARRAY ||
	       kind_of_map(map)->storage == STORAGE_SLOTS || map_has_trait(map, MAP_OF_SAMPLES);
}

/* Whether a program that is verified now may rely on its one value. */
bool map_is_constant(const struct served_map *map);

/* The caller's map, if it may be used so; or NULL with errno set. */
struct served_map *map_for(const struct bpf_call *call, u32 fd, enum access access);

/* The map that an engine which declares @declared others has at an @index, or NULL. */
struct served_map *map_by_index(const struct server *server, u32 index, u32 declared);

/* The bytes of a value, for all CPUs. */
size_t store_value_size(const struct server *server, const struct served_map *map);

/* These are as kelp.h's calls, and may spoil the values that they are given. */
int store_lookup(struct server *server, struct served_map *map, const void *key, void *value);
int store_write(const struct bpf_call *call, struct served_map *map, struct kelp_elements *elements,
		u64 flags);
int store_delete(struct server *server, struct served_map *map, const void *key);
int store_read(struct server *server, struct served_map *map, u64 *cursor,
	       struct kelp_elements *elements);

/* Room for @count elements, or for fewer if that is much. False without memory. */
bool elements_create(const struct server *server, const struct served_map *map, size_t count,
		     struct kelp_elements *elements);
void elements_release(const struct kelp_elements *elements);

/* Whether an element's @flags are none but BPF_F_LOCK, on a map that has a lock. */
bool lock_flag_suits(const struct served_map *map, u64 flags);

void walk_forget(struct served_map *map);

/* The key after @key, or the first for NULL. */
int walk_next(struct server *server, struct served_map *map, const void *key, void *next);

/* These come after a change to the keys. @stored is NULL for one that is not known. */
void walk_note_change(struct served_map *map, const struct kelp_elements *stored);
void walk_note_deletion(struct served_map *map, const void *key);

/* Program arrays and perf event arrays. */
struct asset *slots_find(const struct served_map *map, u32 key);
int slots_update(const struct bpf_call *call, struct served_map *map, u32 key, int fd, u64 flags);
int slots_delete(struct served_map *map, u32 key);

/* Whether the @program may use this program array, or be in it. The first to ask decides. */
bool slots_admit(struct served_map *map, const struct served_program *program);

/* As in Linux, a program array is emptied once only programs have it. */
void slots_drop_if_abandoned(const struct server *server, struct served_map *map);

int mirror_create(struct served_map *map);
void mirror_release(const struct mirror *mirror);
u8 *mirror_value(const struct served_map *map, u32 index);
int mirror_allow_mapping(struct served_map *map, u64 offset, u64 size, bool is_writable);

/* To and from any handle that has the map. */
int mirror_push(struct server *server, struct kelp *kelp, const struct served_map *map);
int mirror_pull(struct server *server, struct kelp *kelp, const struct served_map *map);
