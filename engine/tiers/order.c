#include "engine/tiers/order.h"

#include <stdlib.h>

#include "engine/operations.h"

static struct known_map known_from(const struct code_order *order, const struct program *program,
				   const struct host_map *map)
{
	if (!map->size)
		return (struct known_map){ .is_empty = true };
	return (struct known_map){ .values = (const u8 *)order + order_copy_offset(program, map) };
}

void order_compile(const struct code_order *order, const struct engine *engine,
		   const struct host_maps *maps, struct jit_options options,
		   struct product *product)
{
	struct known_map *known = calloc(engine->object.maps.count + 1, sizeof(*known));

	*product = (struct product){ .err = -ENOMEM };
	if (!known)
		return;
	for (u32 i = 0; i < maps->count; i++)
		if (order->is_known[i])
			known[maps->at[i].index] = known_from(order, engine->program, &maps->at[i]);
	options.flags |= load_jit_options(engine).flags;
	options.feedback = (struct feedback){ order->has_profile ? order->insns : NULL, known };
	options.relies_on = product->relies_on;
	product->err =
		jit_compile(&engine->main.facts, engine->instance, &options, &product->code, NULL);
	free(known);
}
