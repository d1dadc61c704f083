#include "expr/intern.h"

enum { FIRST_CAPACITY = 256 };

struct entry {
	const void *bytes;
	u32 size, hash;
};

/* Open addressing, at most half full. */
struct interned {
	u32 count, capacity;
	struct entry entries[];
};

static u32 hash_bytes(const u8 *bytes, size_t size)
{
	u64 hash = size;

	for (size_t at = 0; at < size; at += sizeof(u32)) {
		u32 word = 0;

		if (likely(size - at >= sizeof(word)))
			memcpy(&word, bytes + at, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 29;
	}
	return (u32)(hash >> 32);
}

static struct entry *find(struct interned *set, struct entry wanted)
{
	for (u32 i = wanted.hash;; i++) {
		struct entry *entry = &set->entries[i & (set->capacity - 1)];

		if (!entry->bytes || (entry->hash == wanted.hash && entry->size == wanted.size &&
				      !memcmp(entry->bytes, wanted.bytes, wanted.size)))
			return entry;
	}
}

static void grow(struct compiler *c)
{
	const struct interned *old = c->interned;
	const u32 capacity = old ? 2 * old->capacity : FIRST_CAPACITY;

	c->interned = arena_alloc(&c->arena, 1, sizeof(*old) + capacity * sizeof(struct entry));
	c->interned->capacity = capacity;
	c->interned->count = old ? old->count : 0;
	for (u32 i = 0; old && i < old->capacity; i++)
		if (old->entries[i].bytes)
			*find(c->interned, old->entries[i]) = old->entries[i];
}

const void *intern(struct compiler *c, const void *bytes, size_t size)
{
	const struct entry wanted = { bytes, (u32)size, hash_bytes(bytes, size) };
	struct entry *entry;

	if (!c->interned || 2 * c->interned->count >= c->interned->capacity)
		grow(c);
	entry = find(c->interned, wanted);
	if (!entry->bytes) {
		*entry = wanted;
		entry->bytes = arena_copy(&c->arena, bytes, size);
		c->interned->count++;
	}
	return entry->bytes;
}
