/* Copies routed packets, and the notes among them, to a chunk's output buffers. */
#pragma once

#include "cli/capture/reader.h"

/* One chunk's progress: everything before packet and note has been gathered. */
struct gather {
	const struct capture_job *job;
	const struct format *format;
	struct chunk *chunk;
	struct bytes *unwrapped; /* where a frame becomes a packet of its link again */
	size_t packet, note;
};

/* @batch holds the chunk's next packets, routed. Notes after its last packet are left. */
void gather_batch(struct gather *gather, const struct capture_batch *batch);

/* The notes that come before the next packet, or at the chunk's end. */
void gather_notes(struct gather *gather);
