/*
 * kelp_next(): what a sleep does to a state, and which words it must keep.
 *
 * One layout must suit every path to the call. Freezing rewrites pointers to the stack
 * and the collector rewrites references, so a place that holds either on one path may
 * hold nothing else but 0 on another. If it does it is barred, as in roots.c.
 */
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/managed/sleep_state.h"

#include "bytecode/abi/map_kinds.h"

/* By frame: its layout, and the places that on some path hold... */
struct sleep_survey {
	const struct frame_layout *layouts[MAX_FRAMES];
	struct stored_places stack[MAX_FRAMES], heap[MAX_FRAMES];
	struct stored_places plain[MAX_FRAMES]; /* anything else that can be used, but for 0 */
};

static struct sleep_site *current_site(struct proof *proof)
{
	struct call_facts *call = current_call(proof);
	struct facts *facts = proof->facts;
	struct sleep_site *site;
	u32 pc = proof->pc;

	if (call->sleep)
		return call->sleep;
	if (facts->sleeps.count == MAX_SLEEP_SITES)
		refuse_too_large(proof,
				 "with every call expanded, it sleeps in more than %d places",
				 MAX_SLEEP_SITES);
	call->sleep = site = arena_new(&facts->arena, struct sleep_site, 1);
	site->index = facts->sleeps.count;
	site->depth = proof->chain->facts->depth;
	site->survey = arena_new(&proof->arena, struct sleep_survey, 1);
	for (const struct chain *frame = proof->chain; frame; frame = frame->caller) {
		if (frame->is_callback)
			REFUSE(proof, SLEEP_IN_CALLBACK);
		site->pcs[frame->facts->depth] = pc;
		site->survey->layouts[frame->facts->depth] = frame->routine->layout;
		pc = frame->call_pc;
	}
	vec_push(&facts->arena, &facts->sleeps, site);
	return site;
}

/* An array's values never leave it. A map of maps may meanwhile have let go of an inner one. */
static bool element_survives(const struct proof *proof, const struct value *value)
{
	return !value->index && map_def_is_array(map_of(proof->program, value));
}

/* One that may be null keeps its name, which it shares only with pointers into its own packet. */
static void age_packet_pointer(struct value *value, struct length length, u32 packet)
{
	value_refresh(value, length);
	value->gap = NO_BOUNDS;
	value->index = EARLIER_PACKET;
	if (!value->may_be_null)
		value->object = packet;
}

static void age_values(struct proof *proof, struct state *state)
{
	const u32 packet = new_name(proof);

	for_each_value(value, state) {
		if (kind_has(value->kind, KIND_TRANSIENT)) {
			value_kill(value, SPOIL_OLD_CONTEXT, proof->pc, makes_up(proof));
		} else if (value->kind == VALUE_ELEMENT && !element_survives(proof, value)) {
			value_kill(value, SPOIL_OLD_ELEMENT, proof->pc, makes_up(proof));
		} else if (value_is_in_this_packet(value)) {
			age_packet_pointer(value, state->length, packet);
			value->site = proof->pc;
		}
	}
	state_move_packet(proof, state);
}

static place_set kept_places(const struct sleep_site *site, const struct chain *frame)
{
	const u32 depth = frame->facts->depth;

	return (facts_at(frame->facts, site->pcs[depth] + 1)->live & KEPT_PLACES) | SLOT_PLACES;
}

static void survey_place(struct proof *proof, struct sleep_survey *survey, struct value *value,
			 u32 depth, u32 place)
{
	const bool is_stack = value->kind == VALUE_STACK && !makes_up(proof); /* so it moves */

	if (value_is_nil(value) || (value->kind == VALUE_SPOILED && value->secret_bytes == 0xff))
		return;
	if (!is_stack && !value_is_in_heap(value))
		survey->plain[depth].set |= PLACE(place);
	else if (place_is_barred(proof, depth, place) ||
		 (is_stack && (value->is_displaced || !value_is_modest(value))))
		*value = value_spoiled(SPOIL_UNFROZEN, proof->pc);
	else
		(is_stack ? survey->stack : survey->heap)[depth].set |= PLACE(place);
}

static void survey_frame(struct proof *proof, struct sleep_survey *survey, struct frame *frame,
			 u32 depth, place_set kept)
{
	place_set stack, heap, plain;

	for_each_place(place, frame->present & kept)
		survey_place(proof, survey, &frame->at[place], depth, place);
	survey->plain[depth].set |= (place_set)(frame->dirty & ~frame->secret) << PLACE_SLOTS;
	stack = survey->stack[depth].set;
	heap = survey->heap[depth].set;
	plain = survey->plain[depth].set;
	for_each_place(place, (stack & heap) | ((stack | heap) & plain))
		bar_place(proof, depth, place);
	spend(proof, 4);
}

/* A frozen frame names its chain of calls, so that cannot be shared. */
struct value step_sleep(struct proof *proof, struct state *state)
{
	struct sleep_site *site = keep_chain_apart(proof) ? NULL : current_site(proof);

	refuse_if_held(proof, state, VERB_SLEEPS);
	age_values(proof, state);
	for (const struct chain *frame = proof->chain; site && frame; frame = frame->caller)
		survey_frame(proof, site->survey, state->frames[frame->facts->depth],
			     frame->facts->depth, kept_places(site, frame));
	note_collection(proof, state);
	if (site)
		keep_sleep_state(proof, site, state);
	return new_pointer(proof, VALUE_CONTEXT, 0);
}

static void add_references(struct proof *proof, struct sleep_site *site,
			   const struct stack_map *map, const place_set *live,
			   enum frozen_kind kind)
{
	for (const struct root *root = map->roots; root && root < map->roots + map->count; root++) {
		const u32 place = root->index + (root->is_slot ? PLACE_SLOTS : 0);

		if (root->is_interior == (kind == FROZEN_INTERIOR) &&
		    (site->survey->heap[root->depth].set & live[root->depth] & PLACE(place)))
			vec_push(&proof->facts->arena, &site->words, { *root, kind });
	}
}

static void add_places(struct proof *proof, struct sleep_site *site,
		       const struct stored_places *sets, const place_set *live,
		       enum frozen_kind kind)
{
	for (u32 depth = 0; depth <= site->depth; depth++)
		for_each_place(place, sets[depth].set & live[depth])
			vec_push(&proof->facts->arena, &site->words,
				 { root_at(proof, site->survey->layouts[depth], depth, place),
				   kind });
}

/* The places of the frame at @depth that are @live, by word, but for POOLED_SLOT. */
static place_set live_places(const struct frame_layout *layout, const u8 *live)
{
	u64 slots = 0;

	for (u32 slot = 0; slot < SLOT_COUNT && !slot_is_pooled(layout, slot); slot++)
		slots |= (u64) !!live[slot_word(layout, slot)] << slot;
	return (place_set)slots << PLACE_SLOTS | KEPT_PLACES;
}

static void add_pooled_words(struct proof *proof, struct sleep_site *site, u32 depth,
			     const u8 *live_words)
{
	const struct frame_layout *layout = site->survey->layouts[depth];
	const u32 first = depth * words_per_frame(proof->facts);

	if (!layout || !(site->survey->plain[depth].set & PLACE(PLACE_SLOTS + POOLED_SLOT)))
		return;
	for (u32 word = 0; word < layout->size / SLOT_SIZE; word++) {
		struct root root = root_at(proof, layout, depth, PLACE_SLOTS + POOLED_SLOT);

		root.word = (u16)(first + word);
		if (layout->slots[word] == POOLED_SLOT && live_words[root.word])
			vec_push(&proof->facts->arena, &site->words, { root, FROZEN_PLAIN });
	}
}

void lay_out_sleep(struct proof *proof, struct sleep_site *site, const struct frame_facts *frame,
		   const u8 *live_words)
{
	const struct stack_map *map = &facts_at(frame, site->pcs[site->depth])->call->heap.roots;
	place_set live[MAX_FRAMES] = { 0 };

	for (u32 depth = 0; depth <= site->depth; depth++)
		live[depth] =
			live_places(site->survey->layouts[depth],
				    &live_words[(size_t)depth * words_per_frame(proof->facts)]);
	site->words.count = 0;
	add_references(proof, site, map, live, FROZEN_VALUE);
	add_references(proof, site, map, live, FROZEN_INTERIOR);
	add_places(proof, site, site->survey->stack, live, FROZEN_STACK);
	add_places(proof, site, site->survey->plain, live, FROZEN_PLAIN);
	for (u32 depth = 0; depth <= site->depth; depth++)
		add_pooled_words(proof, site, depth, live_words);
	if (site->words.count > MAX_FROZEN_WORDS)
		refuse_too_large(proof, "it keeps more than %d bytes of its stack while it sleeps",
				 MAX_FROZEN_WORDS * SLOT_SIZE);
	spend(proof, 1 + site->words.count);
}
