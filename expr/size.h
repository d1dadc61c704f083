/* A quick estimate of the work that an expression is for libpcap, to refuse it before that. */
#pragma once

#include "base/types.h"
#include "kelp.h"

/* Each term weighs 1, a port 2 and a port range 3. */
struct expr_size {
	u32 weight, operators;
};

struct expr_size expr_measure(const char *expr);

/* @as_optimised is as in struct outline. */
int expr_check_size(struct expr_size size, bool as_optimised, struct kelp_error *error);
