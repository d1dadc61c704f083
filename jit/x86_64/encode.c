#include "jit/x86_64/encode.h"

#include <string.h>

struct opcode {
	u8 prefix, map, code;
	s8 reg_field;
	u8 imm_bytes, traits;
};

#define AS_OPCODE(name, mnemonic, ...) { __VA_ARGS__ },
static const struct opcode opcodes[] = { X86_OPS(AS_OPCODE) };

enum { REX = 0x40, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };
enum { MOD_PLAIN, MOD_DISP8, MOD_DISP32, MOD_REGISTER };

struct bytes {
	u8 at[16];
	u8 count;
};

static void put(struct bytes *out, u64 value, u8 size)
{
	for (u8 i = 0; i < size; i++)
		out->at[out->count++] = (u8)(value >> 8 * i);
}

static void flush(struct code *code, struct bytes *out)
{
	if (out->count)
		code_bytes(code, out->at, out->count);
	out->count = 0;
}

static u8 triple(u8 top, u8 middle, u8 bottom)
{
	return (u8)(top << 6 | (middle & 7) << 3 | (bottom & 7));
}

static u8 rex_bits(bool wide, u8 reg, struct rm rm)
{
	return (u8)((wide ? REX_W : 0) | (reg & 8 ? REX_R : 0) | (rm.base & 8 ? REX_B : 0) |
		    (rm.index != X86_NO_INDEX && rm.index & 8 ? REX_X : 0));
}

/* Without a REX prefix, byte registers 4 to 7 would be ah to bh. */
static void put_legacy_opcode(struct bytes *out, struct opcode op, u8 rex, u8 reg, struct rm rm)
{
	if (op.prefix)
		put(out, op.prefix, 1);
	if (rex || (op.traits & X86_BYTE_REG && reg >= RSP) ||
	    (op.traits & X86_BYTE_RM && rm.kind == RM_REGISTER && rm.base >= RSP))
		put(out, REX | rex, 1);
	if (op.map == MAP_0F)
		put(out, 0x0f, 1);
	put(out, op.code, 1);
}

static void put_vex_opcode(struct bytes *out, struct opcode op, u8 rex, u8 other)
{
	const u8 prefix = op.prefix == 0x66 ? 1 : op.prefix == 0xf3 ? 2 : op.prefix ? 3 : 0;
	const u8 tail = (u8)((~other & 15) << 3 | ((op.traits & X86_YMM) == X86_YMM) << 2 | prefix);

	if (op.map == MAP_0F && !(rex & ~REX_R)) {
		put(out, 0xc5, 1);
		put(out, (rex ? 0 : 0x80) | tail, 1);
	} else {
		put(out, 0xc4, 1);
		put(out, (u8)((~rex & 7) << 5 | op.map), 1);
		put(out, (rex & REX_W ? 0x80 : 0) | tail, 1);
	}
	put(out, op.code, 1);
}

/* rsp and r12 as a base need a SIB byte, and rbp and r13 a displacement. */
static void put_memory(struct bytes *out, u8 reg, struct rm rm)
{
	const bool has_sib = rm.index != X86_NO_INDEX || (rm.base & 7) == RSP;
	u8 mod = rm.offset == (s8)rm.offset ? MOD_DISP8 : MOD_DISP32;

	if (!rm.offset && (rm.base & 7) != RBP)
		mod = MOD_PLAIN;
	put(out, triple(mod, reg, has_sib ? RSP : rm.base), 1);
	if (has_sib)
		put(out, triple(rm.scale, rm.index == X86_NO_INDEX ? RSP : rm.index, rm.base), 1);
	put(out, (u32)rm.offset, mod == MOD_DISP32 ? 4 : mod);
}

/* Displacements count from the end of their instruction, @size bytes after its start. */
static void write_rel32(u8 *out, s32 distance, u32 size)
{
	const s32 relative = distance - (s32)size;

	memcpy(out, &relative, sizeof(relative));
}

static const struct fixup_form rel32_field[] = { { 4, REACHES_ANYWHERE, write_rel32 } };

static void encode(struct code *code, struct opcode op, bool wide, u8 reg, u8 other, struct rm rm,
		   s32 imm)
{
	struct bytes out = { .count = 0 };

	if (op.reg_field != FROM_REG)
		reg = (u8)op.reg_field;
	if ((op.code == 0x81 || op.code == 0x69) && op.map == MAP_PLAIN && imm == (s8)imm) {
		op.code += 2; /* the twin with a one-byte immediate */
		op.imm_bytes = 1;
	}
	if (op.traits & X86_VEX)
		put_vex_opcode(&out, op, rex_bits(wide, reg, rm), other);
	else
		put_legacy_opcode(&out, op, rex_bits(wide, reg, rm), reg, rm);
	if (rm.kind == RM_REGISTER) {
		put(&out, triple(MOD_REGISTER, reg, rm.base), 1);
	} else if (rm.kind == RM_MEMORY) {
		put_memory(&out, reg, rm);
	} else {
		put(&out, triple(MOD_PLAIN, reg, RBP), 1);
		flush(code, &out);
		code_fixup(code, rel32_field, (u32)rm.offset, 4U + op.imm_bytes);
	}
	put(&out, (u32)imm, op.imm_bytes);
	flush(code, &out);
}

void x86(struct code *code, enum x86_op op, bool wide, u8 reg, struct rm rm, s32 imm)
{
	encode(code, opcodes[op], wide, reg, 0, rm, imm);
}

void x86_vex(struct code *code, enum x86_op op, bool wide, u8 reg, u8 other, struct rm rm, s32 imm)
{
	encode(code, opcodes[op], wide, reg, other, rm, imm);
}

void x86_fixed(struct code *code, enum x86_fixed op)
{
#define AS_FIXED_BYTES(name, mnemonic, bytes) bytes,
	static const char *const fixed[] = { X86_FIXED(AS_FIXED_BYTES) };

	code_bytes(code, fixed[op], strlen(fixed[op]));
}

void x86_cmov(struct code *code, enum x86_condition condition, u8 reg, struct rm rm)
{
	const struct opcode cmov = { 0, MAP_0F, (u8)(0x40 + condition), FROM_REG, 0, 0 };

	encode(code, cmov, true, reg, 0, rm, 0);
}

/* An instruction whose register is added to its opcode. */
static void encode_short(struct code *code, struct opcode op, bool wide, u8 reg, u64 imm)
{
	struct bytes out = { .count = 0 };

	op.code += reg & 7;
	put_legacy_opcode(&out, op, rex_bits(wide, 0, rm_register(reg)), 0, rm_register(reg));
	put(&out, imm, op.imm_bytes);
	flush(code, &out);
}

void x86_bswap(struct code *code, bool wide, u8 reg)
{
	encode_short(code, (struct opcode){ .map = MAP_0F, .code = 0xc8 }, wide, reg, 0);
}

void x86_push(struct code *code, u8 reg)
{
	encode_short(code, (struct opcode){ .code = 0x50 }, false, reg, 0);
}

void x86_pop(struct code *code, u8 reg)
{
	encode_short(code, (struct opcode){ .code = 0x58 }, false, reg, 0);
}

void x86_mov_imm(struct code *code, u8 reg, s32 value)
{
	if (value < 0)
		x86(code, X86_STORE_IMM, true, 0, rm_register(reg), value);
	else
		encode_short(code, (struct opcode){ .code = 0xb8, .imm_bytes = 4 }, false, reg,
			     (u32)value);
}

static void write_short_jump(u8 *out, s32 distance, u32 opcode)
{
	out[0] = (u8)opcode;
	out[1] = (u8)(distance - 2);
}

static void write_long_jmp(u8 *out, s32 distance, u32 opcode UNUSED)
{
	out[0] = 0xe9;
	write_rel32(out + 1, distance, 5);
}

static void write_long_jcc(u8 *out, s32 distance, u32 short_opcode)
{
	out[0] = 0x0f;
	out[1] = (u8)(short_opcode + 0x10);
	write_rel32(out + 2, distance, 6);
}

#define SHORT_JUMP 2, INT8_MIN + 2, INT8_MAX + 2, write_short_jump

void x86_jmp(struct code *code, u32 label)
{
	static const struct fixup_form forms[] = { { SHORT_JUMP },
						   { 5, REACHES_ANYWHERE, write_long_jmp } };

	code_fixup(code, forms, label, 0xeb);
}

void x86_jcc(struct code *code, enum x86_condition condition, u32 label)
{
	static const struct fixup_form forms[] = { { SHORT_JUMP },
						   { 6, REACHES_ANYWHERE, write_long_jcc } };

	code_fixup(code, forms, label, 0x70U + condition);
}

void x86_call_label(struct code *code, u32 label)
{
	code_bytes(code, "\xe8", 1);
	code_fixup(code, rel32_field, label, 4);
}

void x86_nops(u8 *out, size_t size)
{
	static const u8 nops[][8] = {
		{ 0x90 },
		{ 0x66, 0x90 },
		{ 0x0f, 0x1f, 0x00 },
		{ 0x0f, 0x1f, 0x40, 0x00 },
		{ 0x0f, 0x1f, 0x44, 0x00, 0x00 },
		{ 0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00 },
		{ 0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00 },
		{ 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00 },
	};

	for (size_t step; size; size -= step) {
		step = MIN(size, ARRAY_SIZE(nops));
		out = mempcpy(out, nops[step - 1], step);
	}
}

void x86_traps(u8 *out, size_t size)
{
	memset(out, 0xcc, size);
}
