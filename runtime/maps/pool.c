#include "runtime/maps/pool.h"

#include "runtime/sharing/words.h"

/* Spares are for what the other CPUs remove while one has lost its processor. */
enum {
	LEAST_SPARES = 4,
	USUAL_SPARES = 1 << 12,
	MOST_SPARES = 1 << 16,
	MOST_SPARE_BYTES = 8 << 20
};

/* Asking after the other CPUs costs their cache lines, so it waits for this many elements. */
enum { RETIRED_AT_ONCE = 64 };

/* A host stays within two marks of the slowest CPU. */
enum { MARKS_IN_SPARES = 32 };

enum { LEAST_LARGE_BYTES = 2 << 20 };

static u32 value_offset(const struct map *map)
{
	return ALIGN_UP(sizeof(struct element) + map->def->key_size, 8);
}

static size_t stride(const struct map *map)
{
	return value_offset(map) + ALIGN_UP((size_t)map->stored_size, 8);
}

/* With several CPUs' values, the elements are there once for the keys and once for each CPU. */
static u32 copies(const struct map *map)
{
	return 1 + map_cpus(map);
}

u32 pool_spares(const struct map *map)
{
	const u32 wanted = MIN(MAX(map->def->max_entries, USUAL_SPARES), MOST_SPARES);
	const size_t affordable = MOST_SPARE_BYTES / stride(map) / copies(map);

	return map->is_shared ? (u32)MAX(MIN(wanted, affordable), LEAST_SPARES) : 1;
}

u32 pool_last_id(const struct map *map)
{
	return map->def->max_entries + pool_spares(map);
}

u64 pool_elements_size(const struct map *map)
{
	return ((u64)pool_last_id(map) + 1) * stride(map);
}

bool pool_is_large(const struct map *map)
{
	return pool_elements_size(map) >= LEAST_LARGE_BYTES;
}

static size_t set_size(const struct map *map)
{
	return ALIGN_UP(id_set_size(pool_last_id(map)), CACHE_LINE);
}

static u64 cpu_stride(const struct map *map)
{
	return map_cpus(map) ? ALIGN_UP(pool_elements_size(map), 2 * CACHE_LINE) : 0;
}

static u64 memory_size(const struct map *map)
{
	return set_size(map) + (copies(map) * cpu_stride(map) ?: pool_elements_size(map));
}

static u64 notes_size(const struct map *map)
{
	return map->is_shared ? ((u64)pool_last_id(map) + 1) * sizeof(struct pool_note) : 0;
}

u64 pool_footprint(const struct map *map)
{
	return memory_size(map) + notes_size(map);
}

u32 pool_count(const struct map *map)
{
	return LOAD_ONCE(((const struct pooled_map *)map)->pool.tally->count);
}

int pool_init(struct pooled_map *pooled)
{
	struct map *map = &pooled->map;
	struct pool *pool = &pooled->pool;
	const size_t start = set_size(map), padding = map->share ? 0 : VALUES_PADDING;

	map->cpu_stride = cpu_stride(map);
	*pool = (struct pool){
		.stride = stride(map),
		.value_offset = value_offset(map) + (1 + run_cpu(map->instance)) * map->cpu_stride,
		.tally = &pool->own_tally,
		.own_tally.end = 1,
	};
	if (map->share) {
		pool->tally = share_take(map->share, sizeof(*pool->tally));
		pool->notes = share_take(map->share, notes_size(map));
	}
	if (map_open_extent(map, &pool->memory, start + pool->stride + padding,
			    MIN(memory_size(map), start + MAX_MAP_BYTES + 3 * pool->stride) +
				    padding))
		return -ENOMEM;
	pool->base = pool->memory.base + start;
	id_set_init(&pool->live, pool_last_id(map), pool->memory.base);
	return 0;
}

void pool_release(struct pooled_map *map)
{
	map_close_extent(&map->map, &map->pool.memory);
}

static u32 place_of(const struct pool *pool, u32 id)
{
	return id ^ pool->notes[id].place;
}

static void put_in_place(struct pool *pool, u32 id, u32 place, struct ledger *ledger)
{
	PUT(ledger, pool->notes[id].place, place ^ id);
	PUT(ledger, pool->notes[place].holder, place ^ id);
}

static bool has_fresh(const struct pooled_map *map)
{
	return map->pool.tally->end <= pool_last_id(&map->map);
}

static bool should_reuse(struct pooled_map *map)
{
	const struct pool_tally *tally = map->pool.tally;
	const bool must = !has_fresh(map);

	if (!must && tally->free_count < RETIRED_AT_ONCE)
		return false;
	if (member_may_reuse(map->map.instance->member, map->pool.notes[tally->next_free].retired))
		return true;
	if (must)
		ledger_note_reuse(map->map.ledger);
	return must;
}

static u32 take_shared(struct pooled_map *map)
{
	struct ledger *ledger = map->map.ledger;
	struct pool *pool = &map->pool;
	struct pool_tally *tally = pool->tally;
	u32 id = tally->next_free;

	if (should_reuse(map)) {
		PUT(ledger, tally->next_free, element_link(pool_element(pool, id)));
		PUT(ledger, tally->free_count, tally->free_count - 1);
	} else {
		id = MAX(tally->end, 1);
		PUT(ledger, tally->end, id + 1);
	}
	if (!has_fresh(map))
		STORE_ONCE(ledger->awaited, pool->notes[tally->next_free].retired);
	return id;
}

/* As in Linux, the other CPUs' values start as zeros. */
static void fill_shared(struct pooled_map *pooled, u32 id, const void *key, const void *stored)
{
	const struct map *map = &pooled->map;
	u8 *value = pool_value(&pooled->pool, id);

	element_set_link(pool_element(&pooled->pool, id), 0, map->ledger);
	words_store(pool_element(&pooled->pool, id)->key, key, map->def->key_size);
	for (u32 cpu = 0; cpu < map_cpus(map); cpu++)
		if (cpu != run_cpu(map->instance))
			share_store(map, map_value_of_cpu(map, value, cpu), NULL, 0,
				    map->stored_size);
	map_store(map, value, stored);
}

static __attribute__((noinline)) u32 add_shared(struct pooled_map *map, const void *key,
						const void *stored, u32 old)
{
	struct ledger *ledger = map->map.ledger;
	struct pool *pool = &map->pool;
	const u32 id = take_shared(map), place = place_of(pool, id);

	fill_shared(map, id, key, stored);
	PUT(ledger, pool->tally->count, pool->tally->count + 1);
	if (old) {
		put_in_place(pool, id, place_of(pool, old), ledger);
		put_in_place(pool, old, place, ledger);
	} else {
		id_set_add(&pool->live, place, ledger);
	}
	return id;
}

static u64 retire(const struct map *map)
{
	struct share *share = map->share;
	const u64 stamp = member_retire(map->instance->member);

	if (++share->retired > pool_spares(map) / MARKS_IN_SPARES) {
		share->retired = 0;
		share->awaited_mark = share->last_mark;
		share->last_mark = stamp;
	}
	return stamp;
}

static __attribute__((noinline)) void remove_shared(struct pooled_map *map, u32 id)
{
	struct ledger *ledger = map->map.ledger;
	struct pool *pool = &map->pool;
	struct pool_tally *tally = pool->tally;

	id_set_remove(&pool->live, place_of(pool, id), ledger);
	PUT(ledger, tally->count, tally->count - 1);
	PUT(ledger, pool_element(pool, id)->state, 0);
	if (tally->free_count)
		PUT(ledger, pool_element(pool, tally->last_free)->state, id << 1);
	else
		PUT(ledger, tally->next_free, id);
	PUT(ledger, tally->last_free, id);
	PUT(ledger, tally->free_count, tally->free_count + 1);
	pool->notes[id].retired = retire(&map->map);
}

u32 pool_add(struct pooled_map *map, const void *key, const void *stored, u32 old)
{
	struct pool *pool = &map->pool;
	struct pool_tally *tally = &pool->own_tally;
	struct element *element;
	u32 id;

	if (unlikely(pool->notes))
		return add_shared(map, key, stored, old);
	id = tally->next_free ? tally->next_free : tally->end++;
	element = pool_element(pool, id);
	if (tally->next_free)
		tally->next_free = element_link(element);
	tally->count++;
	id_set_add(&pool->live, id, NULL);
	element_set_link(element, 0, NULL);
	memmove(element->key, key, map->map.def->key_size);
	map_store(&map->map, pool_value(pool, id), stored);
	return id;
}

void pool_remove(struct pooled_map *map, u32 id)
{
	struct pool *pool = &map->pool;
	struct pool_tally *tally = &pool->own_tally;

	if (unlikely(pool->notes)) {
		remove_shared(map, id);
		return;
	}
	pool_element(pool, id)->state = tally->next_free << 1;
	tally->next_free = id;
	tally->count--;
	id_set_remove(&pool->live, id, NULL);
}

bool pool_next(struct map *map, struct map_walk *walk)
{
	const struct pool *pool = &((struct pooled_map *)map)->pool;
	const bool is_within = walk->position < LOAD_ONCE(pool->tally->end);
	const u32 place = is_within ? id_set_next(&pool->live, walk->position) : NO_ELEMENT;
	u32 id;

	if (!place)
		return false;
	id = pool_holder(pool, place);
	*walk = (struct map_walk){ pool_element(pool, id)->key, pool_value(pool, id), place };
	return true;
}

struct map_memory pool_memory(const struct map *map)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;
	const size_t start = (size_t)(pool->base - pool->memory.base);

	return (struct map_memory){ pool->base, pool->memory.size - start,
				    pool->memory.limit - start };
}
