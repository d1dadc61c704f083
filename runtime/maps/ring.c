/*
 * Ring buffers and perf event arrays, which have no elements: their records go
 * to the run's event queue.
 *
 * A ring has a reader that keeps up, so it is empty when each packet starts, and
 * results cannot depend on how a host batches or drains. Only the bpf(2) server has
 * real readers. A ring's memory holds only the bytes that this packet has reserved;
 * a record's header is counted but never stored.
 */
#include "runtime/maps/impl.h"

struct ring {
	struct map map;
	struct extent bytes;
	u64 packet;		/* the last that used the ring */
	u64 produced, consumed; /* the kernel's two positions */
	u64 turn_start;		/* what had been produced when that packet began */
	bool has_real_reader, lacks_reader;
};

static u64 ring_footprint(const struct map *map)
{
	return map_has(map, MAP_OF_RECORDS) ? map->def->max_entries : 0;
}

static struct ring *current_ring(struct map *map)
{
	struct ring *ring = (struct ring *)map;
	const u64 packet = run_turn(map->instance);

	if (ring->packet != packet) {
		ring->packet = packet;
		ring->turn_start = ring->produced;
		if (!ring->has_real_reader)
			ring->consumed = ring->produced;
	}
	return ring;
}

u8 *ring_claim(struct map *map, u64 size)
{
	struct ring *ring = current_ring(map);
	const u64 used = ring->produced - ring->turn_start;
	const u64 record = ALIGN_UP(size + BPF_RINGBUF_HDR_SZ, 8);

	if (size >= map->def->max_entries ||
	    ring->produced - ring->consumed + record >= map->def->max_entries ||
	    map_reserve(map, used + record) || extent_reach(&ring->bytes, used + record))
		return NULL;
	ring->produced += record;
	return memset(ring->bytes.base + used, 0, size);
}

u64 ring_query(struct map *map, u64 question)
{
	const struct ring *ring = current_ring(map);

	switch (question) {
	case BPF_RB_AVAIL_DATA:
		return ring->produced - ring->consumed;
	case BPF_RB_RING_SIZE:
		return map->def->max_entries;
	case BPF_RB_CONS_POS:
		return ring->consumed;
	case BPF_RB_PROD_POS:
		return ring->produced;
	default:
		return 0;
	}
}

void ring_set_position(struct map *map, u64 position)
{
	struct ring *ring = (struct ring *)map;

	ring->produced = ring->consumed = ring->turn_start = position;
}

void ring_set_reader(struct map *map, struct ring_reader reader)
{
	struct ring *ring = (struct ring *)map;

	ring_set_position(map, reader.produced);
	ring->consumed -= MIN(reader.produced - reader.consumed, map->def->max_entries);
	ring->has_real_reader = true;
	ring->lacks_reader = !reader.is_there;
}

/* An array with no size has a slot for each CPU. A real reader takes only its own CPU's samples. */
int ring_check_slot(const struct map *map, u32 slot)
{
	const struct ring *ring = (const struct ring *)map;
	const bool is_own = slot == (u32)BPF_F_CURRENT_CPU;

	if (!is_own && slot >= (map->def->max_entries ?: run_cpus(map->instance)))
		return -E2BIG;
	if (ring->lacks_reader)
		return -ENOENT;
	return ring->has_real_reader && !is_own && slot != run_cpu(map->instance) ? -EOPNOTSUPP : 0;
}

static void ring_release(struct map *map)
{
	extent_close(&((struct ring *)map)->bytes);
}

static struct map_memory ring_memory(const struct map *map)
{
	const struct extent *bytes = &((const struct ring *)map)->bytes;

	return (struct map_memory){ bytes->base, bytes->size, bytes->limit };
}

static int ring_init(struct map *map)
{
	static const struct map_ops ops = { .release = ring_release, .memory = ring_memory };
	struct ring *ring = (struct ring *)map;

	map->ops = &ops;
	return ring_footprint(map) ? extent_open(&ring->bytes, 0, ring_footprint(map)) : 0;
}

const struct map_class ring_class = { sizeof(struct ring), ring_footprint, ring_init,
				      .grows = true };
