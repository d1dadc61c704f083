/* Loads from arrays that nothing but the host changes, as constants. */
#include <string.h>

#include "jit/opt/opt.h"

static const u8 *known_values(const struct subject *subject, u32 index)
{
	const struct map *map = subject->instance->maps[index];

	if (!map || !map->values)
		return NULL;
	if (map->def->is_constant)
		return map->values;
	return subject->feedback.maps ? subject->feedback.maps[index].values : NULL;
}

const u8 *known_bytes(const struct subject *subject, const struct node *load, u64 address)
{
	if (!(load->flags & NODE_IN_MAP))
		return NULL;
	vec_for_each(index, &subject->facts->program->maps) {
		const struct map *map = subject->instance->maps[*index];
		const u8 *values = known_values(subject, *index);

		if (!values || !lies_within(address, load->bytes, map->values,
					    (u64)map->def->max_entries * map->stride))
			continue;
		if (values != map->values)
			subject->relies_on[*index] = true;
		return values + (address - (uintptr_t)map->values);
	}
	return NULL;
}

bool fold_known_loads(struct ir *ir, const struct subject *subject)
{
	bool changed = false;

	for_each_block(block, ir) {
		for_each_node(node, block) {
			const u8 *bytes;
			u64 value = 0;

			if (node->op != OP_LOAD || !is_const(node->args[0]))
				continue;
			bytes = known_bytes(subject, node,
					    (u64)node->args[0]->imm + (u64)node->imm);
			if (!bytes)
				continue;
			memcpy(&value, bytes, node->bytes);
			ir_replace(node, ir_const(ir, value));
			changed = true;
		}
	}
	if (changed)
		remove_dead_nodes(ir);
	return changed;
}
