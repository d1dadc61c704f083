/* Making a map of any kind, and paying for its memory. */
#include <stdlib.h>

#include "base/error.h"
#include "bytecode/abi/map_kinds.h"
#include "runtime/maps/impl.h"
#include "runtime/membership.h"

static const struct map_class *const classes[] = {
	[STORAGE_ARRAY] = &array_class, [STORAGE_SLOTS] = &slots_class,
	[STORAGE_HASH] = &hash_class,	[STORAGE_TRIE] = &lpm_class,
	[STORAGE_QUEUE] = &queue_class, [STORAGE_RING] = &ring_class,
	[STORAGE_BLOOM] = &bloom_class, [STORAGE_STRINGS] = &string_set_class,
};

_Static_assert(ARRAY_SIZE(classes) == STORAGE_COUNT, "each kind of storage has a class");

/* One block holds the class's structure, then the definition and its inner one, then the name. */
static struct map *allocate(struct map outline)
{
	const struct map_def *def = outline.def;
	const size_t size = outline.class->size, name_size = strlen(def->name) + 1;
	u8 *block = calloc(1, size + 2 * sizeof(*def) + name_size);
	struct map_def *copy;

	if (!block)
		return NULL;
	copy = (struct map_def *)(block + size);
	*copy = *def;
	copy->name = memcpy(copy + 2, def->name, name_size);
	if (def->shared_as == def->name)
		copy->shared_as = copy->name;
	if (def->inner)
		copy->inner = memcpy(copy + 1, def->inner, sizeof(*def));
	outline.def = copy;
	return memcpy(block, &outline, sizeof(outline));
}

static int refuse_size(const struct map *map, struct kelp_error *error)
{
	return error_limit(error,
			   "map '%s' has %llu MB, which takes the maps past their limit of %d MB",
			   map->def->name,
			   (unsigned long long)ALIGN_UP(map->class->footprint(map), BIT(20)) >> 20,
			   CONFIG_MAP_MEMORY_MB);
}

static int refuse_budget(const struct map *map, u64 size, struct kelp_error *error)
{
	return error_limit(error, "map '%s' has %llu KiB, and the limit on memory leaves %llu",
			   map->def->name, (unsigned long long)ALIGN_UP(size, BIT(10)) >> 10,
			   (unsigned long long)budget_left(&map->instance->budget) >> 10);
}

static int pay(struct map *map, u64 bytes)
{
	const int err = budget_pay(&map->instance->budget, FOR_MAPS, bytes);

	map->paid_bytes += err ? 0 : bytes;
	return err;
}

/* All that a footprint depends on. */
static struct map outline(const struct map_order *order)
{
	const struct map_def *def = order->def;
	const bool is_shared = order->lot ? order->lot->size : map_def_is_shared(def);

	return (struct map){
		.def = def,
		.class = order->class ?: classes[map_kind(def->kind)->storage],
		.stored_size = map_def_holds_links(def) ? sizeof(struct map_link) : def->value_size,
		.traits = map_kind(def->kind)->traits,
		.instance = order->instance,
		.is_shared = order->instance->member && is_shared,
	};
}

u64 map_footprint_as(const struct map_order *order)
{
	const struct map map = outline(order);

	return map.class->footprint(&map);
}

static int set_up(struct map *map, const struct map_order *order, struct kelp_error *error)
{
	const bool has_lot = map->instance->member && !order->whole;
	const u64 footprint = map->class->footprint(map);
	int err;

	if ((map->is_shared || !map->class->grows) && footprint > MAX_MAP_BYTES)
		return refuse_size(map, error);
	if (map->is_shared && has_lot && pay(map, footprint))
		return refuse_budget(map, footprint, error);
	if (order->whole) {
		map->share = order->whole->share;
		map->ledger = order->whole->ledger;
	}
	map->has_plain_values = !map->is_shared && !map->def->has_timer &&
				map->def->lock_offset < 0 && !map->def->refs.count;
	map->paid_entries = map->is_shared ? UINT32_MAX : 0;
	err = has_lot ? share_open(map, footprint, order->lot, error) : 0;
	if (err)
		return err;
	if (map->class->init(map))
		return error_no_space(error, "map '%s'", map->def->name);
	if (has_lot)
		share_finish(map);
	return 0;
}

int map_create_as(const struct map_order *order, struct map **created, struct kelp_error *error)
{
	struct map *map = allocate(outline(order));
	int err;

	if (!map)
		return error_no_memory(error);
	err = set_up(map, order, error);
	if (err)
		map_destroy(map);
	else
		*created = map;
	return err;
}

int map_create(struct instance *instance, const struct map_def *def, struct map **created,
	       struct kelp_error *error)
{
	return map_create_as(&(struct map_order){ .instance = instance, .def = def }, created,
			     error);
}

void *map_reserve_pages(struct map *map, size_t size)
{
	return map->share ? share_take(map->share, size) : pages_reserve(size);
}

void map_release_pages(const struct map *map, void *pages, size_t size)
{
	if (!map->share)
		pages_release(pages, size);
}

int map_open_extent(struct map *map, struct extent *extent, size_t size, size_t limit)
{
	if (map->share)
		*extent = (struct extent){ share_take(map->share, limit), limit, .limit = limit };
	else if (extent_open(extent, size, limit))
		return -ENOMEM;
	extent->is_read_at_random = true;
	return 0;
}

void map_close_extent(const struct map *map, struct extent *extent)
{
	if (!map->share)
		extent_close(extent);
}

int map_pay_bytes(struct map *map, u64 bytes)
{
	if (bytes > map->instance->map_memory_left || pay(map, bytes))
		return -ENOMEM;
	map->instance->map_memory_left -= bytes;
	return 0;
}

int map_pay_for(struct map *map, u64 count)
{
	const u64 entries = MAX(map->def->max_entries, 1);
	const u64 apart = map->class->paid_apart ? map->class->paid_apart(map) : 0;
	const u64 each = (map->class->footprint(map) - apart + entries - 1) / entries;

	if (map_pay_bytes(map, (count - map->paid_entries) * each))
		return -ENOMEM;
	map->paid_entries = (u32)count;
	return 0;
}

int map_admit(struct map *map, struct kelp_error *error)
{
	const u64 size = map->class->footprint(map);

	if (map->class->grows || map->paid_entries)
		return 0;
	if (size > map->instance->map_memory_left)
		return refuse_size(map, error);
	if (pay(map, size))
		return refuse_budget(map, size, error);
	map->instance->map_memory_left -= size;
	map->paid_entries = map->def->max_entries;
	return 0;
}

void map_destroy(struct map *map)
{
	if (!map)
		return;
	if (map->ops)
		map->ops->release(map);
	share_close(map);
	budget_refund(&map->instance->budget, FOR_MAPS, map->paid_bytes);
	free(map);
}

void map_store_with_care(const struct map *map, u8 *to, const void *from)
{
	/* A program that kept a pointer may have made a timer in an element that was free. */
	if (map->def->has_timer)
		timer_forget(map, to);
	if (map->is_shared) {
		share_store(map, to, from, 0, map->stored_size);
		return;
	}
	memmove(to, from, map->stored_size);
	if (map->def->has_timer)
		memset(to + map->def->timer_offset, 0, TIMER_SIZE);
	if (map->def->lock_offset >= 0)
		memset(to + map->def->lock_offset, 0, sizeof(struct bpf_spin_lock));
	if (map->area)
		heap_remember_record(map->instance->heap, map->area, to);
}

void *map_follow_shared(const struct map *map, const struct map_link *link)
{
	const struct instance_options *options = &map->instance->options;
	const u32 number = LOAD_ACQUIRE(link->number);
	const struct tail_target *target = NULL;

	if (!map_has(map, MAP_OF_PROGRAMS))
		return membership_map_at(map->instance, number);
	options->resolve(options->owner, number, &target, NULL);
	return (void *)target;
}

void *map_lookup_inner(struct map *map, const void *key)
{
	const struct map_link *link = map->ops->find(map, key);

	return link ? map_follow(map, link) : NULL;
}

u64 map_walk_next(struct map *map, struct map_walk *walk)
{
	map->is_walked = true;
	return map->ops->next(map, walk);
}
