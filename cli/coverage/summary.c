/* What coverage has to say on standard error. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/coverage/lines.h"
#include "cli/report.h"

enum { MOST_DECIDERS = 20, MOST_HOT_LINES = 5, WHERE_SIZE = 512 };

/* The packets that one line, or one spot without a line, gave one verdict. */
struct decision {
	const struct spot *spot;
	const char *outcome;
	u64 count;
};

struct decisions {
	struct decision *at;
	size_t count;
};

static const char *where(const struct spot *spot, char text[WHERE_SIZE])
{
	const char *file = basename(spot->file);

	if (spot->line)
		snprintf(text, WHERE_SIZE, "%s:%u: %s", file, spot->line, spot->text);
	else
		snprintf(text, WHERE_SIZE, "%s: from instruction %u of %s", file, spot->offset,
			 spot->routine->name);
	return text;
}

static void add_decisions(struct decisions *decisions, const struct spot *spot)
{
	u32 count;
	const struct kelp_outcome *outcomes = kelp_outcomes(spot->routine->type, &count);

	for (u32 i = 0; spot->verdicts && i < count; i++) {
		if (!spot->verdicts[i])
			continue;
		decisions->at =
			must_resize(decisions->at, decisions->count + 1, sizeof(*decisions->at));
		decisions->at[decisions->count++] =
			(struct decision){ spot, outcomes[i].name, spot->verdicts[i] };
	}
}

static int by_cause(const void *first, const void *second)
{
	const struct decision *a = first, *b = second;
	const int order = spot_order(a->spot, b->spot) ?: strcmp(a->outcome, b->outcome);

	if (order || a->spot->line)
		return order;
	return strcmp(a->spot->routine->name, b->spot->routine->name) ?:
		       ORDER(a->spot->offset, b->spot->offset);
}

static int by_count(const void *first, const void *second)
{
	const struct decision *a = first, *b = second;

	return ORDER(b->count, a->count) ?: by_cause(a, b);
}

/* There is at least one. */
static void rank_decisions(struct decisions *decisions)
{
	struct decision *kept = decisions->at;

	qsort(decisions->at, decisions->count, sizeof(*kept), by_cause);
	for (size_t i = 1; i < decisions->count; i++) {
		if (by_cause(kept, &decisions->at[i]))
			*++kept = decisions->at[i];
		else
			kept->count += decisions->at[i].count;
	}
	decisions->count = kept + 1 - decisions->at;
	qsort(decisions->at, decisions->count, sizeof(*kept), by_count);
}

static void report_decisions(const struct coverage *coverage)
{
	struct decisions decisions = { 0 };
	char text[WHERE_SIZE];
	u64 rest = 0;

	for (size_t i = 0; i < coverage->count; i++)
		for_each_spot(spot, coverage->routines[i])
			add_decisions(&decisions, spot);
	if (!decisions.count)
		return;
	rank_decisions(&decisions);
	report("verdicts, by the line that decided them:");
	for (size_t i = 0; i < decisions.count; i++) {
		const struct decision *decision = &decisions.at[i];

		if (i < MOST_DECIDERS)
			report("%10" PRIu64 " %-15s %s", decision->count, decision->outcome,
			       where(decision->spot, text));
		else
			rest += decision->count;
	}
	if (rest)
		report("%10" PRIu64 " more, by other lines", rest);
	free(decisions.at);
}

static int by_heat(const void *first, const void *second)
{
	const struct line *a = first, *b = second;

	return ORDER(b->instructions, a->instructions) ?: spot_order(a->spots[0], b->spots[0]);
}

static void report_hot_lines(const struct coverage *coverage, struct lines *lines)
{
	char text[WHERE_SIZE];
	double all = 0;

	for (size_t i = 0; i < coverage->count; i++)
		for_each_spot(spot, coverage->routines[i])
			all += (double)spot->counts[KELP_COUNT_RUNS] * spot->size;
	qsort(lines->at, lines->count, sizeof(*lines->at), by_heat);
	for (size_t i = 0; i < MIN(lines->count, MOST_HOT_LINES) && lines->at[i].instructions;
	     i++) {
		const struct line *line = &lines->at[i];

		if (!i)
			report("hottest lines, with their runs and their share of all instructions:");
		report("%10" PRIu64 " %5.1f%%  %s", line->runs,
		       100 * (double)line->instructions / all, where(line->spots[0], text));
	}
}

/* Rounded down, so that only all is 100. */
static u64 percent(struct share share)
{
	return share.found ? 100 * share.hit / share.found : 100;
}

static void report_shares(struct coverage_shares shares)
{
	report("covered %" PRIu64 " of %" PRIu64 " lines (%" PRIu64 "%%), %" PRIu64 " of %" PRIu64
	       " branches (%" PRIu64 "%%) and %" PRIu64 " of %" PRIu64 " functions",
	       shares.lines.hit, shares.lines.found, percent(shares.lines), shares.branches.hit,
	       shares.branches.found, percent(shares.branches), shares.functions.hit,
	       shares.functions.found);
}

static void report_unlined(const struct coverage *coverage)
{
	const struct routine *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < coverage->count; i++)
		if (!routine_last_line(coverage->routines[i]) && !count++)
			first = coverage->routines[i];
	if (first)
		report("functions left out of the coverage for lack of lines: %zu, such as %s of %s (compile with -g)",
		       count, first->name, first->spots->file);
}

void coverage_report(const struct coverage *coverage)
{
	struct lines lines = lines_gather(coverage);

	if (lines.count)
		report_shares(lines_shares(lines.at, lines.count));
	report_unlined(coverage);
	report_decisions(coverage);
	report_hot_lines(coverage, &lines);
	lines_release(&lines);
}
