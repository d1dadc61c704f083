/*
 * An output that appears only once it is whole. It is drafted beside its place, and an existing
 * file keeps its owner, mode, access list and other names.
 *
 * Functions report their errors and return an enum exit_status.
 */
#pragma once

#include "cli/files.h"
#include "cli/text_file.h"

#define PARTIAL_SUFFIX ".partial"

enum { PARTIAL_PATH_SIZE = PATH_MAX + sizeof(PARTIAL_SUFFIX) };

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

/*
 * The state of a run that was cut short does not take the place of a whole one. Says whether there
 * is such a file at @path, and if so gives the name to use beside it.
 */
bool partial_path(const char *path, char partial[PARTIAL_PATH_SIZE]);
void report_partial(const char *path, const char *partial);
