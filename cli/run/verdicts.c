#include "cli/run/verdicts.h"

static const struct verdict_scheme xdp = {
	.type_name = "XDP",
	.needs_ethernet = true,
	.last = 5,
	.classes = {
		{ "XDP_ABORTED", .is_fault = true },
		{ "XDP_DROP" },
		{ "XDP_PASS", .passes = true },
		{ "XDP_TX", .passes = true },
		{ "XDP_REDIRECT", .passes = true },
		{ "invalid", .is_fault = true },
	},
};

/* Linux lets a packet go on unless the verdict is one that consumes it. */
static const struct verdict_scheme tc = {
	.type_name = "tc",
	.needs_ethernet = true,
	.lowest = -1,
	.last = 10,
	.classes = {
		{ "TC_ACT_UNSPEC", .passes = true },
		{ "TC_ACT_OK", .passes = true },
		{ "TC_ACT_RECLASSIFY", .passes = true },
		{ "TC_ACT_SHOT" },
		{ "TC_ACT_PIPE", .passes = true },
		{ "TC_ACT_STOLEN" },
		{ "TC_ACT_QUEUED" },
		{ "TC_ACT_REPEAT", .passes = true },
		{ "TC_ACT_REDIRECT", .passes = true },
		{ "TC_ACT_TRAP" },
		{ "invalid", .passes = true, .is_fault = true },
	},
};

static const struct verdict_scheme socket_filter = {
	.type_name = "socket",
	.needs_ethernet = true,
	.trims = true,
	.last = 1,
	.classes = { { "dropped" }, { "accepted", .passes = true } },
};

static const struct verdict_scheme raw = {
	.type_name = "raw",
	.last = 1,
	.classes = { { "zero" }, { "nonzero", .passes = true } },
};

const struct verdict_scheme *verdict_scheme(enum kelp_type type)
{
	switch (type) {
	case KELP_TYPE_XDP:
		return &xdp;
	case KELP_TYPE_TC:
		return &tc;
	case KELP_TYPE_SOCKET:
		return &socket_filter;
	default:
		return &raw;
	}
}
