/* Queues and stacks, on a circular array. They have no keys: find peeks and remove pops. */
#include "runtime/maps/impl.h"

struct ends {
	u32 oldest, count;
};

struct queue {
	struct map map;
	struct extent items;
	struct ends *ends, own_ends;
};

static u64 queue_footprint(const struct map *map)
{
	return (u64)map->stored_size * map->def->max_entries;
}

/* The place of the item that has @age older ones before it. */
static size_t offset_of(const struct queue *queue, u32 age)
{
	const size_t index = (queue->ends->oldest + age) % queue->map.def->max_entries;

	return index * queue->map.stored_size;
}

static u8 *item(const struct queue *queue, u32 age)
{
	return queue->items.base + offset_of(queue, age);
}

static void drop_oldest(struct queue *queue)
{
	struct ledger *ledger = queue->map.ledger;
	struct ends *ends = queue->ends;

	PUT(ledger, ends->count, ends->count - 1);
	/* Starting over keeps a queue that drains from touching all of its memory. */
	PUT(ledger, ends->oldest,
	    ends->count ? (ends->oldest + 1) % queue->map.def->max_entries : 0);
}

static void *queue_peek(struct map *map, const void *key UNUSED)
{
	const struct queue *queue = (struct queue *)map;

	if (!queue->ends->count)
		return NULL;
	return item(queue, map_has(map, MAP_NEWEST_FIRST) ? queue->ends->count - 1 : 0);
}

static int queue_push(struct map *map, const void *key UNUSED, const void *stored, u64 flags)
{
	struct queue *queue = (struct queue *)map;
	size_t offset;

	if (flags != BPF_ANY && flags != BPF_EXIST)
		return -EINVAL;
	if (queue->ends->count == map->def->max_entries) {
		if (flags != BPF_EXIST)
			return -E2BIG;
		drop_oldest(queue);
		ledger_commit(map->ledger); /* its bytes are about to go */
		MAP_COUNT(map, evictions);
	}
	offset = offset_of(queue, queue->ends->count);
	if (map_reserve(map, offset / map->stored_size + 1) ||
	    extent_reach(&queue->items, offset + map->stored_size))
		return -ENOMEM;
	PUT(map->ledger, queue->ends->count, queue->ends->count + 1);
	map_store(map, queue->items.base + offset, stored);
	return 0;
}

static int queue_pop(struct map *map, const void *key UNUSED)
{
	struct queue *queue = (struct queue *)map;

	if (!queue->ends->count)
		return -ENOENT;
	if (map_has(map, MAP_NEWEST_FIRST))
		PUT(map->ledger, queue->ends->count, queue->ends->count - 1);
	else
		drop_oldest(queue);
	return 0;
}

static bool queue_next(struct map *map, struct map_walk *walk)
{
	const struct queue *queue = (struct queue *)map;

	if (!walk_next_index(walk, queue->ends->count))
		return false;
	walk->value = item(queue, load_u32(walk->key));
	return true;
}

static void queue_release(struct map *map)
{
	map_close_extent(map, &((struct queue *)map)->items);
}

static int queue_init(struct map *map)
{
	static const struct map_ops ops = { queue_peek, queue_peek,    queue_push, queue_pop,
					    queue_next, queue_release, NULL };
	struct queue *queue = (struct queue *)map;

	map->ops = &ops;
	queue->ends = map->share ? share_take(map->share, sizeof(*queue->ends)) : &queue->own_ends;
	return map_open_extent(map, &queue->items, 0, MIN(queue_footprint(map), MAX_MAP_BYTES));
}

const struct map_class queue_class = { sizeof(struct queue), queue_footprint, queue_init,
				       .grows = true, .locks_readers = true };
