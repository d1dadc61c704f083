/* Rule sets as programs. */
#pragma once

#include "expr/compiler.h"

struct rule_set {
	const char *const *rules;
	size_t count;
	/*
	 * The verdict is then 0, and the program sends a ring event with the u32 number of each
	 * rule that matches, in any order and perhaps more than once.
	 */
	bool tells_all;
};

int rules_compile(const struct rule_set *set, const struct expr_request *request,
		  struct expr_code *code, struct kelp_error *error);
