/*
 * Answers exactly which string is the longest to end at one place in a text.
 *
 * The strings are hashed by their last bytes, and sorted from their ends within a bucket. The
 * binary search is Manber and Myers's, which compares no byte twice. So an answer costs at most
 * 17 steps and one string's length, whatever the strings, the text and the hash do.
 */
#pragma once

#include "runtime/strings/text.h"

struct suffixes {
	struct string *strings;
	u32 *starts;   /* of each bucket, and the end of the last */
	u8 *tags;      /* by bucket, a bit for three more bits of each of its strings' hashes */
	u64 hashed[2]; /* the bits of the last two words that all strings have */
	u8 shift;
};

/* The most that suffixes_build() takes of its room for each string. */
enum { SUFFIXES_BYTES_PER_STRING = sizeof(struct string) + 8 * (sizeof(u32) + sizeof(u8)) };

/* The @count @strings must differ, with the shortest first. Their array is left as scratch. */
void suffixes_build(struct suffixes *suffixes, struct string *strings, u32 count,
		    struct room *room);

const struct string *suffixes_search(const struct suffixes *suffixes, u32 bucket, const u8 *end,
				     u32 available);

/* A bucket's number times 8, plus that of a bit in its tag. */
static inline u32 suffixes_hash(const struct suffixes *suffixes, const u8 *end)
{
	const u64 last = __builtin_bswap64(word_before(end) & suffixes->hashed[0]);
	const u64 more = __builtin_bswap64(word_before(end - sizeof(u64)) & suffixes->hashed[1]);

	return (u32)((last * 0x9e3779b97f4a7c15 + more * 0xbf58476d1ce4e5b9) >> suffixes->shift);
}

/* The longest string that the @available bytes before @end finish with, or NULL. */
static inline const struct string *suffixes_find(const struct suffixes *suffixes, const u8 *end,
						 u32 available)
{
	const u32 hash = suffixes_hash(suffixes, end);

	if (!(suffixes->tags[hash / 8] >> hash % 8 & 1))
		return NULL;
	return suffixes_search(suffixes, hash / 8, end, available);
}
