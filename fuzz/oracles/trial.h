/* A trial: one object is loaded, verified and run, with every oracle watching. */
#pragma once

#include <stdio.h>

#include "bytecode/object.h"

struct trial_settings {
	enum kelp_type type;
	u64 fuel;
	s64 length; /* that the verifier is promised, or -1 */
	u64 seed;   /* of the packets, the maps' contents and the engines' flags */
};

/* What a trial's first program is, and from TRAIT_LOOPS on what it did on some packet. */
enum trial_trait {
	TRAIT_LOADED,
	TRAIT_ACCEPTED,
	TRAIT_GUARDED,
	TRAIT_LANES,
	TRAIT_LOOPS,
	TRAIT_CALLS,
	TRAIT_MAPS,
	TRAIT_PACKETS,
	TRAIT_RESIZES,
	TRAIT_HEAP,
	TRAIT_SLEEPS,
	TRAIT_COUNT,
};

/* From a first line such as "# trial: type=xdp fuel=600 length=-1 seed=7", or else defaults. */
struct trial_settings trial_read(const u8 *text, size_t size);

void trial_write(const struct trial_settings *settings, FILE *out);

/* Writes the settings, and the first program as assembly. */
void trial_show(enum source_format format, const u8 *bytes, size_t size,
		const struct trial_settings *settings, FILE *out);

/* Returns a bit for each trait. @error gets the reason why a program was not accepted. */
u32 trial_run(enum source_format format, const u8 *bytes, size_t size,
	      const struct trial_settings *settings, struct kelp_error *error);
