/*
 * The files of one command: checked against each other before anything is written.
 * Functions report their errors and return an enum exit_status.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/types.h"

enum { FOLLOWED_PATH_SIZE = 2 * PATH_MAX };

/* Whether @path stands for standard input or output. */
static inline bool is_standard(const char *path)
{
	return !strcmp(path, "-");
}

/* With its last slash. */
static inline int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}

/* The file that writing to @name would change or, through a dangling symbolic link, create. */
void files_follow_links(const char *name, char path[FOLLOWED_PATH_SIZE]);

struct file_use {
	const char *role; /* for messages, such as "--dump" */
	const char *path; /* "-" is a standard stream, and NULL is unused */
	bool is_output;
};

/* Refuses a missing or forbidden file, and an output that is also another. Inputs come first. */
int files_check(const struct file_use *uses, size_t count);

/* For an input that is in no such table, but must not be written either. */
void files_note_input(const struct stat *file, const char *role);

/* NULL unless @file is one of the inputs so far. */
const char *files_input_role(const struct stat *file);

/* Refuses an output, whose name came later, that is one of the inputs which were checked. */
int files_check_new_output(const char *path);

/* Finds out by opening them whether the outputs can be written. Comes after live_open(). */
int files_try_outputs(const struct file_use *uses, size_t count);

/* Reports errno, after @detail. */
int files_report_unwritable(const char *path, const char *detail);

bool files_take_stdout(const struct file_use *uses, size_t count);

/* Lets a pipe hold a whole chunk of a capture. It does nothing to another file. */
void widen_pipe(int fd);
