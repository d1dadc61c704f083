/* Adding, replacing and removing a prefix. */
#pragma once

#include "runtime/prefixes/entries.h"

/* A node on the way to a prefix. */
struct step {
	u32 *link; /* the word that refers to it */
	u32 depth;
};

/* The way to where a prefix is or would be. It holds until the trie changes or its nodes open. */
struct place {
	u32 root; /* the table that the first step's link refers to */
	struct step *last;
	struct step steps[MAX_PREFIX_BYTES];
};

/* Gives the element that has just this prefix, or NO_ELEMENT. */
u32 trie_locate(const struct trie *trie, const struct prefix *key, struct place *place);

/*
 * Puts the element @coming in the @place of the one @going. Either may be NO_ELEMENT. An addition
 * needs nodes_reserve() first.
 */
void trie_change(struct trie *trie, struct place *place, u32 going, u32 coming);
