#include "cli/run/verdicts.h"

static const struct verdict_scheme xdp = {
	.type_name = "XDP",
	.needs_ethernet = true,
	.last = 5,
	.classes = {
		{ .name = "XDP_ABORTED", .is_fault = true },
		{ .name = "XDP_DROP" },
		{ .name = "XDP_PASS", .passes = true },
		{ .name = "XDP_TX", .passes = true },
		{ .name = "XDP_REDIRECT", .passes = true, .redirects = true },
		{ .name = "invalid", .is_fault = true },
	},
};

/* Linux lets a packet go on unless the verdict is one that consumes it. */
static const struct verdict_scheme tc = {
	.type_name = "tc",
	.needs_ethernet = true,
	.lowest = -1,
	.last = 10,
	.classes = {
		{ .name = "TC_ACT_UNSPEC", .passes = true },
		{ .name = "TC_ACT_OK", .passes = true },
		{ .name = "TC_ACT_RECLASSIFY", .passes = true },
		{ .name = "TC_ACT_SHOT" },
		{ .name = "TC_ACT_PIPE", .passes = true },
		{ .name = "TC_ACT_STOLEN" },
		{ .name = "TC_ACT_QUEUED" },
		{ .name = "TC_ACT_REPEAT", .passes = true },
		{ .name = "TC_ACT_REDIRECT", .passes = true, .redirects = true },
		{ .name = "TC_ACT_TRAP" },
		{ .name = "invalid", .passes = true, .is_fault = true },
	},
};

static const struct verdict_scheme socket_filter = {
	.type_name = "socket",
	.needs_ethernet = true,
	.trims = true,
	.last = 1,
	.classes = { { .name = "dropped" }, { .name = "accepted", .passes = true } },
};

static const struct verdict_scheme raw = {
	.type_name = "raw",
	.last = 1,
	.classes = { { .name = "zero" }, { .name = "nonzero", .passes = true } },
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
