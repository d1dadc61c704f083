/* A program to facts, or to one explained refusal. */
#pragma once

#include <stdio.h>

#include "verifier/facts.h"

struct verify_options {
	bool has_exact_len; /* otherwise a packet has 0 to KELP_MAX_PACKET bytes */
	u32 exact_len;
	FILE *states; /* if set, gets the state at each instruction */
	FILE *json;   /* if set, gets the outcome as one JSON object */
};

/* Release @facts afterwards even if this fails. They point into @program. */
int verify(const struct program *program, const struct verify_options *options, struct facts *facts,
	   struct kelp_error *error);
void facts_release(struct facts *facts);
