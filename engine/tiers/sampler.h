/*
 * Profiling a program by interpreting a few of its packets, in short bursts at uneven distances.
 * Every engine gives the same results, so compiled code needs no counters.
 */
#pragma once

#include "jit/build/feedback.h"
#include "runtime/interp.h"

enum { SAMPLE_PACKETS = 1024, BURST_PACKETS = 8 };

struct sampler {
	struct watcher watcher;
	const struct program *program;
	struct insn_profile *insns; /* by pc. Earlier samples are in it too, and fade. */
	u32 left;		    /* packets of this sample */
	u64 next;		    /* the number of the first of them */
	u32 mean_gap;		    /* between two bursts */
	u64 steps, most_steps;	    /* instructions of this sample */
	u64 random;

	const u64 *regs[MAX_FRAMES];
	const struct frame_facts
		*last_frame; /* NULL unless the last instruction has more to tell */
	u32 last_pc;
};

/*
 * Begins a sample at packet @now. One with gaps ends early if its packets take many instructions.
 * False without the memory for it.
 */
bool sampler_begin(struct sampler *sampler, const struct program *program, u64 now, u32 mean_gap);
void sampler_release(struct sampler *sampler);

/* Interprets the @packet that has number @now. */
void sampler_run(struct sampler *sampler, const struct facts *facts, struct instance *instance,
		 u64 now, struct kelp_packet *packet, u32 *verdict);

/* Whether code that was made for the profile @basis may suit the present one badly. */
bool sampler_has_strayed(const struct sampler *sampler, const struct insn_profile *basis);
