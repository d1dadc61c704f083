#include <string.h>

#include "fuzz/oracles/soundness.h"

static void note_key(struct usage *usage, const struct map *map, const void *bytes)
{
	struct key *key = &usage->keys[usage->key_count++ % MAX_KEYS];

	*key = (struct key){ .map = map->index };
	memcpy(key->words, bytes, MIN(map->def->key_size, sizeof(key->words)));
}

static void note_change(struct usage *usage, const struct origin *origin)
{
	if (origin->region & (REGION_MAP | REGION_MAP_VALUE))
		usage->changed_maps |= map_bit(origin->map->index);
}

static void note_call(struct usage *usage, const struct watched_frame *frame,
		      const struct call_facts *call)
{
	const struct helper *helper = call->helper;

	for (u32 reg = 1; helper->form != FORM_LOOKUP && reg <= ARG_COUNT; reg++)
		if (helper->args[reg - 1] != ARG_NONE)
			note_change(usage, &frame->origins[reg]);
	if (call->sleep)
		usage->traits |= BIT(TRAIT_SLEEPS);
	else if (helper->flags & HELPER_ALLOCATES)
		usage->traits |= BIT(TRAIT_HEAP);
	if (helper->flags & HELPER_MOVES_PACKET && !call->sleep)
		usage->traits |= BIT(TRAIT_RESIZES);
	if (helper->args[0] == ARG_MAP && helper->args[1] == ARG_KEY) {
		usage->traits |= BIT(TRAIT_MAPS);
		note_key(usage, frame->origins[1].map,
			 as_pointer(real_address(frame->origins[1].map->instance, frame->regs[2])));
	}
}

void usage_note(struct soundness *s, struct insn insn, u32 previous_pc)
{
	const struct watched_frame *frame = running_frame(s);
	struct usage *usage = &s->usage;

	if (previous_pc == NO_PC && s->depth)
		usage->traits |= BIT(TRAIT_CALLS);
	if (previous_pc != NO_PC && frame->pc <= previous_pc)
		usage->traits |= BIT(TRAIT_LOOPS);
	if (insn_class(insn) == CLASS_LDX && frame->origins[insn.src].region == REGION_PACKET)
		usage->traits |= BIT(TRAIT_PACKETS);
	if (insn_class(insn) == CLASS_ST || insn_class(insn) == CLASS_STX)
		note_change(usage, &frame->origins[insn.dst]);
	if (insn.code == (CLASS_JMP | JMP_EXIT) && !s->depth)
		usage->most_fuel =
			MAX(usage->most_fuel, (u64)(s->instance->fuel_budget - s->instance->fuel));
	if (is_call(insn) && running_facts(s)->call->helper)
		note_call(usage, frame, running_facts(s)->call);
}
