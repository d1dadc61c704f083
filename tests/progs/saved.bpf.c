/* State of every kind. All that a program can see of it goes into its verdicts and events. */
#define KELP_OPAQUE
#include "kelp_prog.h"

enum { KEYS = 12, ROOM = 8, MILLISECOND = 1000000 };

#define MAP(kind, key_type, value_type, flags) \
	{                                      \
		__uint(type, kind);            \
		__uint(max_entries, ROOM);     \
		__uint(map_flags, flags);      \
		__type(key, key_type);         \
		__type(value, value_type);     \
	}
#define NUMBERS(kind) MAP(BPF_MAP_TYPE_##kind, __u32, __u64, 0)
#define KEYLESS(kind)                              \
	{                                          \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, ROOM);         \
		__type(value, __u64);              \
	}

struct prefix {
	__u32 length;
	__u8 bytes[4];
};

struct word {
	__u8 length;
	char text[3];
};

struct locked {
	struct bpf_spin_lock lock;
	__u64 count;
};

struct alarm {
	__u64 period;
	struct bpf_timer timer;
};

struct row {
	__u8 bytes[24];
};

struct node {
	struct node *next;
	kelp_value value;
	struct kelp_bytes *text;
	__u64 number;
};

struct holder {
	struct node *first;
};

struct NUMBERS(ARRAY) array SEC(".maps");
struct NUMBERS(HASH) hash SEC(".maps");
struct NUMBERS(HASH) walked SEC(".maps");
struct NUMBERS(LRU_HASH) recent SEC(".maps");
struct NUMBERS(PERCPU_ARRAY) own_array SEC(".maps");
struct NUMBERS(PERCPU_HASH) own_hash SEC(".maps");
struct NUMBERS(LRU_PERCPU_HASH) own_recent SEC(".maps");
struct KEYLESS(QUEUE) queue SEC(".maps");
struct KEYLESS(STACK) stack SEC(".maps");
struct KEYLESS(BLOOM_FILTER) bloom SEC(".maps");
struct MAP(BPF_MAP_TYPE_LPM_TRIE, struct prefix, __u64, BPF_F_NO_PREALLOC) trie SEC(".maps");
struct MAP(KELP_MAP_TYPE_STRINGS, struct word, __u32, 0) words SEC(".maps");
struct MAP(BPF_MAP_TYPE_HASH, __u32, struct locked, 0) locks SEC(".maps");
struct MAP(BPF_MAP_TYPE_ARRAY, __u32, struct alarm, 0) clocks SEC(".maps");
struct MAP(BPF_MAP_TYPE_LRU_HASH, __u32, struct alarm, 0) alarms SEC(".maps");
struct MAP(BPF_MAP_TYPE_ARRAY, __u32, struct row, 0) rows SEC(".maps");
struct MAP(BPF_MAP_TYPE_LRU_HASH, __u32, struct holder, 0) lists SEC(".maps");
struct MAP(BPF_MAP_TYPE_DEVMAP, __u32, __u32, 0) ports SEC(".maps");
struct MAP(BPF_MAP_TYPE_DEVMAP_HASH, __u32, __u32, 0) far_ports SEC(".maps");
struct MAP(BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 0) steps SEC(".maps");
struct inner NUMBERS(HASH) declared SEC(".maps");

#define OUTER(kind)                                \
	{                                          \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 4);            \
		__type(key, __u32);                \
		__array(values, struct inner);     \
	}

struct OUTER(ARRAY_OF_MAPS) outer SEC(".maps") = { .values = { &declared } };
struct OUTER(HASH_OF_MAPS) outer_hash SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

const volatile __u64 multiplier = 0x9e3779b97f4a7c15;
__u64 digest = 1, packets;

struct nf_conn {
	__u32 mark;
} __attribute__((preserve_access_index));

struct ct_options {
	__s32 netns_id, error;
	__u8 protocol, direction, reserved[2];
};

#define KFUNC extern __attribute__((section(".ksyms")))
KFUNC struct nf_conn *bpf_xdp_ct_lookup(void *, void *, __u32, struct ct_options *, __u32);
KFUNC struct nf_conn *bpf_xdp_ct_alloc(void *, void *, __u32, struct ct_options *, __u32);
KFUNC struct nf_conn *bpf_ct_insert_entry(struct nf_conn *);
KFUNC void bpf_ct_set_timeout(struct nf_conn *, __u32);
KFUNC void bpf_ct_release(struct nf_conn *);

static __noinline void see(__u64 number)
{
	digest = (digest ^ digest >> 29) * multiplier + number;
}

static __always_inline __u32 below(__u32 bound)
{
	return bpf_get_prandom_u32() % bound;
}

static __always_inline void use(void *map, const void *key)
{
	__u64 *found = bpf_map_lookup_elem(map, key), value = below(1000);

	see(found ? ++*found : 0);
	if (!below(3))
		see(bpf_map_update_elem(map, key, &value, BPF_ANY));
	else if (!below(4))
		see(bpf_map_delete_elem(map, key));
}

#define USE(map) use(map, &(__u32){ below(KEYS) })

static __always_inline void use_keyless(void *map)
{
	__u64 value = below(KEYS * KEYS);

	if (below(2))
		see(bpf_map_push_elem(map, &value, below(2) ? BPF_EXIST : BPF_ANY));
	else
		see(bpf_map_pop_elem(map, &value) + value);
}

static __noinline void use_plain_maps(void)
{
	__u64 member = below(KEYS * KEYS);

	USE(&array);
	USE(&hash);
	USE(&walked);
	USE(&recent);
	USE(&own_array);
	USE(&own_hash);
	USE(&own_recent);
	use(&trie, &(struct prefix){ below(4), { below(8) << 5 } });
	use_keyless(&queue);
	use_keyless(&stack);
	see(below(8) ? bpf_map_peek_elem(&bloom, &member) : bpf_map_push_elem(&bloom, &member, 0));
}

static __noinline void use_inner_maps(void)
{
	void *inner = bpf_map_lookup_elem(&outer, &(__u32){ below(4) });
	void *other = bpf_map_lookup_elem(&outer_hash, &(__u32){ below(4) });

	if (inner)
		USE(inner);
	if (other)
		USE(other);
}

static long see_element(void *map __attribute__((unused)), const __u32 *key, const __u64 *value,
			void *data __attribute__((unused)))
{
	see(*key + *value);
	return 0;
}

static __noinline void use_lock(void)
{
	const __u32 key = below(KEYS);
	struct locked *found;

	bpf_map_update_elem(&locks, &key, &(struct locked){ 0 }, BPF_NOEXIST);
	found = bpf_map_lookup_elem(&locks, &key);
	if (!found)
		return;
	bpf_spin_lock(&found->lock);
	found->count++;
	bpf_spin_unlock(&found->lock);
	see(found->count);
}

static __noinline void use_words(void)
{
	const char text[4] = { 'a' + below(3), 'a' + below(3), 'a' + below(3), 'a' + below(3) };
	struct kelp_search search = { 0 };
	const __u32 *found = kelp_strings_find(&words, &search, text, sizeof(text));

	see(found ? *found + search.end : 0);
}

static __noinline void use_tables(struct xdp_md *ctx)
{
	struct bpf_sock_tuple tuple = { .ipv4 = { 1, 2, 3, bpf_htons(1 + below(KEYS)) } };
	struct bpf_fib_lookup route = { .family = 2, .ifindex = 1, .ipv4_dst = below(KEYS) };
	struct ct_options options = { .netns_id = -1, .protocol = 6 };
	struct nf_conn *known = bpf_xdp_ct_lookup(ctx, &tuple, 12, &options, sizeof(options));
	struct bpf_sock *socket = bpf_sk_lookup_tcp(ctx, &tuple, 12, BPF_F_CURRENT_NETNS, 0);

	if (!known) {
		known = bpf_xdp_ct_alloc(ctx, &tuple, 12, &options, sizeof(options));
		if (known) {
			bpf_ct_set_timeout(known, 1 + below(3000));
			known = bpf_ct_insert_entry(known);
		}
	}
	if (known) {
		see(++known->mark);
		bpf_ct_release(known);
	}
	if (socket) {
		see(socket->mark);
		bpf_sk_release(socket);
	}
	see(bpf_fib_lookup(ctx, &route, sizeof(route), 0) + route.ifindex);
}

static int ring_again(void *map __attribute__((unused)), const __u32 *key, struct alarm *alarm)
{
	see(bpf_ktime_get_ns() + *key);
	if (below(3))
		bpf_timer_start(&alarm->timer, alarm->period, 0);
	return 0;
}

static int ring_once(void *map, const __u32 *key, struct alarm *alarm __attribute__((unused)))
{
	see(bpf_ktime_get_ns() - *key);
	bpf_map_delete_elem(map, key);
	return 0;
}

/* Periods are few, so that timers are often due at one time. */
static __always_inline void use_timer(void *map)
{
	const __u32 key = below(KEYS);
	struct alarm *alarm;

	bpf_map_update_elem(map, &key, &(struct alarm){ 0 }, BPF_NOEXIST);
	alarm = bpf_map_lookup_elem(map, &key);
	if (!alarm)
		return;
	alarm->period = (1 + below(4)) * 20 * MILLISECOND;
	see(bpf_timer_init(&alarm->timer, map, 1));
	if (!below(3))
		see(bpf_timer_set_callback(&alarm->timer, ring_again));
	if (!below(4))
		see(bpf_timer_set_callback(&alarm->timer, ring_once));
	see(below(6) ? bpf_timer_start(&alarm->timer, alarm->period, 0) :
		       bpf_timer_cancel(&alarm->timer));
}

static __noinline int tell(void)
{
	see(bpf_ringbuf_query(&ring, BPF_RB_PROD_POS));
	bpf_ringbuf_output(&ring, &digest, sizeof(digest), 0);
	return digest >> 63 ? XDP_PASS : XDP_DROP;
}

/* Any number of CPUs can share it. */
SEC("xdp") int maps(struct xdp_md *ctx)
{
	packets++;
	use_plain_maps();
	use_inner_maps();
	use_lock();
	use_words();
	use_tables(ctx);
	use_timer(&clocks);
	use_timer(&alarms);
	see(bpf_redirect_map(&ports, below(4), 0) + 8 * bpf_redirect_map(&far_ports, below(4), 0));
	if (!below(16))
		bpf_for_each_map_elem(&walked, see_element, NULL, 0);
	bpf_tail_call(ctx, &steps, below(4));
	return tell();
}

SEC("xdp") int step(void)
{
	see(7);
	return tell();
}

/* It shows the numbers of the elements, which made-up addresses are made from. */
SEC("xdp") int addresses(void)
{
	const __u32 key = below(KEYS);

	use(&hash, &key);
	use(&recent, &key);
	see((__u64)bpf_map_lookup_elem(&hash, &key) * 3 +
	    (__u64)bpf_map_lookup_elem(&recent, &key));
	return tell();
}

static __noinline struct node *new_node(struct node *next)
{
	struct node *node = kelp_new(struct node);

	if (!node)
		return NULL;
	node->next = next;
	node->number = below(1000);
	node->text = kelp_new_bytes(below(300));
	if (below(2))
		node->value = kelp_mul(kelp_int(digest), kelp_int(below(3)));
	else
		node->value = below(2) ? kelp_box(kelp_itof(digest)) : kelp_ref(kelp_new_array(3));
	return node;
}

static __noinline void see_nodes(const struct node *node)
{
	for (int i = 0; i < 4 && node; i++, node = node->next)
		see(node->number + kelp_to_int(node->value) + kelp_unbox(node->value) +
		    (node->text ? kelp_bytes_length(node->text) : 0));
}

SEC("xdp") int objects(void)
{
	const __u32 key = below(KEYS);
	struct holder *list = bpf_map_lookup_elem(&lists, &key);
	struct holder longer = { new_node(list && below(5) ? list->first : NULL) };

	see_nodes(longer.first);
	see(below(6) ? bpf_map_update_elem(&lists, &key, &longer, BPF_ANY) :
		       bpf_map_delete_elem(&lists, &key));
	see(kelp_heap_pressure());
	return tell();
}

/* Sleeps in a second frame, with a pointer into the first. */
static __noinline int wait_for_some(__u64 *sums, __u32 index)
{
	for (__u32 i = 0; i <= index; i++) {
		struct kelp_transport transport;

		if (!kelp_next(tell()))
			return 0;
		kelp_get_transport(&transport);
		sums[i] +=
			transport.length + transport.flags + transport.datagram + kelp_direction();
		see(sums[i]);
	}
	return 1;
}

/* It keeps each kind of pointer across its sleeps, and numbers whose bounds it then relies on. */
SEC("kelp/flow") int sleeps(void)
{
	const __u32 index = below(4), offset = below(16);
	struct row *row = bpf_map_lookup_elem(&rows, &(__u32){ below(ROOM) });
	void *inner = bpf_map_lookup_elem(&outer, &(__u32){ below(4) });
	struct kelp_bytes *bytes = kelp_new_bytes(16 + below(16));
	__u8 *inside = bytes ? kelp_bytes_at(bytes, below(8), 8) : NULL;
	struct node *node = new_node(NULL);
	__u64 sums[4] = { 0 };

	if (!row || !inside || !node)
		return XDP_ABORTED;
	while (wait_for_some(sums, index) && below(16)) {
		see(++row->bytes[offset] + ++inside[index] + ++node->number + sums[index]);
		see_nodes(node);
		node->next = new_node(node->next);
		if (inner)
			USE(inner);
	}
	see(kelp_ending());
	return tell();
}

/* Its pointers are made-up addresses, since it also takes them for numbers. */
SEC("kelp/flow") int sleeps_with_addresses(void)
{
	struct row *row = bpf_map_lookup_elem(&rows, &(__u32){ below(ROOM) });
	void *inner = bpf_map_lookup_elem(&outer, &(__u32){ below(4) });
	__u64 sums[4] = { 0 };

	while (row && wait_for_some(sums, below(4))) {
		see((__u64)row * ++row->bytes[3] ^ (__u64)sums ^ (__u64)inner);
		if (inner)
			USE(inner);
	}
	return tell();
}

/* Some of its flows are stopped, before a sleep or after one. */
SEC("kelp/flow") int guarded(void)
{
	__u64 index = below(sizeof(struct row));

	do
		see(++((struct row *)bpf_map_lookup_elem(&rows, &(__u32){ below(ROOM) }))
			      ->bytes[index++]);
	while (kelp_next(tell()));
	return XDP_PASS;
}
