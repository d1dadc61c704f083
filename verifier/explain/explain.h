/*
 * Refusals, and all else that is put into words. Nothing here decides a verdict.
 *
 * May include proof.h and domain/.
 */
#pragma once

#include "verifier/explain/refusal.h"
#include "verifier/proof.h"

/* refusal.c */
void refusal_note(struct proof *proof, u32 pc, const char *note);
/* Names the value at fault, so that the loop that blurred it can be looked at more closely. */
void refusal_blame(struct proof *proof, const struct value *value);
_Noreturn void refuse(struct proof *proof, const char *hint, const char *format, ...)
	PRINTF_LIKE(3, 4);
extern const char A_NUMBER[]; /* what is wanted where an address would leak */
extern const char A_VALUE[];
/* "<use> r<reg>, which is <what it is>", with the note and the hint that fit the value. */
_Noreturn void refuse_value(struct proof *proof, const char *use, u32 reg, const char *wanted);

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
