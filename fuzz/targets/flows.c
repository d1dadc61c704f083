/*
 * The flow table, on traffic between a few hosts that may be cut or damaged. A compiled flow
 * program that gets one batch must do what an interpreted one does with a packet at a time.
 */
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <string.h>

#include "base/clock.h"
#include "fuzz/choices.h"
#include "fuzz/finding.h"
#include "fuzz/oracles/packets.h"
#include "fuzz/targets/targets.h"
#include "runtime/flows/plain.h"

enum { FRAME_CHOICES = 28 };

/* Each verdict is a hash of all that the flow has been told. Endings are hashed in their order. */
static const char program[] = ".data\nendings: .quad 0\n"
			      ".section kelp/flow\n.globl watch\nwatch:\n"
			      "r6 = 0; r7 = 0\n"
			      "next: call kelp_direction; r6 *= 31; r6 += r0\n"
			      "call kelp_protocol; r6 *= 31; r6 += r0\n"
			      "call kelp_transport_offset; r6 *= 31; r6 += r0\n"
			      "call kelp_datagram_end; r6 *= 31; r6 += r0\n"
			      "call kelp_network_offset; r6 *= 31; r6 += r0\n"
			      "r1 = r10; r1 += -40; call kelp_get_endpoints\n"
			      "r1 = *(u64 *)(r10 - 8); r6 *= 31; r6 += r1\n"
			      "r1 = r10; r1 += -32; call kelp_get_transport; r6 *= 31; r6 += r0\n"
			      "r3 = *(u32 *)(r10 - 28); r6 *= 31; r6 += r3; if r3 == 0 goto count\n"
			      "r1 = r3; r1 += -1; r2 = r10; r2 += -1; r3 = 1\n"
			      "call kelp_payload_read; r1 = *(u8 *)(r10 - 1); r6 += r0; r6 += r1\n"
			      "count: r7 += 1; if r7 > 6 goto out\n"
			      "r1 = r6; call kelp_next; if r0 != 0 goto next\n"
			      "call kelp_ending; r6 += r0\n"
			      "r1 = endings ll; r2 = *(u64 *)(r1 + 0); r2 *= 31; r2 += r6\n"
			      "*(u64 *)(r1 + 0) = r2\n"
			      "out: r0 = r6; exit\n";

struct draft {
	struct choices choices;
	u8 *bytes;
	u32 size;
};

struct outcome {
	u64 endings;
	struct kelp_counters counters;
	u32 verdicts[MAX_PACKETS];
};

/* In network order. */
static void put(struct draft *frame, u32 bytes, u64 number)
{
	while (bytes--)
		frame->bytes[frame->size++] = bytes < sizeof(number) ? number >> 8 * bytes : 0;
}

static void put_few(struct draft *frame, u32 bytes, u32 values)
{
	put(frame, bytes, choose_below(&frame->choices, values));
}

/* Mostly 0, which stands for the whole packet. */
static void put_length(struct draft *frame)
{
	const u8 length = choose_byte(&frame->choices);

	put(frame, 2, length < 192 ? 0 : length - 192);
}

static void put_ipv4(struct draft *frame, u8 protocol)
{
	static const u16 fragments[] = { 0, 0, 0, 0, 0x4000, 0x2000, 0x2001, 1, 2 };
	const u32 options = choose_rarely(&frame->choices, 4);

	put(frame, 2, ETH_P_IP);
	put(frame, 2, 0x4500 + 0x100 * options);
	put_length(frame);
	put_few(frame, 2, 2);
	put(frame, 2, choose_from(&frame->choices, fragments));
	put(frame, 4, protocol << 16);
	put_few(frame, 4, 2);
	put_few(frame, 4, 3);
	put(frame, 4 * options, 0);
}

static void put_ipv6(struct draft *frame, u8 protocol)
{
	static const u8 extensions[] = { IPPROTO_FRAGMENT, IPPROTO_FRAGMENT, IPPROTO_HOPOPTS,
					 IPPROTO_AH };
	static const u16 fragments[] = { 0, 1, 9, 8, 16 };
	const u32 count = choose_below(&frame->choices, 3);
	u8 next = count ? choose_from(&frame->choices, extensions) : protocol;

	put(frame, 2, ETH_P_IPV6);
	put(frame, 4, 6 << 28);
	put_length(frame);
	put(frame, 2, next << 8);
	put_few(frame, 16, 2);
	put_few(frame, 16, 3);
	for (u32 left = count; left--;) {
		next = left ? choose_from(&frame->choices, extensions) : protocol;
		put(frame, 2, next << 8);
		put(frame, 2, choose_from(&frame->choices, fragments));
		put_few(frame, 4, 2);
	}
}

static void put_network(struct draft *frame, u8 protocol)
{
	static const u8 tag_counts[] = { 0, 0, 0, 0, 0, 1, 1, 3 };

	put(frame, 2 * ETH_ALEN, 0);
	for (u32 tags = choose_from(&frame->choices, tag_counts); tags; tags--) {
		put(frame, 2, ETH_P_8021Q);
		put_few(frame, 2, 3);
	}
	if (choose_rarely(&frame->choices, 3))
		put_ipv6(frame, protocol);
	else
		put_ipv4(frame, protocol);
}

/* As far as the inner Ethernet header. */
static void put_tunnel(struct draft *frame)
{
	if (choose_rarely(&frame->choices, 2)) {
		put_network(frame, IPPROTO_GRE);
		put(frame, 4, ETHER_BRIDGED);
		return;
	}
	put_network(frame, IPPROTO_UDP);
	put(frame, 8, (u64)PORT_VXLAN << 32);
	put(frame, 4, 1 << 27);
	put_few(frame, 3, 2);
	put(frame, 1, 0);
}

static void put_frame(struct draft *frame)
{
	static const u8 protocols[] = { IPPROTO_TCP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP };
	static const u8 flags[] = { TH_ACK, TH_ACK, TH_SYN, TH_SYN | TH_ACK, TH_FIN, TH_RST };
	const u8 protocol = choose_from(&frame->choices, protocols);

	if (choose_rarely(&frame->choices, 8))
		put_tunnel(frame);
	put_network(frame, protocol);
	put_few(frame, 2, 2);
	put_few(frame, 2, 2);
	put_few(frame, 4, 4);
	put_few(frame, 4, 4);
	put(frame, 2, 0x5000 | choose_from(&frame->choices, flags));
	put(frame, 6 + choose_below(&frame->choices, 3), 0);
}

static void add_packet(struct packet_set *set, struct choices choices)
{
	const u8 harm = choose_byte(&choices), where = choose_byte(&choices);
	const u8 pause = choose_byte(&choices);
	const u64 before = set->count ? set->packets[set->count - 1].time_ns : 0;
	struct draft frame = { choices, set->bytes[set->count], 0 };

	put_frame(&frame);
	if (harm >= 224)
		frame.bytes[where % frame.size] ^= BIT(harm % 8);
	else if (harm >= 192)
		frame.size = where % frame.size;
	set->packets[set->count++] = (struct kelp_packet){
		.len = frame.size,
		.time_ns =
			pause == 255 ? 0 : before + (pause < 224 ? 0 : BIT(pause % 17) * NS_PER_MS),
	};
}

static bool is_same(const struct dissection *a, const struct dissection *b)
{
	return a->key.head == b->key.head && a->key.addresses[0] == b->key.addresses[0] &&
	       a->key.path == b->key.path && a->key.side == b->key.side &&
	       !memcmp(&a->view, &b->view, sizeof(a->view));
}

static void check_plain(const struct kelp_packet *packet, enum plain_form form,
			const struct dissection *walked)
{
	struct tcp_segment segment;
	struct plain_packet plain = { 0 };
	struct dissection found;

	if (!dissect_plain(packet, form, &plain))
		return;
	found = plain_dissection(packet, &plain);
	require(is_same(&found, walked) &&
			(found.view.protocol != IPPROTO_TCP ||
			 (tcp_read(packet->data, &walked->view, plain.side, &segment) &&
			  segment.length == plain.length)),
		"flows: a plain packet is walked in another way");
}

static void check_dissection(const struct kelp_packet *packet)
{
	const struct wire_frame frame = frame_of_packet(packet);
	struct dissection quick, general;
	struct fragment fragment;

	dissect(packet, &quick);
	dissect_frame(&frame, INNERMOST, &general, &fragment);
	require(general.view.network <= general.view.end &&
			general.view.transport <= general.view.end &&
			general.view.end <= MIN(packet->len, general.view.sent_end),
		"flows: a program is told of bytes past the packet");
	require(general.view.piece == PIECE_WHOLE ||
			(fragment.data <= fragment.end && fragment.end <= packet->len),
		"flows: a fragment reaches past its packet");
	require(is_same(&quick, &general), "flows: the short way to a key gives another result");
	check_plain(packet, PLAIN_UNTAGGED, &general);
	check_plain(packet, PLAIN_TAGGED, &general);
}

static void run_flows(const struct kelp_options *options, struct kelp_packet *packets, u32 count,
		      u32 batch, struct outcome *outcome)
{
	const struct kelp_source source = { .name = "watch.s",
					    .bytes = program,
					    .size = sizeof(program) - 1 };
	struct kelp_error error;
	struct kelp *kelp = kelp_open(&source, options, &error);

	require(kelp, "the subject does not open: %s", error.message);
	for (u32 i = 0; i < count; i += batch)
		require(!kelp_run(kelp, packets + i, batch, outcome->verdicts + i),
			"flows: it does not run");
	require(!kelp_flush(kelp) && !kelp_get_counters(kelp, &outcome->counters) &&
			!kelp_global_get(kelp, "endings", &outcome->endings, sizeof(u64)),
		"flows: %s", kelp_last_error(kelp)->message);
	kelp_close(kelp);
}

void fuzz_flows(const u8 *bytes, size_t size)
{
	static struct packet_set set;
	struct choices choices = choices_of(bytes, MIN(size, MAX_PACKETS * FRAME_CHOICES));
	struct kelp_options options = { .flags = KELP_IN_PROCESS };
	struct kelp_packet packets[MAX_PACKETS];
	struct outcome wanted = { 0 }, got = { 0 };

	options.flow_limit = 1 + choose_below(&choices, 40);
	options.flow_timeout_ms = BIT(choose_below(&choices, 17));
	for (set.count = 0; choices_left(&choices) >= FRAME_CHOICES; choices.next += FRAME_CHOICES)
		add_packet(&set, choices_of(choices.next, FRAME_CHOICES));
	packets_place(&set, 0, GUARD_AFTER, packets);
	for (u32 i = 0; i < set.count; i++)
		check_dissection(&packets[i]);
	run_flows(&options, packets, set.count, set.count, &got);
	options.flags |= KELP_INTERPRET;
	run_flows(&options, packets, set.count, 1, &wanted);
	require(!memcmp(got.verdicts, wanted.verdicts, sizeof(got.verdicts)),
		"flows: a batch has other verdicts");
	require(got.endings == wanted.endings &&
			!memcmp(&got.counters, &wanted.counters, sizeof(got.counters)),
		"flows: a batch ends other flows");
}
