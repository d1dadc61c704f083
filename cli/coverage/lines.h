/* The spots of all routines, gathered by their source lines. */
#pragma once

#include "cli/coverage/routines.h"

struct line {
	const struct spot *const *spots; /* by column */
	size_t count;
	u64 runs, instructions;
	/* Of a function that begins here, or NULL. Its calls are those of all its copies. */
	const char *function;
	u64 calls;
	bool ends_function;
};

struct lines {
	struct line *at; /* by file, then number */
	size_t count;
	const struct spot **spots;
};

struct lines lines_gather(const struct coverage *coverage);
void lines_release(struct lines *lines);

/* Each has two ways. lcov 2 refuses a line that ran and none of whose branches did, so that has
 * none. */
struct share line_branches(const struct line *line);

/* Of the @count lines from @first on. */
struct coverage_shares lines_shares(const struct line *first, size_t count);

/* functions.c. The first is a step of lines_gather(). */
void lines_find_functions(const struct lines *lines, const struct coverage *coverage);

/* Those of the first line from @start on that has run, before a function ends or begins; or 0. */
u64 lines_first_runs(const struct lines *lines, const struct line *start);

/* By file, then line. */
int spot_order(const struct spot *a, const struct spot *b);
