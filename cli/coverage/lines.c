#include "cli/coverage/lines.h"

#include <stdlib.h>

#include "cli/report.h"

int spot_order(const struct spot *a, const struct spot *b)
{
	return strcmp(a->file, b->file) ?: ORDER(a->line, b->line);
}

/* It does not depend on the order of handles, so branches keep their numbers from run to run. */
static int by_position(const void *first, const void *second)
{
	const struct spot *a = *(const struct spot *const *)first;
	const struct spot *b = *(const struct spot *const *)second;

	return spot_order(a, b)					     ?:
		       ORDER(a->column, b->column)		     ?:
		       ORDER(a->routine->digest, b->routine->digest) ?:
								       ORDER(a->offset, b->offset);
}

/* The copies of one column add up, and a line has run as often as its busiest column. */
static void count_line(struct line *line)
{
	u64 of_column = 0;

	for (size_t i = 0; i < line->count; i++) {
		const struct spot *spot = line->spots[i];
		const u64 runs = spot->counts[KELP_COUNT_RUNS];

		if (i && spot->column != line->spots[i - 1]->column)
			of_column = 0;
		of_column += spot->flags & KELP_PLACE_CONTINUES ? 0 : runs;
		line->runs = MAX(line->runs, MAX(of_column, runs));
		line->instructions += runs * spot->size;
	}
}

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

/* Statements lie closer together than functions do. */
static bool follows_on(const struct line *line, const char *function)
{
	enum { MOST_APART = 3 };
	const struct spot *spot = line->spots[0], *above = line[-1].spots[0];

	return spot->column && spot->line - above->line <= MOST_APART &&
	       !strcmp(spot->file, above->file) && is_only_in(line - 1, function);
}

/* Objects do not say where a function begins, and its first code may be inlined from elsewhere. */
static struct line *first_own_line(const struct lines *lines, const struct routine *routine,
				   const struct spot *last)
{
	for_each_spot(spot, routine)
		if (spot->line && spot->line <= last->line && !strcmp(spot->file, last->file) &&
		    is_only_in(line_of(lines, spot), routine->name))
			return line_of(lines, spot);
	return line_of(lines, last);
}

/* The copies of a function may begin on different lines, and then the first copy's counts. */
static void place_function(const struct lines *lines, const struct routine *routine)
{
	const struct spot *last = routine_last_line(routine);
	struct line *line, *nearest;

	if (!last)
		return;
	line = first_own_line(lines, routine, last);
	while (line > lines->at && follows_on(line, routine->name))
		line--;
	nearest = line_of(lines, last);
	while (nearest > lines->at && !nearest->function &&
	       !strcmp(nearest[-1].spots[0]->file, last->file))
		nearest--;
	if (nearest->function && !strcmp(nearest->function, routine->name))
		line = nearest;
	line->function = line->function ?: routine->name;
	line->calls += routine_calls(routine);
}

static size_t list_spots(const struct coverage *coverage, const struct spot **spots)
{
	size_t count = 0;

	for (size_t i = 0; i < coverage->count; i++)
		for_each_spot(spot, coverage->routines[i])
			if (spot->line)
				spots[count++] = spot;
	qsort((void *)spots, count, sizeof(*spots), by_position);
	return count;
}

struct lines lines_gather(const struct coverage *coverage)
{
	struct lines lines = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < coverage->count; i++)
		count += coverage->routines[i]->count;
	lines.spots = (const struct spot **)must_resize(NULL, count, sizeof(void *));
	lines.at = must_resize(NULL, count, sizeof(*lines.at));
	count = list_spots(coverage, lines.spots);
	for (size_t i = 0; i < count; i++) {
		if (!i || spot_order(lines.spots[i - 1], lines.spots[i]))
			lines.at[lines.count++] = (struct line){ .spots = &lines.spots[i] };
		lines.at[lines.count - 1].count++;
	}
	for (size_t i = 0; i < lines.count; i++)
		count_line(&lines.at[i]);
	for (size_t i = 0; i < coverage->count; i++)
		place_function(&lines, coverage->routines[i]);
	return lines;
}

void lines_release(struct lines *lines)
{
	free(lines->at);
	free((void *)lines->spots);
}

struct share line_branches(const struct line *line)
{
	struct share ways = { 0 };

	for (size_t i = 0; i < line->count; i++) {
		const struct spot *spot = line->spots[i];

		if (!(spot->flags & KELP_PLACE_BRANCHES))
			continue;
		ways.found += 2;
		ways.hit += !!spot->counts[KELP_COUNT_FALLS] + !!spot->counts[KELP_COUNT_JUMPS];
	}
	return line->runs && !ways.hit ? (struct share){ 0 } : ways;
}

struct coverage_shares lines_shares(const struct line *first, size_t count)
{
	struct coverage_shares shares = { .lines.found = count };

	for (const struct line *line = first; line < first + count; line++) {
		const struct share ways = line_branches(line);

		shares.lines.hit += !!line->runs;
		shares.branches.found += ways.found;
		shares.branches.hit += ways.hit;
		shares.functions.found += !!line->function;
		shares.functions.hit += !!line->calls;
	}
	return shares;
}

struct coverage_shares coverage_shares(const struct coverage *coverage)
{
	struct lines lines = lines_gather(coverage);
	const struct coverage_shares shares = lines_shares(lines.at, lines.count);

	lines_release(&lines);
	return shares;
}
