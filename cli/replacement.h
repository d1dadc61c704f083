/*
 * An output that appears only once it is whole. It is drafted beside its place, and an existing
 * file keeps its owner, mode, access list and other names.
 *
 * Functions report their errors and return an enum exit_status.
 */
#pragma once

#include "cli/files.h"
#include "cli/text_file.h"

struct replacement {
	struct text_file file; /* the caller sets its path, and writes to its stream */
	const char *model;     /* optional: a new file gets the owner and mode of this one */
	char target[FOLLOWED_PATH_SIZE], draft[FOLLOWED_PATH_SIZE];
	bool is_copied; /* the draft cannot stand in for the target, so only its bytes go there */
};

int replacement_open(struct replacement *replacement);

/* Returns @status if that is a failure, and then leaves an existing file as it was. */
int replacement_close(struct replacement *replacement, int status);

/* Finds out whether @path could be replaced, and changes nothing. */
int replacement_try(const char *path);
