/* How Linux's helpers are stricter than kelp's rows say. */
#pragma once

#include "bytecode/abi/helpers.h"

enum helper_rule {
	RULE_GPL = 1 << 0,
	RULE_TAKES_PACKET = 1 << 1, /* no other helper's buffer may lie there */
	RULE_NO_ZERO_SIZE = 1 << 2,
};

/* Gives enum helper_rule. */
u32 helper_rules(const struct helper *helper);
