/* The loop over a batch, which the scalar and the lanes function both have. */
#pragma once

#include "jit/ir/ir.h"
#include "kelp.h"

enum { PACKET_STRIDE = sizeof(struct kelp_packet) };

/* Far enough ahead to cover a miss to memory at a few nanoseconds a packet. */
enum { PREFETCH_PACKETS = 24 };

/* The addresses of a descriptor and of its verdict. */
struct position {
	struct node *packet, *verdict;
};

struct batch_loop {
	struct block *head, *done;
	struct position at; /* phis: where this round starts */
	struct node *end;   /* of the descriptors; lanes only */
	struct node *last;  /* the last descriptor at which a whole round fits */
	u32 step;	    /* packets in a round */
};

/* Puts a new block before the entry, under the cursor. Returns the old entry. */
struct block *batch_new_entry(struct ir *ir);

/*
 * Starts a function of (packets, n, verdicts) at the cursor, and leaves the cursor in
 * a loop over rounds of @step packets that stops short of the last @left_over packets.
 */
struct batch_loop batch_begin(struct ir *ir, u32 step, u32 left_over);

struct position batch_next(struct ir *ir, struct position at, u32 step);

/* Goes round again at @next if it can, and leaves what then remains to the scalar function. */
void batch_end(struct ir *ir, const struct batch_loop *loop, struct position next);

/*
 * The same pair for rounds of one packet. Both the set-up and the prefetches, for a program of this
 * @reach, lie off the path of a batch of one, which costs little more than a plain function.
 */
struct batch_loop batch_begin_scalar(struct ir *ir);
void batch_end_scalar(struct ir *ir, const struct batch_loop *loop, u32 reach);

/* An inner loop starts at @outer's current round, and ends with the one at the descriptor @last. */
struct batch_loop batch_within(struct ir *ir, const struct batch_loop *outer);
void batch_repeat(struct ir *ir, const struct batch_loop *loop, struct position next,
		  struct node *last);

/* The descriptor @count packets on, or else that of the last round. */
struct node *batch_ahead(struct ir *ir, const struct batch_loop *loop, u32 count);

/* Prefetches the headers of the round @distance packets on, for a program of this @reach. */
void batch_prefetch(struct ir *ir, const struct batch_loop *loop, u32 distance, u32 reach);

/* Clears redirect and status in this round's descriptors. */
void batch_clear_results(struct ir *ir, const struct batch_loop *loop);
