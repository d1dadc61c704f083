#include "engine/traffic.h"

void traffic_count_arrivals(struct traffic *traffic, const struct kelp_packet *packets, size_t n)
{
	u64 bytes = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < n; i++)
		bytes += packets[i].len;
	traffic->bytes += bytes;
}

/* Such a packet has been counted as if the program had dropped it. */
static void recount(struct traffic *traffic, const struct kelp_packet *packet, u32 verdict)
{
	traffic->counts[0][outcome_index(traffic->outcomes, verdict)]--;
	if (packet->status == KELP_STATUS_NOT_RUN)
		traffic->bytes -= packet->len;
	else
		traffic->failed++;
}

void traffic_count_results(struct traffic *traffic, const struct kelp_packet *packets, size_t n,
			   const u32 *verdicts)
{
	const struct outcomes outcomes = traffic->outcomes;
	u32 statuses = 0;
	size_t i = 0;

	for (; i + TRAFFIC_ROWS <= n; i += TRAFFIC_ROWS) {
#pragma GCC unroll 4
		for (size_t row = 0; row < TRAFFIC_ROWS; row++) {
			traffic->counts[row][outcome_index(outcomes, verdicts[i + row])]++;
			statuses |= packets[i + row].status;
		}
	}
	for (; i < n; i++) {
		traffic->counts[0][outcome_index(outcomes, verdicts[i])]++;
		statuses |= packets[i].status;
	}
	for (i = 0; unlikely(statuses) && i < n; i++)
		if (packets[i].status)
			recount(traffic, &packets[i], verdicts[i]);
}

struct kelp_traffic traffic_sum(const struct traffic *traffic)
{
	struct kelp_traffic sum = { traffic->failed, traffic->bytes, .failed = traffic->failed };

	for (u32 i = 0; i < traffic->outcomes.count; i++) {
		for (u32 row = 0; row < TRAFFIC_ROWS; row++)
			sum.outcomes[i] += traffic->counts[row][i];
		sum.packets += sum.outcomes[i];
	}
	return sum;
}
