/*
 * Which facts a call of a function adds to.
 *
 * Every chain of calls is followed, but in a large program chains share their facts:
 * those that reach a function at one depth, with the same kinds of argument, are to
 * its facts just so many more paths. Where paths must agree, as on being at a field
 * of the context, sharing could refuse a sound program. The functions of such a chain
 * are then kept apart, and the attempt is repeated.
 */
#include <errno.h>

#include "verifier/check/check.h"
#include "verifier/walk/live.h"
#include "verifier/walk/walk.h"

enum {
	/* In a function's variants after its first. The compiler takes up to 2 KB for each. */
	FREE_COPIED_INSNS = 1 << 15,
	MAX_COPIED_INSNS = 350000,
	COPIES_PER_INSN = 4,
	MAX_VARIANTS = 16, /* of a function, at one depth */
};

static enum apartness *apartness_of(const struct proof *proof, const struct function *function)
{
	return &proof->verifier->apartness[function - proof->program->functions.at];
}

static struct variant **variants_of(const struct proof *proof, const struct function *function)
{
	return &proof->variants[function - proof->program->functions.at];
}

static bool mark_chain(struct proof *proof, enum apartness apartness)
{
	if (!proof->chain->facts->shared)
		return false;
	for (const struct chain *frame = proof->chain; frame; frame = frame->caller) {
		enum apartness *mark = apartness_of(proof, frame->facts->function);

		*mark = MAX(*mark, apartness);
	}
	return true;
}

bool keep_chain_apart(struct proof *proof)
{
	if (!mark_chain(proof, APART))
		return false;
	proof->must_repeat = true;
	return true;
}

void suspect_chain(struct proof *proof)
{
	mark_chain(proof, SUSPECTED);
}

void keep_suspects_apart(struct proof *proof)
{
	vec_for_each(function, &proof->program->functions) {
		if (*apartness_of(proof, function) != SUSPECTED)
			continue;
		*apartness_of(proof, function) = APART;
		proof->must_repeat = true;
	}
}

void count_copies(struct proof *proof, const struct variant *variant, u32 insns)
{
	const u64 limit = MAX_COPIED_INSNS + (u64)COPIES_PER_INSN * proof->program->insns.count;
	const u64 copied = proof->facts->copied_insns += variant->older ? insns : 0;

	if (copied > FREE_COPIED_INSNS && !proof->verifier->shares) {
		proof->verifier->shares = proof->must_repeat = true;
		arena_fail(&proof->arena, -EAGAIN);
	}
	if (copied > limit)
		refuse_too_large(
			proof,
			"its functions need copies of more than %llu instructions, because they sleep or differ too much from call to call",
			(unsigned long long)limit);
}

/* An inlined frame carries the slots of all its callers to its end, and round each of its loops. */
static u32 cost_of_callers(const struct proof *proof, const struct routine *routine)
{
	enum { CARRIED_PER_INSN = 64, LOOP_WEIGHT = 4 };
	u32 slots = 0, weight = 1;

	for (const struct chain *frame = proof->chain; frame; frame = frame->caller)
		slots += frame->routine->slot_count;
	for (u32 i = 0; i < routine->block_count; i++)
		weight += routine->blocks[i].latch == NO_BLOCK ? 0 : LOOP_WEIGHT;
	return slots * weight / CARRIED_PER_INSN;
}

static struct variant *new_variant(struct proof *proof, const struct function *function, u32 depth,
				   bool is_shared)
{
	struct variant **newest = variants_of(proof, function);
	struct arena *lasting = &proof->facts->arena;
	struct variant *variant;
	struct frame_facts *facts;

	spend(proof, 1 + function->count / 4);
	variant = arena_new(lasting, struct variant, 1);
	variant->older = *newest;
	*newest = variant;
	variant->routine = routine_of(proof, function);
	count_copies(proof, variant,
		     function->count + (is_shared ? 0 : cost_of_callers(proof, variant->routine)));
	variant->blocks =
		arena_new(&proof->arena, struct block_notes, variant->routine->block_count);
	facts = &variant->facts;
	facts->function = function;
	facts->depth = depth;
	facts->layout = variant->routine->layout;
	facts->size = (u32)-frame_bottom(facts->layout);
	facts->insns = arena_new(lasting, struct insn_facts, function->count);
	for (u32 i = 0; i < function->count; i++)
		facts->insns[i].live = variant->routine->live[i];
	if (is_shared) {
		facts->shared = arena_new(lasting, struct shared_facts, 1);
		vec_push(lasting, &proof->facts->shared, facts);
	}
	proof->facts->frame_count = MAX(proof->facts->frame_count, depth + 1);
	return variant;
}

struct variant *entry_variant(struct proof *proof)
{
	proof->variants =
		arena_new(&proof->arena, struct variant *, proof->program->functions.count);
	proof->facts->shared.count = 0;
	proof->facts->copied_insns = 0;
	proof->facts->timer_callbacks.count = 0;
	proof->facts->timer = proof->verifier->options->timer;
	return new_variant(
		proof,
		program_function(proof->program, proof->facts->timer ? proof->facts->timer->pc : 0),
		0, false);
}

/* What facts are most specific about: the kind of each argument, and its map, class or frame. */
static u64 signature_of(const struct state *state, const struct routine *routine)
{
	const struct frame *frame = state_frame(state);
	u64 signature = 0;

	for_each_place(reg, frame->present & routine->live[0] & ARGUMENT_PLACES) {
		const struct value *value = &frame->at[reg];

		signature = mix_key(signature, reg << 8 | value->kind);
		if (value->kind == VALUE_CONTEXT)
			signature = mix_key(signature, (u64)value->scalar.wide.smin);
		else if (!value_is_number(value))
			signature = mix_key(signature, (u64)value->target << 8 | value->index);
	}
	return signature;
}

/* NULL if there is none, or if one of its own is worth a copy. */
static struct variant *find_variant(struct proof *proof, const struct function *function, u32 depth,
				    u64 signature, bool is_callback)
{
	struct variant *any = NULL;
	u32 count = 0;

	for (struct variant *old = *variants_of(proof, function); old; old = old->older) {
		if (old->facts.depth != depth || old->is_callback != is_callback)
			continue;
		if (old->signature == signature)
			return old;
		any = old;
		count++;
	}
	if (count < MAX_VARIANTS &&
	    proof->facts->copied_insns < FREE_COPIED_INSNS + proof->program->insns.count)
		return NULL;
	return any;
}

static struct variant *choose_variant(struct proof *proof, const struct function *function,
				      const struct state *state, bool is_callback)
{
	const bool may_share = proof->verifier->shares && *apartness_of(proof, function) != APART;
	const u64 signature = signature_of(state, routine_of(proof, function));
	struct variant *variant = NULL;

	if (may_share)
		variant = find_variant(proof, function, state->depth, signature, is_callback);
	if (variant)
		return variant;
	variant = new_variant(proof, function, state->depth,
			      may_share || proof->chain->facts->shared);
	variant->signature = signature;
	variant->is_callback = is_callback;
	return variant;
}

struct variant *callee_variant(struct proof *proof, const struct function *function,
			       const struct state *state)
{
	struct call_facts *call = current_call(proof);
	struct variant *variant;
	struct callee *callee;

	for_each_callee(frame, call)
		if (frame->function == function)
			return variant_of(frame);
	variant = choose_variant(proof, function, state, call->helper);
	if (variant->facts.shared)
		variant->facts.shared->call_sites++;
	callee = arena_new(&proof->facts->arena, struct callee, 1);
	*callee = (struct callee){ &variant->facts, call->callees };
	call->callees = callee;
	return variant;
}
