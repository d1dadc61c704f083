/* A flow program with every kind of state that only a handover can carry. */
#define KELP_OPAQUE
#include "kelp_prog.h"

struct note {
	struct note *next;
	__u64 number;
};

struct entry {
	struct note *notes;
	__u64 count;
};

struct alarm {
	struct bpf_timer timer;
};

#define MAP(name, kind, entries, value_type)       \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")

MAP(entries, HASH, 8, struct entry);
MAP(lengths, ARRAY, 8, __u64);
MAP(alarms, ARRAY, 1, struct alarm);

const volatile __u32 step = 1, slots = 8, looks_back = 0;
struct note *latest;
__u64 digest, bonus, rings;

static struct note *push(struct note *list, __u64 number)
{
	struct note *note = kelp_new(struct note);

	if (!note)
		return list;
	*note = (struct note){ list, number };
	return note;
}

static __u64 sum(const struct note *list)
{
	__u64 total = 0;

	for (; list; list = list->next)
		total = total * 3 + list->number;
	return total;
}

static int ring(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		struct alarm *alarm)
{
	rings++;
	bpf_timer_start(&alarm->timer, 7000000, 0);
	return 0;
}

static __attribute__((noinline)) void record(__u32 key, struct note *own)
{
	const struct entry blank = {};
	struct entry *entry;

	bpf_map_update_elem(&entries, &key, &blank, BPF_NOEXIST);
	entry = bpf_map_lookup_elem(&entries, &key);
	if (entry) {
		digest += sum(entry->notes) + ++entry->count;
		entry->notes = own;
	}
	latest = push(latest, digest % 100);
	digest += sum(latest) + rings + bonus;
}

/* Across a sleep it keeps a list, a pointer into an array, and a key below slots. */
SEC("kelp/flow") int follow(struct xdp_md *ctx)
{
	const __u32 zero = 0, key = kelp_wire_length() & (slots - 1);
	const __u64 first_time = bpf_ktime_get_ns();
	struct alarm *alarm = bpf_map_lookup_elem(&alarms, &zero);
	__u64 *length = bpf_map_lookup_elem(&lengths, &zero);
	struct note *own = NULL;

	if (!alarm || !length)
		return XDP_ABORTED;
	if (!bpf_timer_init(&alarm->timer, &alarms, 0)) {
		bpf_timer_set_callback(&alarm->timer, ring);
		bpf_timer_start(&alarm->timer, 7000000, 0);
	}
	do {
		own = push(own, *length += kelp_wire_length());
		record(key, own);
		digest += step;
		if (looks_back)
			digest += first_time;
		ctx = kelp_next(digest % 2 ? XDP_PASS : XDP_DROP);
	} while (ctx);
	digest += sum(own);
	return XDP_PASS;
}
