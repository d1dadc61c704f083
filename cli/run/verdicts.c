#include "cli/run/verdicts.h"

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

struct verdict_scheme verdict_scheme(enum kelp_type type)
{
	static const char *const framed_types[KELP_TYPE_CLASSIC + 1] = {
		[KELP_TYPE_XDP] = "XDP", [KELP_TYPE_TC] = "tc", [KELP_TYPE_SOCKET] = "socket"
	};
	struct verdict_scheme scheme = { .type_name = framed_types[type] ?: "raw",
					 .needs_ethernet = framed_types[type],
					 .trims = type == KELP_TYPE_SOCKET,
					 .goes_on = type == KELP_TYPE_XDP ? XDP_PASS :
									    (u32)TC_ACT_UNSPEC };

	scheme.outcomes = kelp_outcomes(type, &scheme.outcome_count);
	return scheme;
}
