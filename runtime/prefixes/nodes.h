/*
 * The memory of a trie's nodes. A private trie pays for the most that it has had in use, which
 * depends only on its prefixes. A shared one has room for the worst set of them.
 */
#pragma once

#include "runtime/prefixes/trie.h"

/* The most nodes that a change makes or drops: a line for each stride, and what a full one becomes.
 */
enum { BURST_LINES = 2 * (LINE_ENTRIES + 1), BURST_TABLES = 2 };

/* What a trie needs however few its prefixes, and the most that its other nodes can add. */
u64 root_footprint(const struct map *map);
u64 nodes_footprint(const struct map *map);

void nodes_init(struct trie *trie);
void nodes_release(struct trie *trie);

static inline bool nodes_are_open(const struct trie *trie)
{
	return trie->nodes.lines;
}

/* Makes room for adding a prefix, and then for removing any. Returns 0 or -ENOMEM. */
int nodes_reserve(struct trie *trie);

/* A new line has only its cover. A new table's slots are empty. */
u32 line_take(struct trie *trie, u32 cover);
u32 table_take(struct trie *trie, u32 cover, u32 count);

/* The change that unlinked the @node must be over, or readers would not notice its reuse. */
void node_give(struct trie *trie, u32 node);
