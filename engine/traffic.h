/* The counts of KELP_COUNT_TRAFFIC. They are kept here, so they cover every way to run packets. */
#pragma once

#include "bytecode/abi/outcomes.h"

/* Neighbours count in different rows, so that equal verdicts do not wait for one another. */
enum { TRAFFIC_ROWS = 4 };

struct traffic {
	struct outcomes outcomes;
	u64 bytes, failed;
	u64 counts[TRAFFIC_ROWS][KELP_MAX_OUTCOMES];
};

/* These come before and after a run. */
void traffic_count_arrivals(struct traffic *traffic, const struct kelp_packet *packets, size_t n);
void traffic_count_results(struct traffic *traffic, const struct kelp_packet *packets, size_t n,
			   const u32 *verdicts);

struct kelp_traffic traffic_sum(const struct traffic *traffic);
