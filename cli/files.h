/*
 * The files of one command: checked against each other before anything is written.
 * Functions report their errors and return an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "base/types.h"

struct file_use {
	const char *role; /* for messages, such as "--dump" */
	const char *path; /* "-" is a standard stream, and NULL is unused */
	bool is_output;
};

/* Refuses an output that cannot be written, or is also another of the files. Inputs come first. */
int files_check(const struct file_use *uses, size_t count);

bool files_take_stdout(const struct file_use *uses, size_t count);

struct text_file {
	FILE *stream; /* NULL until it is open */
	const char *path;
	char *target, *draft; /* of a replacement */
};

/* Does nothing if there is no path. */
int text_file_open(struct text_file *file);

/* As text_file_open(), but an existing file stays as it is until the new one is whole. */
int text_file_open_replacement(struct text_file *file);

/* Returns @status if that is a failure, and then discards a replacement. */
int text_file_close(struct text_file *file, int status);
