#include "runtime/flows/tcp.h"

enum { MAX_SYN_DATA = 1 << 16 };

static bool has(const struct flow *flow, enum flow_flags flag, u32 side)
{
	return flow->flags >> side & flag;
}

static u32 *origin(const struct flow_table *table, const struct flow *flow, u32 side)
{
	return &table->origins[flow_id(table, flow)][side];
}

/* A FIN counts once all before it has come, and no longer once more has come after it. */
static bool has_finished(const struct flow_table *table, const struct flow *flow, u32 side)
{
	return has(flow, SIDE_FIN, side) &&
	       flow->next[side] - flow_detail(table, flow)->fins[side] <= 1;
}

enum tcp_state tcp_state(const struct flow_table *table, const struct flow *flow)
{
	if (has_finished(table, flow, 0) && has_finished(table, flow, 1))
		return CONNECTION_CLOSED;
	return flow->flags & BOTH_SIDES(SIDE_RESET) ? CONNECTION_RESET : CONNECTION_OPEN;
}

static bool acknowledges(const struct tcp_segment *segment, u32 syn, u32 most)
{
	return segment->flags & TH_ACK && segment->acknowledged - syn - 1 < most;
}

/* For a side that has not been heard of: whether this can be its answer to the other's SYN. */
static bool is_answer(const struct flow_table *table, const struct flow *flow,
		      const struct tcp_segment *segment)
{
	const u32 peer = !segment->side, syn = *origin(table, flow, peer);

	return acknowledges(segment, syn, flow->next[peer] - syn);
}

static bool repeats_syn(const struct flow_table *table, const struct flow *flow,
			const struct tcp_segment *segment)
{
	return has(flow, SIDE_KNOWN, segment->side) &&
	       segment->sequence == *origin(table, flow, segment->side);
}

static enum tcp_opening opening_of_syn(const struct flow_table *table, const struct flow *flow,
				       const struct tcp_segment *segment)
{
	const u32 side = segment->side;

	if (repeats_syn(table, flow, segment))
		return OPENS_NOTHING;
	if (has(flow, SIDE_OFFERS, !side) &&
	    acknowledges(segment, flow_detail(table, flow)->offer, MAX_SYN_DATA))
		return OPENS_AGREED;
	if (!has(flow, SIDE_KNOWN, side) && has(flow, SIDE_KNOWN, !side) && segment->flags & TH_ACK)
		return is_answer(table, flow, segment) ? OPENS_NOTHING : OPENS_ALONE;
	if (tcp_state(table, flow) != CONNECTION_OPEN ||
	    (has(flow, SIDE_KNOWN, side) && !has(flow, SIDE_KNOWN, !side)))
		return OPENS_ALONE;
	return OPENS_NOTHING;
}

/*
 * An open connection ignores a SYN (RFC 5961), so that only offers a new one, until the peer
 * accepts it. In a capture of one direction, the sender's going on from it has to do.
 */
enum tcp_opening tcp_opening(const struct flow_table *table, const struct flow *flow,
			     const struct tcp_segment *segment)
{
	const u32 side = segment->side;

	if (segment->flags & TH_RST)
		return OPENS_NOTHING;
	if (segment->flags & TH_SYN)
		return opening_of_syn(table, flow, segment);
	if (has(flow, SIDE_OFFERS, side) && !has(flow, SIDE_BOUND, !side) &&
	    segment->sequence == flow_detail(table, flow)->offer + 1 &&
	    segment->sequence != flow->next[side])
		return OPENS_ALONE;
	return OPENS_NOTHING;
}

/* RFC 5961 wants the very next number. Linux also takes that of a FIN, as some stacks send it. */
static bool follow_reset(const struct flow_table *table, struct flow *flow,
			 const struct tcp_segment *segment)
{
	const u32 side = segment->side, behind = flow->next[side] - segment->sequence;
	const bool is_valid =
		has(flow, SIDE_KNOWN, side) ?
			behind <= has_finished(table, flow, side) :
			!has(flow, SIDE_KNOWN, !side) || is_answer(table, flow, segment);

	flow->flags |= is_valid ? SIDE_RESET << side : 0;
	return is_valid;
}

static void note_offer(const struct flow_table *table, struct flow *flow,
		       const struct tcp_segment *segment)
{
	if (segment->flags & TH_ACK)
		return;
	flow->flags = (flow->flags & ~BOTH_SIDES(SIDE_OFFERS)) | SIDE_OFFERS << segment->side;
	flow_detail(table, flow)->offer = segment->sequence;
}

static void learn(const struct flow_table *table, struct flow *flow, u32 side, u32 next, u32 syn)
{
	if (has(flow, SIDE_KNOWN, side))
		return;
	flow->flags |= SIDE_KNOWN << side;
	flow->next[side] = next;
	*origin(table, flow, side) = syn;
}

static void note_fin(const struct flow_table *table, struct flow *flow, u32 side, u32 fin)
{
	if (has_finished(table, flow, side) || sequence_is_after(flow->next[side], fin + 1))
		return;
	flow->flags |= SIDE_FIN << side;
	flow_detail(table, flow)->fins[side] = fin;
}

static void note_early(const struct flow_table *table, struct flow *flow, u32 side, u32 end)
{
	struct flow_detail *detail = flow_detail(table, flow);

	if (!(flow->flags & BOTH_SIDES(SIDE_EARLY)))
		detail->saved_fuel = 0;
	if (!has(flow, SIDE_EARLY, side) || sequence_is_after(end, detail->furthest[side]))
		detail->furthest[side] = end;
	flow->flags |= SIDE_EARLY << side;
}

/* Drops what next[] has overtaken, so that the flow may become steady again. */
static void forget_passed(const struct flow_table *table, struct flow *flow, u32 side)
{
	const struct flow_detail *detail = flow_detail(table, flow);

	if (has(flow, SIDE_EARLY, side) &&
	    !sequence_is_after(detail->furthest[side], flow->next[side]))
		flow->flags &= ~(SIDE_EARLY << side);
	if (has(flow, SIDE_FIN, side) &&
	    sequence_is_after(flow->next[side], detail->fins[side] + 1))
		flow->flags &= ~(SIDE_FIN << side);
}

static void follow_data(const struct flow_table *table, struct flow *flow,
			const struct tcp_segment *segment)
{
	const u32 side = segment->side, is_syn = !!(segment->flags & TH_SYN);
	const u32 end = segment->sequence + is_syn + segment->length;
	u32 before;

	learn(table, flow, side, segment->sequence, segment->sequence - !is_syn);
	if (segment->flags & TH_ACK)
		learn(table, flow, !side, segment->acknowledged, segment->acknowledged - 1);
	if (segment->flags & TH_FIN)
		note_fin(table, flow, side, end);
	if (segment->length && tcp_is_early(flow, segment))
		note_early(table, flow, side, end);
	before = flow->next[side];
	tcp_advance(flow, segment, end);
	if (flow->next[side] != before)
		flow->flags &= ~(SIDE_RESET << side);
	if (has_finished(table, flow, side))
		flow->next[side] = flow_detail(table, flow)->fins[side] + 1;
}

bool tcp_follow(const struct flow_table *table, struct flow *flow,
		const struct tcp_segment *segment)
{
	const u32 side = segment->side;
	const bool is_known = has(flow, SIDE_KNOWN, side);

	forget_passed(table, flow, 0);
	forget_passed(table, flow, 1);
	if (segment->flags & TH_RST)
		return follow_reset(table, flow, segment);
	if (segment->flags & TH_SYN && is_known && !repeats_syn(table, flow, segment)) {
		note_offer(table, flow, segment);
		return false;
	}
	/* What is left of an earlier connection says nothing about the one that a SYN opens. */
	if (!is_known && has(flow, SIDE_KNOWN, !side) && segment->flags & TH_ACK &&
	    !is_answer(table, flow, segment))
		return true;
	if ((segment->flags & (TH_SYN | TH_ACK)) == (TH_SYN | TH_ACK))
		flow->flags &= ~(SIDE_DOUBTED << !side);
	follow_data(table, flow, segment);
	return true;
}
