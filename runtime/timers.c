#include "runtime/timers.h"

#include <stdlib.h>
#include <time.h>

#include "bytecode/abi/context.h"
#include "runtime/addresses.h"
#include "runtime/helpers/helpers.h"
#include "runtime/interp.h"
#include "runtime/maps/pool.h"
#include "runtime/sharing/directory.h"
#include "runtime/slices.h"

enum { TIMER_ABSOLUTE = 1 << 0, TIMER_PINNED = 1 << 1 }; /* older headers lack these flags */
enum { FIRING_FUEL = 256, EVENT_BYTES_PER_FUEL = 2 };

#define NEVER UINT64_MAX

/* The start of a struct bpf_timer. */
struct timer_field {
	any_u32 number;
	any_u32 lot; /* of a shared map, plus 1. Once set, it stays. */
};

struct timer_code {
	struct tail_target target;
	u64 name;
};

/* A timer that has been taken out of its queue to fire. */
struct firing {
	struct map *map;
	u8 *value;
	u64 due;
	struct tail_target callback;
};

static struct timer_queue *queue_of(const struct map *map)
{
	return map->share ? &map->share->timers : &map->instance->timers.own;
}

static void lock_queue(const struct timer_queue *queue)
{
	if (queue->map)
		map_lock(queue->map);
}

static void unlock_queue(struct timer_queue *const *queue)
{
	if ((*queue)->map)
		map_unlock((*queue)->map);
}

/* A program that has a pointer into a map has a struct map for it. */
static struct timer_queue *lock_queue_at(struct instance *instance, const struct timer_field *field)
{
	const u32 lot = LOAD_ACQUIRE(field->lot);
	struct timer_queue *queue =
		lot ? queue_of(instance->views[lot - 1]) : &instance->timers.own;

	lock_queue(queue);
	return queue;
}

/* Declares the queue of a timer's @field, which stays locked to the end of the scope. */
#define LOCKED_QUEUE(name, field)                                               \
	struct timer_queue *const name __attribute__((cleanup(unlock_queue))) = \
		lock_queue_at(instance, field)

/* Another CPU may have initialised it since its queue was chosen. That then counts as later. */
static u32 number_in(const struct timer_queue *queue, const struct timer_field *field)
{
	const u32 number = LOAD_ACQUIRE(field->number);

	return !queue->map && LOAD_ONCE(field->lot) ? 0 : number;
}

void timer_forget(const struct map *map, u8 *value)
{
	struct timer_field *field = (struct timer_field *)(value + map->def->timer_offset);
	struct timers *timers = &map->instance->timers;

	if (!field->number)
		return;
	timer_queue_remove(queue_of(map), field->number);
	if (timers->running == value)
		timers->running = NULL;
	PUT(map->ledger, field->number, 0);
}

/* The maps in a map of maps are all alike to the verifier. */
static bool holds_value(const struct map *map, const u8 *value)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;

	if (map->values)
		return (uintptr_t)value - (uintptr_t)map->values <
		       (u64)map->stride * map->def->max_entries;
	return (uintptr_t)value - (uintptr_t)pool->base <
	       pool->stride * LOAD_ONCE(pool->tally->end);
}

static int init_timer(struct map *map, struct timer_field *field, const u8 *value)
{
	u32 number;

	if (field->number)
		return -EBUSY;
	number = timer_queue_add(queue_of(map), map->index, (u64)(value - map_memory(map).base));
	if (!number)
		return -ENOMEM;
	if (map->share)
		STORE_RELEASE(field->lot, lot_number(map->instance->member, map->lot) + 1);
	PUT(map->ledger, field->number, number);
	return 0;
}

DEFINE_HELPER(timer_init, field, handle, clock)
{
	struct map *map = as_pointer(handle);
	const u8 *value = as_pointer(field - map->def->timer_offset);
	int err;

	if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) ||
	    !holds_value(map, value))
		return -EINVAL;
	map_lock(map);
	err = init_timer(map, as_pointer(field), value);
	map_unlock(map);
	return err;
}

static struct map *map_of(const struct instance *instance, const struct timer_queue *queue,
			  const struct timer *timer)
{
	return queue->map ?: instance->maps[timer->map];
}

static u8 *value_of(const struct map *map, const struct timer *timer)
{
	return (u8 *)map_memory(map).base + timer->value;
}

static bool serves(const struct timer_callback *callback, const struct map *map)
{
	const struct map_def *defs = map->instance->object->maps.at;

	return callback->is_inner ? map_def_fits(map->def, defs[callback->map].inner) :
				    callback->map == map->index;
}

/* The verifier has proved @pc for each map that the call may meet. */
static const struct facts *find_proof(const struct call_facts *call, u64 pc, const struct map *map)
{
	for (const struct timer_callback *each = call->timer_callbacks; each; each = each->next)
		if (each->pc == pc && serves(each, map))
			return each->facts;
	__builtin_trap();
}

/* A shared timer may fire in another process, or after a reload, so it goes by its function's name.
 */
static u64 callback_name(const struct facts *facts)
{
	const char *name = program_function(facts->program, facts->timer->pc)->name;

	return hash_bytes(0, name, strlen(name)) | 1;
}

/* Its facts are NULL if this run has none for a shared timer. */
static struct tail_target find_code(const struct timers *timers, const struct map *map,
				    u64 callback)
{
	for (u32 i = 0; i < timers->code_count; i++) {
		const struct timer_code *code = &timers->code[i];

		if (map->share ? code->name == callback && serves(code->target.facts->timer, map) :
				 (uintptr_t)code->target.facts == callback)
			return code->target;
	}
	return (struct tail_target){ interp_tail_call, map->share ? NULL : as_pointer(callback) };
}

DEFINE_HELPER(timer_set_callback, field, pc, call)
{
	LOCKED_QUEUE(queue, as_pointer(field));
	const u32 number = number_in(queue, as_pointer(field));
	const struct facts *facts;
	struct timer *timer;

	if (!number)
		return -EINVAL;
	timer = &queue->at[number];
	facts = find_proof(as_pointer(call), pc, map_of(instance, queue, timer));
	PUT(queue->ledger, timer->callback, queue->map ? callback_name(facts) : (uintptr_t)facts);
	if (queue->map)
		PUT(queue->ledger, timer->program, instance->member->is.program);
	return 0;
}

struct timer_record timer_describe(const struct map *map, const u8 *value)
{
	const struct timer_field *field = (const void *)(value + map->def->timer_offset);
	struct timer timer = { 0 };
	const struct facts *facts;
	u32 number;

	map_lock(map);
	number = field->number;
	if (number)
		timer = queue_of(map)->at[number];
	map_unlock(map);
	facts = map->share ? NULL : as_pointer(timer.callback);
	return (struct timer_record){
		.stage = timer.place ? TIMER_STARTED : (number ? TIMER_INITIALISED : TIMER_UNSET),
		.callback = facts ? callback_name(facts) : timer.callback,
		.pc = facts ? facts->timer->pc : 0,
		.program = map->share && timer.callback ? timer.program : 0,
		.due = timer.place ? timer.due : 0,
		.start = timer.place ? timer.start : 0,
	};
}

/* Functions from several files may have one name. */
static const struct facts *find_recorded(const struct map *map, const struct timer_record *record)
{
	const struct timers *timers = &map->instance->timers;
	const struct facts *found = NULL;

	for (u32 i = 0; i < timers->code_count; i++) {
		const struct facts *facts = timers->code[i].target.facts;

		if (timers->code[i].name == record->callback && serves(facts->timer, map) &&
		    (!found || facts->timer->pc == record->pc))
			found = facts;
	}
	return found;
}

/* A shared timer may be for another program. One that claims to be ours, and is not, is for none.
 */
static u32 recorded_program(const struct member *member, const struct timer_record *record,
			    bool is_ours)
{
	if (is_ours)
		return member->is.program;
	return record->program && record->program != member->is.program ? record->program :
									  UINT32_MAX;
}

static int revive(struct map *map, u8 *value, const struct timer_record *record)
{
	struct timer_field *field = (struct timer_field *)(value + map->def->timer_offset);
	const struct facts *facts = find_recorded(map, record);
	struct timer_queue *queue = queue_of(map);
	struct timer *timer;
	int err;

	if (record->stage > TIMER_STARTED ||
	    (record->callback ? !facts && !map->share : record->stage == TIMER_STARTED))
		return -EINVAL;
	err = init_timer(map, field, value);
	if (err)
		return err;
	timer = &queue->at[field->number];
	PUT(queue->ledger, timer->callback, map->share ? record->callback : (uintptr_t)facts);
	if (map->share)
		PUT(queue->ledger, timer->program,
		    recorded_program(map->instance->member, record, facts));
	if (record->stage == TIMER_STARTED)
		timer_queue_start(queue, field->number, record->due, record->start);
	return 0;
}

int timer_revive(struct map *map, u8 *value, const struct timer_record *record)
{
	int err;

	map_lock(map);
	err = revive(map, value, record);
	map_unlock(map);
	return err;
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
	LOCKED_QUEUE(queue, as_pointer(field));
	const u32 number = number_in(queue, as_pointer(field));

	if (flags & ~(u64)(TIMER_ABSOLUTE | TIMER_PINNED) || !number || !queue->at[number].callback)
		return -EINVAL;
	timer_queue_start(queue, number,
			  due_time(instance->packet->time_ns, time, flags & TIMER_ABSOLUTE),
			  instance->timers.starts++);
	return 0;
}

DEFINE_HELPER(timer_cancel, field)
{
	LOCKED_QUEUE(queue, as_pointer(field));
	const u32 number = number_in(queue, as_pointer(field));
	struct timer *timer;

	if (!number)
		return -EINVAL;
	timer = &queue->at[number];
	if (instance->timers.running &&
	    instance->timers.running == value_of(map_of(instance, queue, timer), timer))
		return -EDEADLK;
	PUT(queue->ledger, timer->callback, 0);
	return timer_queue_stop(queue, number);
}

static const void *key_of(struct timers *timers, const struct firing *timer)
{
	const struct map *map = timer->map;

	if (!map->values)
		return timer->value - ((const struct pooled_map *)map)->pool.value_offset +
		       offsetof(struct element, key);
	timers->index = (u32)((size_t)(timer->value - map->values) / map->stride);
	return &timers->index;
}

static void set_arguments(struct instance *instance, const struct firing *timer)
{
	const u64 key = (uintptr_t)key_of(&instance->timers, timer),
		  value = (uintptr_t)timer->value;
	const bool makes_up = timer->callback.facts->makes_up_addresses;
	u64 *args = instance->timers.args;

	args[0] = makes_up ? made_up_handle(timer->map) : (uintptr_t)timer->map;
	args[1] = makes_up ? made_up_address(instance, key, 0) : key;
	args[2] = makes_up ? made_up_in_map(timer->map, value) : value;
}

/* Runs the @timer's callback, on an empty packet that has the number of the @next. */
static void fire(struct instance *instance, struct firing timer, const struct kelp_packet *next)
{
	struct timers *timers = &instance->timers;
	struct kelp_packet empty = { .time_ns = MIN(MAX(timer.due, timers->clock), next->time_ns) };
	const u64 pushed = instance->events.pushed;
	const struct interlude interlude = run_begin_interlude(instance, &empty, next);

	timers->running = timer.value;
	timers->clock = empty.time_ns;
	instance->fuel = instance->fuel_budget;
	run_enter(instance, &empty);
	set_arguments(instance, &timer);
	timer.callback.call(instance, &timer.callback);
	timers->running = NULL;
	timers->fired++;
	timers->failed += empty.status != KELP_STATUS_OK;
	timers->gap_fuel += FIRING_FUEL + (u64)(instance->fuel_budget - MAX(instance->fuel, 0)) +
			    (instance->events.pushed - pushed) / EVENT_BYTES_PER_FUEL;
	run_end_interlude(instance, interlude);
}

static bool is_due(u64 early, u64 time)
{
	return early && ~early <= time;
}

/* That whose first timer is next, or NULL if none is due by @time. */
static struct timer_queue *due_queue(struct timers *timers, u64 time)
{
	struct timer_queue *best = NULL;
	u64 best_early = 0, best_start = 0;

	for (struct timer_queue *queue = &timers->own; queue; queue = queue->next) {
		const u64 early = LOAD_ONCE(queue->tally->early);
		u64 start;

		if (likely(!is_due(early, time)) || early == queue->passed_over ||
		    !queue->is_served)
			continue;
		start = LOAD_ONCE(queue->tally->start);
		if (early > best_early || (early == best_early && start < best_start)) {
			best = queue;
			best_early = early;
			best_start = start;
		}
	}
	return best;
}

/* False if another CPU was faster, or the timer is not for this run. One that is for none ends. */
static bool take_first(struct instance *instance, struct timer_queue *queue, u64 time,
		       struct firing *firing)
{
	const struct timer *timer;

	if (!is_due(queue->tally->early, time))
		return false;
	timer = &queue->at[queue->heap[1]];
	firing->map = map_of(instance, queue, timer);
	firing->value = value_of(firing->map, timer);
	firing->due = timer->due;
	firing->callback = find_code(&instance->timers, firing->map, timer->callback);
	if (!firing->callback.facts &&
	    (instance->timers.keeps_strays || program_is_open(instance->member, timer->program))) {
		queue->passed_over = queue->tally->early;
		return false;
	}
	timer_queue_stop(queue, queue->heap[1]);
	instance->timers.failed += !firing->callback.facts;
	return firing->callback.facts;
}

static void fire_first(struct instance *instance, struct timer_queue *queue,
		       const struct kelp_packet *next)
{
	struct firing firing;
	bool has_taken;

	lock_queue(queue);
	has_taken = take_first(instance, queue, next->time_ns, &firing);
	unlock_queue(&queue);
	if (has_taken)
		fire(instance, firing, next);
	else
		instance->timers.gap_fuel += FIRING_FUEL;
}

/* False if the host has paused the run. Crowded events do not: their bytes are paid for. */
static bool fire_before(struct instance *instance, const struct kelp_packet *packet,
			struct timer_queue **due)
{
	struct timers *timers = &instance->timers;

	while ((*due = due_queue(timers, packet->time_ns)) &&
	       timers->gap_fuel < (u64)instance->fuel_budget) {
		fire_first(instance, *due, packet);
		run_wear_slice(instance, FIRING_FUEL);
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

static void pass_over_none(struct timers *timers)
{
	for (struct timer_queue *queue = timers->own.next; queue; queue = queue->next)
		queue->passed_over = 0;
}

void timers_catch_up(struct instance *instance, u64 now)
{
	const struct kelp_packet next = { .time_ns = now };
	struct timer_queue *still_due;

	run_start_batch(instance, &next, 0);
	pass_over_none(&instance->timers);
	fire_before(instance, &next, &still_due);
	instance->timers.gap_fuel = 0;
	instance->batch = NULL;
}

u64 timers_next_due(const struct timers *timers)
{
	u64 earliest = 0;

	for (const struct timer_queue *queue = &timers->own; queue; queue = queue->next)
		earliest = MAX(earliest, LOAD_ONCE(queue->tally->early));
	return earliest ? MAX(~earliest, 1) : 0;
}

void timers_run(struct instance *instance, packet_runner *run, void *context,
		struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct timers *timers = &instance->timers;
	struct timer_queue *still_due;
	size_t i = 0;

	pass_over_none(timers);
	for (; i < n && !run_is_paused(instance) && fire_before(instance, &packets[i], &still_due);
	     i++) {
		const u32 put_off = put_off_event_pause(instance);

		run(context, &packets[i], 1, &verdicts[i]);
		if (put_off)
			atomic_fetch_or(instance->pause, put_off);
		if (packets[i].status == KELP_STATUS_NOT_RUN)
			continue;
		timers->overruns += still_due != NULL;
		timers->clock = packets[i].time_ns;
		timers->gap_fuel = 0;
	}
	run_skip_packets(instance, packets + i, n - i, verdicts + i);
	instance->batch_end -= n - i;
}

static void note_served(const struct timers *timers, struct timer_queue *queue)
{
	for (u32 i = 0; i < timers->code_count; i++)
		queue->is_served |= serves(timers->code[i].target.facts->timer, queue->map);
}

int timers_add_code(struct timers *timers, const struct tail_target *callback)
{
	struct timer_code *code = reallocarray(timers->code, timers->code_count + 1, sizeof(*code));

	if (!code)
		return -ENOMEM;
	code[timers->code_count++] =
		(struct timer_code){ *callback, callback_name(callback->facts) };
	timers->code = code;
	for (struct timer_queue *queue = timers->own.next; queue; queue = queue->next)
		note_served(timers, queue);
	return 0;
}

void timers_watch(struct timers *timers, struct timer_queue *queue)
{
	queue->next = timers->own.next;
	timers->own.next = queue;
	note_served(timers, queue);
}

void timers_unwatch(struct timers *timers, const struct timer_queue *queue)
{
	struct timer_queue *before = &timers->own;

	while (before->next != queue)
		before = before->next;
	before->next = queue->next;
}

u64 timers_pending(const struct instance *instance)
{
	u64 pending = 0;

	for (const struct timer_queue *queue = &instance->timers.own; queue; queue = queue->next)
		pending += LOAD_ONCE(queue->tally->queued);
	return pending;
}

void timers_init(struct timers *timers, struct budget *budget)
{
	timers->own = (struct timer_queue){ .tally = &timers->own_tally,
					    .budget = budget,
					    .is_served = true };
}

void timers_release(struct timers *timers)
{
	free(timers->own.at);
	free(timers->own.heap);
	free(timers->code);
}
