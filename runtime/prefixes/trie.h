/*
 * runtime/prefixes/: longest-prefix maps, as a pool of prefixes under a trie.
 *
 * The trie takes a key in strides of two bytes, and has two kinds of node:
 *
 * - A line holds up to seven entries of one stride, and compares a key with all of them at once.
 *   An entry is a prefix that ends within the stride, or an edge to all that go on past it. If just
 *   one goes on, the edge is a tail: it names that prefix, whose rest has yet to be compared.
 * - A table has a slot for each value of one byte, and stands where a line would overflow. A prefix
 *   that ends in that byte is listed in each slot that it covers, longest first, through its
 *   element's link. Where a slot leads to a node, that node holds the list, as its cover.
 *
 * So the shape depends only on which prefixes there are. None is copied below the node that it
 * ends in, so a change writes one table at most, and a search keeps the last cover that it passed.
 *
 * The root is a row of tables: one for each first byte, or in a small map just one. Their covers
 * list the prefixes that are too short for them.
 *
 * Readers of a shared trie wait for nobody. Lines are replaced and not edited, and each change lies
 * within an odd turn, during which readers take the prefix that is coming or going for absent. One
 * whose turn has moved starts again. Until it finds that out it may be on any node, so no loop and
 * no address depends on the trie being one.
 */
#pragma once

#include "runtime/maps/pool.h"

enum {
	MAX_PREFIX_BYTES = 256,
	TABLE_SLOTS = 256,
	LINE_ENTRIES = 7,
	COVER = LINE_ENTRIES, /* in a line, one more entry, which every key matches */
	FEW_PREFIXES = 256,   /* up to here, the root is one table */
};

/* A reference is a number and, below it, one of these. 0 is the answer that there is no element. */
enum reference_kind { ANSWER = 0, TAIL = 1, LINE = 2, TABLE = 3 };
enum { KIND_BITS = 2, KIND_MASK = 3, IS_NODE = 2 };

/* The kernel's key. It may lie anywhere. */
struct __attribute__((packed, may_alias)) prefix {
	u32 length;
	u8 bytes[];
};

/* Edges come first, then prefixes from the longest, then unused entries, which match nothing. */
struct line {
	/* A stride's bytes as they lie in memory. */
	_Alignas(CACHE_LINE) u16 values[LINE_ENTRIES + 1];
	u16 masks[LINE_ENTRIES + 1];
	u32 references[LINE_ENTRIES + 1];
};

struct node_tally {
	u32 made, used;
	u32 next_free; /* a reference, as is the link in that node */
};

/* Zeroed, it is that of an empty trie. */
struct trie_state {
	/* For the readers of a shared trie. The first is odd during any change. */
	u32 changes;
	u32 hidden, instead; /* the element that the change is about, and the answer without it */
	OWN_LINES struct node_tally lines;
	struct node_tally tables; /* apart from the root's */
};

struct nodes {
	u32 *slots;  /* of all tables, starting with the root's */
	u32 *covers; /* by table */
	struct line *lines;
};

struct trie {
	struct pooled_map base;
	struct nodes nodes;
	u32 root_bytes; /* of a key, that pick a slot of the root */
	u32 key_bytes;	/* after the length */
	u32 *turns;	/* if it is shared: one for each slot of the root, then one for all */
	struct trie_state *state;
	u32 *counts; /* by table: the entries that a line in its place would have */
	u32 paid_lines, paid_tables;
	/* Closed until there is a prefix. The second has the covers and the counts too. */
	struct extent line_memory, table_memory;
};

static inline u32 reference_to(enum reference_kind kind, u32 number)
{
	return number << KIND_BITS | kind;
}

static inline enum reference_kind kind_of(u32 reference)
{
	return reference & KIND_MASK;
}

static inline u32 number_of(u32 reference)
{
	return reference >> KIND_BITS;
}

static inline bool is_node(u32 reference)
{
	return reference & IS_NODE;
}

/* Node number_of(@reference) of an array. This way a loop takes off the kind's bits only once. */
static inline void *node_in(void *array, size_t size, enum reference_kind kind, u32 reference)
{
	uintptr_t start = (uintptr_t)array - kind * (size >> KIND_BITS);

	__asm__("" : "+r"(start));
	return (void *)(start + reference * (size >> KIND_BITS));
}

static inline struct line *line_at(const struct nodes *nodes, u32 reference)
{
	return node_in(nodes->lines, sizeof(struct line), LINE, reference);
}

static inline u32 *table_slots(const struct nodes *nodes, u32 reference)
{
	return node_in(nodes->slots, TABLE_SLOTS * sizeof(u32), TABLE, reference);
}

static inline u32 *table_cover(const struct nodes *nodes, u32 reference)
{
	return node_in(nodes->covers, sizeof(u32), TABLE, reference);
}

static inline u32 *node_cover(const struct trie *trie, u32 node)
{
	return kind_of(node) == TABLE ? table_cover(&trie->nodes, node) :
					&line_at(&trie->nodes, node)->references[COVER];
}

static inline u32 root_tables(u32 root_bytes)
{
	return root_bytes == 1 ? 1 : TABLE_SLOTS;
}

static inline u32 root_slot(const struct prefix *key, u32 root_bytes)
{
	return root_bytes == 1 ? key->bytes[0] : key->bytes[0] << 8 | key->bytes[1];
}

/* The depth, in bytes, at which the stride that has byte @depth ends. */
static inline u32 stride_end(u32 depth)
{
	return (depth | 1) + 1;
}

/* The bytes of that stride, in a key of @size bytes. */
static inline u16 stride_of(const struct prefix *key, u32 depth, u32 size)
{
	const u8 *bytes = key->bytes + (depth & ~1U);

	return size % 2 && stride_end(depth) > size ? bytes[0] : (u16)(bytes[0] | bytes[1] << 8);
}

/* Of an answer or a tail. */
static inline struct element *element_at(const struct trie *trie, u32 reference)
{
	return pool_element(&trie->base.pool, number_of(reference));
}

static inline const struct prefix *prefix_at(const struct trie *trie, u32 reference)
{
	return (const struct prefix *)element_at(trie, reference)->key;
}

/* The next answer of a list. The link of an element that another CPU has removed leads to none. */
static inline u32 next_listed(const struct trie *trie, u32 answer)
{
	const u32 state = LOAD_LINK(element_at(trie, answer)->state);

	return state & ELEMENT_IS_LIVE ? reference_to(ANSWER, state >> 1) : 0;
}

/* Whether the first @length bits agree. */
static inline bool bits_agree(const struct prefix *a, const struct prefix *b, u32 length)
{
	const u32 whole = length / 8;

	return !memcmp(a->bytes, b->bytes, whole) &&
	       !(length % 8 && (a->bytes[whole] ^ b->bytes[whole]) >> (8 - length % 8));
}
