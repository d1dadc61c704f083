/*
 * A capture for each verdict. There may be more than a process can have open, so records wait
 * in memory, and a plain file is open only while it is written. As with other outputs, existing
 * files are untouched until split_create().
 *
 * Functions return an enum exit_status.
 */
#pragma once

#include "cli/capture/chunk.h"
#include "cli/output/records.h"
#include "cli/output/sink.h"

struct split_file {
	struct sink sink;
	struct bytes pending;
	bool stays_open; /* it is a pipe or a device */
};

struct split {
	const struct capture_job *job;
	struct split_file *files; /* NULL until they are created */
	struct bytes early_notes;
	size_t pending_bytes;
	struct records records; /* for -s */
	struct bytes snapped;
};

/* Creates the files, if that has not been done yet. */
int split_create(struct split *split);

/* Takes the chunk's shares. With @is_urgent, none is left waiting. */
int split_write(struct split *split, const struct chunk *chunk, bool is_urgent);

/* As outputs_convert(). */
int split_convert(struct split *split);
int split_close(struct split *split);
