/*
 * The range that a guard lets an access touch. It is one stretch of plain data, so that the
 * access can neither see nor damage a pointer, a reference, a lock or a timer. This only
 * proposes: the checks refuse a range that has one.
 */
#include "bytecode/abi/opaque.h"
#include "verifier/domain/part.h"
#include "verifier/guard/guard.h"

struct bounds region_bounds(const struct proof *proof, const struct state *state,
			    const struct value *pointer)
{
	if (pointer->kind == VALUE_STACK)
		return (struct bounds){ frame_bottom(state->frames[pointer->index]->layout), 0 };
	if (pointer->kind == VALUE_PACKET)
		return (struct bounds){ frame_has(state->frames[0], PLACE_META) ? -MAX_METADATA : 0,
					KELP_MAX_PACKET };
	return (struct bounds){ -value_kinds[pointer->kind].before, region_size(proof, pointer) };
}

/* What is left of an address that nothing needs any more may be overwritten. */
static s64 first_address(const struct frame *frame, const struct access *access, s32 begin, s32 end)
{
	for (struct part part; begin < end; begin += (s32)part.bytes) {
		s32 secret, stop;

		part = first_part(frame, begin, end);
		stop = begin + (s32)part.bytes;
		secret = stack_find_secret(frame, begin, stop);
		if (secret < stop && (access->reads || frame_has(frame, part.place)))
			return secret;
		if (frame_has(frame, part.place) && value_is_pointer(&frame->at[part.place]))
			return begin;
	}
	return end;
}

static struct bounds earlier_within(struct bounds first, struct bounds other, struct bounds span)
{
	return other.max > span.min && other.min < MIN(first.min, span.max) ? other : first;
}

static struct bounds lock_or_timer(const struct map_def *def, struct bounds first,
				   struct bounds span)
{
	const s64 lock = def->lock_offset, timer = def->timer_offset;

	if (lock >= 0)
		first = earlier_within(first, (struct bounds){ lock, lock + LOCK_SIZE }, span);
	if (def->has_timer)
		first = earlier_within(first, (struct bounds){ timer, timer + TIMER_SIZE }, span);
	return first;
}

/* The first that has a byte in @span, which lies in the region; else empty, at the span's end. */
static struct bounds first_obstacle(struct proof *proof, const struct state *state,
				    const struct extent *extent, struct bounds span)
{
	const struct value *pointer = extent->pointer;
	struct bounds first = { span.max, span.max };
	const struct ref_run *run;
	s64 at;

	spend(proof, 1);
	if (span.min >= span.max || pointer->kind == VALUE_PACKET)
		return first;
	if (pointer->kind == VALUE_STACK) {
		at = first_address(state->frames[pointer->index], extent->access, (s32)span.min,
				   (s32)span.max);
		return earlier_within(first, (struct bounds){ at, at + 1 }, span);
	}
	run = refs_within(refs_of(proof, pointer), (u64)span.min, (u64)span.max);
	if (run)
		first = (struct bounds){ run->offset, ref_run_end(run) };
	if (pointer->kind != VALUE_ELEMENT)
		return first;
	return lock_or_timer(map_of(proof->program, pointer), first, span);
}

/* Whether the access may be meant to choose among pointers, or among items that have references. */
static bool picks_an_item(struct proof *proof, const struct extent *extent)
{
	const struct access *access = extent->access;
	const struct value *pointer = extent->pointer;
	const u64 bytes = access->size->scalar.wide.umax;

	if (access->helper)
		return false;
	if (pointer->kind == VALUE_STACK)
		return !access->writes && bytes == SLOT_SIZE &&
		       value_is_aligned(pointer, access->offset, SLOT_SIZE);
	return refs_of(proof, pointer)->count &&
	       contents_at(proof, pointer, access->offset, bytes).kind != CONTENTS_MIXED;
}

bool may_stray(struct proof *proof, const struct state *state, const struct extent *extent)
{
	const struct bounds span = { extent->begin, extent->end };
	const struct value *pointer = extent->pointer;

	if (pointer->kind == VALUE_PACKET)
		return !fits_packet(proof, state, extent);
	if (!bounds_cover(region_bounds(proof, state, pointer), span))
		return true;
	if (scalar_is_constant(&pointer->scalar) &&
	    scalar_is_constant(&extent->access->size->scalar))
		return false;
	/* An address that can be made up may be read. */
	if (pointer->kind == VALUE_STACK && !extent->access->writes &&
	    (!makes_up(proof) || stack_find_secret(state->frames[pointer->index], (s32)span.min,
						   (s32)span.max) == span.max))
		return false;
	return first_obstacle(proof, state, extent, span).min < span.max &&
	       !picks_an_item(proof, extent);
}

static struct bounds range_around(struct proof *proof, const struct state *state,
				  const struct extent *extent, s64 anchor)
{
	struct bounds range = region_bounds(proof, state, extent->pointer), obstacle;

	if (range.min == range.max)
		return range;
	anchor = MAX(MIN(anchor, range.max - 1), range.min);
	range.max = first_obstacle(proof, state, extent, (struct bounds){ anchor, range.max }).min;
	if (range.max <= anchor)
		return (struct bounds){ 0, 0 };
	for (;; range.min = obstacle.max) {
		obstacle =
			first_obstacle(proof, state, extent, (struct bounds){ range.min, anchor });
		if (obstacle.min >= anchor)
			return range;
	}
}

/* Between the references of an array of structures, a range would have room for one item only. */
static bool is_one_of_many_items(const struct proof *proof, const struct value *pointer,
				 struct bounds range)
{
	const u64 unknown = pointer->scalar.bits.unknown;

	return refs_of(proof, pointer)->count &&
	       (unknown & -unknown) > (u64)(range.max - range.min);
}

struct bounds plain_range(struct proof *proof, const struct state *state,
			  const struct extent *extent)
{
	const struct access *access = extent->access;
	s64 anchor = extent->begin;
	struct bounds range;

	if (!scalar_is_constant(&extent->pointer->scalar))
		anchor = MAX(anchor, proof->guarding->origins[cell_of(state->depth, access->reg)] +
					     access->offset);
	range = range_around(proof, state, extent, MIN(anchor, extent->end - 1));
	if (range.min == range.max &&
	    extent->begin >= region_bounds(proof, state, extent->pointer).min)
		range = range_around(proof, state, extent, extent->begin);
	return is_one_of_many_items(proof, extent->pointer, range) ? (struct bounds){ 0, 0 } :
								     range;
}
