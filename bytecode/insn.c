#include "bytecode/form.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	DI = USES_DST | USES_IMM,
	DS = USES_DST | USES_SRC,
	DOI = DI | USES_OFF,
	DSO = DS | USES_OFF,
	OPCODES = 256,
};

/* clang-format off */
#define FORM(text, operands, opcode, ...) { text, operands, { .code = (opcode), __VA_ARGS__ } },
#define INDEXED(text, operands, opcode) [opcode] = FORM(text, operands, opcode)
#define UNLESS(absent, text) ((absent) ? NULL : (text))

#define ALU_FORMS(ROW, absent, op, code, ...)						\
	ROW(UNLESS(absent, "r$d " op " r$s"), DS, CLASS_ALU64 | SOURCE_REG | (code), ##__VA_ARGS__) \
	ROW(UNLESS(absent, "w$d " op " w$s"), DS, CLASS_ALU32 | SOURCE_REG | (code), ##__VA_ARGS__) \
	ROW(UNLESS(absent, "r$d " op " $i"), DI, CLASS_ALU64 | (code), ##__VA_ARGS__)	\
	ROW(UNLESS(absent, "w$d " op " $i"), DI, CLASS_ALU32 | (code), ##__VA_ARGS__)
#define PLAIN_ALU(name, op, code, properties) \
	ALU_FORMS(INDEXED, (properties) & OPF_SPECIAL, op, code)
#define SIGNED_ALU(name, op, code, properties) \
	ALU_FORMS(FORM, !((properties) & OPF_HAS_SIGNED), "s" op, code, .off = 1)

#define BRANCH(absent, r, op, code)							\
	INDEXED(UNLESS(absent, "if " r "$d " op " " r "$s goto $t"), DSO, (code) | SOURCE_REG) \
	INDEXED(UNLESS(absent, "if " r "$d " op " $i goto $t"), DOI, code)
#define BRANCHES(name, op, code, properties)						\
	BRANCH((properties) & OPF_SPECIAL, "r", op, CLASS_JMP | (code))			\
	BRANCH((properties) & OPF_SPECIAL, "w", op, CLASS_JMP32 | (code))

#define MEMORY(r, bits, size)								\
	INDEXED(r "$d = *(u" #bits " *)(r$s $o)", DSO, CLASS_LDX | MODE_MEM | (size))	\
	INDEXED("*(u" #bits " *)(r$d $o) = " r "$s", DSO, CLASS_STX | MODE_MEM | (size)) \
	INDEXED("*(u" #bits " *)(r$d $o) = $i", DOI, CLASS_ST | MODE_MEM | (size))
#define NARROW_LOADS(bits, size)							\
	FORM("r$d = *(s" #bits " *)(r$s $o)", DSO, CLASS_LDX | MODE_MEMSX | (size))	\
	FORM("~0 = *(u" #bits " *)skb[$i]", USES_IMM, CLASS_LD | MODE_ABS | (size))	\
	FORM("~0 = *(u" #bits " *)skb[~$s]", USES_SRC, CLASS_LD | MODE_IND | (size))	\
	FORM("~0 = *(u" #bits " *)skb[~$s $p]", USES_SRC | USES_IMM, CLASS_LD | MODE_IND | (size))

#define EXTEND(r, class, bits)								\
	FORM(r "$d = (s" #bits ")" r "$s", DS, (class) | SOURCE_REG | ALU_MOV, .off = (bits))
#define BYTE_ORDER_FORMS(bits)								\
	FORM("r$d = be" #bits " r$d", USES_DST, CLASS_ALU32 | SOURCE_REG | ALU_END, .imm = (bits)) \
	FORM("r$d = le" #bits " r$d", USES_DST, CLASS_ALU32 | ALU_END, .imm = (bits))	\
	FORM("r$d = bswap" #bits " r$d", USES_DST, CLASS_ALU64 | ALU_END, .imm = (bits))

#define ATOMIC(text, size, op) FORM(text, DSO, CLASS_STX | MODE_ATOMIC | (size), .imm = (op))
#define ATOMIC_ALU(name, text, op)							\
	ATOMIC("lock *(u64 *)(r$d $o) " text " r$s", SIZE_DW, op)			\
	ATOMIC("lock *(u32 *)(r$d $o) " text " w$s", SIZE_W, op)			\
	ATOMIC("r$s = atomic_fetch_" name "((u64 *)(r$d $o), r$s)", SIZE_DW, (op) | ATOMIC_FETCH) \
	ATOMIC("w$s = atomic_fetch_" name "((u32 *)(r$d $o), w$s)", SIZE_W, (op) | ATOMIC_FETCH)
#define ORDERED(r, bits, size)								\
	ATOMIC(r "$d = load_acquire((u" #bits " *)(r$s $o))", size, ATOMIC_LOAD_ACQUIRE) \
	ATOMIC("store_release((u" #bits " *)(r$d $o), " r "$s)", size, ATOMIC_STORE_RELEASE)

/* The first OPCODES rows are indexed by opcode; the rest are searched, commonest first. */
static const struct form forms[] = {
	ALU_OPS(PLAIN_ALU)
	JMP_OPS(BRANCHES)
	MEMORY("~", 8, SIZE_B)
	MEMORY("~", 16, SIZE_H)
	MEMORY("~", 32, SIZE_W)
	MEMORY("r", 64, SIZE_DW)

	[OPCODES] = FORM("goto $t", USES_OFF, CLASS_JMP | JMP_JA)
	FORM("call $u", USES_IMM, CLASS_JMP | JMP_CALL, .src = CALL_HELPER)
	FORM("exit", 0, CLASS_JMP | JMP_EXIT)
	FORM("r$d = $w ll", DI | USES_NEXT, CODE_WIDE, .src = WIDE_NUMBER)
	FORM("ld_pseudo r$d, $k, $u", DI, CODE_WIDE, .src = WIDE_MAP)
	FORM("ld_pseudo r$d, $k, $u", DI, CODE_WIDE, .src = WIDE_MAP_VALUE)
	FORM("ld_pseudo r$d, $k, $u, $n", DI | USES_NEXT, CODE_WIDE, .src = WIDE_MAP_VALUE)
	FORM("ld_pseudo r$d, $k, $i", DI, CODE_WIDE, .src = WIDE_FUNCTION)
	BYTE_ORDER_FORMS(16)
	BYTE_ORDER_FORMS(32)
	BYTE_ORDER_FORMS(64)
	FORM("call $T", USES_IMM, CLASS_JMP | JMP_CALL, .src = CALL_LOCAL)
	FORM("call_extern $u", USES_IMM, CLASS_JMP | JMP_CALL, .src = CALL_EXTERN)
	FORM("callx r$d", USES_DST, CODE_CALLX)
	FORM("gotol $T", USES_IMM, CLASS_JMP32 | JMP_JA)
	FORM("may_goto $t", USES_OFF, CLASS_JMP | JMP_MAY_GOTO)
	FORM("r$d = -r$d", USES_DST, CLASS_ALU64 | ALU_NEG)
	FORM("w$d = -w$d", USES_DST, CLASS_ALU32 | ALU_NEG)
	EXTEND("r", CLASS_ALU64, 8)
	EXTEND("r", CLASS_ALU64, 16)
	EXTEND("r", CLASS_ALU64, 32)
	EXTEND("w", CLASS_ALU32, 8)
	EXTEND("w", CLASS_ALU32, 16)
	NARROW_LOADS(8, SIZE_B)
	NARROW_LOADS(16, SIZE_H)
	NARROW_LOADS(32, SIZE_W)
	ATOMIC_ALU("add", "+=", ALU_ADD)
	ATOMIC_ALU("and", "&=", ALU_AND)
	ATOMIC_ALU("or", "|=", ALU_OR)
	ATOMIC_ALU("xor", "^=", ALU_XOR)
	ATOMIC("r$s = xchg_64(r$d $o, r$s)", SIZE_DW, ATOMIC_XCHG)
	ATOMIC("w$s = xchg32_32(r$d $o, w$s)", SIZE_W, ATOMIC_XCHG)
	ATOMIC("r0 = cmpxchg_64(r$d $o, r0, r$s)", SIZE_DW, ATOMIC_CMPXCHG)
	ATOMIC("w0 = cmpxchg32_32(r$d $o, w0, w$s)", SIZE_W, ATOMIC_CMPXCHG)
	ALU_OPS(SIGNED_ALU)
	ORDERED("w", 8, SIZE_B)
	ORDERED("w", 16, SIZE_H)
	ORDERED("w", 32, SIZE_W)
	ORDERED("r", 64, SIZE_DW)
	FORM("gotox r$d", USES_DST, CODE_GOTOX)
	FORM("r$d = *(u64 *)(r11 $o)", USES_DST | USES_OFF, CLASS_LDX | MODE_MEM | SIZE_DW,
	     .src = REG_ARGUMENTS)
	FORM("*(u64 *)(r11 $o) = r$s", USES_SRC | USES_OFF, CLASS_STX | MODE_MEM | SIZE_DW,
	     .dst = REG_ARGUMENTS)
	FORM("*(u64 *)(r11 $o) = $i", USES_OFF | USES_IMM, CLASS_ST | MODE_MEM | SIZE_DW,
	     .dst = REG_ARGUMENTS)

	/* LLVM's other spellings, which are read but not printed. */
	FORM("r$d = w$s", DS, CLASS_ALU32 | SOURCE_REG | ALU_MOV)
	ATOMIC("lock *(u32 *)(r$d $o) += r$s", SIZE_W, ALU_ADD)
};
/* clang-format on */

const struct form *form_next(const struct form *form)
{
	for (form = form ? form + 1 : forms; form < forms + ARRAY_SIZE(forms); form++)
		if (form->text)
			return form;
	return NULL;
}

/* The fields of @insn that @form fixes to other values, as enum operand. */
static u32 misfits(const struct form *form, const struct insn *insn)
{
	const u32 differing = (insn->dst != form->fixed.dst ? USES_DST : 0) |
			      (insn->src != form->fixed.src ? USES_SRC : 0) |
			      (insn->off != form->fixed.off ? USES_OFF : 0) |
			      (insn->imm != form->fixed.imm ? USES_IMM : 0) |
			      (insn->code == CODE_WIDE && insn[1].imm ? USES_NEXT : 0);

	return differing & ~form->operands;
}

/* The form with the opcode of @insn that fits it best, or NULL. */
static const struct form *closest_form(const struct insn *insn)
{
	const struct form *best = forms[insn->code].text ? &forms[insn->code] : NULL;

	if (best && !misfits(best, insn) && !insn_names_arguments(*insn))
		return best;
	for (const struct form *form = &forms[OPCODES]; form < forms + ARRAY_SIZE(forms); form++) {
		if (form->fixed.code != insn->code || !form->text)
			continue;
		if (!misfits(form, insn))
			return form;
		if (!best || misfits(form, insn) < misfits(best, insn))
			best = form;
	}
	return best;
}

const char *insn_malformed(const struct insn *insn, size_t available)
{
	static const char *const bad_field[] = {
		"its dst field is unused and must be zero",
		"its src field has a value that this opcode does not take",
		"its offset field has a value that this opcode does not take",
		"its imm field has a value that this opcode does not take",
		"its second imm field is unused and must be zero",
	};
	const struct form *form;
	u32 wrong;

	if (insn->code == CODE_WIDE) {
		if (available < 2)
			return "the second half of this 64-bit load is missing";
		if (insn[1].code || insn[1].dst || insn[1].src || insn[1].off)
			return "the second half of a 64-bit load must be zero except for its imm";
	}
	form = closest_form(insn);
	if (!form)
		return "its opcode is unknown";
	wrong = misfits(form, insn);
	if (wrong)
		return bad_field[__builtin_ctz(wrong)];
	if ((insn->dst >= REG_COUNT && insn->dst != form->fixed.dst) ||
	    (insn->src >= REG_COUNT && insn->src != form->fixed.src))
		return "it names a register above r10";
	return NULL;
}

static int print_signed(char *text, size_t room, s64 value, const char *plus, const char *minus)
{
	return snprintf(text, room, "%s0x%" PRIx64, value < 0 ? minus : plus,
			value < 0 ? -(u64)value : (u64)value);
}

static int print_operand(char *text, size_t room, char operand, const struct insn *insn)
{
	switch (operand) {
	case 'd':
		return snprintf(text, room, "%d", insn->dst);
	case 's':
		return snprintf(text, room, "%d", insn->src);
	case 'o':
	case 'p':
		return print_signed(text, room, operand == 'o' ? insn->off : insn->imm, "+ ", "- ");
	case 't':
	case 'T':
		return print_signed(text, room, operand == 't' ? insn->off : insn->imm, "+", "-");
	case 'i':
		return print_signed(text, room, insn->imm, "", "-");
	case 'w':
		return print_signed(text, room, (s64)insn_wide_imm(insn), "", "-");
	case 'k':
		return snprintf(text, room, "0x%x", insn->src);
	default:
		return snprintf(text, room, "0x%x", (u32)insn[operand == 'n'].imm);
	}
}

const char *insn_print(const struct insn *insn, char text[INSN_TEXT_SIZE])
{
	const struct form *form = closest_form(insn);
	size_t used = 0;

	for (const char *at = form ? form->text : "<unknown>"; *at; at++) {
		if (*at == '$')
			used += print_operand(text + used, INSN_TEXT_SIZE - used, *++at, insn);
		else
			text[used++] = (char)(*at == '~' ? 'r' : *at);
	}
	text[used] = '\0';
	return text;
}
