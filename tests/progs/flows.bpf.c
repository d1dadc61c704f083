/* Flow programs whose verdicts show what they remember. */
#include "kelp_prog.h"

static __always_inline __u32 length_of(const struct xdp_md *ctx)
{
	return (void *)(long)ctx->data_end - (void *)(long)ctx->data;
}

/* Ten times the packet's place in its flow, plus its direction. After the end, 7. */
SEC("kelp/flow") int counts(void)
{
	__u32 count = 1;

	while (kelp_next(10 * count + kelp_direction()))
		count++;
	bpf_printk("%u:%u", count, kelp_ending());
	return 7;
}

SEC("kelp/flow") int describes(void)
{
	for (;;)
		kelp_next(kelp_protocol() * 1000000 + kelp_transport_offset() * 1000 +
			  kelp_datagram_end());
}

/* Prints all else that it can ask of each packet, and at the end the flow's endpoints. */
SEC("kelp/flow") int asks(void)
{
	struct kelp_transport transport;
	struct kelp_endpoints ends;
	__u8 last;

	do {
		kelp_get_transport(&transport);
		kelp_payload_read(transport.length - 1, &last, 1);
		bpf_printk("ip %u wire %u data %u+%u-%u last %u flags %x", kelp_network_offset(),
			   kelp_wire_length(), transport.offset, transport.length,
			   transport.missing, last, transport.flags);
	} while (kelp_next(XDP_PASS));
	kelp_get_endpoints(&ends);
	bpf_printk("v%u %u %pI4 %u > %pI4 %u", ends.version, ends.protocol, ends.addresses[0] + 12,
		   ends.ports[0], ends.addresses[1] + 12, ends.ports[1]);
	return XDP_PASS;
}

/* Drops the flow from a packet of over 100 bytes. */
SEC("kelp/flow") int judges(struct xdp_md *ctx)
{
	while (ctx && length_of(ctx) <= 100)
		ctx = kelp_next(XDP_PASS);
	return ctx ? XDP_DROP : XDP_PASS;
}

__u32 starts;

SEC("kelp/flow") int never_sleeps(void)
{
	return 100 + starts++;
}

SEC("kelp/flow") int redirects(void)
{
	kelp_next(bpf_redirect(8, 0));
	return bpf_redirect(9, 0);
}

SEC("kelp/flow") int spins(void)
{
	kelp_next(XDP_PASS);
	for (;;)
		asm volatile("");
}

/* The length of the flow's previous packet. clang may subtract only after the sleep. */
SEC("kelp/flow") int lags(struct xdp_md *ctx)
{
	for (__u32 before = 0; ctx;) {
		void *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;

		ctx = kelp_next(before);
		asm volatile("" : "+r"(data), "+r"(end));
		before = end - data;
	}
	return 0;
}

struct link {
	struct link *next;
	__u64 length;
};

struct tally {
	__u64 words[8];
};

struct memory {
	struct link *list;
	__u8 *cursor; /* into a heap object, and often odd */
	__u64 *word;  /* into the entry's stack */
	__u32 verdict;
};

__u64 totals[4];

static __noinline int innermost(struct memory *memory, __u64 *global)
{
	const struct xdp_md *ctx = kelp_next(memory->verdict);
	struct link *link = ctx ? kelp_new(struct link) : NULL;

	if (!link)
		return 0;
	*link = (struct link){ memory->list, length_of(ctx) };
	memory->list = link;
	*memory->cursor += 1;
	*memory->word += link->length;
	*global += 1;
	return 1;
}

static __noinline int middle(struct memory *memory, __u64 round)
{
	volatile __u32 mine[4] = { 0 };
	int is_awake;

	mine[round % 4] = round;
	is_awake = innermost(memory, &totals[round % 4]);
	return is_awake && mine[round % 4] == round && !mine[(round + 1) % 4];
}

/* Each verdict is twice the bytes, plus the number, of the packets after the first. */
SEC("kelp/flow") int nests(void)
{
	struct tally *tally = kelp_new(struct tally);
	struct memory memory = { 0 };
	__u64 words[8] = { 0 };

	for (__u64 round = 0; tally; round++) {
		memory.cursor = (__u8 *)tally + round % sizeof(*tally);
		memory.word = &words[round % 8];
		if (!middle(&memory, round))
			break;
		memory.verdict = 0;
		for (const struct link *link = memory.list; link; link = link->next)
			memory.verdict += link->length;
		for (__u32 i = 0; i < 8; i++)
			memory.verdict += words[i];
		for (__u32 i = 0; i < sizeof(*tally); i++)
			memory.verdict += ((__u8 *)tally)[i];
	}
	return 0;
}

/* Counts packets in an object that each replaces, so old frames keep getting young references. */
SEC("kelp/flow") int renews(void)
{
	struct link *link = kelp_new(struct link);

	while (link && kelp_next(link->length)) {
		const __u64 count = link->length;

		link = kelp_new(struct link);
		if (link)
			link->length = count + 1;
	}
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

char record[3000];

/* Two of its records would overfill the ring. */
SEC("kelp/flow") int reports(void)
{
	while (kelp_next(XDP_PASS))
		continue;
	bpf_ringbuf_output(&records, record, sizeof(record), 0);
	return XDP_PASS;
}

SEC("xdp") int plain(void)
{
	return XDP_PASS;
}
