/*
 * What each instruction makes of a state.
 *
 * May include domain/, relations/, check/, managed/, guard/ and explain/.
 */
#pragma once

#include "verifier/check/check.h"

/* alu.c */
void step_alu(struct proof *proof, struct state *state);
void step_wide_load(struct proof *proof, struct state *state);

/* branch.c. Takes over @state, and gives the lists of those that fall through and that jump. */
void step_branch(struct proof *proof, struct state *state, const place_set keep[2],
		 struct state *next[2]);
/* Says of all pointers that share the object of @pointer whether they are null. */
void learn_nullness(struct proof *proof, struct state *state, const struct value *pointer,
		    bool is_null);

/* stack.c. Offsets count from the frame's r10 and are in bounds. */
struct value stack_load(struct proof *proof, const struct frame *frame, s32 offset, u32 bytes);
void stack_store(struct proof *proof, struct frame *frame, s32 offset, u32 bytes,
		 const struct value *value);
/* Bytes @begin..@end become unknown numbers, or unless @surely may do so. */
void stack_clobber(struct proof *proof, struct frame *frame, s32 begin, s32 end, bool surely);

/* memory.c */
/* Reads the pointer of @access, has that checked, and returns the pointer. */
const struct value *step_access(struct proof *proof, struct state *state,
				const struct access *access, struct pointer_facts *facts);
void step_load(struct proof *proof, struct state *state);
void step_store(struct proof *proof, struct state *state);
void step_legacy_load(struct proof *proof, struct state *state);
/* What @bytes bytes at @offset from a checked pointer to plain memory hold. */
struct value peek(struct proof *proof, const struct state *state, const struct value *pointer,
		  s32 offset, u32 bytes);

/* call.c. False if the helper has a callback, which follow_callbacks() then runs. */
bool step_helper_call(struct proof *proof, struct state *state);
/* Whether the @helper or its @map, if it has one, says how large the buffer in @reg is. */
bool fixed_buffer_size(const struct helper *helper, const struct map_def *map, u32 reg, u32 *size);
void finish_call(struct proof *proof, struct state *state, const struct value *result);

static inline struct value number_result(const struct helper *helper)
{
	return value_number(helper->limit ? scalar_between(0, helper->limit - 1) : scalar_any(64));
}

/* printk.c: both return the form of @helper to call. This comes before its arguments' checks... */
const struct helper *choose_list_form(struct proof *proof, struct state *state,
				      const struct helper *helper);
/* ... and this after them. It has what the format prints checked, if there is one. */
const struct helper *pass_printed(struct proof *proof, struct state *state,
				  const struct helper *helper);
/* That the format in r1 reads through the ARG_FORMATTED in @reg. */
u32 least_printed_bytes(struct proof *proof, struct state *state, u32 reg);

/* The bytes that may be read from the last place that @pointer may point at. */
s64 room_after(const struct proof *proof, const struct state *state, const struct value *pointer);

/* strings.c */
void pass_string(struct proof *proof, struct state *state, const struct argument *string);
/* Comes before all other arguments, since the buffer that is filled may overlap this one. */
void pass_probed(struct proof *proof, struct state *state, const struct helper *helper);

/* iterator.c. The steps come after all arguments, and the second gives the call's result. */
void pass_iterator(struct proof *proof, struct state *state, const struct argument *iterator);
void step_start_count(struct proof *proof, struct state *state);
struct value step_count(struct proof *proof, struct state *state);

/* dynptr.c */
void step_new_dynptr(struct proof *proof, struct state *state, const struct helper *helper,
		     const struct value *original);

/* bytes.c: follows the arguments' checks of a call with RESULT_DESTINATION, and gives that. */
struct value step_written_bytes(struct proof *proof, struct state *state);

/* resource.c */
void step_lock(struct proof *proof, struct state *state, const struct argument *lock);
void step_unlock(struct proof *proof, struct state *state, const struct argument *lock);
/* The program now holds the resource of the new @pointer, unless that is null. */
void acquire(struct proof *proof, struct state *state, struct value *pointer);
/* Forgets what was acquired in @place, and spoils all pointers into it. */
void drop_resource(struct proof *proof, struct state *state, u32 place);
