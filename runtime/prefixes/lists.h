/* The lists of prefixes in the slots of a table. */
#pragma once

#include "runtime/prefixes/trie.h"

/* The slots that a prefix covers, in the table that it ends in. */
struct span {
	u32 *slots;
	u32 count;
	u32 length; /* of the prefix */
};

/* @slots are those of a table at @depth. */
static inline struct span span_in(u32 *slots, const struct prefix *prefix, u32 depth)
{
	const u32 count = 1U << (8 * (depth + 1) - prefix->length);

	return (struct span){ slots + (prefix->bytes[depth] & -count), count, prefix->length };
}

/* The word that has the first answer of a slot's list. */
static inline u32 *list_of(const struct trie *trie, u32 *slot)
{
	return is_node(*slot) ? node_cover(trie, *slot) : slot;
}

/* The answer for just the span's prefix, or 0. */
u32 span_find(const struct trie *trie, struct span span);

/* Lists the answer @coming in the place of the one @going. Either may be 0. */
void span_change(const struct trie *trie, struct span span, u32 going, u32 coming,
		 struct ledger *ledger);
