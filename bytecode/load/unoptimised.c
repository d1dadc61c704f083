/*
 * Constants that code built with -O0 loads from memory. The code is pointed at a constant map.
 *
 * Many headers declare a helper as a pointer that is not const and starts as its number. That is
 * then a variable in .data, whose value the verifier cannot know. Each variable that a callx seems
 * to be made through gets a constant copy, so a program that writes one is refused.
 *
 * Clang also leaves the load that stands for a CO-RE relocation in place, and so takes the answer
 * for the address of the answer.
 */
#include <string.h>

#include "base/bitset.h"
#include "bytecode/load/loader.h"

#define CONSTANT_SECTION ".rodata.O0"

/* What a register or a word of the stack seems to hold: a variable's address, or its value. */
struct holding {
	struct insn *address; /* the instruction that loaded that, or NULL */
	bool is_value;
};

struct variable {
	u32 map, offset;
	u32 copy; /* its offset in the constant map */
};

struct finder {
	struct loader *loader;
	u32 map;		      /* the index that the constant one will have */
	u64 *answers;		      /* by pc: the loads of a relocation's answer */
	const struct insn *last_jump; /* that is no call */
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

/* Returns its offset in the constant map. */
static u32 add_number(struct finder *f, u64 number)
{
	vec_push(f->loader->arena, &f->numbers, number);
	return (f->numbers.count - 1) * (u32)sizeof(number);
}

static void aim_at_number(const struct finder *f, struct insn *insn, u32 offset)
{
	insn[0].src = WIDE_MAP_VALUE;
	insn[0].imm = (s32)f->map;
	insn[1].imm = (s32)offset;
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
	if (number)
		vec_push(f->loader->scratch, &f->variables, { map, offset, add_number(f, number) });
}

static struct holding loaded(const struct finder *f, struct insn insn)
{
	const struct holding base = f->regs[insn.src];

	if (spill_at(f, insn, insn.src))
		return *spill_at(f, insn, insn.src);
	return (struct holding){ base.is_value || insn.off ? NULL : base.address, true };
}

/* Only straight code counts, since in optimised code an answer is never loaded through. */
static void check_load(struct finder *f, struct insn insn)
{
	const struct holding base = f->regs[insn.src];

	if (base.address && !base.is_value && !insn.off && base.address->src == WIDE_NUMBER &&
	    base.address >= f->last_jump)
		aim_at_number(f, base.address, add_number(f, insn_wide_imm(base.address)));
}

/* Jumps are ignored: without optimisation, what crosses one has a word of the stack to itself. */
static void follow(struct finder *f, u32 pc)
{
	struct insn *insn = &f->loader->object->code->insns.at[pc];
	struct holding *dst = &f->regs[insn->dst];

	if (insn_class(*insn) == CLASS_LDX)
		check_load(f, *insn);
	if (insn_is_jump_class(*insn) && insn_op(*insn) != JMP_CALL)
		f->last_jump = insn;
	switch (insn->code) {
	case CODE_WIDE:
		*dst = (struct holding){ insn->src == WIDE_MAP_VALUE || bitset_has(f->answers, pc) ?
						 insn :
						 NULL,
					 false };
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
		if (dst->address && dst->is_value && dst->address->src == WIDE_MAP_VALUE)
			add_variable(f, (u32)dst->address[0].imm, (u32)dst->address[1].imm);
		/* fall through */
	case CLASS_JMP | JMP_CALL:
		memset(f->regs, 0, (1 + ARG_COUNT) * sizeof(*f->regs));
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

void load_unoptimised(struct loader *loader)
{
	struct code *code = loader->object->code;
	struct finder f = { .loader = loader,
			    .map = loader->object->maps.count,
			    .last_jump = code->insns.at };

	if (!loader->has_callx && !loader->wide_answers.count)
		return;
	f.answers = arena_new(loader->scratch, u64, BITSET_WORDS(code->insns.count));
	vec_for_each(answer, &loader->wide_answers)
		bitset_add(f.answers, loader->sections.at[answer->section].first + answer->slot);
	f.stack = arena_new(loader->scratch, struct holding, MAX_FRAME_SIZE / sizeof(u64));
	for (u32 pc = 0; pc < code->insns.count; pc += insn_slots(code->insns.at[pc]))
		follow(&f, pc);
	if (!f.numbers.count)
		return;
	section_map_add(loader, CONSTANT_SECTION, (u8 *)f.numbers.at,
			f.numbers.count * (u32)sizeof(u64), true);
	for (u32 pc = 0; pc + 1 < code->insns.count; pc += insn_slots(code->insns.at[pc])) {
		struct insn *insn = &code->insns.at[pc];
		u32 index;

		if (insn->code != CODE_WIDE || insn->src != WIDE_MAP_VALUE)
			continue;
		index = find_variable(&f, (u32)insn[0].imm, (u32)insn[1].imm);
		if (index < f.variables.count)
			aim_at_number(&f, insn, f.variables.at[index].copy);
	}
	drop_globals(&f, loader->object);
}
