/*
 * Runs that count their fuel, and can be frozen where a slice of it ends.
 *
 * Under a slice the whole run has a stack of its own, so freezing is leaving that stack, and
 * no engine, call, timer or collector needs to know. The program works on a copy of its packet.
 * So a frozen run holds nothing of its host's, and its packet looks as if it had not begun.
 *
 * Until it thaws, nothing may change its maps or its heap, and only the same job may be run.
 */
#pragma once

#include "runtime/instance.h"

enum { SLICER_STACK_BYTES = 8 << 20 }; /* as a thread's; 34 nested tail calls may take half */

/* Comes before any code is compiled. */
int slices_create(struct instance *instance, struct kelp_error *error);
void slices_destroy(struct slicer *slicer); /* NULL is allowed */

/* Whether work must go through the next two. Otherwise the meter only counts. */
static inline bool run_is_sliced(const struct instance *instance)
{
	return instance->slicer && (instance->meter->end != NO_SLICE || instance->is_frozen);
}

struct sliced_batch {
	packet_runner *run;
	void *context;
	u32 reach; /* no byte of a packet from here on is touched */
	bool writes;
	struct kelp_packet *packets;
	size_t n;
	u32 *verdicts;
};

/*
 * Runs a batch that run_start_batch() has numbered, and pauses if the slice ends first. A packet
 * that is then frozen must come first in the next batch, with the same length and rooms.
 */
void slices_run(struct instance *instance, struct sliced_batch batch);

/* Calls @job, or thaws the one that is frozen. */
void slices_call(struct instance *instance, void (*job)(void *context), void *context);

/* Freezes the run until its next slice, unless it holds a lock. */
void run_end_slice(struct instance *instance);

static inline bool slice_is_over(const struct fuel_meter *meter)
{
	return meter->spent > meter->end;
}

/* Comes before each spending of @fuel. */
static inline void run_meter(struct instance *instance, u32 fuel)
{
	if (likely(!instance->slicer))
		return;
	instance->meter->spent += fuel;
	if (slice_is_over(instance->meter))
		run_end_slice(instance);
}

/* For @work that takes time, but that no program pays for now: it only shortens a slice. */
static inline void run_wear_slice(struct instance *instance, u64 work)
{
	if (likely(instance->meter->end == NO_SLICE))
		return;
	instance->meter->end -= (s64)work;
	if (slice_is_over(instance->meter))
		run_end_slice(instance);
}
