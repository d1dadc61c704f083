/* The Counts oracle: what coverage counts in the watched interpreter must add up. */
#pragma once

#include "fuzz/oracles/oracles.h"
#include "runtime/coverage/cover.h"

struct counts {
	struct atlas atlas;
	struct cover cover;
};

/* Takes a zeroed @counts. */
void counts_start(struct counts *counts, const struct trial *trial, struct instance *instance);
void counts_stop(struct counts *counts);

/* After each batch. */
void counts_check(struct counts *counts, const struct instance *instance,
		  const struct kelp_packet *packets, u32 n, const u32 *verdicts);
