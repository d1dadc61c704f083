/*
 * Helpers that are called through variables.
 *
 * Many headers declare a helper as a pointer that is not const and starts as its number. At -O0
 * that is a variable in .data, whose value the verifier cannot know. So the code is pointed at a
 * constant copy of each variable that a callx seems to be made through. A program that writes
 * one is then refused.
 */
#include <string.h>

#include "bytecode/load/loader.h"

#define HELPER_SECTION ".rodata.helpers"

/* What a register or a word of the stack seems to hold: a variable's address, or its value. */
struct holding {
	const struct insn *address; /* the instruction that loaded that, or NULL */
	bool is_value;
};

struct variable {
	u32 map, offset;
};

struct finder {
	struct loader *loader;
	struct holding regs[16], *stack;
	VEC(struct variable) variables;
	VEC(u64) numbers;
};

static struct holding *spill_at(const struct finder *f, struct insn insn, u8 base)
{
	return base == REG_FP && insn.off < 0 ? &f->stack[(-insn.off - 1) / sizeof(u64)] : NULL;
}

/* Its index among those found, or their count. */
static u32 find_variable(const struct finder *f, u32 map, u32 offset)
{
	u32 i = 0;

	while (i < f->variables.count &&
	       (f->variables.at[i].map != map || f->variables.at[i].offset != offset))
		i++;
	return i;
}

static void add_variable(struct finder *f, u32 map, u32 offset)
{
	const struct object *object = f->loader->object;
	const struct map_def *def = map < object->maps.count ? &object->maps.at[map] : NULL;
	u64 number;

	if (!def || def->is_constant || !def->initial ||
	    (u64)offset + sizeof(number) > def->value_size ||
	    find_variable(f, map, offset) < f->variables.count || f->variables.count == MAX_ENTRIES)
		return;
	memcpy(&number, def->initial + offset, sizeof(number));
	if (!number)
		return;
	vec_push(f->loader->scratch, &f->variables, { map, offset });
	vec_push(f->loader->arena, &f->numbers, number);
}

static struct holding loaded(const struct finder *f, struct insn insn)
{
	const struct holding base = f->regs[insn.src];

	if (spill_at(f, insn, insn.src))
		return *spill_at(f, insn, insn.src);
	return (struct holding){ base.is_value || insn.off ? NULL : base.address, true };
}

/* Jumps are ignored: without optimisation, what crosses one has a word of the stack to itself. */
static void follow(struct finder *f, const struct insn *insn)
{
	struct holding *dst = &f->regs[insn->dst];

	switch (insn->code) {
	case CODE_WIDE:
		*dst = (struct holding){ insn->src == WIDE_MAP_VALUE ? insn : NULL, false };
		break;
	case CLASS_ALU64 | SOURCE_REG | ALU_MOV:
		*dst = f->regs[insn->src];
		break;
	case CLASS_LDX | MODE_MEM | SIZE_DW:
		*dst = loaded(f, *insn);
		break;
	case CLASS_STX | MODE_MEM | SIZE_DW:
		if (spill_at(f, *insn, insn->dst))
			*spill_at(f, *insn, insn->dst) = f->regs[insn->src];
		break;
	case CODE_CALLX:
		if (dst->address && dst->is_value)
			add_variable(f, (u32)dst->address[0].imm, (u32)dst->address[1].imm);
		break;
	default:
		if (insn_class(*insn) == CLASS_LDX || insn_class(*insn) == CLASS_ALU32 ||
		    insn_class(*insn) == CLASS_ALU64)
			dst->address = NULL;
	}
}

/* A host that set one would change nothing. */
static void drop_globals(const struct finder *f, struct object *object)
{
	u32 kept = 0;

	vec_for_each(global, &object->globals)
		if (find_variable(f, global->map, global->offset) == f->variables.count)
			object->globals.at[kept++] = *global;
	object->globals.count = kept;
}

void load_helper_variables(struct loader *loader)
{
	struct code *code = loader->object->code;
	struct finder f = { .loader = loader };
	u32 map;

	if (!loader->has_callx)
		return;
	f.stack = arena_new(loader->scratch, struct holding, MAX_FRAME_SIZE / sizeof(u64));
	for (u32 pc = 0; pc < code->insns.count; pc += insn_slots(code->insns.at[pc]))
		follow(&f, &code->insns.at[pc]);
	if (!f.variables.count)
		return;
	map = section_map_add(loader, HELPER_SECTION, (u8 *)f.numbers.at,
			      f.numbers.count * (u32)sizeof(u64), true);
	for (u32 pc = 0; pc + 1 < code->insns.count; pc += insn_slots(code->insns.at[pc])) {
		struct insn *insn = &code->insns.at[pc];
		u32 index;

		if (insn->code != CODE_WIDE || insn->src != WIDE_MAP_VALUE)
			continue;
		index = find_variable(&f, (u32)insn[0].imm, (u32)insn[1].imm);
		if (index < f.variables.count) {
			insn[0].imm = (s32)map;
			insn[1].imm = (s32)(index * sizeof(u64));
		}
	}
	drop_globals(&f, loader->object);
}
