/* One program of a run. With --then there are several, and a packet goes through them in order. */
#pragma once

#include "cli/maps/maps.h"
#include "cli/run/verdicts.h"

enum { MAX_STAGES = 8 };

/* How many packets something happened to, and the number of the first. */
struct incident {
	u64 count, first;
};

struct stage {
	const char *title; /* as the user gave it */
	char *path;
	struct kelp_source source;
	struct kelp_options options;
	struct maps maps; /* which has its handles */
	const struct kelp_info *info;
	struct verdict_scheme scheme;

	u64 packets; /* that have come to it */
	struct incident verdicts[KELP_MAX_OUTCOMES];
};
