/*
 * The host's side of the sandbox, with an input in place of the worker. No
 * process runs: before each call, the slots that it will use are already answered.
 */
#include <stdlib.h>

#include "api/inventory.h"
#include "engine/coverage.h"
#include "fuzz/finding.h"
#include "fuzz/targets/calls.h"
#include "fuzz/targets/targets.h"

enum { ANSWERED_SLOTS = 4, ANSWER_BYTES = 52, REPLY_BYTES = 256, MOST_CALLS = 50 };

/* Mostly 0, since one number out of bounds ends the handle. */
static u64 any_field(struct choices *choices)
{
	return choose_rarely(choices, 4) ? choose_number(choices) : 0;
}

static void answer_packets(struct wire_verdicts *answer, struct choices *choices)
{
	answer->has_outcomes = choose_byte(choices);
	for (u32 i = 0; i < SLOT_PACKETS / 2; i++) {
		struct wire_outcome *outcome = &answer->outcomes[i];

		answer->verdicts[i] = i;
		outcome->status = any_field(choices);
		outcome->meta_len = any_field(choices);
		outcome->moved = any_field(choices);
		outcome->len = choose_below(choices, 80);
		outcome->wire_len = any_field(choices);
	}
}

static void answer_request(struct slot *slot, struct choices *choices)
{
	slot->reply.result = any_field(choices);
	slot->reply.error_kind = choose_below(choices, 8);
	slot->reply.count = any_field(choices);
	slot->reply.cursor = any_field(choices);
	slot->reply.size =
		choose_rarely(choices, 8) ? choose_number(choices) : choose_byte(choices);
	memset(slot->message, choose_byte(choices) | 1, sizeof(slot->message));
	for (u32 i = 0; i < REPLY_BYTES; i += sizeof(u32))
		memcpy(slot->bytes + i, &(u32){ any_field(choices) }, sizeof(u32));
}

/* Nearly right, or the host would look no further. */
static void answer_inventory(struct slot *slot, struct choices *choices)
{
	static const char *const names[] = {
		"hash", "programs", "outer", "total", "other", "made"
	};
	static const u32 kinds[] = { 0, BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_PROG_ARRAY,
				     BPF_MAP_TYPE_HASH_OF_MAPS };
	struct holding holdings[3] = { 0 };

	for (struct holding *h = holdings; h < holdings + ARRAY_SIZE(holdings); h++) {
		h->role = choose_below(choices, HOLDING_ROLES + 1);
		h->kind = choose_from(choices, kinds);
		h->key_size = 4 * choose_below(choices, 2);
		h->value_size = 4 * choose_below(choices, 3);
		h->used = choose_below(choices, 4) + any_field(choices);
		snprintf(h->name, sizeof(h->name), "%s", choose_from(choices, names));
		snprintf(h->outer, sizeof(h->outer), "%s",
			 choose_rarely(choices, 8) ? "outer" : "");
	}
	slot->reply = (struct wire_reply){ .size = sizeof(holdings) };
	memcpy(slot->bytes, holdings, sizeof(holdings));
}

/* Likewise. */
static void answer_places(struct slot *slot, struct choices *choices)
{
	const struct place_record first = { .flags =
						    KELP_PLACE_BEGINS_FUNCTION ^ any_field(choices),
					    .new_texts = ~any_field(choices) };
	const struct place_record second = { .new_texts = any_field(choices) };
	static const char texts[] = "program\0function\0file\0text";
	u8 *end = mempcpy(slot->bytes, &first, sizeof(first));

	end = mempcpy(mempcpy(end, texts, sizeof(texts)), &second, sizeof(second));
	slot->reply = (struct wire_reply){ .size = end - slot->bytes - choose_rarely(choices, 8),
					   .count = 2 + any_field(choices) };
}

static void answer_counts(struct slot *slot, struct choices *choices)
{
	const struct kelp_count count = { choose_below(choices, 4), choose_below(choices, 16),
					  choose_byte(choices) };

	memcpy(slot->bytes, &count, sizeof(count));
	slot->reply = (struct wire_reply){ .size = sizeof(count) };
}

/* No worker goes on after the call, so the host then finds that it has stalled. */
static void call_helper(struct host_call *call, struct choices *choices)
{
	call->helper = any_field(choices);
	call->size = choose_number(choices);
	for (u32 i = 0; i < KELP_HELPER_ARGS; i++)
		call->args[i] = any_field(choices);
}

static void answer(const struct sandbox *sandbox, struct choices choices)
{
	const u8 kinds = choose_byte(&choices);

	sandbox->end.channel->pause = any_field(&choices);
	for (u32 i = 0; i < ANSWERED_SLOTS; i++) {
		const u32 number = sandbox->posted + 1 + i;
		struct slot *slot = channel_slot(&sandbox->end, number);

		slot->is_calling = kinds >> ANSWERED_SLOTS == 15;
		if (slot->is_calling)
			call_helper(&sandbox->end.channel->call, &choices);
		else if (!i && kinds >> ANSWERED_SLOTS >= 13)
			answer_inventory(slot, &choices);
		else if (!i && kinds >> ANSWERED_SLOTS == 12)
			(kinds & 1 ? answer_counts : answer_places)(slot, &choices);
		else if (kinds & BIT(i))
			answer_packets(&slot->verdicts, &choices);
		else
			answer_request(slot, &choices);
		slot->answered = number;
	}
}

static void pretend_to_open(struct kelp *kelp, u8 shape)
{
	static struct birthmark birthmark = { true };
	static struct helper_table helpers = { .count = 1 };
	static struct channel channel;

	for (u32 i = 0; i < SLOT_COUNT; i++)
		channel.slots[i].answered = 0;
	helpers.at[0] = subject_helper;
	*kelp = (struct kelp){ .is_sandboxed = true, .info.type = shape % KELP_TYPE_CLASSIC + 1 };
	kelp->pause = &channel.pause;
	kelp->has_contexts = true;
	kelp->pauses_for_events = shape & 0x80;
	kelp->sandbox = (struct sandbox){
		.end = { &channel, &channel.host, &channel.worker, .socket = -1, .peer_pidfd = -1 },
		.process = { .pidfd = -1, .socket = -1, .lifeline = -1, .pid = -1 },
		.birthmark = &birthmark,
		.timeout_ns = 100,
		.crossing = { .reach = shape & 0x10 ? UINT32_MAX : shape % 16 * 4U,
			      .has_contexts = shape & 0x20,
			      .writes = shape & 0x50,
			      .resizes = shape & 0x10,
			      .has_host_contexts = true,
			      .has_rooms = true },
		.error = &kelp->error,
		.helpers = &helpers,
	};
}

void fuzz_replies(const u8 *bytes, size_t size)
{
	enum { STEP = CALL_BYTES + ANSWER_BYTES };
	struct choices choices = choices_of(bytes, MIN(size, MOST_CALLS * STEP));
	struct kelp kelp;

	pretend_to_open(&kelp, choose_byte(&choices));
	for (; choices_left(&choices) >= STEP; choices.next += STEP) {
		answer(&kelp.sandbox, choices_of(choices.next + CALL_BYTES, ANSWER_BYTES));
		make_call(&kelp, choices_of(choices.next, CALL_BYTES));
		require(memchr(kelp.error.message, 0, sizeof(kelp.error.message)),
			"replies: an error's message has no end");
	}
	reply_release(&kelp.reply);
	backlog_release(&kelp.events);
	told_coverage_release(&kelp.coverage);
}
