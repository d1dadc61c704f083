#include "runtime/prefixes/search.h"

#include "runtime/prefixes/match.h"

enum { MOST_LISTED = 9 }; /* a prefix for each bit of a byte, and that of length 0 */

/* The first of a list that is at most @length bits long, or else the @best so far. */
static u32 best_listed(const struct trie *trie, u32 answer, u32 length, u32 best)
{
	for (u32 i = 0; answer && kind_of(answer) == ANSWER && i < MOST_LISTED; i++) {
		if (prefix_at(trie, answer)->length <= length)
			return answer;
		answer = next_listed(trie, answer);
	}
	return best;
}

/* Gives the edge that matches, or 0, and improves *@best. */
static u32 search_line_within(const struct trie *trie, const struct line *line, u16 stride,
			      u32 length, u32 *best)
{
	u32 edge = 0;

	for (entry_set set = line_matches(line, stride); set != ONLY_COVER;
	     set = without_first(set)) {
		const u32 reference = first_of(line, set);

		if (kind_of(reference) != ANSWER) {
			edge = reference;
		} else if (prefix_at(trie, reference)->length <= length) {
			*best = reference;
			break;
		}
	}
	return edge;
}

u32 trie_search_within(const struct trie *trie, const struct prefix *key, u32 length)
{
	u32 reference = reference_to(TABLE, root_slot(key, trie->root_bytes) / TABLE_SLOTS),
	    best = 0;
	const struct prefix *prefix;

	for (u32 depth = trie->root_bytes - 1; is_node(reference) && depth < trie->key_bytes;) {
		best = best_listed(trie, LOAD_LINK(*node_cover(trie, reference)), length, best);
		if (kind_of(reference) == TABLE) {
			reference = LOAD_LINK(
				table_slots(&trie->nodes, reference)[key->bytes[depth++]]);
			continue;
		}
		reference =
			search_line_within(trie, line_at(&trie->nodes, reference),
					   stride_of(key, depth, trie->key_bytes), length, &best);
		depth = stride_end(depth);
	}
	if (kind_of(reference) != TAIL)
		return best_listed(trie, reference, length, best);
	prefix = prefix_at(trie, reference);
	return prefix->length <= length && bits_agree(prefix, key, MIN(prefix->length, length)) ?
		       reference - TAIL :
		       best;
}

/* Where a search for a whole address stands. */
struct descent {
	u32 reference, best;
};

static inline void pass_table(const struct trie *trie, struct descent *at, u8 byte)
{
	at->best = better(LOAD_LINK(*table_cover(&trie->nodes, at->reference)), at->best);
	at->reference = LOAD_LINK(table_slots(&trie->nodes, at->reference)[byte]);
}

/*
 * The hosts of one subnet lie at the end of a run of lines with one edge each. These branches are
 * then as predictable as they are in any other trie, and keep the comparing off the chain of loads.
 */
static inline bool pass_corridor(const struct line *line, struct descent *at, u16 stride)
{
	const u32 edge = LOAD_LINK(line->references[0]);
	const u32 others = (~edge & IS_NODE) | LOAD_ONCE(line->references[1]);

	if (likely(others) || LOAD_ONCE(line->values[0]) != stride)
		return false;
	*at = (struct descent){ edge, better(LOAD_LINK(line->references[COVER]), at->best) };
	return true;
}

/* From a node at @depth to the end of its stride. */
SPECIALISED void pass_stride(const struct trie *trie, struct descent *at, const struct prefix *key,
			     u32 depth, u32 size)
{
	const u16 stride = stride_of(key, depth, size);
	const struct line *line;
	entry_set matches;

	if (depth % 2 == 0 && kind_of(at->reference) == TABLE) {
		pass_table(trie, at, (u8)stride);
		if (!is_node(at->reference))
			return;
	}
	if (kind_of(at->reference) == TABLE) {
		pass_table(trie, at, stride >> 8);
		return;
	}
	line = line_at(&trie->nodes, at->reference);
	if (stride_end(depth) < size && pass_corridor(line, at, stride))
		return;
	matches = line_matches(line, stride);
	at->reference = first_of(line, matches);
	if (stride_end(depth) < size)
		at->best = better(second_of(line, matches), at->best);
}

/* The answer for a whole address of @size bytes. */
SPECIALISED u32 search(const struct trie *trie, const struct prefix *key, u32 size, u32 root_bytes,
		       u32 slot)
{
	struct descent at = { LOAD_LINK(trie->nodes.slots[slot]),
			      LOAD_LINK(trie->nodes.covers[slot / TABLE_SLOTS]) };

	if (root_bytes == 1 && is_node(at.reference))
		pass_stride(trie, &at, key, 1, size);
	for (u32 depth = 2; depth < size && is_node(at.reference); depth += 2)
		pass_stride(trie, &at, key, depth, size);
	if (size > stride_end(root_bytes) && kind_of(at.reference) == TAIL)
		return either(tail_matches(trie, at.reference, key, size), at.reference - TAIL,
			      at.best);
	return better(at.reference, at.best);
}

/* It is odd while a prefix that may cover the root's @slot is changing. */
static inline u32 version_of(const struct trie *trie, u32 slot)
{
	return undoings(trie) + LOAD_ACQUIRE(*turn_for_all(trie)) + LOAD_ACQUIRE(trie->turns[slot]);
}

/* The key may lie in a value that another CPU is changing. */
static u32 find_beside_writer(const struct trie *trie, const struct prefix *given)
{
	u8 bytes[sizeof(struct prefix) + MAX_PREFIX_BYTES];
	const struct prefix *key = memcpy(bytes, given, trie->base.map.def->key_size);
	const u32 slot = root_slot(key, trie->root_bytes);

	while (key->length <= 8 * trie->key_bytes) {
		const u32 version = version_of(trie, slot);
		u32 id;

		begin_attempt();
		id = number_of(trie_search_within(trie, key, key->length));
		end_attempt();
		if (version % 2 && id == LOAD_ACQUIRE(trie->state->hidden))
			id = LOAD_ACQUIRE(trie->state->instead);
		if (version_of(trie, slot) == version)
			return id;
	}
	return NO_ELEMENT;
}

/* For any key. Kept apart so that the usual path saves no registers for it. */
static __attribute__((noinline)) u32 find_slowly(const struct trie *trie, const struct prefix *key)
{
	if (trie->turns)
		return find_beside_writer(trie, key);
	if (key->length > 8 * trie->key_bytes)
		return NO_ELEMENT;
	return number_of(trie_search_within(trie, key, key->length));
}

SPECIALISED u32 find_from(const struct trie *trie, const struct prefix *key, u32 size,
			  bool is_shared, u32 root_bytes)
{
	const u32 slot = root_slot(key, root_bytes);
	u32 version, answer;

	if (!is_shared)
		return number_of(search(trie, key, size, root_bytes, slot));
	version = version_of(trie, slot);
	begin_attempt();
	answer = search(trie, key, size, root_bytes, slot);
	end_attempt();
	if (unlikely(version % 2 || version_of(trie, slot) != version))
		return find_slowly(trie, key);
	return number_of(answer);
}

SPECIALISED u32 find(const struct trie *trie, const struct prefix *key, u32 size, bool is_shared)
{
	if (unlikely(key->length != 8 * size))
		return find_slowly(trie, key);
	return trie->root_bytes == 1 ? find_from(trie, key, size, is_shared, 1) :
				       find_from(trie, key, size, is_shared, 2);
}

static inline void *value_of(const struct trie *trie, u32 id)
{
	return id ? pool_value(&trie->base.pool, id) : NULL;
}

#define DEFINE_SEARCHES(name, size, is_shared)                                     \
	void *trie_lookup_##name(struct map *subject, const void *key)             \
	{                                                                          \
		const struct trie *trie = (const struct trie *)subject;            \
                                                                                   \
		return value_of(trie, find(trie, key, size, is_shared));           \
	}                                                                          \
	u32 trie_find_##name(void *subject, const u32 *key)                        \
	{                                                                          \
		return find(subject, (const struct prefix *)key, size, is_shared); \
	}

TRIE_VARIANTS(DEFINE_SEARCHES)
