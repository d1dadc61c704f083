/* Timers, driven by one command in each packet. Each firing is sent as an event. */
#define KELP_OPAQUE
#include "kelp_prog.h"

#include "timers.h"

struct value {
	__u64 period, repeats;
	struct bpf_timer timer;
};

#define TIMER_MAP(kind)                           \
	{                                         \
		__uint(type, kind);               \
		__uint(max_entries, TIMER_SLOTS); \
		__type(key, __u32);               \
		__type(value, struct value);      \
	}

struct TIMER_MAP(BPF_MAP_TYPE_ARRAY) array SEC(".maps");
struct TIMER_MAP(BPF_MAP_TYPE_HASH) hash SEC(".maps");
struct TIMER_MAP(BPF_MAP_TYPE_LRU_HASH) recent SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} firings SEC(".maps");

__u64 rounds;

static __always_inline void tell(__u32 key, long result)
{
	struct firing_record record = { bpf_ktime_get_ns(), key, result };

	bpf_ringbuf_output(&firings, &record, sizeof(record), 0);
}

static int repeat(void *map __attribute__((unused)), const __u32 *key, struct value *value)
{
	tell(*key, bpf_timer_cancel(&value->timer));
	if (value->repeats) {
		value->repeats--;
		bpf_timer_start(&value->timer, value->period, 0);
	}
	return 0;
}

static int delete(void *map, const __u32 *key, struct value *value)
{
	const __u32 own = *key;

	bpf_timer_start(&value->timer, 1, 0);
	tell(own, bpf_map_delete_elem(map, key));
	return 0;
}

static int hand_on(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		   struct value *value)
{
	bpf_timer_set_callback(&value->timer, repeat);
	bpf_timer_start(&value->timer, value->period, 0);
	return 0;
}

static int count_round(__u64 index __attribute__((unused)), void *data __attribute__((unused)))
{
	return !++rounds;
}

static int spin(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		struct value *value __attribute__((unused)))
{
	bpf_loop(1 << 23, count_round, NULL, 0);
	return 0;
}

static __always_inline long set_callback(struct value *value, __u64 which)
{
	if (which == CALLBACK_SPIN)
		return bpf_timer_set_callback(&value->timer, spin);
	if (which == CALLBACK_HAND_ON)
		return bpf_timer_set_callback(&value->timer, hand_on);
	return bpf_timer_set_callback(&value->timer, which == CALLBACK_DELETE ? delete : repeat);
}

static __always_inline long obey(void *map, const struct timer_command *command)
{
	const struct value fresh = { command->number, command->flags };
	struct value *value;

	if (command->verb == TIMER_PUT)
		return bpf_map_update_elem(map, &command->key, &fresh, BPF_ANY);
	if (command->verb == TIMER_DELETE)
		return bpf_map_delete_elem(map, &command->key);
	value = bpf_map_lookup_elem(map, &command->key);
	if (!value)
		return TIMER_MISSING;
	switch (command->verb) {
	case TIMER_INIT:
		return bpf_timer_init(&value->timer, map, command->number);
	case TIMER_SET:
		return set_callback(value, command->number);
	case TIMER_START:
		return bpf_timer_start(&value->timer, command->number, command->flags);
	default:
		return bpf_timer_cancel(&value->timer);
	}
}

static __always_inline int drive(struct xdp_md *ctx)
{
	struct timer_command command;

	if (bpf_xdp_load_bytes(ctx, 0, &command, sizeof(command)) || command.verb == TIMER_IDLE)
		return 0;
	if (command.map == IN_ARRAY)
		return obey(&array, &command);
	if (command.map == IN_HASH)
		return obey(&hash, &command);
	return obey(&recent, &command);
}

SEC("xdp") int plain(struct xdp_md *ctx)
{
	return drive(ctx);
}

SEC("kelp/flow") int sleeper(struct xdp_md *ctx)
{
	while (ctx)
		ctx = kelp_next(drive(ctx));
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} programs SEC(".maps") = { .values = { plain } };

SEC("xdp") int by_tail_call(struct xdp_md *ctx)
{
	return bpf_tail_call(ctx, &programs, 0);
}

extern void pause_handle(void) __attribute__((section(".ksyms")));

static int tick(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		struct value *value)
{
	bpf_timer_start(&value->timer, 10, 0);
	pause_handle();
	return 0;
}

SEC("xdp") int pausing(struct xdp_md *ctx __attribute__((unused)))
{
	const __u32 key = 0;
	struct value *value = bpf_map_lookup_elem(&array, &key);

	if (value && !bpf_timer_init(&value->timer, &array, 0)) {
		bpf_timer_set_callback(&value->timer, tick);
		bpf_timer_start(&value->timer, 10, 0);
	}
	return 7;
}
