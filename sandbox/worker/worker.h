/* The worker's side of the channel. It trusts its host. */
#pragma once

#include "sandbox/worker/twin.h"

struct worker {
	struct channel_end end;
	u32 number; /* of the post in hand */
	u32 calls;  /* of the host's helpers */
	struct engine engine;
	struct twin twin;
	bool must_fork; /* and so end loading, once it has answered */
	struct shared_block blocks[BLOCK_COUNT];

	struct reply request; /* the bytes that have come so far */
	bool request_is_cut;  /* for lack of memory */
	struct reply reply;
	size_t replied; /* bytes */
	struct kelp_error error;

	u32 slots_fetched; /* into the cache, from that of the post in hand on */
	struct sieve sieve;
	_Alignas(CACHE_LINE) tile windows[SLOT_PACKETS][TILES];
	struct kelp_packet packets[SLOT_PACKETS];
	u32 verdicts[SLOT_PACKETS];
	u8 meta_lengths[SLOT_PACKETS];
};

/* Fills in the answer to a posted slot, all but its number. */
void worker_serve(struct worker *worker, struct slot *slot);
void worker_run_packets(struct worker *worker, struct slot *slot);
