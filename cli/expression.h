/* A command's expression: its text, from the command line or from -F, and a handle on its code. */
#pragma once

#include "cli/args.h"

/* The words are the operands from @first on. The caller frees it. NULL once it has reported why. */
char *expression_choose(const struct args *args, int first);

/* All but its link type. */
struct kelp_source expression_source(const struct args *args, const char *text);

/* @code is from KELP_REPORT_COMPILED, or kelp_compile_rules(). */
struct kelp *expression_open(const struct kelp_buffer *code, const struct kelp_options *options,
			     struct kelp_error *error);
