/*
 * Classic BPF to eBPF, with the meaning that libpcap's bpf_filter() gives it.
 *
 * Every comparison is between values that fit in 32 bits, and every way to
 * reject a packet leads to one exit. Only reachable code is translated.
 */
#include "bytecode/classic/translator.h"

#include <linux/bpf.h>
#include <string.h>

#include "base/bitset.h"

enum {
	/* With their sets, whose members take three each. */
	MAX_CLASSIC_INSNS = 4 * MAX_SET_MEMBERS,
	/* Offsets up to this fit in a load's off, and jumps in a program this long do in theirs. */
	NEAR = INT16_MAX,
};

static void aim_last(struct translator *t, u32 label)
{
	vec_push(t->loader->arena, &t->jumps, { t->insns.count - 1, label });
	t->rejects |= label == t->count;
}

static void emit_goto(struct translator *t, u32 label)
{
	emit(t, (t->far ? CLASS_JMP32 : CLASS_JMP) | JMP_JA, 0, 0, 0, 0);
	aim_last(t, label);
}

/* The opposite of a conditional jump's @code. JMP_JSET has none. */
static u8 negated(u8 code)
{
	static const u8 opposites[16] = {
		[JMP_JEQ >> 4] = JMP_JNE, [JMP_JNE >> 4] = JMP_JEQ, [JMP_JGT >> 4] = JMP_JLE,
		[JMP_JLE >> 4] = JMP_JGT, [JMP_JGE >> 4] = JMP_JLT, [JMP_JLT >> 4] = JMP_JGE,
	};

	return opposites[code >> 4] | (code & 0x0f);
}

void classic_branch(struct translator *t, u8 code, u8 dst, u8 src, u32 imm, u32 label)
{
	if (!t->far) {
		emit(t, code, dst, src, 0, imm);
		aim_last(t, label);
		return;
	}
	if (BPF_OP(code) == BPF_JSET) {
		emit(t, code, dst, src, 1, imm);
		emit(t, CLASS_JMP | JMP_JA, 0, 0, 1, 0);
	} else {
		emit(t, negated(code), dst, src, 1, imm);
	}
	emit_goto(t, label);
}

static u32 load_size(struct sock_filter insn)
{
	return insn_bytes((struct insn){ .code = insn.code });
}

static bool misses_every_packet(struct sock_filter insn)
{
	const bool loads = BPF_CLASS(insn.code) == BPF_LD || BPF_CLASS(insn.code) == BPF_LDX;
	const u32 mode = BPF_MODE(insn.code);

	return loads && (mode == BPF_ABS || mode == BPF_IND || mode == BPF_MSH) &&
	       insn.k > KELP_MAX_PACKET - load_size(insn);
}

static void emit_packet_load(struct translator *t, struct sock_filter insn, u8 dst)
{
	const bool indexed = BPF_MODE(insn.code) == BPF_IND, near = insn.k <= NEAR;
	const u32 size = load_size(insn);

	if (indexed) {
		classic_branch(t, CLASS_JMP | SOURCE_REG | JMP_JGE, X, CAPTURED, 0, t->count);
		emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, X, 0, 0);
		emit(t, CLASS_ALU64 | ALU_ADD, TEMP, 0, 0, insn.k + size);
		classic_branch(t, CLASS_JMP | SOURCE_REG | JMP_JGT, TEMP, CAPTURED, 0, t->count);
	} else {
		classic_branch(t, CLASS_JMP | JMP_JLT, CAPTURED, 0, insn.k + size, t->count);
	}
	if (indexed || !near)
		emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, PACKET, 0, 0);
	if (indexed)
		emit(t, CLASS_ALU64 | SOURCE_REG | ALU_ADD, TEMP, X, 0, 0);
	if (!near)
		emit(t, CLASS_ALU64 | ALU_ADD, TEMP, 0, 0, insn.k);
	emit(t, CLASS_LDX | MODE_MEM | BPF_SIZE(insn.code), dst, indexed || !near ? TEMP : PACKET,
	     (s16)(near ? insn.k : 0), 0);
	if (size > 1)
		emit(t, CLASS_ALU32 | SOURCE_REG | ALU_END, dst, 0, 0, size * 8);
}

/* Like all stack, a scratch word reads as zero until it is written. */
static s16 scratch_offset(struct translator *t, u32 word)
{
	if (word >= BPF_MEMWORDS)
		load_fail(t->loader, "classic instruction %u uses scratch word %u of %d", t->index,
			  word, BPF_MEMWORDS);
	return slot_offset(word);
}

static void emit_load(struct translator *t, struct sock_filter insn)
{
	const u8 dst = BPF_CLASS(insn.code) == BPF_LD ? A : X;

	switch (BPF_MODE(insn.code)) {
	case BPF_IMM:
		emit_imm(t, ALU_MOV, dst, insn.k);
		break;
	case BPF_LEN:
		emit_reg(t, ALU_MOV, dst, WIRE);
		break;
	case BPF_MEM:
		emit(t, CLASS_LDX | MODE_MEM | SIZE_W, dst, REG_FP, scratch_offset(t, insn.k), 0);
		break;
	case BPF_MSH:
		emit_packet_load(t, insn, X);
		emit_imm(t, ALU_AND, X, 0x0f);
		emit_imm(t, ALU_LSH, X, 2);
		break;
	default:
		emit_packet_load(t, insn, A);
	}
}

static void emit_arithmetic(struct translator *t, struct sock_filter insn)
{
	const enum alu_op op = BPF_OP(insn.code);
	const bool shifts = op == ALU_LSH || op == ALU_RSH;

	if (op == ALU_NEG) {
		emit_imm(t, op, A, 0);
	} else if (BPF_SRC(insn.code) == BPF_K && shifts && insn.k >= 32) {
		emit_imm(t, ALU_MOV, A, 0);
	} else if (BPF_SRC(insn.code) == BPF_K) {
		emit_imm(t, op, A, insn.k);
	} else {
		if (op == ALU_DIV || op == ALU_MOD)
			classic_branch(t, CLASS_JMP32 | JMP_JEQ, X, 0, 0, t->count);
		emit_reg(t, op, A, X);
		if (shifts) {
			emit(t, CLASS_JMP32 | JMP_JLT, X, 0, 1, 32);
			emit_imm(t, ALU_MOV, A, 0);
		}
	}
}

static bool always_rejects(struct sock_filter insn)
{
	return misses_every_packet(insn) ||
	       (!insn.k && (insn.code == (BPF_RET | BPF_K) || insn.code == (BPF_ALU | BPF_DIV) ||
			    insn.code == (BPF_ALU | BPF_MOD)));
}

/* The label @skip instructions after the next. That of one which only rejects is the exit's. */
static u32 label_after(struct translator *t, s64 skip)
{
	const s64 target = t->index + 1 + skip;

	if (target < 0 || target >= t->count)
		load_fail(t->loader, "classic instruction %u leads outside the program", t->index);
	return !t->far && always_rejects(t->classic[target]) ? t->count : target;
}

/* Stores the labels that may follow the current instruction, the one for "true" first. */
static u32 find_successors(struct translator *t, u32 labels[2])
{
	const struct sock_filter insn = t->classic[t->index];

	if (BPF_CLASS(insn.code) == BPF_RET || always_rejects(insn))
		return 0;
	if (BPF_CLASS(insn.code) != BPF_JMP || BPF_OP(insn.code) == BPF_JA) {
		labels[0] = label_after(t, BPF_CLASS(insn.code) == BPF_JMP ? (s32)insn.k : 0);
		return 1;
	}
	labels[0] = label_after(t, insn.jt);
	labels[1] = label_after(t, insn.jf);
	return labels[0] == labels[1] ? 1 : 2;
}

/* Whether @label is what will be emitted next. */
static bool comes_next(const struct translator *t, u32 label)
{
	u32 next = t->index + 1;

	while (next < t->count && !bitset_has(t->reached, next))
		next++;
	return label == next && label != t->count;
}

static void emit_transfer(struct translator *t)
{
	const struct sock_filter insn = t->classic[t->index];
	u32 labels[2];
	const u32 count = find_successors(t, labels);

	if (count == 2) {
		const bool uses_x = BPF_SRC(insn.code) == BPF_X;
		u8 code = CLASS_JMP32 | BPF_OP(insn.code) | BPF_SRC(insn.code);

		if (BPF_OP(insn.code) != BPF_JSET && comes_next(t, labels[0])) {
			code = negated(code);
			SWAP(labels[0], labels[1]);
		}
		classic_branch(t, code, A, uses_x ? X : 0, uses_x ? 0 : insn.k, labels[0]);
	}
	if (count && !comes_next(t, labels[count - 1]))
		emit_goto(t, labels[count - 1]);
}

static void translate(struct translator *t, struct sock_filter insn)
{
	if (always_rejects(insn)) {
		emit_goto(t, t->count);
		return;
	}
	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
	case BPF_LDX:
		emit_load(t, insn);
		break;
	case BPF_ST:
	case BPF_STX:
		emit(t, CLASS_STX | MODE_MEM | SIZE_W, REG_FP, insn.code == BPF_ST ? A : X,
		     scratch_offset(t, insn.k), 0);
		break;
	case BPF_ALU:
		emit_arithmetic(t, insn);
		break;
	case BPF_RET:
		if (BPF_RVAL(insn.code) == BPF_K)
			emit_imm(t, ALU_MOV, A, insn.k);
		emit(t, CLASS_JMP | JMP_EXIT, 0, 0, 0, 0);
		break;
	case BPF_MISC:
		if (insn.code == CLASSIC_LOCATE)
			classic_locate(t, insn);
		else if (insn.code == CLASSIC_SEARCH)
			classic_search(t, insn);
		else if (BPF_MISCOP(insn.code) == BPF_TAX)
			emit_reg(t, ALU_MOV, X, A);
		else
			emit_reg(t, ALU_MOV, A, X);
		break;
	default:
		break;
	}
	emit_transfer(t);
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
		CLASSIC_LOCATE, CLASSIC_SEARCH,
	};
	/* clang-format on */
	const u32 op = BPF_OP(code);

	if (code > UINT8_MAX)
		return false;
	return (BPF_CLASS(code) == BPF_ALU && op <= BPF_XOR && op != BPF_NEG) ||
	       (BPF_CLASS(code) == BPF_JMP && op >= BPF_JEQ && op <= BPF_JSET) ||
	       memchr(others, code, sizeof(others));
}

static void mark_reached(struct translator *t)
{
	VEC(u32) pending = { 0 };

	t->reached = arena_new(t->loader->arena, u64, BITSET_WORDS(t->count + 1));
	bitset_add(t->reached, 0);
	bitset_add(t->reached, t->count);
	vec_push(t->loader->arena, &pending, 0);
	while (pending.count) {
		u32 labels[2];

		t->index = vec_pop(&pending);
		if (!is_known(t->classic[t->index].code))
			load_fail(t->loader, "classic instruction %u has the unknown opcode 0x%x",
				  t->index, t->classic[t->index].code);
		for (u32 i = find_successors(t, labels); i--;) {
			if (!bitset_has(t->reached, labels[i]))
				vec_push(t->loader->arena, &pending, labels[i]);
			bitset_add(t->reached, labels[i]);
		}
	}
}

static void emit_program(struct translator *t)
{
	t->insns.count = t->jumps.count = t->tables.count = t->table_uses.count = t->members = 0;
	t->rejects = false;
	mark_reached(t);
	emit_imm(t, ALU_MOV, A, 0);
	emit_imm(t, ALU_MOV, X, 0);
	for (t->index = 0; t->index < t->count; t->index++) {
		t->starts[t->index] = t->insns.count;
		if (bitset_has(t->reached, t->index))
			translate(t, t->classic[t->index]);
	}
	t->starts[t->count] = t->insns.count;
	if (t->rejects) {
		emit_imm(t, ALU_MOV, A, 0);
		emit(t, CLASS_JMP | JMP_EXIT, 0, 0, 0, 0);
	}
}

void read_classic(struct loader *loader, const u8 *bytes, size_t size)
{
	struct translator t = { .loader = loader, .count = size / sizeof(struct sock_filter) };
	struct section *text = section_add(loader, ".text", true);

	if (size % sizeof(struct sock_filter))
		load_fail(loader, "%zu bytes are not a whole number of classic instructions", size);
	if (t.count > MAX_CLASSIC_INSNS)
		load_limit(loader, "more than %d classic instructions", MAX_CLASSIC_INSNS);
	t.classic = arena_copy(loader->arena, bytes, size);
	t.starts = arena_new(loader->arena, u32, t.count + 1);
	emit_program(&t);
	if (t.insns.count > NEAR) {
		t.far = true;
		emit_program(&t);
	}
	vec_for_each(jump, &t.jumps) {
		struct insn *insn = &t.insns.at[jump->pc];
		const s32 distance = (s32)(t.starts[jump->label] - jump->pc - 1);

		if (insn->code == (CLASS_JMP32 | JMP_JA))
			insn->imm = distance;
		else
			insn->off = (s16)distance;
	}
	text->bytes = (u8 *)t.insns.at;
	text->size = t.insns.count * sizeof(struct insn);
	classic_add_tables(&t);
}
