/* Statements that compute with numbers. */
#include "fuzz/generator/generator.h"

/* A bound that is one away from another is where comparisons meet their edge cases. */
u64 any_constant(struct generator *g)
{
	if (one_in(g, 6))
		g->last_constant += pick(g, 0, 1, -1);
	else
		g->last_constant = choose_number(&g->gene.choices);
	return g->last_constant;
}

u32 any_width(struct generator *g)
{
	return pick(g, 64, 32);
}

u32 up_to(struct generator *g, u32 max)
{
	switch (choose(g, 4)) {
	case 0:
		return 0;
	case 1:
		return max;
	default:
		return choose(g, max + 1);
	}
}

void mix_into(struct generator *g, u8 dst, u8 src)
{
	emit_alu_reg(g, 64, pick(g, ALU_XOR, ALU_ADD, ALU_SUB), dst, src);
}

/* Jumps to @fits if @reg is from 0 to @max. */
static void jump_if_fits(struct generator *g, u8 reg, u32 max, u32 fits)
{
	const u32 bits = any_width(g), misses = new_label(g);
	const bool is_signed = one_in(g, 3), is_strict = one_in(g, 2);

	if (bits == 32)
		emit_alu_reg(g, 32, ALU_MOV, reg, reg);
	if (is_signed)
		emit_if(g, bits, reg, is_strict ? JMP_JSLT : JMP_JSLE, is_strict - 1, misses);
	if (is_signed)
		emit_if(g, bits, reg, is_strict ? JMP_JSLT : JMP_JSLE, max + is_strict, fits);
	else
		emit_if(g, bits, reg, is_strict ? JMP_JLT : JMP_JLE, max + is_strict, fits);
	emit_label(g, misses);
}

/* Without this nearly every value would miss the range. */
static void bring_near(struct generator *g, u8 reg, u32 max)
{
	emit_alu(g, any_width(g), ALU_AND, reg, (s32)low_mask(33 - __builtin_clz(max | 1)));
	if (one_in(g, 2))
		emit_alu(g, 64, ALU_ADD, reg, -(s32)choose(g, 4));
}

static void clamp(struct generator *g, u8 dst, u32 max)
{
	const u32 fits = new_label(g);

	if (!one_in(g, 4))
		bring_near(g, dst, max);
	jump_if_fits(g, dst, max, fits);
	emit_constant(g, dst, up_to(g, max));
	emit_label(g, fits);
}

/* Tests the original, and uses a copy that was made before, perhaps with a constant added. */
static void clamp_through_copy(struct generator *g, u8 dst, u8 original, u32 max)
{
	const u32 fits = new_label(g), added = choose(g, MIN(max, 3) + 1);

	bring_near(g, original, max);
	emit_move(g, dst, original);
	if (added)
		emit_alu(g, 64, ALU_ADD, dst, (s32)added);
	emit_if(g, 64, original, JMP_JLE, (s32)(max - added), fits);
	emit_constant(g, dst, up_to(g, max));
	emit_label(g, fits);
}

static bool use_counter(struct generator *g, u8 dst, u32 max)
{
	const u32 count = g->body->scope.counter_count;
	const struct counter *counter = count ? &g->body->counters[choose(g, count)] : NULL;

	if (!counter || counter->max > max + dares(g, DARE_OVERREACH))
		return false;
	fetch_into(g, dst, counter->home);
	if (one_in(g, 2))
		emit_alu(g, 64, ALU_MUL, dst, (s32)(max / MAX(counter->max, 1)));
	return true;
}

void make_bounded(struct generator *g, u8 dst, u32 max)
{
	const u32 way = choose(g, 8), bits = any_width(g);
	const u8 source = g->body->scope.numbers ? any_number(g) : dst;

	if (way >= 5 && use_counter(g, dst, max))
		return;
	if (way == 4 && source != dst) {
		clamp_through_copy(g, dst, source, max);
		return;
	}
	emit_move(g, dst, source);
	if (way == 1 && g->features & USES_DIVISION)
		emit_alu(g, bits, ALU_MOD, dst, (s32)max + 1);
	else if (way == 2 && max)
		emit_alu(g, bits, ALU_RSH, dst, (s32)bits - (31 - __builtin_clz(max + 1)));
	else if (way == 3 || way == 7)
		clamp(g, dst, max);
	else
		emit_alu(g, bits, ALU_AND, dst, (s32)max);
}

void gen_arithmetic(struct generator *g)
{
	const enum alu_op op = any_alu_op(g);
	const u32 bits = any_width(g);
	struct insn insn = { .code = (bits == 64 ? CLASS_ALU64 : CLASS_ALU32) | op };

	insn.dst = any_number(g);
	if (op == ALU_DIV || op == ALU_MOD)
		insn.off = one_in(g, 2);
	if (one_in(g, 2)) {
		insn.code |= SOURCE_REG;
		insn.src = any_number(g);
	} else if (op == ALU_LSH || op == ALU_RSH || op == ALU_ARSH) {
		insn.imm = one_in(g, 8) ? 0 : (s32)up_to(g, bits - 2) + 1;
	} else if (one_in(g, 3)) {
		insn.imm = pick(g, 0, 0, 1, -1); /* which most folds are about */
	} else {
		insn.imm = (s32)any_constant(g);
	}
	emit(g, insn);
	if (one_in(g, 4))
		tally(g, insn.dst);
}

void gen_constant(struct generator *g)
{
	const u8 dst = any_number(g);

	emit_constant(g, dst, any_constant(g));
}

void gen_conversion(struct generator *g)
{
	const u8 class = pick(g, CLASS_ALU64, CLASS_ALU32);
	struct insn insn = { .dst = any_number(g) };

	switch (choose(g, 4)) {
	case 0:
		insn.code = class | ALU_NEG;
		break;
	case 1:
		insn.code = class | ALU_MOV | SOURCE_REG;
		insn.src = any_number(g);
		insn.off = (s16)(8 << choose(g, class == CLASS_ALU64 ? 3 : 2));
		break;
	case 2:
		insn.code = CLASS_ALU32 | ALU_MOV | SOURCE_REG;
		insn.src = any_number(g);
		break;
	default:
		insn.code = class | ALU_END | (class == CLASS_ALU32 ? pick(g, SOURCE_REG, 0) : 0);
		insn.imm = 16 << choose(g, 3);
	}
	emit(g, insn);
}

/* A remainder, unless a width or the factor differs. */
static void undo_division(struct generator *g, u32 bits, u8 dst, u8 product)
{
	const u8 divisor = take(g);

	if (!one_in(g, 4))
		emit_alu(g, 64, ALU_AND, divisor,
			 pick(g, 3, 255)); /* or most quotients would be 0 */
	emit_move(g, product, dst);
	emit_alu_reg(g, one_in(g, 6) ? any_width(g) : bits, ALU_DIV, product, divisor);
	emit_alu_reg(g, bits, ALU_MUL, product, one_in(g, 3) ? any_number(g) : divisor);
	emit_alu_reg(g, one_in(g, 6) ? any_width(g) : bits, ALU_SUB, dst, product);
	tally(g, dst);
}

/* Sequences that compilers make, and that the verifier and the optimiser treat as one. */
void gen_idiom(struct generator *g)
{
	const u32 bits = any_width(g);
	const u8 dst = take(g), other = take(g);
	const s32 count = one_in(g, 2) ? bits - pick(g, 8, 16, bits / 2) : 1 + choose(g, 31);

	switch (choose(g, g->features & USES_DIVISION ? 7 : 6)) {
	case 0:
	case 1:
		emit_alu(g, bits, ALU_LSH, dst, count);
		emit_alu(g, bits, pick(g, ALU_RSH, ALU_ARSH), dst, count);
		break;
	case 2:
		emit_move(g, other, dst);
		emit_alu(g, bits, ALU_LSH, dst, count);
		emit_alu(g, bits, ALU_RSH, other, (s32)bits - count);
		emit_alu_reg(g, bits, ALU_OR, dst, other);
		break;
	case 3:
		emit_alu(g, bits, pick(g, ALU_LSH, ALU_RSH, ALU_ARSH), other, count);
		emit_alu_reg(g, bits, pick(g, ALU_ADD, ALU_SUB, ALU_OR, ALU_AND), dst, other);
		break;
	case 4:
		emit_move(g, other, dst);
		emit_alu(g, bits, ALU_ADD, other, (s32)any_constant(g));
		break;
	case 6:
		undo_division(g, bits, dst, other);
		break;
	default:
		emit_alu(g, 32, count % 2 ? ALU_DIV : ALU_MOD, dst,
			 one_in(g, 4) ? 0 : (s32)any_constant(g));
	}
}

/* A short range at the edge of a type, which real values then cover. */
void gen_narrow(struct generator *g)
{
	const u8 dst = take(g), base = take(g);

	make_bounded(g, dst, pick(g, 1, 2, 3, 7, 8, 15, 63, 255));
	if (one_in(g, 3))
		return;
	emit_constant(g, base, any_constant(g));
	emit_alu_reg(g, 64, pick(g, ALU_ADD, ALU_ADD, ALU_SUB, ALU_XOR), dst, base);
}

void tally(struct generator *g, u8 src)
{
	const s32 offset = g->body->areas[0].begin;
	const u16 numbers = g->body->scope.numbers;
	u8 sum;

	g->body->scope.numbers &= ~BIT(src);
	sum = take(g);
	emit_load(g, 8, sum, REG_FP, offset);
	mix_into(g, sum, src);
	emit_store(g, 8, REG_FP, offset, sum);
	g->body->scope.numbers = numbers;
}

void gen_tally(struct generator *g)
{
	tally(g, any_number(g));
}
