/* The reference interpreter: the plain meaning of a verified program. */
#pragma once

#include "runtime/instance.h"

/* Sees the interpreter at work. The registers stay at @regs until their frame ends. */
struct watcher {
	void (*enter)(struct watcher *watcher, const struct frame_facts *frame, const u64 *regs);
	/* Before each instruction, even one that the proof calls unreachable. */
	void (*step)(struct watcher *watcher, const struct frame_facts *frame, u32 pc);
	/* If set, this gives the result of kelp_next() at once, and nothing is frozen. */
	u64 (*stay_awake)(struct instance *instance, u32 verdict);
};

void interp_run(const struct facts *facts, struct instance *instance, struct kelp_packet *packets,
		size_t n, u32 *verdicts);

/* A tail_target's call. */
u64 interp_tail_call(struct instance *instance, const struct tail_target *target);

/*
 * Runs one packet as interp_run() does, and writes the source lines, branches,
 * helper calls and map hits on its way to @out. Tail calls are interpreted too.
 */
void interp_trace(const struct facts *facts, struct instance *instance, struct kelp_packet *packet,
		  u32 *verdict, FILE *out);
