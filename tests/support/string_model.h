/* Random sets of strings, texts that nearly hold them, and a naive search. */
#pragma once

#include "kelp.h"
#include "tests/support/random.h"

enum { MODEL_STRINGS = 600, MODEL_TEXT = 4096 };

struct string_model {
	struct kelp_string strings[MODEL_STRINGS]; /* which all differ */
	u32 count;
	bool ignores_case;
	u8 text[MODEL_TEXT];
	u32 text_size;
};

void string_model_make(struct string_model *model, struct random *random);

/* Adds a string of 1 to KELP_MAX_STRING bytes, unless the set has it or is full. */
void string_model_add(struct string_model *model, const u8 *text, u32 length);

/* A size, which may be 0, for the piece of the text that starts @at. */
u32 string_model_cut(const struct string_model *model, u32 at, struct random *random);

/* The longest string that the text's first @end bytes finish with, or NULL. */
const struct kelp_string *string_model_find(const struct string_model *model, u32 end);
