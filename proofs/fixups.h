/* What is claimed of each instruction whose form depends on a distance, on either target. */
#pragma once

#include "jit/backend/code.c"
#include "jit/image.c"
#include "proofs/proof.h"

enum { MAX_FORM_BYTES = 8, MAX_FORMS = 2, MAX_FIXUPS = 3, THE_LABEL = 0 };

/*
 * Whether the processor's manual says that these @size bytes are the instruction that was asked
 * for, and lead @distance from their start.
 */
typedef bool decoder_fn(const u8 *bytes, u32 size, s64 distance);

static inline u32 any_size(u32 unit)
{
	const u32 size = (u32)any_bits(30) & -unit;

	assume(size <= MAX_CODE_SIZE);
	return size;
}

/* Code of any length, in units of @unit bytes, and with room for a few fixups and labels. */
static inline struct code *any_code(u32 unit)
{
	struct code *code = new_object(sizeof(*code));

	code->force_far = each_below(2);
	code->pool_alignment = 4096;
	code->bytes.count = any_size(unit);
	code->fixups.at = new_object(MAX_FIXUPS * sizeof(struct fixup));
	code->fixups.capacity = MAX_FIXUPS;
	code->labels.at = new_object(MAX_FIXUPS * sizeof(struct label));
	code->labels.capacity = MAX_FIXUPS;
	code_label(code);
	return code;
}

/* Adds any amount of code, with the label anywhere before or after the fixup. */
static inline void bind_anywhere(struct code *code, u32 unit)
{
	struct label *label = &code->labels.at[THE_LABEL];
	const u32 before = code->bytes.count;

	code->bytes.count = any_size(unit);
	*label = (struct label){ .at = any_size(unit), .fixups = (u32)any_bits(1) };
	assume(before <= code->bytes.count && label->at <= code->bytes.count);
	assume(label->fixups ? label->at >= before : label->at <= before);
}

STAND_IN u32 model_code_constant(struct code *code, const void *bytes UNUSED, u32 size)
{
	code->labels.at[THE_LABEL] = (struct label){ .at = any_size(size), .in_pool = true };
	code->pool.count = any_size(1);
	assume(code->labels.at[THE_LABEL].at < code->pool.count);
	return THE_LABEL;
}

static inline bool reaches(const struct fixup_form *form, u32 operand, s32 distance,
			   decoder_fn *leads)
{
	u8 bytes[MAX_FORM_BYTES] = { 0 };

	assume((uintptr_t)bytes % 4 == 0);
	form->encode(bytes, distance, operand);
	return leads(bytes, form->size, distance);
}

/* The form that is chosen reaches the label, and a shorter one is passed over only if it does not.
 */
static inline void prove_fixup(struct code *code, decoder_fn *leads)
{
	const struct fixup *fixup = &code->fixups.at[0];
	const struct fixup_form *first = fixup->form;
	s32 distance;
	bool first_reaches;

	loops_end_within(MAX_FORMS + 1);
	place_fixups(code);
	first_reaches = reaches(first, fixup->operand, distance_of(code, fixup), leads);
	assume(code_layout(code) <= MAX_CODE_SIZE);
	distance = distance_of(code, fixup);
	claim(fixup->address == fixup->at && fixup->size == fixup->form->size);
	claim((fixup->form == first) == first_reaches);
	if (!is_last_form(first))
		claim(fixup->form == first ||
		      (fixup->form == first + 1 &&
		       reaches(first + 1, fixup->operand, distance, leads)));
}
