/*
 * The part of a proof that concerns the heap, and programs that sleep.
 *
 * May include domain/, relations/, step/, check/ and explain/.
 */
#pragma once

#include "verifier/domain/domain.h"

/* references.c */

/* What a slot of @class_id may hold. */
struct value slot_value(struct proof *proof, u32 class_id);

/* Has the buffer in @reg that @helper copies to a value of @def checked, slot by slot. */
void pass_record(struct proof *proof, struct state *state, const struct helper *helper, u32 reg,
		 const struct map_def *def);

/* heap_call.c */

/* The result of a call whose arguments have been checked. @size is its ARG_CONSTANT_SIZE. */
struct value step_heap_call(struct proof *proof, struct state *state, const struct helper *helper,
			    u32 size);

/* roots.c */

struct root root_at(const struct proof *proof, const struct frame_layout *layout, u32 depth,
		    u32 place);

/* The current call may move objects: adds @state to its stack map, or spoils what cannot be. */
void note_collection(struct proof *proof, struct state *state);

/* A barred place of the current call may hold no pointer that the call would have to rewrite. */
bool place_is_barred(struct proof *proof, u32 depth, u32 place);
void bar_place(struct proof *proof, u32 depth, u32 place);

/* Objects may have moved where no stack map applies. */
void state_lose_references(struct proof *proof, struct state *state);

/* sleep.c */

/* @state becomes that after kelp_next(), whose result this gives. */
struct value step_sleep(struct proof *proof, struct state *state);

/* Lists the words of @site, given the slots of each frame that may be read after it. */
void lay_out_sleep(struct proof *proof, struct sleep_site *site, const struct frame_facts *frame,
		   const u8 *live_words);

/* live_stack.c */

/* Lays out every sleep site of the finished proof. */
void lay_out_sleeps(struct proof *proof);
