/*
 * A flow's life, from its first packet to its end.
 *
 * A record's state is a value of the heap: nil before the program has run, its frozen
 * frames while it sleeps, and a tagged integer once its outcome is settled. A record
 * stays after its connection has closed, so that stragglers get the flow's verdict.
 */
#include "runtime/flows/flows.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "runtime/guards.h"

enum {
	MAX_DATAGRAMS = 1 << 16,
	DATAGRAM_TIMEOUT_MS = 30000, /* Linux's ipfrag_time */
	/* Spreads the work after a long silence. A packet ends its own idle flow regardless. */
	EXPIRIES_PER_PACKET = 16,
	LOOKAHEAD = 64,		/* packets whose lookups overlap */
	CACHED_FLOWS = 1 << 13, /* so few need no prefetching */
	WORK_PER_ENDING = 256,
	WORK_PER_FLUSH = 1 << 22,
};

enum flow_flags {
	FLOW_OPENER = 1 << 0, /* which endpoint sent first, as dissect() gives directions */
	FLOW_FIN = 1 << 1,    /* shifted by the direction */
	FLOW_BOTH_FINS = FLOW_FIN | FLOW_FIN << 1,
	FLOW_ENDED = 1 << 3,
};

enum outcome { OUTCOME_VERDICT, OUTCOME_REDIRECT, OUTCOME_STATUS, OUTCOME_GUARD };

static u64 settled(enum outcome outcome, u32 number)
{
	return (u64)number << 32 | outcome << 1 | 1;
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

static u32 settle(struct flows *flows, const struct kelp_packet *packet, u32 verdict)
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
							struct kelp_packet *packet)
{
	struct instance *instance = flows->instance;
	u32 verdict;

	flows->current = flow;
	flows->has_slept = false;
	instance->packet = packet;
	instance->fuel = instance->fuel_budget;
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
	flows->view = (struct flow_view){ .ending = ending };
	verdict = resume(flows, flow, &empty);
	if (flows->has_slept)
		settle(flows, &empty, verdict);
	flows->work += (u64)(instance->fuel_budget - MAX(instance->fuel, 0)) +
		       tracing_work(instance) - traced;
	flows->context = (uintptr_t)&instance->context;
	run_end_interlude(instance, interlude);
}

static void end_flow(struct flows *flows, struct flow *flow, enum flow_ending ending,
		     const struct kelp_packet *cause)
{
	flows->work += WORK_PER_ENDING;
	if (flow->flags & FLOW_ENDED)
		return;
	flow->flags |= FLOW_ENDED;
	flows->counters.ended[ending]++;
	if (!is_small_int(flow->state))
		wake_for_last_time(flows, flow, ending, cause);
}

/* Ends and forgets the flow that has gone unused longest, if it was last used before @time. */
static bool retire_oldest(struct flows *flows, u64 time, enum flow_ending ending,
			  const struct kelp_packet *cause)
{
	struct flow *flow = flow_table_oldest(&flows->table, time);

	if (!flow)
		return false;
	end_flow(flows, flow, ending, cause);
	flow_table_remove_oldest(&flows->table);
	return true;
}

static __attribute__((noinline)) void expire(struct flows *flows, const struct kelp_packet *cause)
{
	const struct flow_table *table = &flows->table;
	const u64 time = flows->clock - MIN(flows->clock, flows->timeout_ns);

	for (u32 i = 0; i < EXPIRIES_PER_PACKET; i++)
		if (!retire_oldest(flows, time, ENDING_IDLE, cause))
			break;
	flows->next_expiry =
		(table->count ? table->ages[0].used_at : flows->clock) + flows->timeout_ns;
}

static bool is_opening(const struct flow_view *view)
{
	return (view->tcp_flags & (TH_SYN | TH_ACK | TH_RST)) == TH_SYN;
}

static bool is_accepting(const struct flow_view *view)
{
	return (view->tcp_flags & (TH_SYN | TH_ACK)) == (TH_SYN | TH_ACK);
}

/* The sequence number of the opener's SYN, if this is one of a connection's first segments. */
static u32 opening_sequence(const struct kelp_packet *packet, const struct flow_view *view)
{
	enum { SEQUENCE = 4, ACKNOWLEDGED = 8 };

	if (!view->tcp_flags)
		return 0;
	return ntohl(load_u32(packet->data + view->transport +
			      (is_accepting(view) ? ACKNOWLEDGED : SEQUENCE))) -
	       !is_opening(view);
}

static void start_flow(struct flows *flows, struct flow *flow, const struct kelp_packet *packet,
		       const struct flow_view *view)
{
	flows->counters.started++;
	flow->state = 0;
	flow->detail = opening_sequence(packet, view);
	flow->flags = view->direction ^ is_accepting(view) ? FLOW_OPENER : 0;
}

/* NULL only if the table is empty and has no memory either. */
static struct flow *add_flow(struct flows *flows, const struct kelp_packet *packet,
			     const struct flow_key *key)
{
	struct flow *flow = flow_table_add(&flows->table, key, flows->clock);

	if (flow || !retire_oldest(flows, UINT64_MAX, ENDING_EVICTED, packet))
		return flow;
	return flow_table_add(&flows->table, key, flows->clock);
}

/* A SYN that is sent again belongs to its flow, and so does one of a simultaneous open. */
static bool is_new_connection(const struct flow *flow, const struct kelp_packet *packet,
			      const struct flow_view *view)
{
	if (!is_opening(view))
		return false;
	return flow->flags & FLOW_ENDED || (view->direction == (flow->flags & FLOW_OPENER) &&
					    opening_sequence(packet, view) != flow->detail);
}

static inline __attribute__((always_inline)) u32 deliver(struct flows *flows, struct flow *flow,
							 struct kelp_packet *packet,
							 const struct flow_view *view)
{
	flow->used_at = flows->clock;
	if (is_small_int(flow->state))
		return repeat_outcome(flows->instance, flow->state, packet);
	flows->view = *view;
	flows->view.direction = view->direction ^ (flow->flags & FLOW_OPENER);
	return resume(flows, flow, packet);
}

static void note_first_fragment(struct flows *flows, const struct flow_key *datagram,
				const struct dissection *found)
{
	struct flow_table *table = &flows->datagrams;
	struct flow *entry =
		flow_table_find(table, datagram) ?: flow_table_add(table, datagram, flows->clock);

	if (!entry && flow_table_oldest(table, UINT64_MAX)) {
		flow_table_remove_oldest(table);
		entry = flow_table_add(table, datagram, flows->clock);
	}
	if (!entry)
		return;
	entry->used_at = flows->clock;
	entry->state = found->key.words[0];
	entry->flags = found->view.direction;
}

/* Gives a later fragment the key of its first, or none. */
static void follow_fragment(struct flows *flows, struct dissection *found)
{
	struct flow_key datagram = datagram_key(found);
	const struct flow *first;

	datagram.hash = flow_key_hash(&datagram, flows->instance->secret);
	if (found->piece == PIECE_FIRST) {
		note_first_fragment(flows, &datagram, found);
		return;
	}
	first = flow_table_find(&flows->datagrams, &datagram);
	if (!first || flows->clock - first->used_at > (u64)DATAGRAM_TIMEOUT_MS * NS_PER_MS) {
		found->key.space = SPACE_NONE;
		return;
	}
	found->key.words[0] = first->state;
	found->key.hash = flow_key_hash(&found->key, flows->instance->secret);
	found->view.protocol = (u8)(first->state >> KEY_PROTOCOL_SHIFT);
	found->view.direction = first->flags;
}

static u32 run_alone(struct flows *flows, struct kelp_packet *packet, const struct flow_view *view)
{
	struct flow *flow = &flows->table.records[NO_FLOW];
	u32 verdict;

	start_flow(flows, flow, packet, view);
	verdict = deliver(flows, flow, packet, view);
	end_flow(flows, flow, ENDING_NO_KEY, packet);
	return verdict;
}

static void close_if_finished(struct flows *flows, struct flow *flow,
			      const struct kelp_packet *packet, const struct flow_view *view)
{
	if (view->tcp_flags & TH_FIN)
		flow->flags |= FLOW_FIN << view->direction;
	if (view->tcp_flags & TH_RST)
		end_flow(flows, flow, ENDING_RESET, packet);
	else if ((flow->flags & FLOW_BOTH_FINS) == FLOW_BOTH_FINS)
		end_flow(flows, flow, ENDING_CLOSED, packet);
}

static bool is_idle(const struct flows *flows, const struct flow *flow)
{
	return flows->clock - flow->used_at > flows->timeout_ns;
}

/* Any packet: one that may start or end its flow, or is a fragment, or has no key. */
static __attribute__((noinline)) u32 run_unusual(struct flows *flows, struct kelp_packet *packet,
						 struct dissection *found)
{
	const struct flow_view *view = &found->view;
	struct flow *flow;
	u32 verdict;

	if (found->piece != PIECE_WHOLE)
		follow_fragment(flows, found);
	if (found->key.space == SPACE_NONE)
		return run_alone(flows, packet, view);
	flow = flow_table_find(&flows->table, &found->key);
	if (!flow) {
		flow = add_flow(flows, packet, &found->key);
		if (!flow)
			return run_alone(flows, packet, view);
		start_flow(flows, flow, packet, view);
	} else if (is_idle(flows, flow) || is_new_connection(flow, packet, view)) {
		end_flow(flows, flow, is_idle(flows, flow) ? ENDING_IDLE : ENDING_REPLACED, packet);
		start_flow(flows, flow, packet, view);
	}
	verdict = deliver(flows, flow, packet, view);
	close_if_finished(flows, flow, packet, view);
	return verdict;
}

/* @guess is any record, and usually the packet's own. */
static inline u32 run_packet(struct flows *flows, struct kelp_packet *packet,
			     struct dissection *found, struct flow *guess)
{
	if (unlikely(!run_begin_packet(flows->instance, flows->facts, packet)))
		return XDP_DROP;
	flows->last_time_ns = packet->time_ns;
	flows->clock = MAX(flows->clock + 1, packet->time_ns & INT64_MAX);
	if (unlikely(flows->clock > flows->next_expiry))
		expire(flows, packet);
	if (unlikely(found->piece | (found->view.tcp_flags & (TH_SYN | TH_FIN | TH_RST)) ||
		     found->key.space == SPACE_NONE || !flow_has_key(guess, &found->key) ||
		     is_idle(flows, guess)))
		return run_unusual(flows, packet, found);
	return deliver(flows, guess, packet, &found->view);
}

static inline void prefetch_frozen(u64 state)
{
	enum { SMALL_FRAME = 4 * WORD_SIZE };

	/* No branch: a prefetch of what is no address does no harm. */
	__builtin_prefetch(as_pointer(state - sizeof(struct header)));
	__builtin_prefetch(as_pointer(state + SMALL_FRAME - 1));
}

/* Each pass starts the misses that the next would wait for. */
static inline void guess_flows(const struct flow_table *table, const struct dissection *found,
			       size_t n, struct flow **guesses)
{
	for (size_t i = 0; i < n; i++) {
		u32 position = found[i].key.hash;

		guesses[i] = &table->records[flow_table_probe(table, &position, found[i].key.hash)];
		__builtin_prefetch(guesses[i]);
	}
	for (size_t i = 0; table->count > CACHED_FLOWS && i < n; i++)
		prefetch_frozen(guesses[i]->state);
}

void flows_run(struct flows *flows, const struct tail_target *program, struct kelp_packet *packets,
	       size_t n, u32 *verdicts)
{
	const u64 secret[2] = { flows->instance->secret[0], flows->instance->secret[1] };
	const struct flow_table *table = &flows->table;
	struct dissection found[LOOKAHEAD];
	struct flow *guesses[LOOKAHEAD];

	flows->program = program;
	for (size_t count; n; n -= count, packets += count, verdicts += count) {
		count = MIN(n, LOOKAHEAD);
		for (size_t i = 0; i < count; i++) {
			if (i + LOOKAHEAD < n)
				__builtin_prefetch(as_pointer(
					(uintptr_t)packets[i + LOOKAHEAD].data + ETH_HLEN));
			dissect(&packets[i], &found[i]);
			found[i].key.hash = flow_key_hash(&found[i].key, secret);
			__builtin_prefetch(index_bucket(&table->index, found[i].key.hash));
		}
		guess_flows(table, found, count, guesses);
		for (size_t i = 0; i < count; i++)
			verdicts[i] = run_packet(flows, &packets[i], &found[i], guesses[i]);
	}
}

enum flush_progress flows_flush(struct flows *flows, const struct tail_target *program)
{
	flows->program = program;
	flows->work = 0;
	while (flows->table.count) {
		if (run_is_paused(flows->instance) || flows->work > WORK_PER_FLUSH)
			return FLUSH_PAUSED;
		retire_oldest(flows, UINT64_MAX, ENDING_FLUSHED, NULL);
	}
	while (flow_table_oldest(&flows->datagrams, UINT64_MAX))
		flow_table_remove_oldest(&flows->datagrams);
	/* The next packets may come from an earlier time. */
	flows->clock = flows->next_expiry = 0;
	return FLUSH_DONE;
}

int flows_create(struct instance *instance, const struct facts *facts, u32 limit, u32 timeout_ms,
		 struct kelp_error *error)
{
	struct flows *flows = calloc(1, sizeof(*flows));

	if (!flows)
		return error_no_memory(error);
	instance->flows = flows;
	flows->instance = instance;
	flows->facts = facts;
	flows->context = (uintptr_t)&instance->context;
	flows->timeout_ns = (u64)(timeout_ms ?: DEFAULT_FLOW_TIMEOUT_MS) * NS_PER_MS;
	if (flow_table_init(&flows->table, limit ?: DEFAULT_FLOW_LIMIT) ||
	    flow_table_init(&flows->datagrams, MAX_DATAGRAMS) ||
	    (facts->sleeps.count &&
	     (heap_reserve_classes(instance->heap, facts->sleeps.count) || flows_join_heap(flows))))
		return error_no_space(error, "the flow table");
	return 0;
}

void flows_destroy(struct flows *flows)
{
	if (!flows)
		return;
	flow_table_release(&flows->table);
	flow_table_release(&flows->datagrams);
	free(flows->layouts);
	free(flows);
}
