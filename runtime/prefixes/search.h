/* Finding the longest prefix for one key (search.c), or for a tile of them (tile.c). */
#pragma once

#include "runtime/prefixes/trie.h"

/* Searches are compiled for IPv4, for IPv6 and for any key, each for private and shared tries. */
#define TRIE_VARIANTS(VARIANT)                                   \
	VARIANT(ipv4, 4, false)                                  \
	VARIANT(ipv6, 16, false)                                 \
	VARIANT(any, ((struct trie *)subject)->key_bytes, false) \
	VARIANT(shared_ipv4, 4, true)                            \
	VARIANT(shared_ipv6, 16, true)                           \
	VARIANT(shared_any, ((struct trie *)subject)->key_bytes, true)

/* A map's lookup(), and a finder's two functions. */
#define DECLARE_SEARCHES(name, size, is_shared)                         \
	void *trie_lookup_##name(struct map *subject, const void *key); \
	u32 trie_find_##name(void *subject, const u32 *key);            \
	void trie_find_many_##name(void *subject, u64 lanes, const tile_row *keys, tile_row found);

TRIE_VARIANTS(DECLARE_SEARCHES)

/* A find_many() that takes one key at a time, for processors on which the others cannot run. */
void trie_find_each(void *subject, u64 lanes, const tile_row *keys, tile_row found);

/* The answer for the first @length bits of @key. In a shared trie it is for the writer. */
u32 trie_search_within(const struct trie *trie, const struct prefix *key, u32 length);

/* That of the changes to prefixes that cover several slots of the root. */
static inline u32 *turn_for_all(const struct trie *trie)
{
	return &trie->turns[root_tables(trie->root_bytes) * TABLE_SLOTS];
}

/* Undoing a change takes a turn back by less than the ledger's reuses put this on. */
static inline u32 undoings(const struct trie *trie)
{
	return 4 * (u32)LOAD_ACQUIRE(trie->base.map.ledger->reuses);
}

/* Between these a reader may meet nodes and elements that are being reused, and then starts again.
 */
static inline void begin_attempt(void)
{
	IF_TSAN(AnnotateIgnoreReadsBegin(__FILE__, __LINE__));
}

static inline void end_attempt(void)
{
	IF_TSAN(AnnotateIgnoreReadsEnd(__FILE__, __LINE__));
	atomic_thread_fence(memory_order_acquire);
}
