/* Which loads lanes can make, and which share a tile. */
#include "jit/lanes/tiles.h"

#include <stdlib.h>

#include "runtime/maps/pool.h"

/* Slots have no padding after them. */
static bool map_holds(const struct map *map, u64 address, u64 size)
{
	const u64 count = map->def->max_entries;

	if (map->values)
		return lies_within(address, size, map->values, count * map->stride);
	return map_inner_slots(map) && lies_within(address, size + TILE_BYTES - sizeof(void *),
						   map_inner_slots(map), count * SLOT_STRIDE);
}

/* Whether @size bytes at @address are safe to read, even where no path leads to the load. */
static bool is_table(const struct subject *subject, u64 address, u64 size)
{
	for (u32 i = 0; i < subject->instance->object->maps.count; i++) {
		const struct map *map = subject->instance->maps[i];

		if (map && map_holds(map, address, size))
			return true;
	}
	return tables_hold(subject->tables, address, size);
}

/* Whether a row can be read at @address, in the element of a pool that stands for none. */
static bool is_in_first_element(const struct subject *subject, u64 address)
{
	vec_for_each(index, &subject->facts->program->maps) {
		const struct map *map = subject->instance->maps[*index];
		const struct pool *pool = &((const struct pooled_map *)map)->pool;

		if (map->finder && lies_within(address, 1, pool->base, pool->stride))
			return true;
	}
	return false;
}

static u64 first_address(const struct node *load)
{
	return (u64)load->args[0]->args[1]->imm + (u64)load->imm;
}

static enum source source_of(const struct subject *subject, const struct node *load)
{
	if (load->flags & NODE_IN_PACKET)
		return SOURCE_PACKET;
	if (!is_indexed(load->args[0]))
		return SOURCE_POINTER;
	if (is_table(subject, first_address(load), load->args[0]->args[0]->may_bits + load->bytes))
		return SOURCE_TABLE;
	return is_table(subject, first_address(load), 1) ||
			       is_in_first_element(subject, first_address(load)) ?
		       SOURCE_INDEXED :
		       SOURCE_POINTER;
}

bool is_global(const struct subject *subject, const struct node *load)
{
	return is_table(subject, (u64)load->args[0]->imm + (u64)load->imm, load->bytes);
}

bool lanes_can_load(const struct subject *subject, const struct node *load)
{
	if (load->flags & (NODE_IN_PACKET | NODE_IN_MAP))
		return true;
	return is_const(load->args[0]) ? is_global(subject, load) :
					 source_of(subject, load) == SOURCE_TABLE;
}

/* Two sums of the packet's start and one index are one base, wherever each was made. */
static const struct node *base_key(const struct node *load)
{
	const struct node *base = load->args[0];

	if (base->op != OP_ADD || !(load->flags & NODE_IN_PACKET))
		return base;
	for (int i = 0; i < 2; i++)
		if (base->args[i]->flags & NODE_PACKET_START)
			return base->args[!i];
	return base;
}

static int compare_loads(const void *left, const void *right)
{
	const struct node *a = *(const struct node *const *)left;
	const struct node *b = *(const struct node *const *)right;

	if (base_key(a) != base_key(b))
		return base_key(a)->id < base_key(b)->id ? -1 : 1;
	if (a->imm != b->imm)
		return a->imm < b->imm ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

static u8 words_touched(const struct node *load, s64 start)
{
	const u32 at = (u32)(load->imm - start);

	return (u8)(BIT((at + load->bytes - 1) / 4 + 1) - BIT(at / 4));
}

/* A table has padding only after its end. */
static s64 lowest_start(const struct tile *tile, s64 first, s64 end)
{
	if (tile->source != SOURCE_PACKET)
		return first;
	return is_fixed(tile) && first >= 0 ? MAX(end - TILE_BYTES, 0) : end - TILE_BYTES;
}

/* Of the starts that cover @loads, the lowest that needs fewest words and splits fewest loads. */
static void place_tile(struct tile *tile, const struct node *const *loads, u32 count, s64 end)
{
	const s64 lowest = lowest_start(tile, loads[0]->imm, end);
	u32 least_cost = UINT32_MAX;

	for (s64 start = lowest; start <= loads[0]->imm && start < lowest + 4; start++) {
		u32 cost = 0;
		u8 wanted = 0;

		for (u32 i = 0; i < count; i++) {
			wanted |= words_touched(loads[i], start);
			cost += (u32)__builtin_popcount(words_touched(loads[i], start));
		}
		cost += (u32)__builtin_popcount(wanted);
		if (cost < least_cost) {
			least_cost = cost;
			tile->start = (s32)start;
			tile->wanted = wanted;
		}
	}
}

/* Then only the lanes that come to its first load are known to point at anything. */
static bool needs_mask(const struct tile *tile)
{
	return tile->source == SOURCE_INDEXED || tile->source == SOURCE_POINTER;
}

/* Gives the first of the sorted @loads a tile, and all that fit with it. Returns how many. */
static u32 plan_tile(struct lanes *l, const struct node *const *loads, u32 available)
{
	struct tile *tile = arena_new(l->ir->arena, struct tile, 1);
	s64 end = loads[0]->imm;
	u32 count = 0;

	tile->base = loads[0]->args[0];
	tile->block = loads[0]->block;
	tile->source = source_of(l->subject, loads[0]);
	for (; count < available; count++) {
		const struct node *load = loads[count];

		if (base_key(load) != base_key(loads[0]) || load->flags != loads[0]->flags ||
		    load->imm + load->bytes > loads[0]->imm + TILE_BYTES ||
		    (needs_mask(tile) && !dominates(tile->block, load->block)))
			break;
		end = MAX(end, load->imm + load->bytes);
		tile->block = common_dominator(tile->block, load->block);
		l->tiles[load->id] = tile;
	}
	place_tile(tile, loads, count, end);

	return count;
}

void lanes_plan_loads(struct lanes *l)
{
	VEC(const struct node *) loads = { 0 };

	l->tiles = arena_new(l->ir->arena, struct tile *, l->body->node_count);

	for_each_block(block, l->body)
		for_each_node(node, block)
			if (node->op == OP_LOAD && !is_const(node->args[0]))
				vec_push(l->ir->arena, &loads, node);
	if (loads.count)
		qsort((void *)loads.at, loads.count, sizeof(void *), compare_loads);
	for (u32 i = 0; i < loads.count;)
		i += plan_tile(l, loads.at + i, loads.count - i);
}
