/*
 * The times that a file holds, as far as they can be told without reading it through.
 *
 * A plain file is sampled in several places. A compressed one shows only how it begins, and
 * series.h tells the rest from its neighbours.
 */
#pragma once

#include "cli/feed/reading.h"

enum span_kind {
	SPAN_UNKNOWN, /* it has to be read */
	SPAN_EXACT,
	SPAN_SAMPLED,
	SPAN_ESTIMATED, /* the latest time is where its first packets' pace would lead */
	SPAN_OVER,	/* estimated, and borne out by the files that follow it */
};

struct time_span {
	enum span_kind kind;
	u64 earliest_ns, latest_ns;
	u64 disorder_ns; /* the furthest that time has been seen to go back */
};

/* @chunk holds the file's first packets, and is then read into. The reading must be rewound. */
struct time_span span_measure(struct reading *reading, struct chunk *chunk);

/* Reads a rewound file up to its end, or else up to @limit_ns, and rewinds it. */
struct time_span span_measure_up_to(struct reading *reading, u64 limit_ns, struct chunk *chunk);

/* Whether the window begins well after the span, taking that as true. */
bool span_ends_before(const struct time_span *span, struct time_window window);

/* Whether no packet of the file can lie in the window. */
bool span_is_outside(const struct time_span *span, struct time_window window);
