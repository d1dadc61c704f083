/* An output written with stdio. Functions report their errors and return an enum exit_status. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct text_file {
	FILE *stream; /* NULL until it is open */
	const char *path;
	bool is_terminal; /* which it then shares with the progress line */
};

/* Does nothing if there is no path. */
int text_file_open(struct text_file *file);

/* Returns @status, unless the file could not be written. */
int text_file_close(struct text_file *file, int status);
