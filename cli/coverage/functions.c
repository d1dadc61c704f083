/*
 * Where functions lie among the lines. Objects do not say, and a function's code has the lines of
 * all that was inlined in it. The answer does not depend on what ran, so files can be merged.
 */
#include <stdlib.h>

#include "cli/coverage/lines.h"

/* Statements lie closer together than functions do. */
enum { MOST_APART = 3 };

static int locate(const void *spot, const void *line)
{
	return spot_order(spot, ((const struct line *)line)->spots[0]);
}

static struct line *line_of(const struct lines *lines, const struct spot *spot)
{
	return bsearch(spot, lines->at, lines->count, sizeof(*lines->at), locate);
}

static bool is_only_in(const struct line *line, const char *function)
{
	for (size_t i = 0; i < line->count; i++)
		if (strcmp(line->spots[i]->routine->name, function) != 0)
			return false;
	return true;
}

static bool has_line_above(const struct lines *lines, const struct line *line)
{
	return line > lines->at && line < lines->at + lines->count &&
	       !strcmp(line[-1].spots[0]->file, line->spots[0]->file);
}

/* Whether it goes on from the line above. A function's heading has no column. */
static bool follows_on(const struct lines *lines, const struct line *line)
{
	return has_line_above(lines, line) && line->spots[0]->column &&
	       line->spots[0]->line - line[-1].spots[0]->line <= MOST_APART;
}

static struct line *first_own_line(const struct lines *lines, const struct routine *routine,
				   const struct spot *last)
{
	for_each_spot(spot, routine)
		if (spot->line && spot->line <= last->line && !strcmp(spot->file, last->file) &&
		    is_only_in(line_of(lines, spot), routine->name))
			return line_of(lines, spot);
	return line_of(lines, last);
}

/* Another copy of the function may have begun on another line. */
static struct line *start_of_twin(const struct lines *lines, struct line *end, const char *function)
{
	while (!end->function && has_line_above(lines, end))
		end--;
	return end->function && !strcmp(end->function, function) ? end : NULL;
}

static void place_function(const struct lines *lines, const struct routine *routine)
{
	const struct spot *last = routine_last_line(routine);
	struct line *start, *end;

	if (!last)
		return;
	start = first_own_line(lines, routine, last);
	while (follows_on(lines, start) && is_only_in(start - 1, routine->name))
		start--;
	end = line_of(lines, last);
	while (follows_on(lines, end + 1) && is_only_in(end + 1, routine->name))
		end++;
	start = start_of_twin(lines, end, routine->name) ?: start;
	start->function = start->function ?: routine->name;
	start->calls += routine->spots->counts[KELP_COUNT_CALLS];
	end->ends_function = true;
}

u64 lines_first_runs(const struct lines *lines, const struct line *start)
{
	const struct line *line = start;

	while (!line->runs && !line->ends_function && has_line_above(lines, line + 1) &&
	       !line[1].function)
		line++;
	return line->runs;
}

void lines_find_functions(const struct lines *lines, const struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->count; i++)
		place_function(lines, coverage->routines[i]);
	/* One that nobody called may have run inlined, or in a flow that was restored. */
	for (struct line *line = lines->at; line < lines->at + lines->count; line++)
		if (line->function && !line->calls)
			line->calls = lines_first_runs(lines, line);
}
