/* Constants, offsets and branches that may not fit one ARM64 instruction. */
#include <string.h>

#include "jit/arm64/encode.h"

enum { INSTRUCTION = sizeof(u32), ADRP_PAGE = 4096 };

void a64(struct code *code, u32 instruction)
{
	code_bytes(code, &instruction, INSTRUCTION);
}

static u16 halfword(u64 value, u32 shift)
{
	return (u16)(value >> shift);
}

/* A bit for each halfword of @value that is not @filler. */
static u32 halfwords_unlike(u64 value, u16 filler, u32 bits)
{
	u32 unlike = 0;

	for (u32 shift = 0; shift < bits; shift += 16)
		unlike |= (u32)(halfword(value, shift) != filler) << shift / 16;
	return unlike;
}

/* One movz or movn, and a movk for each other halfword that is not right yet. */
static void move_halfwords(struct code *code, bool wide, u8 d, u64 value, bool inverted)
{
	const u32 unlike = halfwords_unlike(value, inverted ? UINT16_MAX : 0, wide ? 64 : 32);
	const u32 first = unlike ? (u32)__builtin_ctz(unlike) * 16 : 0;

	a64(code, a64_move_wide(inverted ? A64_MOVN : A64_MOVZ, wide, d,
				halfword(inverted ? ~value : value, first), first));
	for (u32 shift = first + 16; shift < 64; shift += 16)
		if (unlike >> shift / 16 & 1)
			a64(code, a64_move_wide(A64_MOVK, wide, d, halfword(value, shift), shift));
}

/* Two instructions are the most that beat a load from the pool. */
void a64_constant(struct code *code, u8 d, u64 value)
{
	const bool wide = value > UINT32_MAX;
	const int from_zeros = __builtin_popcount(halfwords_unlike(value, 0, wide ? 64 : 32));
	const int from_ones =
		__builtin_popcount(halfwords_unlike(value, UINT16_MAX, wide ? 64 : 32));
	const int moves = MIN(from_zeros, from_ones);
	u32 field;

	if (moves > 1 && a64_logical_field(value, wide, &field))
		a64(code, a64_logical_imm(A64_ORR, wide, d, ZR, field));
	else if (moves <= 2)
		move_halfwords(code, wide, d, value, from_ones < from_zeros);
	else
		a64_load_pooled(code, d, &value, sizeof(value));
}

bool a64_fits_split(s64 value)
{
	return value > -(1 << 24) && value < 1 << 24;
}

void a64_add_split(struct code *code, bool wide, u8 d, u8 n, s64 value)
{
	if (!a64_fits_add(value)) {
		a64(code, a64_add_imm(A64_ADD_IMM, wide, d, n, value - value % 4096));
		n = d;
		value %= 4096;
	}
	a64(code, a64_add_imm(A64_ADD_IMM, wide, d, n, value));
}

void a64_access_at(struct code *code, enum a64_access access, u32 bytes, u8 t, u8 base, s64 offset)
{
	s64 near = offset & 0xfff;

	if (a64_fits_offset(offset, bytes)) {
		a64(code, a64_access(access, bytes, t, base, offset));
		return;
	}
	if (a64_fits_add(offset))
		near = 0;
	if (a64_fits_add(offset - near) && a64_fits_offset(near, bytes)) {
		a64(code, a64_add_imm(A64_ADD_IMM, true, X16, base, offset - near));
		a64(code, a64_access(access, bytes, t, X16, near));
		return;
	}
	a64_constant(code, X16, (u64)offset);
	a64(code, a64_access_indexed(access, bytes, t, base, X16, false));
}

static void put(u8 *out, u32 instruction)
{
	memcpy(out, &instruction, INSTRUCTION);
}

static u32 distance_field(s32 distance, u32 bits)
{
	return (u32)(distance / INSTRUCTION) & (u32)low_mask(bits);
}

#define REACHES(bits) -(INSTRUCTION << ((bits) - 1)), (INSTRUCTION << ((bits) - 1)) - INSTRUCTION

enum { B = 0x14000000, B_COND = 0x54000000, CBZ = 0x34000000, TBZ = 0x36000000, NONZERO = 1 << 24 };

static void write_26(u8 *out, s32 distance, u32 instruction)
{
	put(out, instruction | distance_field(distance, 26));
}

static void write_19(u8 *out, s32 distance, u32 instruction)
{
	put(out, instruction | distance_field(distance, 19) << 5);
}

static void write_14(u8 *out, s32 distance, u32 instruction)
{
	put(out, instruction | distance_field(distance, 14) << 5);
}

/* The opposite test skips a plain jump. Its short distance is in the same bits for every kind. */
static void write_guarded(u8 *out, s32 distance, u32 instruction)
{
	write_14(out, 2 * INSTRUCTION,
		 instruction ^ (instruction >> 24 == B_COND >> 24 ? 1 : NONZERO));
	write_26(out + INSTRUCTION, distance - INSTRUCTION, B);
}

/* The limit on code size keeps everything within reach of a plain jump. */
static const struct fixup_form jump_forms[] = { { INSTRUCTION, REACHES_ANYWHERE, write_26 } };

static const struct fixup_form conditional_forms[] = {
	{ INSTRUCTION, REACHES(19), write_19 },
	{ 2 * INSTRUCTION, REACHES_ANYWHERE, write_guarded },
};

void a64_b(struct code *code, u32 label)
{
	code_fixup(code, jump_forms, label, B);
}

void a64_bl(struct code *code, u32 label)
{
	code_fixup(code, jump_forms, label, B | 1U << 31);
}

void a64_b_cond(struct code *code, enum a64_condition condition, u32 label)
{
	code_fixup(code, conditional_forms, label, B_COND | condition);
}

void a64_cbz(struct code *code, bool nonzero, bool wide, u8 t, u32 label)
{
	code_fixup(code, conditional_forms, label,
		   CBZ | (u32)wide << 31 | (nonzero ? NONZERO : 0) | t);
}

void a64_tbz(struct code *code, bool nonzero, u8 t, u32 bit, u32 label)
{
	static const struct fixup_form forms[] = {
		{ INSTRUCTION, REACHES(14), write_14 },
		{ 2 * INSTRUCTION, REACHES_ANYWHERE, write_guarded },
	};

	code_fixup(code, forms, label,
		   TBZ | bit / 32 << 31 | (nonzero ? NONZERO : 0) | bit % 32 << 19 | t);
}

enum { LOAD_LITERAL_X = 0x58000000, LOAD_LITERAL_Q = 0x9c000000U };

/* Code is written where it runs, so @out gives the place within the page that adrp works from. */
static void write_far_load(u8 *out, s32 distance, u32 literal_load)
{
	const s64 from_page = (s64)((uintptr_t)out % ADRP_PAGE) + distance;
	const u32 pages = (u32)(from_page / ADRP_PAGE); /* the pool lies ahead */
	const u32 bytes = (literal_load & ~31U) == LOAD_LITERAL_Q ? 16 : 8;

	put(out, 0x90000000 | (pages & 3) << 29 | pages >> 2 << 5 | X16);
	put(out + INSTRUCTION,
	    a64_access(A64_LOAD, bytes, literal_load & 31, X16, from_page % ADRP_PAGE));
}

void a64_load_pooled(struct code *code, u8 t, const void *bytes, u32 size)
{
	static const struct fixup_form forms[] = {
		{ INSTRUCTION, REACHES(19), write_19 },
		{ 2 * INSTRUCTION, REACHES_ANYWHERE, write_far_load },
	};

	code_fixup(code, forms, code_constant(code, bytes, size),
		   (size == 16 ? LOAD_LITERAL_Q : LOAD_LITERAL_X) | (t & 31U));
}

static void fill(u8 *out, size_t size, u32 instruction)
{
	for (size_t at = 0; at < size; at += INSTRUCTION)
		put(out + at, instruction);
}

void a64_nops(u8 *out, size_t size)
{
	fill(out, size, A64_NOP);
}

void a64_traps(u8 *out, size_t size)
{
	fill(out, size, A64_BRK);
}
