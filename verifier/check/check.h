/*
 * What must hold before an instruction may run.
 *
 * May include domain/, relations/, step/, managed/ and explain/.
 */
#pragma once

#include "verifier/domain/domain.h"

/* structure.c */
void check_structure(struct proof *proof);

/* access.c */
struct access {
	u32 reg; /* holds the pointer */
	s32 offset;
	const struct value *size;
	bool reads, writes;
	const struct helper *helper; /* or NULL for the program itself */
};

/* Refuses an access that may leave its region or is not allowed there; returns the pointer. */
const struct value *check_access(struct proof *proof, struct state *state,
				 const struct access *access, struct pointer_facts *facts);
void record_pointer(struct proof *proof, struct pointer_facts *facts, const struct value *pointer,
		    s64 begin, s64 end);
/* The bytes of the region that a pointer other than to the stack or the packet points into. */
u32 region_size(const struct proof *proof, const struct value *pointer);

/* helper_call.c. False if the helper has a callback, which follow_callbacks() then runs. */
bool step_helper_call(struct proof *proof, struct state *state);
struct call_facts *current_call(struct proof *proof);
void finish_call(struct proof *proof, struct state *state, const struct value *result);

/* printk.c: both return the form of @helper to call. This comes before its arguments' checks... */
const struct helper *choose_vprintk(struct proof *proof, struct state *state,
				    const struct helper *helper);
/* ... and this after them. It checks what the format prints, if there is one. */
const struct helper *check_printed(struct proof *proof, struct state *state,
				   const struct helper *helper);

/* resource.c */
void refuse_if_held(struct proof *proof, const struct state *state, const char *action);
void step_lock(struct proof *proof, struct state *state, u32 reg, bool locks);
struct value reserve(struct proof *proof, struct state *state, u32 size);
/* Forgets the reservation in @place, and spoils all pointers into it. */
void drop_reservation(struct proof *proof, struct state *state, u32 place);
void release_reservation(struct proof *proof, struct state *state, u32 reg);
