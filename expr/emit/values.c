/* Values to eBPF. Only right operands recurse, and each of those takes a slot of the stack. */
#include "expr/emit/emit.h"
#include "expr/emit/window.h"

#define SAVED_UNKNOWN UINT32_MAX

static s16 saved_slot(const struct compiler *c, u32 index)
{
	return (s16)(c->saved_slots + 8 * (s32)index);
}

static bool is_always_known(const struct value *saved)
{
	const struct value *value = saved->left;

	return saved->op || (value->kind == VALUE_CHOICE && value->left->kind == VALUE_CONSTANT &&
			     value->right->kind == VALUE_CONSTANT);
}

void emit_saved(struct compiler *c, u32 if_unknown)
{
	c->word_size = 0;
	c->saved_slots = emit_stack(c, 8 * c->saved.count);
	c->saved_are_known = if_unknown;
	for (u32 i = 0; i < c->saved.count; i++) {
		const u32 unknown = writer_label(&c->w), done = writer_label(&c->w);

		emit_value(c, c->saved.at[i]->left, if_unknown ?: unknown);
		put_goto(&c->w, done);
		writer_place(&c->w, unknown);
		put_imm(&c->w, ALU_MOV, R_VALUE, c->saved.at[i]->op ?: SAVED_UNKNOWN);
		writer_place(&c->w, done);
		put_store(&c->w, sizeof(u64), REG_FP, saved_slot(c, i), R_VALUE);
	}
}

static void emit_choice(struct compiler *c, const struct value *value, u32 if_unknown)
{
	const u32 yes = writer_label(&c->w), no = writer_label(&c->w), done = writer_label(&c->w);

	emit_test(c, value->test, true, yes, no);
	writer_place(&c->w, yes);
	emit_value(c, value->left, if_unknown);
	put_goto(&c->w, done);
	writer_place(&c->w, no);
	emit_value(c, value->right, if_unknown);
	writer_place(&c->w, done);
}

/* Any base is in R_VALUE. */
static void emit_classic(struct compiler *c, const struct value *value, u32 if_unknown)
{
	const struct classic_frame frame = {
		.scratch = emit_stack(c, CLASSIC_SCRATCH_BYTES),
		.base = (s16)(value->left ? emit_stack(c, sizeof(u64)) : 0),
		.on_return = writer_label(&c->w),
		.on_zero = writer_label(&c->w),
		.on_abort = if_unknown,
	};
	const char *problem;

	if (frame.base)
		put_store(&c->w, sizeof(u64), REG_FP, frame.base, R_VALUE);
	problem = classic_translate(&c->w, *value->program, frame);
	if (problem)
		compiler_fail(c, "libpcap's %s", problem);
	writer_place(&c->w, frame.on_zero);
	put_imm(&c->w, ALU_MOV, R_VALUE, 0);
	writer_place(&c->w, frame.on_return);
	c->reads.are_scattered = true;
}

void emit_second_value(struct compiler *c, const struct value *value, u32 if_unknown)
{
	const s16 slot = emit_stack(c, sizeof(u64));

	put_store(&c->w, sizeof(u64), REG_FP, slot, R_VALUE);
	emit_value(c, value, if_unknown);
	put_reg(&c->w, ALU_MOV, R_INDEX, R_VALUE);
	put_load(&c->w, sizeof(u64), R_VALUE, REG_FP, slot);
	c->stack_bytes -= sizeof(u64);
}

static void emit_alu(struct compiler *c, const struct value *value, u32 if_unknown)
{
	if (value->right->kind == VALUE_CONSTANT) {
		put_classic_alu_imm(&c->w, value->op, value->right->number, if_unknown);
		return;
	}
	emit_second_value(c, value->right, if_unknown);
	put_classic_alu(&c->w, value->op, if_unknown);
}

static bool starts_from_left(const struct value *value)
{
	return value->left && value->kind != VALUE_CHOICE && value->kind != VALUE_SAVED;
}

/* If it starts from its left, that is in R_VALUE. */
static void emit_step(struct compiler *c, const struct value *value, u32 if_unknown)
{
	switch ((enum value_form)value->kind) {
	case VALUE_CONSTANT:
		put_imm(&c->w, ALU_MOV, R_VALUE, value->number);
		break;
	case VALUE_WIRE_LENGTH:
		put_reg(&c->w, ALU_MOV, R_VALUE, R_WIRE);
		break;
	case VALUE_LOAD:
		reads_note(&c->reads, value);
		put_packet_load(&c->w, R_VALUE, value->left ? R_VALUE : NO_INDEX, value->number,
				value->bytes, if_unknown);
		break;
	case VALUE_ALU:
		emit_alu(c, value, if_unknown);
		break;
	case VALUE_CHOICE:
		emit_choice(c, value, if_unknown);
		break;
	case VALUE_CLASSIC:
		emit_classic(c, value, if_unknown);
		break;
	case VALUE_SAVED:
		put_load(&c->w, sizeof(u64), R_VALUE, REG_FP, saved_slot(c, value->number));
		if (!c->saved_are_known && !is_always_known(value))
			put_if_imm(&c->w, R_VALUE, JMP_JEQ, SAVED_UNKNOWN, if_unknown);
		break;
	case VALUE_LAYER:
		emit_layer_part(c, value->number, if_unknown);
		break;
	}
}

void emit_value(struct compiler *c, const struct value *value, u32 if_unknown)
{
	const u32 stack_bytes = c->stack_bytes, outer_steps = c->steps.count;

	for (; starts_from_left(value); value = value->left)
		vec_push(&c->arena, &c->steps, value);
	for (;; value = vec_pop(&c->steps)) {
		emit_step(c, value, if_unknown);
		c->stack_bytes = stack_bytes;
		if (c->steps.count == outer_steps)
			break;
	}
	if (c->w.items.count > 2 * CONFIG_MAX_INSNS)
		compiler_limit(c, "it needs more than %d instructions", CONFIG_MAX_INSNS);
}

void put_range(struct writer *w, struct range range, u32 outside)
{
	if (range.mask != UINT32_MAX)
		put_imm(w, ALU_AND, R_VALUE, range.mask);
	if (range.low > range.high) {
		put_goto(w, outside);
	} else if (range.low == range.high) {
		put_if_imm(w, R_VALUE, JMP_JNE, range.low, outside);
	} else if (range.high == UINT32_MAX) {
		put_if_imm(w, R_VALUE, range.low == 1 ? JMP_JEQ : JMP_JLT,
			   range.low == 1 ? 0 : range.low, outside);
	} else {
		if (range.low)
			put_imm(w, ALU_SUB, R_VALUE, range.low);
		put_if_imm(w, R_VALUE, JMP_JGT, range.high - range.low, outside);
	}
}
