/* Opening handles in tests of kelp.h, and looking at their workers. */
#pragma once

#include <sys/types.h>

#include "base/types.h"
#include "kelp.h"

/* The posts that a worker gets when there are no settings. */
enum { POST_LOAD = 1, POST_START, POST_FIRST_CALL };

struct kelp_source assembly_source(const char *text);
struct kelp_source expression_source(const char *text);

/* Fails the test with kelp's message if it cannot. */
struct kelp *must_open(struct kelp_source source, const struct kelp_options *options);

/* Opens @source in tests/sandbox/rogue.c, which does @deed at @post. A @seed of 0 is our pid. */
struct kelp *open_rogue(struct kelp_source source, const char *deed, u32 post, u32 seed,
			u32 timeout_ms, struct kelp_error *error);

pid_t worker_pid(const struct kelp *kelp);

/* The verdict on a few zero bytes. */
u32 must_run(struct kelp *kelp);

struct kelp_tier must_tune(struct kelp *kelp, u32 steps);

/* Closes @kelp and skips the test if the build or the system allows it no second tier. */
void require_second_tier(struct kelp *kelp);

/* Counts of what a handle could leak. */
struct holdings {
	size_t descriptors, shared_mappings, children;
};

struct holdings holdings_now(void);
void assert_holdings(struct holdings expected);
