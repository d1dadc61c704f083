/* Calls of kelp.h, chosen by an input. Two targets make them, on different handles. */
#pragma once

#include "fuzz/choices.h"
#include "kelp.h"

enum { CALL_BYTES = 12 }; /* of an input, for each call */

/* A program with a map of each kind, which writes and resizes packets and sends events. */
struct kelp *open_subject(struct kelp_options options);

/* The helper that it calls. */
extern const struct kelp_helper subject_helper;

struct call_result {
	const char *name;
	int status;
	u32 digest; /* of all that the call gave back */
};

/* Every buffer has just the size that the call is told, so that sanitizers see any overrun. */
struct call_result make_call(struct kelp *kelp, struct choices choices);
