/*
 * A program's call of a host's helper, as a flat message with no address in it.
 * It is made the same way in process and in the sandbox, so a helper sees no difference.
 */
#pragma once

#include <stdatomic.h>

#include "base/types.h"
#include "kelp.h"

enum { HOST_BUFFER_ALIGNMENT = 16 };

struct host_call {
	u32 helper; /* in the order of the host's list */
	u32 size;   /* of the bytes in use */
	u64 args[KELP_HELPER_ARGS];
	u64 result;
	/* The buffers in order, each aligned. The argument that stands for one is 0. */
	_Alignas(HOST_BUFFER_ALIGNMENT)
		u8 bytes[KELP_MAX_HELPER_BYTES + KELP_HELPER_ARGS * HOST_BUFFER_ALIGNMENT];
};

/* While any of these is set, no further packet starts. Only the host clears them, between runs. */
enum pause_reason {
	PAUSE_FOR_EVENTS = 1 << 0,
	PAUSE_SOON = 1 << 1,
	PAUSE_AT_ONCE = 1 << 2,
	PAUSE_FOR_SLICE = 1 << 3,
};

#define NO_SLICE INT64_MAX

/* The fuel of a run that counts it. The host looks, and sets the end, only between runs. */
struct fuel_meter {
	s64 spent;     /* ever */
	s64 end;       /* the slice is over once more has been spent; or NO_SLICE */
	u32 is_frozen; /* for the host */
};

/* How a run reaches its host: ring() returns once the message has been answered. */
struct host_line {
	struct host_call *message;
	void (*ring)(void *owner);
	void *owner;
	/* These are for a host in another process. */
	_Atomic u32 *pause;	  /* otherwise the run has its own */
	struct fuel_meter *meter; /* likewise */
	u8 *meta_lengths;	  /* for each packet of a batch; set when a program changes one */
};

static inline u64 host_buffer_space(u64 size)
{
	return ALIGN_UP(size, HOST_BUFFER_ALIGNMENT);
}
