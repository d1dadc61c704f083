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
	lines_find_functions(&lines, coverage);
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
