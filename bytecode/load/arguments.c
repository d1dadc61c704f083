/*
 * Arguments past the fifth, and results in r0 and r2, as plain instructions.
 *
 * Clang stores the sixth argument at r11 - 8, the seventh at r11 - 16, and the callee loads them
 * from r11 + 8 and r11 + 16. Here they go into a *block* at the top of the caller's frame, which
 * is passed in r5. Its first word takes the real r5 there, and r2 back.
 *
 *	r10 ->	|  seventh  |
 *		|  sixth    |  the block, if the function passes one
 *	 r5 ->	|  r5, r2   |
 *		|  its caller's block  |  if it is passed one
 *		|  the frame as the compiler laid it out
 */
#include "base/bitset.h"
#include "bytecode/abi/externs.h"
#include "bytecode/load/rewrite.h"

enum {
	WORD = sizeof(u64),
	REG_BLOCK = ARG_COUNT,
	REG_SECOND_RESULT = 2,
	MAX_SEARCH_STEPS = 16 * MAX_INSNS,
};

struct convention {
	u32 incoming; /* the bytes of the block that it uses, or 0 if it takes none */
	u32 outgoing; /* the size of its own block */
	bool reads_fifth, returns_pair;
};

struct lowering {
	struct loader *loader;
	const struct code *code;
	struct convention *conventions; /* by function */
	u32 *visits, search;		/* by pc: the last search that passed */
	VEC(u32) pending;
	u64 steps;
};

static struct convention *convention_at(const struct lowering *l, u32 pc)
{
	return &l->conventions[code_function_at(l->code, pc)];
}

/* NULL unless the instruction at @pc calls a function. */
static struct convention *callee_at(const struct lowering *l, u32 pc)
{
	const struct insn insn = l->code->insns.at[pc];

	if (!insn_calls_function(insn) || (u64)insn_target(insn, pc) >= l->code->insns.count)
		return NULL;
	return convention_at(l, (u32)insn_target(insn, pc));
}

static bool call_reads(const struct lowering *l, u32 pc, u8 reg)
{
	const struct insn insn = l->code->insns.at[pc];
	const struct helper *helper = helper_called_by(insn);

	if (insn_calls_function(insn))
		return false;
	if (helper && helper->args[reg - 1] != ARG_FORMATTED)
		return helper->args[reg - 1] != ARG_NONE;
	/* There is no telling, but a function with a sixth argument has a fifth. */
	return reg == REG_BLOCK && convention_at(l, pc)->incoming > WORD;
}

static bool reads(const struct lowering *l, u32 pc, u8 reg)
{
	const struct insn insn = l->code->insns.at[pc];
	const bool by_src = insn_uses_src(insn) && insn.src == reg;

	switch (insn_class(insn)) {
	case CLASS_LD:
		return insn_mode(insn) == MODE_IND && insn.src == reg;
	case CLASS_LDX:
		return insn.src == reg;
	case CLASS_ST:
	case CLASS_STX:
		return insn.src == reg || (insn.dst == reg && !insn_is_load_acquire(insn));
	case CLASS_ALU32:
	case CLASS_ALU64:
		return by_src || (insn.dst == reg && insn_op(insn) != ALU_MOV);
	default:
		if (insn_op(insn) == JMP_EXIT)
			return reg == REG_SECOND_RESULT && convention_at(l, pc)->returns_pair;
		return by_src || insn.dst == reg ||
		       (insn_op(insn) == JMP_CALL && call_reads(l, pc, reg));
	}
}

static void visit(struct lowering *l, s64 pc)
{
	if ((u64)pc >= l->code->insns.count || l->visits[pc] == l->search)
		return;
	if (++l->steps > MAX_SEARCH_STEPS)
		load_limit(l->loader, "it takes more than %d steps to find what its calls pass",
			   MAX_SEARCH_STEPS);
	l->visits[pc] = l->search;
	vec_push(l->loader->scratch, &l->pending, (u32)pc);
}

/* Whether some path from @start reads the argument register @reg as it is there. */
static bool is_read_from(struct lowering *l, u32 start, u8 reg)
{
	l->search++;
	l->pending.count = 0;
	for (visit(l, start); l->pending.count;) {
		const u32 pc = vec_pop(&l->pending);
		const struct insn insn = l->code->insns.at[pc];
		const bool is_legacy = insn_class(insn) == CLASS_LD && insn.code != CODE_WIDE;

		if (reads(l, pc, reg))
			return true;
		if (insn_branches(insn) || insn_calls_function(insn))
			visit(l, insn_target(insn, pc));
		if (insn_is_jump_class(insn) ? insn_branches(insn) && insn_op(insn) != JMP_JA :
					       insn.dst != reg && !is_legacy)
			visit(l, pc + insn_slots(insn));
	}
	return false;
}

/* Nothing marks such a function but that a caller reads r2. That caller may only pass it on. */
static bool find_pairs(struct lowering *l)
{
	bool has_any = false, has_grown = true;

	for (u32 depth = 0; has_grown && depth < MAX_FRAMES; depth++) {
		has_grown = false;
		for (u32 pc = 0; pc + 1 < l->code->insns.count; pc++) {
			struct convention *callee = callee_at(l, pc);

			/* A call that never returns may be the last of its function. */
			if (!callee || callee->returns_pair ||
			    convention_at(l, pc) != convention_at(l, pc + 1) ||
			    !is_read_from(l, pc + 1, REG_SECOND_RESULT))
				continue;
			has_any = has_grown = callee->returns_pair = true;
			callee->incoming = MAX(callee->incoming, WORD);
		}
	}
	return has_any;
}

/* Where in the block the argument is that @insn loads or stores, or 0 if it does no such thing. */
static u32 block_offset(const struct insn *insn)
{
	const s32 offset = insn_class(*insn) == CLASS_LDX ? insn->off : -insn->off;

	if (!insn_names_arguments(*insn) || insn->code == CODE_WIDE || insn_malformed(insn, 1))
		return 0;
	return offset > 0 && offset <= MAX_STACK_ARGUMENTS * WORD && !(offset % WORD) ? offset : 0;
}

static bool find_arguments(struct lowering *l)
{
	bool has_any = false;

	for (u32 pc = 0; pc < l->code->insns.count; pc++) {
		const struct insn *insn = &l->code->insns.at[pc];
		struct convention *own;
		u32 *size;

		if (likely(!insn_names_arguments(*insn)) || !block_offset(insn))
			continue;
		own = convention_at(l, pc);
		size = insn_class(*insn) == CLASS_LDX ? &own->incoming : &own->outgoing;
		*size = MAX(*size, block_offset(insn) + WORD);
		has_any = true;
	}
	return has_any;
}

static void complete(struct lowering *l, const struct function *function)
{
	struct convention *own = convention_at(l, function->start);

	own->reads_fifth = own->incoming && is_read_from(l, function->start, REG_BLOCK);
	for_each_pc(pc, l->code, function) if (callee_at(l, pc)) own->outgoing =
		MAX(own->outgoing, callee_at(l, pc)->incoming);
}

static struct insn load(u8 reg, u8 base, s32 offset)
{
	return (struct insn){ CLASS_LDX | MODE_MEM | SIZE_DW, reg, base, (s16)offset, 0 };
}

static struct insn store(u8 base, s32 offset, u8 reg)
{
	return (struct insn){ CLASS_STX | MODE_MEM | SIZE_DW, base, reg, (s16)offset, 0 };
}

static struct insn add(u8 reg, s32 number)
{
	return (struct insn){ CLASS_ALU64 | ALU_ADD, reg, 0, 0, number };
}

/* How far the compiler's frame moves down. The pointer to the caller's block is just above it. */
static s32 shift_of(const struct convention *own)
{
	return (s32)own->outgoing + (own->incoming ? WORD : 0);
}

static void lower_call(struct rewrite *rewrite, const struct convention *own,
		       const struct convention *callee)
{
	const s32 block = -(s32)own->outgoing;

	if (callee->reads_fifth)
		rewrite_add(rewrite, store(REG_FP, block, REG_BLOCK));
	rewrite_add(rewrite,
		    (struct insn){ CLASS_ALU64 | SOURCE_REG | ALU_MOV, REG_BLOCK, REG_FP, 0, 0 });
	rewrite_add(rewrite, add(REG_BLOCK, block));
	rewrite_keep(rewrite, rewrite->code->insns.at[rewrite->pc]);
	if (callee->returns_pair)
		rewrite_add(rewrite, load(REG_SECOND_RESULT, REG_FP, block));
}

static void lower_argument(struct rewrite *rewrite, const struct convention *own, struct insn insn)
{
	const s32 offset = (s32)block_offset(&insn);

	if (insn_class(insn) == CLASS_LDX) {
		rewrite_add(rewrite, load(insn.dst, REG_FP, -shift_of(own)));
		rewrite_add(rewrite, load(insn.dst, insn.dst, offset));
		return;
	}
	insn.dst = REG_FP;
	insn.off = (s16)(offset - (s32)own->outgoing);
	rewrite_add(rewrite, insn);
}

/* The verifier reads a frame's shape off the sum that follows a copy of r10, so the two are one. */
static void lower_address(struct rewrite *rewrite, const struct function *function, s32 shift)
{
	const u32 next = rewrite->pc + 1;
	struct insn *insn = &rewrite->code->insns.at[rewrite->pc];

	rewrite_keep(rewrite, *insn);
	if (next < function->start + function->count && !bitset_has(rewrite->jump_targets, next) &&
	    insn[1].code == (CLASS_ALU64 | ALU_ADD) && insn[1].dst == insn->dst &&
	    insn[1].imm >= -MAX_FRAME_SIZE)
		insn[1].imm -= shift;
	else
		rewrite_add(rewrite, add(insn->dst, -shift));
}

static void lower_frame_use(struct rewrite *rewrite, const struct function *function, s32 shift)
{
	struct insn insn = rewrite->code->insns.at[rewrite->pc];
	const enum insn_class class = insn_class(insn);
	const u8 base = class == CLASS_LDX || insn_is_load_acquire(insn) ? insn.src : insn.dst;

	if (insn.code == (CLASS_ALU64 | SOURCE_REG | ALU_MOV) ||
	    insn.code == (CLASS_ALU64 | SOURCE_REG | ALU_ADD)) {
		lower_address(rewrite, function, shift);
		return;
	}
	/* Any other use would show that the frame has moved. The verifier refuses what stands for
	 * it. */
	if (class < CLASS_LDX || class > CLASS_STX || base != REG_FP || insn.src == insn.dst) {
		rewrite_add(rewrite, load(0, REG_ARGUMENTS, 0));
		return;
	}
	if (insn.off - shift < -MAX_FRAME_SIZE)
		load_limit(rewrite->loader, "the frame of %s is larger than %d bytes",
			   function->name, MAX_FRAME_SIZE);
	insn.off = (s16)(insn.off - shift);
	rewrite_keep(rewrite, insn);
}

static void lower_insn(const struct lowering *l, struct rewrite *rewrite,
		       const struct function *function, const struct convention *own)
{
	const struct convention *callee = callee_at(l, rewrite->pc);
	const struct insn insn = l->code->insns.at[rewrite->pc];

	if (insn.code == (CLASS_JMP | JMP_EXIT) && own->returns_pair) {
		rewrite_add(rewrite, load(REG_BLOCK, REG_FP, -shift_of(own)));
		rewrite_add(rewrite, store(REG_BLOCK, 0, REG_SECOND_RESULT));
	}
	if (callee && callee->incoming)
		lower_call(rewrite, own, callee);
	else if (block_offset(&insn))
		lower_argument(rewrite, own, insn);
	else if (shift_of(own) && (insn.src == REG_FP || insn.dst == REG_FP))
		lower_frame_use(rewrite, function, shift_of(own));
	else
		rewrite_keep(rewrite, insn);
}

static void lower_function(struct rewrite *rewrite, const struct function *function, void *context)
{
	const struct lowering *l = context;
	const struct convention *own = convention_at(l, function->start);

	if (own->incoming)
		rewrite_add(rewrite, store(REG_FP, -shift_of(own), REG_BLOCK));
	if (own->reads_fifth)
		rewrite_add(rewrite, load(REG_BLOCK, REG_BLOCK, 0));
	for_each_pc(pc, l->code, function)
	{
		rewrite_at(rewrite, pc);
		lower_insn(l, rewrite, function, own);
	}
}

void load_arguments(struct loader *loader)
{
	const struct code *code = loader->object->code;
	struct lowering l = { .loader = loader, .code = code };
	bool has_any;

	if (code->functions.count == 1)
		return;
	l.conventions = arena_new(loader->scratch, struct convention, code->functions.count);
	l.visits = arena_new(loader->scratch, u32, code->insns.count);
	has_any = find_arguments(&l);
	has_any |= loader->is_compiled && find_pairs(&l);
	if (!has_any)
		return;
	vec_for_each(function, &code->functions) {
		complete(&l, function);
		function->had_wide_convention = convention_at(&l, function->start)->incoming;
	}
	rewrite_code(loader, lower_function, &l);
}
