/* AFL++'s interface for a custom mutator, of which the command hands it a copy in memory. */
#pragma once

#include "base/types.h"

/* The environment variable that names the file of a struct dictionary. */
#define DICTIONARY_VARIABLE "KELP_FUZZ_DICTIONARY"

struct plugin;

struct plugin *afl_custom_init(void *afl, unsigned seed);
void afl_custom_deinit(struct plugin *plugin);

/* Leaves in @changed bytes that last until the next call, and returns their number. */
size_t afl_custom_fuzz(struct plugin *plugin, const u8 *input, size_t size, u8 **changed,
		       const u8 *other, size_t other_size, size_t most);
