/* The progress line: only when standard error is a terminal, and only once the work is long. */
#pragma once

#include "base/types.h"

struct progress {
	u64 file_size; /* 0 if unknown */
	u64 due_ms;    /* 0 if no line is wanted */
};

void progress_start(struct progress *progress, u64 file_size);
void progress_update(struct progress *progress, u64 position, u64 packets);
