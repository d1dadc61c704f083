/* An engine's inventory, checked, and what the host does with it. */
#pragma once

#include "api/handle.h"
#include "engine/inventory.h"

struct inventory {
	struct holding *at; /* for the caller to free, whether or not fetching worked */
	size_t count;
};

/* Replaces @inventory, which starts zeroed. Without @with_state it has only the programs. */
int inventory_fetch(struct kelp *kelp, bool with_state, struct inventory *inventory);

/* Writes the files from which perf and gdb learn the names of compiled code. */
int name_code(struct kelp *kelp);
