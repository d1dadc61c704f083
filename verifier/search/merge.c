/*
 * The values that a merge of two states might have.
 *
 * Symbols and objects are names, so a merge pairs them up. Places stay linked
 * in a merge if they are linked alike on both sides. All constants are linked
 * to one another, which is how two cursors that one loop moves become linked.
 */
#include "verifier/search/policy.h"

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

/* The one name for what is @left on the left and @right, moved by @shift, on the right. */
static u32 merged_name(struct meeting *meeting, struct pairings *pairings, u32 left, u32 right,
		       s64 shift)
{
	struct proof *proof = meeting->proof;

	if (left == right && !shift)
		return left;
	for (u32 i = 0; i < pairings->count; i++) {
		const struct pairing *pairing = &pairings->at[i];

		if (pairing->left == left && pairing->right == right && pairing->shift == shift)
			return pairing->name;
	}
	spend(proof, pairings->count / 32);
	vec_push(&proof->arena, pairings,
		 (struct pairing){
			 .left = left, .right = right, .shift = shift, .name = new_name(proof) });
	return proof->last_name;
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
	spoiled.secret_bytes = value_secret_bytes(&left, makes_up(meeting->proof)) |
			       value_secret_bytes(&right, makes_up(meeting->proof));
	spoiled.symbol = 0;
	return spoiled;
}

struct value propose_value(struct proof *proof, u32 place, const struct value *left,
			   const struct value *right)
{
	struct value merged = merge_values(&proof->search->meeting, *left, *right);

	/* A register always has a link, so that its copies can share it. */
	if (!merged.symbol && place < PLACE_SLOTS && merged.kind != VALUE_SPOILED)
		link_afresh(proof, &merged);
	return merged;
}

u32 propose_object(struct proof *proof, u32 left, u32 right)
{
	struct meeting *meeting = &proof->search->meeting;

	return merged_name(meeting, &meeting->objects, left, right, 0);
}

static struct length merge_lengths(struct length left, struct length right, u32 rounds)
{
	struct length both = { MIN(left.min, right.min), MAX(left.max, right.max) };

	if (rounds > 1 && right.min < left.min)
		both.min = 0;
	if (rounds && right.max > left.max)
		both.max = KELP_MAX_PACKET;
	return both;
}

void plan_merge(struct proof *proof, const struct state *states[2], struct arrival arrival,
		struct merge_plan *plan)
{
	struct meeting *meeting = &proof->search->meeting;

	meeting->proof = proof;
	meeting->states[0] = states[0];
	meeting->states[1] = states[1];
	meeting->left = states[0]->length;
	meeting->right = states[1]->length;
	meeting->both = merge_lengths(meeting->left, meeting->right, arrival.rounds);
	meeting->loop = arrival.loop;
	meeting->rounds = arrival.rounds;
	meeting->symbols.count = meeting->objects.count = 0;

	plan->length = meeting->both;
	plan->applies_ties = arrival.rounds && arrival.rounds <= PATIENT_ROUNDS;
	list_common_sums(states, arrival, &plan->sums);
	plan->inductions.count = 0;
	if (proof->precision.reasons && arrival.loop != NO_PC && !arrival.rounds)
		guess_inductions(states, &plan->inductions);
}
