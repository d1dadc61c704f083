/*
 * A plain three-valued evaluator, which shares nothing with kelp's compiler. It runs the code
 * that libpcap makes without its optimiser, which has a branch for each test of the expression.
 * A branch on an unknown number goes both ways, and a verdict is known only if all ways agree.
 */
#pragma once

#include <pcap/pcap.h>

#include "base/types.h"

enum truth { IS_FALSE = 1, IS_TRUE = 2, IS_UNKNOWN = IS_FALSE | IS_TRUE };

struct judgement {
	enum truth truth;
	bool has_all_fields; /* no unknown number came up, so this is libpcap's own verdict */
	bool is_undefined;   /* the code read a scratch word that it had not set, or never ended */
};

struct judgement three_valued_run(const struct bpf_program *program, const u8 *packet, u32 len,
				  u32 wire_len);
