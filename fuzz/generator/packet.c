/* Statements that prove parts of the packet to be there, and that use the context. */
#include <linux/bpf.h>
#include <linux/filter.h>

#include "fuzz/generator/generator.h"

bool load_edge(struct generator *g, u8 dst, enum field_kind edge)
{
	const struct program_type *type = program_type(g->type);
	const struct body *body = g->body;

	if (!has_context(g) && edge != FIELD_DATA_META) {
		if (edge == FIELD_DATA) {
			fetch_into(g, dst, body->context);
			return true;
		}
		fetch_into(g, dst, body->length);
		emit_alu_reg(
			g, 64, ALU_ADD, dst,
			fetch(g, body->context, body->context.offset ? take_for_pointer(g) : 0));
		return true;
	}
	for (u32 i = 0; i < type->field_count; i++)
		if (type->fields[i].kind == edge) {
			emit_load(g, 4, dst, fetch(g, body->context, dst), type->fields[i].offset);
			return true;
		}
	return false;
}

/* Goes to @beyond if @reg + @bytes is past @end. It changes @reg. */
static void jump_if_past(struct generator *g, u8 reg, u32 bytes, u8 end, u32 beyond)
{
	const bool is_last_byte = one_in(g, 4);
	const u32 within = new_label(g);

	emit_alu(g, 64, ALU_ADD, reg, (s32)bytes - is_last_byte);
	switch (choose(g, 4)) {
	case 0:
		emit_if_reg(g, 64, end, is_last_byte ? JMP_JLE : JMP_JLT, reg, beyond);
		break;
	case 1:
		emit_if_reg(g, 64, reg, is_last_byte ? JMP_JLT : JMP_JLE, end, within);
		emit_goto(g, beyond);
		emit_label(g, within);
		break;
	default:
		emit_if_reg(g, 64, reg, is_last_byte ? JMP_JGE : JMP_JGT, end, beyond);
	}
}

bool load_length(struct generator *g, u8 dst)
{
	u8 data;

	if (!has_context(g)) {
		fetch_into(g, dst, g->body->length);
		return true;
	}
	if (!load_edge(g, dst, FIELD_DATA_END))
		return false;
	data = take_for_pointer(g);
	load_edge(g, data, FIELD_DATA);
	emit_alu_reg(g, any_width(g), ALU_SUB, dst, data);
	return true;
}

static u32 any_reach(struct generator *g)
{
	return pick(g, 3, 15, 60, 60, 255, 1500);
}

/* As classic BPF does it: offsets are compared with the length, as numbers. */
static void check_by_length(struct generator *g, u8 base, u8 end, u32 bytes, u32 too_short)
{
	u8 index;

	load_length(g, end);
	if (!one_in(g, 3)) {
		emit_if(g, any_width(g), end, JMP_JLT, (s32)bytes, too_short);
		return;
	}
	index = take(g);
	make_bounded(g, index, any_reach(g));
	emit_alu_reg(g, 64, ALU_ADD, base, index);
	jump_if_past(g, index, bytes, end, too_short);
}

static void check_by_pointer(struct generator *g, u8 base, u8 end, u32 bytes, u32 too_short)
{
	const u8 probe = take_for_pointer(g);

	if (one_in(g, 2)) {
		make_bounded(g, probe, any_reach(g));
		emit_alu_reg(g, 64, ALU_ADD, base, probe);
	}
	load_edge(g, end, FIELD_DATA_END);
	emit_move(g, probe, base);
	jump_if_past(g, probe, bytes, end, too_short);
}

/* Checks what is left after an offset, and may then make the pointer afresh. */
static void check_by_rest(struct generator *g, u8 base, u8 end, u32 bytes, u32 too_short)
{
	const u8 index = take(g);

	make_bounded(g, index, any_reach(g));
	emit_alu_reg(g, 64, ALU_ADD, base, index);
	load_edge(g, end, FIELD_DATA_END);
	emit_alu_reg(g, 64, ALU_SUB, end, base);
	emit_if(g, 64, end, JMP_JSLT, (s32)bytes, too_short);
	if (one_in(g, 2)) {
		load_edge(g, base, FIELD_DATA);
		emit_alu_reg(g, 64, ALU_ADD, base, index);
	}
}

/* The check's outcome waits in a register, and the paths meet before it is used. */
static void check_by_flag(struct generator *g, u8 base, u8 end, u32 bytes, u32 too_short)
{
	const u8 flag = take(g), probe = take_for_pointer(g);
	const u32 decided = new_label(g);

	load_edge(g, end, FIELD_DATA_END);
	emit_move(g, probe, base);
	emit_constant(g, flag, 0);
	jump_if_past(g, probe, bytes, end, decided);
	emit_constant(g, flag, 1);
	emit_label(g, decided);
	emit_if(g, any_width(g), flag, JMP_JEQ, 0, too_short);
}

/* The last bytes of the packet. */
static void check_from_end(struct generator *g, u8 base, u8 start, u32 bytes, u32 too_short)
{
	emit_move(g, start, base);
	load_edge(g, base, FIELD_DATA_END);
	emit_alu(g, 64, ALU_ADD, base, -(s32)bytes);
	emit_if_reg(g, 64, base, JMP_JLT, start, too_short);
}

static void check_metadata(struct generator *g, u8 base, u8 end, u32 bytes, u32 too_short)
{
	const u8 probe = take_for_pointer(g);

	emit_move(g, end, base);
	load_edge(g, base, FIELD_DATA_META);
	emit_move(g, probe, base);
	jump_if_past(g, probe, bytes, end, too_short);
}

static void add_packet_area(struct generator *g, struct home home, u32 bytes)
{
	add_area(g, (struct area){ home, 0, (s32)bytes, program_type(g->type)->writes_packet,
				   g->epoch });
}

void check_packet(struct generator *g, u32 too_short)
{
	const u32 way = choose(g, 16), header = pick(g, 0, 0, 8, 13, 33, 53);
	const u32 bytes = header + 1 + choose(g, 8);
	const u8 base = take_for_pointer(g), end = take_for_pointer(g);

	if (!load_edge(g, base, FIELD_DATA))
		return;
	if (g->has_metadata && too_short != g->body->fail_label && way % 2)
		check_metadata(g, base, end, bytes, too_short);
	else if (way == 14)
		check_from_end(g, base, end, bytes, too_short);
	else if (way == 13)
		check_by_flag(g, base, end, bytes, too_short);
	else if (way == 12)
		check_by_rest(g, base, end, bytes, too_short);
	else if (way < (has_context(g) ? 3 : 9))
		check_by_length(g, base, end, bytes, too_short);
	else
		check_by_pointer(g, base, end, bytes, too_short);
	add_packet_area(g, keep(g, base), bytes);
}

void gen_packet_check(struct generator *g)
{
	const u32 end = new_label(g);

	check_packet(g, one_in(g, 5) ? fail_label(g, end) : end);
	settle(g);
	if (one_in(g, 3))
		gen_store(g);
	else
		gen_load(g);
	block(g, end);
	emit_label(g, end);
}

/* A cursor that steps through the packet, as over options. */
void gen_packet_walk(struct generator *g)
{
	const u32 bytes = 1 + choose(g, 8), head = new_label(g), done = new_label(g);
	u8 probe = take_for_pointer(g), end;
	struct home cursor;

	if (!load_edge(g, probe, FIELD_DATA))
		return;
	cursor = keep(g, probe);
	g->body->scope.pins_packet = true;
	settle(g);
	emit_label(g, head);
	probe = take_for_pointer(g);
	end = take_for_pointer(g);
	load_edge(g, end, FIELD_DATA_END);
	fetch_into(g, probe, cursor);
	jump_if_past(g, probe, bytes, end, done);
	add_packet_area(g, cursor, bytes);
	block(g, done);
	probe = fetch(g, cursor, take_for_pointer(g));
	if (one_in(g, 2)) {
		end = take(g);
		make_bounded(g, end, any_reach(g));
		emit_alu_reg(g, 64, ALU_ADD, probe, end);
	}
	emit_alu(g, 64, ALU_ADD, probe, 1 + (s32)up_to(g, 15));
	put_back(g, cursor, probe);
	settle(g);
	emit_goto(g, head);
	emit_label(g, done);
}

void gen_context(struct generator *g)
{
	const struct program_type *type = program_type(g->type);
	const struct context_field *field;
	const u8 reg = take(g);
	u32 bytes, offset;
	u8 context;

	if (!has_context(g)) {
		fetch_into(g, reg, g->body->length);
		return;
	}
	do
		field = &type->fields[choose(g, type->field_count)];
	while (field->holds != VALUE_NUMBER && !dares(g, DARE_LEAK));
	bytes = one_in(g, 4) ? 1 << choose(g, 3) : 8;
	bytes = MIN(bytes, field->size == 8 ? 8U : MIN(field->size, 4U));
	offset = field->offset + bytes * choose(g, field->size / bytes);
	context = fetch(g, g->body->context, take_for_pointer(g));
	if ((field->kind == FIELD_WRITABLE || dares(g, DARE_ACCESS)) &&
	    g->features & USES_EFFECTS && (bytes >= field->size || field->size > 8) && one_in(g, 2))
		emit_store(g, bytes, context, (s32)offset, reg);
	else
		emit_load(g, bytes, reg, context, (s32)offset);
}

/* It wants the context in r6, and clobbers what a call does. */
void gen_legacy_load(struct generator *g)
{
	const struct body *body = g->body;
	const bool is_in_place = body->context.reg == 6 && !body->context.offset;
	struct insn insn = { .code = CLASS_LD | size_code(1 << choose(g, 3)) };

	if (!program_type(g->type)->has_legacy_loads ||
	    !(is_in_place || body->scope.numbers & BIT(6)) ||
	    (body->scope.must_release && !dares(g, DARE_RULE)))
		return;
	if (!is_in_place)
		spoil(g, BIT(6));
	fetch_into(g, 6, body->context);
	insn.imm = pick(g, 0, 0, 0, 0, 0, SKF_NET_OFF, SKF_LL_OFF, -8);
	insn.imm += choose(g, 40);
	insn.code |= pick(g, MODE_ABS, MODE_IND);
	if (insn_mode(insn) == MODE_IND) {
		insn.src = take(g);
		if (!one_in(g, 8))
			make_bounded(g, insn.src, any_reach(g));
	}
	emit(g, insn);
	spoil(g, CALL_CLOBBERS & ~BIT(0));
}
