/*
 * Statements about what the verifier knows beyond ranges: that numbers are copies
 * or sums of one another, near the packet's length, or moved in step by a loop.
 */
#include "fuzz/generator/generator.h"

enum { RELATED = 4 };

/* As clang writes the length less 1. Both registers end as numbers. */
static void add_complement(struct generator *g, u8 reg, u8 scratch)
{
	const u32 bits = pick(g, 64, 32);

	if (!has_context(g) || !load_edge(g, reg, FIELD_DATA_END))
		return;
	load_edge(g, scratch, FIELD_DATA);
	emit_alu(g, bits, ALU_XOR, scratch, -1);
	emit_alu_reg(g, bits, ALU_ADD, reg, scratch);
	emit_move(g, scratch, reg);
}

static void start_related(struct generator *g, u8 reg)
{
	const u32 way = choose(g, 4);

	if (way == 0 && load_length(g, reg))
		return;
	if (way != 1)
		make_bounded(g, reg, pick(g, 3, 7, 31, 63));
}

/* As clang extends 32 bits without the instructions for it. */
static void extend_by_shifts(struct generator *g, u8 reg, u8 scratch)
{
	emit_alu(g, 64, ALU_LSH, reg, 32);
	if (reg != scratch && one_in(g, 2)) {
		emit_constant(g, scratch, (u64)pick(g, 1, -1, 4, INT32_MAX) << 32);
		emit_alu_reg(g, 64, ALU_ADD, reg, scratch);
	}
	emit_alu(g, 64, pick(g, ALU_RSH, ALU_ARSH), reg, 32);
}

static void pass_through_stack(struct generator *g, u8 dst, u8 src)
{
	const s32 offset = g->body->areas[0].begin + pick(g, 8, 8, 12, 16);

	emit_store(g, pick(g, 8, 8, 4, 4, 2, 1), REG_FP, offset, src);
	emit_load(g, pick(g, 8, 8, 4, 4, 2, 1), dst, REG_FP, offset);
}

static u32 mostly(struct generator *g, u32 bits)
{
	return one_in(g, 6) ? 96 - bits : bits;
}

/* As clang may write a remainder, or nearly so. */
static void subtract_multiple(struct generator *g, u32 bits, u8 reg, u8 scratch)
{
	const s32 divisor = pick(g, 3, 5, 5, 1000, -7);

	emit_alu_reg(g, mostly(g, bits), ALU_MOV, scratch, reg);
	if (divisor == 1000) {
		emit_alu(g, 64, ALU_MUL, scratch, 0x10624dd3);
		emit_alu(g, 64, ALU_RSH, scratch, 38 - one_in(g, 6));
	} else {
		emit_alu(g, mostly(g, bits), ALU_DIV, scratch, divisor);
	}
	emit_alu(g, mostly(g, bits), ALU_MUL, scratch, divisor + one_in(g, 6));
	if (one_in(g, 6))
		emit_alu(g, bits, ALU_ADD, reg, 1);
	emit_alu_reg(g, mostly(g, bits), ALU_SUB, reg, scratch);
}

/* The same operation on two copies, or nearly so. */
static void compute_twice(struct generator *g, u32 bits, u8 reg, u8 copy)
{
	const enum alu_op op = pick(g, ALU_AND, ALU_AND, ALU_RSH, ALU_MUL, ALU_XOR);
	const s32 constant = pick(g, 3, 14, 30);

	emit_alu_reg(g, mostly(g, bits), ALU_MOV, copy, reg);
	emit_alu(g, mostly(g, bits), op, copy, constant);
	if (one_in(g, 4))
		emit_alu(g, bits, ALU_ADD, reg, 1);
	emit_alu(g, bits, op, reg, constant + one_in(g, 6));
}

static void relate(struct generator *g, u8 a, u8 b, u32 end)
{
	const u32 bits = pick(g, 64, 64, 32);
	const s32 small = pick(g, 1, 1, 2, 4, 7, 14, 20, 63, -1, -4, -14);

	switch (choose(g, 14)) {
	case 0:
	case 1:
		emit_alu_reg(g, bits, ALU_MOV, a, b);
		break;
	case 2:
	case 3:
		emit_alu_reg(g, bits, pick(g, ALU_ADD, ALU_ADD, ALU_SUB), a, b);
		break;
	case 4:
	case 5:
		emit_alu(g, bits, pick(g, ALU_ADD, ALU_ADD, ALU_ADD, ALU_OR, ALU_AND, ALU_RSH), a,
			 small);
		break;
	case 6:
		emit_alu_reg(g, bits, any_alu_op(g), a, b);
		break;
	case 7:
		if (one_in(g, 2))
			extend_by_shifts(g, a, b);
		else
			pass_through_stack(g, a, b);
		break;
	case 8:
		emit_if(g, bits, a, any_comparison(g), small, end);
		break;
	case 9:
		subtract_multiple(g, bits, a, b);
		break;
	case 10:
		compute_twice(g, bits, a, b);
		break;
	default:
		emit_if_reg(g, bits, a, any_comparison(g), b, end);
	}
}

/* Much arithmetic and many tests on a few small numbers, with paths that meet on the way. */
void gen_relations(struct generator *g)
{
	const u32 end = new_label(g);
	u32 next = new_label(g);
	u8 regs[RELATED];

	for (u32 i = 0; i < RELATED; i++) {
		regs[i] = take(g);
		start_related(g, regs[i]);
		refill(g, ALL_REGISTERS);
	}
	if (regs[0] != regs[1] && one_in(g, 6)) {
		add_complement(g, regs[0], regs[1]);
		refill(g, ALL_REGISTERS);
	}
	for (u32 steps = 3 + choose(g, 14); steps; steps--) {
		const u8 a = regs[choose(g, RELATED)], b = regs[choose(g, RELATED)];

		relate(g, a, b, one_in(g, 2) ? next : end);
		if (one_in(g, 5)) {
			emit_label(g, next);
			next = new_label(g);
		}
	}
	emit_label(g, next);
	emit_label(g, end);
}

/* Two numbers with strides of their own, of which the loop tests only one. */
void gen_strides(struct generator *g)
{
	const u32 head = new_label(g), end = new_label(g), bits = pick(g, 64, 64, 32);
	const u8 tested = take(g), follower = take(g), limit = take(g);
	const s32 stride = pick(g, 1, 1, 2, 4, -1, -3);
	const u32 skip = new_label(g);

	start_related(g, limit);
	refill(g, ALL_REGISTERS);
	make_bounded(g, tested, pick(g, 0, 0, 3));
	make_bounded(g, follower, pick(g, 0, 0, 3));
	if (stride < 0)
		emit_alu(g, 64, ALU_ADD, tested, 40);
	/* Linear reasoning relates the two only by what it has met before the loop. */
	if (one_in(g, 2))
		emit_if_reg(g, 64, follower, any_comparison(g), limit, end);
	emit_label(g, head);
	if (one_in(g, 3))
		relate(g, follower, tested, end);
	emit_alu(g, bits, ALU_ADD, tested, stride);
	if (one_in(g, 3))
		jump_sometimes(g, skip);
	emit_alu(g, 64, ALU_ADD, follower, pick(g, 1, 2, 8, -1, -4));
	emit_label(g, skip);
	if (!one_in(g, 3))
		emit_if(g, bits, tested, stride < 0 ? JMP_JSGT : JMP_JLT, 5 + choose(g, 30), head);
	else
		emit_if_reg(g, bits, tested, stride < 0 ? JMP_JSGT : JMP_JLT, limit, head);
	emit_label(g, end);
}
