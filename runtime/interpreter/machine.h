/*
 * runtime/interpreter/: what runtime/interp.h offers. It may include all of runtime/.
 *
 * The state that its instructions and its calls share.
 */
#pragma once

#include "runtime/coverage/cover.h"
#include "runtime/interp.h"
#include "runtime/slices.h"

/* One chain of calls. A tail call starts another. */
struct machine {
	struct instance *instance;
	const struct program *program;
	u64 *regs[MAX_FRAMES];			    /* by depth */
	const struct call_facts *calls[MAX_FRAMES]; /* the last that each frame made */
	u32 depth;				    /* of the last of all */
	u32 fallen[MAX_FRAMES];			    /* through may_goto */
	const struct sleep_site *thawing;	    /* until its frames have been entered again */
	struct cover_frame covered[MAX_FRAMES];	    /* by depth, if instance->cover */
	bool makes_up_addresses;
	bool is_asleep; /* so all frames return */
	u8 *top;	/* the entry's r10 */
	u32 frame_stride;
};

/* Returns the frame's r0, which means nothing if the packet has a status. */
u64 machine_run_frame(struct machine *machine, const struct frame_facts *frame,
		      const u64 args[ARG_COUNT]);

/* Makes any call, and says whether the calling frame goes on. */
bool machine_call(struct machine *machine, const struct frame_facts *frame, u32 pc, u64 *regs);

/* Finishes the call that @frame slept in, and says the same. */
bool machine_thaw(struct machine *machine, const struct frame_facts *frame, u64 *regs);

static inline bool has_failed(const struct instance *instance)
{
	return instance->packet->status != KELP_STATUS_OK;
}

/* False if the fuel has run out, or the host waits no longer. */
static inline bool spend(struct instance *instance, u32 fuel)
{
	run_meter(instance, fuel);
	instance->fuel -= fuel;
	if (likely(instance->fuel >= 0) &&
	    (likely(instance->fuel >= fuel_for_pause_checks(instance)) ||
	     !(atomic_load_explicit(instance->pause, memory_order_relaxed) & PAUSE_AT_ONCE)))
		return true;
	instance->packet->status = KELP_STATUS_OUT_OF_FUEL;
	return false;
}
