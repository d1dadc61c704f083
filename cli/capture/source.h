/*
 * A capture's bytes, from a file or a pipe, with any compression undone.
 *
 * The file is opened by the first read. If many are open, it is closed between reads, so any
 * number can be read side by side. What goes wrong is told with the piece that it ends.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* How long after a signal a pipe's writer may still flush. */
enum { PIPE_GRACE_MS = 300 };

#define SOURCE_HAS_SHRUNK "the file shrank while it was being read"

struct source {
	const char *path; /* "-" is standard input */
	int fd;
	bool has_begun;
	bool is_stream; /* a read may wait */
	bool is_drained;
	dev_t device;
	ino_t inode;
	u64 file_size;		 /* when it was first opened; 0 for a stream */
	u64 position;		 /* in the file, of the next byte to be read */
	const char *failure;	 /* why it could not be read on, or NULL */
	struct decoder *decoder; /* NULL if the file begins as a capture does */
};

struct source_piece {
	size_t size;
	bool is_last;
	u64 position;	   /* in the file, after this piece */
	char problem[128]; /* if not empty, why the bytes end early */
};

static inline struct source source_at(const char *path)
{
	return (struct source){ .path = path, .fd = -1 };
}

/* May be repeated. */
void source_close(struct source *source);

/*
 * The next bytes, at most @size. From a pipe it takes what has come and does not wait for more,
 * and after a signal it may give none.
 */
void source_read(struct source *source, u8 *to, size_t size, struct source_piece *piece);

/* Whether the capture's bytes are the file's own, so that the caller may set the position. */
static inline bool source_is_seekable(const struct source *source)
{
	return source->has_begun && !source->is_stream && !source->decoder;
}

/* For such a source: its descriptor, good until the next read, or -1. */
int source_descriptor(struct source *source);

/* As pread(), but the result is short only at the end of the file. */
ssize_t read_fully_at(int fd, u8 *to, size_t size, u64 position);
