/*
 * cli/coverage/: what the handles of a command have run, added up by source line.
 *
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "base/types.h"
#include "kelp.h"

/* Zeroed, it is empty. It is used by one thread at a time. */
struct coverage {
	struct routine **routines;
	size_t count;
	void *by_digest; /* a tree of the same */
};

/*
 * Adds the code of a handle that has KELP_COVER, and takes its counts. It may be called at any
 * time and any number of times, and the handle may then be closed. Code that several handles have
 * counts once.
 */
int coverage_add(struct coverage *coverage, struct kelp *kelp);
void coverage_release(struct coverage *coverage);

/* In lcov's format. The second replaces the file at @path once the new one is whole. */
void coverage_print(const struct coverage *coverage, FILE *out);
int coverage_write(const struct coverage *coverage, const char *path);

struct share {
	u64 hit, found;
};

struct coverage_shares {
	struct share lines, branches, functions;
};

/* Of all the code with lines. */
struct coverage_shares coverage_shares(const struct coverage *coverage);

/* On standard error: those, verdicts by the line that decided them, and the hottest lines. */
void coverage_report(const struct coverage *coverage);
