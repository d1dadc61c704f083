/* The loop over a batch, which the scalar and the lanes function both have. */
#pragma once

#include "jit/ir.h"
#include "kelp.h"

enum { PACKET_STRIDE = sizeof(struct kelp_packet) };

struct batch_loop {
	struct block *head, *done;
	struct node *packet, *verdict; /* phis: the addresses for this round */
	struct node *end;	       /* of the descriptors */
	struct node *last;	       /* the last descriptor at which a whole round fits */
	u32 step;		       /* packets in a round */
};

/*
 * Starts a function of (packets, n, verdicts) at the cursor, and leaves the cursor in
 * a loop over rounds of @step packets that stops short of the last @spare packets.
 */
struct batch_loop batch_begin(struct ir *ir, u32 step, u32 spare);

/* Prefetches the headers of the packets of a later round, for a program of this @reach. */
void batch_prefetch(struct ir *ir, const struct batch_loop *loop, u32 reach);

/* Clears redirect and status in this round's descriptors. */
void batch_clear_results(struct ir *ir, const struct batch_loop *loop);

/* Ends the round, and the function if lanes leave nothing to the scalar loop. */
void batch_end(struct ir *ir, const struct batch_loop *loop);
