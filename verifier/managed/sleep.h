/* The part of a proof that concerns flow programs. */
#pragma once

#include "verifier/proof.h"

/* sleep.c */

/* Refuses what only a flow program may call, in any other. */
void check_flow_call(struct proof *proof, const struct helper *helper);

/* The result of a flow program's function. For kelp_next(), @state becomes that after the sleep. */
struct value step_flow_call(struct proof *proof, struct state *state, const struct helper *helper);

/* Lists the words of @site, given the slots of each frame that may be read after it. */
void lay_out_sleep(struct proof *proof, struct sleep_site *site, const struct frame_facts *frame,
		   const u64 live_slots[MAX_FRAMES]);

/* live_stack.c */

/* Lays out every sleep site of the finished proof. */
void lay_out_sleeps(struct proof *proof);
