/*
 * The captures that a pass writes. Until outputs_create(), what is written
 * waits in temporary files, and existing files of those names are untouched.
 *
 * Functions return an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"

struct output {
	const char *path; /* "-" is standard output, and NULL is no output */
	int fd;
	bool created;
	bool is_closed_pipe;
	FILE *waiting;
};

struct outputs {
	struct output at[CAPTURE_MAX_OUTPUTS];
};

int output_create(struct output *output);

/* A pipe that has closed is no failure, and gets nothing more. */
int output_write(struct output *output, const u8 *bytes, size_t size);

void outputs_init(struct outputs *outputs, const struct capture_job *job);

/* Creates the files, if that has not been done yet. */
int outputs_create(struct outputs *outputs);
int outputs_write(struct outputs *outputs, const struct bytes bytes[CAPTURE_MAX_OUTPUTS]);
int outputs_close(struct outputs *outputs);

/* There are outputs, and each is a pipe that has closed. */
bool outputs_are_unread(const struct outputs *outputs);
