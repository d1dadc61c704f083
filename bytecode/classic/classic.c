#include "bytecode/classic/classic.h"

#include <linux/bpf.h>

struct translator {
	struct writer *w;
	struct classic_program program;
	struct classic_frame frame;
	u32 *labels; /* by instruction, or 0 if it is not reached */
	u32 index;   /* being looked at */
};

static bool misses_every_packet(u32 offset, u32 bytes)
{
	return offset > KELP_MAX_PACKET - bytes;
}

void put_packet_load(struct writer *w, u8 dst, u8 index, u32 offset, u32 bytes, u32 if_short)
{
	const bool is_indexed = index != NO_INDEX, is_near = offset <= INT16_MAX;

	if (misses_every_packet(offset, bytes)) {
		put_goto(w, if_short);
		return;
	}
	if (is_indexed) {
		put_reg64(w, ALU_MOV, R_TEMP, index);
		put_imm64(w, ALU_ADD, R_TEMP, (s32)(offset + bytes));
		put_jump(w, CLASS_JMP | SOURCE_REG | JMP_JGT, R_TEMP, R_CAPTURED, 0, if_short);
	} else {
		put_jump(w, CLASS_JMP | JMP_JLT, R_CAPTURED, 0, offset + bytes, if_short);
	}
	if (is_indexed || !is_near)
		put_reg64(w, ALU_MOV, R_TEMP, R_PACKET);
	if (is_indexed)
		put_reg64(w, ALU_ADD, R_TEMP, index);
	if (!is_near)
		put_imm64(w, ALU_ADD, R_TEMP, (s32)offset);
	put_load(w, bytes, dst, is_indexed || !is_near ? R_TEMP : R_PACKET,
		 (s16)(is_near ? offset : 0));
	put_from_network(w, dst, bytes);
}

static bool divides(enum alu_op op)
{
	return op == ALU_DIV || op == ALU_MOD;
}

static bool shifts(enum alu_op op)
{
	return op == ALU_LSH || op == ALU_RSH;
}

void put_classic_alu(struct writer *w, enum alu_op op, u32 if_undefined)
{
	if (divides(op))
		put_if_imm(w, R_INDEX, JMP_JEQ, 0, if_undefined);
	put_reg(w, op, R_VALUE, R_INDEX);
	if (shifts(op)) {
		const u32 done = writer_label(w);

		put_if_imm(w, R_INDEX, JMP_JLT, 32, done);
		put_imm(w, ALU_MOV, R_VALUE, 0);
		writer_place(w, done);
	}
}

void put_classic_alu_imm(struct writer *w, enum alu_op op, u32 number, u32 if_undefined)
{
	if (divides(op) && !number)
		put_goto(w, if_undefined);
	else if (shifts(op) && number >= 32)
		put_imm(w, ALU_MOV, R_VALUE, 0);
	else
		put_imm(w, op, R_VALUE, op == ALU_NEG ? 0 : number);
}

static u32 load_size(struct sock_filter insn)
{
	return insn_bytes((struct insn){ .code = (u8)insn.code });
}

static void translate_packet_load(const struct translator *t, struct sock_filter insn, u8 dst)
{
	u8 index = BPF_MODE(insn.code) == BPF_IND ? R_INDEX : NO_INDEX;

	if (t->frame.base) {
		put_load(t->w, sizeof(u64), dst, REG_FP, t->frame.base);
		if (index != NO_INDEX)
			put_reg64(t->w, ALU_ADD, dst, index);
		index = dst;
	}
	put_packet_load(t->w, dst, index, insn.k, load_size(insn), t->frame.on_abort);
}

/* Like all stack, a scratch word reads as zero until it is written. */
static s16 scratch_slot(const struct translator *t, u32 word)
{
	return (s16)(t->frame.scratch + 8 * (s32)word);
}

static void translate_load(const struct translator *t, struct sock_filter insn)
{
	const u8 dst = BPF_CLASS(insn.code) == BPF_LD ? R_VALUE : R_INDEX;

	switch (BPF_MODE(insn.code)) {
	case BPF_IMM:
		put_imm(t->w, ALU_MOV, dst, insn.k);
		break;
	case BPF_LEN:
		put_reg(t->w, ALU_MOV, dst, R_WIRE);
		break;
	case BPF_MEM:
		put_load(t->w, sizeof(u32), dst, REG_FP, scratch_slot(t, insn.k));
		break;
	case BPF_MSH:
		translate_packet_load(t, insn, dst);
		put_imm(t->w, ALU_AND, dst, 0x0f);
		put_imm(t->w, ALU_LSH, dst, 2);
		break;
	default:
		translate_packet_load(t, insn, dst);
	}
}

static bool always_aborts(struct sock_filter insn)
{
	const u32 mode = BPF_MODE(insn.code);

	if (BPF_CLASS(insn.code) <= BPF_LDX)
		return (mode == BPF_ABS || mode == BPF_IND || mode == BPF_MSH) &&
		       misses_every_packet(insn.k, load_size(insn));
	return !insn.k && (insn.code == (BPF_ALU | BPF_DIV) || insn.code == (BPF_ALU | BPF_MOD));
}

/* Stores what may follow the current instruction, the one for "true" first. */
static u32 find_successors(const struct translator *t, s64 successors[2])
{
	const struct sock_filter insn = t->program.insns[t->index];
	const bool jumps = BPF_CLASS(insn.code) == BPF_JMP;
	const s64 next = t->index + 1;

	if (BPF_CLASS(insn.code) == BPF_RET || always_aborts(insn))
		return 0;
	if (!jumps || BPF_OP(insn.code) == BPF_JA) {
		successors[0] = next + (jumps ? (s32)insn.k : 0);
		return 1;
	}
	successors[0] = next + insn.jt;
	successors[1] = next + insn.jf;
	return 2;
}

static void translate_transfer(const struct translator *t, struct sock_filter insn)
{
	s64 successors[2];
	const u32 count = find_successors(t, successors);

	if (count == 2 && BPF_SRC(insn.code) == BPF_X)
		put_if_reg(t->w, R_VALUE, BPF_OP(insn.code), R_INDEX, t->labels[successors[0]]);
	else if (count == 2)
		put_if_imm(t->w, R_VALUE, BPF_OP(insn.code), insn.k, t->labels[successors[0]]);
	if (count)
		put_goto(t->w, t->labels[successors[count - 1]]);
}

static void translate_return(const struct translator *t, struct sock_filter insn)
{
	const bool is_constant = BPF_RVAL(insn.code) == BPF_K;

	if (is_constant && insn.k)
		put_imm(t->w, ALU_MOV, R_VALUE, insn.k);
	put_goto(t->w, is_constant && !insn.k ? t->frame.on_zero : t->frame.on_return);
}

static void translate(const struct translator *t, struct sock_filter insn)
{
	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
	case BPF_LDX:
		translate_load(t, insn);
		break;
	case BPF_ST:
	case BPF_STX:
		put_store(t->w, sizeof(u32), REG_FP, scratch_slot(t, insn.k),
			  insn.code == BPF_ST ? R_VALUE : R_INDEX);
		break;
	case BPF_ALU:
		if (BPF_SRC(insn.code) == BPF_X)
			put_classic_alu(t->w, BPF_OP(insn.code), t->frame.on_abort);
		else
			put_classic_alu_imm(t->w, BPF_OP(insn.code), insn.k, t->frame.on_abort);
		break;
	case BPF_RET:
		translate_return(t, insn);
		break;
	case BPF_MISC:
		if (BPF_MISCOP(insn.code) == BPF_TAX)
			put_reg(t->w, ALU_MOV, R_INDEX, R_VALUE);
		else
			put_reg(t->w, ALU_MOV, R_VALUE, R_INDEX);
		break;
	default:
		break;
	}
	translate_transfer(t, insn);
}

static bool is_known(u16 code)
{
	/* clang-format off */
	static const u8 others[] = {
		BPF_LD | BPF_IMM, BPF_LD | BPF_LEN, BPF_LD | BPF_MEM, BPF_ST,
		BPF_LDX | BPF_IMM, BPF_LDX | BPF_LEN, BPF_LDX | BPF_MEM, BPF_STX,
		BPF_ABS | BPF_W, BPF_ABS | BPF_H, BPF_ABS | BPF_B, /* BPF_LD is zero */
		BPF_IND | BPF_W, BPF_IND | BPF_H, BPF_IND | BPF_B,
		BPF_LDX | BPF_MSH | BPF_B, BPF_ALU | BPF_NEG, BPF_JMP | BPF_JA,
		BPF_RET | BPF_K, BPF_RET | BPF_A, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
	};
	/* clang-format on */
	const u32 op = BPF_OP(code);

	if (code > UINT8_MAX)
		return false;
	return (BPF_CLASS(code) == BPF_ALU && op <= BPF_XOR && op != BPF_NEG) ||
	       (BPF_CLASS(code) == BPF_JMP && op >= BPF_JEQ && op <= BPF_JSET) ||
	       memchr(others, code, sizeof(others));
}

static bool uses_scratch(struct sock_filter insn)
{
	return insn.code == BPF_ST || insn.code == BPF_STX ||
	       (BPF_CLASS(insn.code) <= BPF_LDX && BPF_MODE(insn.code) == BPF_MEM);
}

/* Gives a label to each instruction that is reached, and checks it. */
static const char *mark_reached(struct translator *t)
{
	struct arena *arena = t->w->arena;
	VEC(u32) pending = { 0 };

	t->labels[0] = writer_label(t->w);
	vec_push(arena, &pending, 0);
	while (pending.count) {
		const struct sock_filter insn = t->program.insns[t->index = vec_pop(&pending)];
		s64 successors[2];

		if (!is_known(insn.code))
			return arena_printf(arena, "has the unknown opcode 0x%x", insn.code);
		if (uses_scratch(insn) && insn.k >= BPF_MEMWORDS)
			return arena_printf(arena, "uses scratch word %u of %d", insn.k,
					    BPF_MEMWORDS);
		for (u32 i = find_successors(t, successors); i--;) {
			if ((u64)successors[i] >= t->program.count)
				return "leads outside the program";
			if (t->labels[successors[i]])
				continue;
			t->labels[successors[i]] = writer_label(t->w);
			vec_push(arena, &pending, (u32)successors[i]);
		}
	}
	return NULL;
}

const char *classic_translate(struct writer *w, struct classic_program program,
			      struct classic_frame frame)
{
	struct translator t = { w, program, frame, arena_new(w->arena, u32, program.count), 0 };
	const char *problem = mark_reached(&t);

	if (problem)
		return arena_printf(w->arena, "classic instruction %u %s", t.index, problem);
	put_imm(w, ALU_MOV, R_VALUE, 0);
	put_imm(w, ALU_MOV, R_INDEX, 0);
	for (t.index = 0; t.index < program.count; t.index++) {
		if (!t.labels[t.index])
			continue;
		writer_place(w, t.labels[t.index]);
		translate(&t, program.insns[t.index]);
	}
	return NULL;
}
