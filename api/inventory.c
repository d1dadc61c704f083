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
	const struct request request = { .args = { .op = REQUEST_INVENTORY, .mode = with_state },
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
