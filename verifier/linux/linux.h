/*
 * verifier/linux/: what Linux would refuse in a program that kelp has proved safe.
 *
 * It only advises, so nothing here must be right for safety. Where it cannot tell, it is silent.
 */
#pragma once

#include "verifier/facts.h"

/* Fills in @facts->liberties. A @budget of 0 is the usual one. Returns 0 or -ENOMEM. */
int find_liberties(struct facts *facts, u64 budget);
