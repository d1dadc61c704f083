/* An output written with stdio. Functions report their errors and return an enum exit_status. */
#pragma once

#include <stdio.h>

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
