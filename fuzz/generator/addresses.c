/* Addresses as numbers. One such statement makes up all the addresses of its program. */
#include "fuzz/generator/generator.h"

static void make_address(struct generator *g, u8 dst)
{
	switch (choose(g, 6)) {
	case 0:
		fetch_into(g, dst, g->body->context);
		break;
	case 1:
		emit_map(g, dst, any_map(g, ~0ULL));
		break;
	default:
		make_pointer(g, dst, any_area(g, 1, false), 1);
	}
}

/* Leaves a number in @reg that depends on all of the address that was there. */
static void scramble(struct generator *g, u8 reg)
{
	emit_alu(g, 64, ALU_MUL, reg, 0x2545f491);
	emit_alu(g, 64, ALU_MOD, reg, 1000003);
}

static void compare(struct generator *g, u8 address)
{
	const u8 other = take_for_pointer(g), result = any_number(g);
	const u32 bits = any_width(g), skip = new_label(g);
	const enum jmp_op op = any_comparison(g);

	make_address(g, other);
	if (one_in(g, 3))
		emit_if(g, bits, address, op, 0, skip);
	else
		emit_if_reg(g, bits, address, op, other, skip);
	emit_alu(g, 64, ALU_ADD, result, 1);
	emit_label(g, skip);
}

/* Among the stack's numbers it may later be part of a key, a value or a helper's buffer. */
static void store(struct generator *g, u8 address)
{
	const u32 bytes = 1 << choose(g, 4);
	const struct area *area = any_area(g, bytes, true);
	const u8 to = take_for_pointer(g);

	make_pointer(g, to, area, bytes);
	emit_store(g, bytes, to, 0, address);
}

/* The block may move the packet, end a reservation's use or sleep before the address is read. */
static void keep_for_later(struct generator *g, u8 address)
{
	const s16 slot = new_slot(g);
	const u32 bytes = 1 << choose(g, 4);
	u8 reg;

	emit_store(g, 8, REG_FP, slot, address);
	if (one_in(g, 4))
		emit_store_constant(g, 1, REG_FP, slot + (s32)choose(g, 8), 7);
	block(g, 0);
	settle(g);
	reg = take(g);
	emit_load(g, bytes, reg, REG_FP, slot + (s32)choose(g, 9 - bytes));
	scramble(g, reg);
	tally(g, reg);
}

void gen_address(struct generator *g)
{
	const u8 address = take_for_pointer(g);
	const u32 met = new_label(g);

	make_address(g, address);
	if (one_in(g, 4)) {
		jump_sometimes(g, met);
		emit_constant(g, address, any_constant(g));
		emit_label(g, met);
	}
	switch (choose(g, 4)) {
	case 0:
		compare(g, address);
		break;
	case 1:
		store(g, address);
		break;
	case 2:
		keep_for_later(g, address);
		break;
	default:
		scramble(g, address);
		tally(g, address);
	}
}
