/*
 * What memcpy, memmove and memset leave on the stack. Their arguments' checks have already made
 * it unknown. Whole words get their numbers back where the place and the size are exact.
 */
#include "verifier/step/step.h"

static bool overlap(const struct value *a, const struct value *b, s64 size)
{
	return value_same_shape(a, b) && a->scalar.wide.smin < b->scalar.wide.smax + size &&
	       b->scalar.wide.smin < a->scalar.wide.smax + size;
}

/* The word that is written @offset bytes in. @source is the second argument. */
static struct value written_word(struct proof *proof, const struct state *state,
				 const struct value *source, s32 offset)
{
	if (value_is_number(source))
		return value_constant((u8)source->scalar.bits.ones * (UINT64_MAX / UINT8_MAX));
	return peek(proof, state, source, offset, SLOT_SIZE);
}

struct value step_written_bytes(struct proof *proof, struct state *state)
{
	const struct frame *frame = state_frame(state);
	const struct value to = frame->at[1], source = frame->at[2];
	const s32 size = (s32)frame->at[3].scalar.wide.smin, begin = (s32)to.scalar.wide.smin;

	if (to.kind != VALUE_STACK || !scalar_is_constant(&to.scalar) ||
	    !scalar_is_constant(&source.scalar) ||
	    overlap(&to, &source, frame->at[3].scalar.wide.smax))
		return to;
	for (s32 at = -begin % SLOT_SIZE; at + SLOT_SIZE <= size; at += SLOT_SIZE) {
		const struct value word = written_word(proof, state, &source, at);

		spend(proof, 1);
		if (value_is_number(&word))
			stack_store(proof, state->frames[to.index], begin + at, SLOT_SIZE, &word);
	}
	return to;
}
