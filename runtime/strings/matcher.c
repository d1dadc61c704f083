#include "runtime/strings/matcher.h"

enum { HEAD = KELP_MAX_STRING + TEXT_MARGIN };

void matcher_build(struct matcher *matcher, struct string *strings, u32 count, bool ignores_case,
		   struct room *room)
{
	*matcher = (struct matcher){ 0 };
	for (u32 i = 0; i < count; i++)
		matcher->longest = MAX(matcher->longest, strings[i].length);
	if (count)
		suffixes_build(&matcher->suffixes, strings, count, ignores_case, room);
}

void *matcher_find(const struct matcher *matcher, struct search *search, const u8 *data, u32 size)
{
	const u32 kept = MIN(search->kept, KELP_MAX_STRING);
	u8 seam[2 * HEAD] = { 0 }, *const head = seam + HEAD;
	const struct string *found = NULL;
	u32 end = matcher->longest ? 0 : size, keeps;

	memcpy(head - kept, search->recent, kept);
	if (size)
		memcpy(head, data, MIN(size, HEAD));
	while (!found && end < size) {
		end++;
		found = suffixes_find(&matcher->suffixes, (end <= HEAD ? head : data) + end,
				      kept + end);
	}
	keeps = MIN(kept + end, MAX(matcher->longest, 1) - 1);
	memmove(search->recent, (end <= HEAD ? head : data) + end - keeps, keeps);
	search->kept = (u16)keeps;
	search->end = end;
	search->length = found ? found->length : 0;
	return found ? found->value : NULL;
}
