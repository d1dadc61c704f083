/*
 * One job as a flow program and as a state machine over a hash map: wait for the
 * server's first reply, then drop the flow once the client has sent far more than it
 * has received. The first two programs measure a sleep and nothing else.
 */
#include "../../examples/packet.h"

enum { ALLOWANCE = 1 << 10, RATIO = 2, IDLE_SECONDS = 300, MAX_FLOWS = 1 << 20 };

SEC("kelp/flow") int returns(void)
{
	return XDP_PASS;
}

/* Four words are live, and all change at each packet. */
SEC("kelp/flow") int sleeps(void)
{
	__u64 a = 1, b = 2, c = 3, d = 4;

	do {
		a += d;
		b ^= a;
		c += b;
		d ^= c;
		asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
	} while (kelp_next(XDP_PASS));
	return d & 1;
}

static __always_inline __u64 length_of(const struct xdp_md *ctx)
{
	const struct cursor cursor = packet_start(ctx);

	return cursor.end - cursor.next;
}

static __always_inline int is_lopsided(__u64 sent, __u64 received)
{
	return sent > ALLOWANCE + RATIO * received;
}

SEC("kelp/flow") int straight(struct xdp_md *ctx)
{
	__u64 sent = 0, received = 0;

	while (ctx && !kelp_direction())
		ctx = kelp_next(XDP_PASS);
	for (; ctx; ctx = kelp_next(XDP_PASS)) {
		const __u64 length = length_of(ctx), reply = length & -kelp_direction();

		received += reply;
		sent += length - reply;
		if (is_lopsided(sent, received))
			return XDP_DROP;
	}
	return XDP_PASS;
}

struct progress {
	__u64 sent, received, seen_ns;
	enum { WAITING, COUNTING, DROPPING } phase;
	__u32 opener;
};

struct key4 {
	__u32 addresses[2];
	__u16 ports[2];
	__u32 protocol;
};

struct key6 {
	__u64 addresses[2][2];
	__u16 ports[2];
	__u32 protocol;
};

#define FLOW_MAP(name, key_type)                 \
	struct {                                 \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__uint(max_entries, MAX_FLOWS);  \
		__type(key, struct key_type);    \
		__type(value, struct progress);  \
	} name SEC(".maps")

FLOW_MAP(flows4, key4);
FLOW_MAP(flows6, key6);

static __always_inline int step(void *map, const void *key, __u32 side, __u64 length)
{
	const __u64 now = bpf_ktime_get_ns();
	struct progress *flow = bpf_map_lookup_elem(map, key);
	__u64 reply;

	if (!flow || now - flow->seen_ns > IDLE_SECONDS * 1000000000ULL) {
		const struct progress fresh = { .seen_ns = now, .opener = side };

		bpf_map_update_elem(map, key, &fresh, BPF_ANY);
		return XDP_PASS;
	}
	flow->seen_ns = now;
	if (flow->phase == DROPPING)
		return XDP_DROP;
	if (flow->phase == WAITING && side == flow->opener)
		return XDP_PASS;
	reply = length & -(__u64)(side ^ flow->opener);
	flow->received += reply;
	flow->sent += length - reply;
	flow->phase = is_lopsided(flow->sent, flow->received) ? DROPPING : COUNTING;
	return flow->phase == DROPPING ? XDP_DROP : XDP_PASS;
}

static __always_inline int step_ipv4(struct cursor *cursor, __u64 length)
{
	const struct ipv4 *ip = take_ipv4(cursor);
	const struct ports *ports = ip ? take_ports(cursor, ip->protocol) : NULL;
	struct key4 key;
	__u32 side, turn;

	if (!ports)
		return XDP_PASS;
	/* No branch, since directions are unpredictable. */
	side = ((__u64)ip->destination - ip->source) >> 63;
	asm volatile("" : "+r"(side));
	turn = (ip->source ^ ip->destination) & -side;
	key.addresses[0] = ip->source ^ turn;
	key.addresses[1] = ip->destination ^ turn;
	turn = (ports->source ^ ports->destination) & -side;
	key.ports[0] = ports->source ^ turn;
	key.ports[1] = ports->destination ^ turn;
	key.protocol = ip->protocol;
	return step(&flows4, &key, side, length);
}

static __always_inline int step_ipv6(struct cursor *cursor, __u64 length)
{
	const struct ipv6 *ip = take(cursor, sizeof(*ip));
	const struct ports *ports = ip ? take_ports(cursor, ip->protocol) : NULL;
	struct key6 key;
	__u32 side = 0;

	if (!ports)
		return XDP_PASS;
	for (int i = 0; i < 4; i++)
		if (ip->source[i] != ip->destination[i])
			side = ip->source[i] > ip->destination[i];
	__builtin_memcpy(key.addresses[side], ip->source, sizeof(ip->source));
	__builtin_memcpy(key.addresses[!side], ip->destination, sizeof(ip->source));
	key.ports[side] = ports->source;
	key.ports[!side] = ports->destination;
	key.protocol = ip->protocol;
	return step(&flows6, &key, side, length);
}

/* It does less than the flow table: no fragments, no closing, no eviction, no VLANs in the key. */
SEC("xdp") int machine(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const __u16 type = take_link_headers(&cursor);

	if (type == ETHER_IPV4)
		return step_ipv4(&cursor, length_of(ctx));
	return type == ETHER_IPV6 ? step_ipv6(&cursor, length_of(ctx)) : XDP_PASS;
}
