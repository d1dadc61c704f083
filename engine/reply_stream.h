#pragma once

#include <stdio.h>

#include "engine/request.h"

/* Text that stdio writes into a reply. It remembers a write that found no memory. */
struct reply_stream {
	FILE *file;
	struct reply *reply;
	bool has_failed;
};

/* The stream must stay in place until it is closed. Closing takes the result so far. */
FILE *reply_stream_open(struct reply_stream *stream, struct reply *reply);
int reply_stream_close(struct reply_stream *stream, int err, struct kelp_error *error);
