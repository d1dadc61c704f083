/*
 * What must hold before an instruction may run. A check reads a const state, whose registers
 * its step has read; it leaves facts, or names a reason and its operands for explain/ to word.
 *
 * May include domain/, relations/ and explain/.
 */
#pragma once

#include "verifier/domain/domain.h"

/* structure.c */
void check_structure(struct proof *proof);

/* access.c */
/* Refuses an access that may leave its region or is not allowed there. */
void check_access(struct proof *proof, const struct state *state, const struct access *access,
		  struct pointer_facts *facts);
/* For a pointer and a size that are bounded. */
struct extent extent_of(struct proof *proof, const struct state *state,
			const struct access *access);
bool fits_packet(struct proof *proof, const struct state *state, const struct extent *extent);
/* What more the current instruction needs of its checked @pointer, as an atomic one. */
void check_atomic(struct proof *proof, const struct value *pointer);
void record_pointer(struct proof *proof, struct pointer_facts *facts, const struct value *pointer,
		    s64 begin, s64 end);
/* The bytes of the region that a pointer other than to the stack or the packet points into. */
u32 region_size(const struct proof *proof, const struct value *pointer);

/* references.c */
const ref_layout *refs_of(const struct proof *proof, const struct value *pointer);

/* What an access finds, in memory that may have reference slots. */
struct contents {
	enum { CONTENTS_PLAIN, CONTENTS_SLOT, CONTENTS_MIXED } kind;
	u32 class_id; /* of a slot */
};

/* For an access of at most @bytes at @offset from @pointer, which is known to be in bounds. */
struct contents contents_at(struct proof *proof, const struct value *pointer, s32 offset,
			    u64 bytes);

/* Checks the store of @value to a slot of @class_id, and decides on its barrier. */
void check_slot_store(struct proof *proof, const struct state *state, const struct value *pointer,
		      const struct value *value, u32 class_id);
bool fits_slot(const struct value *value, u32 class_id);

/* call.c */
struct argument {
	const struct helper *helper;
	u32 reg;
	const struct value *value;
};

/* For a pointer that the helper takes whole. */
static inline void record_argument(struct proof *proof, const struct argument *pointer)
{
	record_pointer(proof, &current_call(proof)->args[pointer->reg - 1], pointer->value, 0, 0);
}

/* These two give what is called, if the program may call it. */
const struct helper *check_helper(struct proof *proof, u64 id);
const struct helper *check_extern(struct proof *proof, struct insn insn);
const struct map_def *check_map(struct proof *proof, const struct argument *map);
void check_size(struct proof *proof, const struct argument *size);
u32 check_constant_size(struct proof *proof, const struct argument *size);
void check_context_argument(struct proof *proof, const struct argument *context);
void check_pointer_argument(struct proof *proof, const struct argument *pointer);
void check_callback(struct proof *proof, const struct argument *callback);
/* After all arguments, whose buffers have at most @bytes. */
void check_whole_call(struct proof *proof, const struct helper *helper, u64 bytes);
void check_tail_call(struct proof *proof, const struct state *state);

/* heap.c: an ARG_TAGGED, ARG_CLASS, ARG_ARRAY or ARG_BYTES. */
void check_heap_argument(struct proof *proof, const struct argument *argument);

/* timer.c */
void check_timer(struct proof *proof, const struct argument *timer);
/* In these two the @timer has been checked, and so has the @map. */
void check_timer_map(struct proof *proof, const struct value *timer, const struct value *map);
void check_timer_callback(struct proof *proof, const struct value *timer,
			  const struct argument *function);

/* dynptr.c */
void check_slot_argument(struct proof *proof, const struct argument *argument);
/* Gives the first half of the dynptr. */
struct value check_dynptr(struct proof *proof, const struct state *state,
			  const struct argument *dynptr);
/* What a dynptr is made of must outlast every frame, and hold nothing that the proof tracks. */
void check_dynptr_memory(struct proof *proof, const struct value *memory);

/* resource.c */
void refuse_if_held(struct proof *proof, const struct state *state, enum verb verb);
void check_lock(struct proof *proof, const struct argument *lock);
void check_unlock(struct proof *proof, const struct state *state, const struct argument *lock);
/* Gives a place for one more @resource. */
u32 check_vacancy(struct proof *proof, const struct state *state, enum resource resource);
