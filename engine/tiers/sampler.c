#include "engine/tiers/sampler.h"

#include <stdlib.h>

/* Traffic that comes and goes so leads to code that suits all of it. */
enum { FADE_SHIFT = 2 };

/* Compiled code may skip most rounds of a loop, so its speed says nothing of a sample's cost. */
enum { MOST_STEPS = 512 * SAMPLE_PACKETS };

/* An edge has changed if it is warm in one profile, and so many times rarer in the other. */
enum { WARM_RUNS = SAMPLE_PACKETS / 32, CHANGE_RATIO = 16 };

static bool masks_with_constant(struct insn insn)
{
	return (insn_class(insn) == CLASS_ALU32 || insn_class(insn) == CLASS_ALU64) &&
	       insn_op(insn) == ALU_AND && !insn_uses_src(insn);
}

static void enter(struct watcher *watcher, const struct frame_facts *frame, const u64 *regs)
{
	struct sampler *sampler = (struct sampler *)watcher;

	sampler->regs[frame->depth] = regs;
	sampler->last_frame = NULL;
}

/* An instruction's outcome shows when the next, at @pc, is about to run. */
static void count_outcome(struct sampler *sampler, u32 pc)
{
	const struct insn insn = sampler->program->insns.at[sampler->last_pc];
	struct insn_profile *counts = &sampler->insns[sampler->last_pc];
	u32 result;

	counts->runs++;
	if (insn_branches(insn)) {
		counts->jumps += pc != sampler->last_pc + 1;
		return;
	}
	result = (u32)sampler->regs[sampler->last_frame->depth][insn.dst];
	counts->least = counts->runs > 1 ? MIN(counts->least, result) : result;
	counts->most = counts->runs > 1 ? MAX(counts->most, result) : result;
}

/* Siblings and callbacks have compiled code, so only the program's own frames come here. */
static void step(struct watcher *watcher, const struct frame_facts *frame, u32 pc)
{
	struct sampler *sampler = (struct sampler *)watcher;
	const struct insn insn = sampler->program->insns.at[pc];

	sampler->steps++;
	if (sampler->last_frame)
		count_outcome(sampler, pc);
	sampler->last_frame = NULL;
	if (unlikely(sampler->insns[pc].runs == UINT32_MAX))
		return;
	if (insn_branches(insn) || masks_with_constant(insn)) {
		sampler->last_frame = frame;
		sampler->last_pc = pc;
	} else {
		sampler->insns[pc].runs++;
	}
}

bool sampler_begin(struct sampler *sampler, const struct program *program, u64 now, u32 mean_gap)
{
	sampler->insns = sampler->insns ?: calloc(program->insns.count, sizeof(*sampler->insns));
	if (!sampler->insns)
		return false;
	for (u32 pc = 0; pc < program->insns.count; pc++) {
		sampler->insns[pc].runs >>= FADE_SHIFT;
		sampler->insns[pc].jumps >>= FADE_SHIFT;
	}
	sampler->watcher = (struct watcher){ .enter = enter, .step = step };
	sampler->program = program;
	sampler->left = SAMPLE_PACKETS;
	sampler->next = now;
	sampler->mean_gap = mean_gap;
	sampler->steps = 0;
	sampler->most_steps = mean_gap ? MOST_STEPS : UINT64_MAX;
	return true;
}

void sampler_release(struct sampler *sampler)
{
	free(sampler->insns);
}

/* Even gaps could fall in step with traffic that repeats. */
static u64 next_gap(struct sampler *sampler)
{
	sampler->random = sampler->random * 6364136223846793005 + 1442695040888963407;
	return (sampler->random >> 32) * 2 * sampler->mean_gap >> 32;
}

void sampler_run(struct sampler *sampler, const struct facts *facts, struct instance *instance,
		 u64 now, struct kelp_packet *packet, u32 *verdict)
{
	instance->watcher = &sampler->watcher;
	interp_run(facts, instance, packet, 1, verdict);
	instance->watcher = NULL;
	sampler->left -= packet->status != KELP_STATUS_NOT_RUN;
	if (sampler->steps >= sampler->most_steps)
		sampler->left = 0;
	sampler->next = now + 1 + (sampler->left % BURST_PACKETS ? 0 : next_gap(sampler));
}

static bool edge_has_changed(u32 was, u32 is)
{
	return MAX(was, is) >= WARM_RUNS && MAX(was, is) / CHANGE_RATIO > MIN(was, is);
}

static bool has_lost_its_constant(const struct insn_profile *was, const struct insn_profile *is)
{
	return was->runs && is->runs >= WARM_RUNS && was->least == was->most &&
	       (is->least != was->least || is->most != was->most);
}

bool sampler_has_strayed(const struct sampler *sampler, const struct insn_profile *basis)
{
	for (u32 pc = 0; pc < sampler->program->insns.count; pc++) {
		const struct insn_profile *was = &basis[pc], *is = &sampler->insns[pc];

		if (edge_has_changed(was->jumps, is->jumps) ||
		    edge_has_changed(was->runs - was->jumps, is->runs - is->jumps) ||
		    has_lost_its_constant(was, is))
			return true;
	}
	return false;
}
