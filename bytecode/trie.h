/*
 * A trie that leads from an address to the one prefix that it could match, in a fixed number
 * of steps and without a branch, so that packets can walk it side by side. It skips the bits
 * that tell no prefixes apart, and the caller compares the address with the leaf.
 *
 * A cell names a run of cells, and the bits of the key that choose among them. Cell i, for
 * each leaf i, names only itself, so a walk that arrives early stays there.
 *
 * Whole addresses need only one step, by a perfect hash (Belazzougui and others, "Hash,
 * displace, and compress"). The top bits of the hash, added to the root, choose a cell, and the
 * cell XOR the low bits is the leaf.
 */
#pragma once

#include "bytecode/classic.h"
#include "bytecode/loader.h"

/* Where a cell keeps: the shift to the bits, their word, their number, and the run's start. */
enum { CELL_SHIFT = 0, CELL_WORD = 5, CELL_WIDTH = 7, CELL_RUN = 11, CELL_MAX_WIDTH = 15 };

/* For each word w, h = (h ^ w) * multiplier and h ^= h >> HASH_SHIFT; then h *= multiplier. */
enum { HASH_SHIFT = 16 };

/*
 * Root i is for addresses of which only i + 1 words are known, and the rest zero. The last is
 * for the leading members alone, where a field is never read in part.
 */
enum { ROOT_LEADING = KEY_WORDS, ROOTS };

struct trie {
	VEC(struct set_member) leaves; /* the members that no other covers, in their order */
	VEC(u32) cells;
	u32 roots[ROOTS];
	u32 words, words_used; /* in an address; up to the last that any cell names */
	u32 steps;
	bool is_exact; /* whether every leaf is a whole address */

	/* With a perfect hash, the leaves are in its order, and some are repeated. */
	u32 multiplier; /* otherwise 0 */
	u32 bucket_bits, leaf_bits;
	u32 *ranks; /* of each leaf in the members' order */
};

/* Of several leaves that begin with the known words of an address, the walk finds the first. */
struct trie trie_build(struct loader *loader, const struct classic_set *set);

/* What the two builders share. */

struct trie_entry {
	struct set_member prefix; /* with zeros after its length */
	u32 leaf;
};

/* Those under one root: sorted, and none covers another. */
typedef VEC(struct trie_entry) entry_list;

/* Leaves @trie as it was if it finds no perfect hash. */
bool trie_hash(struct arena *arena, struct trie *trie, const entry_list entries[ROOTS]);

static inline u32 log2_up(u32 value)
{
	return value > 1 ? 32 - (u32)__builtin_clz(value - 1) : 0;
}
