/* What the kinds of map share among themselves and with the helpers. */
#pragma once

#include <errno.h>
#include <string.h>

#include "bytecode/abi/map_kinds.h"
#include "runtime/instance.h"
#include "runtime/maps/share.h"
#include "runtime/pages.h"

/* The kernel's own ENOTSUPP, which bpf(2) and helpers let out. */
enum { KERNEL_ENOTSUPP = 524 };

/* One implementation, which may serve several kinds. */
struct map_class {
	size_t size; /* of its structure, which starts with a struct map */
	/* The most memory that the map can come to need. It may be asked before init(). */
	u64 (*footprint)(const struct map *map);
	/* Sets ops first, so that release() can clean up. It must leave shared memory alone. */
	int (*init)(struct map *map);
	bool grows;	       /* and calls map_reserve() as it does */
	bool has_no_structure; /* that two writers could spoil, so they need no lock */
	bool locks_readers;    /* as Linux does; the host's operations see to it */
	u32 (*count)(const struct map *map); /* of its elements; NULL if a walk must tell */
	/* Any part of the footprint that it pays for with map_pay_bytes(), and not by the entry. */
	u64 (*paid_apart)(const struct map *map);
};

extern const struct map_class array_class, slots_class, hash_class, lpm_class, queue_class,
	ring_class, bloom_class, string_set_class;

/* @def must have passed map_def_check(), and is copied. */
int map_create(struct instance *instance, const struct map_def *def, struct map **created,
	       struct kelp_error *error);
void map_destroy(struct map *map);

struct map_order {
	struct instance *instance;
	const struct map_def *def;
	const struct map_class *class; /* or NULL for that of its kind */
	struct lot *lot;	       /* or NULL to go by its name */
	const struct map *whole;       /* if it is a part of that, in whose memory and lock */
};

int map_create_as(const struct map_order *order, struct map **created, struct kelp_error *error);

/* What the footprint() of the map so ordered would be. */
u64 map_footprint_as(const struct map_order *order);

/* A class gets its elements' memory through these, which are as those of pages.h. */
void *map_reserve_pages(struct map *map, size_t size);
void map_release_pages(const struct map *map, void *pages, size_t size);
int map_open_extent(struct map *map, struct extent *extent, size_t size, size_t limit);
void map_close_extent(const struct map *map, struct extent *extent);

/*
 * The limit on memory counts what is used. A map that grows pays for the most entries that it
 * has held. Any other pays in full, once a program can reach it. No page size or mapping has a
 * part in this, so the same update fails on every machine. Shared maps are paid for by the commons,
 * and count in full in the budget of each run that has them.
 */
#define MAX_MAP_BYTES ((u64)CONFIG_MAP_MEMORY_MB << 20)

int map_admit(struct map *map, struct kelp_error *error);
int map_pay_for(struct map *map, u64 count);
int map_pay_bytes(struct map *map, u64 bytes);

/* Comes before a map grows to @count entries. Returns 0 or -ENOMEM. */
static inline int map_reserve(struct map *map, u64 count)
{
	return likely(count <= map->paid_entries) ? 0 : map_pay_for(map, count);
}

/* Whether its kind has any of the @traits. */
static inline bool map_has(const struct map *map, u32 traits)
{
	return map->traits & traits;
}

static inline bool map_def_holds_links(const struct map_def *def)
{
	return map_kind_has(def->kind, MAP_OF_PROGRAMS) || map_def_holds_maps(def);
}

/* How many CPUs have a value of their own in it, if more than one; otherwise 0. */
static inline u32 map_cpus(const struct map *map)
{
	const u32 cpus = run_cpus(map->instance);

	return map->is_shared && map_has(map, MAP_PER_CPU) && cpus > 1 ? cpus : 0;
}

/* That of @cpu, beside this run's own @value. */
static inline u8 *map_value_of_cpu(const struct map *map, u8 *value, u32 cpu)
{
	return value + ((ptrdiff_t)cpu - run_cpu(map->instance)) * (ptrdiff_t)map->cpu_stride;
}

/* Makes roots of the references in the values of an array or a pooled map. */
int map_join_heap(struct map *map, struct heap *heap);

/* For a program or the host: only a map with a lock takes BPF_F_LOCK. */
static inline bool map_flags_are_valid(const struct map *map, u64 flags)
{
	return (flags & ~(u64)BPF_F_LOCK) <= BPF_EXIST &&
	       (!(flags & BPF_F_LOCK) || map->def->lock_offset >= 0);
}

/* 0 if valid @flags let an update go ahead on a key that @exists or does not. */
static inline int map_flags_allow(u64 flags, bool exists)
{
	if (exists)
		return flags & BPF_NOEXIST ? -EEXIST : 0;
	return flags & BPF_EXIST ? -ENOENT : 0;
}

void map_store_with_care(const struct map *map, u8 *to, const void *from);

/* A value's lock and its timer are never copied. The lock always reads as free. */
static inline void map_store(const struct map *map, u8 *to, const void *from)
{
	if (likely(map->has_plain_values))
		memmove(to, from, map->stored_size);
	else
		map_store_with_care(map, to, from);
}

/* Comes before an element's @value gives way to @successor, or for NULL is removed. */
static inline void map_note_loss(const struct map *map, u8 *value, const void *successor)
{
	if (likely(map->has_plain_values))
		return;
	if (map->def->has_timer)
		timer_forget(map, value);
	if (map->area)
		heap_note_record(map->instance->heap, &map->def->refs, value, successor, 0,
				 map->stored_size);
}

/* Such a function is compiled once for each common key size, and once for any. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Keys may lie anywhere, in a packet for one. */
static inline u32 load_u32(const void *bytes)
{
	u32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline u64 load_u64(const void *bytes)
{
	u64 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* A fixed multiplier spreads regular keys well whatever the secret is. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15

static inline u64 hash_stir(u64 state)
{
	return (state ^ state >> 32) * HASH_MULTIPLIER;
}

static inline u32 hash_finish(u64 state)
{
	return hash_stir(state) >> 32;
}

/* Not for keys that an adversary chooses. */
static inline u64 hash_bytes(u64 seed, const void *bytes, size_t size)
{
	u64 state = seed + size, last = 0;
	const u8 *at = bytes;

	for (; size > sizeof(u64); size -= sizeof(u64), at += sizeof(u64))
		state = hash_stir(hash_stir(state + load_u64(at)));
	memcpy(&last, at, size);
	return hash_stir(state + last);
}

/*
 * A walk by index keeps the next index in the upper half of its position and the
 * current one, which is the key, in the lower. False past the last.
 */
static inline bool walk_next_index(struct map_walk *walk, u32 count)
{
	const u64 index = walk->position >> 32;

	if (index >= count)
		return false;
	walk->position = (index + 1) << 32 | index;
	walk->key = &walk->position;
	return true;
}

/* Points a slot at the map or program with this @number. Only a resolver fills in @error. */
int map_set_link(struct map *map, const void *key, u32 number, u64 flags, struct kelp_error *error);

/* The map or the program in a slot, or NULL if this run cannot have it. */
void *map_follow_shared(const struct map *map, const struct map_link *link);

static inline void *map_follow(const struct map *map, const struct map_link *link)
{
	return likely(!map->is_shared) ? link->target : map_follow_shared(map, link);
}

/* The lookup of a map of maps. */
void *map_lookup_inner(struct map *map, const void *key);

/* Takes @size zeroed bytes of a ring buffer for the current packet; NULL if it is full. */
u8 *ring_claim(struct map *map, u64 size);

/* 0 if a sample can go to this slot of a perf event array, or else the kernel's error. */
int ring_check_slot(const struct map *map, u32 slot);

/* One of BPF_RB_*. */
u64 ring_query(struct map *map, u64 question);
/* Leaves it empty, at that position. */
void ring_set_position(struct map *map, u64 position);

/* Gives 0 if the Bloom filter may have been given the @value, and otherwise -ENOENT. */
int bloom_test(const struct map *map, const void *value);
bool bloom_is_filled(const struct map *map);
/* All its memory, in which any bits are valid. */
u64 *bloom_words(const struct map *map, size_t *count);
