/* Small inputs that are read whole, from a file or a pipe. "-" is standard input. */
#pragma once

#include "base/characters.h"
#include "kelp.h"

/* @path as a message should give it. */
const char *input_name(const char *path);

/* Reads at most @limit bytes, or reports why not. Returns an enum exit_status. */
int input_read(const char *path, u64 limit, struct kelp_buffer *contents);

/* Cuts the blanks off both ends of a line. */
char *input_trim(char *text);
