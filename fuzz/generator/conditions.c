/* Conditional jumps, on numbers that often lie right beside what they are compared with. */
#include "fuzz/generator/generator.h"

/* The numbers from low to high, as signed or unsigned ones. It may be empty. */
struct range {
	s32 low, high;
	bool is_signed;
};

/* Half the time @reg becomes nearly @target. It keeps its whole range, so no test is decided. */
static void aim_at(struct generator *g, u8 reg, s32 target)
{
	const u32 skip = new_label(g);

	emit_if(g, 64, reg, JMP_JSET, pick(g, 4, 8, 16), skip);
	emit_alu(g, 64, ALU_AND, reg, 3);
	emit_alu(g, any_width(g), ALU_ADD, reg, (s32)((u32)target - 1));
	emit_label(g, skip);
}

static struct range any_range(struct generator *g)
{
	struct range range = { .low = (s32)any_constant(g) };

	range.high = one_in(g, 4) ? (s32)any_constant(g) :
				    (s32)((u32)range.low + pick(g, 0, 1, 2, 9, 255, 1000, -1));
	range.is_signed = one_in(g, 3);
	return range;
}

/* Goes to @label if @reg is past one end of @range, or if it is not. */
static void test_end(struct generator *g, u32 bits, u8 reg, struct range range, bool is_high,
		     bool if_past, u32 label)
{
	/* By whether they are signed, go up, and take in the bound. */
	static const enum jmp_op ops[2][2][2] = {
		{ { JMP_JLT, JMP_JLE }, { JMP_JGT, JMP_JGE } },
		{ { JMP_JSLT, JMP_JSLE }, { JMP_JSGT, JMP_JSGE } },
	};
	const bool is_signed = range.is_signed != one_in(g, 16), moves_out = one_in(g, 2);
	const u32 bound = is_high ? (u32)range.high + moves_out : (u32)range.low - moves_out;

	emit_if(g, one_in(g, 16) ? any_width(g) : bits, reg,
		ops[is_signed][is_high == if_past][moves_out == if_past], (s32)bound, label);
}

/* Tests both ends in either order, and goes to @label from inside or from outside. */
static void test_range(struct generator *g, u32 bits, u8 reg, struct range range, u32 label)
{
	const bool starts_high = one_in(g, 2), leaves_outside = one_in(g, 2);
	const u32 outside = leaves_outside ? label : new_label(g);

	test_end(g, bits, reg, range, starts_high, true, outside);
	test_end(g, bits, reg, range, !starts_high, leaves_outside, label);
	if (!leaves_outside)
		emit_label(g, outside);
}

void jump_on_range(struct generator *g, u32 bits, u8 reg, u32 label)
{
	test_range(g, bits, reg, any_range(g), label);
}

void jump_sometimes(struct generator *g, u32 label)
{
	const enum jmp_op op = any_comparison(g);
	const u32 bits = any_width(g), way = choose(g, 6);
	const u8 reg = any_number(g);
	struct range range;

	if (way >= 4) {
		emit_if_reg(g, bits, reg, op, any_number(g), label);
		return;
	}
	range = any_range(g);
	if (way % 2)
		aim_at(g, reg, way == 3 && one_in(g, 2) ? range.high : range.low);
	if (way == 3 || (way == 2 && one_in(g, 2)))
		test_range(g, bits, reg, range, label);
	else
		emit_if(g, bits, reg, op, range.low, label);
}
