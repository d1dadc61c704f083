#include "fuzz/targets/calls.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz/finding.h"

#define ADD_FROM(map, key)                                                                     \
	"r1 = " map " ll; r2 = r10; r2 += " key "; call map_lookup_elem; if r0 == 0 goto +4\n" \
	"r0 = *(u8 *)(r0 + 0); r1 = *(u8 *)(r7 + 3); r1 += r0; *(u8 *)(r7 + 3) = r1\n"

/* The first byte of a packet is a key, and the second says what to do. */
static const char program[] =
	".map hash, hash, key=4, value=8, entries=6\n"
	".map recent, lru_hash, key=4, value=8, entries=4\n"
	".map array, array, key=4, value=8, entries=4\n"
	".map trie, lpm_trie, key=8, value=8, entries=8, flags=1\n"
	".map fifo, queue, value=8, entries=3\n"
	".map outer, hash_of_maps, key=4, value=4, entries=3, inner=hash\n"
	".map inner, array, key=4, value=8, entries=2\n"
	".map holder, array_of_maps, key=4, value=4, entries=16, inner=inner\n"
	".map late, array, key=4, value=8, entries=1\n"
	".map programs, prog_array, key=4, value=4, entries=2\n"
	".map ports, devmap, key=4, value=4, entries=4\n"
	".map ring, ringbuf, entries=4096\n"
	".data\ntotal: .quad 0\n"
	".bss\nbias: .zero 8\n"
	".rodata\nlimit: .long 2\n"
	".section xdp\n.globl entry\nentry:\n"
	"r6 = r1; r0 = 1\n"
	"r7 = *(u32 *)(r6 + 0); r2 = *(u32 *)(r6 + 4); r3 = r7; r3 += 10\n"
	"if r3 > r2 goto out\n"
	"r1 = *(u8 *)(r7 + 0); r1 &= 7; *(u32 *)(r10 - 4) = r1\n"
	"r8 = *(u8 *)(r7 + 1); r9 = r10; r9 += -4\n"
	"r2 = total ll; lock *(u64 *)(r2 + 0) += r8\n"
	/* It only reads these, so they may become constants unless something else writes them. */
	"*(u64 *)(r10 - 16) = 0; *(u64 *)(r10 - 24) = 32\n"
	"r1 = bias ll; r1 = *(u8 *)(r1 + 0); *(u8 *)(r7 + 3) = r1\n" ADD_FROM("array", "-16")
		ADD_FROM("array", "-4") ADD_FROM("trie", "-24") ADD_FROM("inner", "-16") ADD_FROM(
			"late",
			"-16") "r1 = holder ll; r2 = r9; call map_lookup_elem; if r0 == 0 goto choose\n"
			       "r1 = r0; r2 = r10; r2 += -16; r3 = r7; r4 = 0; call map_update_elem\n"
			       "choose: r1 = hash ll; if r8 & 1 goto update; r1 = recent ll\n"
			       "update: r2 = r9; r3 = r7; r3 += 2; r4 = 0; call map_update_elem\n"
			       "*(u8 *)(r7 + 2) = r0\n"
			       "r1 = r7; r2 = r8; r2 &= 7; r3 = r7; r3 += 5; r4 = r8; r4 >>= 6; r5 = r8\n"
			       "call_extern 32768; *(u8 *)(r7 + 9) = r0\n" /* the host's first
									      helper */
			       "r1 = outer ll; r2 = r9; call map_lookup_elem; if r0 == 0 goto send\n"
			       "r1 = r0; r2 = r9; call map_delete_elem\n"
			       "send: r1 = ring ll; r2 = r7; r3 = 10; r4 = r8; r4 &= 4; call ringbuf_output\n"
			       "r1 = r6; r2 = r8; r2 >>= 4; r2 += -8; call xdp_adjust_head\n"
			       "r1 = r6; r2 = *(u32 *)(r10 - 4); r2 += -3; call xdp_adjust_tail\n"
			       "r1 = r6; r2 = -4; call xdp_adjust_meta\n"
			       "r2 = *(u32 *)(r6 + 8); r1 = *(u32 *)(r6 + 0); r3 = r2; r3 += 4\n"
			       "if r3 > r1 goto +1; *(u32 *)(r2 + 0) = r8\n"
			       "r1 = r6; r2 = programs ll; r3 = r8; r3 &= 3; call tail_call\n"
			       "r1 = ports ll; r2 = *(u32 *)(r10 - 4); r3 = 2; call redirect_map\n"
			       "out: exit\n"
			       ".globl other\nother:\n"
			       "r1 = late ll; r2 = r10; r2 += -8; *(u64 *)(r2 + 0) = 0; call map_lookup_elem\n"
			       "if r0 == 0 goto +2; r1 = 1; lock *(u64 *)(r0 + 0) += r1\n"
			       "r1 = limit ll; r0 = *(u32 *)(r1 + 0); exit\n";

static u64 blend(UNUSED void *context, const union kelp_arg *args)
{
	u64 digest = args[4].number;

	for (size_t i = 0; i < args[1].number; i++)
		digest = digest * 31 + ((const u8 *)args[0].in)[i];
	for (size_t i = 0; i < args[3].number; i++)
		((u8 *)args[2].out)[i] += digest + i;
	return digest;
}

const struct kelp_helper subject_helper = { "blend",
					    blend,
					    NULL,
					    { KELP_ARG_IN, KELP_ARG_SIZE, KELP_ARG_OUT,
					      KELP_ARG_SIZE, KELP_ARG_NUMBER } };

struct kelp *open_subject(struct kelp_options options)
{
	const struct kelp_source source = { .name = "subject.s",
					    .bytes = program,
					    .size = sizeof(program) - 1 };
	struct kelp_error error;
	struct kelp *kelp;

	options.program = "entry";
	options.flags |= KELP_CONTEXTS;
	options.helpers = &subject_helper;
	options.helper_count = 1;
	kelp = kelp_open(&source, &options, &error);
	require(kelp, "the subject does not open: %s", error.message);
	return kelp;
}

/* The table is a small one, since the worker has more memory for maps than the fuzzers have. */
static const struct name {
	const char *text;
	u32 key_size, value_size;
} names[] = {
	{ "hash", 4, 8 },  { "recent", 4, 8 },		{ "array", 4, 8 }, { "trie", 8, 8 },
	{ "fifo", 0, 8 },  { "programs", 4, 4 },	{ "outer", 4, 4 }, { "ports", 4, 4 },
	{ "ring", 0, 0 },  { "total", 0, 8 },		{ "limit", 0, 4 }, { "made", 4, 8 },
	{ "other", 4, 8 }, { "kelp.interfaces", 4, 4 }, { "", 4, 8 },	   { NULL, 4, 8 },
	{ "bias", 0, 8 },  { "holder", 4, 4 },
};

struct call {
	struct kelp *kelp;
	struct choices *choices;
	const char *name;
	struct kelp_elements elements; /* at least one */
	u32 digest;
};

/* A loop of its own, because sanitizers do not see what a library reads. */
static void note(struct call *call, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		call->digest = call->digest * 0x01000193 + ((const u8 *)bytes)[i];
}

/* Made of small words, since keys and indexes mean nothing otherwise. */
static void *any_bytes(struct choices *choices, size_t size)
{
	u8 *bytes = malloc(size);

	require(bytes, "out of memory");
	for (size_t i = 0; i < size; i++)
		bytes[i] = i % 4 ? 0 : choose_byte(choices) >> (i % 8 ? 0 : 4);
	return bytes;
}

static int call_info(struct call *call)
{
	struct kelp_map_info info = { 0 };
	const int err = kelp_map_get_info(call->kelp, call->name, &info);

	note(call, &info, sizeof(info));
	return err;
}

static int call_lookup(struct call *call)
{
	const struct kelp_elements *e = &call->elements;

	return kelp_map_lookup(call->kelp, call->name, e->keys, e->key_size, e->values,
			       e->value_size);
}

static int call_update(struct call *call)
{
	const struct kelp_elements *e = &call->elements;

	return kelp_map_update(call->kelp, call->name, e->keys, e->key_size, e->values,
			       e->value_size);
}

static int call_delete(struct call *call)
{
	return kelp_map_delete(call->kelp, call->name, call->elements.keys,
			       call->elements.key_size);
}

static int call_write(struct call *call)
{
	return kelp_map_write(call->kelp, call->name, &call->elements,
			      choose_below(call->choices, 4));
}

static int call_read(struct call *call)
{
	u64 cursor = choose_rarely(call->choices, 4) ? choose_number(call->choices) : 0;
	const int err = kelp_map_read(call->kelp, call->name, &cursor, &call->elements);

	note(call, &cursor, sizeof(cursor));
	return err;
}

static int call_batch(struct call *call)
{
	u8 *found = choose_rarely(call->choices, 4) ?
			    NULL :
			    any_bytes(call->choices, call->elements.count);
	const int err =
		(choose_rarely(call->choices, 2) ? kelp_map_delete_batch : kelp_map_lookup_batch)(
			call->kelp, call->name, &call->elements, found);

	note(call, found, found ? call->elements.count : 0);
	free(found);
	return err;
}

static int call_count(struct call *call)
{
	u64 count;
	const int err = kelp_map_count(call->kelp, call->name, &count);

	note(call, &count, sizeof(count));
	return err;
}

static int call_item(struct call *call)
{
	struct kelp_item item = { 0 };
	const u32 number = choose_below(call->choices, 12);
	const int err = (choose_rarely(call->choices, 4) ? kelp_global_at :
							   kelp_map_at)(call->kelp, number, &item);

	require(memchr(item.name, 0, sizeof(item.name)), "an item's name has no end");
	note(call, &item, sizeof(item));
	return err;
}

static int call_traffic(struct call *call)
{
	struct kelp_traffic traffic = { 0 };
	const int err = kelp_get_traffic(call->kelp, &traffic);

	note(call, &traffic, sizeof(traffic));
	return err;
}

static int call_create(struct call *call)
{
	return kelp_map_create(call->kelp, call->name, choose_from(call->choices, names).text);
}

static int call_program_index(struct call *call)
{
	return kelp_program_index(call->kelp, call->name);
}

static int call_global_get(struct call *call)
{
	return kelp_global_get(call->kelp, call->name, call->elements.values,
			       call->elements.value_size);
}

static int call_global_set(struct call *call)
{
	return kelp_global_set(call->kelp, call->name, call->elements.values,
			       call->elements.value_size);
}

static int call_counters(struct call *call)
{
	struct kelp_counters counters = { 0 };
	const int err = kelp_get_counters(call->kelp, &counters);

	note(call, &counters, sizeof(counters));
	return err;
}

static int call_guard(struct call *call)
{
	struct kelp_guard guard = { 0 };
	const int err = kelp_get_guard(call->kelp, choose_below(call->choices, 3), &guard);

	note(call, &guard, sizeof(guard));
	return err;
}

static int call_coverage(struct call *call)
{
	const struct kelp_place *places;
	const struct kelp_count *counts;
	size_t place_count, taken = 0;
	int err = kelp_get_places(call->kelp, &places, &place_count);

	if (!err && !choose_rarely(call->choices, 2))
		err = kelp_take_counts(call->kelp, &counts, &taken);
	for (size_t i = 0; i < taken; i++) {
		const char *text;

		require(counts[i].place < place_count, "coverage: a count is of no place");
		text = places[counts[i].place].text;
		note(call, text, strlen(text));
		note(call, &counts[i], sizeof(counts[i]));
	}
	return err;
}

static int call_next_event(struct call *call)
{
	struct kelp_event event;
	int result;

	while ((result = kelp_next_event(call->kelp, &event)) == 1) {
		note(call, event.data, event.size);
		event.data = NULL;
		note(call, &event, sizeof(event));
		if (choose_rarely(call->choices, 4))
			break;
	}
	return result;
}

enum { MOST_PACKETS = 70, PACKET_SPACE = 96, LEAST_HANDLED = 10, META_BYTES = 4 };

static struct kelp_packet any_packet(struct choices *choices, u8 *shared)
{
	struct kelp_packet packet = { .time_ns = choose_byte(choices) };
	u32 space;
	u8 *start;

	packet.len = choose_below(choices, PACKET_SPACE - 32);
	packet.headroom = choose_below(choices, 16);
	packet.tailroom = choose_below(choices, 16);
	space = packet.headroom + packet.len + packet.tailroom;
	start = shared ? shared : malloc(space);
	require(start, "out of memory");
	choose_fill(choices, start, space);
	packet.data = start + packet.headroom;
	return packet;
}

static int run_traced(struct call *call, struct kelp_packet *packet)
{
	struct kelp_buffer trace = { 0 };
	u64 result = 0;
	const int err = kelp_run_one(call->kelp, packet, &result,
				     choose_rarely(call->choices, 2) ? &trace : NULL);

	note(call, &result, sizeof(result));
	note(call, trace.data, trace.size);
	free(trace.data);
	return err;
}

static void note_packet(struct call *call, struct kelp_packet packet, const struct kelp_packet *was)
{
	require(packet.data - packet.headroom == was->data - was->headroom &&
			packet.data + packet.len + packet.tailroom ==
				was->data + was->len + was->tailroom,
		"rooms: a packet has left its room");
	note(call, packet.data, packet.len);
	if (!packet.status && was->len >= LEAST_HANDLED && packet.headroom >= META_BYTES)
		note(call, packet.data - META_BYTES, META_BYTES);
	if (packet.context) {
		require(packet.context->meta_len <= packet.headroom,
			"rooms: metadata has left its room");
		note(call, packet.context, sizeof(*packet.context));
		note(call, packet.data - packet.context->meta_len, packet.context->meta_len);
	}
	packet.data = NULL;
	packet.context = NULL;
	note(call, &packet, sizeof(packet));
}

/* Some packets may lie in the handle's own memory, and some elsewhere. */
static int call_run(struct call *call)
{
	const u32 count =
		choose_below(call->choices, choose_rarely(call->choices, 4) ? MOST_PACKETS : 4);
	const bool shares = choose_rarely(call->choices, 4);
	u8 *shared = shares ? kelp_alloc(call->kelp, MOST_PACKETS * PACKET_SPACE) : NULL;
	struct kelp_packet packets[MOST_PACKETS], before[MOST_PACKETS];
	struct kelp_context contexts[MOST_PACKETS] = { 0 };
	u32 verdicts[MOST_PACKETS] = { 0 };
	int err;

	for (u32 i = 0; i < count; i++)
		packets[i] = before[i] = any_packet(
			call->choices, shared && i % 5 ? shared + i * PACKET_SPACE : NULL);
	for (u32 i = 1; i < count; i += 2) {
		contexts[i].meta_len = MIN(packets[i].time_ns, packets[i].headroom) & ~3U;
		packets[i].context = &contexts[i];
	}
	if (choose_rarely(call->choices, 8))
		kelp_pause(call->kelp, KELP_PAUSE_SOON);
	err = count == 1 ? run_traced(call, packets) :
			   kelp_run(call->kelp, packets, count, verdicts);
	note(call, verdicts, sizeof(verdicts));
	for (u32 i = 0; i < count; i++) {
		note_packet(call, packets[i], &before[i]);
		if (!shared || !(i % 5))
			free(before[i].data - before[i].headroom);
	}
	kelp_free(call->kelp, shared);
	return err;
}

/* The heir's map "recent" may be too small. What the heir then holds is read back. */
static int call_take_over(struct call *call)
{
	const struct kelp_setting size = { "recent", NULL, 1 + choose_below(call->choices, 8) };
	struct kelp *old = call->kelp, *next = open_subject((struct kelp_options){
					       .flags = KELP_IN_PROCESS | KELP_INTERPRET,
					       .settings = &size,
					       .setting_count = 1 });
	struct kelp_buffer losses = { 0 };
	const int err = kelp_take_over(next, old, choose_rarely(call->choices, 2) ? &losses : NULL);

	require(!err || *kelp_last_error(next)->message, "take_over fails silently");
	note(call, &err, sizeof(err));
	note(call, losses.data, losses.size);
	free(losses.data);
	call->kelp = next;
	call_read(call);
	call->kelp = old;
	kelp_close(next);
	return 0;
}

/* The state is that of a new handle with one change. */
static int call_restore(struct call *call)
{
	struct kelp *kelp = call->kelp, *other = open_subject((struct kelp_options){
						.flags = KELP_IN_PROCESS | KELP_INTERPRET });
	struct kelp_buffer state;
	int err;

	call->kelp = other;
	call_update(call);
	require(!kelp_save_bytes(&other, 1, &state), "the subject cannot be saved");
	err = kelp_restore_bytes(&kelp, 1, state.data, state.size);
	free(state.data);
	kelp_close(other);
	return err;
}

/* No series is so long that code takes over unasked. Its tier is not among a handle's results. */
static int call_tune(struct call *call)
{
	return kelp_tune(call->kelp, choose_below(call->choices, 9), &(struct kelp_tier){ 0 });
}

#define CALL(name) { #name, call_##name }

static const struct call_kind {
	const char *name;
	int (*make)(struct call *call);
} kinds[] = {
	CALL(run),	     CALL(run),	       CALL(lookup),	 CALL(update),	   CALL(update),
	CALL(delete),	     CALL(write),      CALL(read),	 CALL(info),	   CALL(create),
	CALL(program_index), CALL(global_get), CALL(global_set), CALL(next_event), CALL(counters),
	CALL(take_over),     CALL(guard),      CALL(batch),	 CALL(count),	   CALL(item),
	CALL(traffic),	     CALL(restore),    CALL(tune),	 CALL(tune),	   CALL(run),
	CALL(coverage),
};

struct call_result make_call(struct kelp *kelp, struct choices choices)
{
	const struct call_kind *kind = &choose_from(&choices, kinds);
	const struct name *name = &choose_from(&choices, names);
	const u8 wrong = choose_byte(&choices);
	const size_t count = 1 + choose_below(&choices, 8);
	struct call call = { kelp, &choices, name->text, { .count = count }, 0 };
	struct kelp_elements *elements = &call.elements;
	int status;

	elements->key_size = wrong >= 0xf0 ? wrong % 16 : name->key_size;
	elements->value_size = wrong / 16 == 0xe ? wrong % 16 : name->value_size;
	elements->values = any_bytes(&choices, count * elements->value_size);
	elements->keys = any_bytes(&choices, count * elements->key_size);
	status = kind->make(&call);
	require(elements->count <= count, "%s has more elements than it was given", kind->name);
	note(&call, elements->keys, elements->count * elements->key_size);
	note(&call, elements->values, elements->count * elements->value_size);
	free(elements->keys);
	free(elements->values);
	require(status >= 0 || *kelp_last_error(kelp)->message, "%s fails silently", kind->name);
	return (struct call_result){ kind->name, status, call.digest };
}
