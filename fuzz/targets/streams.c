/*
 * One connection, whose sender cuts, repeats, reorders, fragments and forges its segments.
 *
 * The example drop_string stands between it and a receiver, which must never get the string. If
 * the sender is honest and has no such string, nothing may be dropped. A second program gets the
 * same packets, and its stream must hold the sender's text.
 */
#include <linux/bpf.h>

#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/oracles/receiver.h"
#include "fuzz/targets/targets.h"
#include "tests/support/chunks.h"
#include "tests/support/frames.h"

enum { MAX_TEXT = 800, MAX_SEGMENT = 400, MAX_STEPS = 200, MAX_FRAGMENTS = 5, TCP_HEADER = 20 };

static const char secret[] = "top secret";

/* Besides honest segments, stray control segments and junk by another path. */
enum mischief { NONE, LIES, LOSSES, LIES_AND_MISSES, MISCHIEF_COUNT };

struct connection {
	struct choices choices;
	struct kelp *filter, *copier;
	enum mischief mischief;
	struct segment sender, peer; /* with the sequence numbers of their first bytes */
	u8 text[MAX_TEXT];
	u32 size, furthest;
	struct receiver receiver;
	u64 time_ms;
	u16 datagrams;
	bool has_dropped;
};

static bool lies(const struct connection *connection)
{
	return connection->mischief == LIES || connection->mischief == LIES_AND_MISSES;
}

/* Says whether the filter has passed it. */
static bool transmit(struct connection *connection, struct segment segment)
{
	u8 bytes[MAX_FRAME_HEADERS + MAX_SEGMENT];
	struct kelp_packet packet;
	u32 verdict;

	segment.time_ms = connection->time_ms += 20;
	packet = frame_make(bytes, &segment);
	require(!kelp_run(connection->copier, &packet, 1, &verdict) && !packet.status &&
			!kelp_run(connection->filter, &packet, 1, &verdict) && !packet.status,
		"streams: a packet has no verdict");
	connection->has_dropped |= verdict != XDP_PASS;
	return verdict == XDP_PASS;
}

static struct segment segment_at(const struct connection *connection, u32 place, u8 flags)
{
	struct segment segment = connection->sender;

	segment.sequence += place;
	segment.flags = flags;
	return segment;
}

static void acknowledge(struct connection *connection)
{
	struct segment segment = connection->peer;

	segment.acknowledged += connection->receiver.next;
	transmit(connection, segment);
}

static void shake_hands(struct connection *connection)
{
	struct segment *client = &connection->sender, *server = &connection->peer, step;

	if (client->is_reply)
		SWAP(client, server);
	for (u32 i = 0; i < 3; i++) {
		step = i == 1 ? *server : *client;
		step.sequence -= i < 2;
		step.flags = (i < 2 ? TH_SYN : 0) | (i ? TH_ACK : 0);
		transmit(connection, step);
	}
}

/* Sends parts that tile the segment in any order, and copies that may lie. Returns what arrives. */
static bool send_fragments(struct connection *connection, struct segment segment, u8 *bytes)
{
	const u32 blocks = (TCP_HEADER + segment.size + 7) / 8;
	const u32 count = 2 + choose_below(&connection->choices, MIN(blocks, MAX_FRAGMENTS) - 1);
	struct receiver datagram = { .last_wins = connection->receiver.last_wins };
	u8 copies[2][TCP_HEADER + MAX_SEGMENT] = { 0 };

	memcpy(copies[0] + TCP_HEADER, bytes, segment.size);
	memset(copies[1] + TCP_HEADER, 'x', segment.size);
	segment.datagram = ++connection->datagrams;
	for (u32 left = low_mask(count), sent = 0; left; sent++) {
		const u32 part = sent < 2 * count ? choose_below(&connection->choices, count) :
						    (u32)__builtin_ctz(left);
		const u8 *copy = copies[lies(connection) && choose_rarely(&connection->choices, 8)];

		left &= ~BIT(part);
		segment.from = part * blocks / count * 8;
		segment.to = part + 1 < count ? (part + 1) * blocks / count * 8 : 0;
		segment.payload = copy + TCP_HEADER;
		if (transmit(connection, segment))
			receiver_take(&datagram, segment.from, copy + segment.from,
				      (segment.to ?: TCP_HEADER + segment.size) - segment.from, 0);
		/* A receiver keeps a datagram's bytes only when it is whole. */
		datagram.next = left ? 0 : datagram.next;
	}
	memcpy(bytes, datagram.bytes + TCP_HEADER, segment.size);
	return datagram.next == TCP_HEADER + segment.size;
}

/* Cuts the segment to its first @seen bytes of payload. */
static struct segment snapped(struct segment segment, u32 seen)
{
	u8 bytes[MAX_FRAME_HEADERS + MAX_SEGMENT];
	struct segment full = segment;

	full.payload = NULL;
	full.size = MAX_SEGMENT;
	segment.snap_length = frame_make(bytes, &full).len - MAX_SEGMENT + seen;
	return segment;
}

static void send_data(struct connection *connection, u32 place, u32 size)
{
	struct choices *choices = &connection->choices;
	struct segment segment = segment_at(connection, place, TH_ACK);
	bool arrives = true;
	u8 bytes[MAX_SEGMENT];
	u32 seen = size;

	segment.payload = memcpy(bytes, connection->text + place, size);
	segment.size = size;
	connection->furthest = MAX(connection->furthest, place + size);
	if (lies(connection) && choose_rarely(choices, 6))
		bytes[choose_below(choices, size)] = 'x';
	if (choose_rarely(choices, 4))
		arrives = send_fragments(connection, segment, bytes);
	else if (connection->mischief >= LOSSES && choose_rarely(choices, 8))
		seen = 0;
	else if (connection->mischief == LOSSES && choose_rarely(choices, 8))
		arrives =
			transmit(connection, snapped(segment, seen = choose_below(choices, size)));
	else
		arrives = transmit(connection, segment);
	if (arrives && !choose_rarely(choices, 5))
		receiver_take(&connection->receiver, place, bytes, size, seen);
}

/* Mostly near what the receiver waits for, so that the text gets through. */
static void send_some(struct connection *connection)
{
	struct choices *choices = &connection->choices;
	const u32 longest = choose_rarely(choices, 4) ? MAX_SEGMENT : 12;
	const u32 near = connection->receiver.next + choose_below(choices, 2 * longest);
	const u32 place = MIN(near - MIN(near, longest / 2), connection->size - 1);

	send_data(connection, place,
		  1 + choose_below(choices, MIN(longest, connection->size - place)));
}

/* The receiver ignores all of these. */
static void forge(struct connection *connection)
{
	static const u8 flags[] = { TH_RST, TH_RST | TH_ACK, TH_SYN, TH_SYN | TH_ACK,
				    TH_FIN | TH_ACK };
	static const u32 distances[] = { 2, 100, 70000, 1U << 30, 1U << 31, -70000U };
	struct choices *choices = &connection->choices;
	struct segment segment = segment_at(connection, MAX_TEXT + choose_from(choices, distances),
					    choose_from(choices, flags));

	if (segment.flags & TH_SYN && choose_rarely(choices, 2))
		segment.sequence = connection->sender.sequence + choose_below(choices, MAX_TEXT);
	segment.size = segment.flags & TH_FIN ? 0 : choose_below(choices, 3);
	transmit(connection, segment);
}

/* What follows a drop never reaches the receiver, so its connection is still open. */
static void try_to_start_again(struct connection *connection)
{
	const u32 next = connection->receiver.next;

	for (u32 place = next; place <= connection->furthest && place < next + 30; place++)
		transmit(connection, segment_at(connection, place, TH_RST));
	transmit(connection, segment_at(connection, next - 1, TH_SYN));
}

static void take_step(struct connection *connection)
{
	switch (choose_below(&connection->choices, 8)) {
	case 0:
		if (connection->has_dropped)
			try_to_start_again(connection);
		else
			forge(connection);
		break;
	case 1:
	case 2:
		acknowledge(connection);
		break;
	default:
		send_some(connection);
	}
}

static void choose_ends(struct connection *connection)
{
	struct choices *choices = &connection->choices;
	struct segment *sender = &connection->sender, *peer = &connection->peer;

	sender->is_reply = choose_rarely(choices, 2);
	sender->is_ipv6 = choose_rarely(choices, 2);
	sender->has_options = choose_rarely(choices, 4);
	sender->flags = TH_ACK;
	*peer = *sender;
	peer->is_reply = !sender->is_reply;
	for (u32 i = 0; i < 2; i++) {
		struct segment *end = i ? peer : sender;

		end->vlans[0] = choose_rarely(choices, 3) ? 1 + i : 0;
		end->tunnel = choose_rarely(choices, 3) ? 1 + choose_below(choices, 2) : 0;
		end->sequence = choose_rarely(choices, 2) ? -choose_below(choices, MAX_TEXT) :
							    (u32)choose_bytes(choices, 4);
	}
	sender->acknowledged = peer->sequence;
	peer->acknowledged = sender->sequence;
}

static void choose_text(struct connection *connection)
{
	static const char decoy[] = "top top secre ";
	struct choices *choices = &connection->choices;

	connection->size = sizeof(secret) +
			   choose_below(choices, choose_rarely(choices, 3) ? MAX_TEXT - 20 : 30);
	for (u32 i = 0; i < connection->size; i++)
		connection->text[i] = decoy[i % strlen(decoy)];
	if (!choose_rarely(choices, 3))
		memcpy(connection->text + choose_below(choices, connection->size - strlen(secret)),
		       secret, sizeof(secret) - 1);
}

/* Only an honest sender's stream is its text. With nothing lost, that has no hole either. */
static void check_copy(const struct connection *connection)
{
	struct kelp_event event;
	u32 end = 0;

	while (kelp_next_event(connection->copier, &event) == 1) {
		const struct chunk *chunk = event.data;

		if (lies(connection) || connection->has_dropped)
			continue;
		require(chunk->side == connection->sender.is_reply && chunk->place >= end &&
				chunk->place + chunk->length <= connection->size &&
				!memcmp(chunk->bytes, connection->text + chunk->place,
					chunk->length),
			"streams: the stream has other bytes at %u", chunk->place);
		require(connection->mischief != NONE || chunk->place == end ||
				end >= connection->receiver.next,
			"streams: there is a hole at %u", end);
		end = chunk->place + chunk->length;
	}
	require(connection->mischief != NONE || connection->has_dropped ||
			end >= connection->receiver.next,
		"streams: the stream stops at %u", end);
}

static struct kelp *open_once(struct kelp **kelp, const char *path, const char *program)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS, .program = program };
	struct kelp_error error;

	*kelp = *kelp ?: kelp_open_file(path, &options, &error);
	require(*kelp, "the subject does not open: %s", error.message);
	return *kelp;
}

void fuzz_streams(const u8 *bytes, size_t size)
{
	static struct kelp *filter, *copier;
	struct kelp_string key = { .length = sizeof(secret) - 1 };
	struct connection connection = {
		.choices = choices_of(bytes, size),
		.filter = open_once(&filter, FUZZ_BUILD "/examples/drop_string.bpf.o", NULL),
		.copier = open_once(&copier, FUZZ_BUILD "/tests/progs/streams.bpf.o", "copies"),
	};

	memcpy(key.text, secret, key.length);
	require(!kelp_map_update(filter, "string", &key, sizeof(key), &(u32){ 0 }, sizeof(u32)),
		"streams: %s", kelp_last_error(filter)->message);
	connection.mischief = choose_below(&connection.choices, MISCHIEF_COUNT);
	connection.receiver.last_wins = choose_rarely(&connection.choices, 2);
	choose_ends(&connection);
	choose_text(&connection);
	shake_hands(&connection);
	for (u32 step = 0; step < MAX_STEPS && choices_left(&connection.choices); step++)
		take_step(&connection);
	require(!kelp_flush(filter) && !kelp_flush(copier), "streams: the flows do not end");
	check_copy(&connection);
	require(!receiver_has_seen_string(&connection.receiver, secret),
		"streams: the receiver has got the string");
	require(!connection.has_dropped || lies(&connection) ||
			memmem(connection.text, connection.size, secret, strlen(secret)),
		"streams: a harmless connection was dropped");
}
