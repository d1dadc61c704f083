#include "runtime/timers.h"

#include <stdlib.h>
#include <time.h>

#include "bytecode/abi/context.h"
#include "runtime/addresses.h"
#include "runtime/helpers/helpers.h"
#include "runtime/interp.h"
#include "runtime/maps/pool.h"

enum { TIMER_ABSOLUTE = 1 << 0, TIMER_PINNED = 1 << 1 }; /* older headers lack these flags */
enum { FIRST_CAPACITY = 64, FIRING_FUEL = 256, EVENT_BYTES_PER_FUEL = 2 };

#define NEVER UINT64_MAX

struct timer {
	struct map *map;
	u8 *value;
	struct tail_target callback; /* its facts are NULL if it has none */
	u64 due, start;
	u32 place; /* in the queue, or 0; of a free one, the next that is free */
};

static bool is_earlier(const struct timers *timers, u32 a, u32 b)
{
	const struct timer *x = &timers->at[a], *y = &timers->at[b];

	return x->due != y->due ? x->due < y->due : x->start < y->start;
}

static void put(struct timers *timers, u32 place, u32 number)
{
	timers->queue[place] = number;
	timers->at[number].place = place;
}

/* Puts a timer in the queue, which has a hole at @place. */
static void sift(struct timers *timers, u32 place, u32 number)
{
	const u32 *queue = timers->queue;

	for (; place > 1 && is_earlier(timers, number, queue[place / 2]); place /= 2)
		put(timers, place, queue[place / 2]);
	for (u32 child; (child = 2 * place) <= timers->queued; place = child) {
		child += child < timers->queued &&
			 is_earlier(timers, queue[child + 1], queue[child]);
		if (!is_earlier(timers, queue[child], number))
			break;
		put(timers, place, queue[child]);
	}
	put(timers, place, number);
}

/* Says whether it was started. */
static bool stop(struct timers *timers, u32 number)
{
	const u32 place = timers->at[number].place;
	u32 last;

	if (!place)
		return false;
	timers->at[number].place = 0;
	last = timers->queue[timers->queued--];
	if (last != number)
		sift(timers, place, last);
	return true;
}

static bool grow(struct timers *timers)
{
	const u32 capacity = MAX(2 * timers->capacity, FIRST_CAPACITY);
	struct timer *at;
	u32 *queue;

	if (timers->capacity > INT32_MAX / 2)
		return false;
	at = reallocarray(timers->at, capacity, sizeof(*at));
	if (!at)
		return false;
	timers->at = at;
	queue = reallocarray(timers->queue, capacity, sizeof(*queue));
	if (!queue)
		return false;
	timers->queue = queue;
	timers->capacity = capacity;
	return true;
}

/* 0 if there is no memory. */
static u32 take_number(struct timers *timers)
{
	const u32 number = timers->next_free;

	if (!number)
		return timers->end + 1 < timers->capacity || grow(timers) ? ++timers->end : 0;
	timers->next_free = timers->at[number].place;
	return number;
}

void timer_forget(const struct map *map, u8 *value)
{
	struct timers *timers = &map->instance->timers;
	u8 *field = value + map->def->timer_offset;
	const u32 number = load_u32(field);

	if (!number)
		return;
	stop(timers, number);
	timers->at[number].place = timers->next_free;
	timers->next_free = number;
	if (timers->running == number)
		timers->running = 0;
	memset(field, 0, sizeof(number));
}

/* A program that kept a pointer may have made a timer in an element that was free. */
void store_without_timer(const struct map *map, u8 *to, const void *from)
{
	timer_forget(map, to);
	memmove(to, from, map->stored_size);
	memset(to + map->def->timer_offset, 0, sizeof(struct bpf_timer));
}

/* The maps in a map of maps are all alike to the verifier. */
static bool holds_value(const struct map *map, const u8 *value)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;

	if (map->values)
		return (uintptr_t)value - (uintptr_t)map->values <
		       (u64)map->stride * map->def->max_entries;
	return (uintptr_t)value - (uintptr_t)pool->base < pool->stride * pool->end;
}

DEFINE_HELPER(timer_init, field, handle, clock)
{
	struct map *map = as_pointer(handle);
	u8 *value = as_pointer(field - map->def->timer_offset);
	u32 number;

	if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) ||
	    !holds_value(map, value))
		return -EINVAL;
	if (load_u32(as_pointer(field)))
		return -EBUSY;
	number = take_number(&instance->timers);
	if (!number)
		return -ENOMEM;
	instance->timers.at[number] = (struct timer){ .map = map, .value = value };
	memcpy(as_pointer(field), &number, sizeof(number));
	return 0;
}

/* The verifier has proved @pc for each map that the call may meet. */
static const struct facts *find_proof(const struct call_facts *call, u64 pc, const struct map *map)
{
	const struct map_def *defs = map->instance->object->maps.at;

	for (const struct timer_callback *each = call->timer_callbacks; each; each = each->next)
		if (each->pc == pc &&
		    (each->is_inner ? map_def_fits(map->def, defs[each->map].inner) :
				      each->map == map->index))
			return each->facts;
	__builtin_trap();
}

static struct tail_target find_code(const struct timers *timers, const struct facts *facts)
{
	for (u32 i = 0; i < timers->code_count; i++)
		if (timers->code[i].facts == facts)
			return timers->code[i];
	return (struct tail_target){ interp_tail_call, facts };
}

DEFINE_HELPER(timer_set_callback, field, pc, call)
{
	const u32 number = load_u32(as_pointer(field));
	struct timer *timer;

	if (!number)
		return -EINVAL;
	timer = &instance->timers.at[number];
	timer->callback =
		find_code(&instance->timers, find_proof(as_pointer(call), pc, timer->map));
	return 0;
}

/* Linux's times are signed: a negative one has passed, and a negative delay never does. */
static u64 due_time(u64 now, u64 time, bool is_absolute)
{
	if (is_absolute)
		return (s64)time < 0 ? 0 : time;
	return (s64)time < 0 || now + time < now ? NEVER : now + time;
}

DEFINE_HELPER(timer_start, field, time, flags)
{
	struct timers *timers = &instance->timers;
	const u32 number = load_u32(as_pointer(field));
	struct timer *timer;

	if (flags & ~(u64)(TIMER_ABSOLUTE | TIMER_PINNED) || !number ||
	    !timers->at[number].callback.facts)
		return -EINVAL;
	timer = &timers->at[number];
	timer->due = due_time(instance->packet->time_ns, time, flags & TIMER_ABSOLUTE);
	timer->start = timers->starts++;
	sift(timers, timer->place ?: ++timers->queued, number);
	return 0;
}

DEFINE_HELPER(timer_cancel, field)
{
	struct timers *timers = &instance->timers;
	const u32 number = load_u32(as_pointer(field));

	if (!number)
		return -EINVAL;
	if (number == timers->running)
		return -EDEADLK;
	timers->at[number].callback.facts = NULL;
	return stop(timers, number);
}

static const void *key_of(struct timers *timers, const struct timer *timer)
{
	const struct map *map = timer->map;

	if (!map->values)
		return timer->value - ((const struct pooled_map *)map)->pool.value_offset +
		       offsetof(struct element, key);
	timers->index = (u32)((size_t)(timer->value - map->values) / map->stride);
	return &timers->index;
}

static void set_arguments(struct instance *instance, const struct timer *timer)
{
	const u64 key = (uintptr_t)key_of(&instance->timers, timer),
		  value = (uintptr_t)timer->value;
	const bool makes_up = timer->callback.facts->makes_up_addresses;
	u64 *args = instance->timers.args;

	args[0] = makes_up ? made_up_handle(timer->map) : (uintptr_t)timer->map;
	args[1] = makes_up ? made_up_address(instance, key, 0) : key;
	args[2] = makes_up ? made_up_in_map(timer->map, value) : value;
}

/* Runs the first timer's callback, on an empty packet that has the number of the @next. */
static void fire(struct instance *instance, const struct kelp_packet *next)
{
	struct timers *timers = &instance->timers;
	const struct timer timer = timers->at[timers->queue[1]];
	struct kelp_packet empty = { .time_ns = MIN(MAX(timer.due, timers->clock), next->time_ns) };
	const size_t queued_bytes = events_bytes(&instance->events);
	const struct interlude interlude = run_begin_interlude(instance, &empty, next);

	timers->running = timers->queue[1];
	stop(timers, timers->running);
	timers->clock = empty.time_ns;
	instance->fuel = instance->fuel_budget;
	run_enter(instance, &empty);
	set_arguments(instance, &timer);
	timer.callback.call(instance, &timer.callback);
	timers->running = 0;
	timers->fired++;
	timers->failed += empty.status != KELP_STATUS_OK;
	timers->gap_fuel += FIRING_FUEL + (u64)(instance->fuel_budget - MAX(instance->fuel, 0)) +
			    (events_bytes(&instance->events) - queued_bytes) / EVENT_BYTES_PER_FUEL;
	run_end_interlude(instance, interlude);
}

static bool is_due(const struct timers *timers, u64 time)
{
	return timers->queued && timers->at[timers->queue[1]].due <= MIN(time, NEVER - 1);
}

/* False if the host has paused the run. Crowded events do not: their bytes are paid for. */
static bool fire_before(struct instance *instance, const struct kelp_packet *packet)
{
	struct timers *timers = &instance->timers;

	while (is_due(timers, packet->time_ns) && timers->gap_fuel < (u64)instance->fuel_budget) {
		fire(instance, packet);
		if (atomic_load_explicit(instance->pause, memory_order_relaxed) & ~PAUSE_FOR_EVENTS)
			return false;
	}
	return true;
}

/* A host expects a packet to have run whenever a run pauses for its events. */
static u32 put_off_event_pause(struct instance *instance)
{
	if (!run_is_paused(instance))
		return 0;
	return atomic_fetch_and(instance->pause, ~(u32)PAUSE_FOR_EVENTS) & PAUSE_FOR_EVENTS;
}

static void leave_unrun(struct instance *instance, struct kelp_packet *packets, size_t n,
			u32 *verdicts)
{
	for (size_t i = 0; i < n; i++) {
		packets[i].redirect = 0;
		packets[i].status = KELP_STATUS_NOT_RUN;
		verdicts[i] = program_type(instance->type)->drop_verdict;
	}
	instance->batch_end -= n;
}

void timers_run(struct instance *instance, packet_runner *run, void *context,
		struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct timers *timers = &instance->timers;
	size_t i = 0;

	for (; i < n && !run_is_paused(instance) && fire_before(instance, &packets[i]); i++) {
		const bool is_behind = is_due(timers, packets[i].time_ns);
		const u32 put_off = put_off_event_pause(instance);

		run(context, &packets[i], 1, &verdicts[i]);
		if (put_off)
			atomic_fetch_or(instance->pause, put_off);
		if (packets[i].status == KELP_STATUS_NOT_RUN)
			continue;
		timers->overruns += is_behind;
		timers->clock = packets[i].time_ns;
		timers->gap_fuel = 0;
	}
	leave_unrun(instance, packets + i, n - i, verdicts + i);
}

int timers_add_code(struct timers *timers, const struct tail_target *callback)
{
	struct tail_target *code =
		reallocarray(timers->code, timers->code_count + 1, sizeof(*code));

	if (!code)
		return -ENOMEM;
	code[timers->code_count++] = *callback;
	timers->code = code;
	return 0;
}

void timers_release(struct timers *timers)
{
	free(timers->at);
	free(timers->queue);
	free(timers->code);
}
