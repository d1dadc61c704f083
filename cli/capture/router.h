/* The part of a pass that calls the job: opens links, cuts chunks into batches, has them routed. */
#pragma once

#include "cli/capture/reader.h"

struct router {
	const struct capture_job *job;
	struct capture_link *const *links; /* in the order in which chunks count them */
	void (*meanwhile)(void *pass);	   /* as in struct capture_batch */
	bool (*must_end)(void *pass);	   /* asked after each batch, and for a chunk with none */
	void *pass;
	size_t links_opened;
	const struct capture_link *first_link; /* that got a handle */
	u64 packet_count;
	bool has_framed_link, ended;

	u8 routes[CAPTURE_MAX_BATCH];

	/* A batch's packets, where they may come to differ from the chunk's. */
	struct kelp_packet copies[CAPTURE_MAX_BATCH];
	u8 *slots; /* if they are rewritten or framed: their bytes, with room around each */
	bool slots_are_shared;
	struct bytes long_slot; /* for a packet that slots cannot hold */
	struct bytes unwrapped; /* for gather.c */
};

/* Fills the chunk's output buffers. Chunks must come in order. Returns an enum exit_status. */
int router_route(struct router *router, struct chunk *chunk);

/* Closes the links, and with them all memory that their handles gave. */
void router_close(struct router *router);
