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
	u32 *starts; /* of each bucket, and the end of the last */
	u64 hashed;  /* the bits of the last word that choose a bucket */
	u8 shift;
	bool ignores_case;
};

/* The most that suffixes_build() takes of its room for each string. */
enum { SUFFIXES_BYTES_PER_STRING = sizeof(struct string) + 8 * sizeof(u32) };

/* The @count @strings must differ and be at least one. Their array is left as scratch. */
void suffixes_build(struct suffixes *suffixes, struct string *strings, u32 count, bool ignores_case,
		    struct room *room);

const struct string *suffixes_search(const struct suffixes *suffixes, u32 bucket, const u8 *end,
				     u32 available);

static inline u32 suffixes_bucket(const struct suffixes *suffixes, const u8 *end)
{
	const u64 last = __builtin_bswap64(word_before(end) & suffixes->hashed);

	return (u32)(last * 0x9e3779b97f4a7c15 >> suffixes->shift);
}

/* The longest string that the @available bytes before @end finish with, or NULL. */
static inline const struct string *suffixes_find(const struct suffixes *suffixes, const u8 *end,
						 u32 available)
{
	const u32 bucket = suffixes_bucket(suffixes, end);

	if (suffixes->starts[bucket] == suffixes->starts[bucket + 1])
		return NULL;
	return suffixes_search(suffixes, bucket, end, available);
}
