#include "cli/mutator/talk.h"

#include "cli/mutator/craft.h"
#include "cli/mutator/layers.h"
#include "cli/mutator/payloads.h"

enum { TURN_NS = 1000000, FRAGMENT_UNIT = 8 };

/* Of @size bytes at @at, and as many after them. */
static void swap_neighbours(struct frame *frame, u32 at, u32 size)
{
	for (u32 i = at; i < at + size && at + 2 * size <= frame->len; i++)
		SWAP(frame->bytes[i], frame->bytes[i + size]);
}

static void advance(struct frame *frame, struct layer tcp, u32 bytes)
{
	frame_put(frame, tcp.at + TCP_SEQUENCE, 4,
		  frame_get(frame, tcp.at + TCP_SEQUENCE, 4) + bytes);
}

struct turn {
	bool is_reply, has_payload;
	u8 flags;
};

static void take_turn(struct chooser *chooser, struct frame *frame, struct turn turn)
{
	const struct stack stack = stack_find(frame, INNERMOST);
	const struct layer transport = stack.transport;

	if (transport.key == KEY_TCP) {
		advance(frame, transport,
			frame->len - stack.payload +
				!!(frame_get(frame, transport.at + TCP_FLAGS, 1) &
				   (FLAG_SYN | FLAG_FIN)));
		frame_put(frame, transport.at + TCP_FLAGS, 1, turn.flags);
		if (turn.is_reply)
			swap_neighbours(frame, transport.at + TCP_SEQUENCE, sizeof(u32));
	}
	if (turn.is_reply && stack.ip.key) {
		swap_neighbours(frame, 0, MAC_SIZE);
		swap_neighbours(frame, source_at(stack.ip), address_size(stack.ip));
	}
	if (turn.is_reply && transport.key)
		swap_neighbours(frame, transport.at, PORT_SIZE);
	if (transport.key)
		frame->len = stack.payload;
	if (transport.key && turn.has_payload)
		payload_append(chooser, frame, (u8)transport.key);
	mend(frame);
}

static const struct turn connection[] = {
	{ true, false, FLAG_SYN | FLAG_ACK },
	{ true, false, FLAG_ACK },
	{ false, true, FLAG_ACK | FLAG_PUSH },
	{ true, true, FLAG_ACK | FLAG_PUSH },
	{ true, false, FLAG_ACK | FLAG_FIN },
	{ true, false, FLAG_ACK | FLAG_FIN },
	{ true, false, FLAG_ACK },
	{ false, false, FLAG_RST },
};

void talk_follow(struct chooser *chooser, struct frame *frame)
{
	struct turn turn = ONE_OF(chooser, connection);

	turn.is_reply = one_in(chooser, 2);
	take_turn(chooser, frame, turn);
}

void talk_converse(struct chooser *chooser, struct sequence *sequence)
{
	const bool is_tcp = !one_in(chooser, 4);
	const u32 turns = is_tcp ? 3 + below(chooser, ARRAY_SIZE(connection) - 2) : 1;
	struct step step = { TURN_NS, .copies = 1 };

	craft_frame(chooser, &step.frame, is_tcp ? IPPROTO_TCP : IPPROTO_UDP);
	if (is_tcp)
		take_turn(chooser, &step.frame, (struct turn){ .flags = FLAG_SYN });
	sequence_insert(sequence, sequence->count, &step);
	for (u32 i = 0; i < turns; i++) {
		take_turn(chooser, &step.frame,
			  is_tcp ? connection[i] : (struct turn){ true, .has_payload = true });
		sequence_insert(sequence, sequence->count, &step);
	}
}

/* Now and then the parts overlap, or leave a hole. */
static u32 second_start(struct chooser *chooser, u32 first_size, u32 units)
{
	return one_in(chooser, 4) ? below(chooser, units) : first_size;
}

bool talk_segment(struct chooser *chooser, struct frame *frame, struct frame *second)
{
	const struct stack stack = stack_find(frame, INNERMOST);
	const u32 size = frame->len - stack.payload, first_size = 1 + below(chooser, size - 1);
	const u32 start = second_start(chooser, first_size, size);

	if (stack.transport.key != KEY_TCP || size < 2)
		return false;
	frame->len = stack.payload + first_size;
	frame_cut(second, stack.payload, start);
	advance(second, stack.transport, start);
	mend(frame);
	mend(second);
	return true;
}

/* @frame may be a fragment of IPv4 already. */
static void mark_fragment(struct frame *frame, struct layer ip, u32 units, bool has_more)
{
	const u32 at = ip.at + IPV4_FRAGMENT;

	if (ip.key == ETHER_IPV4)
		frame_put(frame, at, 2,
			  (frame_get(frame, at, 2) + units) | (has_more ? IPV4_MORE_FRAGMENTS : 0));
	else if (craft_extension(frame, ip.at, IPPROTO_FRAGMENT))
		frame_put(frame, ip.at + IPV6_SIZE + IPV6_FRAGMENT, 2,
			  units * FRAGMENT_UNIT | has_more);
	mend(frame);
}

bool talk_fragment(struct chooser *chooser, struct frame *frame, struct frame *second)
{
	const struct layer ip = stack_find(frame, OUTERMOST).ip;
	const u32 payload = ip.at + header_size(frame, ip);
	const u32 units = payload < frame->len ? (frame->len - payload - 1) / FRAGMENT_UNIT : 0;
	const u32 first_size = 1 + below(chooser, units);
	const u32 start = second_start(chooser, first_size, units + 1);

	if (!ip.key || !units)
		return false;
	frame->len = payload + first_size * FRAGMENT_UNIT;
	frame_cut(second, payload, start * FRAGMENT_UNIT);
	mark_fragment(frame, ip, 0, true);
	mark_fragment(second, ip, start, false);
	return true;
}
