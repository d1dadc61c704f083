/*
 * The times that a file holds, as far as they can be told without reading it through.
 *
 * A plain file is sampled in several places. A compressed one shows only how it begins, so it
 * counts as over once its successor has begun, if its pace so far bears that out.
 */
#pragma once

#include "cli/feed/reading.h"

enum span_kind {
	SPAN_UNKNOWN, /* it has to be read */
	SPAN_EXACT,
	SPAN_SAMPLED,
	SPAN_ESTIMATED, /* the latest time is where its first packets' pace would lead */
};

struct time_span {
	enum span_kind kind;
	u64 earliest_ns, latest_ns;
	u64 disorder_ns; /* the furthest that time has been seen to go back */
};

/* @chunk holds the file's first packets, and is then read into. The reading must be rewound. */
struct time_span span_measure(struct reading *reading, struct chunk *chunk);

/* Whether no packet of the file can lie in the window. */
bool span_is_outside(const struct time_span *span, struct time_window window);

/* Whether an estimated span ends before the window, given a later file that begins at @next_ns. */
bool span_is_superseded(const struct time_span *span, struct time_window window, u64 next_ns,
			bool is_next_by_name);
