#include "base/perfect_hash.h"

#include <string.h>

enum { MAX_UNDISPLACED_KEYS = 64, MAX_BUCKET = 12, TRIES = 64 };

struct entry {
	u32 slot;	    /* before its displacement */
	struct entry *next; /* in its bucket */
};

struct bucket {
	struct entry *entries;
	u32 count;
};

struct placement {
	struct perfect_hash *hash;
	const u32 *keys;
	u32 count, words;
	struct entry *entries; /* by key */
	struct bucket *buckets;
	const struct entry **owners; /* by slot */
	u32 next_displacement;
};

static u32 digest_of(const struct placement *b, const u32 *key)
{
	u32 digest = key[b->words - 1];

	for (u32 i = 0; i < b->words - 1; i++) {
		const u32 product = key[i] * b->hash->word_multiplier;

		digest ^= product ^ product >> (FOLD_SHIFT + i);
	}
	return digest;
}

static u32 top_bits(u32 value, u32 bits)
{
	return (u32)((u64)value << bits >> 32);
}

/* Fails if no displacement could part two keys, or a bucket is too full to fit anywhere. */
static bool fill_buckets(struct placement *b)
{
	const struct perfect_hash *hash = b->hash;

	memset(b->buckets, 0, sizeof(*b->buckets) << hash->bucket_bits);
	for (u32 i = 0; i < b->count; i++) {
		const u32 digest = digest_of(b, b->keys + (size_t)i * b->words);
		struct bucket *bucket =
			&b->buckets[top_bits(digest * hash->bucket_multiplier, hash->bucket_bits)];
		struct entry *entry = &b->entries[i];

		entry->slot = top_bits(digest * hash->slot_multiplier, hash->slot_bits);
		for (const struct entry *other = bucket->entries; other; other = other->next)
			if (other->slot == entry->slot)
				return false;
		entry->next = bucket->entries;
		bucket->entries = entry;
		if (++bucket->count > MAX_BUCKET && hash->bucket_bits)
			return false;
	}
	return true;
}

static bool place_bucket(struct placement *b, u32 index)
{
	const u32 slots = BIT(b->hash->slot_bits);

	for (u32 try = 0; try < slots; try++) {
		const u32 displacement = b->next_displacement++ % slots;
		const struct entry *entry = b->buckets[index].entries;

		while (entry && !b->owners[entry->slot ^ displacement])
			entry = entry->next;
		if (entry)
			continue;
		for (entry = b->buckets[index].entries; entry; entry = entry->next)
			b->owners[entry->slot ^ displacement] = entry;
		b->hash->displacements[index] = displacement;
		return true;
	}
	return false;
}

/* The fullest go first, while there is most room. The very first is not displaced. */
static bool place_buckets(struct placement *b)
{
	memset((void *)b->owners, 0, sizeof(void *) << b->hash->slot_bits);
	b->next_displacement = 0;
	for (u32 count = b->hash->bucket_bits ? MAX_BUCKET : b->count; count; count--)
		for (u32 i = 0; i < BIT(b->hash->bucket_bits); i++)
			if (b->buckets[i].count == count && !place_bucket(b, i))
				return false;
	return true;
}

static void fill_slots(const struct placement *b)
{
	for (size_t slot = 0; slot < BIT(b->hash->slot_bits); slot++) {
		const size_t key = b->owners[slot] ? b->owners[slot] - b->entries : 0;

		memcpy(b->hash->slots + slot * b->words, b->keys + key * b->words,
		       b->words * sizeof(u32));
	}
}

static u32 next_multiplier(u64 *random)
{
	*random = *random * 0x5851f42d4c957f2d + 1;
	return (u32)(*random >> 32) | 1;
}

bool perfect_hash_build(struct arena *arena, struct perfect_hash *hash, const u32 *keys, u32 count,
			u32 words)
{
	const bool is_small = count <= MAX_UNDISPLACED_KEYS;
	const u32 least_slots = count + (is_small ? count * count / 4 : count / 8);
	const u32 half_bits = log2_up(least_slots / 2 + 1);
	struct placement b = { .hash = hash, .keys = keys, .count = count, .words = words };
	u64 random = count;

	hash->slot_bits = half_bits + 1;
	hash->bucket_bits = is_small ? 0 : half_bits;
	hash->displacements = arena_new(arena, u32, BIT(hash->bucket_bits));
	hash->slots = arena_new(arena, u32, (size_t)words << hash->slot_bits);
	b.entries = arena_new(arena, struct entry, count);
	b.buckets = arena_new(arena, struct bucket, BIT(hash->bucket_bits));
	b.owners = arena_new(arena, const struct entry *, BIT(hash->slot_bits));
	for (u32 try = 0; try < TRIES; try++) {
		hash->word_multiplier = next_multiplier(&random);
		hash->bucket_multiplier = next_multiplier(&random);
		hash->slot_multiplier = next_multiplier(&random);
		if (fill_buckets(&b) && place_buckets(&b)) {
			fill_slots(&b);
			return true;
		}
	}
	return false;
}
