/* Feedback for the compiler: a profile that is made up, and maps that a trial leaves alone. */
#pragma once

#include "fuzz/oracles/usage.h"
#include "jit/jit.h"
#include "tests/support/random.h"

/* Fills in the feedback and relies_on of @options. @usage must cover all that will run. */
void feedback_make(struct jit_options *options, const struct facts *facts,
		   const struct instance *instance, const struct usage *usage,
		   struct random *random);
void feedback_release(struct jit_options *options);
