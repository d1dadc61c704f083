#include "runtime/heap/root_chain.h"

u64 root_list_call(struct root_list *list, helper_fn *function, u64 r1, u64 r2,
		   struct instance *instance)
{
	const struct stack_map map = { list->count, list->roots };
	u64 words[MAX_ROOTS], result;

	for (u32 i = 0; i < map.count; i++)
		words[i] = *list->words[i];
	result = function(r1, r2, 0, (uintptr_t)words, (uintptr_t)&map, instance);
	for (u32 i = 0; i < map.count; i++)
		*list->words[i] = words[i];
	return result;
}

u64 held_roots_call(struct held_roots *held, helper_fn *function, u64 r1, u64 r2,
		    struct instance *instance)
{
	struct root_list list;

	for (list.count = 0; held; held = held->outer) {
		for (u32 i = 0; i < held->map->count; i++) {
			const struct root *root = &held->map->roots[i];

			root_list_add(&list, root,
				      root->is_slot ? root_slot(held->top, root) :
						      &held->registers[i]);
		}
	}
	return root_list_call(&list, function, r1, r2, instance);
}
