/* The perfect hash of a set of whole addresses. Each root has its own run of cells and of leaves.
 */
#include <string.h>

#include "bytecode/trie.h"

enum { TRIES = 24, MAX_BUCKET = 12, NO_LEAF = UINT32_MAX };

struct key {
	u32 low_bits, leaf;
	struct key *next; /* in its bucket */
};

struct bucket {
	struct key *keys;
	u32 count;
};

/* The working memory for one root. */
struct placer {
	const struct trie *trie;
	struct key *keys;
	struct bucket *buckets;
	u32 *cells, *ranks;
	u32 first_leaf, next_shift;
};

static u32 hash_of(const struct trie *trie, const struct set_member *address)
{
	u32 hash = 0;

	for (u32 word = 0; word < trie->words; word++) {
		hash = (hash ^ address->words[word]) * trie->multiplier;
		hash ^= hash >> HASH_SHIFT;
	}
	return hash * trie->multiplier;
}

/* Fails if two keys could never be parted, or a bucket is too full to fit anywhere. */
static bool fill_buckets(struct placer *p, const entry_list *entries)
{
	struct key *key = p->keys;

	memset(p->buckets, 0, sizeof(*p->buckets) << p->trie->bucket_bits);
	vec_for_each(entry, entries) {
		const u32 hash = hash_of(p->trie, &entry->prefix);
		struct bucket *bucket = &p->buckets[hash >> (32 - p->trie->bucket_bits)];

		*key = (struct key){ hash & (BIT(p->trie->leaf_bits) - 1), entry->leaf,
				     bucket->keys };
		for (const struct key *other = bucket->keys; other; other = other->next)
			if (other->low_bits == key->low_bits)
				return false;
		bucket->keys = key++;
		if (++bucket->count > MAX_BUCKET)
			return false;
	}
	return true;
}

static bool place_bucket(struct placer *p, u32 index)
{
	const u32 leaves = BIT(p->trie->leaf_bits);

	for (u32 try = 0; try < leaves; try++) {
		const u32 cell = p->first_leaf | p->next_shift++ % leaves;
		const struct key *key = p->buckets[index].keys;

		while (key && p->ranks[cell ^ key->low_bits] == NO_LEAF)
			key = key->next;
		if (key)
			continue;
		for (key = p->buckets[index].keys; key; key = key->next)
			p->ranks[cell ^ key->low_bits] = key->leaf;
		p->cells[index] = cell;
		return true;
	}
	return false;
}

/* The fullest buckets go first. A vacant leaf repeats a member, which can match only itself. */
static bool place_root(struct placer *p, const entry_list *entries)
{
	const u32 leaves = BIT(p->trie->leaf_bits);

	if (!fill_buckets(p, entries))
		return false;
	memset(p->ranks + p->first_leaf, 0xff, leaves * sizeof(u32));
	for (u32 count = MAX_BUCKET + 1; count--;)
		for (u32 i = 0; i < BIT(p->trie->bucket_bits); i++)
			if (p->buckets[i].count == count && !place_bucket(p, i))
				return false;
	for (u32 i = p->first_leaf; i < p->first_leaf + leaves; i++)
		if (p->ranks[i] == NO_LEAF)
			p->ranks[i] = entries->at->leaf;
	return true;
}

static bool place_roots(struct placer *p, struct trie *trie, const entry_list entries[ROOTS])
{
	for (u32 root = 0, run = 0; root < ROOTS; root++) {
		if (!entries[root].count)
			continue;
		trie->roots[root] = run << trie->bucket_bits;
		p->cells = trie->cells.at + trie->roots[root];
		p->first_leaf = run++ << trie->leaf_bits;
		if (!place_root(p, &entries[root]))
			return false;
	}
	return true;
}

bool trie_hash(struct arena *arena, struct trie *trie, const entry_list entries[ROOTS])
{
	const u32 most = entries[trie->words - 1].count;
	struct trie hashed = *trie;
	struct placer p = { .trie = &hashed, .keys = arena_new(arena, struct key, most) };
	u32 runs = 0;

	for (u32 root = 0; root < ROOTS; root++)
		runs += !!entries[root].count;
	hashed.leaf_bits = log2_up(most + most / 8 + 2);
	hashed.bucket_bits = hashed.leaf_bits - 1;
	hashed.cells.count = runs << hashed.bucket_bits;
	hashed.cells.at = arena_new(arena, u32, hashed.cells.count);
	hashed.leaves.count = runs << hashed.leaf_bits;
	hashed.ranks = p.ranks = arena_new(arena, u32, hashed.leaves.count);
	p.buckets = arena_new(arena, struct bucket, BIT(hashed.bucket_bits));
	for (u32 try = 0; try < TRIES; try++) {
		hashed.multiplier = 0x9e3779b1 * (2 * try + 1);
		if (!place_roots(&p, &hashed, entries))
			continue;
		hashed.leaves.at = arena_new(arena, struct set_member, hashed.leaves.count);
		for (u32 i = 0; i < hashed.leaves.count; i++)
			hashed.leaves.at[i] = trie->leaves.at[p.ranks[i]];
		*trie = hashed;
		return true;
	}
	return false;
}
