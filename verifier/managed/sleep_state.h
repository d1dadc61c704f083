/*
 * The states in which a program goes to sleep, kept with the facts so that frames from a file can
 * be checked against them. A sleep forgets the packet's length and all premises, so what is left
 * is in the values and the loops' counts.
 */
#pragma once

#include "verifier/domain/state.h"
#include "verifier/sleep_site.h"

enum {
	MAX_SLEEP_STATE_BYTES = 32 << 20, /* for all sites of a program */
	MAX_KEPT_VALUES = MAX_FRAMES * (REG_COUNT + SLOT_COUNT),
};

struct kept_value {
	struct value value;
	u8 depth, place;
	/* Rings through the values that share its symbol, and its object. */
	u16 next_linked, next_of_object;
};

struct kept_frame {
	__attribute__((packed, aligned(8))) place_set present;
	u64 dirty, secret;
};

struct sleep_state {
	const struct sleep_state *next;
	u8 counts[COUNTED_LOOPS];
	u32 count;
	struct kept_frame *frames; /* by depth */
	struct kept_value values[];
};

struct proof;

/* Adds @state, as it is when the call has returned, to those of @site. */
void keep_sleep_state(struct proof *proof, struct sleep_site *site, const struct state *state);
