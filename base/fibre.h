/*
 * A function with a stack of its own, which it can leave at any depth and be sent back into,
 * by any one thread at a time.
 */
#pragma once

#include <ucontext.h>

#include "base/types.h"

/* Zeroed, it is closed. It must not move while it is open. */
struct fibre {
	ucontext_t inside, outside;
	u8 *memory;
	size_t size; /* of the stack */
	void (*body)(void *argument);
	void *argument;
	/* What a sanitizer keeps for each side. */
	void *inner_record, *outer_record;
	const void *outer_stack;
	size_t outer_size;
};

/* @body starts at the first fibre_enter(), and must never return. Returns 0 or -ENOMEM. */
int fibre_open(struct fibre *fibre, size_t size, void (*body)(void *argument), void *argument);

/* The frames that it has left simply vanish. */
void fibre_close(struct fibre *fibre);

/* Each returns once the other is called. */
void fibre_enter(struct fibre *fibre);
void fibre_leave(struct fibre *fibre);
