/*
 * The files of one command: checked against each other before anything is written.
 * Functions report their errors and return an enum exit_status.
 */
#pragma once

#include "base/types.h"

/* Whether @path stands for standard input or output. */
static inline bool is_standard(const char *path)
{
	return !strcmp(path, "-");
}

struct file_use {
	const char *role; /* for messages, such as "--dump" */
	const char *path; /* "-" is a standard stream, and NULL is unused */
	bool is_output;
};

/* Refuses an output that cannot be written, or is also another of the files. Inputs come first. */
int files_check(const struct file_use *uses, size_t count);

bool files_take_stdout(const struct file_use *uses, size_t count);

/* Lets a pipe hold a whole chunk of a capture. It does nothing to another file. */
void widen_pipe(int fd);
