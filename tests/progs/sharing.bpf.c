/* Carries out the order in each packet, on a map of each kind. */
#define KELP_OPAQUE
#include "kelp_prog.h"

#include "orders.h"

#define MAP(name, kind, entries, key_type, value_type, flags) \
	struct {                                              \
		__uint(type, kind);                           \
		__uint(max_entries, entries);                 \
		__uint(map_flags, flags);                     \
		__type(key, key_type);                        \
		__type(value, value_type);                    \
	} name SEC(".maps")

#define KEYLESS(name, kind, entries)          \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, entries); \
		__type(value, struct twins);  \
	} name SEC(".maps")

struct locked_account {
	__u64 debit;
	struct bpf_spin_lock lock;
	__u64 credit;
};

struct alarm {
	struct bpf_timer timer;
};

MAP(hash, BPF_MAP_TYPE_HASH, SMALL, __u32, struct twins, 0);
MAP(lru, BPF_MAP_TYPE_LRU_HASH, ROOMY, __u32, struct twins, 0);
MAP(trie, BPF_MAP_TYPE_LPM_TRIE, SMALL, struct prefix_key, struct twins, BPF_F_NO_PREALLOC);
MAP(per_cpu_hash, BPF_MAP_TYPE_PERCPU_HASH, SMALL, __u32, struct twins, 0);
MAP(per_cpu, BPF_MAP_TYPE_PERCPU_ARRAY, SMALL, __u32, struct twins, 0);
MAP(accounts, BPF_MAP_TYPE_ARRAY, 1, __u32, struct locked_account, 0);
MAP(alarms, BPF_MAP_TYPE_HASH, 4096, __u32, struct alarm, 0);
MAP(stages, BPF_MAP_TYPE_PROG_ARRAY, 2, __u32, __u32, 0);
MAP(words, KELP_MAP_TYPE_STRINGS, SMALL, struct kelp_string, __u32, 0);
KEYLESS(queue, BPF_MAP_TYPE_QUEUE, DEPTH);
KEYLESS(stack, BPF_MAP_TYPE_STACK, DEPTH);
KEYLESS(members, BPF_MAP_TYPE_BLOOM_FILTER, ROOMY);

struct table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SMALL);
	__type(key, __u32);
	__type(value, struct twins);
} first_table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct table);
} tables SEC(".maps") = { .values = { &first_table } };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} records SEC(".maps");

__u64 clock, word, fired;
__u64 wide[4];
__u32 narrow[4];
__u64 greeting = 7;

static __always_inline __s64 value_of(const volatile struct twins *found)
{
	__u64 first;

	if (!found)
		return -2; /* ENOENT */
	first = found->first;
	return first == found->second ? (__s64)first : TORN;
}

static __always_inline __s64 on_keyed(void *map, const void *key, const struct order *order)
{
	const struct twins value = { order->value, order->value };

	if (order->deed == DO_LOOKUP)
		return value_of(bpf_map_lookup_elem(map, key));
	if (order->deed == DO_UPDATE)
		return bpf_map_update_elem(map, key, &value, order->flags);
	return bpf_map_delete_elem(map, key);
}

static __always_inline __s64 on_keyless(void *map, const struct order *order)
{
	struct twins value = { order->value, order->value };
	long err;

	if (order->deed == DO_UPDATE)
		return bpf_map_push_elem(map, &value, order->flags);
	err = order->deed == DO_LOOKUP ? bpf_map_peek_elem(map, &value) :
					 bpf_map_pop_elem(map, &value);
	return err ?: value_of(&value);
}

static __always_inline __s64 on_element(const struct order *order)
{
	const struct prefix_key prefix = { order->length, __builtin_bswap32(order->key) };
	const __u32 key = order->key;

	switch (order->subject) {
	case ON_HASH:
		return on_keyed(&hash, &key, order);
	case ON_LRU:
		return on_keyed(&lru, &key, order);
	case ON_TRIE:
		return on_keyed(&trie, &prefix, order);
	case ON_PER_CPU_HASH:
		return on_keyed(&per_cpu_hash, &key, order);
	case ON_PER_CPU:
		return on_keyed(&per_cpu, &key, order);
	case ON_QUEUE:
		return on_keyless(&queue, order);
	default:
		return on_keyless(&stack, order);
	}
}

/* By their codes, since clang has most of them only from -mcpu=v3 on. */
#define RAW_ATOMIC(code, imm, place, operand, expected)                         \
	({                                                                      \
		register __u64 r0 asm("r0") = expected, r2 asm("r2") = operand; \
		register void *r1 asm("r1") = place;                            \
		asm volatile(".byte " #code ", 0x21, 0, 0\n.long " #imm         \
			     : "+r"(r0), "+r"(r2)                               \
			     : "r"(r1)                                          \
			     : "memory");                                       \
		imm == 0xf1 ? r0 : r2;                                          \
	})

/* Each CPU has a bit of its own, which it must find as it left it. */
#define USE_ALL_ATOMICS(code, words, bit)                                    \
	({                                                                   \
		__u64 faults = 0;                                            \
		RAW_ATOMIC(code, 0x00, &words[0], 1, 0);                     \
		RAW_ATOMIC(code, 0x01, &words[1], 2, 0);                     \
		faults |= RAW_ATOMIC(code, 0x41, &words[2], bit, 0) & bit;   \
		faults |= ~RAW_ATOMIC(code, 0x51, &words[2], ~bit, 0) & bit; \
		faults |= RAW_ATOMIC(code, 0xa1, &words[3], bit, 0) & bit;   \
		RAW_ATOMIC(code, 0xa0, &words[3], bit, 0);                   \
		faults;                                                      \
	})

static __always_inline __s64 use_all_atomics(void)
{
	const __u64 bit = 1ULL << bpf_get_smp_processor_id();

	return USE_ALL_ATOMICS(0xdb, wide, bit) | USE_ALL_ATOMICS(0xc3, narrow, bit);
}

static __always_inline __s64 transfer(__u32 rounds)
{
	struct locked_account *account = bpf_map_lookup_elem(&accounts, &(__u32){ 0 });
	volatile __u32 round = 0;
	__s64 imbalance;

	if (!account)
		return -1;
	bpf_spin_lock(&account->lock);
	imbalance = account->debit++ - account->credit;
	while (round < rounds)
		round++;
	account->credit++;
	bpf_spin_unlock(&account->lock);
	return imbalance;
}

static int ring(void *map __attribute__((unused)), const __u32 *key,
		struct alarm *alarm __attribute__((unused)))
{
	__sync_fetch_and_add(&fired, 1);
	bpf_ringbuf_output(&records, key, sizeof(*key), 0);
	return 0;
}

static __always_inline __s64 use_timer(const struct order *order)
{
	const __u32 key = order->key;
	struct alarm *alarm;

	bpf_map_update_elem(&alarms, &key, &(struct alarm){}, BPF_NOEXIST);
	alarm = bpf_map_lookup_elem(&alarms, &key);
	if (!alarm)
		return -2;
	if (order->deed == DO_CANCEL_TIMER)
		return bpf_timer_cancel(&alarm->timer);
	bpf_timer_init(&alarm->timer, &alarms, 0);
	bpf_timer_set_callback(&alarm->timer, ring);
	return bpf_timer_start(&alarm->timer, order->value, 0);
}

static __always_inline __s64 follow_inner(const struct order *order)
{
	void *table = bpf_map_lookup_elem(&tables, &(__u32){ order->value });

	return table ? value_of(bpf_map_lookup_elem(table, &(__u32){ order->key })) : -1;
}

static __always_inline __s64 search(__u64 text)
{
	struct kelp_search search = { 0 };
	const __u32 *found = kelp_strings_find(&words, &search, &text, sizeof(text));

	return found ? (__s64)*found : -2;
}

static __always_inline __s64 route(struct xdp_md *ctx, __u32 address)
{
	struct bpf_fib_lookup query = { .family = 2, .ifindex = 1, .ipv4_dst = address };

	bpf_fib_lookup(ctx, &query, sizeof(query), 0);
	return query.ifindex;
}

static __always_inline void churn(struct order order)
{
	for (;;) {
		const __u32 chance = bpf_get_prandom_u32();

		order.deed = chance & 256 ? DO_UPDATE : DO_DELETE;
		order.key = chance % 8;
		order.value = 1 + order.key;
		on_element(&order);
	}
}

static __always_inline __s64 carry_out(struct xdp_md *ctx, const struct order *order)
{
	struct twins value = { order->value, order->value };
	const __u32 key = order->key;

	switch (order->deed) {
	case DO_ADD:
		return RAW_ATOMIC(0xdb, 0x01, &word, value.first, 0);
	case DO_EXCHANGE:
		return RAW_ATOMIC(0xdb, 0xe1, &word, value.first, 0);
	case DO_COMPARE:
		return RAW_ATOMIC(0xdb, 0xf1, &word, value.first, key);
	case DO_ASK_CPU:
		return bpf_get_smp_processor_id();
	case DO_LOOK_AT_CPU:
		if (order->subject == ON_PER_CPU)
			return value_of(bpf_map_lookup_percpu_elem(&per_cpu, &key, value.first));
		return value_of(bpf_map_lookup_percpu_elem(&per_cpu_hash, &key, value.first));
	case DO_ALL_ATOMICS:
		return use_all_atomics();
	case DO_TRANSFER:
		return transfer(key);
	case DO_START_TIMER:
	case DO_CANCEL_TIMER:
		return use_timer(order);
	case DO_FOLLOW_INNER:
		return follow_inner(order);
	case DO_TAIL_CALL:
		return bpf_tail_call(ctx, &stages, key), -2;
	case DO_TEST_MEMBER:
		return bpf_map_peek_elem(&members, &value);
	case DO_SEARCH:
		return search(value.first);
	case DO_ROUTE:
		return route(ctx, key);
	case DO_SEND:
		return bpf_ringbuf_output(&records, (void *)&key, sizeof(key), 0);
	case DO_CHURN:
		return churn(*order), 0;
	case DO_DRAW:
		return bpf_get_prandom_u32();
	default:
		return on_element(order);
	}
}

static __always_inline struct order *order_in(struct xdp_md *ctx)
{
	struct order *order = (void *)(long)*(volatile __u32 *)&ctx->data;

	return order + 1 <= (struct order *)(long)*(volatile __u32 *)&ctx->data_end ? order : 0;
}

SEC("xdp") int obey(struct xdp_md *ctx)
{
	struct order *given = order_in(ctx), order;

	if (!given)
		return XDP_DROP;
	order = *given;
	if (order.is_timed)
		order.called = RAW_ATOMIC(0xdb, 0x01, &clock, 1, 0);
	order.result = carry_out(ctx, &order);
	if (order.is_timed)
		order.returned = RAW_ATOMIC(0xdb, 0x01, &clock, 1, 0);
	given = order_in(ctx);
	if (given)
		*given = order;
	return XDP_PASS;
}

SEC("xdp") int greet(struct xdp_md *ctx)
{
	struct order *order = order_in(ctx);

	if (order)
		order->result = greeting;
	return XDP_PASS;
}

/* It comes after the first in a chain, and has no callback for the timers. */
SEC("tc") int follow(struct __sk_buff *skb __attribute__((unused)))
{
	return value_of(bpf_map_lookup_elem(&hash, &(__u32){ 1 }));
}
