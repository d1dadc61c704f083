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

	for (u64 set = line_matches(line, stride); set & (set - 1); set &= set - 1) {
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
	u32 reference = reference_to(TABLE, root_slot(trie, key) / TABLE_SLOTS), best = 0;
	const struct prefix *prefix;

	for (u32 depth = trie->root_bytes - 1; is_node(reference) && depth < trie->key_bytes;) {
		best = best_listed(trie, LOAD_LINK(*node_cover(trie, reference)), length, best);
		if (kind_of(reference) == TABLE) {
			reference = LOAD_LINK(table_slots(trie, reference)[key->bytes[depth++]]);
			continue;
		}
		reference =
			search_line_within(trie, line_at(trie, reference),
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

/* The answer for a whole address of @size bytes, which has this @slot of the root. */
SPECIALISED u32 search(const struct trie *trie, const struct prefix *key, u32 size, u32 slot)
{
	u32 best = LOAD_LINK(trie->covers[slot / TABLE_SLOTS]);
	u32 reference = LOAD_LINK(trie->slots[slot]);

	for (u32 depth = trie->root_bytes; is_node(reference) && depth < size;) {
		if (kind_of(reference) == TABLE) {
			best = better(LOAD_LINK(*table_cover(trie, reference)), best);
			reference = LOAD_LINK(table_slots(trie, reference)[key->bytes[depth++]]);
		} else {
			const struct line *line = line_at(trie, reference);
			const u64 matches = line_matches(line, stride_of(key, depth, size));

			best = better(second_of(line, matches), best);
			reference = first_of(line, matches);
			depth = stride_end(depth);
		}
	}
	if (kind_of(reference) == TAIL)
		return either(tail_matches(trie, reference, key, size), reference - TAIL, best);
	return better(reference, best);
}

/* It is odd while a prefix that may cover the root's @slot is changing. */
static inline u32 version_of(const struct trie *trie, u32 slot)
{
	return undoings(trie) + LOAD_ACQUIRE(*turn_for_all(trie)) + LOAD_ACQUIRE(trie->turns[slot]);
}

static inline bool version_is_still(const struct trie *trie, u32 slot, u32 version)
{
	atomic_thread_fence(memory_order_acquire);
	return version_of(trie, slot) == version;
}

/* The key may lie in a value that another CPU is changing. */
static u32 find_beside_writer(const struct trie *trie, const struct prefix *given)
{
	u8 bytes[sizeof(struct prefix) + MAX_PREFIX_BYTES];
	const struct prefix *key = memcpy(bytes, given, trie->base.map.def->key_size);
	const u32 slot = root_slot(trie, key);

	while (key->length <= 8 * trie->key_bytes) {
		const u32 version = version_of(trie, slot);
		u32 id = number_of(trie_search_within(trie, key, key->length));

		if (version % 2 && id == LOAD_ACQUIRE(trie->state->hidden))
			id = LOAD_ACQUIRE(trie->state->instead);
		if (version_is_still(trie, slot, version))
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

SPECIALISED u32 find(const struct trie *trie, const struct prefix *key, u32 size, bool is_shared)
{
	const u32 slot = root_slot(trie, key);
	u32 version, answer;

	if (unlikely(key->length != 8 * size))
		return find_slowly(trie, key);
	if (!is_shared)
		return number_of(search(trie, key, size, slot));
	version = version_of(trie, slot);
	answer = search(trie, key, size, slot);
	return likely(!(version % 2) && version_is_still(trie, slot, version)) ?
		       number_of(answer) :
		       find_slowly(trie, key);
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
