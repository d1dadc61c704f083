/*
 * What each instruction makes of a state.
 *
 * May include domain/, relations/, check/, managed/ and explain/.
 */
#pragma once

#include "verifier/domain/domain.h"

/* alu.c */
void step_alu(struct proof *proof, struct state *state);
void step_wide_load(struct proof *proof, struct state *state);

/* branch.c. Takes over @state, and gives the lists of those that fall through and that jump. */
void step_branch(struct proof *proof, struct state *state, const place_set keep[2],
		 struct state *next[2]);

/* stack.c. Offsets count from the frame's r10 and are in bounds. */
struct value stack_load(struct proof *proof, struct frame *frame, s32 offset, u32 bytes);
void stack_store(struct proof *proof, struct frame *frame, s32 offset, u32 bytes,
		 const struct value *value);
/* Bytes @begin..@end become unknown numbers, or unless @surely may do so. */
void stack_clobber(struct proof *proof, struct frame *frame, s32 begin, s32 end, bool surely);
/* The first of the bytes @begin..@end that may be part of an address, or @end. */
s32 stack_find_secret(const struct frame *frame, s32 begin, s32 end);

/* memory.c */
void step_load(struct proof *proof, struct state *state);
void step_store(struct proof *proof, struct state *state);
void step_legacy_load(struct proof *proof, struct state *state);
/* What @bytes bytes at @offset from a checked pointer to plain memory hold. */
struct value peek(struct proof *proof, struct state *state, const struct value *pointer, s32 offset,
		  u32 bytes);
