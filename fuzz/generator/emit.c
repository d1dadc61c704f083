/* Writing instructions, and bending the one that a gene's flaw names. */
#include <stdarg.h>
#include <string.h>

#include "fuzz/generator/generator.h"

struct op_entry {
	u8 code, properties;
};

#define AS_ENTRY(name, text, code, properties) { code, properties },
static const struct op_entry alu_ops[] = { ALU_OPS(AS_ENTRY) };
static const struct op_entry jump_ops[] = { JMP_OPS(AS_ENTRY) };

static u8 any_plain_op(struct generator *g, const struct op_entry *ops, u32 count)
{
	u32 index;

	do
		index = choose(g, count);
	while (ops[index].properties & OPF_SPECIAL);
	return ops[index].code;
}

enum alu_op any_alu_op(struct generator *g)
{
	const enum alu_op op = any_plain_op(g, alu_ops, ARRAY_SIZE(alu_ops));
	const bool divides = op == ALU_DIV || op == ALU_MOD;

	return divides && !(g->features & USES_DIVISION) ? ALU_ADD : op;
}

enum jmp_op any_comparison(struct generator *g)
{
	return any_plain_op(g, jump_ops, ARRAY_SIZE(jump_ops));
}

static struct insn bend_memory_access(struct generator *g, struct insn insn)
{
	if (one_in(g, 4))
		insn.code ^= pick(g, SIZE_H, SIZE_B, SIZE_DW);
	else
		insn.off += pick(g, 1, -1, 1, -1, 8, -8);
	return insn;
}

static struct insn bend_operation(struct generator *g, struct insn insn)
{
	const bool jumps = insn_is_jump_class(insn);

	switch (choose(g, 4)) {
	case 0:
		insn.code ^= jumps ? CLASS_JMP ^ CLASS_JMP32 : CLASS_ALU64 ^ CLASS_ALU32;
		break;
	case 1:
		insn.code = (insn.code & 0x0f) | (jumps ? (u8)any_comparison(g) : any_alu_op(g));
		break;
	default:
		if (insn_uses_src(insn))
			insn.src = choose(g, REG_COUNT);
		else
			insn.imm = (s32)((u32)insn.imm + pick(g, 1, -1));
	}
	return insn;
}

/* A neighbour of @insn in the instruction table, or an instruction that does nothing. */
static struct insn bend(struct generator *g, struct insn insn)
{
	struct insn bent = insn;

	if (one_in(g, 8))
		return (struct insn){ .code = CLASS_JMP | JMP_JA };
	if (one_in(g, 8))
		bent.dst = choose(g, REG_COUNT);
	else if (insn_class(insn) <= CLASS_STX)
		bent = bend_memory_access(g, insn);
	else
		bent = bend_operation(g, insn);
	return insn_malformed(&bent, 1) ? insn : bent;
}

void emit_text(struct generator *g, const char *format, ...)
{
	va_list args;

	fputc('\t', g->body->out);
	va_start(args, format);
	vfprintf(g->body->out, format, args);
	va_end(args);
	fputc('\n', g->body->out);
}

/* A jump's text ends with its distance, which gives way to @label unless that is 0. */
void emit_jump(struct generator *g, struct insn jump, u32 label)
{
	const struct insn insn = g->gene.until_bend-- ? jump : bend(g, jump);
	char text[INSN_TEXT_SIZE];

	insn_print(&insn, text);
	if (label && (insn.code == jump.code || insn_op(insn) != JMP_JA))
		emit_text(g, "%.*s L%u", (int)(strrchr(text, ' ') - text), text, label);
	else
		emit_text(g, "%s", text);
}

void emit(struct generator *g, struct insn insn)
{
	emit_jump(g, insn, 0);
}

static u8 alu_class(u32 bits)
{
	return bits == 64 ? CLASS_ALU64 : CLASS_ALU32;
}

static u8 jump_class(u32 bits)
{
	return bits == 64 ? CLASS_JMP : CLASS_JMP32;
}

void emit_alu(struct generator *g, u32 bits, enum alu_op op, u8 dst, s32 imm)
{
	emit(g, (struct insn){ .code = alu_class(bits) | op, .dst = dst, .imm = imm });
}

void emit_alu_reg(struct generator *g, u32 bits, enum alu_op op, u8 dst, u8 src)
{
	emit(g, (struct insn){ .code = alu_class(bits) | op | SOURCE_REG, .dst = dst, .src = src });
}

void emit_move(struct generator *g, u8 dst, u8 src)
{
	if (dst != src)
		emit_alu_reg(g, 64, ALU_MOV, dst, src);
}

void emit_constant(struct generator *g, u8 dst, u64 value)
{
	if ((s64)value == (s32)value)
		emit_alu(g, 64, ALU_MOV, dst, (s32)value);
	else if (value == (u32)value)
		emit_alu(g, 32, ALU_MOV, dst, (s32)value);
	else
		emit_text(g, "r%d = %#llx ll", dst, (unsigned long long)value);
}

enum mem_size size_code(u32 bytes)
{
	static const enum mem_size codes[] = { SIZE_B, SIZE_H, SIZE_W, SIZE_DW };

	return codes[__builtin_ctz(bytes)];
}

void emit_load(struct generator *g, u32 bytes, u8 dst, u8 base, s32 offset)
{
	emit(g, (struct insn){ CLASS_LDX | MODE_MEM | size_code(bytes), dst, base, offset, 0 });
}

void emit_store(struct generator *g, u32 bytes, u8 base, s32 offset, u8 src)
{
	emit(g, (struct insn){ CLASS_STX | MODE_MEM | size_code(bytes), base, src, offset, 0 });
}

void emit_store_constant(struct generator *g, u32 bytes, u8 base, s32 offset, s32 value)
{
	emit(g, (struct insn){ CLASS_ST | MODE_MEM | size_code(bytes), base, 0, offset, value });
}

void emit_if(struct generator *g, u32 bits, u8 a, enum jmp_op op, s32 imm, u32 label)
{
	emit_jump(g, (struct insn){ .code = jump_class(bits) | op, .dst = a, .imm = imm }, label);
}

void emit_if_reg(struct generator *g, u32 bits, u8 a, enum jmp_op op, u8 b, u32 label)
{
	emit_jump(g, (struct insn){ jump_class(bits) | op | SOURCE_REG, a, b, 0, 0 }, label);
}

void emit_goto(struct generator *g, u32 label)
{
	emit_text(g, "%s L%u", one_in(g, 8) ? "gotol" : "goto", label);
}

u32 new_label(struct generator *g)
{
	return ++g->labels;
}

void emit_label(struct generator *g, u32 label)
{
	fprintf(g->body->out, "L%u:\n", label);
}
