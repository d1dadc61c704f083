/* Between alu.c and idioms.c. */
#pragma once

#include "verifier/step/step.h"

/* alu.c: of two numbers or offsets, as a number. */
struct value difference_of(struct proof *proof, struct state *state, const struct value *a,
			   const struct value *b);
/* Of two numbers, unsigned. */
struct value remainder_of(struct proof *proof, struct state *state, unsigned bits,
			  const struct value *a, const struct value *b);

/* idioms.c: @result is what @insn makes of @a and @b, and may become more precise. */
void follow_number_idioms(struct proof *proof, struct state *state, struct insn insn,
			  const struct value *a, const struct value *b, struct value *result);
/* Returns whether it has ended one, so that @result no longer follows from @a and @b alone. */
bool follow_pointer_idioms(struct proof *proof, struct state *state, struct insn insn,
			   const struct value *a, const struct value *b, struct value *result);
