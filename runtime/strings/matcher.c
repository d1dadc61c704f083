/*
 * A search copies each stretch of text behind what came before it, in lower case if need be. The
 * copy costs little beside fetching the text, and nothing after it meets a seam, an edge or case.
 */
#include "runtime/strings/matcher.h"

/* Matches come in crowds, and what is sifted beyond one is wasted. */
enum { STRETCH_AFTER_MATCH = 64, STRETCH_GROWTH = 4 };

static const struct string *find_at(const struct matcher *matcher, const u8 *end, u32 available)
{
	const struct string *found = NULL;

	for (u32 i = 0; !found && i < matcher->sieves.count; i++)
		found = suffixes_find(&matcher->suffixes[i], end, available);
	return found;
}

/* Follows the marks of the *@size bytes that come after @kept others, and cuts them at a match. */
static __attribute__((noinline)) const struct string *find_marked(const struct matcher *matcher,
								  const struct stretch *stretch,
								  u64 marked, u32 kept, u32 *size)
{
	for (; marked; marked &= marked - 1) {
		const u32 index = (u32)__builtin_ctzll(marked);

		for (u64 word = stretch->marks[1 + index]; word; word &= word - 1) {
			const u32 end = index * MARK_BITS + (u32)__builtin_ctzll(word) + 1;
			const struct string *found;

			if (end > *size)
				return NULL;
			found = find_at(matcher, stretch->bytes + STRETCH_START + end, kept + end);
			if (found) {
				*size = end;
				return found;
			}
		}
	}
	return NULL;
}

void *matcher_find(const struct matcher *matcher, struct search *search, const u8 *data, u32 size)
{
	u32 most = search->length ? STRETCH_AFTER_MATCH : MAX_STRETCH;
	u32 kept = MIN(search->kept, KELP_MAX_STRING), end = 0;
	const u8 *recent = search->recent;
	const struct string *found = NULL;
	struct stretch stretch;
	u8 *const text = stretch.bytes + STRETCH_START;

	while (!found && end < size) {
		u32 part = MIN(size - end, most);
		u64 marked;

		memmove(text - kept, recent, kept);
		memset(text - kept - SIEVE_REACH, 0, SIEVE_REACH);
		marked = matcher->kernels->sift(&matcher->sieves, &stretch, data + end, part);
		if (marked)
			found = find_marked(matcher, &stretch, marked, kept, &part);
		end += part;
		kept = MIN(kept + part, matcher->reach);
		recent = text + part - kept;
		most = MIN(most * STRETCH_GROWTH, MAX_STRETCH);
	}
	memmove(search->recent, recent, kept);
	search->kept = (u16)kept;
	search->end = end;
	search->length = found ? found->length : 0;
	return found ? found->value : NULL;
}
