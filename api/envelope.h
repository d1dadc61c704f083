/* What a file of saved state has around its parts, one for each handle. See docs/saved.md. */
#pragma once

#include <stdio.h>

#include "engine/request.h"

/* Each is whole words, and aligned for them. */
struct parts {
	struct span *at;
	size_t count;
};

size_t envelope_size(struct parts parts);

/* A failure shows in @out. */
void envelope_write(struct parts parts, FILE *out);

/* Whether the aligned @file begins as one of a known version does. */
int envelope_check_start(struct span file, struct kelp_error *error);

/* Points the @parts into the aligned @file, if that is whole and has just so many. */
int envelope_open(struct span file, struct parts parts, struct kelp_error *error);
