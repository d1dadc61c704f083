/* Which maps an engine's programs may change, by what was proved of them. */
#pragma once

#include "base/types.h"

struct engine;

/* Sets of map_bit()s. To write an empty map's values leaves it empty. */
struct map_changes {
	u64 values, elements;
};

struct map_changes find_map_changes(const struct engine *engine);
