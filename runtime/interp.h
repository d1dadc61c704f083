/* The reference interpreter: the plain meaning of a verified program. */
#pragma once

#include "runtime/run.h"

void interp_run(const struct facts *facts, struct run *run, struct kelp_packet *packets, size_t n,
		u32 *verdicts);

/* A tail_target's call. */
u64 interp_tail_call(struct run *run, const struct tail_target *target);
