/* The ARM64 target: its registers, the operands that it takes, frames and moves. */
#include "base/bitset.h"
#include "jit/arm64/arm64.h"

static bool takes_in_place(const struct node *node, u32 arg)
{
	const struct node *value = node->args[arg];
	u32 count;

	if (value->op == OP_FRAME)
		return node_is(node, IR_ADDRESS) && arg == 0 && is_zero(node->args[1]);
	if (value->type != TYPE_VECTOR)
		return a64_scalar_takes(node, arg);
	return arg == 1 && node_is(node, IR_SHIFTS) && is_splat(value, &count);
}

static bool takes_index(const struct node *node, const struct node *base UNUSED, u32 scale)
{
	return !node->imm && (!scale || BIT(scale) == a64_access_bytes(node));
}

static bool takes_shifted(const struct node *node, const struct node *shift)
{
	return shift->op != OP_ROTATE || node_is(node, IR_BITWISE);
}

/* Registers are saved in pairs, an odd one beside the scratch. Returns how many. */
static u32 saved_registers(const struct frame *frame, u8 *saved)
{
	u32 count = 0;

	for_each_bit(reg, frame->saved)
		saved[count++] = (u8)reg;
	if (count % 2)
		saved[count++] = SCRATCH;
	return count;
}

static void emit_prologue(struct emitter *e)
{
	struct code *code = &e->code;
	u8 saved[FIRST_VECTOR_REGISTER];
	const u32 count = saved_registers(&e->frame, saved);
	s64 left = e->frame.size;

	a64(code, A64_BTI_C);
	if (e->frame.has_calls) {
		a64(code, a64_push_pair(FP, LR));
		a64(code, a64_add_imm(A64_ADD_IMM, true, FP, SP, 0));
	}
	for (u32 i = 0; i < count; i += 2)
		a64(code, a64_push_pair(saved[i], saved[i + 1]));
	for (; left > PROBE_INTERVAL; left -= PROBE_INTERVAL) {
		a64(code, a64_add_imm(A64_ADD_IMM, true, SP, SP, -PROBE_INTERVAL));
		a64(code, a64_access(A64_STORE, 8, ZR, SP, 0));
	}
	if (left)
		a64(code, a64_add_imm(A64_ADD_IMM, true, SP, SP, -left));
}

static void emit_epilogue(struct emitter *e)
{
	struct code *code = &e->code;
	u8 saved[FIRST_VECTOR_REGISTER];

	if (e->frame.size)
		a64_add_split(code, true, SP, SP, e->frame.size);
	for (u32 i = saved_registers(&e->frame, saved); i; i -= 2)
		a64(code, a64_pop_pair(saved[i - 2], saved[i - 1]));
	if (e->frame.has_calls)
		a64(code, a64_pop_pair(FP, LR));
	a64(code, A64_RET);
}

static void emit_node(struct emitter *e, const struct node *node)
{
	if (a64_is_done_by_access(node))
		return;
	if (node_is(node, IR_ADDRESS))
		a64_emit_access(e, node);
	else if (uses_vectors(node))
		a64_emit_vector(e, node);
	else
		a64_emit_scalar(e, node);
}

static void emit_jump(struct emitter *e, u32 label)
{
	a64_b(&e->code, label);
}

static void emit_move(struct emitter *e, u8 to, u8 from)
{
	a64(&e->code, is_vector_register(to) ? a64_fixed(A64_V_ORR, to, from, from) :
					       a64_mov(true, to, from));
}

static void emit_floating(struct emitter *e, u8 to, const struct node *value)
{
	u32 lane, instruction;

	if (value->op == OP_FRAME)
		a64_add_split(&e->code, true, to, SP, e->frame.origin + value->imm);
	else if (!is_vector_register(to))
		a64_constant(&e->code, to, (u64)value->imm);
	else if (is_splat(value, &lane) && a64_vector_splat(to, lane, &instruction))
		a64(&e->code, instruction);
	else
		a64_load_pooled(&e->code, to, value->pattern, HALF_BYTES);
}

static u32 register_bytes(u8 reg)
{
	return is_vector_register(reg) ? HALF_BYTES : sizeof(u64);
}

static void emit_spill(struct emitter *e, u32 slot, u8 from)
{
	a64_access_at(&e->code, A64_STORE, register_bytes(from), from, SP, slot);
}

static void emit_reload(struct emitter *e, u8 to, u32 slot)
{
	a64_access_at(&e->code, A64_LOAD, register_bytes(to), to, SP, slot);
}

struct target arm64_target(void)
{
	const u64 callee_saved = BIT(X28 + 1) - BIT(X19);

	return (struct target){
		.vector_bytes = HALF_BYTES,
		.has_vectors = true,
		.allocatable = { (BIT(X16) - 1) | callee_saved,
				 0x3fff00ffULL << FIRST_VECTOR_REGISTER },
		.callee_saved = callee_saved,
		.scratch = { SCRATCH, VECTOR_SCRATCH },
		.constant_registers = { 10, 8 },
		.args = { 0, 1, 2, 3, 4, 5 },
		.result = 0,
		.loop_alignment = 8,
		.has_three_addresses = true,
		.pad_with_nops = a64_nops,
		.pad_with_traps = a64_traps,
		.takes_in_place = takes_in_place,
		.takes_index = takes_index,
		.takes_shifted = takes_shifted,
		.combine = a64_combine,
		.emit_prologue = emit_prologue,
		.emit_epilogue = emit_epilogue,
		.emit_node = emit_node,
		.emit_jump = emit_jump,
		.emit_branch = a64_emit_branch,
		.emit_either = a64_emit_either,
		.emit_move = emit_move,
		.emit_floating = emit_floating,
		.emit_spill = emit_spill,
		.emit_reload = emit_reload,
	};
}
