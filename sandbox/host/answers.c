#include "sandbox/host/answers.h"

#include <string.h>

#include "engine/records.h"

enum { MAX_ERRNO = 4095 };

/* The barrier keeps the compiler from going back to shared memory in place of the copy. */
static void read_once(void *copy, const void *shared, size_t size)
{
	memcpy(copy, shared, size);
	__asm__ volatile("" : : "r"(copy) : "memory");
}

static u32 given_meta_len(const struct kelp_packet *packet)
{
	return packet->context ? packet->context->meta_len : 0;
}

static bool status_is_possible(u32 status)
{
	return status != KELP_STATUS_WORKER_LOST && status <= KELP_STATUS_GUARD;
}

static bool outcome_is_possible(const struct wire_outcome *outcome, const struct crossing *crossing,
				const struct kelp_packet *packet)
{
	const s64 end = (s64)outcome->moved + outcome->len;
	const s64 room_end = (s64)packet->len + packet->tailroom;

	if (!status_is_possible(outcome->status))
		return false;
	if (!outcome->moved && outcome->meta_len == given_meta_len(packet) &&
	    outcome->len == packet->len && outcome->wire_len == packet->wire_len)
		return true;
	return crossing->resizes && packet->len <= KELP_MAX_PACKET &&
	       outcome->moved >= outcome->meta_len - packet->headroom &&
	       outcome->meta_len <= KELP_MAX_META && end <= room_end;
}

/* A room that has grown past its member's range is reported as the most that fits. */
static void apply_outcome(const struct wire_outcome *outcome, struct kelp_packet *packet)
{
	const s64 headroom = (s64)packet->headroom + outcome->moved;
	const s64 tailroom = (s64)packet->tailroom + packet->len - outcome->moved - outcome->len;

	packet->status = outcome->status;
	packet->redirect = outcome->redirect;
	packet->data += outcome->moved;
	packet->len = outcome->len;
	packet->wire_len = outcome->wire_len;
	packet->headroom = MIN(headroom, UINT16_MAX);
	packet->tailroom = MIN(tailroom, UINT16_MAX);
}

/* Any value will do for a member but the metadata's length, which comes checked. */
static void take_context(const struct kelp_context *shared, u32 meta_len,
			 struct kelp_context *context)
{
	read_once(context, shared, offsetof(struct kelp_context, meta_len));
	context->meta_len = meta_len;
}

bool answer_take_verdicts(const struct slot *slot, const struct crossing *crossing,
			  const struct chunk *chunk)
{
	const bool copies_back = crossing->writes && chunk->copies;
	size_t offset = 0;
	u32 has_outcomes;

	read_once(&has_outcomes, &slot->verdicts.has_outcomes, sizeof(has_outcomes));
	read_once(chunk->verdicts, slot->verdicts.verdicts, chunk->count * sizeof(u32));
	if (!has_outcomes && !copies_back && !crossing->has_host_contexts)
		return true;
	for (u32 i = 0; i < chunk->count; i++) {
		struct kelp_packet *packet = &chunk->packets[i];
		const size_t data = offset + (crossing->has_rooms ? packet->headroom : 0);
		struct wire_outcome outcome = { 0 };
		u32 size = crossing_bytes(crossing, packet);

		offset += crossing_space(crossing, packet);
		if (has_outcomes) {
			read_once(&outcome, &slot->verdicts.outcomes[i], sizeof(outcome));
			if (!outcome_is_possible(&outcome, crossing, packet))
				return false;
			/* A packet that changes size crossed whole. */
			size += outcome.meta_len + outcome.len - packet->len;
			apply_outcome(&outcome, packet);
		}
		if (crossing->has_host_contexts && packet->context)
			take_context(&slot->host_contexts[i], outcome.meta_len, packet->context);
		if (outcome.status)
			chunk->verdicts[i] = crossing->drop_verdict;
		if (copies_back && size)
			memcpy(packet->data - outcome.meta_len,
			       chunk->copies + data + outcome.moved - outcome.meta_len, size);
	}
	return true;
}

static bool totals_are_possible(const struct kelp_stretch *stretch,
				const struct kelp_skimmed *skimmed)
{
	u64 packets = skimmed->pick_count;

	for (u32 verdict = 0; verdict < KELP_SKIM_VERDICTS; verdict++) {
		if (skimmed->counts[verdict] && !(stretch->quiet & BIT(verdict)))
			return false;
		packets += skimmed->counts[verdict];
	}
	return skimmed->pick_count <= KELP_MAX_PICKS && skimmed->packets == packets &&
	       packets <= skimmed->records && skimmed->size <= stretch->size &&
	       skimmed->records <= skimmed->size / PCAP_RECORD_HEADER;
}

bool answer_take_skimmed(const struct slot *slot, const struct crossing *crossing,
			 const struct kelp_stretch *stretch, struct kelp_skimmed *skimmed)
{
	u64 end = 0, index = 0;

	read_once(skimmed, &slot->skimmed, offsetof(struct kelp_skimmed, picks));
	if (!totals_are_possible(stretch, skimmed))
		return false;
	read_once(skimmed->picks, slot->skimmed.picks,
		  skimmed->pick_count * sizeof(*skimmed->picks));
	for (u32 i = 0; i < skimmed->pick_count; i++) {
		struct kelp_pick *pick = &skimmed->picks[i];

		if (pick->offset < end || pick->size <= PCAP_RECORD_HEADER || pick->index < index ||
		    !status_is_possible(pick->status) || pick->status == KELP_STATUS_NOT_RUN)
			return false;
		if (pick->status)
			pick->verdict = crossing->drop_verdict;
		end = (u64)pick->offset + pick->size;
		index = (u64)pick->index + 1;
	}
	return end <= skimmed->size && index <= skimmed->packets;
}

bool answer_take_reply(const struct slot *slot, size_t limit, struct wire_reply *reply,
		       struct kelp_error *error)
{
	char message[sizeof(slot->message)];

	read_once(reply, &slot->reply, sizeof(*reply));
	if (reply->size > limit)
		return false;
	if (!reply->result)
		return true;
	/* Only the host may say that the worker is lost. */
	if (reply->result > 0 || reply->result < -MAX_ERRNO || reply->result == -EPIPE ||
	    reply->error_kind == KELP_ERROR_NONE || reply->error_kind > KELP_ERROR_SYSTEM)
		return false;
	read_once(message, slot->message, sizeof(message));
	error_set(error, reply->error_kind, reply->result, "%.*s", (int)sizeof(message) - 1,
		  message);
	return true;
}

bool answer_host_call(struct host_call *shared, struct helper_table *helpers)
{
	struct host_call *call = &helpers->message;

	read_once(call, shared, offsetof(struct host_call, bytes));
	if (call->size > sizeof(call->bytes))
		return false;
	read_once(call->bytes, shared->bytes, call->size);
	if (!helper_table_answer(helpers))
		return false;
	memcpy(shared->bytes, call->bytes, call->size);
	shared->result = call->result;
	return true;
}
