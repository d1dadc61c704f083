/*
 * A trie that leads from a key of several words to the one prefix that it could match, in a fixed
 * number of steps. It skips the bits that tell no prefixes apart, so the key is then compared
 * with that leaf.
 *
 * A node looks at bits of one word, and all beneath it agree in the bits before. So a key that is
 * cut short, whatever stands for its missing words, reaches a leaf that begins as it does if any.
 */
#pragma once

#include "expr/lookup/code.h"
#include "expr/lookup/intervals.h"

/* IPv4 and IPv6 may have a root each, so that a packet walks one trie and not two. */
enum { MAX_TRIE_PREFIXES = 1 << 19, MAX_ROOTS = 2 };

struct trie {
	u32 roots[MAX_ROOTS];
	u32 key_words[MAX_ROOTS];	  /* that its longest prefix has bits in */
	u32 steps, first_word, last_word; /* that a node looks at */
	u32 leaf_words;
	bool has_masks; /* after a leaf's words; without, every prefix has all its root's words */
	struct array cells, leaves;
};

/* The first three are as for word_variable(). Words that a root lacks are known, and zero. */
struct trie_key {
	s16 words;
	s16 known; /* all ones if a word is compared, or else 0 */
	s16 wrong; /* all ones if it differs from every prefix that has bits in it, or else 0 */
	struct variable cell; /* a root, to start with */
};

/*
 * Those of @prefixes from @second_root on are under the second root. Under each they are sorted
 * and apart. A thrifty trie takes more steps, and fewer cells.
 */
void trie_build(struct compiler *c, struct trie *trie, wide_interval_list prefixes, u32 second_root,
		bool is_thrifty);

/* Jumps if a prefix matches. */
void trie_emit(struct compiler *c, const struct trie *trie, const struct trie_key *key, u32 found);
