/*
 * The first look at a pass's inputs, which tells in what order they begin, what format the output
 * needs, and which of them need not be read. A file is closed again unless it is the only one.
 */
#pragma once

#include "cli/feed/reading.h"

struct survey {
	struct reading *readings; /* one for each input */
	size_t reading_count;
	struct reading **order; /* those to be read, by their first times */
	size_t count;
	struct shape shape; /* of all the inputs */
};

/* Tells of files that it leaves out for being no captures. */
void survey_take(struct survey *survey, const struct capture_job *job, struct links *links,
		 struct chunk *scratch);
void survey_release(struct survey *survey);
