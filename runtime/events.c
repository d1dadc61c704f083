#include "runtime/events.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 16 };

static size_t record_size(u64 size)
{
	return ALIGN_UP(sizeof(struct event) + size, _Alignof(struct event));
}

const struct event *events_peek(const struct event_queue *queue)
{
	return queue->head < queue->tail ? (struct event *)(queue->bytes + queue->head) : NULL;
}

void events_pop(struct event_queue *queue)
{
	const struct event *event = events_peek(queue);

	if (event)
		queue->head += record_size(event->size);
	if (queue->head == queue->tail)
		queue->head = queue->tail = 0;
}

/* Leaves the queue at most half full, so that the copying is paid for by later pushes. */
static bool make_room(struct event_queue *queue, size_t needed)
{
	const size_t pending = events_bytes(queue);
	const size_t capacity =
		MIN(MAX(2 * (pending + needed), FIRST_CAPACITY), queue->room ?: SIZE_MAX);

	if (pending + needed > capacity)
		return false;
	if (capacity > queue->capacity) {
		u8 *bytes = realloc(queue->bytes, capacity);

		if (!bytes)
			return false;
		queue->bytes = bytes;
		queue->capacity = capacity;
	}
	if (queue->head)
		memmove(queue->bytes, queue->bytes + queue->head, pending);
	queue->head = 0;
	queue->tail = pending;
	return true;
}

struct event *events_push(struct event_queue *queue, u64 turn, u64 size)
{
	const size_t needed = record_size(size);
	struct event *event;

	if (turn != queue->turn)
		queue->turn_bytes = 0;
	queue->turn = turn;
	if (size > MAX_EVENT_BYTES ||
	    queue->turn_bytes + needed > events_limit(queue, MAX_EVENT_BYTES))
		return NULL;
	if (needed > queue->capacity - queue->tail && !make_room(queue, needed))
		return NULL;
	event = (struct event *)(queue->bytes + queue->tail);
	*event = (struct event){ .size = size };
	queue->tail += needed;
	queue->turn_bytes += needed;
	queue->pushed += needed;
	return event;
}

void events_release(struct event_queue *queue)
{
	free(queue->bytes);
}
