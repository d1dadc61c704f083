/*
 * All that is known at one instruction, of some of the runs that reach it.
 *
 * Values live in places: registers, stack slots, and in the entry frame a few
 * that the program cannot name. Only places that are present cost anything to
 * copy or compare. An absent register is unset. An absent slot holds zero,
 * unless a mask says that it holds some number, or some address.
 */
#pragma once

#include "bytecode/abi/context.h"
#include "verifier/domain/layout.h"
#include "verifier/domain/value.h"

enum {
	COUNTED_LOOPS = 8, /* deeper ones tie no values */
	CHECKED_SUMS = 8,
	LOCK_SIZE = 4,
	MAX_HELD = 8, /* resources at once, besides a lock */

	PLACE_META = REG_COUNT, /* data_meta, once it has been loaded */
	PLACE_LOCK,		/* the lock that is held */
	PLACE_ACQUIRED,
	PLACE_SLOTS = PLACE_ACQUIRED + MAX_HELD, /* the first lies just below r10 */
};

typedef unsigned __int128 place_set;

#define PLACE(place) ((place_set)1 << (place))
#define ALL_PLACES (PLACE(PLACE_SLOTS + SLOT_COUNT) - 1)
#define ARGUMENT_PLACES (PLACE(ARG_COUNT + 1) - PLACE(1))
#define CLOBBERED_PLACES (PLACE(0) | ARGUMENT_PLACES)
#define KEPT_PLACES (PLACE(REG_FP) - PLACE(ARG_COUNT + 1))
#define SLOT_PLACES (ALL_PLACES & ~(PLACE(PLACE_SLOTS) - 1))
#define HELD_PLACES (PLACE(PLACE_SLOTS) - PLACE(PLACE_LOCK))
#define PERMANENT_PLACES (PLACE(PLACE_SLOTS) - PLACE(REG_FP))

static inline u32 first_place(place_set set)
{
	return (u64)set ? __builtin_ctzll((u64)set) : 64 + __builtin_ctzll((u64)(set >> 64));
}

#define for_each_place(place, set)                                                            \
	for (struct { place_set rest; } place##_ = { set }; place##_.rest; place##_.rest = 0) \
		for (u32 place; place##_.rest && (place = first_place(place##_.rest), true);  \
		     place##_.rest &= place##_.rest - 1)

struct frame {
	union {
		const struct frame_layout *layout; /* NULL unless it is large */
		struct frame *next_free;
	};
	u32 slot_count; /* slots further down are always absent */
	bool makes_up;	/* addresses, as the whole proof does */
	__attribute__((packed, aligned(8))) place_set present;
	u64 dirty, secret; /* by slot; set for absent ones only, and secret implies dirty */
	struct value at[];
};

/* The rounds that a loop has made. */
enum count { COUNT_ZERO, COUNT_ONE, COUNT_ANY };

/* Upper bounds on the gaps of sums of two symbols, newest first. */
struct checked_sums {
	u32 count;
	struct checked_sum {
		u32 left, right;
		s32 gap;
	} at[CHECKED_SUMS];
};

struct state {
	struct state *next;
	struct length length;
	u32 length_check; /* the jump that proved length.min, or NO_PC */
	u32 trail;	  /* the last choice on one path that leads here */
	u32 generation;	  /* states that share one give each symbol the same meaning */
	u32 newest; /* names an object that no allocation has followed, so it is young; or 0 */
	u8 counts[COUNTED_LOOPS];	  /* enum count, by the depth of the loop */
	enum resource acquired[MAX_HELD]; /* by place; RESOURCE_NONE where that is vacant */
	struct checked_sums sums;
	const struct premise *premises;	     /* newest first: see premise.h */
	const struct inductions *inductions; /* only at a loop's head; or NULL */
	u32 sketch;			     /* for the search to find twins by; it may be stale */
	u32 depth;			     /* of the running frame */
	bool is_widened; /* over rounds of a loop, so a refusal may be the fault of that */
	bool is_changed; /* at a loop's head: it has not been followed as it is now */
	struct frame *frames[MAX_FRAMES];
};

/* Visits the present values of all frames. */
#define for_each_value(item, state)                                                           \
	for (u32 depth_ = 0; depth_ <= (state)->depth; depth_++)                              \
		for_each_place(place_, (state)->frames[depth_]->present)                      \
			for (struct value *item = &(state)->frames[depth_]->at[place_]; item; \
			     item = NULL)

static inline struct frame *state_frame(const struct state *state)
{
	return state->frames[state->depth];
}

/* The lowest offset in the frame that @pointer, a VALUE_STACK, points into. */
static inline s32 stack_bottom(const struct state *state, const struct value *pointer)
{
	return frame_bottom(state->frames[pointer->index]->layout);
}

static inline bool frame_has(const struct frame *frame, u32 place)
{
	if (place < 64)
		return (u64)frame->present >> place & 1;
	return (u64)(frame->present >> 64) >> place % 64 & 1;
}

/* Whether they hold the same resources, in the same places. */
static inline bool hold_the_same(const struct state *a, const struct state *b)
{
	return !((a->frames[0]->present ^ b->frames[0]->present) & HELD_PLACES) &&
	       !memcmp(a->acquired, b->acquired, sizeof(a->acquired));
}

/* That in one of the HELD_PLACES. */
static inline enum resource resource_in(const struct state *state, u32 place)
{
	return place == PLACE_LOCK ? RESOURCE_LOCK : state->acquired[place - PLACE_ACQUIRED];
}

static inline place_set unset_on_one_side(const struct frame *a, const struct frame *b)
{
	return (a->present ^ b->present) & (PLACE(PLACE_SLOTS) - 1);
}

const struct value *absent_slot(const struct frame *frame, u32 place, struct value *scratch);

/* The value in a present place or in any slot. It may be built in @scratch. */
static inline const struct value *frame_get(const struct frame *frame, u32 place,
					    struct value *scratch)
{
	return frame_has(frame, place) ? &frame->at[place] : absent_slot(frame, place, scratch);
}

/* The first of the bytes @begin..@end that may be part of a real address, or @end. */
s32 stack_find_secret(const struct frame *frame, s32 begin, s32 end);

/* Whether a slot among those bytes holds anything but a number. */
bool stack_holds_address(const struct frame *frame, s32 begin, s32 end);

void frame_set(struct frame *frame, u32 place, const struct value *value);

/* Unsets registers, and remembers of slots only whether they may hold an address. */
void frame_forget(struct frame *frame, place_set places);

/* Describes all eight bytes of a slot's value, at some loss if it was narrow. */
void value_fill_slot(struct value *value);
