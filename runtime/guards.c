#include "runtime/guards.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/addresses.h"

/* A program that no guard has stopped pays for no counters. Without memory, only a count is lost.
 */
void guard_stop(struct instance *instance, struct kelp_packet *packet, u32 number)
{
	packet->status = KELP_STATUS_GUARD;
	instance->last_stop = number;
	if (number >= instance->stop_count) {
		const u32 count = 2 * number + 1;
		u64 *stops = reallocarray(instance->stops, count, sizeof(*stops));

		if (!stops)
			return;
		memset(stops + instance->stop_count, 0,
		       (count - instance->stop_count) * sizeof(*stops));
		instance->stops = stops;
		instance->stop_count = count;
	}
	instance->stops[number]++;
}

u64 guard_count(const struct instance *instance, u32 number)
{
	return number < instance->stop_count ? instance->stops[number] : 0;
}

static u64 offset_of(const struct instance *instance, const struct guard_test *guard,
		     const struct guarded_frames *frames)
{
	const u64 pointer = frames->regs[frames->depth][guard->reg];
	const u64 data = (uintptr_t)instance->packet->data;

	if (guard->base == BASE_PACKET)
		return pointer -
		       (frames->makes_up_addresses ? made_up_in_packet(instance, data) : data);
	if (guard->base == BASE_STACK)
		return pointer - frames->regs[guard->target][REG_FP];
	if (guard->base == BASE_SECTION)
		return pointer -
		       section_address(instance->maps[guard->target], frames->makes_up_addresses);
	return instance->offsets[cell_of(frames->depth, guard->reg)];
}

static bool passes(const struct instance *instance, const struct guard_test *guard,
		   const struct guarded_frames *frames)
{
	const u32 depth = frames->depth;
	const u64 *regs = frames->regs[depth], pointer = regs[guard->reg];
	s64 begin = guard->begin, end = guard->end;
	u64 size, at, room;

	if ((guard->tests_null && !pointer) ||
	    (guard->tests_base && pointer == instance->offsets[cell_of(depth, guard->reg)]))
		return false;
	if (!guard->base)
		return true;
	if (guard->base == BASE_PACKET) {
		begin = begin ? -(s64)instance->meta_len : 0;
		end = instance->packet->len;
	}
	size = guard->size_register == NO_REG ? guard->size : regs[guard->size_register];
	at = offset_of(instance, guard, frames) + (u64)(guard->offset - begin);
	room = (u64)(end - begin);
	return size >= guard->size && size <= MAX_GUARDED_SIZE && at <= room && size <= room - at;
}

void run_moves(struct instance *instance, const struct insn_guards *guards, enum move_time time,
	       const u64 *regs)
{
	for (const struct offset_move *move = guards->moves; move; move = move->next) {
		u64 offset = move->constant;

		if (move->time != time)
			continue;
		if (move->from != NO_CELL && (move->nullable == NO_REG || regs[move->nullable]))
			offset += instance->offsets[move->from];
		if (move->addend != NO_REG)
			offset += move->subtracts ? -regs[move->addend] : regs[move->addend];
		instance->offsets[move->to] = offset;
	}
}

bool run_guards(struct instance *instance, const struct insn_guards *guards,
		const struct guarded_frames *frames)
{
	for (const struct guard_test *guard = guards->tests; guard; guard = guard->next) {
		if (passes(instance, guard, frames))
			continue;
		guard_stop(instance, instance->packet, guard->number);
		return false;
	}
	run_moves(instance, guards, MOVE_BEFORE, frames->regs[frames->depth]);
	return true;
}
