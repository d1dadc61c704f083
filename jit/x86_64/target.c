/* The x86-64 target: its registers, the operands that it takes, frames and moves. */
#include <string.h>

#include "base/bitset.h"
#include "jit/x86_64/x86_64.h"

enum { VECTOR_BYTES = 2 * HALF_BYTES };

static struct rm pooled(struct emitter *e, const struct node *constant)
{
	u8 bytes[VECTOR_BYTES];

	if (constant->type != TYPE_VECTOR)
		return rm_pool(&e->code, &constant->imm, sizeof(constant->imm));
	memcpy(bytes, constant->pattern, HALF_BYTES);
	memcpy(bytes + HALF_BYTES, constant->pattern, HALF_BYTES);
	return rm_pool(&e->code, bytes, sizeof(bytes));
}

struct rm x86_operand(struct emitter *e, const struct node *node, u32 arg)
{
	return is_const(node->args[arg]) ? pooled(e, node->args[arg]) : rm_register(node->in[arg]);
}

struct rm x86_address(const struct emitter *e, const struct node *access)
{
	const struct node *base = access->args[0];
	struct rm rm = rm_indexed(access->in[0], access->in[1], access->scale, (s32)access->imm);

	_Static_assert((u8)X86_NO_INDEX == (u8)NO_REGISTER, "an absent index has no register");
	if (base->op == OP_FRAME) {
		rm.base = RSP;
		rm.offset += e->frame.origin + (s32)base->imm;
	}
	return rm;
}

static bool takes_in_place(const struct node *node, u32 arg)
{
	const struct node *value = node->args[arg];

	if (value->op == OP_FRAME)
		return node_is(node, IR_ADDRESS) && arg == 0;
	switch (node->op) {
	case OP_STORE:
		return arg == 2 && (node->bytes <= 2 ||
				    (node->bytes <= 8 && is_immediate(value, node->bytes == 8)));
	case OP_SELECT:
		return arg > 0;
	case OP_SUB:
		return arg == 1 || (node->type != TYPE_VECTOR && is_zero(value) &&
				    !node_is(node->args[1], IR_FLOATS));
	case OP_MULHI:
		return arg == 1 && node->type != TYPE_VECTOR;
	default:
		return arg == 1 && !node_is(node, IR_DIVIDES | IR_DOUBLES);
	}
}

static bool takes_index(const struct node *node UNUSED, const struct node *base UNUSED,
			u32 scale UNUSED)
{
	return true;
}

/* lea */
static bool takes_shifted(const struct node *node, const struct node *shift)
{
	return node->op == OP_ADD && shift->op == OP_SHL && shift->args[1]->imm <= 3;
}

/* What rsp moves by after the pushes. Calls need it 16-byte aligned. */
static s32 frame_bytes(const struct frame *frame)
{
	if (frame->has_vectors)
		return (s32)frame->size + VECTOR_BYTES;
	if (frame->has_calls && __builtin_popcountll(frame->saved) % 2 == 0)
		return (s32)frame->size + 8;
	return (s32)frame->size;
}

/* A frame that is realigned for vectors keeps the old rsp just above its contents. */
static void emit_prologue(struct emitter *e)
{
	const struct frame *frame = &e->frame;
	struct code *code = &e->code;
	s32 left = frame_bytes(frame);

	x86_fixed(code, X86_ENDBR64);
	for_each_bit(reg, frame->saved)
		x86_push(code, (u8)reg);
	if (frame->has_vectors) {
		x86(code, X86_MOV, true, SCRATCH, rm_register(RSP), 0);
		x86(code, X86_AND_IMM, true, 0, rm_register(RSP), -VECTOR_BYTES);
	}
	for (; left > PROBE_INTERVAL; left -= PROBE_INTERVAL) {
		x86(code, X86_SUB_IMM, true, 0, rm_register(RSP), PROBE_INTERVAL);
		x86(code, X86_STORE_IMM, false, 0, rm_memory(RSP, 0), 0);
	}
	if (left)
		x86(code, X86_SUB_IMM, true, 0, rm_register(RSP), left);
	if (frame->has_vectors)
		x86(code, X86_STORE, true, SCRATCH, rm_memory(RSP, (s32)frame->size), 0);
}

static void emit_epilogue(struct emitter *e)
{
	const struct frame *frame = &e->frame;
	struct code *code = &e->code;

	if (frame->has_vectors) {
		x86_fixed(code, X86_VZEROUPPER);
		x86(code, X86_MOV, true, RSP, rm_memory(RSP, (s32)frame->size), 0);
	} else if (frame_bytes(frame)) {
		x86(code, X86_ADD_IMM, true, 0, rm_register(RSP), frame_bytes(frame));
	}
	for (int reg = R15; reg >= 0; reg--)
		if (frame->saved & BIT(reg))
			x86_pop(code, (u8)reg);
	x86_fixed(code, X86_RET);
}

static void emit_node(struct emitter *e, const struct node *node)
{
	if (uses_vectors(node))
		x86_emit_vector(e, node);
	else
		x86_emit_scalar(e, node);
}

static void emit_jump(struct emitter *e, u32 label)
{
	x86_jmp(&e->code, label);
}

static void load(struct emitter *e, u8 to, struct rm from)
{
	if (is_vector_register(to))
		x86(&e->code, X86_VLOAD, false, to, from, 0);
	else
		x86(&e->code, X86_MOV, true, to, from, 0);
}

static void emit_move(struct emitter *e, u8 to, u8 from)
{
	load(e, to, rm_register(from));
}

void x86_constant(struct emitter *e, u8 to, const struct node *constant)
{
	if (constant->type != TYPE_VECTOR && is_immediate(constant, true))
		x86_mov_imm(&e->code, to, (s32)constant->imm);
	else
		load(e, to, pooled(e, constant));
}

static void emit_floating(struct emitter *e, u8 to, const struct node *value)
{
	if (value->op == OP_FRAME)
		x86(&e->code, X86_LEA, true, to, rm_memory(RSP, e->frame.origin + (s32)value->imm),
		    0);
	else if (is_vector_register(to) || value->imm)
		x86_constant(e, to, value);
	else
		x86(&e->code, X86_XOR, false, to, rm_register(to), 0);
}

static void emit_spill(struct emitter *e, u32 slot, u8 from)
{
	const bool is_vector = is_vector_register(from);

	x86(&e->code, is_vector ? X86_VSTORE : X86_STORE, !is_vector, from,
	    rm_memory(RSP, (s32)slot), 0);
}

static void emit_reload(struct emitter *e, u8 to, u32 slot)
{
	load(e, to, rm_memory(RSP, (s32)slot));
}

/* Code for another machine is only ever listed, and shows what a current processor would get. */
#ifdef __x86_64__
#define PROCESSOR_HAS(feature) __builtin_cpu_supports(feature)
#else
#define PROCESSOR_HAS(feature) true
#endif

struct target x86_64_target(void)
{
	return (struct target){
		.vector_bytes = VECTOR_BYTES,
		.has_vectors = PROCESSOR_HAS("avx2"),
		.features = PROCESSOR_HAS("bmi2") ? FEATURE_BMI2 : 0,
		.allocatable = { 0xffff & ~(BIT(SCRATCH) | BIT(RSP)),
				 BIT(SECOND_VECTOR_SCRATCH) - BIT(FIRST_VECTOR_REGISTER) },
		.callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
		.scratch = { SCRATCH, VECTOR_SCRATCH },
		.args = { RDI, RSI, RDX, RCX, R8, R9 },
		.result = RAX,
		.loop_alignment = 32,
		.pad_with_nops = x86_nops,
		.pad_with_traps = x86_traps,
		.takes_in_place = takes_in_place,
		.takes_index = takes_index,
		.takes_shifted = takes_shifted,
		.emit_prologue = emit_prologue,
		.emit_epilogue = emit_epilogue,
		.emit_node = emit_node,
		.emit_jump = emit_jump,
		.emit_branch = x86_emit_branch,
		.emit_either = x86_emit_either,
		.emit_move = emit_move,
		.emit_floating = emit_floating,
		.emit_spill = emit_spill,
		.emit_reload = emit_reload,
	};
}
