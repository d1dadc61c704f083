#include "runtime/strings/suffixes.h"

enum { WORD = sizeof(u64), SPARSENESS_BITS = 2 };

#define NO_SUFFIX UINT32_MAX

/* How many last bytes a @text shares with a @string, given that it is from @known to @most. */
static inline u32 count_shared(const u8 *text, const u8 *string, u32 known, u32 most)
{
	for (; known < most; known += WORD) {
		const u64 difference = word_before(text - known) ^ word_before(string - known);

		if (difference)
			return MIN(known + (u32)__builtin_clzll(difference) / 8, most);
	}
	return most;
}

static u32 shared_by(const struct string *a, const struct string *b)
{
	return count_shared(a->end, b->end, 0, MIN(a->length, b->length));
}

static bool sorts_before(const struct string *a, const struct string *b)
{
	const u32 shared = shared_by(a, b);

	if (shared == a->length || shared == b->length)
		return a->length < b->length;
	return *(a->end - shared - 1) < *(b->end - shared - 1);
}

/* A merge sort, since qsort() makes a system call that a running worker may not. */
static void sort(struct string *strings, u32 count, struct string *scratch)
{
	const u32 half = count / 2;

	if (!half)
		return;
	sort(strings, half, scratch);
	sort(strings + half, count - half, scratch);
	memcpy(scratch, strings, half * sizeof(*strings));
	for (u32 left = 0, right = half, at = 0; left < half; at++)
		strings[at] = right < count && sorts_before(&strings[right], &scratch[left]) ?
				      strings[right++] :
				      scratch[left++];
}

/* Gives each of a bucket's strings the longest other that it ends with, which sorts before it. */
static void link_suffixes(struct string *strings, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++) {
		const u32 shared = i > first ? shared_by(&strings[i - 1], &strings[i]) : 0;
		u32 suffix = i > first ? i - 1 : NO_SUFFIX;

		while (suffix != NO_SUFFIX && strings[suffix].length > shared)
			suffix = strings[suffix].suffix;
		strings[i].suffix = suffix;
		strings[i].shortest_suffix =
			suffix == NO_SUFFIX ? strings[i].length : strings[suffix].shortest_suffix;
		strings[i].shared_below = (u8)shared;
	}
}

/*
 * Tells the middle of each range that a search can meet what it shares with the strings just
 * outside that range, and returns what those two share. Until then, a string's shared_below is
 * about its neighbour. Nothing is shared with what lies outside the bucket, which ends at @limit.
 */
static u8 note_shared(struct string *strings, u32 low, u32 high, u32 limit)
{
	struct string *const middle = &strings[(low + high) / 2];

	if (low == high)
		return high < limit ? strings[high].shared_below : 0;
	middle->shared_below = note_shared(strings, low, (low + high) / 2, limit);
	middle->shared_above = note_shared(strings, (low + high) / 2 + 1, high, limit);
	return MIN(middle->shared_below, middle->shared_above);
}

static u32 bucket_of(const struct suffixes *suffixes, const struct string *string)
{
	return suffixes_hash(suffixes, string->end) / 8;
}

void suffixes_build(struct suffixes *suffixes, struct string *strings, u32 count, struct room *room)
{
	const u32 bits = log2_up(count) + SPARSENESS_BITS, buckets = BIT(bits);
	const u32 hashed = MIN(strings->length, 2 * WORD);
	u32 *const starts = room_take_zeroed(room, (buckets + 1) * sizeof(*starts));
	struct string *const sorted = room_take(room, count * sizeof(*sorted));

	*suffixes = (struct suffixes){
		.strings = sorted,
		.starts = starts,
		.tags = room_take_zeroed(room, buckets),
		.hashed = { last_bytes(MIN(hashed, WORD)),
			    hashed > WORD ? last_bytes(hashed - WORD) : 0 },
		.shift = (u8)(64 - 3 - bits),
	};
	for (u32 i = 0; i < count; i++) {
		const u32 hash = suffixes_hash(suffixes, strings[i].end);

		starts[hash / 8]++;
		suffixes->tags[hash / 8] |= (u8)BIT(hash % 8);
	}
	for (u32 bucket = 1; bucket <= buckets; bucket++)
		starts[bucket] += starts[bucket - 1];
	for (u32 i = 0; i < count; i++)
		sorted[--starts[bucket_of(suffixes, &strings[i])]] = strings[i];
	for (u32 first = 0, end; first < count; first = end) {
		end = starts[bucket_of(suffixes, &sorted[first]) + 1];
		sort(sorted + first, end - first, strings);
		link_suffixes(sorted, first, end);
		note_shared(sorted, first, end, end);
	}
}

/* Whether @string sorts no later than the text before @end. *@shared starts as what is known. */
static bool precedes(const struct string *string, const u8 *end, u32 available, u32 *shared)
{
	const u32 most = MIN(string->length, available);

	*shared = count_shared(end, string->end, *shared, most);
	if (*shared == most)
		return most == string->length;
	return *(string->end - *shared - 1) < *(end - *shared - 1);
}

/* Any string that the text ends with is a suffix of the last one that sorts no later than it. */
const struct string *suffixes_search(const struct suffixes *suffixes, u32 bucket, const u8 *end,
				     u32 available)
{
	const struct string *const strings = suffixes->strings, *found;
	u32 low = suffixes->starts[bucket], high = suffixes->starts[bucket + 1];
	u32 below = 0, above = 0; /* what the text shares with the strings just outside the range */

	while (low < high) {
		const u32 middle = (low + high) / 2, known = MAX(below, above);
		const bool is_nearer_below = below >= above;
		const u32 alike = is_nearer_below ? strings[middle].shared_below :
						    strings[middle].shared_above;
		u32 shared = MIN(alike, known);

		if (alike != known ? (alike > known) == is_nearer_below :
				     precedes(&strings[middle], end, available, &shared)) {
			low = middle + 1;
			below = shared;
		} else {
			high = middle;
			above = shared;
		}
	}
	if (!below || strings[low - 1].shortest_suffix > below)
		return NULL;
	for (found = &strings[low - 1]; found->length > below;)
		found = &strings[found->suffix];
	return found;
}
