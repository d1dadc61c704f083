/* Statements that branch and loop. */
#include <stdlib.h>

#include "fuzz/generator/generator.h"

enum {
	SHORT_BRANCH_INSNS = 128 / 3, /* about what an x86-64 short branch spans */
	BIT_TEST_INSNS = 1 << 13,     /* what an ARM64 branch on one bit does */
};

void gen_if(struct generator *g)
{
	const u32 otherwise = new_label(g), end = new_label(g);

	do
		jump_sometimes(g, otherwise);
	while (one_in(g, 4));
	block(g, end);
	if (one_in(g, 2)) {
		emit_goto(g, end);
		emit_label(g, otherwise);
		block(g, end);
	} else {
		emit_label(g, otherwise);
	}
	emit_label(g, end);
}

/* A branch round one instruction, which the compiler may turn into a select. */
void gen_select(struct generator *g)
{
	const u32 skip = new_label(g);

	jump_sometimes(g, skip);
	if (one_in(g, 2))
		gen_constant(g);
	else
		gen_arithmetic(g);
	emit_label(g, skip);
}

/* A chain of tests on one value, as in a list of ports. */
void gen_switch(struct generator *g)
{
	const u32 first = new_label(g), second = new_label(g), end = new_label(g);
	const u32 bits = any_width(g), count = pick(g, 2, 3, 5, 11, 12, 13, 30, 64, 65, 200);
	const u32 odd_one = up_to(g, count - 1);
	const bool has_ranges = count < 64 && one_in(g, 3);
	const u8 reg = any_number(g);

	if (one_in(g, 2))
		emit_alu(g, bits, ALU_AND, reg, pick(g, 7, 63, 255, 0xffff));
	for (u32 i = 0; i < count; i++) {
		const u32 label = i == odd_one ? second : first;

		if (has_ranges && one_in(g, 3))
			jump_on_range(g, bits, reg, label);
		else
			emit_if(g, bits, reg, JMP_JEQ, (s32)any_constant(g), label);
	}
	emit_goto(g, end);
	emit_label(g, first);
	block(g, end);
	emit_label(g, second);
	block(g, end);
	emit_label(g, end);
}

void gen_leave(struct generator *g)
{
	const u32 label = g->body->scope.break_label, stay = new_label(g);

	if (label && !one_in(g, 4)) {
		jump_sometimes(g, label);
		return;
	}
	/* Many tests always go one way, and the rest of the function should still run. */
	emit_if(g, 64, any_number(g), JMP_JSET, 7, stay);
	emit_if(g, 64, any_number(g), JMP_JEQ, 0, stay);
	jump_sometimes(g, fail_label(g, stay));
	emit_label(g, stay);
}

/* Steps the counter, and goes back to @head unless that takes it out of 0 to its max. */
static void count_round(struct generator *g, struct counter counter, s32 step, u32 head)
{
	const u8 reg = fetch(g, counter.home, take(g));
	const u32 bits = any_width(g), test_bits = bits == 32 && step < 0 ? 32 : any_width(g);
	const s32 max = (s32)counter.max;

	emit_alu(g, bits, ALU_ADD, reg, step);
	put_back(g, counter.home, reg);
	if (step < 0 && one_in(g, 2))
		emit_if(g, test_bits, reg, step == -1 ? JMP_JNE : JMP_JSGT, -1, head);
	else if (step < 0)
		emit_if(g, test_bits, reg, JMP_JSGE, 0, head);
	else if (step == 1 && one_in(g, 3))
		emit_if(g, test_bits, reg, JMP_JNE, max + 1, head);
	else if (one_in(g, 2))
		emit_if(g, test_bits, reg, pick(g, JMP_JLT, JMP_JSLT), max + 1, head);
	else
		emit_if(g, test_bits, reg, pick(g, JMP_JLE, JMP_JSLE), max, head);
}

/* Either nothing in the loop moves the packet, or nothing uses an earlier area on it. */
static void prepare_loop(struct generator *g)
{
	if (g->features & USES_HELPERS && !g->body->scope.pins_packet && one_in(g, 3))
		g->epoch++;
	else
		g->body->scope.pins_packet = true;
}

/* A second way into a loop makes it irreducible. */
static void loop_body(struct generator *g, u32 head, u32 end)
{
	const u32 middle = one_in(g, 5) ? new_label(g) : 0;

	prepare_loop(g);
	settle(g);
	if (middle)
		jump_sometimes(g, middle);
	emit_label(g, head);
	block(g, end);
	if (middle) {
		emit_label(g, middle);
		block(g, end);
	}
}

void gen_counted_loop(struct generator *g)
{
	const u32 head = new_label(g), end = new_label(g);
	const s32 step = pick(g, 1, 1, 1, -1, -1, 2, 3, -4);
	struct counter counter = { .max = pick(g, 0, 1, 2, 3, 6, 7, 14, 39) + abs(step) };
	const u8 reg = take(g);

	if (one_in(g, 6))
		make_bounded(g, reg, counter.max);
	else
		emit_constant(g, reg, step < 0 ? counter.max : 0);
	counter.home = keep(g, reg);
	g->body->counters[g->body->scope.counter_count++] = counter;
	loop_body(g, head, end);
	count_round(g, counter, step, head);
	emit_label(g, end);
}

/* Nothing but the data, or the fuel, ends this one. */
void gen_open_loop(struct generator *g)
{
	const u32 head = new_label(g), end = new_label(g), bits = any_width(g);
	u8 reg;

	loop_body(g, head, end);
	switch (choose(g, 4)) {
	case 0:
		emit_jump(g, (struct insn){ .code = CLASS_JMP | JMP_MAY_GOTO }, end);
		emit_goto(g, head);
		break;
	case 1:
		jump_sometimes(g, head);
		break;
	default:
		reg = any_number(g);
		emit_alu(g, bits, ALU_RSH, reg, pick(g, 3, 8, 16));
		emit_if(g, 64, reg, JMP_JNE, 0, head);
	}
	emit_label(g, end);
}

/* Instructions that no pass can remove, in either width so that their bytes add up to any size. */
static void pad(struct generator *g, u32 count)
{
	const u8 first = take(g), second = take(g), regs[] = { first, second };
	const u32 wide = choose(g, 16);

	g->padding += count;
	for (u32 i = 0; i < count; i++)
		emit_alu_reg(g, i < wide ? 64 : 32, i % 2 ? ALU_XOR : ALU_ADD, regs[i % 2],
			     regs[!(i % 2)]);
}

/* A branch over about as much code as one of its encodings can span. */
void gen_long_jump(struct generator *g)
{
	const bool is_far = g->padding < BIT_TEST_INSNS / 2 && one_in(g, 256);
	const u32 count = (is_far ? BIT_TEST_INSNS : SHORT_BRANCH_INSNS) - 12 + choose(g, 32);
	const u32 label = new_label(g);
	const u8 reg = take(g);

	if (g->features & USES_LOOPS && one_in(g, 2)) {
		emit_label(g, label);
		pad(g, count);
		emit_alu(g, 64, ALU_RSH, reg, 13);
		emit_if(g, 64, reg, JMP_JSET, 1, label);
	} else {
		emit_if(g, 64, reg, JMP_JSET, 1 << choose(g, 8), label);
		pad(g, count);
		emit_label(g, label);
	}
}

void gen_jump_table(struct generator *g)
{
	const u32 table = new_label(g), end = new_label(g), count = pick(g, 1, 2, 3, 8, 20);
	const u32 targets[] = { end, end + 1, end + 2 };
	const u8 index = take(g), address = take_for_pointer(g);

	g->labels += 2;
	emit_text(g, ".section .jumptables\nL%u:", table);
	for (u32 i = 0; i < count; i++)
		emit_text(g, ".quad L%u", targets[choose(g, ARRAY_SIZE(targets))]);
	fputs(section_of(g, g->body->function), g->body->out);
	make_bounded(g, index, count - !dares(g, DARE_OVERREACH));
	emit_alu(g, 64, ALU_LSH, index, 3);
	emit_text(g, "r%d = L%u ll", address, table);
	emit_alu_reg(g, 64, ALU_ADD, address, index);
	emit_load(g, 8, address, address, 0);
	emit_text(g, "gotox r%d", address);
	for (u32 i = 1; i < ARRAY_SIZE(targets); i++) {
		emit_label(g, targets[i]);
		block(g, end);
	}
	emit_label(g, end);
}
