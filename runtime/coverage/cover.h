/* Counting what the interpreter runs, by the places of an atlas. */
#pragma once

#include "bytecode/abi/outcomes.h"
#include "runtime/coverage/places.h"

enum { COUNT_KINDS = KELP_COUNT_VERDICTS + KELP_MAX_OUTCOMES };

struct cover {
	const struct code_place *places;
	struct outcomes outcomes;
	u64 *counts;  /* COUNT_KINDS for each place */
	u32 *touched; /* the indexes of those that are not 0 */
	u32 touched_count;
	size_t size; /* of the two */
	u32 decider; /* of the frame that has just ended, or NO_PLACE */
};

/* What is kept for a frame while it runs. */
struct cover_frame {
	const u32 *place_of; /* by pc */
	u32 named;	     /* the last place with a line, or the last while there is none */
	u32 decider;	     /* of its result so far, or NO_PLACE */
};

/* The @atlas must be complete. Returns 0 or -ENOMEM; release @cover in either case. */
int cover_init(struct cover *cover, const struct atlas *atlas, enum kelp_type type);
void cover_release(struct cover *cover);

/* Moves the counts to @taken, which has room for touched_count of them. */
void cover_take(struct cover *cover, struct kelp_count *taken);

static inline void cover_count(struct cover *cover, u32 place, u32 kind)
{
	const u32 index = place * COUNT_KINDS + kind;

	if (!cover->counts[index]++)
		cover->touched[cover->touched_count++] = index;
}

/* A frame begins at its function's start, or when it is thawed just after the call at @pc. */
static inline struct cover_frame cover_enter(struct cover *cover, const u32 *place_of, u32 pc,
					     bool is_thawed)
{
	if (!is_thawed)
		cover_count(cover, place_of[pc], KELP_COUNT_CALLS);
	cover->decider = NO_PLACE;
	return (struct cover_frame){ place_of, place_of[pc], NO_PLACE };
}

/* Before each instruction. */
static inline void cover_step(struct cover *cover, struct cover_frame *frame, u32 pc)
{
	const u32 index = frame->place_of[pc];
	const struct code_place *place = &cover->places[index];

	if (place->pc != pc)
		return;
	cover_count(cover, index, KELP_COUNT_RUNS);
	if (place->line || !cover->places[frame->named].line)
		frame->named = index;
	if (place->flags & PLACE_DECIDES)
		frame->decider = frame->named;
}

static inline void cover_branch(struct cover *cover, struct cover_frame *frame, u32 pc,
				bool is_taken)
{
	const u32 index = frame->place_of[pc];

	cover_count(cover, index, is_taken ? KELP_COUNT_JUMPS : KELP_COUNT_FALLS);
	if (cover->places[index].flags & (is_taken ? PLACE_DECIDES_JUMPING : PLACE_DECIDES_FALLING))
		frame->decider = frame->named;
}

/* After the call at @pc. One that ends its frame, as a tail call does, has given the result. */
void cover_return(struct cover *cover, struct cover_frame *frame, u32 pc, bool goes_on);

void cover_leave(struct cover *cover, const struct cover_frame *frame, bool is_entry);

/* After a program has given a packet its @verdict. */
void cover_verdict(struct cover *cover, u32 verdict);
