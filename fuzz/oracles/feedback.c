#include "fuzz/oracles/feedback.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "bytecode/abi/map_kinds.h"
#include "fuzz/finding.h"

enum { PACKETS = 1024 };

static bool has_effect(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) ?
		       insn.imm != BPF_FUNC_map_lookup_elem :
		       (insn_class(insn) == CLASS_ST || insn_class(insn) == CLASS_STX) &&
			       insn.dst != REG_FP;
}

/* Effects that are said to be rare, and then come all the time, are what lanes must survive. */
static void make_profile(struct insn_profile *insns, const struct program *program,
			 struct random *random)
{
	static const u8 chances[] = { 0, 10, 30, 60, 100 };
	static const u32 few[] = { 0, 0, 0, 1, 8, 12 };
	const u32 of_effects = random_pick(random, chances),
		  per_mille = random_below(random, 3) * 4;

	for (u32 pc = 0; pc < program->insns.count; pc++) {
		const bool is_rare = has_effect(program->insns.at[pc]) ?
					     random_percent(random, of_effects) :
					     random_below(random, 1000) < per_mille;
		const u32 least = random_below(random, 6);

		insns[pc] =
			(struct insn_profile){ pc && is_rare ? random_pick(random, few) : PACKETS,
					       random_below(random, PACKETS), least,
					       least + random_percent(random, 30) };
	}
}

static struct known_map know(struct map *map)
{
	const enum map_storage storage = map_kind(map->def->kind)->storage;

	if (map_kind(map->def->kind)->content != CONTENT_WRITABLE || map->def->refs.count)
		return (struct known_map){ 0 };
	if (storage == STORAGE_HASH || storage == STORAGE_TRIE)
		return (struct known_map){ .is_empty = !map_host_count(map) };
	return (struct known_map){ .values = map->values };
}

void feedback_make(struct jit_options *options, const struct facts *facts,
		   const struct instance *instance, const struct usage *usage,
		   struct random *random)
{
	const u32 count = instance->object->maps.count;
	struct insn_profile *insns = calloc(facts->program->insns.count, sizeof(*insns));
	struct known_map *maps = calloc(count + 1, sizeof(*maps));

	options->relies_on = calloc(count + 1, sizeof(bool));
	require(insns && maps && options->relies_on, "out of memory");
	make_profile(insns, facts->program, random);
	for (u32 i = 0; i < count && !instance->member; i++)
		if (instance->maps[i] && !(usage->changed_maps & map_bit(i)) &&
		    random_percent(random, 70))
			maps[i] = know(instance->maps[i]);
	options->feedback = (struct feedback){ insns, maps };
}

void feedback_release(struct jit_options *options)
{
	free((void *)options->feedback.insns);
	free((void *)options->feedback.maps);
	free(options->relies_on);
}
