/* The numbers and ranges of --trace. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/report.h"
#include "cli/trace/trace.h"

static bool take_number(const char **text, u64 *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return !errno && *number;
}

static bool take_range(const char **text, struct trace_range *range)
{
	if (!take_number(text, &range->first))
		return false;
	range->last = range->first;
	if (**text != '-')
		return true;
	range->last = UINT64_MAX;
	++*text;
	return !**text || **text == ',' ||
	       (take_number(text, &range->last) && range->last >= range->first);
}

static int add_ranges(struct trace_list *list, const char *value)
{
	for (const char *text = value;; text++) {
		struct trace_range range = { 0 };

		if (!take_range(&text, &range) || (*text && *text != ','))
			return report_usage(
				"--trace needs numbers from 1 up, or rising ranges, as in 1,5-9,100-; not '%s'",
				value);
		list->ranges = must_resize(list->ranges, list->count + 1, sizeof(range));
		list->ranges[list->count++] = range;
		if (!*text)
			return STATUS_DONE;
	}
}

static int by_first(const void *a, const void *b)
{
	return ORDER(((const struct trace_range *)a)->first,
		     ((const struct trace_range *)b)->first);
}

static void join_overlaps(struct trace_list *list)
{
	struct trace_range *kept = list->ranges;

	qsort(list->ranges, list->count, sizeof(*kept), by_first);
	for (size_t i = 1; i < list->count; i++) {
		if (list->ranges[i].first <= kept->last)
			kept->last = MAX(kept->last, list->ranges[i].last);
		else
			*++kept = list->ranges[i];
	}
	list->count = kept + 1 - list->ranges;
}

int trace_list_parse(struct trace_list *list, const struct args *args)
{
	int status = STATUS_DONE;

	for (int i = 0; i < args->times[OPT_TRACE] && !status; i++)
		status = add_ranges(list, args->values[OPT_TRACE][i]);
	if (list->count)
		join_overlaps(list);
	return status;
}

void trace_list_release(struct trace_list *list)
{
	free(list->ranges);
}

static int locate(const void *key, const void *item)
{
	const struct trace_range *range = item;
	const u64 number = *(const u64 *)key;

	return (number > range->last) - (number < range->first);
}

static struct trace_range *find(const struct trace_list *list, u64 number)
{
	return list->count ?
		       bsearch(&number, list->ranges, list->count, sizeof(*list->ranges), locate) :
		       NULL;
}

bool trace_list_has(const struct trace_list *list, u64 number)
{
	return find(list, number);
}

void trace_list_note(struct trace_list *list, u64 number)
{
	struct trace_range *range = find(list, number);

	if (range)
		range->was_met = true;
	list->latest = MAX(list->latest, number);
}

int trace_list_check(const struct trace_list *list, const char *what)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct trace_range *range = &list->ranges[i];

		if (range->was_met)
			continue;
		if (range->first == range->last)
			return report_usage("--trace: %s %" PRIu64, what, range->first);
		if (range->last == UINT64_MAX)
			return report_usage("--trace: %s from %" PRIu64 " on", what, range->first);
		return report_usage("--trace: %s from %" PRIu64 " to %" PRIu64, what, range->first,
				    range->last);
	}
	return STATUS_DONE;
}
