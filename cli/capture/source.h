/* A capture's bytes, from a file or a pipe, with any gzip or zstd compression undone. */
#pragma once

#include <zlib.h>
#include <zstd.h>

#include "base/types.h"

struct source {
	const char *name; /* for messages */
	int fd;
	bool is_stream; /* a read may wait */
	u64 file_size;	/* 0 unless this is a regular file */
	u64 position;	/* in the file, of the next byte to be read in turn */

	/* Bytes that have been read and not yet decoded. */
	u8 *buffer;
	ZSTD_inBuffer pending;
	bool drained;

	/* NULL for plain bytes. Returns NULL, or what is wrong with the data. */
	const char *(*decode)(struct source *source, ZSTD_outBuffer *out);
	bool in_frame; /* the data may not end here */
	z_stream gzip;
	ZSTD_DStream *zstd;
};

struct source_piece {
	size_t size;
	bool is_last;
	u64 position;	   /* in the file, after this piece */
	char problem[128]; /* if not empty, why the bytes end early */
};

/* Returns an enum exit_status. */
int source_open(struct source *source, const char *path);
void source_close(struct source *source);

/*
 * The next bytes, at most @size. From a pipe it takes what has come and does not wait for more,
 * and after a signal it may give none.
 */
void source_read(struct source *source, u8 *to, size_t size, struct source_piece *piece);

/* Whether source_read_at() can take over from here. */
bool source_is_seekable(const struct source *source);

/* Reads the bytes at @position. Several threads may do so at once. */
void source_read_at(const struct source *source, u64 position, u8 *to, size_t size,
		    struct source_piece *piece);
