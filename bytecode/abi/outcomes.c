#include "bytecode/abi/outcomes.h"

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

enum {
	PASSES = KELP_OUTCOME_PASSES,
	REDIRECTS = KELP_OUTCOME_PASSES | KELP_OUTCOME_REDIRECTS,
	FAULT = KELP_OUTCOME_FAULT,
};

#define NAMED(verdict, flags) { #verdict, (u32)(verdict), flags }

static const struct kelp_outcome of_xdp[] = {
	NAMED(XDP_ABORTED, FAULT),	NAMED(XDP_DROP, 0),
	NAMED(XDP_PASS, PASSES),	NAMED(XDP_TX, PASSES),
	NAMED(XDP_REDIRECT, REDIRECTS), { "invalid", XDP_REDIRECT + 1, FAULT },
};

/* Linux lets a packet go on unless the verdict is one that consumes it. */
static const struct kelp_outcome of_tc[] = {
	NAMED(TC_ACT_UNSPEC, PASSES),
	NAMED(TC_ACT_OK, PASSES),
	NAMED(TC_ACT_RECLASSIFY, PASSES),
	NAMED(TC_ACT_SHOT, 0),
	NAMED(TC_ACT_PIPE, PASSES),
	NAMED(TC_ACT_STOLEN, 0),
	NAMED(TC_ACT_QUEUED, 0),
	NAMED(TC_ACT_REPEAT, PASSES),
	NAMED(TC_ACT_REDIRECT, REDIRECTS),
	NAMED(TC_ACT_TRAP, 0),
	{ "invalid", TC_ACT_TRAP + 1, PASSES | FAULT },
};

static const struct kelp_outcome of_socket[] = { { "dropped", 0, 0 }, { "accepted", 1, PASSES } };
static const struct kelp_outcome of_raw[] = { { "zero", 0, 0 }, { "nonzero", 1, PASSES } };

#define ALL(rows) ((struct outcomes){ rows, ARRAY_SIZE(rows) })

struct outcomes outcomes_of(enum kelp_type type)
{
	switch (type) {
	case KELP_TYPE_XDP:
		return ALL(of_xdp);
	case KELP_TYPE_TC:
		return ALL(of_tc);
	case KELP_TYPE_SOCKET:
		return ALL(of_socket);
	default:
		return ALL(of_raw);
	}
}
