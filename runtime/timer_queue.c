#include "runtime/timer_queue.h"

#include <stdlib.h>

#include "runtime/maps/map.h"
#include "runtime/sharing/ledger.h"

enum { FIRST_CAPACITY = 64 };

u64 timer_queue_footprint(u32 capacity)
{
	return sizeof(struct timer_tally) +
	       (capacity + 1ULL) * (sizeof(struct timer) + sizeof(u32));
}

void timer_queue_share(struct timer_queue *queue, struct map *map, void *memory, u32 capacity)
{
	*queue = (struct timer_queue){
		.tally = memory, .capacity = capacity + 1, .map = map, .ledger = map->ledger
	};
	queue->at = (struct timer *)(queue->tally + 1);
	queue->heap = (u32 *)(queue->at + queue->capacity);
}

static bool is_earlier(const struct timer_queue *queue, u32 a, u32 b)
{
	const struct timer *x = &queue->at[a], *y = &queue->at[b];

	return x->due != y->due ? x->due < y->due : x->start < y->start;
}

static void put(struct timer_queue *queue, u32 place, u32 number)
{
	PUT(queue->ledger, queue->heap[place], number);
	PUT(queue->ledger, queue->at[number].place, place);
}

/* Puts a timer in the heap, which has a hole at @place. */
static void sift(struct timer_queue *queue, u32 place, u32 number)
{
	const u32 *heap = queue->heap, queued = queue->tally->queued;

	for (; place > 1 && is_earlier(queue, number, heap[place / 2]); place /= 2)
		put(queue, place, heap[place / 2]);
	for (u32 child; (child = 2 * place) <= queued; place = child) {
		child += child < queued && is_earlier(queue, heap[child + 1], heap[child]);
		if (!is_earlier(queue, heap[child], number))
			break;
		put(queue, place, heap[child]);
	}
	put(queue, place, number);
}

static void show_first(struct timer_queue *queue)
{
	struct timer_tally *tally = queue->tally;
	const struct timer *first = tally->queued ? &queue->at[queue->heap[1]] : NULL;

	if (first && first->start != tally->start)
		PUT(queue->ledger, tally->start, first->start);
	if ((first ? ~first->due : 0) != tally->early)
		PUT(queue->ledger, tally->early, first ? ~first->due : 0);
}

void timer_queue_start(struct timer_queue *queue, u32 number, u64 due, u64 start)
{
	struct timer *timer = &queue->at[number];

	PUT(queue->ledger, timer->due, due);
	PUT(queue->ledger, timer->start, start);
	if (!timer->place)
		PUT(queue->ledger, queue->tally->queued, queue->tally->queued + 1);
	sift(queue, timer->place ?: queue->tally->queued, number);
	show_first(queue);
}

bool timer_queue_stop(struct timer_queue *queue, u32 number)
{
	const u32 place = queue->at[number].place;
	u32 last;

	if (!place)
		return false;
	last = queue->heap[queue->tally->queued];
	PUT(queue->ledger, queue->at[number].place, 0);
	PUT(queue->ledger, queue->tally->queued, queue->tally->queued - 1);
	if (last != number)
		sift(queue, place, last);
	show_first(queue);
	return true;
}

static bool grow(struct timer_queue *queue)
{
	const u32 capacity = MAX(2 * queue->capacity, FIRST_CAPACITY);
	struct timer *at;
	u32 *heap;

	if (queue->ledger || queue->capacity > INT32_MAX / 2 ||
	    budget_pay(queue->budget, FOR_MAPS,
		       (capacity - queue->capacity) * (sizeof(*at) + sizeof(*heap))))
		return false;
	at = reallocarray(queue->at, capacity, sizeof(*at));
	if (!at)
		return false;
	queue->at = at;
	heap = reallocarray(queue->heap, capacity, sizeof(*heap));
	if (!heap)
		return false;
	queue->heap = heap;
	queue->capacity = capacity;
	return true;
}

u32 timer_queue_add(struct timer_queue *queue, u32 map, u64 value)
{
	struct timer_tally *tally = queue->tally;
	const u32 number = tally->next_free ?: tally->end + 1;
	struct timer *timer;

	if (number >= queue->capacity && !grow(queue))
		return 0;
	timer = &queue->at[number];
	if (tally->next_free)
		PUT(queue->ledger, tally->next_free, timer->place);
	else
		PUT(queue->ledger, tally->end, number);
	timer->map = map;
	PUT(queue->ledger, timer->value, value);
	PUT(queue->ledger, timer->callback, 0);
	PUT(queue->ledger, timer->place, 0);
	return number;
}

void timer_queue_remove(struct timer_queue *queue, u32 number)
{
	timer_queue_stop(queue, number);
	PUT(queue->ledger, queue->at[number].place, queue->tally->next_free);
	PUT(queue->ledger, queue->tally->next_free, number);
}
