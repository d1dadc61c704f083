/*
 * Which bytes of the stack may be read after each sleep, worked out backwards.
 *
 * demand.c guesses from the look of the code. Freezing must be sure, so this waits for
 * the finished proof and goes by the bytes that it found each instruction to touch.
 */
#include <string.h>

#include "verifier/managed/managed.h"

/* A byte for each word of all frames, counted down from the entry's r10; a bit for each byte. */
struct live_bytes {
	u8 slots[MAX_STACK_SIZE / SLOT_SIZE];
};

struct sweep {
	struct proof *proof;
	bool has_grown;
	bool lays_out;
};

static size_t slots_through(const struct proof *proof, const struct variant *frame)
{
	return (size_t)(frame->facts.depth + 1) * words_per_frame(proof->facts);
}

static bool add_live(u8 *to, const u8 *from, size_t count)
{
	u8 added = 0;

	for (size_t i = 0; i < count; i++) {
		added |= from[i] & ~to[i];
		to[i] |= from[i];
	}
	return added;
}

static void set_live(struct live_bytes *live, const struct pointer_facts *where, bool is_live)
{
	for (s32 at = where->begin, bytes; where->regions & REGION_STACK && at < where->end;
	     at += bytes) {
		const u32 slot = word_at(at);
		const s32 into = at - word_offset(slot);
		u8 mask;

		bytes = MIN(SLOT_SIZE - into, where->end - at);
		mask = (u8)(low_mask((u32)bytes) << into);
		live->slots[slot] = is_live ? live->slots[slot] | mask : live->slots[slot] & ~mask;
	}
}

/* What is written on all paths was not needed before. */
static void overwrite(struct live_bytes *live, const struct pointer_facts *where, u32 bytes)
{
	if (where->regions == REGION_STACK && where->end - where->begin == (s32)bytes)
		set_live(live, where, false);
}

static void step_back_helper(struct live_bytes *live, const struct call_facts *call)
{
	for (u32 i = 0; i < ARG_COUNT; i++)
		if (arg_is_filled(call->helper->args[i]))
			overwrite(live, &call->args[i], MAX_FRAME_SIZE - call->most_unfilled);
	for (u32 i = 0; i < ARG_COUNT; i++)
		if (!arg_is_filled(call->helper->args[i]))
			set_live(live, &call->args[i], true);
}

static void lay_out(struct proof *proof, struct sleep_site *site, const struct variant *frame,
		    const struct live_bytes *live)
{
	lay_out_sleep(proof, site, &frame->facts, live->slots);
	count_copies(proof, frame, 2 * site->words.count); /* to freeze, and to thaw */
}

static void sweep_frame(struct sweep *sweep, const struct variant *frame, struct live_bytes *live);

/* All that a shared frame touches is taken to be read, and so is all past FRAME_SIZE. */
static void step_back_shared(u32 words, const struct shared_facts *shared, struct live_bytes *live,
			     size_t count)
{
	for (size_t slot = 0; slot < count; slot++)
		if (slot % words >= SLOT_COUNT ||
		    shared->outer_slots[slot / words] & BIT(slot % words))
			live->slots[slot] = UINT8_MAX;
}

/* A callback may run any number of times, so all that it needs is needed after it too. */
static void step_back_callees(struct sweep *sweep, const struct call_facts *call,
			      struct live_bytes *live, size_t count)
{
	for_each_callee(callee, call) {
		if (callee->shared)
			step_back_shared(words_per_frame(sweep->proof->facts), callee->shared, live,
					 count);
		else if (call->helper && variant_of(callee)->blocks[0].live)
			add_live(live->slots, variant_of(callee)->blocks[0].live, count);
	}
	for_each_callee(callee, call) {
		struct live_bytes inner;

		if (callee->shared)
			continue;
		memcpy(inner.slots, live->slots, count);
		memset(inner.slots + count, 0, words_per_frame(sweep->proof->facts));
		sweep_frame(sweep, variant_of(callee), &inner);
		if (call->helper)
			add_live(live->slots, inner.slots, count);
		else
			memcpy(live->slots, inner.slots, count);
	}
}

static void step_back(struct sweep *sweep, const struct variant *frame, u32 pc,
		      const struct live_bytes *at_exit, struct live_bytes *live)
{
	const struct insn insn = sweep->proof->program->insns.at[pc];
	const struct insn_facts *facts = facts_at(&frame->facts, pc);
	const enum insn_class class = insn_class(insn);

	if (!(facts->flags & FACT_REACHED))
		return;
	if (class == CLASS_LDX || (class == CLASS_STX && insn_mode(insn) == MODE_ATOMIC)) {
		set_live(live, &facts->access, true);
	} else if (class == CLASS_ST || class == CLASS_STX) {
		overwrite(live, &facts->access, insn_bytes(insn));
	} else if (class == CLASS_JMP && insn_op(insn) == JMP_CALL) {
		step_back_callees(sweep, facts->call, live, slots_through(sweep->proof, frame));
		if (!facts->call->helper)
			return;
		if (facts->call->sleep && sweep->lays_out)
			lay_out(sweep->proof, facts->call->sleep, frame, live);
		if (facts->call->helper->form == FORM_TAIL_CALL)
			add_live(live->slots, at_exit->slots, slots_through(sweep->proof, frame));
		step_back_helper(live, facts->call);
	}
}

static void sweep_block(struct sweep *sweep, const struct variant *frame, u32 index,
			const struct live_bytes *at_exit)
{
	const struct basic_block *block = &frame->routine->blocks[index];
	const size_t count = slots_through(sweep->proof, frame);
	struct block_notes *notes = &frame->blocks[index];
	struct live_bytes live;

	if (block->end == END_EXIT)
		memcpy(live.slots, at_exit->slots, count);
	else
		memset(live.slots, 0, count);
	for (u32 edge = 0; edge < 2 && block->next[edge] != NO_BLOCK; edge++)
		if (frame->blocks[block->next[edge]].live)
			add_live(live.slots, frame->blocks[block->next[edge]].live, count);
	for (u32 pc = block->last + 1; block->end != END_LATCH && pc-- > block->start;)
		step_back(sweep, frame, pc, at_exit, &live);
	if (!notes->live) {
		notes->live = arena_new(&sweep->proof->arena, u8, count);
		spend(sweep->proof, count / 8);
	}
	sweep->has_grown |= add_live(notes->live, live.slots, count);
	spend(sweep->proof, 1 + count / SLOT_COUNT + (block->last - block->start) / 2);
}

/* Turns what is needed after @frame into what is needed before it. */
static void sweep_frame(struct sweep *sweep, const struct variant *frame, struct live_bytes *live)
{
	for (u32 index = frame->routine->block_count; index--;)
		sweep_block(sweep, frame, index, live);
	memcpy(live->slots, frame->blocks[0].live,
	       slots_through(sweep->proof, frame) - words_per_frame(sweep->proof->facts));
}

void lay_out_sleeps(struct proof *proof)
{
	const struct variant *entry = variant_of(proof->facts->entry);
	struct sweep sweep = { .proof = proof };
	struct live_bytes nothing = { 0 };

	do {
		sweep.has_grown = false;
		sweep_frame(&sweep, entry, &nothing);
	} while (sweep.has_grown);
	sweep.lays_out = true;
	sweep_frame(&sweep, entry, &nothing);
}
