/* What accesses and calls may do to the maps, from the verifier's facts. */
#include "bytecode/abi/map_kinds.h"
#include "jit/build/build.h"

const struct effect no_effect;

static bool is_or_holds(const struct map_def *def, const struct map_def *shape)
{
	def = def->inner ?: def;
	return map_kind(def->kind)->storage == map_kind(shape->kind)->storage &&
	       def->key_size == shape->key_size && def->value_size == shape->value_size;
}

/*
 * The facts name an inner map by its holder. The host may put any map of that shape there, and in
 * other holders too.
 */
static u64 with_inner_maps(const struct builder *b, u64 maps)
{
	const struct object *object = b->facts->program->object;
	u64 all = maps;

	if (!(maps & b->holders))
		return maps;
	for (u32 i = 0; i < object->maps.count; i++) {
		const struct map_def *inner = object->maps.at[i].inner;

		for (u32 j = 0; inner && maps & map_bit(i) && j < object->maps.count; j++)
			if (is_or_holds(&object->maps.at[j], inner))
				all |= map_bit(j);
	}
	return all;
}

u64 holders_of_maps(const struct object *object)
{
	u64 holders = 0;

	for (u32 i = 0; i < object->maps.count; i++)
		holders |= object->maps.at[i].inner ? map_bit(i) : 0;
	return holders;
}

static const struct effect *kept(const struct builder *b, struct effect effect)
{
	struct effect *copy = arena_new(b->ir->arena, struct effect, 1);

	*copy = effect;
	return copy;
}

const struct effect *effect_of_access(const struct builder *b, const struct pointer_facts *where,
				      bool writes)
{
	const bool is_in_value = where->regions == REGION_MAP_VALUE;
	const u64 maps = with_inner_maps(b, where->maps);

	if (!maps)
		return NULL;
	return kept(b, (struct effect){ writes ? 0 : maps, writes ? maps : 0,
					is_in_value ? where->begin : 0,
					is_in_value ? where->end : INT32_MAX });
}

const struct effect *effect_of_lookup(const struct builder *b, u64 maps)
{
	return kept(b, (struct effect){ with_inner_maps(b, maps), 0, MAP_STRUCTURE, 0 });
}

/* Whether the facts of such an argument say all that a helper may reach through it. */
static bool is_transparent(enum helper_arg arg)
{
	if (arg == ARG_DYNPTR) /* it may stand for a value of any map */
		return false;
	return arg_traits(arg) & (ARG_READS | ARG_WRITES | ARG_MEASURES) || arg == ARG_NONE ||
	       arg == ARG_NUMBER || arg == ARG_CONTEXT || arg == ARG_MAP ||
	       arg == ARG_CONSTANT_SIZE || arg == ARG_POINTER;
}

const struct effect *effect_of_helper(const struct builder *b, const struct call_facts *call)
{
	const struct helper *helper = call->helper;
	u64 reads = 0, writes = 0;

	if (helper->form == FORM_LOOKUP && !call->args[1].maps)
		return effect_of_lookup(b, call->args[0].maps);
	if ((helper->form != FORM_PLAIN && helper->form != FORM_LOOKUP &&
	     helper->form != FORM_REDIRECT) ||
	    helper->flags & HELPER_OF_HOST)
		return NULL;
	for (u32 i = 0; i < ARG_COUNT; i++) {
		const enum helper_arg arg = helper->args[i];

		if (!is_transparent(arg))
			return NULL;
		reads |= call->args[i].maps;
		if (arg == ARG_MAP ? helper->flags & HELPER_WRITES_MAP :
				     arg_traits(arg) & ARG_WRITES)
			writes |= call->args[i].maps;
	}
	return kept(b, (struct effect){ with_inner_maps(b, reads), with_inner_maps(b, writes),
					MAP_STRUCTURE, INT32_MAX });
}
