#include "runtime/prefixes/nodes.h"

#include "runtime/sharing/words.h"

/* Of elements, lines or tables. With the spares and one more change, a reference still holds it. */
enum { MOST_IN_USE = UINT32_MAX >> (KIND_BITS + 1) };

enum { TABLE_SIZE = TABLE_SLOTS * sizeof(u32), TABLE_COST = TABLE_SIZE + 2 * sizeof(u32) };

static u32 key_bytes(const struct map *map)
{
	return map->def->key_size - sizeof(struct prefix);
}

static u32 root_bytes(const struct map *map)
{
	return map->def->max_entries > FEW_PREFIXES && key_bytes(map) > 1 ? 2 : 1;
}

static u32 strides_below_root(const struct map *map)
{
	return (key_bytes(map) - 1) / 2;
}

/*
 * A stride that has tables has n >= 8 entries, and 1 + n / 8 tables at most. As in any tree, the
 * n - 1 of all strides come to less than the prefixes.
 */
static u64 most_tables(const struct map *map)
{
	const u64 tables = 2 * (u64)map->def->max_entries / LINE_ENTRIES + BURST_TABLES;

	return MIN(tables, MAX_MAP_BYTES / TABLE_SIZE + 1);
}

/*
 * A line is shared by two prefixes or more, in each stride, or else has an entry of a table's
 * stride to itself.
 */
static u64 most_lines(const struct map *map)
{
	const u64 prefixes = map->def->max_entries, strides = strides_below_root(map);
	const u64 lines = prefixes * strides / 2 + prefixes * (LINE_ENTRIES + 1) / LINE_ENTRIES +
			  strides + BURST_LINES;

	return MIN(lines, MAX_MAP_BYTES / sizeof(struct line) + 1);
}

/* The covers take this much, and so do the counts. */
static size_t words_size(const struct map *map)
{
	return ALIGN_UP((root_tables(root_bytes(map)) + most_tables(map)) * sizeof(u32),
			CACHE_LINE);
}

static size_t table_memory_size(const struct map *map, u64 tables)
{
	return 2 * words_size(map) + (root_tables(root_bytes(map)) + tables) * TABLE_SIZE;
}

/* The state comes before the lines. */
static size_t line_memory_size(u64 lines)
{
	return sizeof(struct trie_state) + lines * sizeof(struct line);
}

static size_t turns_size(const struct map *map)
{
	return map->is_shared ? (root_tables(root_bytes(map)) * TABLE_SLOTS + 1) * sizeof(u32) : 0;
}

u64 root_footprint(const struct map *map)
{
	return sizeof(struct trie_state) + turns_size(map) + 2 * CACHE_LINE +
	       root_tables(root_bytes(map)) * TABLE_COST;
}

u64 nodes_footprint(const struct map *map)
{
	return most_tables(map) * TABLE_COST + most_lines(map) * sizeof(struct line);
}

static int nodes_open(struct trie *trie)
{
	struct map *map = &trie->base.map;

	if (map_open_extent(map, &trie->table_memory, table_memory_size(map, 0),
			    table_memory_size(map, most_tables(map))))
		return -ENOMEM;
	if (map_open_extent(map, &trie->line_memory, line_memory_size(0),
			    line_memory_size(most_lines(map)))) {
		map_close_extent(map, &trie->table_memory);
		return -ENOMEM;
	}
	trie->root_bytes = root_bytes(map);
	trie->nodes.covers = (u32 *)trie->table_memory.base;
	trie->counts = (u32 *)(trie->table_memory.base + words_size(map));
	trie->nodes.slots = (u32 *)(trie->table_memory.base + 2 * words_size(map));
	trie->state = (struct trie_state *)trie->line_memory.base;
	trie->nodes.lines = (struct line *)(trie->state + 1);
	return 0;
}

/* Every run may have two tables of routes, and few fill them, so a private trie opens late. */
void nodes_init(struct trie *trie)
{
	static const u32 empty[TABLE_SLOTS];
	const struct map *map = &trie->base.map;

	trie->key_bytes = key_bytes(map);
	trie->root_bytes = 1;
	trie->nodes.slots = trie->nodes.covers = (u32 *)empty;
	if (!map->is_shared)
		return;
	trie->turns = share_take(map->share, turns_size(map));
	(void)nodes_open(trie); /* the memory is there already */
}

void nodes_release(struct trie *trie)
{
	map_close_extent(&trie->base.map, &trie->line_memory);
	map_close_extent(&trie->base.map, &trie->table_memory);
}

static int pay_for_nodes(struct trie *trie, u32 *paid, u32 count, u32 cost)
{
	if (count > *paid && map_pay_bytes(&trie->base.map, (u64)(count - *paid) * cost))
		return -ENOMEM;
	*paid = MAX(*paid, count);
	return 0;
}

static int make_room(struct trie *trie, u32 tables, u32 lines)
{
	if (extent_reach(&trie->table_memory, table_memory_size(&trie->base.map, tables)) ||
	    extent_reach(&trie->line_memory, line_memory_size(lines)) ||
	    pay_for_nodes(trie, &trie->paid_tables, tables, TABLE_COST))
		return -ENOMEM;
	return pay_for_nodes(trie, &trie->paid_lines, lines, sizeof(struct line));
}

/* Each table counts as a line too, since a removal may turn it into one and must not fail. */
int nodes_reserve(struct trie *trie)
{
	const struct map *map = &trie->base.map;
	u64 tables, lines;

	if (!nodes_are_open(trie) && nodes_open(trie))
		return -ENOMEM;
	tables = trie->state->tables.used + BURST_TABLES;
	lines = MIN(trie->state->lines.used + tables + strides_below_root(map) + BURST_LINES,
		    most_lines(map));
	if (MAX(lines, pool_count(map)) > MOST_IN_USE)
		return -ENOMEM;
	return map->is_shared ? 0 : make_room(trie, tables, lines);
}

static struct node_tally *tally_of(const struct trie *trie, enum reference_kind kind)
{
	return kind == TABLE ? &trie->state->tables : &trie->state->lines;
}

/* A free node's cover is its link. All else in it is written without the ledger. */
static u32 node_take(struct trie *trie, enum reference_kind kind, u32 first_number, u32 cover)
{
	struct ledger *ledger = trie->base.map.ledger;
	struct node_tally *tally = tally_of(trie, kind);
	const u32 node = tally->next_free ?: reference_to(kind, first_number + tally->made);

	if (tally->next_free)
		PUT(ledger, tally->next_free, *node_cover(trie, node));
	else
		PUT(ledger, tally->made, tally->made + 1);
	PUT(ledger, tally->used, tally->used + 1);
	PUT(ledger, *node_cover(trie, node), cover);
	return node;
}

u32 line_take(struct trie *trie, u32 cover)
{
	return node_take(trie, LINE, 0, cover);
}

u32 table_take(struct trie *trie, u32 cover, u32 count)
{
	const u32 table = node_take(trie, TABLE, root_tables(trie->root_bytes), cover);

	trie->counts[number_of(table)] = count;
	if (trie->base.map.is_shared)
		words_store(table_slots(&trie->nodes, table), NULL, TABLE_SIZE);
	else
		memset(table_slots(&trie->nodes, table), 0, TABLE_SIZE);
	return table;
}

void node_give(struct trie *trie, u32 node)
{
	struct ledger *ledger = trie->base.map.ledger;
	struct node_tally *tally = tally_of(trie, kind_of(node));

	PUT(ledger, *node_cover(trie, node), tally->next_free);
	PUT(ledger, tally->next_free, node);
	PUT(ledger, tally->used, tally->used - 1);
}
