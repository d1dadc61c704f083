/* The flows: their clock, what each one's program has come to, and the list of those that close. */
#include "engine/saved/frames.h"
#include "engine/saved/records.h"
#include "runtime/flows/endings.h"
#include "runtime/flows/turn.h"

/* Far beyond any packet's time, and far from wrapping round. */
#define LATEST_CLOCK (BIT(63) + BIT(62))

/* A settled outcome is odd, and 0 comes before a frame. */
static void save_outcome(struct saving *saving, void *sites, const struct flow *flow)
{
	put_word(&saving->out, is_small_int(flow->state) ? flow->state : 0);
	if (!is_small_int(flow->state))
		save_frame(saving, sites, flow->state);
}

void save_flows(struct saving *saving)
{
	const struct flows *flows = saving->instance->flows;
	struct sites *sites = save_sites(saving);

	put_word(&saving->out, flows->clock);
	put_word(&saving->out, flows->last_time_ns);
	save_table(saving, &flows->table, save_outcome, sites);
	sites_free(sites);
	for (u32 id = flows->first_closing; id; id = flows->table.details[id].later)
		put_word(&saving->out, id);
	put_word(&saving->out, NO_FLOW);
	save_datagrams(saving, &flows->datagrams);
}

void empty_flows(struct flows *flows)
{
	empty_datagrams(&flows->datagrams);
	flow_table_reset(&flows->table);
	flows->first_closing = flows->last_closing = NO_FLOW;
	flows->clock = flows->next_expiry = 0;
}

static bool is_outcome(const struct engine *engine, u64 state)
{
	const u32 number = state >> 32;

	if (state == settled(OUTCOME_GUARD, number))
		return number < MAX(engine->guard_count, engine->main.facts.guards.count);
	if (state == settled(OUTCOME_STATUS, number))
		return number == KELP_STATUS_OUT_OF_FUEL || number == KELP_STATUS_HEAP_FULL;
	return state == settled(OUTCOME_VERDICT, number) ||
	       state == settled(OUTCOME_REDIRECT, number);
}

/* The closing list is made afterwards, of those that sleep. */
static u64 restore_outcome(struct restoring *restoring, void *sites, const struct flow *record)
{
	struct flows *flows = restoring->instance->flows;
	struct flow *flow = &flows->table.records[flow_id(&flows->table, record)];
	const u64 state = take_word(&restoring->in);

	flow->flags &= ~FLOW_CLOSING;
	if (!expect(&restoring->in,
		    state ? is_outcome(restoring->engine, state) : !(flow->flags & FLOW_ENDED),
		    "a flow's outcome is impossible"))
		return 0;
	if (state)
		return state;
	if (flows->roots)
		card_mark(&flows->roots->table, &flow->state);
	return restore_frame(restoring, sites);
}

static void restore_closing(struct word_reader *in, struct flows *flows)
{
	for (u64 id; (id = take_at_most(in, flows->table.end - 1, "a closing flow's id"));) {
		struct flow *flow = &flows->table.records[id];

		if (expect(in,
			   flow->state && !is_small_int(flow->state) &&
				   !(flow->flags & FLOW_STEADY),
			   "a flow that closes is steady, or not asleep"))
			flow_note_closing(flows, flow, true);
	}
}

void restore_flows(struct restoring *restoring)
{
	struct flows *flows = restoring->instance->flows;
	struct sites *sites = restore_sites(restoring);
	struct word_reader *in = &restoring->in;

	flows->clock = take_at_most(in, LATEST_CLOCK, "the flows' clock");
	flows->last_time_ns = take_word(in);
	restore_table(restoring, &flows->table, restore_outcome, sites);
	sites_free(sites);
	restore_closing(in, flows);
	restore_datagrams(restoring, &flows->datagrams);
}
