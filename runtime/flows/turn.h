/*
 * One turn of a flow's program.
 *
 * A record's state is a value of the heap: nil before the program has run, its frozen
 * frames while it sleeps, and a tagged integer once its outcome is settled.
 */
#pragma once

#include "runtime/flows/flows.h"
#include "runtime/guards.h"

enum outcome { OUTCOME_VERDICT, OUTCOME_REDIRECT, OUTCOME_STATUS, OUTCOME_GUARD };

static inline u64 settled(enum outcome outcome, u32 number)
{
	return (u64)number << 32 | outcome << 1 | 1;
}

static inline bool has_dropped(const struct flow *flow)
{
	const enum outcome outcome = (u32)flow->state >> 1;

	return is_small_int(flow->state) && outcome != OUTCOME_REDIRECT &&
	       (outcome != OUTCOME_VERDICT || flow->state >> 32 <= XDP_DROP);
}

static inline u32 repeat_outcome(struct instance *instance, u64 state, struct kelp_packet *packet)
{
	const enum outcome outcome = (u32)state >> 1;
	const u32 number = state >> 32;

	if (likely(outcome == OUTCOME_VERDICT))
		return number;
	if (outcome == OUTCOME_GUARD)
		guard_stop(instance, packet, number);
	else
		*(outcome == OUTCOME_REDIRECT ? &packet->redirect : &packet->status) = number;
	return outcome == OUTCOME_REDIRECT ? XDP_REDIRECT : XDP_DROP;
}

static inline u32 settle(struct flows *flows, const struct kelp_packet *packet, u32 verdict)
{
	struct flow *flow = flows->current;

	if (packet->status) {
		flows->counters.failed++;
		flow->state = packet->status == KELP_STATUS_GUARD ?
				      settled(OUTCOME_GUARD, flows->instance->last_stop) :
				      settled(OUTCOME_STATUS, packet->status);
		return XDP_DROP;
	}
	flow->state = verdict == XDP_REDIRECT ? settled(OUTCOME_REDIRECT, packet->redirect) :
						settled(OUTCOME_VERDICT, verdict);
	return verdict;
}

static inline __attribute__((always_inline)) u32 resume(struct flows *flows, struct flow *flow,
							struct kelp_packet *packet, u32 extra_fuel)
{
	struct instance *instance = flows->instance;
	u32 verdict;

	flows->current = flow;
	flows->has_slept = false;
	instance->packet = packet;
	instance->fuel = instance->fuel_budget + extra_fuel;
	if (instance->heap && unlikely(instance->heap->watch.size))
		heap_watch_frame(instance->heap, &flow->state);
	if (flows->facts->needs_run) {
		run_enter(instance, packet);
		verdict = (u32)flows->program->call(instance, flows->program);
		run_leave(instance, packet->status ? XDP_DROP : verdict);
	} else {
		verdict = (u32)flows->program->call(instance, flows->program);
	}
	return likely(flows->has_slept) ? verdict : settle(flows, packet, verdict);
}

static inline __attribute__((always_inline)) u32 deliver(struct flows *flows, struct flow *flow,
							 struct kelp_packet *packet,
							 struct flow_view view, u32 side,
							 u32 extra_fuel)
{
	flow->used_at = flows->clock;
	if (is_small_int(flow->state))
		return repeat_outcome(flows->instance, flow->state, packet);
	flows->bytes = packet->data;
	flows->view = view;
	flows->view.direction = side ^ !!(flow->flags & FLOW_CLIENT_1);
	return resume(flows, flow, packet, extra_fuel);
}

static inline bool is_silent_for(const struct flows *flows, const struct flow *flow, u64 time_ns)
{
	return flows->clock - flow->used_at > time_ns;
}
