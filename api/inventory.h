/* An engine's inventory, checked. */
#pragma once

#include "api/handle.h"
#include "engine/inventory.h"

struct inventory {
	struct holding *at; /* for the caller to free, whether or not fetching worked */
	size_t count;
};

/* Replaces @inventory, which starts zeroed. Without @with_state it has only the programs. */
int inventory_fetch(struct kelp *kelp, bool with_state, struct inventory *inventory);
