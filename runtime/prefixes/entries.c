#include "runtime/prefixes/entries.h"

#include "runtime/prefixes/lists.h"

enum { WHOLE_STRIDE = 0xffff, FIRST_BYTE = 0xff };

struct entry entry_for(const struct trie *trie, const struct prefix *prefix, u32 id, u32 depth)
{
	const u16 stride = stride_of(prefix, depth, trie->key_bytes);
	const u32 end = 8 * stride_end(depth);
	u16 mask;

	if (prefix->length > end)
		return (struct entry){ stride, WHOLE_STRIDE, reference_to(TAIL, id) };
	mask = __builtin_bswap16((u16)(WHOLE_STRIDE << (end - prefix->length)));
	return (struct entry){ stride & mask, mask, reference_to(ANSWER, id) };
}

/* A longer prefix has a larger mask, in either order of bytes. */
static u32 rank_of(struct entry entry)
{
	return entry.mask + is_edge(entry);
}

void entries_add(struct entries *entries, struct entry entry)
{
	u32 i = entries->count++;

	for (; i && rank_of(entries->at[i - 1]) < rank_of(entry); i--)
		entries->at[i] = entries->at[i - 1];
	entries->at[i] = entry;
}

void entries_of_line(const struct line *line, struct entries *entries)
{
	entries->count = 0;
	for (u32 i = 0; i < LINE_ENTRIES; i++) {
		entries->at[i] =
			(struct entry){ line->values[i], line->masks[i], line->references[i] };
		entries->count += line->references[i] != 0;
	}
}

bool line_is_lone(const struct line *line, u32 *id)
{
	*id = number_of(line->references[0]);
	return !is_node(line->references[0]) && !line->references[1];
}

/* Each prefix is taken at the first slot that it covers. */
static void gather_lists(const struct trie *trie, u32 *slots, u32 depth, struct entries *entries)
{
	u32 last = 0;

	for (u32 *slot = slots; slot < slots + TABLE_SLOTS; slot++) {
		if (*list_of(trie, slot) == last)
			continue;
		last = *list_of(trie, slot);
		for (u32 answer = last; answer; answer = next_listed(trie, answer)) {
			const struct prefix *prefix = prefix_at(trie, answer);

			if (span_in(slots, prefix, depth).slots == slot)
				entries_add(entries,
					    entry_for(trie, prefix, number_of(answer), depth));
		}
	}
}

static struct entry edge_to(const struct trie *trie, u32 child, u16 stride, struct dropped *dropped)
{
	u32 id;

	if (kind_of(child) == TABLE || !line_is_lone(line_at(&trie->nodes, child), &id))
		return (struct entry){ stride, WHOLE_STRIDE, child };
	drop(dropped, child);
	return (struct entry){ stride, WHOLE_STRIDE, reference_to(TAIL, id) };
}

static void gather_line(const struct line *line, struct entries *entries)
{
	struct entries own;

	entries_of_line(line, &own);
	for (u32 i = 0; i < own.count; i++)
		entries_add(entries, own.at[i]);
}

void entries_gather(const struct trie *trie, u32 node, u32 depth, u8 byte_before,
		    struct entries *entries, struct dropped *dropped)
{
	u32 *slots;

	drop(dropped, node);
	if (kind_of(node) == LINE) {
		gather_line(line_at(&trie->nodes, node), entries);
		return;
	}
	slots = table_slots(&trie->nodes, node);
	gather_lists(trie, slots, depth, entries);
	for (u32 byte = 0; byte < TABLE_SLOTS; byte++) {
		if (!is_node(slots[byte]))
			continue;
		if (depth % 2)
			entries_add(entries, edge_to(trie, slots[byte],
						     (u16)(byte_before | byte << 8), dropped));
		else
			entries_gather(trie, slots[byte], depth + 1, (u8)byte, entries, dropped);
	}
}

/* The cover's value and mask are always 0, in a free line too. */
static u32 line_make(struct trie *trie, const struct entries *entries, u32 cover)
{
	static const struct entry unused = { .value = WHOLE_STRIDE };
	const u32 node = line_take(trie, cover);
	struct line *line = line_at(&trie->nodes, node);

	for (u32 i = 0; i < LINE_ENTRIES; i++) {
		const struct entry *entry = i < entries->count ? &entries->at[i] : &unused;

		STORE_ONCE(line->values[i], entry->value);
		STORE_ONCE(line->masks[i], entry->mask);
		STORE_ONCE(line->references[i], entry->reference);
	}
	return node;
}

u32 line_make_lone(struct trie *trie, u32 id, u32 depth, u32 cover)
{
	const struct prefix *prefix = prefix_at(trie, reference_to(ANSWER, id));

	return line_make(trie, &(struct entries){ 1, { entry_for(trie, prefix, id, depth) } },
			 cover);
}

static bool is_listed_at(struct entry entry, u32 depth)
{
	return !is_edge(entry) && (depth % 2 || entry.mask <= FIRST_BYTE);
}

/* For a table at a stride's first byte: the node for all that go on with the same as entry @i. */
static u32 make_second_half(struct trie *trie, const struct entries *entries, u32 i, u32 depth,
			    u32 cover)
{
	const u8 byte = (u8)entries->at[i].value;
	struct entries group = { 0 };

	for (; i < entries->count; i++)
		if ((u8)entries->at[i].value == byte && !is_listed_at(entries->at[i], depth))
			group.at[group.count++] = entries->at[i];
	return node_make(trie, &group, depth + 1, cover);
}

/* For one at its second. Readers that still come from the line get a @cover that is right too. */
static u32 adopt(struct trie *trie, u32 edge, u32 depth, u32 cover)
{
	if (kind_of(edge) == TAIL)
		return line_make_lone(trie, number_of(edge), depth + 1, cover);
	PUT(trie->base.map.ledger, *node_cover(trie, edge), cover);
	return edge;
}

static u32 table_make(struct trie *trie, const struct entries *entries, u32 depth, u32 cover)
{
	const u32 table = table_take(trie, cover, entries->count);
	u32 *slots = table_slots(&trie->nodes, table);

	for (u32 i = entries->count; i--;) {
		const u32 answer = entries->at[i].reference;

		if (is_listed_at(entries->at[i], depth))
			span_change(trie, span_in(slots, prefix_at(trie, answer), depth), 0, answer,
				    NULL);
	}
	for (u32 i = 0; i < entries->count; i++) {
		const struct entry entry = entries->at[i];
		u32 *slot = &slots[(u8)(entry.value >> depth % 2 * 8)];

		if (!is_listed_at(entry, depth) && !is_node(*slot))
			STORE_ONCE(*slot, depth % 2 ?
						  adopt(trie, entry.reference, depth, *slot) :
						  make_second_half(trie, entries, i, depth, *slot));
	}
	return table;
}

u32 node_make(struct trie *trie, const struct entries *entries, u32 depth, u32 cover)
{
	return entries->count > LINE_ENTRIES ? table_make(trie, entries, depth, cover) :
					       line_make(trie, entries, cover);
}
