/* A node's contents as a list of entries: reading them, and making the node that holds them. */
#pragma once

#include "runtime/prefixes/nodes.h"

struct entry {
	u16 value, mask;
	u32 reference;
};

/* In the order of a line. There is room for the one that overflows it. */
struct entries {
	u32 count;
	struct entry at[LINE_ENTRIES + 1];
};

/* Nodes that a change has unlinked. */
struct dropped {
	u32 count;
	u32 nodes[MAX_PREFIX_BYTES / 2 + BURST_LINES + BURST_TABLES];
};

static inline void drop(struct dropped *dropped, u32 node)
{
	dropped->nodes[dropped->count++] = node;
}

static inline bool is_edge(struct entry entry)
{
	return kind_of(entry.reference) != ANSWER;
}

/* What stands for a prefix in the stride that has byte @depth, if it is alone: itself or a tail. */
struct entry entry_for(const struct trie *trie, const struct prefix *prefix, u32 id, u32 depth);

void entries_add(struct entries *entries, struct entry entry);
void entries_of_line(const struct line *line, struct entries *entries);

/* Whether just one prefix lies in and below it, which *@id then gets. */
bool line_is_lone(const struct line *line, u32 *id);

/*
 * Adds those of a @node at @depth, which a line must have room for, and drops what held them. A
 * table at a stride's second byte does not know the first.
 */
void entries_gather(const struct trie *trie, u32 node, u32 depth, u8 byte_before,
		    struct entries *entries, struct dropped *dropped);

/* These give a node that readers have yet to be shown. */
u32 node_make(struct trie *trie, const struct entries *entries, u32 depth, u32 cover);
u32 line_make_lone(struct trie *trie, u32 id, u32 depth, u32 cover);
