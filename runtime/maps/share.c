#include "runtime/maps/share.h"

#include <stdlib.h>

#include "base/error.h"
#include "bytecode/btf.h"
#include "runtime/maps/pool.h"
#include "runtime/sharing/directory.h"
#include "runtime/sharing/words.h"

enum { LINES = 2 * CACHE_LINE, MOST_TAKES = 32 };

/* Each run has its own reader of events, and its own heap. */
bool map_def_is_shared(const struct map_def *def)
{
	return !def->is_constant && !def->refs.count && !map_kind_has(def->kind, MAP_OF_EVENTS);
}

static u64 identity_of(const struct instance *instance)
{
	const char *name = instance->options.program_name ?: "";

	return hash_bytes(instance->member->is.identity, name, strlen(name));
}

static struct lot_shape shape_of(const struct map *map, const struct map_def *def)
{
	struct lot_shape shape = {
		.plain = { def->kind, def->key_size, def->value_size, def->max_entries, def->flags,
			   def->extra, def->lock_offset,
			   def->has_timer ? (s32)def->timer_offset : -1 },
		.owner = def->refs.count ? identity_of(map->instance) : 0,
	};

	if (def->inner) {
		const struct lot_shape inner = shape_of(map, def->inner);

		shape.inner = hash_bytes(0, &inner, sizeof(inner));
	}
	return shape;
}

/* Sections have the same few names in every object, so their globals must agree as well. */
static u64 hash_section(const struct map *map, u64 hash)
{
	const struct object *object = map->instance->object;

	vec_for_each(global, &object->globals) {
		const u64 place[] = { global->offset, global->size,
				      btf_layout(object->btf, global->type) };

		if (!strcmp(object->maps.at[global->map].name, map->def->name))
			hash = hash_bytes(hash_bytes(hash, place, sizeof(place)), global->name,
					  strlen(global->name));
	}
	return map->def->initial ? hash_bytes(hash, map->def->initial, map->def->value_size) : hash;
}

/* A slot names a program by its number in one object. A map of events is only numbered here. */
static u64 scope_of(const struct map *map, struct lot_shape shape)
{
	shape.owner = 0;
	if (map_has(map, MAP_OF_PROGRAMS) || map->def->is_constant)
		return map->instance->member->is.program;
	if (map->def->shared_as)
		return 0;
	if (map->def->is_section)
		return hash_section(map, hash_bytes(0, &shape, sizeof(shape))) | BIT(63);
	return map_has(map, MAP_OF_EVENTS) ? hash_bytes(0, &shape, sizeof(shape)) | BIT(63) : 0;
}

static const char *find_difference(const struct lot *a, const struct lot *b)
{
	const struct flat_shape *x = &a->shape.plain, *y = &b->shape.plain;

	if (x->kind != y->kind)
		return "is of another kind";
	if (x->key_size != y->key_size || x->value_size != y->value_size)
		return "has keys or values of another size";
	if (x->max_entries != y->max_entries)
		return "has another max_entries";
	if (x->flags != y->flags || x->extra != y->extra)
		return "has other flags";
	if (a->shape.inner != b->shape.inner)
		return "holds maps of another shape";
	if (a->shape.owner != b->shape.owner)
		return "holds references, which stay with one program's heap";
	if (x->lock_offset != y->lock_offset || x->timer_offset != y->timer_offset ||
	    (a->layout && b->layout && a->layout != b->layout) || a->size != b->size)
		return "has keys or values of another type";
	return NULL;
}

static int find_lot(struct map *map, struct kelp_error *error)
{
	const char *name = map->def->shared_as ?: map->def->name;
	struct member *member = map->instance->member;
	struct lot wanted = { .shape = shape_of(map, map->def),
			      .layout =
				      btf_element_layout(map->instance->object->btf,
							 map->def->key_type, map->def->value_type),
			      .size = map->share ? map->share->size : 0 };
	struct lot *lot;

	if (strlen(name) > MAX_NAME)
		return error_limit(error, "a shared map's name may have up to %d bytes", MAX_NAME);
	memcpy(wanted.name, name, strlen(name));
	wanted.scope = scope_of(map, wanted.shape);
	lot = directory_find(member, wanted.name, wanted.scope);
	map->is_fresh = !lot;
	if (!lot)
		return directory_add(member, &wanted, &map->lot, error);
	if (find_difference(lot, &wanted))
		return error_input(error, "map '%s' cannot be shared: the open one of that name %s",
				   lot->name, find_difference(lot, &wanted));
	lot->users |= member->program_bit;
	map->lot = lot;
	return 0;
}

static int claim(struct map *map, struct kelp_error *error)
{
	struct member *member = map->instance->member;
	struct share *share = map->share;
	void *memory;
	int err = 0;

	if (!map->lot) {
		directory_lock(member);
		err = find_lot(map, error);
		directory_unlock(member);
	}
	if (err || !share)
		return err;
	memory = lot_map(member, map->lot, share->memory);
	if (!memory)
		return error_no_space(error, "map '%s'", map->def->name);
	share->memory = memory;
	return 0;
}

static void settle(struct map *map)
{
	map->instance->views[lot_number(map->instance->member, map->lot)] = map;
	if (map->share && map->is_fresh && map->def->initial)
		map_store(map, map->values, map->def->initial);
}

int share_claim_late(struct map *map, struct kelp_error *error)
{
	const int err = claim(map, error);

	if (!err)
		settle(map);
	return err;
}

void share_warm(const struct map *map)
{
	if (map->share && !map->is_fresh)
		lot_warm(map->instance->member, map->lot, map->share->memory);
}

/* A stale pointer can start a timer in an element that is not in use. */
static u32 timer_capacity(const struct map *map)
{
	return map->def->max_entries + (map_def_is_array(map->def) ? 0 : pool_spares(map));
}

int share_open(struct map *map, u64 footprint, struct lot *lot, struct kelp_error *error)
{
	const bool has_joined = map->instance->member->commons;
	struct share *share;
	int err;

	map->lot = lot;
	if (!map->is_shared)
		return has_joined ? claim(map, error) : 0;
	share = map->share = calloc(1, sizeof(*share) + map->def->key_size);
	if (!share)
		return error_no_memory(error);
	if (map->def->has_timer)
		footprint += timer_queue_footprint(timer_capacity(map));
	share->map = map;
	share->size = ALIGN_UP(sizeof(struct ledger) + footprint + MOST_TAKES * LINES, LOT_UNIT);
	if (!has_joined)
		share->memory = pages_reserve(share->size);
	err = has_joined    ? claim(map, error) :
	      share->memory ? 0 :
			      error_no_space(error, "map '%s'", map->def->name);
	if (!err)
		map->ledger = share_take(share, sizeof(struct ledger));
	return err;
}

void *share_take(struct share *share, size_t size)
{
	u8 *start = share->memory + share->used;

	share->used += ALIGN_UP(size, LINES);
	if (share->used > share->size)
		__builtin_trap();
	return start;
}

void share_close(struct map *map)
{
	struct instance *instance = map->instance;

	if (map->lot && instance->views[lot_number(instance->member, map->lot)] == map)
		instance->views[lot_number(instance->member, map->lot)] = NULL;
	if (!map->share || map->share->map != map)
		return;
	lot_unmap(instance->member, map->share->memory, map->share->size);
	free(map->share);
}

/*
 * A host can afford to wait until elements are safe to use again. A program cannot, so the host
 * also waits for its own older ones, and leaves most of the spares to programs.
 */
void share_lock(struct share *share, bool is_for_host)
{
	struct member *member = share->map->instance->member;
	struct ledger *ledger = share->map->ledger;

	if (!share->needs_lock || share->lock_depth++)
		return;
	if (is_for_host && LOAD_ONCE(ledger->awaited))
		member_await_reuse(member, LOAD_ONCE(ledger->awaited));
	if (is_for_host && share->awaited_mark)
		member_await_reuse(member, share->awaited_mark);
	ledger_lock(ledger, member, is_for_host);
}

void share_unlock(struct share *share)
{
	if (share->needs_lock && !--share->lock_depth)
		ledger_unlock(share->map->ledger);
}

static const void *own_key(const struct map *map, const void *key)
{
	if (map->def->key_size)
		words_load(map->share->key, key, map->def->key_size);
	return map->share->key;
}

static int update_locked(struct map *map, const void *key, const void *stored, u64 flags)
{
	int err;

	key = own_key(map, key);
	map_lock(map);
	err = map->share->unlocked->update(map, key, stored, flags);
	map_unlock(map);
	return err;
}

static int remove_locked(struct map *map, const void *key)
{
	int err;

	key = own_key(map, key);
	map_lock(map);
	err = map->share->unlocked->remove(map, key);
	map_unlock(map);
	return err;
}

void share_finish(struct map *map)
{
	struct share *share = map->share;

	if (share && map->def->has_timer) {
		const u32 capacity = timer_capacity(map);

		timer_queue_share(&share->timers, map,
				  share_take(share, timer_queue_footprint(capacity)), capacity);
	}
	if (share)
		share->needs_lock = !map->class->has_no_structure || map->def->has_timer;
	if (share && share->needs_lock) {
		share->unlocked = map->ops;
		share->ops = *map->ops;
		share->ops.update = update_locked;
		share->ops.remove = remove_locked;
		map->ops = &share->ops;
	}
	if (map->lot)
		settle(map);
}

/* NULL unless programs can lock the @value. */
static u32 *take_spin_lock(const struct map *map, u8 *value)
{
	u32 *lock;

	if (map->def->lock_offset < 0 || !map_has(map, MAP_LOOKUP))
		return NULL;
	lock = (u32 *)(value + map->def->lock_offset);
	lock_take(map->instance->member, lock, NULL);
	return lock;
}

/* How many bytes from @at on are the lock's or the timer's. Otherwise cuts *@end short of those. */
static u32 hidden_at(const struct map_def *def, u32 at, u32 *end)
{
	const struct {
		u32 start, size;
	} holes[] = { { (u32)def->lock_offset, def->lock_offset < 0 ? 0 : sizeof(u32) },
		      { def->timer_offset, def->has_timer ? TIMER_SIZE : 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
		if (at - holes[i].start < holes[i].size)
			return holes[i].start + holes[i].size - at;
		if (holes[i].size && holes[i].start > at)
			*end = MIN(*end, holes[i].start);
	}
	return 0;
}

/* Loads @to, or for NULL stores @from. */
static void transfer(const struct map *map, u8 *value, const u8 *from, u8 *to, u32 offset, u32 size)
{
	u32 *lock = take_spin_lock(map, value);

	for (u32 at = offset, end; at < offset + size; at = end) {
		u32 hidden;

		end = offset + size;
		hidden = hidden_at(map->def, at, &end);
		if (hidden)
			end = MIN(at + hidden, offset + size);
		if (hidden && to)
			memset(to + (at - offset), 0, end - at);
		else if (to)
			words_load(to + (at - offset), value + at, end - at);
		else if (!hidden)
			words_store(value + at, from ? from + (at - offset) : NULL, end - at);
	}
	if (lock)
		lock_give(lock);
}

void share_store(const struct map *map, u8 *value, const void *from, u32 offset, u32 size)
{
	transfer(map, value, from, NULL, offset, size);
}

void share_load(const struct map *map, void *to, u8 *value, u32 offset, u32 size)
{
	transfer(map, value, NULL, to, offset, size);
}
