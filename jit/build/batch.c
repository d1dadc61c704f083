#include "jit/build/batch.h"

#include "jit/build/build.h"

/* The Ethernet type, which shares a cache line with most of what a filter reads. */
enum { PREFETCH_BYTE = 12 };

/* A program that reads past the ports of any IPv4 packet is likely to want the next line too. */
enum { LAST_PORT_BYTE = 14 + 2 * 4 + 60 + 4 };

enum { SAMPLED_PACKETS = 512, SAMPLE_INTERVAL = 4 };

_Static_assert(offsetof(struct kelp_packet, status) == offsetof(struct kelp_packet, redirect) + 4,
	       "one store clears both results");

static struct node *advanced(struct ir *ir, struct node *address, s64 bytes)
{
	return ir_with_const(ir, OP_ADD, TYPE_I64, address, (u64)bytes);
}

static struct node *not_past(struct ir *ir, struct node *address, struct node *last)
{
	return ir_select(ir, COMPARE64(COND_ULT, address, last), address, last);
}

static struct node *phi_of(struct ir *ir, struct block *block, struct node *first)
{
	struct node *phi = ir_phi(ir, block, TYPE_I64);

	ir_phi_push(ir, phi, first);
	return phi;
}

/*
 * The loop's own prefetches come too late for the first packets, which scalar code would
 * wait for one by one. Lanes overlap those, but are held up by each prefetch that misses
 * the TLB; in a tight loop over a sample of the batch, such misses overlap.
 */
static void warm_up(struct ir *ir, const struct batch_loop *loop, struct node *packets,
		    struct block *done)
{
	const s64 count = loop->step > 1 ? SAMPLED_PACKETS : PREFETCH_PACKETS;
	const s64 interval = loop->step > 1 ? SAMPLE_INTERVAL : 1;
	struct node *stop = not_past(ir, advanced(ir, packets, count * PACKET_STRIDE), loop->last);
	struct block *head = ir_block(ir);
	struct node *packet, *next;

	ir->cursor->cold = head->cold = true; /* a single round runs straight past */
	ir_jump(ir, head);
	ir->cursor = head;
	packet = phi_of(ir, head, packets);
	ir_prefetch(ir, ir_load(ir, packet, PACKET_MEMBER(data), 0), PREFETCH_BYTE);
	next = advanced(ir, packet, interval * PACKET_STRIDE);
	ir_phi_push(ir, packet, next);
	ir_branch(ir, COMPARE64(COND_ULE, next, stop), head, done);
	ir->cursor = done;
}

static void find_end(struct ir *ir, struct batch_loop *loop, struct node *packets, struct node *n,
		     u32 left_over)
{
	loop->end = ir_binary(ir, OP_ADD, TYPE_I64, packets,
			      ir_with_const(ir, OP_MUL, TYPE_I64, n, PACKET_STRIDE));
	loop->last = advanced(ir, loop->end, -(s64)(loop->step + left_over) * PACKET_STRIDE);
}

static void enter_loop(struct ir *ir, struct batch_loop *loop, struct position first)
{
	loop->head = ir_block(ir);
	ir_jump(ir, loop->head);
	loop->at.packet = phi_of(ir, loop->head, first.packet);
	loop->at.verdict = phi_of(ir, loop->head, first.verdict);
	ir->cursor = loop->head;
}

struct batch_loop batch_begin(struct ir *ir, u32 step, u32 left_over)
{
	struct node *packets = ir_param(ir, 0), *n = ir_param(ir, 1), *verdicts = ir_param(ir, 2);
	struct batch_loop loop = { .done = ir_block(ir), .step = step };
	struct block *before = ir_block(ir), *ready = ir_block(ir);

	find_end(ir, &loop, packets, n, left_over);
	ir_branch(ir, COMPARE64(COND_ULT, n, ir_const(ir, step + left_over)), loop.done, before);
	phi_of(ir, loop.done, packets);
	phi_of(ir, loop.done, verdicts);
	ir->cursor = before;
	ir_leave_if(ir, COMPARE64(COND_ULE, n, ir_const(ir, step)), ready);
	warm_up(ir, &loop, packets, ready);
	enter_loop(ir, &loop, (struct position){ packets, verdicts });
	return loop;
}

struct batch_loop batch_begin_scalar(struct ir *ir)
{
	struct node *packets = ir_param(ir, 0), *n = ir_param(ir, 1), *verdicts = ir_param(ir, 2);
	struct batch_loop loop = { .done = ir_block(ir), .step = 1 };
	struct block *ready = ir_block(ir);
	struct node *last = phi_of(ir, ready, packets);

	ir_leave_if(ir, COMPARE64(COND_EQ, n, ir_const(ir, 1)), ready);
	ir->cursor->cold = true;
	ir_leave_if(ir, COMPARE64(COND_EQ, n, ir_const(ir, 0)), loop.done);
	find_end(ir, &loop, packets, n, 0);
	warm_up(ir, &loop, packets, ready);
	ir_phi_push(ir, last, loop.last);
	loop.last = last;
	loop.end = NULL;
	enter_loop(ir, &loop, (struct position){ packets, verdicts });
	loop.head->is_unaligned = true;
	return loop;
}

struct batch_loop batch_within(struct ir *ir, const struct batch_loop *outer)
{
	struct batch_loop loop = *outer;

	loop.done = ir_block(ir);
	enter_loop(ir, &loop, outer->at);
	return loop;
}

struct node *batch_ahead(struct ir *ir, const struct batch_loop *loop, u32 count)
{
	return not_past(ir, advanced(ir, loop->at.packet, (s64)count * PACKET_STRIDE), loop->last);
}

void batch_prefetch(struct ir *ir, const struct batch_loop *loop, u32 distance, u32 reach)
{
	struct node *ahead = batch_ahead(ir, loop, distance);

	for (u32 i = 0; i < loop->step; i++) {
		struct node *data = ir_load(ir, advanced(ir, ahead, (s64)i * PACKET_STRIDE),
					    PACKET_MEMBER(data), 0);

		if (reach)
			ir_prefetch(ir, data, PREFETCH_BYTE);
		if (reach > LAST_PORT_BYTE)
			ir_prefetch(ir, data, PREFETCH_BYTE + CACHE_LINE);
	}
}

void batch_clear_results(struct ir *ir, const struct batch_loop *loop)
{
	for (u32 i = 0; i < loop->step; i++)
		ir_store(ir, loop->at.packet,
			 i * PACKET_STRIDE + offsetof(struct kelp_packet, redirect), 8,
			 ir_const(ir, 0));
}

/* The packets from @packet to the batch's end, which are fewer than two rounds. */
static struct node *packets_left(struct ir *ir, const struct batch_loop *loop, struct node *packet)
{
	return ir_with_const(ir, OP_UDIV, TYPE_I32,
			     ir_binary(ir, OP_SUB, TYPE_I32, loop->end, packet), PACKET_STRIDE);
}

struct position batch_next(struct ir *ir, struct position at, u32 step)
{
	return (struct position){ advanced(ir, at.packet, (s64)step * PACKET_STRIDE),
				  advanced(ir, at.verdict, (s64)(step * sizeof(u32))) };
}

void batch_repeat(struct ir *ir, const struct batch_loop *loop, struct position next,
		  struct node *last)
{
	ir_branch(ir, COMPARE64(COND_ULE, next.packet, last), loop->head, loop->done);
	ir_phi_push(ir, loop->at.packet, next.packet);
	ir_phi_push(ir, loop->at.verdict, next.verdict);
	ir->cursor = loop->done;
}

void batch_end(struct ir *ir, const struct batch_loop *loop, struct position next)
{
	struct node *verdict_left = loop->done->first, *packet_left = verdict_left->next;

	batch_repeat(ir, loop, next, loop->last);
	ir_phi_push(ir, packet_left, next.packet);
	ir_phi_push(ir, verdict_left, next.verdict);
	ir_add_node(ir, ir_node(ir, OP_CALL_SCALAR, TYPE_VOID,
				NODE_ARGS(packet_left, packets_left(ir, loop, packet_left),
					  verdict_left)));
	ir_return(ir, ir_const(ir, 0));
}

void batch_end_scalar(struct ir *ir, const struct batch_loop *loop, u32 reach)
{
	struct batch_loop next = *loop;

	ir_leave_if(ir, COMPARE64(COND_EQ, loop->at.packet, loop->last), loop->done);
	next.at = batch_next(ir, loop->at, 1);
	batch_prefetch(ir, &next, PREFETCH_PACKETS, reach);
	ir_jump(ir, loop->head);
	ir_phi_push(ir, loop->at.packet, next.at.packet);
	ir_phi_push(ir, loop->at.verdict, next.at.verdict);
	ir->cursor = loop->done;
	ir_return(ir, ir_const(ir, 0));
}

struct block *batch_new_entry(struct ir *ir)
{
	struct block *body = ir->blocks.at[0], *entry = ir_block(ir);

	SWAP(ir->blocks.at[0], ir->blocks.at[entry->index]);
	SWAP(body->index, entry->index);
	ir->cursor = entry;
	return body;
}
