/*
 * cli/trace/: which runs --trace asks for, and showing the library's text of them.
 *
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/args.h"
#include "cli/maps/maps.h"

struct trace_range {
	u64 first, last; /* from 1 */
	bool was_met;
};

/* Zeroed, it is empty. */
struct trace_list {
	struct trace_range *ranges; /* in order, and apart */
	size_t count;
	u64 latest; /* that has been noted */
};

/* Takes each --trace, such as "1,5-9,100-". Release @list even if this fails. */
int trace_list_parse(struct trace_list *list, const struct args *args);
void trace_list_release(struct trace_list *list);

bool trace_list_has(const struct trace_list *list, u64 number);

/* Says that a @number of the list has been traced. */
void trace_list_note(struct trace_list *list, u64 number);

/* Whether the list goes on after all that has been noted. */
static inline bool trace_list_awaits(const struct trace_list *list)
{
	return list->count && list->latest < list->ranges[list->count - 1].last;
}

/* Fails if nothing of some range was noted, with its numbers after the words @what. */
int trace_list_check(const struct trace_list *list, const char *what);

/*
 * Prints the @text of kelp_run_one(), with keys and values as a dump has them. They stay in hex
 * unless @maps has been described. It may be NULL.
 */
void trace_print(FILE *out, const char *text, const struct maps *maps);
