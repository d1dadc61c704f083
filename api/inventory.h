/* An engine's inventory, checked. */
#pragma once

#include "api/handle.h"
#include "engine/inventory.h"

struct inventory {
	struct holding *at; /* for the caller to free, whether or not fetching worked */
	size_t count;
};

/* These replace @inventory, which starts zeroed. @uncounted is NULL, or a bit for each lot. */
int inventory_fetch_programs(struct kelp *kelp, struct inventory *inventory);
int inventory_fetch_state(struct kelp *kelp, const u64 *uncounted, struct inventory *inventory);

/* What an object put in one of its program arrays or maps of maps. */
struct initial_slots {
	struct map_slot *at; /* sorted, and for the caller to free */
	size_t count;
};

int inventory_fetch_slots(struct kelp *kelp, const char *map, struct initial_slots *slots);
bool initial_slots_have(const struct initial_slots *slots, struct map_slot slot);
