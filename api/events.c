/* What runs leave behind: events and counters. */
#include "api/events.h"

#include <stdlib.h>

#include "api/turn.h"

_Static_assert((u32)KELP_EVENT_RING == EVENT_RING && (u32)KELP_EVENT_PERF == EVENT_PERF &&
		       (u32)KELP_EVENT_PRINT == EVENT_PRINT &&
		       (u32)KELP_EVENT_CLONE == EVENT_CLONE &&
		       (u32)KELP_EVENT_TUNNEL == EVENT_TUNNEL,
	       "an event's kind is passed on as it is");

#define NEGLECTED_BYTES ((size_t)256 << 20)
#define MAX_BACKLOG_BYTES ((size_t)4096 << 20)

static size_t backlog_room(const struct event_backlog *backlog)
{
	return MIN(backlog->room ?: SIZE_MAX, MAX_BACKLOG_BYTES);
}

bool backlog_is_neglected(const struct event_backlog *backlog)
{
	return backlog->size - backlog->taken > MIN(NEGLECTED_BYTES, backlog_room(backlog) / 2);
}

/* Returns 1, or 0 if the engine has no events. */
static int fetch_lot(struct kelp *kelp)
{
	const struct request request = { .args.op = REQUEST_EVENTS,
					 .reply_limit = BULK_BYTES + MAX_EVENT_BYTES };
	struct event_backlog *backlog = &kelp->events;
	/* It comes first, since nothing can put events back. */
	struct event_lot *lot = calloc(1, sizeof(*lot));
	int err;

	if (!lot)
		return error_no_memory(&kelp->error);
	err = handle_ask(kelp, &request);
	if (err || !kelp->reply.size) {
		free(lot);
		return err;
	}
	SWAP(lot->reply, kelp->reply);
	*(backlog->first ? &backlog->last->next : &backlog->first) = lot;
	backlog->last = lot;
	backlog->size += lot->reply.size;
	return 1;
}

/* Its memory goes to @heir, so that steady draining allocates no more. */
static void drop_first_lot(struct event_backlog *backlog, struct reply *heir)
{
	struct event_lot *lot = backlog->first;

	backlog->first = lot->next;
	backlog->size -= lot->reply.size;
	backlog->taken = 0;
	reply_release(heir);
	*heir = lot->reply;
	free(lot);
}

int backlog_explain(struct kelp *kelp, int err)
{
	if (err != -ENOBUFS)
		return error_no_memory(&kelp->error);
	return error_set(&kelp->error, KELP_ERROR_INPUT, err,
			 "the run has paused with %zu MiB of events waiting: drain "
			 "them, and use smaller batches or KELP_PAUSE_FOR_EVENTS",
			 kelp->events.size >> 20);
}

int backlog_fill(struct kelp *kelp)
{
	int has_more;

	/* Only the last lot is short, so a worker cannot keep this going with crumbs. */
	do {
		if (kelp->events.size > backlog_room(&kelp->events))
			return backlog_explain(kelp, -ENOBUFS);
		has_more = fetch_lot(kelp);
	} while (has_more > 0 && kelp->events.last->reply.size >= BULK_BYTES);
	return MIN(has_more, 0);
}

void backlog_release(struct event_backlog *backlog)
{
	struct reply spent = { 0 };

	while (backlog->first)
		drop_first_lot(backlog, &spent);
	reply_release(&spent);
}

int kelp_next_event(struct kelp *kelp, struct kelp_event *event)
{
	TAKE_TURN(kelp);
	struct event_backlog *backlog = &kelp->events;
	const struct event *next;
	size_t left;
	int found;

	if (backlog->first && backlog->taken >= backlog->first->reply.size)
		drop_first_lot(backlog, &kelp->reply);
	kelp->batches.drained = kelp->batches.collected;
	if (!backlog->first && !batches_yield_events(kelp))
		return handle_check(kelp);
	found = backlog->first ? handle_check(kelp) ?: 1 : fetch_lot(kelp);
	if (found <= 0)
		return found;
	next = (const struct event *)(backlog->first->reply.bytes + backlog->taken);
	left = backlog->first->reply.size - backlog->taken;
	if (left < sizeof(*next) || next->size > left - sizeof(*next) ||
	    next->packet_size > next->size || next->kind > EVENT_TUNNEL)
		return handle_distrust(kelp);
	*event = (struct kelp_event){
		.data = next->data,
		.size = next->size,
		.kind = next->kind,
		.packet = next->packet,
		.time_ns = next->time_ns,
		.source = next->source,
		.packet_size = next->packet_size,
	};
	backlog->taken += ALIGN_UP(sizeof(*next) + next->size, _Alignof(struct event));
	return 1;
}

int kelp_get_counters(struct kelp *kelp, struct kelp_counters *counters)
{
	TAKE_TURN(kelp);
	struct request request = { .args.op = REQUEST_COUNTERS };

	return handle_fetch(kelp, &request, counters, sizeof(*counters));
}
