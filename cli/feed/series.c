#include "cli/feed/series.h"

#include <stdlib.h>

#include "cli/output/sink.h"

static u64 first_ns(const struct series_member *member)
{
	return member->reading->first_ns;
}

static const char *path_of(const struct series_member *member)
{
	return member->reading->file->path;
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(path_of(a), path_of(b));
}

static int by_time(const void *a, const void *b)
{
	return ORDER(first_ns(a), first_ns(b));
}

/* Whether the two differ only in their numbers, and in how they are compressed. */
static bool are_named_alike(const char *a, const char *b)
{
	const char *a_end = a + strlen(a) - sink_suffix_length(a);
	const char *b_end = b + strlen(b) - sink_suffix_length(b);

	for (;; a++, b++) {
		a += strspn(a, "0123456789");
		b += strspn(b, "0123456789");
		if (a >= a_end || b >= b_end || *a != *b)
			return a >= a_end && b >= b_end;
	}
}

static size_t series_length(const struct series_member *members, size_t count)
{
	size_t length = 1;

	while (length < count && first_ns(&members[length - 1]) < first_ns(&members[length]) &&
	       are_named_alike(path_of(&members[length - 1]), path_of(&members[length])))
		length++;
	return length;
}

/* How long the file lasts before the window. One that seems to end sooner is read to make sure. */
static u64 time_before_window(const struct series_member *member, struct chunk *scratch)
{
	const struct time_window window = member->reading->window;
	struct time_span *span = member->span;

	if (span->kind == SPAN_ESTIMATED && span_ends_before(span, window))
		*span = span_measure_up_to(member->reading, window.from_ns, scratch);
	return (span_is_outside(span, window) ? span->latest_ns : window.from_ns) -
	       first_ns(member);
}

/*
 * A file is over if its pace leads just to the next one's start, and none after it lasts far
 * longer. In a series that is named as one, the pace may be far off if the window is well away.
 */
static bool is_over(const struct series_member *member, u64 longest_ns, bool is_named)
{
	const struct time_window window = member->reading->window;
	const double expected_ns = (double)(member->span->latest_ns - member->span->earliest_ns);
	const double room_ns = (double)(first_ns(member + 1) - first_ns(member));
	struct time_span span = *member->span;

	span.latest_ns = MAX(span.latest_ns, first_ns(member + 1));
	if (span.kind != SPAN_ESTIMATED || !span_ends_before(&span, window))
		return false;
	if (expected_ns > 0.8 * room_ns && expected_ns < 1.25 * room_ns &&
	    (double)longest_ns < 4 * room_ns)
		return true;
	return is_named && expected_ns < 4 * room_ns &&
	       longest_ns < (window.from_ns - first_ns(member)) / 2;
}

/* The @members are in order of time. */
static void judge(const struct series_member *members, size_t count, bool is_named,
		  struct chunk *scratch)
{
	u64 longest_ns;

	while (count && first_ns(&members[count - 1]) >= members->reading->window.from_ns)
		count--;
	if (count < 2)
		return;
	longest_ns = time_before_window(&members[count - 1], scratch);
	for (size_t i = count - 1; i--;) {
		longest_ns = MAX(longest_ns, first_ns(&members[i + 1]) - first_ns(&members[i]));
		if (is_over(&members[i], longest_ns, is_named))
			members[i].span->kind = SPAN_OVER;
	}
}

/* The files that are in no series are judged as one more, which has no name to vouch for it. */
void series_find_over(struct series_member *members, size_t count, struct chunk *scratch)
{
	size_t lone_count = 0, length;

	qsort(members, count, sizeof(*members), by_name);
	for (size_t i = 0; i < count; i += length) {
		length = series_length(members + i, count - i);
		if (length > 1)
			judge(members + i, length, true, scratch);
		else
			members[lone_count++] = members[i];
	}
	qsort(members, lone_count, sizeof(*members), by_time);
	judge(members, lone_count, false, scratch);
}
