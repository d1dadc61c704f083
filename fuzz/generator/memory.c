/* Statements that use areas, mostly at their very edges, and that make new ones from old. */
#include "fuzz/generator/generator.h"

struct address {
	u8 base;
	s32 offset;
};

static u32 area_size(const struct area *area)
{
	return area->end - area->begin;
}

void add_area(struct generator *g, struct area area)
{
	g->body->areas[g->body->scope.area_count++] = area;
}

static bool can_use(const struct generator *g, const struct area *area, bool writes)
{
	if (dares(g, DARE_ACCESS))
		return true;
	if (area->epoch && area->epoch != g->epoch)
		return false;
	return !writes || (area->is_writable && g->features & USES_EFFECTS);
}

const struct area *any_area(struct generator *g, u32 bytes, bool writes)
{
	const struct area *areas = g->body->areas;
	const u32 count = g->body->scope.area_count;
	const bool takes_newest =
		!one_in(g, 2) || dares(g, DARE_OVERREACH) || dares(g, DARE_ACCESS);

	for (u32 i = takes_newest ? count - 1 : choose(g, count); i; i--)
		if (area_size(&areas[i]) >= bytes && can_use(g, &areas[i], writes))
			return &areas[i];
	return areas;
}

/* Moves @pointer on by 0 to @max bytes, less the offset that it returns. */
static s32 add_index(struct generator *g, u8 pointer, u32 max)
{
	const u32 shift = one_in(g, 3) ? choose(g, 4) : 0;
	const u8 index = take(g);

	/* Only a guard lets this run, and then some packets pass it. */
	if (g->features & USES_MAPS && one_in(g, 10)) {
		make_bounded(g, index, 2 * (max >> shift) + 3);
		emit_alu(g, 64, ALU_SUB, index, pick(g, 0, 1));
	} else {
		make_bounded(g, index, max >> shift);
	}
	g->body->scope.numbers |= BIT(index);
	if (shift)
		emit_alu(g, 64, ALU_LSH, index, (s32)shift);
	if (one_in(g, 6)) {
		emit_alu_reg(g, 64, ALU_SUB, pointer, index);
		return (s32)max;
	}
	emit_alu_reg(g, 64, ALU_ADD, pointer, index);
	return 0;
}

/* @scratch may be overwritten with a pointer. */
static struct address any_address(struct generator *g, const struct area *area, u32 bytes,
				  u8 scratch)
{
	const u32 slack = area_size(area) - bytes;
	const bool may_vary = area->epoch || g->features & USES_EFFECTS;
	const u32 varying = may_vary && one_in(g, 3) ? up_to(g, slack) : 0;
	struct address address = { .offset = area->begin + (s32)up_to(g, slack - varying) };

	if (dares(g, DARE_OVERREACH))
		address.offset = area->begin + pick(g, -1, (s32)(slack - varying) + 1);
	if (!varying) {
		if (!one_in(g, 3) && !dares(g, DARE_OVERREACH) && bytes)
			address.offset -= (address.offset - area->begin) % (s32)MIN(bytes, 8);
		address.base = fetch(g, area->home, scratch);
		return address;
	}
	address.base = scratch;
	fetch_into(g, scratch, area->home);
	address.offset += add_index(g, scratch, varying);
	return address;
}

/* clang knows that the stack is aligned, and adds to a pointer into it with an OR. */
static void or_low_bits(struct generator *g, u8 pointer, s32 max)
{
	u8 index;

	if (one_in(g, 2)) {
		emit_alu(g, 64, ALU_OR, pointer, max);
		return;
	}
	index = take(g);
	make_bounded(g, index, max);
	emit_alu_reg(g, 64, ALU_OR, pointer, index);
	g->body->scope.numbers |= BIT(index);
}

void make_pointer(struct generator *g, u8 dst, const struct area *area, u32 bytes)
{
	const struct address address = any_address(g, area, MAX(bytes, 1), dst);
	const s32 low_bits = address.base == REG_FP && one_in(g, 4) ? address.offset & 7 : 0;

	emit_move(g, dst, address.base);
	emit_alu(g, 64, ALU_ADD, dst, address.offset - low_bits);
	if (low_bits)
		or_low_bits(g, dst, low_bits);
}

static u32 any_size(struct generator *g, const struct area *area)
{
	u32 bytes = 1 << choose(g, 4);

	while (bytes > area_size(area))
		bytes /= 2;
	return bytes;
}

/* Takes a register for the address, and spoils it only if it was needed. */
static struct address reach(struct generator *g, const struct area *area, u32 bytes)
{
	const u8 scratch = take(g);
	const struct address address = any_address(g, area, bytes, scratch);

	if (address.base == scratch)
		spoil(g, BIT(scratch));
	return address;
}

void load_from(struct generator *g, const struct area *area, u8 dst)
{
	const u32 bytes = any_size(g, area);
	const struct address from = any_address(g, area, bytes, dst);
	const u8 mode = bytes < 8 && one_in(g, 5) ? MODE_MEMSX : MODE_MEM;

	emit(g,
	     (struct insn){ CLASS_LDX | mode | size_code(bytes), dst, from.base, from.offset, 0 });
	if (bytes > 1 && one_in(g, 4))
		emit(g, (struct insn){ CLASS_ALU32 | ALU_END | SOURCE_REG, dst, 0, 0, 8 * bytes });
}

/* A field of two halves, as a compiler reads one that may be unaligned. */
static void load_in_halves(struct generator *g, const struct area *area, u8 dst, u32 half)
{
	const struct address from = any_address(g, area, 2 * half, dst);
	const u32 high_at = pick(g, 0, (s32)half), bits = half == 4 ? 64 : any_width(g);
	const u8 high = take(g);

	emit_load(g, half, high, from.base, from.offset + (s32)high_at);
	emit_load(g, half, dst, from.base, from.offset + (s32)(half - high_at));
	emit_alu(g, bits, ALU_LSH, high, 8 * (s32)half);
	emit_alu_reg(g, bits, ALU_OR, dst, high);
}

void gen_load(struct generator *g)
{
	const u32 half = one_in(g, 8) ? pick(g, 1, 1, 2, 4) : 0;
	const struct area *area = any_area(g, MAX(2 * half, 1), false);
	const u8 dst = take(g);

	if (half)
		load_in_halves(g, area, dst, half);
	else
		load_from(g, area, dst);
}

void gen_store(struct generator *g)
{
	const struct area *area = any_area(g, 1, true);
	const u32 bytes = any_size(g, area);
	const struct address to = reach(g, area, bytes);

	if (one_in(g, 4))
		emit_store_constant(g, bytes, to.base, to.offset, (s32)any_constant(g));
	else
		emit_store(g, bytes, to.base, to.offset, any_number(g));
}

void gen_atomic(struct generator *g)
{
	const u32 bytes = pick(g, 4, 8);
	const struct area *area = any_area(g, bytes, true);
	struct insn insn = { .code = CLASS_STX | MODE_ATOMIC | size_code(bytes) };

	g->body->scope.numbers &= ~BIT(0); /* a compare-and-exchange needs its number */
	if ((area->epoch || area == &g->body->areas[g->body->lent]) && !dares(g, DARE_RULE))
		area = g->body->areas;
	insn.dst = fetch(g, area->home, take_for_pointer(g));
	insn.off = (s16)(ALIGN_UP(area->begin + MAX_FRAME_SIZE, bytes) - MAX_FRAME_SIZE);
	insn.off += (s16)(bytes * up_to(g, MAX((area->end - insn.off) / (s32)bytes, 1) - 1));
	insn.src = any_number(g);
	insn.imm = pick(g, ALU_ADD, ALU_OR, ALU_AND, ALU_XOR, ATOMIC_XCHG, ATOMIC_CMPXCHG);
	insn.imm |= pick(g, 0, ATOMIC_FETCH);
	if (insn.imm == ATOMIC_CMPXCHG && one_in(g, 2))
		emit_load(g, bytes, 0, insn.dst, insn.off);
	emit(g, insn);
}

/* Keeps several numbers alive across a block, so that the register allocator runs short. */
void gen_spill(struct generator *g)
{
	const u32 bytes = pick(g, 8, 8, 4, 2),
		  count = g->body->scope.nesting < 2 ? 1 + choose(g, 8) : 1;
	const s32 top = g->body->scope.next_slot;

	for (u32 i = 0; i < count; i++) {
		const u8 reg = any_number(g);

		emit_store(g, bytes, REG_FP, new_slot(g), reg);
		if (count > 1)
			emit_alu(g, 64, ALU_MUL, reg, 3);
	}
	block(g, 0);
	for (u32 i = 1; i <= count; i++) {
		const u8 reg = any_number(g), sum = any_number(g);

		emit_load(g, one_in(g, 4) ? 1U << choose(g, 4) : bytes, reg, REG_FP, top - 8 * i);
		if (sum != reg)
			mix_into(g, sum, reg);
	}
}

void gen_globals(struct generator *g)
{
	const bool is_constant = one_in(g, 3);
	const s32 offset = 8 * choose(g, 3);
	const u8 reg = take_for_pointer(g);

	g->uses_globals = true;
	emit_text(g, "r%d = %s+%d ll", reg, is_constant ? "constants" : "variables", offset);
	add_area(g, (struct area){ keep(g, reg), -offset, GLOBAL_BYTES - offset, !is_constant, 0 });
	settle(g);
	gen_load(g);
	block(g, 0);
}

/* A pointer that depends on the path, and may be to another region on each. */
void gen_either_pointer(struct generator *g)
{
	const u32 bytes = pick(g, 1, 4, 8, 16), chosen = new_label(g);
	const struct area *first = any_area(g, bytes, false);
	const struct area *second = any_area(g, bytes, false);
	const u8 reg = take_for_pointer(g);

	make_pointer(g, reg, first, bytes);
	jump_sometimes(g, chosen);
	make_pointer(g, reg, second, bytes);
	emit_label(g, chosen);
	add_area(g, (struct area){ keep(g, reg), 0, (s32)bytes,
				   first->is_writable && second->is_writable,
				   MAX(first->epoch, second->epoch) });
	block(g, 0);
}

/* How clang chooses between a pointer and null. */
void gen_masked_pointer(struct generator *g)
{
	const struct area *area = any_area(g, 1, false);
	const u8 pointer = take_for_pointer(g), mask = take_for_pointer(g);
	const u8 dst = one_in(g, 2) ? pointer : mask;
	const u32 null = new_label(g);

	make_pointer(g, pointer, area, 1);
	emit_alu(g, 64, ALU_ARSH, mask, 63);
	emit_alu_reg(g, 64, ALU_AND, dst, pointer + mask - dst);
	emit_if(g, 64, dst, JMP_JEQ, 0, null);
	emit_load(g, 1, any_number(g), dst, 0);
	emit_label(g, null);
}

/* Subtracts or compares two pointers. Only a dare takes them from different areas. */
void gen_pointer_arithmetic(struct generator *g)
{
	const struct area *area = any_area(g, 1, false);
	const u8 a = take_for_pointer(g), b = take_for_pointer(g), result = any_number(g);
	const u32 skip = new_label(g);
	enum jmp_op op;

	make_pointer(g, a, area, 1);
	make_pointer(g, b, dares(g, DARE_LEAK) ? any_area(g, 1, false) : area, 1);
	if (one_in(g, 2)) {
		emit_alu_reg(g, 64, ALU_SUB, a, b);
		mix_into(g, result, a);
		return;
	}
	if (one_in(g, 4)) {
		emit_alu_reg(g, 64, ALU_OR, a, b);
		emit_if(g, 64, a, pick(g, JMP_JEQ, JMP_JNE), 0, skip);
	} else {
		op = any_comparison(g);
		emit_if_reg(g, 64, a, op == JMP_JSET ? JMP_JEQ : op, b, skip);
	}
	emit_alu(g, 64, ALU_ADD, result, 1);
	emit_label(g, skip);
}

void gen_ordered_access(struct generator *g)
{
	const u32 bytes = pick(g, 1, 2, 4, 8);
	const bool stores = one_in(g, 2);
	const u8 pointer = take_for_pointer(g);
	struct insn insn = { .code = CLASS_STX | MODE_ATOMIC | size_code(bytes) };

	make_pointer(g, pointer, any_area(g, bytes, stores), bytes);
	insn.dst = stores ? pointer : any_number(g);
	insn.src = stores ? any_number(g) : pointer;
	insn.imm = stores ? ATOMIC_STORE_RELEASE : ATOMIC_LOAD_ACQUIRE;
	emit(g, insn);
}
