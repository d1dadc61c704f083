/* What a host does for flow programs. */
#include "runtime/flows/flows.h"

#include "api/run.h"
#include "api/turn.h"

int kelp_flush(struct kelp *kelp)
{
	const struct request request = { .args.op = REQUEST_FLUSH };
	TURN(turn, kelp, true);

	if (turn.is_refused)
		return -EBUSY;
	/* Each answer ends at least one flow, so only a lying worker goes on for longer. */
	for (u32 i = 0; i <= KELP_MAX_FLOWS; i++) {
		const int err = batches_forbid(kelp) ?: handle_ask(kelp, &request);

		if (err)
			return err;
		if (atomic_exchange(kelp->pause, 0) || kelp->reply.count == FLUSH_DONE)
			return kelp->reply.count != FLUSH_DONE;
	}
	return handle_distrust(kelp);
}

uint32_t kelp_flow_hash(const struct kelp_packet *packet, uint64_t seed)
{
	return flow_shard_hash(packet, seed);
}
