/* `kelp run PROG --mem HEX`: one run on the given bytes, whose length the verifier knows. */
#pragma once

#include "cli/args.h"

/* Prints r0, and returns an enum exit_status. */
int run_on_memory(const struct kelp_source *source, const struct kelp_options *options,
		  const struct args *args);
