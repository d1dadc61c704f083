/*
 * What a proof is written with. A proof is a function that proofs/prove runs on unknown values;
 * it includes the shipped C that it is about, and is never linked. See docs/proofs.md.
 */
#pragma once

#include "base/types.h"

#define PROOF(name)              \
	void proof_##name(void); \
	void proof_##name(void)

/* Leaves out the values for which @holds is false, from here on. */
void assume(bool holds);
void claim(bool holds);

/*
 * From here on, claims are put to the solver in integers. That is quick for bounds, and knows
 * next to nothing of bitwise operations: lemmas say what is needed of those.
 */
void reason_in_integers(void);

/* Proved in bits and from no assumption, and then assumed. */
void lemma(bool holds);

/* Any number of @count bits, and any contents for an object. */
u64 any_bits(unsigned count);
void forget(void *object, size_t size);

/* Zeros that outlive the function. */
void *new_object(size_t size);

/* Unrolling stops after so many tests of a loop's condition, and it is claimed that these suffice.
 */
void loops_end_within(unsigned tests);

/* The proof is made once for each answer, which keeps each formula small. */
unsigned each_below(unsigned limit);

#define EACH_OF(...) \
	(((const unsigned[]){ __VA_ARGS__ })[each_below(ARRAY_SIZE(((unsigned[]){ __VA_ARGS__ })))])

/*
 * contract_F() takes the place of F() in every call. A proof that calls it by its own name
 * proves it, and only then does it run F(): so what is relied on is the text that was proved.
 *
 * model_F() takes F()'s place too, and is trusted.
 */
#define STAND_IN static __attribute__((used))

bool is_proving(void);

#define requires(holds) (is_proving() ? assume(holds) : claim(holds))
#define ensures(holds) (is_proving() ? claim(holds) : assume(holds))

static inline bool implies(bool premise, bool conclusion)
{
	return !premise || conclusion;
}
