#include "api/inventory.h"

#include <stdlib.h>

static bool is_possible(const struct holding *holding)
{
	return holding->role < HOLDING_ROLES && holding->lot <= MAX_LOTS &&
	       memchr(holding->name, 0, sizeof(holding->name)) &&
	       memchr(holding->outer, 0, sizeof(holding->outer)) &&
	       MAX(holding->key_size, holding->value_size) <= MAX_ELEMENT_BYTES;
}

static int fetch(struct kelp *kelp, enum inventory_mode mode, const u64 *uncounted,
		 struct inventory *inventory)
{
	const struct request request = { .args = { .op = REQUEST_INVENTORY, .mode = mode },
					 .data = { uncounted, uncounted ? MAX_LOTS / 8 : 0 },
					 .reply_limit = MAX_REPLY_BYTES };
	struct kelp_buffer bytes = { 0 };
	const int err = handle_ask(kelp, &request) ?: handle_take_reply(kelp, &bytes);

	free(inventory->at);
	*inventory = (struct inventory){ (struct holding *)bytes.data,
					 bytes.size / sizeof(struct holding) };
	for (size_t i = 0; i < inventory->count; i++)
		if (!is_possible(&inventory->at[i]))
			return handle_distrust(kelp);
	return err;
}

int inventory_fetch_programs(struct kelp *kelp, struct inventory *inventory)
{
	return fetch(kelp, INVENTORY_PROGRAMS, NULL, inventory);
}

int inventory_fetch_state(struct kelp *kelp, const u64 *uncounted, struct inventory *inventory)
{
	return fetch(kelp, INVENTORY_STATE, uncounted, inventory);
}

static int compare_slots(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct map_slot));
}

int inventory_fetch_slots(struct kelp *kelp, const char *map, struct initial_slots *slots)
{
	const struct request request = { .args = { .op = REQUEST_INVENTORY,
						   .mode = INVENTORY_SLOTS },
					 .name = span_of_name(map),
					 .reply_limit = MAX_REPLY_BYTES };
	struct kelp_buffer bytes = { 0 };
	const int err = handle_ask(kelp, &request) ?: handle_take_reply(kelp, &bytes);

	*slots = (struct initial_slots){ (struct map_slot *)bytes.data,
					 bytes.size / sizeof(struct map_slot) };
	if (slots->count)
		qsort(slots->at, slots->count, sizeof(*slots->at), compare_slots);
	return err;
}

bool initial_slots_have(const struct initial_slots *slots, struct map_slot slot)
{
	return slots->count && bsearch(&slot, slots->at, slots->count, sizeof(slot), compare_slots);
}
