/* What programs send to their host, in one queue in the order of sending. */
#pragma once

#include "base/types.h"

enum event_kind {
	EVENT_RING,
	EVENT_PERF,
	EVENT_PRINT,  /* the text, with no terminator */
	EVENT_CLONE,  /* the frame that bpf_clone_redirect sent */
	EVENT_TUNNEL, /* the struct kelp_tunnel that a program gave its packet */
};

enum {
	CROWDED_EVENT_BYTES =
		32 << 20,	     /* in the queue; the run then pauses before its next packet */
	MAX_EVENT_BYTES = 256 << 20, /* of one packet; further events are lost, and counted */
};

struct event {
	u32 kind;   /* enum event_kind */
	u32 source; /* a ring's or perf array's index in instance->maps; a clone's target interface
		     */
	u64 packet; /* counts from 0 over all batches */
	u64 time_ns;
	u32 size;	 /* of data */
	u32 packet_size; /* of a perf event: how many of the last bytes are the packet's */
	u8 data[];
};

/* Zeroed, it is empty. */
struct event_queue {
	u8 *bytes;
	size_t head, tail, capacity;
	u64 turn, turn_bytes; /* of the last event, and of all in that turn */
	u64 pushed;	      /* bytes, ever */
	size_t room;	      /* the most capacity, under a limit on memory; or 0 */
};

/* That of a crowd, or of a turn's events. Under a limit the two leave room for as much again. */
static inline size_t events_limit(const struct event_queue *queue, size_t usual)
{
	return queue->room ? MIN(queue->room / 4, usual) : usual;
}

static inline size_t events_bytes(const struct event_queue *queue)
{
	return queue->tail - queue->head;
}

/* The oldest event, or NULL. It stays valid until a program runs again. */
const struct event *events_peek(const struct event_queue *queue);
void events_pop(struct event_queue *queue);

/*
 * Appends an event with room for @size bytes, and sets only that member; NULL if it is lost.
 * The limit is on each @turn, so that what a program sees never depends on draining.
 */
struct event *events_push(struct event_queue *queue, u64 turn, u64 size);
void events_release(struct event_queue *queue);
