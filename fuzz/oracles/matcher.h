/* The matcher of runtime/strings/ against a naive search. */
#pragma once

#include "tests/support/string_model.h"

/* What a check has exercised. A stride is also the bit for grams with that stride. */
enum {
	SEEN_BYTES = 1 << 4,
	SEEN_NIBBLES = 1 << 5,
	SEEN_SHORT_GRAMS = 1 << 6,
	SEEN_TIERS = 1 << 7,
	SEEN_ALL = (1 << 8) - 1,
};

/* Searches the @model's text in random pieces, with each instruction set that can be run here. */
u32 check_matcher(const struct string_model *model, struct random *random);
