/* Tight loops over an array, such as checksums, which the compiler unrolls and vectorises. */
#include "fuzz/generator/generator.h"

struct array_loop {
	u8 cursor, limit, total, element;
	u32 bytes;
	bool writes;
	u32 head, end;
};

/* One round's work on the element at @base + @offset. @base may be the element's register. */
static void use_element(struct generator *g, const struct array_loop *loop, u8 base, s32 offset)
{
	const u32 bits = any_width(g);

	if (loop->writes && one_in(g, 4))
		emit_store(g, loop->bytes, base, offset, loop->total);
	emit_load(g, loop->bytes, loop->element, base, offset);
	if (loop->bytes > 1 && one_in(g, 6))
		emit(g,
		     (struct insn){ CLASS_ALU64 | ALU_END, loop->element, 0, 0, 8 * loop->bytes });
	if (one_in(g, 4))
		emit_if(g, bits, loop->element, JMP_JEQ, pick(g, 0, 1, 3, 0xff), loop->end);
	if (one_in(g, 6))
		emit_alu(g, bits, ALU_MUL, loop->total, 31);
	emit_alu_reg(g, bits, pick(g, ALU_ADD, ALU_ADD, ALU_OR, ALU_XOR), loop->total,
		     loop->element);
}

/* An index runs up or down through an area, to a bound that may not be constant. */
static void loop_by_index(struct generator *g, struct array_loop *loop)
{
	const struct area *area = any_area(g, 4 * loop->bytes, loop->writes);
	const u32 last = area->end - area->begin - loop->bytes, bits = any_width(g);
	const s32 step = (s32)loop->bytes * pick(g, 1, 1, 1, -1, 2);
	const u32 least = one_in(g, 8) ? 0 : MIN(last, 3 * loop->bytes);

	make_bounded(g, loop->limit, last - least);
	emit_alu(g, 64, ALU_ADD, loop->limit, (s32)least);
	if (step < 0)
		emit_move(g, loop->cursor, loop->limit);
	else
		emit_constant(g, loop->cursor, 0);
	emit_label(g, loop->head);
	fetch_into(g, loop->element, area->home);
	emit_alu_reg(g, 64, ALU_ADD, loop->element, loop->cursor);
	use_element(g, loop, loop->element, area->begin);
	emit_alu(g, bits, ALU_ADD, loop->cursor, step);
	if (step < 0)
		emit_if(g, bits, loop->cursor, pick(g, JMP_JSGE, JMP_JSGT), 0, loop->head);
	else if (one_in(g, 2))
		emit_if(g, bits, loop->cursor, pick(g, JMP_JLE, JMP_JSLT), (s32)last, loop->head);
	else
		emit_if_reg(g, bits, loop->cursor, pick(g, JMP_JLT, JMP_JLE, JMP_JSLT), loop->limit,
			    loop->head);
}

/* A pointer runs through the whole packet, from either end. */
static void loop_by_cursor(struct generator *g, struct array_loop *loop)
{
	const bool descends = one_in(g, 4);
	const s32 bytes = (s32)loop->bytes;

	spoil(g, BIT(loop->cursor) | BIT(loop->limit));
	if (!load_edge(g, loop->cursor, descends ? FIELD_DATA_END : FIELD_DATA))
		return;
	load_edge(g, loop->limit, descends ? FIELD_DATA : FIELD_DATA_END);
	loop->writes &= program_type(g->type)->writes_packet;
	emit_alu(g, 64, ALU_ADD, loop->cursor, descends ? -bytes : bytes + pick(g, 0, 1, 14));
	emit_if_reg(g, 64, loop->cursor, descends ? JMP_JLT : JMP_JGT, loop->limit, loop->end);
	emit_label(g, loop->head);
	use_element(g, loop, loop->cursor, descends ? 0 : -bytes);
	emit_alu(g, 64, ALU_ADD, loop->cursor, descends ? -bytes : bytes);
	emit_if_reg(g, 64, loop->cursor, descends ? JMP_JGE : JMP_JLE, loop->limit, loop->head);
}

void gen_total(struct generator *g)
{
	struct array_loop loop = { .bytes = pick(g, 1, 2, 2, 4, 8) };

	loop.writes = g->features & USES_EFFECTS && one_in(g, 2);
	loop.cursor = take(g);
	loop.limit = take(g);
	loop.total = take(g);
	loop.element = take(g);
	loop.head = new_label(g);
	loop.end = new_label(g);
	if (one_in(g, 2))
		loop_by_cursor(g, &loop);
	else
		loop_by_index(g, &loop);
	emit_label(g, loop.end);
}
