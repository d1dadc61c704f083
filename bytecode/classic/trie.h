/*
 * A trie that leads from an address to the one prefix that it could match, in a fixed number
 * of steps and without a branch, so that packets can walk it side by side. It skips the bits
 * that tell no prefixes apart, and the caller compares the address with the leaf.
 *
 * A cell names a run of cells, and the bits of the key that choose among them. Cell i, for
 * each leaf i, names only itself, so a walk that arrives early stays there.
 */
#pragma once

#include "bytecode/classic/classic.h"
#include "bytecode/load/loader.h"

/* A cell has the shift to the bits; from these on, their word, their number, the run's start. */
enum { CELL_WORD = 5, CELL_WIDTH = 7, CELL_RUN = 11, CELL_MAX_WIDTH = 15 };

/*
 * Root i is for addresses of which only i + 1 words are known, and the rest zero. The last is
 * for the leading members alone, where a field is never read in part.
 */
enum { ROOT_LEADING = KEY_WORDS, ROOTS };

/* The addresses that a trie is for: those that a packet has whole, or that its end cuts. */
enum trie_use { FOR_WHOLE = 1 << 0, FOR_CUT = 1 << 1 };

struct trie {
	/* The members that no other covers, in their order; then any for ROOT_LEADING. */
	VEC(struct set_member) leaves;
	u32 distinct; /* how many are of the first sort */
	VEC(u32) cells;
	u32 roots[ROOTS];
	u32 leaf_words, cell_words; /* of an address, up to the last that any leaf or cell needs */
	u32 steps;
	bool is_exact; /* whether every leaf is a whole address */
};

/* Of several leaves that begin with the known words of an address, the walk finds the first. */
struct trie trie_build(struct loader *loader, const struct classic_set *set, u32 uses);
