/*
 * The focus: the instructions for whose operands paths are kept apart.
 *
 * Keeping paths apart for all that might matter takes exponential time, and little of it does
 * matter. So the focus starts as the one instruction that was refused. If that is refused
 * again, a jump on the way there may have gone where no run goes, because a merge had blurred
 * what it tests. Those jumps then join the focus, the latest first and more of them each time.
 */
#include "base/bitset.h"
#include "verifier/search/policy.h"
#include "verifier/walk/live.h"

enum { MAX_LESSONS = 64, MOST_STATES = 4096, ROOM_GROWTH = 4 };

/* Each attempt adds to a copy, so that an earlier one can be run again as it was. */
void prepare_focus(struct proof *proof)
{
	const u32 words = BITSET_WORDS(proof->program->insns.count);
	struct focus *focus = &proof->search->policy.focus;
	u64 *copy = arena_new(&proof->verifier->arena, u64, words);

	if (focus->insns)
		memcpy(copy, focus->insns, words * sizeof(*copy));
	focus->insns = copy;
	proof->search->sliced = arena_new(&proof->arena, u64, words);
	proof->search->first_work = proof->verifier->work;
	for (u32 i = 0; i < proof->program->functions.count; i++) {
		struct routine *routine = &proof->verifier->routines[i];

		routine->demanded[DEMAND_FOCUS] = NULL;
		/* Even if no states meet there, for focus_on_slots(). */
		if (focus->lessons && routine->is_ready)
			solve_demand(proof, routine, DEMAND_FOCUS);
	}
}

bool is_in_focus(const struct proof *proof, u32 pc)
{
	return bitset_has(proof->search->policy.focus.insns, pc);
}

void note_flow_into_focus(struct proof *proof, u32 pc)
{
	bitset_add(proof->search->sliced, pc);
}

/* Most of the budget is left for the policies that follow. */
bool may_refocus(const struct policy *policy, const struct proof *proof)
{
	return policy->focus.lessons < MAX_LESSONS &&
	       unrolling_work(proof) < proof->verifier->budget / 2;
}

static bool add_to_focus(const struct policy *policy, u32 pc)
{
	if (bitset_has(policy->focus.insns, pc))
		return false;
	bitset_add(policy->focus.insns, pc);
	return true;
}

bool focus_on_refusal(struct policy *policy, const struct proof *proof)
{
	const bool needs_length = proof->refusal->is_past_packet && !policy->focus.has_length;

	if (!add_to_focus(policy, proof->refusal->pc) && !needs_length)
		return false;
	policy->focus.lessons++;
	policy->focus.has_length |= needs_length;
	policy->focus.jumps = 1;
	return true;
}

static bool add_slots(struct focus *focus, const struct pointer_facts *access, u32 stride)
{
	bool has_grown = false;

	for (s32 at = access->begin & -SLOT_SIZE; at < MIN(access->end, 0); at += SLOT_SIZE) {
		const u32 below = (u32)(-at - 1), slot = below % stride / SLOT_SIZE;

		if (below / stride < MAX_FRAMES && slot < SLOT_COUNT) {
			has_grown |= !(focus->slots[below / stride] & BIT(slot));
			focus->slots[below / stride] |= BIT(slot);
		}
	}
	return has_grown;
}

static bool add_loaded_slots(struct focus *focus, const struct proof *proof,
			     const struct frame_facts *frame)
{
	bool has_grown = false;

	for (u32 i = 0; i < frame->function->count; i++) {
		const u32 pc = frame->function->start + i;
		const struct insn insn = proof->program->insns.at[pc];

		if (bitset_has(proof->search->sliced, pc) && insn_class(insn) == CLASS_LDX &&
		    insn.src != REG_FP && frame->insns[i].access.regions & REGION_STACK)
			has_grown |= add_slots(focus, &frame->insns[i].access,
					       proof->facts->frame_stride);
	}
	return has_grown;
}

/* The look of the code does not say which slots a pointer reads, but the attempt's facts do. */
bool focus_on_slots(struct policy *policy, const struct proof *proof)
{
	bool has_grown = false;

	for (u32 i = 0; i < proof->program->functions.count; i++)
		for (const struct variant *variant = proof->variants[i]; variant;
		     variant = variant->older)
			has_grown |= add_loaded_slots(&policy->focus, proof, &variant->facts);
	policy->focus.lessons += has_grown;
	return has_grown;
}

bool make_room(struct policy *policy, const struct proof *proof)
{
	const struct verifier *verifier = proof->verifier;
	const u64 expected = ROOM_GROWTH * (verifier->work - proof->search->first_work);

	if (!proof->search->is_crowded || policy->max_states >= MOST_STATES ||
	    expected > verifier->budget - verifier->work)
		return false;
	policy->max_alike = policy->max_states *= ROOM_GROWTH;
	return true;
}

bool focus_on_path(struct policy *policy, const struct proof *proof)
{
	u32 added = 0;

	for (u32 trail = proof->state->trail; trail && added < policy->focus.jumps;) {
		const struct choice *choice = &proof->choices.at[trail - 1];

		added += add_to_focus(policy, choice->pc);
		trail = choice->previous;
	}
	policy->focus.lessons++;
	policy->splits_ranges |= added > 0;
	policy->focus.jumps = MAX(4 * added, 1);
	return added;
}
