/*
 * Which compressed files are over before the window, as told by the files that follow them.
 *
 * A series is a run of names that differ only in their numbers, and whose first packets come in the
 * same order. But eth0 and eth1 look like one too, and traffic comes in bursts, so neither the name
 * nor the pace is believed alone: the file must also fit how long the rest of its series last.
 */
#pragma once

#include "cli/feed/span.h"

struct series_member {
	struct reading *reading;
	struct time_span *span;
};

/* Sets the kind of such files' spans to SPAN_OVER. It reorders @members, and reads into @scratch.
 */
void series_find_over(struct series_member *members, size_t count, struct chunk *scratch);
