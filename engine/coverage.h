/* How the places of an engine cross to its host. */
#pragma once

#include "base/types.h"

enum place_text { TEXT_PROGRAM, TEXT_FUNCTION, TEXT_FILE, TEXT_LINE, PLACE_TEXTS };

/* Followed by those of its texts that the place before does not have, each with its NUL. */
struct place_record {
	u32 instruction, size, line, column;
	u16 flags;     /* enum kelp_place_flags */
	u16 new_texts; /* a bit for each enum place_text */
};
