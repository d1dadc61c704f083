/* Each form of a jump or a call on x86-64 reaches exactly the distances that it is chosen for. */
#include "jit/x86_64/encode.c"
#include "proofs/fixups.h"

/* What was asked for. */
static u8 condition, immediate_bytes;

static s64 rel32(const u8 *bytes)
{
	return (s32)(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (u32)bytes[3] << 24);
}

static bool is_jmp(const u8 *bytes, u32 size, s64 distance)
{
	if (size == 2)
		return bytes[0] == 0xeb && 2 + (s8)bytes[1] == distance;
	return size == 5 && bytes[0] == 0xe9 && 5 + rel32(bytes + 1) == distance;
}

PROOF(x86_jmp)
{
	struct code *code = any_code(1);

	x86_jmp(code, THE_LABEL);
	bind_anywhere(code, 1);
	prove_fixup(code, is_jmp);
}

static bool is_jcc(const u8 *bytes, u32 size, s64 distance)
{
	if (size == 2)
		return bytes[0] == (0x70 | condition) && 2 + (s8)bytes[1] == distance;
	return size == 6 && bytes[0] == 0x0f && bytes[1] == (0x80 | condition) &&
	       6 + rel32(bytes + 2) == distance;
}

PROOF(x86_jcc)
{
	struct code *code = any_code(1);

	condition = (u8)any_bits(4);
	x86_jcc(code, condition, THE_LABEL);
	bind_anywhere(code, 1);
	prove_fixup(code, is_jcc);
}

/* The bytes around a displacement only take up room. */
STAND_IN void model_code_bytes(struct code *code, const void *bytes UNUSED, size_t size)
{
	code->bytes.count += (u32)size;
}

/* It counts from the end of the instruction, which is after any immediate. */
static bool is_displacement(const u8 *bytes, u32 size, s64 distance)
{
	return size == 4 && 4 + immediate_bytes + rel32(bytes) == distance;
}

PROOF(x86_call)
{
	struct code *code = any_code(1);

	x86_call_label(code, THE_LABEL);
	bind_anywhere(code, 1);
	prove_fixup(code, is_displacement);
}

PROOF(x86_pooled)
{
	struct code *code = any_code(1);
	const struct opcode op = { .code = 0x81, .imm_bytes = (u8)EACH_OF(0, 1, 4) };

	encode(code, op, true, 0, 0, rm_pool(code, NULL, 8), (s32)EACH_OF(1, 1000));
	immediate_bytes = (u8)(code->bytes.count - code->fixups.at[0].at);
	prove_fixup(code, is_displacement);
}

static bool is_in_reach(const struct code *code, const struct fixup *fixup)
{
	const s32 distance = distance_of(code, fixup);

	return fixup->size == fixup->form->size && fixup->form->least <= distance &&
	       distance <= fixup->form->most;
}

/* Each jump passes over the other and some padding, so widening one may put the other out of reach.
 */
PROOF(layout)
{
	struct code *code = any_code(1);
	const struct fixup *fixups = code->fixups.at;
	const u32 end = code_label(code);

	reason_in_integers();
	code_bind(code, THE_LABEL);
	x86_jmp(code, end);
	code->bytes.count += any_size(1);
	code_align(code, 16, x86_nops);
	x86_jmp(code, THE_LABEL);
	code->bytes.count += any_size(1);
	code_bind(code, end);
	loops_end_within(MAX_FIXUPS + 1);
	code_layout(code);
	claim(is_in_reach(code, &fixups[0]) && is_in_reach(code, &fixups[2]));
	claim(fixups[2].address % 16 == 0 && code_address(code, end) == code->text_size);
}
