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
#include "runtime/flows/key.h"

enum { FRAME_CHOICES = 20 };

/* Each verdict is a hash of all that the flow has been told. Endings are hashed in their order. */
static const char program[] = ".data\nendings: .quad 0\n"
			      ".section kelp/flow\n.globl watch\nwatch:\n"
			      "r6 = 0; r7 = 0\n"
			      "next: call kelp_direction; r6 *= 31; r6 += r0\n"
			      "call kelp_protocol; r6 *= 31; r6 += r0\n"
			      "call kelp_transport_offset; r6 *= 31; r6 += r0\n"
			      "call kelp_datagram_end; r6 *= 31; r6 += r0\n"
			      "r7 += 1; if r7 > 6 goto out\n"
			      "r1 = r6; call kelp_next; if r0 != 0 goto next\n"
			      "call kelp_ending; r6 += r0\n"
			      "r1 = endings ll; r2 = *(u64 *)(r1 + 0); r2 *= 31; r2 += r6\n"
			      "*(u64 *)(r1 + 0) = r2\n"
			      "out: r0 = r6; exit\n";

struct frame {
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
static void put(struct frame *frame, u32 bytes, u64 number)
{
	while (bytes--)
		frame->bytes[frame->size++] = bytes < sizeof(number) ? number >> 8 * bytes : 0;
}

static void put_few(struct frame *frame, u32 bytes, u32 values)
{
	put(frame, bytes, choose_below(&frame->choices, values));
}

/* Mostly 0, which stands for the whole packet. */
static void put_length(struct frame *frame)
{
	const u8 length = choose_byte(&frame->choices);

	put(frame, 2, length < 192 ? 0 : length - 192);
}

static void put_ipv4(struct frame *frame, u8 protocol)
{
	static const u16 fragments[] = { 0, 0, 0, 0, 0x4000, 0x2000, 0x2001, 1 };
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

static void put_ipv6(struct frame *frame, u8 protocol)
{
	static const u8 extensions[] = { IPPROTO_FRAGMENT, IPPROTO_FRAGMENT, IPPROTO_HOPOPTS,
					 IPPROTO_AH };
	static const u16 fragments[] = { 0, 1, 9, 8 };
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

static void put_frame(struct frame *frame)
{
	static const u8 protocols[] = { IPPROTO_TCP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP };
	static const u8 flags[] = { TH_ACK, TH_ACK, TH_SYN, TH_SYN | TH_ACK, TH_FIN, TH_RST };
	static const u8 tag_counts[] = { 0, 0, 0, 0, 0, 1, 2, 3 };
	const u8 protocol = choose_from(&frame->choices, protocols);

	put(frame, 2 * ETH_ALEN, 0);
	for (u32 tags = choose_from(&frame->choices, tag_counts); tags; tags--)
		put(frame, 4, (u32)ETH_P_8021Q << 16 | 1);
	if (choose_rarely(&frame->choices, 3))
		put_ipv6(frame, protocol);
	else
		put_ipv4(frame, protocol);
	put_few(frame, 2, 2);
	put_few(frame, 2, 2);
	put_few(frame, 4, 2);
	put(frame, 4, 1);
	put(frame, 2, 0x5000 | choose_from(&frame->choices, flags));
	put(frame, 6, 0);
}

static void add_packet(struct packet_set *set, struct choices choices)
{
	const u8 harm = choose_byte(&choices), where = choose_byte(&choices);
	const u8 pause = choose_byte(&choices);
	const u64 before = set->count ? set->packets[set->count - 1].time_ns : 0;
	struct frame frame = { choices, set->bytes[set->count], 0 };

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

static void check_dissection(const struct kelp_packet *packet)
{
	struct dissection quick, general;

	dissect(packet, &quick);
	dissect_any(packet, &general);
	require(general.view.transport <= general.view.end && general.view.end <= packet->len,
		"flows: a program is told of bytes past the packet");
	require(quick.key.space == general.key.space && quick.piece == general.piece &&
			quick.key.words[0] == general.key.words[0] &&
			quick.key.words[1] == general.key.words[1] &&
			quick.view.direction == general.view.direction &&
			quick.view.transport == general.view.transport &&
			quick.view.end == general.view.end &&
			quick.view.tcp_flags == general.view.tcp_flags,
		"flows: the short way to a key gives another result");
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
