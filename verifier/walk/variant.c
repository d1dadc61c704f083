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

#include "verifier/proof.h"

enum {
	/* In a function's instances after its first. The compiler takes up to 2 KB for each. */
	FREE_COPIED_INSNS = 1 << 15,
	MAX_COPIED_INSNS = 350000,
	COPIES_PER_INSN = 4,
	MAX_VARIANTS = 16, /* of a function, at one depth */
};

static enum apartness *apartness_of(const struct proof *proof, const struct function *function)
{
	return &proof->verifier->apartness[function - proof->program->functions.at];
}

static struct instance **instances_of(const struct proof *proof, const struct function *function)
{
	return &proof->instances[function - proof->program->functions.at];
}

static bool mark_chain(struct proof *proof, enum apartness apartness)
{
	if (!proof->activation->facts->shared)
		return false;
	for (const struct activation *frame = proof->activation; frame; frame = frame->caller) {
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

void count_copies(struct proof *proof, const struct instance *instance, u32 insns)
{
	const u64 limit = MAX_COPIED_INSNS + (u64)COPIES_PER_INSN * proof->program->insns.count;
	const u64 copied = proof->facts->copied_insns += instance->older ? insns : 0;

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

	for (const struct activation *frame = proof->activation; frame; frame = frame->caller)
		slots += frame->routine->slot_count;
	for (u32 i = 0; i < routine->block_count; i++)
		weight += routine->blocks[i].latch == NO_BLOCK ? 0 : LOOP_WEIGHT;
	return slots * weight / CARRIED_PER_INSN;
}

static struct instance *new_instance(struct proof *proof, const struct function *function,
				     u32 depth, bool is_shared)
{
	struct instance **newest = instances_of(proof, function);
	struct arena *lasting = &proof->facts->arena;
	struct instance *instance;
	struct frame_facts *facts;

	spend(proof, 1 + function->count / 4);
	instance = arena_new(lasting, struct instance, 1);
	instance->older = *newest;
	*newest = instance;
	instance->routine = routine_of(proof, function);
	count_copies(proof, instance,
		     function->count + (is_shared ? 0 : cost_of_callers(proof, instance->routine)));
	instance->blocks =
		arena_new(&proof->arena, struct block_notes, instance->routine->block_count);
	facts = &instance->facts;
	facts->function = function;
	facts->depth = depth;
	facts->insns = arena_new(lasting, struct insn_facts, function->count);
	for (u32 i = 0; i < function->count; i++)
		facts->insns[i].live = instance->routine->live[i];
	if (is_shared) {
		facts->shared = arena_new(lasting, struct shared_facts, 1);
		vec_push(lasting, &proof->facts->shared, facts);
	}
	proof->facts->frame_count = MAX(proof->facts->frame_count, depth + 1);
	return instance;
}

struct instance *entry_instance(struct proof *proof)
{
	proof->instances =
		arena_new(&proof->arena, struct instance *, proof->program->functions.count);
	proof->facts->shared.count = 0;
	proof->facts->copied_insns = 0;
	return new_instance(proof, proof->program->functions.at, 0, false);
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
static struct instance *find_variant(struct proof *proof, const struct function *function,
				     u32 depth, u64 signature, bool is_callback)
{
	struct instance *any = NULL;
	u32 count = 0;

	for (struct instance *old = *instances_of(proof, function); old; old = old->older) {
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

static struct instance *choose_instance(struct proof *proof, const struct function *function,
					const struct state *state, bool is_callback)
{
	const bool may_share = proof->verifier->shares && *apartness_of(proof, function) != APART;
	const u64 signature = signature_of(state, routine_of(proof, function));
	struct instance *instance = NULL;

	if (may_share)
		instance = find_variant(proof, function, state->depth, signature, is_callback);
	if (instance)
		return instance;
	instance = new_instance(proof, function, state->depth,
				may_share || proof->activation->facts->shared);
	instance->signature = signature;
	instance->is_callback = is_callback;
	return instance;
}

struct instance *callee_instance(struct proof *proof, const struct function *function,
				 const struct state *state)
{
	struct call_facts *call = current_call(proof);
	struct instance *instance;
	struct callee *callee;

	for_each_callee(frame, call)
		if (frame->function == function)
			return instance_of(frame);
	instance = choose_instance(proof, function, state, call->helper);
	if (instance->facts.shared)
		instance->facts.shared->call_sites++;
	callee = arena_new(&proof->facts->arena, struct callee, 1);
	*callee = (struct callee){ &instance->facts, call->callees };
	call->callees = callee;
	return instance;
}
