/*
 * Comparing and merging two states at one instruction.
 *
 * Symbols and objects are names, so both jobs pair them up. Places stay linked
 * in a merge if they are linked alike on both sides. All constants are linked
 * to one another, which is how two cursors that one loop moves become linked.
 */
#include "verifier/relations/premise.h"
#include "verifier/walk/walk.h"

#define NULL_OBJECT UINT32_MAX

struct link {
	u32 symbol; /* 0 for a constant */
	s32 shift;
	bool is_low, exists;
};

struct pairing {
	u32 left, right;
	s64 shift;
	u32 name;
	bool is_low;
};

struct pairings {
	u32 count;
	struct pairing at[MAX_FRAMES * (PLACE_SLOTS + SLOT_COUNT)];
};

/* One comparison or merge, of a left and a right state. */
struct meeting {
	struct proof *proof;
	const struct state *states[2];
	struct length left, right, both;
	u32 loop, rounds;
	u32 steps;
	struct pairings symbols, objects;
};

static void meet(struct meeting *meeting, struct proof *proof, const struct state *left,
		 const struct state *right)
{
	meeting->proof = proof;
	meeting->states[0] = left;
	meeting->states[1] = right;
	meeting->left = left->length;
	meeting->right = right->length;
	meeting->both = (struct length){ MIN(left->length.min, right->length.min),
					 MAX(left->length.max, right->length.max) };
	meeting->steps = meeting->symbols.count = meeting->objects.count = 0;
}

static struct link link_of(const struct value *value)
{
	const u64 constant = value->scalar.bits.ones;

	if (scalar_is_constant(&value->scalar))
		return (struct link){ 0, (s32)constant, (s64)constant != (s32)constant, true };
	return (struct link){ value->symbol, value->shift, value->links_low_half, value->symbol };
}

/* Makes copies of two values that can be compared part by part. */
static void line_up(const struct meeting *meeting, struct value *left, struct value *right)
{
	value_refresh(left, meeting->left);
	value_refresh(right, meeting->right);
	if (left->narrow_bytes != right->narrow_bytes) {
		value_fill_slot(left);
		value_fill_slot(right);
	}
}

/* The first pairing of @pairing.left, which is @pairing itself if there was none. */
static struct pairing *first_pairing(struct meeting *meeting, struct pairings *pairings,
				     struct pairing pairing)
{
	for (u32 i = 0; i < pairings->count; i++)
		if (pairings->at[i].left == pairing.left)
			return &pairings->at[i];
	meeting->steps += pairings->count / 16;
	pairings->at[pairings->count++] = pairing;
	return NULL;
}

static bool object_is_covered(struct meeting *meeting, u32 outer, u32 inner)
{
	const struct pairing *first;

	if (!outer)
		return !inner;
	first = first_pairing(meeting, &meeting->objects,
			      (struct pairing){ .left = outer, .right = inner });
	return !first || first->right == inner;
}

/* A symbol that has only one place says nothing, so only a second place can fail. */
static bool link_is_covered(struct meeting *meeting, const struct value *outer,
			    const struct value *inner)
{
	const struct link from = link_of(outer), to = link_of(inner);
	const struct pairing pairing = { .left = from.symbol,
					 .right = to.symbol,
					 .shift = (s64)from.shift - to.shift,
					 .name = to.exists,
					 .is_low = to.is_low && !from.is_low };
	const struct premise *premises = meeting->states[0]->premises;
	const struct pairing *first;

	if (!from.symbol)
		return true;
	/* The premises may speak of it, so it must mean the same on both sides. */
	if (premises && from.symbol <= premises->last_name)
		return to.symbol == from.symbol && !pairing.shift && !pairing.is_low;
	first = first_pairing(meeting, &meeting->symbols, pairing);
	return !first || (first->name && to.exists && first->right == pairing.right &&
			  first->shift == pairing.shift && !first->is_low && !pairing.is_low);
}

static bool value_covers(struct meeting *meeting, const struct value *a, const struct value *b)
{
	struct value outer, inner;

	if (value_identical(a, b))
		return link_is_covered(meeting, a, b) &&
		       object_is_covered(meeting, a->object, b->object);
	if (a->kind == VALUE_SPOILED)
		return !(value_secret_bytes(b) & ~a->secret_bytes);
	if (pointer_and_nil(a, b))
		return a->may_be_null && object_is_covered(meeting, a->object, NULL_OBJECT);
	if (a->kind == VALUE_TAGGED && a->target == TAGGED_ANY && !value_has_gap(a) &&
	    value_is_managed(b))
		return b->may_be_null <= a->may_be_null &&
		       object_is_covered(meeting, a->object, b->object);
	if (!value_same_shape(a, b) || b->may_be_null > a->may_be_null ||
	    b->is_displaced > a->is_displaced || (b->secret_bytes & ~a->secret_bytes) ||
	    (a->narrow_bytes && a->narrow_bytes != b->narrow_bytes))
		return false;
	outer = *a;
	inner = *b;
	value_refresh(&inner, meeting->right);
	if (!outer.narrow_bytes)
		value_fill_slot(&inner);
	return scalar_covers(&outer.scalar, &inner.scalar) &&
	       bounds_cover(bounds_unpack(outer.gap), value_gap(&inner, meeting->right)) &&
	       tie_is_covered(&outer, &inner, meeting->states[1]) &&
	       link_is_covered(meeting, &outer, &inner) &&
	       object_is_covered(meeting, outer.object, inner.object);
}

/* What is unset in @outer was never read from there on, so it covers anything. */
static bool frame_covers(struct meeting *meeting, const struct frame *outer,
			 const struct frame *inner)
{
	const place_set unset = unset_on_one_side(outer, inner);
	const u64 absent = ~(u64)((outer->present | inner->present) >> PLACE_SLOTS);

	if ((unset & outer->present) || (inner->dirty & ~outer->dirty & absent) ||
	    (inner->secret & ~outer->secret & absent))
		return false;
	for_each_place(place, (outer->present | inner->present) & ~unset) {
		struct value scratches[2];

		meeting->steps++;
		if (!value_covers(meeting, frame_get(outer, place, &scratches[0]),
				  frame_get(inner, place, &scratches[1])))
			return false;
	}
	return true;
}

bool state_covers(struct proof *proof, const struct state *outer, const struct state *inner)
{
	bool covers = hold_the_same(outer, inner) && outer->length.min <= inner->length.min &&
		      outer->length.max >= inner->length.max;
	struct meeting meeting;

	for (u32 i = 0; i < COUNTED_LOOPS; i++)
		covers &= outer->counts[i] == inner->counts[i] || outer->counts[i] == COUNT_ANY;
	if (covers && outer->premises)
		covers =
			common_premises(proof, outer->premises, inner->premises) == outer->premises;
	meet(&meeting, proof, outer, inner);
	if (outer->newest)
		covers &=
			inner->newest && object_is_covered(&meeting, outer->newest, inner->newest);
	for (u32 depth = outer->depth + 1; covers && depth--;)
		covers = frame_covers(&meeting, outer->frames[depth], inner->frames[depth]);
	spend(proof, 1 + meeting.steps / 2);
	return covers && sums_are_covered(proof, outer, inner);
}

/* The one name for what is @left on the left and @right, moved by @shift, on the right. */
static u32 merged_name(struct meeting *meeting, struct pairings *pairings, u32 left, u32 right,
		       s64 shift)
{
	if (left == right && !shift)
		return left;
	for (u32 i = 0; i < pairings->count; i++) {
		const struct pairing *pairing = &pairings->at[i];

		if (pairing->left == left && pairing->right == right && pairing->shift == shift)
			return pairing->name;
	}
	meeting->steps += pairings->count / 16;
	pairings->at[pairings->count] = (struct pairing){
		.left = left, .right = right, .shift = shift, .name = new_name(meeting->proof)
	};
	return pairings->at[pairings->count++].name;
}

static void merge_links(struct meeting *meeting, struct value *merged, const struct value *left,
			const struct value *right)
{
	const struct link a = link_of(left), b = link_of(right);

	merged->symbol = a.exists && b.exists ? merged_name(meeting, &meeting->symbols, a.symbol,
							    b.symbol, (s64)a.shift - b.shift) :
						0;
	merged->shift = merged->symbol ? a.shift : 0;
	merged->links_low_half = merged->symbol && (a.is_low || b.is_low);
}

static struct value merge_alike(struct meeting *meeting, const struct value *left,
				const struct value *right)
{
	const struct bounds a = value_gap(left, meeting->left),
			    b = value_gap(right, meeting->right);
	struct bounds gap = bounds_join(a, b);
	struct value merged = *left;

	scalar_join(&merged.scalar, &right->scalar);
	if (merged.loop == NO_PC)
		merged.loop = right->loop;
	if (b.max > a.max)
		merged.site = right->site;
	if (meeting->loop != NO_PC && !scalar_covers(&left->scalar, &right->scalar))
		merged.loop = meeting->loop;
	if (meeting->rounds) {
		widen_scalar(meeting->proof, &merged.scalar, &left->scalar, right, meeting->rounds);
		gap = widen_gap(meeting->proof, gap, a, right, meeting->rounds);
	}
	value_set_gap(&merged, gap, meeting->both);
	if (left->level || right->level || meeting->loop != NO_PC)
		merge_ties(&merged, (const struct value *[]){ left, right }, meeting->states,
			   meeting->loop != NO_PC ? meeting->proof->loop_depth : 0,
			   meeting->rounds);
	merge_links(meeting, &merged, left, right);
	merged.object = merged_name(meeting, &meeting->objects, left->object, right->object, 0);
	merged.may_be_null |= right->may_be_null;
	merged.is_displaced |= right->is_displaced;
	merged.secret_bytes |= right->secret_bytes;
	return merged;
}

/* The length on the pointer's side goes into its gap, and so holds again after a null test. */
static struct value merge_with_null(struct meeting *meeting, const struct value *pointer,
				    bool is_left)
{
	struct value merged = *pointer;

	value_set_gap(&merged, value_gap(pointer, is_left ? meeting->left : meeting->right),
		      meeting->both);
	merged.object =
		merged_name(meeting, &meeting->objects, is_left ? pointer->object : NULL_OBJECT,
			    is_left ? NULL_OBJECT : pointer->object, 0);
	merged.may_be_null = true;
	return merged;
}

/* Objects of two classes, or an object and an integer, are still values. */
static struct value merge_managed(struct meeting *meeting, const struct value *left,
				  const struct value *right)
{
	struct value merged = value_pointer(VALUE_TAGGED, TAGGED_ANY, 0);

	merged.object = merged_name(meeting, &meeting->objects, left->object, right->object, 0);
	merged.may_be_null = left->may_be_null || right->may_be_null;
	return merged;
}

static struct value merge_values(struct meeting *meeting, struct value left, struct value right)
{
	struct value spoiled;

	line_up(meeting, &left, &right);
	if (value_same_shape(&left, &right) && left.kind != VALUE_SPOILED)
		return merge_alike(meeting, &left, &right);
	if (pointer_and_nil(&left, &right))
		return merge_with_null(meeting, &left, true);
	if (pointer_and_nil(&right, &left))
		return merge_with_null(meeting, &right, false);
	if (value_is_managed(&left) && value_is_managed(&right))
		return merge_managed(meeting, &left, &right);
	spoiled = left.kind == VALUE_SPOILED  ? left :
		  right.kind == VALUE_SPOILED ? right :
						value_spoiled(SPOIL_MIXED, meeting->proof->pc);
	spoiled.secret_bytes = value_secret_bytes(&left) | value_secret_bytes(&right);
	return spoiled;
}

static void merge_frames(struct meeting *meeting, struct frame *frame, const struct frame *other)
{
	const place_set unset = unset_on_one_side(frame, other);
	const place_set places = (frame->present | other->present) & ~unset;
	const u64 absent = ~(u64)(places >> PLACE_SLOTS);

	frame->present &= ~unset;
	frame->dirty |= other->dirty & absent;
	frame->secret |= other->secret & absent;
	for_each_place(place, places) {
		struct value scratches[2], merged;
		const struct value *left = frame_get(frame, place, &scratches[0]);
		const struct value *right = frame_get(other, place, &scratches[1]);

		meeting->steps++;
		if (value_identical(left, right))
			continue;
		meeting->steps += 4;
		merged = merge_values(meeting, *left, *right);
		/* A register always has a link, so that its copies can share it. */
		if (!merged.symbol && place < PLACE_SLOTS && merged.kind != VALUE_SPOILED)
			link_afresh(meeting->proof, &merged);
		frame_set(frame, place, &merged);
	}
}

void state_merge(struct proof *proof, struct state *state, const struct state *other, u32 loop,
		 u32 rounds)
{
	struct placed_sums sums;
	struct meeting meeting;

	meet(&meeting, proof, state, other);
	list_common_sums(proof, meeting.states, loop != NO_PC, rounds, &sums);
	meeting.loop = loop;
	meeting.rounds = rounds;
	if (rounds > 1 && other->length.min < state->length.min)
		meeting.both.min = 0;
	if (rounds && other->length.max > state->length.max)
		meeting.both.max = KELP_MAX_PACKET;
	for (u32 depth = 0; depth <= state->depth; depth++)
		merge_frames(&meeting, state->frames[depth], other->frames[depth]);
	state->newest =
		state->newest && other->newest ?
			merged_name(&meeting, &meeting.objects, state->newest, other->newest, 0) :
			0;
	/* A refusal shows the path that proved least. */
	if (other->length.min < state->length.min) {
		state->length_check = other->length_check;
		state->trail = other->trail;
	}
	state->length = meeting.both;
	for (u32 i = 0; i < COUNTED_LOOPS; i++)
		if (state->counts[i] != other->counts[i])
			state->counts[i] = COUNT_ANY;
	restore_sums(state, &sums);
	if (state->premises)
		state->premises = common_premises(proof, state->premises, other->premises);
	if (rounds && rounds <= PATIENT_ROUNDS)
		apply_ties(proof, state, proof->loop_depth);

	state->is_widened |= other->is_widened || loop != NO_PC;
	spend(proof, 1 + meeting.steps / 2);
}
