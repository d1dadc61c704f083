/* What a handle has told its host of the code that ran. */
#pragma once

#include "engine/request.h"

struct told_coverage {
	struct kelp_place *places; /* NULL until they are first needed */
	size_t place_count;
	struct reply records; /* which hold their texts */
	struct reply counts;
};

void told_coverage_release(struct told_coverage *coverage);
