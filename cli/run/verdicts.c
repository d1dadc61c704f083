#include "cli/run/verdicts.h"

struct verdict_scheme verdict_scheme(enum kelp_type type)
{
	static const char *const framed_types[KELP_TYPE_CLASSIC + 1] = {
		[KELP_TYPE_XDP] = "XDP", [KELP_TYPE_TC] = "tc", [KELP_TYPE_SOCKET] = "socket"
	};
	struct verdict_scheme scheme = { .type_name = framed_types[type] ?: "raw",
					 .needs_ethernet = framed_types[type],
					 .trims = type == KELP_TYPE_SOCKET };

	scheme.outcomes = kelp_outcomes(type, &scheme.outcome_count);
	return scheme;
}
