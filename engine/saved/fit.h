/* Whether a frozen frame lies within a state that the verifier had at its sleep. */
#pragma once

#include "engine/saved/saved.h"
#include "verifier/managed/sleep_state.h"

/* What stays the same for all frames of one site, on their way to a file or from one. */
struct fitting {
	const struct instance *instance;
	const struct facts *facts;
	const struct restoring *restoring; /* or NULL on the way to a file */
	const struct sleep_site *site;
	s16 word_in[MAX_FRAMES][PLACE_SLOTS + SLOT_COUNT]; /* by place, or -1 */
};

void fitting_init(struct fitting *fitting, const struct instance *instance,
		  const struct restoring *restoring, const struct sleep_site *site);

/*
 * If the frame's @words lie within @state, gives them as the other side has them: a file has
 * made-up addresses, and zeros for what is only a remnant of a real one. On both sides the words of
 * the heap's kinds must be addresses that lead where the collector expects.
 */
bool frame_fits(const struct fitting *fitting, const struct sleep_state *state, const u64 *words,
		u64 *translated);

/* Whether frame_fits() could change any word for this @state. */
bool state_has_addresses(const struct fitting *fitting, const struct sleep_state *state);

static inline bool word_is_in_heap(const struct frozen_word *word)
{
	return word->kind == FROZEN_VALUE || word->kind == FROZEN_INTERIOR;
}
