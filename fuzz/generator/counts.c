/* Additions to memory, as programs count packets: some plain, and some that only look so. */
#include "fuzz/generator/generator.h"

struct word {
	u8 base;
	s32 offset;
	u32 bytes;
};

static void add_amount(struct generator *g, u8 sum)
{
	const u32 bits = one_in(g, 8) ? 32 : 64;

	if (one_in(g, 2))
		emit_alu(g, bits, ALU_ADD, sum, pick(g, 1, 1, 1, 2, 4, 64, -1, INT32_MAX));
	else
		emit_alu_reg(g, bits, ALU_ADD, sum, any_number(g));
}

/* Flags below a count stay as they are, unless the two have a bit in common. */
static void test_low_bits(struct generator *g, u8 value, u32 label)
{
	emit_if(g, any_width(g), value, JMP_JSET, pick(g, 1, 2, 3, 4, 63, 64), label);
}

static void count_in_steps(struct generator *g, struct word word)
{
	const u32 end = new_label(g);
	const u8 sum = take(g);

	emit_load(g, word.bytes, sum, word.base, word.offset);
	if (one_in(g, 3))
		test_low_bits(g, sum, end);
	if (one_in(g, 8))
		emit_store(g, word.bytes, word.base, word.offset, any_number(g));
	add_amount(g, sum);
	emit_store(g, word.bytes, word.base, word.offset, sum);
	if (one_in(g, 8)) {
		add_amount(g, sum);
		emit_store(g, word.bytes, word.base, word.offset, sum);
	}
	emit_label(g, end);
	if (!one_in(g, 8))
		emit_constant(g, sum, 0);
}

void count_in(struct generator *g, const struct area *area)
{
	const u32 size = (u32)(area->end - area->begin), bytes = size < 8 || one_in(g, 4) ? 4 : 8;
	struct word word = { .bytes = bytes };

	if (!area->is_writable || size < bytes)
		return;
	word.offset = area->begin + (s32)up_to(g, size - bytes);
	if (!one_in(g, 8))
		word.offset -= (word.offset - area->begin) % (s32)bytes;
	word.base = fetch(g, area->home, take_for_pointer(g));
	if (one_in(g, 6) && size > 2 * bytes) {
		const u8 pointer = take_for_pointer(g);

		make_pointer(g, pointer, area, bytes);
		word = (struct word){ pointer, 0, bytes };
	}
	count_in_steps(g, word);
}

void gen_count(struct generator *g)
{
	const u8 reg = take_for_pointer(g);

	g->uses_globals = true;
	emit_text(g, "r%d = variables ll", reg);
	add_area(g, (struct area){ keep(g, reg), 0, GLOBAL_BYTES, true, 0 });
	settle(g);
	count_in(g, &g->body->areas[g->body->scope.area_count - 1]);
}
