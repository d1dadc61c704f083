#include "tests/support/conversations.h"

#define LINE "abc cab, and now and then a top secret. "

static const char text[] = LINE LINE LINE LINE;

static u8 choose_flags(struct random *random)
{
	static const u8 rare[] = { TH_SYN, TH_SYN | TH_ACK, TH_FIN | TH_ACK, TH_FIN | TH_ACK,
				   TH_RST };

	return random_percent(random, 12) ? random_pick(random, rare) : TH_ACK;
}

static struct segment speak(struct conversations *talk)
{
	struct random *random = &talk->random;
	const u32 flow = (u32)random_below(random, CONVERSATIONS),
		  side = random_percent(random, 40);
	u32 *next = talk->next[flow];
	struct segment segment = {
		.flow = flow,
		.is_reply = side,
		.is_ipv6 = flow % 3 == 1,
		.is_udp = flow == 2,
		.vlans = { flow % 4 == 3 ? 1 + side + 2 * random_percent(random, 10) : 0 },
		.tunnel = flow == 4 || flow == 7,
		.flags = choose_flags(random),
		.sequence = next[side],
		.acknowledged = next[!side] - (random_percent(random, 70) ? MOST_SAID : 0),
		.payload = text + next[side] % strlen(LINE),
		.snap_length = random_percent(random, 2) ? 90 : 0,
	};

	if (segment.flags == TH_ACK)
		segment.size = (u32)random_below(random, MOST_SAID);
	next[side] += segment.size + !!(segment.flags & (TH_SYN | TH_FIN));
	return segment;
}

/* Some are never seen again. */
static void delay(struct conversations *talk, struct segment segment)
{
	talk->delayed_count = MIN(talk->delayed_count + 1, MOST_DELAYED);
	talk->delayed[talk->delayed_count - 1] = segment;
}

static struct segment take_delayed(struct conversations *talk)
{
	struct segment *late = &talk->delayed[random_below(&talk->random, talk->delayed_count)];
	const struct segment segment = *late;

	*late = talk->delayed[--talk->delayed_count];
	return segment;
}

/* Gives one of two fragments. */
static struct segment split(struct conversations *talk, struct segment first)
{
	struct segment last;

	first.datagram = ++talk->datagrams;
	last = first;
	first.to = last.from = 24;
	if (random_percent(&talk->random, 50))
		SWAP(first, last);
	delay(talk, last);
	return first;
}

struct segment conversations_next(struct conversations *talk)
{
	static const u32 silences_ms[] = { 3000, 11000, 70000 };
	struct random *random = &talk->random;
	struct segment segment;

	if (random_percent(random, 10))
		delay(talk, speak(talk));
	if (talk->delayed_count && random_percent(random, 20)) {
		segment = take_delayed(talk);
	} else {
		segment = speak(talk);
		if (segment.size > 32 && random_percent(random, 20))
			segment = split(talk, segment);
	}
	talk->time_ms += random_percent(random, 2) ? random_pick(random, silences_ms) :
						     random_below(random, 3) * 10;
	segment.time_ms = talk->time_ms;
	return segment;
}
