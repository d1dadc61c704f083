/*
 * engine/tiers/: compiling the main program again for what it has met, and running the best code.
 *
 * The first tier is made at the open, assumes nothing, and stays. A handle that runs on orders a
 * second from its owner's compiler, and later ones when its samples call for that. Time is counted
 * in packets here, and every step is taken between two batches, by the thread that runs them.
 *
 * The second tier may rely on the contents of maps that only the host changes. So whatever may
 * change one must call tiers_note_change() first. No other part of this has a say in any result.
 */
#pragma once

#include "engine/chooser.h"
#include "engine/tiers/order.h"
#include "engine/tiers/sampler.h"

enum tier_phase { PHASE_OVER, PHASE_RESTING, PHASE_SAMPLING, PHASE_COMPILING };

/* One way to run packets. */
struct way {
	const struct jit_code *code;
	bool in_lanes;
};

enum { MAX_WAYS = 4 };

/* What has become of one of the object's maps. */
struct map_history {
	u64 changed_at;	 /* the number of the packet that followed */
	u8 strikes;	 /* how often a change has made work useless */
	bool is_ordered; /* it is still as the last order has it */
	bool is_relied_on;
};

struct tiers {
	struct chooser chooser;
	struct way ways[MAX_WAYS]; /* none if the program is interpreted */
	u64 due;		   /* from this packet on, tiers_attend() has work */
	struct sampler sampler;

	enum tier_phase phase;
	u32 tick;		/* the packets that all periods are counted in */
	u32 rest;		/* the next, in ticks */
	u32 failures;		/* in a row */
	struct jit_code second; /* after its retirement too, until the next step */
	bool has_second;
	u64 replacements, retirements;

	struct code_order *order; /* the last, or NULL */
	struct host_maps host_maps;
	struct map_history *histories;
};

/* For one of the object's maps, or all. */
#define EVERY_MAP UINT32_MAX

/* Code that came at a moment of the clock's choosing would change what else fits under a limit. */
static inline bool options_allow_tiers(u32 flags, bool limits_memory)
{
	return !(flags & (KELP_NO_FEEDBACK | KELP_INTERPRET | KELP_COVER)) && !limits_memory;
}

/* Comes once the first tier is ready. */
int tiers_start(struct engine *engine, struct kelp_error *error);
void tiers_release(struct engine *engine);

/* Takes the step that is due. The run must not be frozen. */
void tiers_attend(struct engine *engine);

/* The host is about to change that @map. EVERY_MAP also allows it to add and remove maps. */
void tiers_note_change(struct engine *engine, u32 map);

/* Waits until nothing in the background reads the engine. */
void tiers_interrupt(struct engine *engine);

/* What they hold beside the first tier. */
u64 tiers_bytes(const struct engine *engine);

/* Runs compiled code on part of the instance's batch. */
void tiers_run(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts);

static inline const struct jit_code *tiers_holder(const struct tiers *tiers)
{
	return tiers->ways[tiers->chooser.holder].code;
}

/* Small batches before this packet may pass tiers_run() by. */
static inline u64 tiers_idle_until(const struct tiers *tiers)
{
	return MIN(tiers->sampler.left ? tiers->sampler.next : tiers->due,
		   chooser_due_for_small(&tiers->chooser));
}
