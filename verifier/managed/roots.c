/*
 * Stack maps. One map must suit every path to its call: the collector may change a
 * root's word, so that must never be a number other than 0, and it must be able to
 * find the object, from a constant offset or because the word points inside it.
 *
 * A pointer that no map can describe is spoiled, so only its use is refused. If that
 * shows only after some paths have passed, its place is barred and the proof repeated.
 */
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"

enum { CALLBACK_DATA = 3 };

enum interest {
	INTEREST_NONE,	/* a pointer to other memory, which the collector leaves alone */
	INTEREST_KEEPS, /* to a map's value, whose references it keeps alive after a deletion */
	INTEREST_MOVES,
};

/* The pointers that one place has held. */
struct sighting {
	u8 depth, place;
	enum interest interest;
	bool is_exact, is_inside;
	s32 offset;
};

struct root_survey {
	VEC(struct sighting) sightings;
	VEC(struct root) roots;
	struct stored_places unfit[MAX_FRAMES]; /* have held what must not be a root */
};

/* Fills in how a root could hold @value, and says whether one can. */
static bool sight(const struct proof *proof, const struct state *state, const struct value *value,
		  struct sighting *seen)
{
	const struct scalar *offset = &value->scalar;

	if (value->is_displaced)
		return false;
	seen->interest = value_is_in_heap(value) ? INTEREST_MOVES : INTEREST_NONE;
	switch (value->kind) {
	case VALUE_TAGGED:
		seen->is_exact = true;
		break;
	case VALUE_OBJECT:
	case VALUE_SLICE:
		seen->is_inside = scalar_within(offset, 0, region_size(proof, value));
		seen->is_exact = value->kind == VALUE_OBJECT && scalar_is_constant(offset) &&
				 scalar_within(offset, -MAX_CLASS_SIZE, MAX_CLASS_SIZE);
		seen->offset = (s32)offset->wide.smin;
		break;
	case VALUE_ELEMENT:
		if (map_of(proof->program, value)->refs.count &&
		    !map_of(proof->program, value)->is_section)
			seen->interest = INTEREST_KEEPS;
		seen->is_exact = seen->is_inside =
			scalar_within(offset, 0, region_size(proof, value));
		break;
	case VALUE_STACK:
		seen->is_exact = seen->is_inside =
			scalar_within(offset, stack_bottom(state, value), 0);
		break;
	default:
		break;
	}
	return seen->is_exact || seen->is_inside;
}

static void add_sighting(struct proof *proof, struct root_survey *survey, struct sighting seen)
{
	spend(proof, 1 + survey->sightings.count / 16);
	vec_for_each(old, &survey->sightings) {
		if (old->depth != seen.depth || old->place != seen.place)
			continue;
		old->interest = MAX(old->interest, seen.interest);
		old->is_exact &= seen.is_exact && old->offset == seen.offset;
		old->is_inside &= seen.is_inside;
		return;
	}
	vec_push(&proof->facts->arena, &survey->sightings, seen);
}

/* Names a place in the map that lists it. A collision only bars too much. */
static u64 place_key(const struct proof *proof, u32 depth, u32 place)
{
	const struct chain *frame = proof->chain;
	u32 pc = proof->pc;
	u64 key;

	for (; frame->facts->shared && frame->facts->depth > depth; frame = frame->caller)
		pc = frame->call_pc;
	key = (u64)pc << 16 | depth << 8 | place;
	if (frame->facts->shared)
		return mix_key(key, variant_of(frame->facts)->signature);
	for (; frame; frame = frame->caller)
		key = mix_key(key, frame->call_pc);
	return key;
}

bool place_is_barred(struct proof *proof, u32 depth, u32 place)
{
	const u64 key = proof->barred.count ? place_key(proof, depth, place) : 0;

	spend(proof, proof->barred.count / 16);
	vec_for_each(barred, &proof->barred)
		if (*barred == key)
			return true;
	return false;
}

void bar_place(struct proof *proof, u32 depth, u32 place)
{
	if (!place_is_barred(proof, depth, place))
		vec_push(&proof->arena, &proof->barred, place_key(proof, depth, place));
}

/* Only the @places of the frame at @depth can be read after the call. */
static void survey_frame(struct proof *proof, struct root_survey *survey, struct state *state,
			 u32 depth, place_set places)
{
	struct frame *frame = state->frames[depth];
	place_set unfit = (place_set)frame->dirty << PLACE_SLOTS | (~frame->present & ~SLOT_PLACES);

	for_each_place(place, frame->present & (KEPT_PLACES | places)) {
		struct value *value = &frame->at[place];
		struct sighting seen = { .depth = (u8)depth, .place = (u8)place };

		if (value_is_nil(value))
			continue;
		if (places & PLACE(place) && sight(proof, state, value, &seen)) {
			if (!place_is_barred(proof, depth, place)) {
				add_sighting(proof, survey, seen);
				continue;
			}
			suspect_chain(proof);
		}
		unfit |= PLACE(place);
		if (value_is_in_heap(value))
			*value = value_spoiled(SPOIL_UNMAPPED, proof->pc);
	}
	survey->unfit[depth].set |= unfit;
}

struct root root_at(const struct proof *proof, const struct frame_layout *layout, u32 depth,
		    u32 place)
{
	if (place < PLACE_SLOTS)
		return (struct root){ .depth = (u8)depth, .index = (u8)place };
	return (struct root){ .depth = (u8)depth,
			      .is_slot = true,
			      .index = (u8)(place - PLACE_SLOTS),
			      .word = (u16)(depth * words_per_frame(proof->facts) +
					    slot_word(layout, place - PLACE_SLOTS)) };
}

static struct stack_map draw_map(struct proof *proof, const struct state *state,
				 struct root_survey *survey)
{
	survey->roots.count = 0;
	vec_for_each(seen, &survey->sightings) {
		const bool fits = (seen->is_exact || seen->is_inside) &&
				  !(survey->unfit[seen->depth].set & PLACE(seen->place));

		if (fits && seen->interest != INTEREST_NONE) {
			struct root root = root_at(proof, state->frames[seen->depth]->layout,
						   seen->depth, seen->place);

			root.is_interior = !seen->is_exact;
			root.offset = seen->is_exact ? seen->offset : 0;
			vec_push(&proof->facts->arena, &survey->roots, root);
		} else if (seen->interest == INTEREST_MOVES) {
			bar_place(proof, seen->depth, seen->place);
		}
	}
	return (struct stack_map){ survey->roots.count, survey->roots.at };
}

static place_set callers_registers(const struct chain *frame)
{
	return KEPT_PLACES | (frame->is_callback ? PLACE(CALLBACK_DATA) : 0);
}

/* Adds @state to the map of the call at @pc in @frame. Returns the outermost frame in that map. */
static const struct chain *extend_map(struct proof *proof, struct state *state,
				      const struct chain *frame, u32 pc, place_set registers)
{
	struct heap_facts *facts = &facts_at(frame->facts, pc)->call->heap;
	const struct variant *owner = variant_of(frame->facts);
	const u32 before = facts->roots.count;

	if (!facts->survey)
		facts->survey = arena_new(&proof->facts->arena, struct root_survey, 1);
	for (;; frame = frame->caller) {
		const u32 depth = frame->facts->depth;

		survey_frame(proof, facts->survey, state, depth, registers | SLOT_PLACES);
		if (frame->facts->shared || !frame->caller)
			break;
		registers = callers_registers(frame);
	}
	facts->may_collect = true;
	facts->roots = draw_map(proof, state, facts->survey);
	count_copies(proof, owner, MAX(facts->roots.count, before) - before);
	return frame;
}

void note_collection(struct proof *proof, struct state *state)
{
	const struct chain *frame = proof->chain;

	frame = extend_map(proof, state, frame, proof->pc,
			   facts_at(frame->facts, proof->pc + 1)->live & KEPT_PLACES);
	while (frame->caller)
		frame = extend_map(proof, state, frame->caller, frame->call_pc,
				   callers_registers(frame));
	state->newest = 0; /* A collection may have promoted it. */
}

void state_lose_references(struct proof *proof, struct state *state)
{
	for_each_value(value, state)
		if (value_is_in_heap(value))
			*value = value_spoiled(SPOIL_TAIL_CALL, proof->pc);
	state->newest = 0;
}
