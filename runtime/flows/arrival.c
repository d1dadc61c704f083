#include "runtime/flows/arrival.h"

#include "runtime/flows/endings.h"
#include "runtime/flows/tcp.h"
#include "runtime/flows/turn.h"

/* Of datagrams in datagrams. A packet copies each that it completes. */
enum { MAX_NESTED_DATAGRAMS = 4 };

#define UNSTEADY (BOTH_SIDES(SIDE_FIN | SIDE_RESET | SIDE_EARLY | SIDE_DOUBTED) | FLOW_ENDED)

struct arrival {
	struct kelp_packet *packet;
	struct dissection *found;	 /* a fragment's gets the key of its flow */
	const struct flow_view *carrier; /* of the whole datagram, or NULL if this is only a part */
	struct tcp_segment segment;
	bool has_segment;
};

static bool has_flow(const struct dissection *found)
{
	return found->key.head && (found->view.transport || found->view.piece == PIECE_WHOLE);
}

/* Returns whether the flow is known. A datagram that it completes may be a fragment in turn. */
static bool take_fragment(struct flows *flows, const struct kelp_packet *packet,
			  struct dissection *found)
{
	struct of_fragment *result = &flows->fragment;
	struct wire_frame frame = frame_of_packet(packet);
	struct dissection inner;
	struct fragment fragment;
	struct fragment_news news = { 0 };

	dissect_frame(&frame, INNERMOST, &inner, &fragment);
	*result = (struct of_fragment){ .data = fragment.data, .end = fragment.end };
	for (u32 depth = 0; inner.view.piece != PIECE_WHOLE; depth++) {
		if (depth == MAX_NESTED_DATAGRAMS)
			return false;
		fragment.datagram.hash = flow_key_hash(&fragment.datagram, flows->instance->secret);
		news = datagrams_add(&flows->datagrams, frame.bytes, &fragment,
				     has_flow(&inner) ? &inner.key : &(struct flow_key){ 0 },
				     flows->clock);
		result->datagram = result->datagram ?: news.number;
		result->has_conflict |= news.has_conflict;
		if (!news.whole.bytes)
			break;
		frame = news.whole;
		dissect_frame(&frame, INNERMOST, &inner, &fragment);
	}
	if (news.whole.bytes) {
		result->whole = (struct carried){ frame.bytes, inner.view };
		news.flow = inner.key;
	}
	if (!news.flow.head)
		return false;
	found->key = news.flow;
	found->key.hash = flow_key_hash(&found->key, flows->instance->secret);
	if (found->view.protocol != head_protocol(found->key.head))
		found->view.transport = 0;
	found->view.protocol = head_protocol(found->key.head);
	return true;
}

/* Without a handshake, a server is more likely to have the lower port. */
static u32 client_side(const struct arrival *arrival)
{
	const struct flow_key *key = &arrival->found->key;
	const u8 flags = (arrival->carrier ?: &arrival->found->view)->tcp_flags;
	const u16 ports[2] = { ntohs((u16)key->head), ntohs((u16)(key->head >> 16)) };

	if ((flags & (TH_SYN | TH_RST)) == TH_SYN)
		return key->side ^ !!(flags & TH_ACK);
	if (head_protocol(key->head) != IPPROTO_TCP || ports[0] == ports[1])
		return key->side;
	return ports[1] > ports[0];
}

static void start_flow(struct flows *flows, struct flow *flow, const struct arrival *arrival)
{
	flows->counters.started++;
	flow->state = 0;
	flow->flags |= client_side(arrival) ? FLOW_CLIENT_1 : 0;
}

static u32 deliver_arrival(struct flows *flows, struct flow *flow, const struct arrival *arrival,
			   u32 extra_fuel)
{
	return deliver(flows, flow, arrival->packet, arrival->found->view, arrival->found->key.side,
		       extra_fuel);
}

static u32 run_alone(struct flows *flows, const struct arrival *arrival)
{
	const struct flow_key *key = &arrival->found->key;
	struct flow *flow = &flows->table.records[NO_FLOW];
	u32 verdict;

	*flow = (struct flow){ .head = key->head, .addresses = { key->addresses[0] } };
	if (key->head & HEAD_IPV6)
		memcpy(flow->addresses, key->addresses, sizeof(key->addresses));
	start_flow(flows, flow, arrival);
	verdict = deliver_arrival(flows, flow, arrival, 0);
	flow_end(flows, flow, ENDING_NO_KEY, arrival->packet);
	return verdict;
}

/* NULL only if the table is empty and has no memory either. */
static struct flow *add_flow(struct flows *flows, const struct arrival *arrival)
{
	const struct flow_key *key = &arrival->found->key;
	struct flow *flow = flow_table_add(&flows->table, key, flows->clock);

	if (!flow && flows_retire_oldest(flows, UINT64_MAX, ENDING_EVICTED, arrival->packet))
		flow = flow_table_add(&flows->table, key, flows->clock);
	if (flow)
		start_flow(flows, flow, arrival);
	return flow;
}

/* After a closed connection's time, even its own SYN is no late copy. */
static enum tcp_opening opening(const struct flows *flows, const struct flow *flow,
				const struct arrival *arrival)
{
	if (!arrival->has_segment)
		return OPENS_NOTHING;
	if ((arrival->segment.flags & (TH_SYN | TH_ACK | TH_RST)) == TH_SYN &&
	    is_silent_for(flows, flow, CLOSED_FLOW_TIMEOUT_NS) &&
	    tcp_state(&flows->table, flow) != CONNECTION_OPEN)
		return OPENS_ALONE;
	return tcp_opening(&flows->table, flow, &arrival->segment);
}

/* The peer has not had the FIN or RST of a flow that is dropped, so its connection may live on. */
static u32 doubt_after(const struct flow *flow, u32 side)
{
	const u32 has_met = BOTH_SIDES(SIDE_BOUND | SIDE_KNOWN);

	return has_dropped(flow) && (flow->flags & has_met) == has_met ? SIDE_DOUBTED << side : 0;
}

static void restart_if_over(struct flows *flows, struct flow *flow, const struct arrival *arrival)
{
	const bool is_idle = is_silent_for(flows, flow, flows->timeout_ns);
	const enum tcp_opening opens = opening(flows, flow, arrival);
	u32 doubt = flow->flags & BOTH_SIDES(SIDE_DOUBTED);

	if (flow->flags & FLOW_CLOSING && is_silent_for(flows, flow, CLOSED_FLOW_TIMEOUT_NS))
		flow_end_closing(flows, flow, arrival->packet);
	if (!is_idle && !opens && !(flow->flags & FLOW_FORGOTTEN))
		return;
	flow_end(flows, flow, is_idle ? ENDING_IDLE : ENDING_REPLACED, arrival->packet);
	doubt |= doubt_after(flow, arrival->found->key.side);
	flow_table_restart(&flows->table, flow, &arrival->found->key);
	flow->flags |= is_idle || opens == OPENS_AGREED ? 0 : doubt;
	start_flow(flows, flow, arrival);
}

static struct flow *find_flow(struct flows *flows, const struct arrival *arrival)
{
	const struct flow_key *key = &arrival->found->key;
	struct flow *flow =
		flow_table_find(&flows->table, key) ?:
			flow_table_reply(&flows->table, key, arrival->segment.acknowledged);

	if (!flow)
		return add_flow(flows, arrival);
	restart_if_over(flows, flow, arrival);
	return flow;
}

/*
 * Data that comes early leaves its work to the packet that fills the gap, and so its fuel too.
 * A flow's savings last until all such data is acknowledged.
 */
static u32 deliver_with_savings(struct flows *flows, struct flow *flow,
				const struct arrival *arrival, bool is_early)
{
	struct instance *instance = flows->instance;
	u32 *saved = &flow_detail(&flows->table, flow)->saved_fuel;
	const u32 verdict = deliver_arrival(flows, flow, arrival, *saved);

	*saved = (u32)MIN(MAX(instance->fuel, 0), is_early ? DEFAULT_FUEL : *saved);
	return verdict;
}

static void note_steadiness(struct flows *flows, struct flow *flow)
{
	const u32 known = BOTH_SIDES(SIDE_KNOWN), bound = BOTH_SIDES(SIDE_BOUND);
	const bool awaits_offer =
		flow->flags & BOTH_SIDES(SIDE_OFFERS) && (flow->flags & bound) != bound;
	const bool is_steady =
		!(flow->flags & UNSTEADY) && !awaits_offer &&
		(head_protocol(flow->head) != IPPROTO_TCP || (flow->flags & known) == known);

	flow->flags = (flow->flags & ~FLOW_STEADY) | (is_steady ? FLOW_STEADY : 0);
	flow_note_closing(flows, flow, tcp_state(&flows->table, flow) != CONNECTION_OPEN);
}

static u32 run_in_flow(struct flows *flows, struct flow *flow, const struct arrival *arrival)
{
	const struct tcp_segment *segment = &arrival->segment;
	const bool is_early =
		arrival->has_segment && segment->length && tcp_is_early(flow, segment);
	u32 verdict;

	flows->is_stray = arrival->has_segment && !tcp_follow(&flows->table, flow, segment);
	verdict = flow->flags & BOTH_SIDES(SIDE_EARLY) ?
			  deliver_with_savings(flows, flow, arrival, is_early) :
			  deliver_arrival(flows, flow, arrival, 0);
	flows->is_stray = false;
	note_steadiness(flows, flow);
	if (flow->flags & SIDE_DOUBTED << arrival->found->key.side && !(segment->flags & TH_SYN)) {
		arrival->packet->redirect = 0;
		return XDP_DROP;
	}
	return verdict;
}

u32 flows_run_unusual(struct flows *flows, struct kelp_packet *packet, struct dissection *found)
{
	struct arrival arrival = { .packet = packet, .found = found, .carrier = &found->view };
	struct carried *whole = &flows->fragment.whole;
	const u8 *bytes = packet->data;
	bool is_keyed = found->key.head;
	struct flow *flow;

	if (found->view.piece != PIECE_WHOLE) {
		is_keyed = take_fragment(flows, packet, found);
		bytes = whole->bytes;
		arrival.carrier = bytes ? &whole->view : NULL;
	}
	arrival.has_segment = arrival.carrier &&
			      tcp_read(bytes, arrival.carrier, found->key.side, &arrival.segment);
	flow = is_keyed ? find_flow(flows, &arrival) : NULL;
	return flow ? run_in_flow(flows, flow, &arrival) : run_alone(flows, &arrival);
}
