/* Maps that no object declares: the bpf(2) server adds them to one engine, and drops them. */
#include <stdlib.h>

#include "engine/operations.h"
#include "engine/served.h"
#include "runtime/maps/impl.h"

_Static_assert(KEPT_MAPS_FOLLOW == (u32)TABLE_COUNT, "the system tables lie before them");

int serve_map_add(const struct call *call)
{
	struct bundle_map given;
	struct map_def def, inner;
	int index;

	memcpy(&given, call->request->data.bytes, sizeof(given));
	def = map_def_of_shape(&given.shape, call->name);
	inner = map_def_of_shape(&given.inner, "");
	def.shared_as = call->name;
	def.inner = inner.kind ? &inner : NULL;
	index = instance_keep_map(call->engine->instance, &def, call->error);
	call->reply->count = (u64)MAX(index, 0);
	return MIN(index, 0);
}

int serve_map_drop(const struct call *call)
{
	struct instance *instance = call->engine->instance;

	instance_drop_kept_map(instance, instance_find_map(instance, call->name));
	return 0;
}

int serve_map_test(const struct call *call)
{
	call->reply->count = !bloom_test(instance_find_map(call->engine->instance, call->name),
					 call->request->data.bytes);
	return 0;
}
