/*
 * One file that is being written, through the compressor that its name asks for.
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include "cli/output/reserve.h"

struct archive;

struct sink {
	const char *path;    /* "-" is standard output */
	int fd;		     /* negative while it is closed */
	bool is_closed_pipe; /* which is no failure, and gets nothing more */
	bool has_failed;     /* and that has been reported */
	struct reserve reserve;
	struct archive *compressor;
};

/* The length of an ending such as ".gz" that asks for compression, or 0. */
size_t sink_suffix_length(const char *path);

/* @mode is O_TRUNC or O_APPEND. The caller keeps @path. */
int sink_open(struct sink *sink, const char *path, int mode);
int sink_write(struct sink *sink, const u8 *bytes, size_t size);

/* Ends the compressed part, so that all so far can be read. Any further write starts another. */
int sink_flush(struct sink *sink);

/* Flushes it too, and is harmless if it is closed. */
int sink_close(struct sink *sink);
