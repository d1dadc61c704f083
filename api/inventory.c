#include "api/inventory.h"

#include <stdlib.h>

static bool is_possible(const struct holding *holding)
{
	return holding->role < HOLDING_ROLES && memchr(holding->name, 0, sizeof(holding->name)) &&
	       memchr(holding->outer, 0, sizeof(holding->outer)) &&
	       MAX(holding->key_size, holding->value_size) <= MAX_ELEMENT_BYTES;
}

int inventory_fetch(struct kelp *kelp, bool with_state, struct inventory *inventory)
{
	const struct request request = { .args = { .op = REQUEST_INVENTORY,
						   .mode = with_state ? INVENTORY_STATE :
									INVENTORY_PROGRAMS },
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
