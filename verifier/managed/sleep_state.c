#include "verifier/managed/sleep_state.h"

#include "verifier/proof.h"

static place_set places_of(const struct frame *frame)
{
	return frame->present & (KEPT_PLACES | SLOT_PLACES);
}

static size_t size_of(const struct state *state)
{
	size_t size = sizeof(struct sleep_state);

	for (u32 depth = 0; depth <= state->depth; depth++)
		for (place_set rest = places_of(state->frames[depth]); rest; rest &= rest - 1)
			size += sizeof(struct kept_value);
	return size;
}

/* A constant's symbol says nothing. */
static u32 symbol_of(const struct value *value)
{
	return scalar_is_constant(&value->scalar) ? 0 : value->symbol;
}

static void add_value(struct sleep_state *kept, const struct value *value, u32 depth, u32 place)
{
	const u16 index = (u16)kept->count++;
	struct kept_value *added = &kept->values[index];

	*added = (struct kept_value){ *value, (u8)depth, (u8)place, index, index };
	for (struct kept_value *other = kept->values; other < added; other++) {
		if (added->next_linked == index && symbol_of(value) &&
		    symbol_of(value) == symbol_of(&other->value))
			SWAP(added->next_linked, other->next_linked);
		if (added->next_of_object == index && value->object &&
		    value->object == other->value.object)
			SWAP(added->next_of_object, other->next_of_object);
	}
}

void keep_sleep_state(struct proof *proof, struct sleep_site *site, const struct state *state)
{
	struct arena *arena = &proof->facts->arena;
	const size_t size = size_of(state);
	struct sleep_state *kept;

	proof->sleep_state_bytes += size + (state->depth + 1) * sizeof(*kept->frames);
	site->lacks_states |= proof->sleep_state_bytes > MAX_SLEEP_STATE_BYTES;
	if (site->lacks_states)
		return;
	kept = arena_alloc(arena, 1, size);
	kept->frames = arena_new(arena, struct kept_frame, state->depth + 1);
	memcpy(kept->counts, state->counts, sizeof(kept->counts));
	for (u32 depth = 0; depth <= state->depth; depth++) {
		const struct frame *frame = state->frames[depth];

		kept->frames[depth] =
			(struct kept_frame){ places_of(frame), frame->dirty, frame->secret };
		for_each_place(place, places_of(frame))
			add_value(kept, &frame->at[place], depth, place);
	}
	kept->next = site->states;
	site->states = kept;
}
