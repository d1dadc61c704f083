/* Each form of a branch or a literal load on ARM64 reaches exactly what it is chosen for. */
#include "jit/arm64/encode.c"
#include "jit/arm64/sequence.c"
#include "proofs/fixups.h"

/* What was asked for: the instruction without its distance, and the one with the opposite test. */
static u32 wanted, opposite;

/* Where that distance is. */
static unsigned field_at, field_bits;

static void expect(u32 instruction, u32 flipped, unsigned at, unsigned bits)
{
	wanted = instruction;
	opposite = instruction ^ flipped;
	field_at = at;
	field_bits = bits;
}

static u32 word_at(const u8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (u32)bytes[3] << 24;
}

static bool leads(u32 word, u32 instruction, unsigned at, unsigned bits, s64 distance)
{
	return (word & ~(low_mask(bits) << at)) == instruction &&
	       4 * sign_extend(word >> at, bits) == distance;
}

static bool is_branch(const u8 *bytes, u32 size, s64 distance)
{
	if (size == 4)
		return leads(word_at(bytes), wanted, field_at, field_bits, distance);
	return size == 8 && leads(word_at(bytes), opposite, field_at, field_bits, 8) &&
	       leads(word_at(bytes + 4), 0x14000000, 0, 26, distance - 4);
}

static void prove_branch(struct code *code)
{
	bind_anywhere(code, 4);
	prove_fixup(code, is_branch);
}

PROOF(arm64_b)
{
	struct code *code = any_code(4);
	const bool links = each_below(2);

	expect(links ? 0x94000000 : 0x14000000, 0, 0, 26);
	(links ? a64_bl : a64_b)(code, THE_LABEL);
	prove_branch(code);
}

PROOF(arm64_b_cond)
{
	struct code *code = any_code(4);
	const u32 condition = (u32)any_bits(4);

	assume(condition < 14); /* the last two always hold */
	expect(0x54000000 | condition, 1, 5, 19);
	a64_b_cond(code, condition, THE_LABEL);
	prove_branch(code);
}

PROOF(arm64_cbz)
{
	struct code *code = any_code(4);
	const u32 nonzero = (u32)any_bits(1), wide = (u32)any_bits(1), t = (u32)any_bits(5);

	expect(wide << 31 | 0x34000000 | nonzero << 24 | t, 1 << 24, 5, 19);
	a64_cbz(code, nonzero, wide, (u8)t, THE_LABEL);
	prove_branch(code);
}

PROOF(arm64_tbz)
{
	struct code *code = any_code(4);
	const u32 nonzero = (u32)any_bits(1), bit = (u32)any_bits(6), t = (u32)any_bits(5);

	expect(bit >> 5 << 31 | 0x36000000 | nonzero << 24 | (bit & 31) << 19 | t, 1 << 24, 5, 14);
	a64_tbz(code, nonzero, (u8)t, bit, THE_LABEL);
	prove_branch(code);
}

static u32 pooled_size;

/* The long form is adrp to x16, and a load from there. */
static bool is_literal_load(const u8 *bytes, u32 size, s64 distance)
{
	const u32 adrp = word_at(bytes), load = word_at(bytes + 4),
		  registers = 16 << 5 | (wanted & 31);
	const u64 here = (uintptr_t)bytes, there = here + (u64)distance;
	const s64 pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
	const u64 address =
		(here & ~0xfffULL) + ((u64)pages << 12) + (load >> 10 & 0xfff) * pooled_size;

	if (size == 4)
		return is_branch(bytes, size, distance);
	assume(there % pooled_size == 0);
	return size == 8 && (adrp & 0x9f00001f) == 0x90000010 && address == there &&
	       (load & ~(0xfffU << 10)) ==
		       ((pooled_size == 16 ? 0x3dc00000 : 0xf9400000) | registers);
}

PROOF(arm64_pooled)
{
	struct code *code = any_code(4);
	const u32 t = (u32)any_bits(5);

	pooled_size = EACH_OF(8, 16);
	expect((pooled_size == 16 ? 0x9c000000 : 0x58000000) | t, 0, 5, 19);
	a64_load_pooled(code, (u8)t, NULL, pooled_size);
	prove_fixup(code, is_literal_load);
}
