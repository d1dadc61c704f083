/*
 * Refusals, and all else that is put into words. Nothing here decides a verdict.
 *
 * May include proof.h and domain/.
 */
#pragma once

#include "verifier/domain/access.h"
#include "verifier/explain/reasons.h"
#include "verifier/explain/refusal.h"
#include "verifier/proof.h"

/* refusal.c */
void refusal_note(struct proof *proof, u32 pc, const char *note);
/* Names the value at fault, so that the loop that blurred it can be looked at more closely. */
void refusal_blame(struct proof *proof, const struct value *value);
_Noreturn void refuse(struct proof *proof, const char *hint, const char *format, ...)
	PRINTF_LIKE(3, 4);
const char *verb_in_words(enum verb verb);
/* "<verb> r<reg>, which is <what it is>", with the note and the hint that fit the value. */
_Noreturn void refuse_value(struct proof *proof, enum verb verb, u32 reg, enum wanted wanted);
/* Likewise, where the start of one of the @kind is wanted. */
_Noreturn void refuse_pointer(struct proof *proof, enum verb verb, u32 reg, enum value_kind kind);

/* reasons.c */
struct finding {
	enum reason reason;
	/* The operands. Only those that the reason's row names need be set. */
	s64 number;
	u32 limit;
	const char *name;
	const struct helper *helper;
	const struct map_def *map;
	const struct value *value, *other;
	const struct extent *extent;
};

#define REFUSE(proof, why, ...) \
	refuse_finding(proof, &(const struct finding){ .reason = REASON_##why, __VA_ARGS__ })
_Noreturn void refuse_finding(struct proof *proof, const struct finding *finding);
_Noreturn void refuse_held(struct proof *proof, const struct state *state, u32 place,
			   enum verb verb);
/* No place is vacant for the @resource. */
_Noreturn void refuse_one_more(struct proof *proof, const struct state *state,
			       enum resource resource);

/* access.c */
/* "reads bytes 34..37 of the packet" */
const char *extent_in_words(const struct proof *proof, const struct extent *extent,
			    char text[PROBLEM_SIZE]);
/* Points at the comparison that last bounded the offset or the size, whichever varies. */
void blame_bounds(struct proof *proof, const struct extent *extent);
_Noreturn void refuse_outside(struct proof *proof, const struct extent *extent, s64 begin, s64 end);
_Noreturn void refuse_past_packet(struct proof *proof, const struct state *state,
				  const struct extent *extent, s64 excess);
_Noreturn void refuse_unbounded(struct proof *proof, const struct extent *extent);
/* The @value does not fit a slot of @class_id: in a store, or at byte @at of a value for @def. */
_Noreturn void refuse_slot_store(struct proof *proof, const struct value *value, u32 class_id);
_Noreturn void refuse_record(struct proof *proof, const struct map_def *def, u32 at,
			     const struct value *value, u32 class_id);

/* describe.c */
enum { VALUE_TEXT_SIZE = 256 };
/* In words, for a refusal: "a pointer to the stack". */
const char *value_in_words(const struct program *program, const struct value *value,
			   char text[VALUE_TEXT_SIZE]);
/* The region alone: "the packet". */
const char *region_in_words(const struct program *program, const struct value *pointer,
			    char text[VALUE_TEXT_SIZE]);
/* "3", or "3..7". */
const char *span_in_words(s64 first, s64 last, char text[VALUE_TEXT_SIZE]);

/* listing.c: a state_observer whose context is a struct listing. */
struct listing {
	FILE *out;
	const struct program *program;
	const struct source_line *line; /* the last one shown */
};

void list_state(void *context, const struct frame_facts *facts, u32 pc, const struct state *state);
