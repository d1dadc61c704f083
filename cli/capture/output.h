/*
 * A capture being written. Until output_create(), what is written waits in a
 * temporary file, and an existing file of that name is untouched.
 *
 * Functions return an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "base/types.h"

struct output {
	const char *path; /* "-" is standard output */
	int fd;
	bool created;
	bool is_closed_pipe;
	FILE *waiting;
};

/* Creates the file, if that has not been done yet. */
int output_create(struct output *output);
int output_write(struct output *output, const u8 *bytes, size_t size);
int output_close(struct output *output);

/* Refuses two outputs, both created or neither, that are one file. */
int output_refuse_same(const struct output *first, const struct output *second);
