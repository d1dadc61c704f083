/* What verdicts mean, their counts, and one packet's in libpcap's manner. */
/* Its struct bpf_insn is not Linux's. */
#define PCAP_DONT_INCLUDE_PCAP_BPF_H

#include <limits.h>
#include <pcap/pcap.h>

#include "api/turn.h"

const struct kelp_outcome *kelp_outcomes(uint32_t type, uint32_t *count)
{
	const struct outcomes outcomes = outcomes_of(type);

	*count = outcomes.count;
	return outcomes.at;
}

const struct kelp_outcome *kelp_outcome_of(uint32_t type, uint32_t verdict)
{
	const struct outcomes outcomes = outcomes_of(type);

	return &outcomes.at[outcome_index(outcomes, verdict)];
}

int kelp_get_traffic(struct kelp *kelp, struct kelp_traffic *traffic)
{
	TAKE_TURN(kelp);
	struct request request = { .args.op = REQUEST_TRAFFIC };

	return handle_fetch(kelp, &request, traffic, sizeof(*traffic));
}

static __attribute__((cold)) int refuse_writer(struct kelp *kelp)
{
	TAKE_TURN(kelp);

	return handle_check(kelp) ?:
				    error_input(&kelp->error,
						"a program that may write packets needs kelp_run()");
}

static int run_to_end(struct kelp *kelp, struct kelp_packet *packet, u32 *verdict)
{
	const int old_errno = errno;
	int err;

	do
		err = kelp_run(kelp, packet, 1, verdict);
	while (err > 0 && packet->status == KELP_STATUS_NOT_RUN);
	errno = old_errno;
	return MIN(err, 0);
}

int kelp_offline_filter(struct kelp *kelp, const struct pcap_pkthdr *header,
			const unsigned char *data)
{
	struct kelp_packet packet = {
		.data = (u8 *)data,
		.len = header->caplen,
		.wire_len = header->len,
		.time_ns = ((u64)header->ts.tv_sec * 1000000 + (u64)header->ts.tv_usec) * 1000,
	};
	const u32 type = kelp->info.type;
	u32 verdict = 0;
	const int err = kelp->info.flags & KELP_INFO_WRITES_PACKETS ?
				refuse_writer(kelp) :
				run_to_end(kelp, &packet, &verdict);

	if (unlikely(err)) {
		errno = -err;
		return 0;
	}
	if (type == KELP_TYPE_CLASSIC ?
		    !verdict :
		    !(kelp_outcome_of(type, verdict)->flags & KELP_OUTCOME_PASSES))
		return 0;
	return verdict && verdict <= INT_MAX ? (int)verdict : 1;
}
