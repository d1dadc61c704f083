/*
 * The Soundness oracle, which watches the interpreter.
 *
 * It keeps its own record of where each pointer came from, and takes nothing
 * from the proof. Against that record it checks every access, every fact that
 * the engines are given, and the states that the verifier had.
 */
#pragma once

#include "fuzz/oracles/usage.h"
#include "runtime/addresses.h"
#include "runtime/interp.h"
#include "verifier/domain/state.h"

/* Where a pointer came from. A number, or anything else made of an address, has no region. */
struct origin {
	enum region region;
	u32 size;
	u64 base;
	const struct map *map; /* of a map or its value */
	/* What must still be there: a frame, the packet's place, or a resource, unless 0. */
	u32 serial;
	u8 depth;
	bool is_key;
	/* With no region: a number less a packet pointer, and the sum of that and another. */
	bool is_negated, is_difference;
	u8 kind; /* the enum value_kind of a structure of the kernel's, or 0 */
	/* What a dynptr's slice dies with, in place of a serial of its own. */
	const u8 *record;
	bool is_of_packet;
	/* In the heap, base is a whole value unless it is that of a slice, which has the size. */
	bool is_slice, is_element;
};

struct watched_frame {
	const struct frame_facts *facts;
	const u64 *regs;
	u64 top; /* the real address of its r10 */
	u32 serial;
	u32 pc; /* of the instruction that is running, or NO_PC before the first */
	struct origin origins[REG_COUNT];
	/* A slot's origin holds while the slot has the value that was stored with it. */
	u64 spilled_slots, spilled_values[SLOT_COUNT];
	struct origin spilled[SLOT_COUNT];
	u64 nonzero_slots; /* kept by claims_check() */
};

struct claims;

struct soundness {
	struct watcher watcher; /* first, so that its address is this one's */
	struct instance *instance;
	const struct facts *facts;
	struct claims *claims;
	struct usage usage;
	u32 serials, packet_serial;
	u32 held_serials[MAX_RESERVATIONS]; /* 0 where there is none */
	u32 depth;
	struct watched_frame *frames; /* those of the running program */
	struct watched_frame first_frames[MAX_FRAMES];
};

/* soundness.c */
void soundness_watch(struct soundness *soundness, struct instance *instance,
		     const struct facts *facts, struct claims *claims);
void soundness_enter(struct soundness *s, const struct frame_facts *facts, const u64 *regs);
/* Checks the result of the running frame's instruction, or that it may go to @next_pc. */
void check_after(const struct soundness *s, struct insn insn, u32 next_pc);
bool value_allows(const struct map_def *def, s64 begin, s64 end, bool writes);
u64 soundness_tail_call(struct instance *instance, const struct tail_target *target);
_Noreturn void unsound(const struct soundness *soundness, const char *format, ...)
	PRINTF_LIKE(2, 3);

/* origins.c: these follow the running frame's instruction, before it runs and after. */
void origins_enter(struct soundness *soundness);
void origins_before(struct soundness *soundness, const struct insn *insn);
void origins_after(struct soundness *soundness, const struct insn *insn);
bool origin_is_alive(const struct soundness *soundness, const struct origin *origin);
struct origin packet_origin(const struct soundness *soundness);
extern const struct origin no_origin;

/* usage.c: notes the instruction that is about to run. */
void usage_note(struct soundness *soundness, struct insn insn, u32 previous_pc);

/* opaque.c */
void check_dynptr_at(const struct soundness *soundness, u32 reg);
struct origin slice_origin(const struct soundness *soundness, const struct helper *helper);
const struct reservation *find_record(const struct instance *instance, const u8 *bytes);

/* references.c */
struct origin value_origin_of(u64 word);
struct origin heap_result_origin(const struct watched_frame *frame, const struct helper *helper);
bool heap_origin_is_alive(const struct soundness *soundness, const struct origin *origin);
u32 heap_origin_size(const struct soundness *soundness, const struct origin *origin);
bool touches_reference(const struct soundness *soundness, const struct origin *origin, u64 begin,
		       u64 end);
/* Makes bases relative to their pointers before objects may move, and absolute afterwards. */
void origins_shift(struct soundness *soundness, bool is_after);

/* claims.c: the verifier's states. */
struct claims *claims_create(void);
void claims_destroy(struct claims *claims);
void claims_record(void *observer, const struct frame_facts *facts, u32 pc,
		   const struct state *state);
/* The run must lie within one of those for its instruction. */
void claims_check(const struct soundness *soundness, bool stack_may_have_changed);

static inline bool is_call(struct insn insn)
{
	return insn_class(insn) == CLASS_JMP && insn_op(insn) == JMP_CALL;
}

static inline struct watched_frame *running_frame(const struct soundness *soundness)
{
	return &soundness->frames[soundness->depth];
}

/* Whether such a pointer may serve as a number. */
static inline bool is_made_up(const struct soundness *soundness, const struct origin *origin)
{
	return soundness->facts->makes_up_addresses && origin->region & ~REGION_HEAP;
}

static inline void *memory_at(const struct soundness *soundness, u64 address)
{
	return as_pointer(real_address(soundness->instance, address));
}

static inline u64 slot_contents(const struct watched_frame *frame, u32 slot)
{
	return *(const u64 *)as_pointer(frame->top +
					word_offset(slot_word(frame->facts->layout, slot)));
}

static inline const struct origin *slot_origin(const struct watched_frame *frame, u32 slot)
{
	if (frame->spilled_slots & BIT(slot) &&
	    frame->spilled_values[slot] == slot_contents(frame, slot))
		return &frame->spilled[slot];
	return &no_origin;
}

static inline const struct insn_facts *running_facts(const struct soundness *soundness)
{
	return facts_at(running_frame(soundness)->facts, running_frame(soundness)->pc);
}
