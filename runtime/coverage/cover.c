#include "runtime/coverage/cover.h"

#include <errno.h>

int cover_init(struct cover *cover, const struct atlas *atlas, enum kelp_type type)
{
	const size_t count = (size_t)atlas->places.count * COUNT_KINDS;

	*cover = (struct cover){ .places = atlas->places.at, .outcomes = outcomes_of(type) };
	if (count > UINT32_MAX)
		return -ENOMEM;
	cover->counts = calloc(count, sizeof(*cover->counts));
	cover->touched = calloc(count, sizeof(*cover->touched));
	cover->size = count * (sizeof(*cover->counts) + sizeof(*cover->touched));
	return cover->counts && cover->touched ? 0 : -ENOMEM;
}

void cover_release(struct cover *cover)
{
	free(cover->counts);
	free(cover->touched);
}

void cover_take(struct cover *cover, struct kelp_count *taken)
{
	for (u32 i = 0; i < cover->touched_count; i++) {
		const u32 index = cover->touched[i];

		taken[i] = (struct kelp_count){ index / COUNT_KINDS, index % COUNT_KINDS,
						cover->counts[index] };
		cover->counts[index] = 0;
	}
	cover->touched_count = 0;
}

void cover_return(struct cover *cover, struct cover_frame *frame, u32 pc, bool goes_on)
{
	if (cover->decider != NO_PLACE &&
	    (!goes_on || cover->places[frame->place_of[pc]].flags & PLACE_DELEGATES))
		frame->decider = cover->decider;
	cover->decider = NO_PLACE;
}

/* A function with one result leaves the credit to its caller. A program has none. */
void cover_leave(struct cover *cover, const struct cover_frame *frame, bool is_entry)
{
	cover->decider = frame->decider == NO_PLACE && is_entry ? frame->named : frame->decider;
}

void cover_verdict(struct cover *cover, u32 verdict)
{
	cover_count(cover, cover->decider,
		    KELP_COUNT_VERDICTS + outcome_index(cover->outcomes, verdict));
}
