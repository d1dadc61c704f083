#include "runtime/flows/endings.h"

#include "runtime/flows/tcp.h"
#include "runtime/flows/turn.h"
#include "runtime/slices.h"

enum {
	/* Spreads the work after a long silence. A packet ends its own idle flow regardless. */
	EXPIRIES_PER_PACKET = 16,
	WORK_PER_ENDING = 256,
	WORK_PER_FLUSH = 1 << 22,
};

/* Not all of it is paid for with fuel. */
static u64 tracing_work(const struct instance *instance)
{
	return instance->heap ? instance->heap->work[WORK_TRACING] : 0;
}

/* Runs the program with no context, on an empty packet that has the number and time of @cause. */
static void wake_for_last_time(struct flows *flows, struct flow *flow, enum flow_ending ending,
			       const struct kelp_packet *cause)
{
	struct instance *instance = flows->instance;
	struct kelp_packet empty = { .time_ns = cause ? cause->time_ns : flows->last_time_ns };
	const u64 traced = tracing_work(instance);
	const struct interlude interlude = run_begin_interlude(instance, &empty, cause);
	u32 verdict;

	flows->context = 0;
	flows->view = (struct flow_view){ 0 };
	flows->ending = ending;
	verdict = resume(flows, flow, &empty, 0);
	if (flows->has_slept)
		settle(flows, &empty, verdict);
	flows->work += (u64)(instance->fuel_budget - MAX(instance->fuel, 0)) +
		       tracing_work(instance) - traced;
	flows->context = (uintptr_t)&instance->context;
	flows->ending = ENDING_NONE;
	run_end_interlude(instance, interlude);
}

static void leave_closing(struct flows *flows, struct flow *flow)
{
	struct flow_detail *details = flows->table.details;
	const struct flow_detail *own = flow_detail(&flows->table, flow);

	if (!(flow->flags & FLOW_CLOSING))
		return;
	flow->flags &= ~FLOW_CLOSING;
	*(own->earlier ? &details[own->earlier].later : &flows->first_closing) = own->later;
	*(own->later ? &details[own->later].earlier : &flows->last_closing) = own->earlier;
}

void flow_note_closing(struct flows *flows, struct flow *flow, bool is_closed)
{
	struct flow_detail *details = flows->table.details;
	const u32 id = flow_id(&flows->table, flow);

	leave_closing(flows, flow);
	if (!is_closed || is_small_int(flow->state))
		return;
	flow->flags |= FLOW_CLOSING;
	details[id].earlier = flows->last_closing;
	details[id].later = NO_FLOW;
	*(flows->last_closing ? &details[flows->last_closing].later : &flows->first_closing) = id;
	flows->last_closing = id;
	flows->next_expiry = MIN(flows->next_expiry, flow->used_at + CLOSED_FLOW_TIMEOUT_NS);
}

void flow_end(struct flows *flows, struct flow *flow, enum flow_ending ending,
	      const struct kelp_packet *cause)
{
	const enum tcp_state state = tcp_state(&flows->table, flow);

	flows->work += WORK_PER_ENDING;
	if (flow->flags & FLOW_ENDED)
		return;
	leave_closing(flows, flow);
	flow->flags |= FLOW_ENDED;
	if (state != CONNECTION_OPEN)
		ending = state == CONNECTION_CLOSED ? ENDING_CLOSED : ENDING_RESET;
	flows->counters.ended[ending]++;
	if (!is_small_int(flow->state))
		wake_for_last_time(flows, flow, ending, cause);
}

/* Any last verdict but a drop would let later packets through unseen, so those start afresh. */
void flow_end_closing(struct flows *flows, struct flow *flow, const struct kelp_packet *cause)
{
	flow_end(flows, flow, ENDING_CLOSED, cause);
	flow->flags |= has_dropped(flow) ? 0 : FLOW_FORGOTTEN;
}

bool flows_retire_oldest(struct flows *flows, u64 time, enum flow_ending ending,
			 const struct kelp_packet *cause)
{
	struct flow *flow = flow_table_oldest(&flows->table, time);

	if (!flow)
		return false;
	flow_end(flows, flow, ending, cause);
	flow_table_remove_oldest(&flows->table);
	return true;
}

static u64 closing_deadline(const struct flows *flows)
{
	return flows->first_closing ?
		       flows->table.records[flows->first_closing].used_at + CLOSED_FLOW_TIMEOUT_NS :
		       UINT64_MAX;
}

void flows_expire(struct flows *flows, const struct kelp_packet *cause)
{
	const struct flow_table *table = &flows->table;
	const u64 time = flows->clock - MIN(flows->clock, flows->timeout_ns);

	for (u32 i = 0; i < EXPIRIES_PER_PACKET; i++) {
		if (flows->clock > closing_deadline(flows))
			flow_end_closing(flows, &table->records[flows->first_closing], cause);
		else if (!flows_retire_oldest(flows, time, ENDING_IDLE, cause))
			break;
	}
	flows->next_expiry =
		MIN((table->count ? table->ages[0].used_at : flows->clock) + flows->timeout_ns,
		    closing_deadline(flows));
}

enum flush_progress flows_flush(struct flows *flows, const struct tail_target *program)
{
	flows->program = program;
	flows->work = 0;
	while (flows->table.count) {
		if (run_is_paused(flows->instance) || flows->work > WORK_PER_FLUSH)
			return FLUSH_PAUSED;
		flows_retire_oldest(flows, UINT64_MAX, ENDING_FLUSHED, NULL);
		run_wear_slice(flows->instance, WORK_PER_ENDING);
	}
	datagrams_clear(&flows->datagrams);
	/* The next packets may come from an earlier time. */
	flows->clock = flows->next_expiry = 0;
	return FLUSH_DONE;
}
