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

enum { MAX_TRIE_PREFIXES = 1 << 19 };

struct trie {
	u32 root, steps;
	u32 first_word, last_word; /* that a node looks at */
	u32 leaf_words;
	u32 length; /* of every prefix, unless there are @lengths */
	bool has_lengths;
	struct array cells, leaves, lengths, masks;
};

struct trie_key {
	s16 words;		     /* as for word_variable() */
	struct variable known_bits;  /* only these are compared */
	struct variable most_length; /* a longer prefix does not match */
};

/* @prefixes are sorted and apart. A thrifty trie takes more steps, and fewer cells. */
void trie_build(struct compiler *c, struct trie *trie, const struct wide_interval *prefixes,
		u32 count, bool is_thrifty);

/* Jumps if a prefix matches. */
void trie_emit(struct compiler *c, const struct trie *trie, const struct trie_key *key, u32 found);
