/* Programs that fill the heap, and keep one block in each kind of place. */
#include "full_heap.h"

#include "kelp_prog.h"

struct block {
	struct block *next;
	kelp_value any;
	char bytes[1000];
};

struct record {
	__u64 hits;
	struct block *block;
};

struct prefix {
	__u32 length, address;
};

#define RECORDS(name, kind, key_type, flags)       \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 1);            \
		__uint(map_flags, flags);          \
		__type(key, key_type);             \
		__type(value, struct record);      \
	} name SEC(".maps")

RECORDS(array, ARRAY, __u32, 0);
RECORDS(hash, HASH, __u32, 0);
RECORDS(lru, LRU_HASH, __u32, 0);
RECORDS(trie, LPM_TRIE, struct prefix, BPF_F_NO_PREALLOC);

__u32 action;
struct block *filler, *volatile global, *volatile parent;
struct kelp_array *elements;
volatile kelp_value counter, spare;

static const __u32 zero = 0, one = 1;
static const struct prefix prefix = { 8, 10 };

static __noinline int ask_for_room(void)
{
	return kelp_new(struct block) ? FULL_HAS_ROOM : FULL_NO_ROOM;
}

static __noinline int fill_the_rest(void)
{
	for (struct block *block; (block = kelp_new(struct block)); filler = block)
		block->next = filler;
	return FULL_NO_ROOM;
}

#define PUT(map, key, what) bpf_map_update_elem(&map, key, &(struct record){ 1, what }, BPF_ANY)

static __noinline int fill(void)
{
	struct block *block, *holder;
	kelp_value *element;

	global = kelp_new(struct block);
	parent = kelp_new(struct block);
	elements = kelp_new_array(1);
	PUT(array, &zero, kelp_new(struct block));
	PUT(hash, &zero, kelp_new(struct block));
	PUT(lru, &zero, kelp_new(struct block));
	PUT(trie, &prefix, kelp_new(struct block));
	block = kelp_new(struct block);
	element = elements ? kelp_array_at(elements, 0) : NULL;
	if (element)
		*element = kelp_ref(block);
	block = kelp_new(struct block);
	holder = parent;
	if (holder)
		holder->any = kelp_ref(block);
	return fill_the_rest();
}

static __always_inline void drop_by_store(struct block *holder, struct record *record)
{
	kelp_value *element = elements ? kelp_array_at(elements, 0) : NULL;

	if (action == FULL_CLEAR_GLOBAL)
		global = NULL;
	if (action == FULL_CLEAR_MEMBER)
		holder->any = NULL;
	if (action == FULL_CLEAR_ELEMENT && element)
		*element = NULL;
	if (action == FULL_CLEAR_VALUE)
		record->block = NULL;
	if (action == FULL_STORE_OTHER)
		global = holder;
	if (action == FULL_STORE_INT)
		holder->any = kelp_int(7);
}

static __always_inline void drop_by_helper(void)
{
	if (action == FULL_UPDATE_ARRAY)
		PUT(array, &zero, NULL);
	if (action == FULL_UPDATE_HASH)
		PUT(hash, &zero, NULL);
	if (action == FULL_DELETE_HASH)
		bpf_map_delete_elem(&hash, &zero);
	if (action == FULL_EVICT)
		PUT(lru, &one, NULL);
	if (action == FULL_UPDATE_TRIE)
		PUT(trie, &prefix, NULL);
	if (action == FULL_DELETE_TRIE)
		bpf_map_delete_elem(&trie, &prefix);
}

static __always_inline void drop_nothing(struct block *holder, struct record *record)
{
	if (action == FULL_STORE_SAME)
		parent = holder;
	if (action == FULL_STORE_OVER_NIL)
		spare = NULL;
	if (action == FULL_UPDATE_SAME)
		PUT(hash, &zero, record->block);
	if (action == FULL_COUNT)
		counter = kelp_add(counter, kelp_int(1));
	if (action == FULL_CHURN)
		spare = kelp_ref(kelp_new_bytes(0));
}

/* Asks while only a register holds a block. */
static __noinline int hold(void)
{
	struct block *block = global;
	int answer;

	if (!block)
		return FULL_BROKEN;
	global = NULL;
	answer = ask_for_room();
	return ((volatile char *)block->bytes)[0] ? FULL_BROKEN : answer;
}

SEC("xdp") int holder(struct xdp_md *ctx __attribute__((unused)))
{
	struct record *record = bpf_map_lookup_elem(&hash, &zero);
	struct block *holder = parent;

	if (action == FULL_FILL)
		return fill();
	if (action == FULL_HOLD)
		return hold();
	if (action == FULL_LET_GO)
		return hold() == FULL_NO_ROOM ? ask_for_room() : FULL_BROKEN;
	if (!record || !holder)
		return ask_for_room();
	if (action == FULL_HOLD_DELETED) {
		bpf_map_delete_elem(&hash, &zero);
		return ask_for_room() == FULL_NO_ROOM && *(struct block *volatile *)&record->block ?
			       FULL_NO_ROOM :
			       FULL_BROKEN;
	}
	drop_by_store(holder, record);
	drop_by_helper();
	drop_nothing(holder, record);
	return ask_for_room();
}

/* Each flow sleeps with a block of its own. */
SEC("kelp/flow") int sleeper(struct xdp_md *ctx)
{
	struct block *block = kelp_new(struct block);

	while (ctx && action != FULL_HOLD) {
		if (action == FULL_LET_GO)
			block = NULL;
		if (block)
			((volatile char *)block->bytes)[0]++;
		ctx = kelp_next(action == FULL_FILL ? fill_the_rest() : ask_for_room());
	}
	return FULL_NO_ROOM;
}
