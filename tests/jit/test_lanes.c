/* How far lanes go through a program with state, and what they leave for later. */
#include "jit/jit.h"
#include "tests/support/test.h"
#include "verifier/verifier.h"

enum { PACKETS = 100, PACKET_BYTES = 32, SAMPLE = 1024, MOST_MAPS = 4, NO_PROFILE = -1 };

struct fixture {
	struct object object;
	struct facts facts;
	struct instance *instance;
	struct jit_code code;
	struct known_map known[MOST_MAPS];
	bool relies_on[MOST_MAPS];
	char *ir;
	u8 bytes[PACKETS][PACKET_BYTES];
	struct kelp_packet packets[PACKETS];
	u32 verdicts[PACKETS];
};

/* r6 is the packet, and its first word is the key. */
#define PROGRAM(maps, body)                                                       \
	maps "r9 = r1\n r6 = *(u32 *)(r1 + 0)\n r2 = *(u32 *)(r1 + 4)\n r7 = 2\n" \
	     "r1 = r6\n r1 += 32\n if r1 > r2 goto out\n r1 = *(u32 *)(r6 + 0)\n" \
	     "*(u32 *)(r10 - 4) = r1\n" body "out: r0 = r7\n exit\n"
#define TABLE(entries) ".map table, hash, key=4, value=16, entries=" entries "\n"
#define KEY_IN(map) "r1 = " map " ll\n r2 = r10\n r2 -= 4\n"
#define FIND(map, otherwise) KEY_IN(map) "call map_lookup_elem\n if r0 == 0 goto " otherwise "\n"
#define COUNT(step) "r1 = *(u64 *)(r0 + 0)\n r1 += " step "\n *(u64 *)(r0 + 0) = r1\n"
#define FRESH_VALUE "*(u64 *)(r10 - 24) = 1\n *(u64 *)(r10 - 16) = 0\n r3 = r10\n r3 -= 24\n"
#define INSERT KEY_IN("table") FRESH_VALUE "r4 = 0\n call map_update_elem\n"
#define COUNT_OR_INSERT FIND("table", "insert") COUNT("1") "goto out\n insert: " INSERT

static struct fixture *assemble(const char *source)
{
	struct fixture *f = calloc(1, sizeof(*f));
	struct kelp_error error;

	assert_non_null(f);
	if (object_load(&f->object, FORMAT_ASSEMBLY, "test.s", source, strlen(source), &error))
		fail_msg("%s", error.message);
	return f;
}

static struct fixture *instantiate(struct fixture *f)
{
	const struct program *program;
	struct kelp_error error;

	if (object_link(&f->object, 0, KELP_TYPE_XDP, &program, &error) ||
	    verify(program, &(struct verify_options){ 0 }, &f->facts, &error) ||
	    instance_create(&f->object, &(struct instance_options){ .type = KELP_TYPE_XDP },
			    &f->instance, &error))
		fail_msg("%s", error.message);
	return f;
}

static struct fixture *load(const char *source)
{
	return instantiate(assemble(source));
}

/* The profile has everything run for every packet, except for calls of the helper @unseen. */
static struct fixture *compile(struct fixture *f, enum kelp_target target, s32 unseen)
{
	const struct program *program = f->facts.program;
	struct insn_profile *profile = calloc(program->insns.count, sizeof(*profile));
	struct jit_options options = { JIT_FORCE_LANES, target,
				       .feedback = { unseen == NO_PROFILE ? NULL : profile,
						     f->known },
				       .relies_on = f->relies_on };
	struct kelp_error error;
	size_t size;

	assert_non_null(profile);
	for (u32 pc = 0; pc < program->insns.count; pc++)
		if (program->insns.at[pc].code != (CLASS_JMP | JMP_CALL) ||
		    program->insns.at[pc].imm != unseen)
			profile[pc].runs = SAMPLE;
	options.ir = open_memstream(&f->ir, &size);
	if (jit_compile(&f->facts, f->instance, &options, &f->code, &error) ||
	    (target == KELP_TARGET_HOST && jit_seal(&f->code, &error)))
		fail_msg("%s", error.message);
	fclose(options.ir);
	free(profile);
	return f;
}

static void release(struct fixture *f)
{
	jit_release(&f->code);
	instance_destroy(f->instance);
	facts_release(&f->facts);
	object_release(&f->object);
	free(f->ir);
	free(f);
}

/* How often @text stands in the part of the IR with that @title, which is -1 if there is none. */
static int times_in(const struct fixture *f, const char *title, const char *text)
{
	const char *at = strstr(f->ir, title),
		   *end = at ? strstr(at + strlen(title), ":\nb0:") : NULL;
	int count = 0;

	if (!at)
		return -1;
	while ((at = strstr(at + 1, text)) && (!end || at < end))
		count++;
	return count;
}

/* For ARM64, where lanes do not depend on the processor. */
static int in_front(const char *source, s32 unseen, const char *text)
{
	struct fixture *f = compile(load(source), KELP_TARGET_ARM64, unseen);
	const int count = times_in(f, "front:\n", text);

	release(f);
	return count;
}

static void a_lookup_and_its_count_stay_in_lanes(void **state UNUSED)
{
	const char *source = PROGRAM(TABLE("8"), FIND("table", "out") COUNT("1"));

	assert_int_equal(in_front(source, 0, "lookup"), 1);
	assert_int_equal(in_front(source, 0, "count"), 1);
	assert_int_equal(in_front(source, 0, "leave"), 0);
}

#define FLAG_BESIDE_COUNT(step) \
	PROGRAM(TABLE("8"),     \
		FIND("table", "out") "r2 = *(u64 *)(r0 + 0)\n if r2 & 4 goto out\n" COUNT(step))

static void a_count_waits_unless_its_bits_are_read(void **state UNUSED)
{
	assert_int_equal(in_front(FLAG_BESIDE_COUNT("8"), 0, "count"), 1);
	assert_int_equal(in_front(FLAG_BESIDE_COUNT("4"), 0, "count"), 0);
}

static void usual_inserts_keep_a_lookup_out_of_lanes(void **state UNUSED)
{
	assert_int_equal(in_front(PROGRAM(TABLE("8"), COUNT_OR_INSERT), 0, "lookup"), 0);
	assert_int_equal(in_front(PROGRAM(TABLE("8"), COUNT_OR_INSERT), 0, "fetch"), 0);
	assert_int_equal(in_front(PROGRAM(TABLE("1000000"), COUNT_OR_INSERT), 0, "fetch"), 1);
	assert_int_equal(
		in_front(PROGRAM(TABLE("8"), COUNT_OR_INSERT), BPF_FUNC_map_update_elem, "lookup"),
		1);
}

#define OUTER ".map outer, array_of_maps, key=4, value=4, entries=2, inner=table\n"
#define FIND_INNER "r1 = r0\n r2 = r10\n r2 -= 4\n call map_lookup_elem\n if r0 == 0 goto out\n"

static void an_inner_map_is_fetched_from(void **state UNUSED)
{
	const char *source = PROGRAM(TABLE("8") OUTER, FIND("outer", "out") FIND_INNER "r7 = 1\n");

	assert_int_equal(in_front(source, 0, "fetch"), 1);
}

#define SUM(words)                                                               \
	"r3 = 0\n again: r1 = r6\n r1 += r3\n r1 = *(u8 *)(r1 + 0)\n r7 += r1\n" \
	"r3 += 1\n if r3 < " words " goto again\n"
#define SUM_OF(words) PROGRAM("", SUM(words))

static void a_short_loop_runs_whole_and_a_long_one_begins(void **state UNUSED)
{
	assert_int_equal(in_front(SUM_OF("10"), NO_PROFILE, "load.8"), 10);
	assert_int_equal(in_front(SUM_OF("10"), NO_PROFILE, "leave"), 0);
	assert_int_equal(in_front(SUM_OF("32"), NO_PROFILE, "load.8"), 1);
}

static int rounds_peeled_before(u32 joins)
{
	char *tail, *source;
	size_t size;
	FILE *out = open_memstream(&tail, &size);
	int rounds;

	for (u32 i = 0; i < joins; i++)
		fputs("call get_prandom_u32\n if r0 == 0 goto +1\n call get_prandom_u32\n", out);
	fclose(out);
	assert_true(asprintf(&source, PROGRAM("", SUM("10") "%s"), tail) > 0);
	rounds = in_front(source, NO_PROFILE, "load.8");
	free(source);
	free(tail);
	return rounds;
}

static void a_body_of_many_blocks_has_few_rounds_peeled(void **state UNUSED)
{
	assert_int_equal(rounds_peeled_before(10), 10);
	assert_int_equal(rounds_peeled_before(6000), 1);
}

#define CONFIG ".map config, array, key=4, value=8, entries=1\n"
#define READ_CONFIG "*(u32 *)(r10 - 4) = 0\n" FIND("config", "out") "r7 = *(u64 *)(r0 + 0)\n"

static void known_maps_fold_away(void **state UNUSED)
{
	static const u64 setting = 7;
	struct fixture *f =
		load(PROGRAM(TABLE("8") CONFIG, FIND("table", "on") "goto out\n on: " READ_CONFIG));

	f->known[0].is_empty = true;
	f->known[1].values = (const u8 *)&setting;
	compile(f, KELP_TARGET_ARM64, 0);
	assert_int_equal(times_in(f, "body:\n", "load"), 0);
	assert_true(f->relies_on[0] && f->relies_on[1]);
	release(f);
}

static void run(struct fixture *f, u32 (*key_of)(u32 packet))
{
	for (u32 i = 0; i < PACKETS; i++) {
		memcpy(f->bytes[i], &(u32){ key_of(i) }, sizeof(u32));
		f->packets[i] = (struct kelp_packet){ .data = f->bytes[i], .len = PACKET_BYTES };
	}
	run_start_batch(f->instance, f->packets, PACKETS);
	f->code.run_batch(f->packets, PACKETS, f->verdicts);
}

static u64 count_for(struct fixture *f, u32 key)
{
	u64 value[2] = { 0 };

	map_host_lookup(f->instance->maps[0], &key, value);
	return value[0];
}

static u32 in_runs_of_ten(u32 packet)
{
	return packet / 10;
}

static void a_key_that_was_said_not_to_come_is_inserted_once(void **state UNUSED)
{
	struct fixture *f = compile(load(PROGRAM(TABLE("8"), COUNT_OR_INSERT)), KELP_TARGET_HOST,
				    BPF_FUNC_map_update_elem);

	run(f, in_runs_of_ten);
	run(f, in_runs_of_ten);
	for (u32 key = 0; key < PACKETS / 10; key++)
		assert_int_equal(count_for(f, key), key < 8 ? 20 : 0);
	assert_int_equal(f->instance->counters.failed_updates, 40);
	release(f);
}

static u32 large_at_37(u32 packet)
{
	return packet == 37;
}

#define ARRAY_AND_RING \
	".map table, array, key=4, value=16, entries=2\n .map ring, ringbuf, entries=67108864\n"
#define SEND_MUCH_IF_KEY_IS_SET                                                        \
	"r1 = *(u32 *)(r6 + 0)\n if r1 == 0 goto out\n r1 = ring ll\n r2 = 33554432\n" \
	"r3 = 0\n call ringbuf_reserve\n if r0 == 0 goto out\n r1 = r0\n r2 = 0\n"     \
	"call ringbuf_submit\n"

/* Lanes have got past the counts of all 64 packets before the event is sent. */
static void a_pause_leaves_later_packets_uncounted(void **state UNUSED)
{
	struct fixture *f = load(
		PROGRAM(ARRAY_AND_RING, FIND("table", "out") COUNT("1") SEND_MUCH_IF_KEY_IS_SET));

	compile(f, KELP_TARGET_HOST, 0);
	assert_int_equal(times_in(f, "front:\n", "count"), f->code.has_lanes ? 1 : -1);
	run(f, large_at_37);
	assert_int_equal(f->packets[37].status, KELP_STATUS_OK);
	for (u32 i = 38; i < PACKETS; i++)
		assert_int_equal(f->packets[i].status, KELP_STATUS_NOT_RUN);
	assert_int_equal(count_for(f, 0), 37);
	assert_int_equal(count_for(f, 1), 1);
	assert_int_equal(f->instance->batch_end, 38);
	release(f);
}

static u32 always_zero(u32 packet UNUSED)
{
	return 0;
}

#define ARRAY ".map table, array, key=4, value=16, entries=2\n"
#define COUNT_AROUND(store) "r6 = *(u64 *)(r8 + 0)\n" store "r6 += 1\n *(u64 *)(r8 + 0) = r6\n"
#define MAKE_DYNPTR "r1 = r8\n r2 = 16\n r3 = 0\n r4 = r10\n r4 -= 40\n call dynptr_from_mem\n"
#define WRITE_DYNPTR \
	FRESH_VALUE "r1 = r10\n r1 -= 40\n r2 = 0\n r4 = 8\n r5 = 0\n call dynptr_write\n"

static void a_count_overwrites_what_a_dynptr_wrote(void **state UNUSED)
{
	struct fixture *f = load(PROGRAM(
		ARRAY, FIND("table", "out") "r8 = r0\n" MAKE_DYNPTR COUNT_AROUND(WRITE_DYNPTR)));

	run(compile(f, KELP_TARGET_HOST, 0), always_zero);
	assert_int_equal(count_for(f, 0), PACKETS);
	release(f);
}

#define TWIN ".map twin, array_of_maps, key=4, value=4, entries=2, inner=table\n"
#define FIND_IN_BOTH FIND("outer", "out") FIND_INNER "r8 = r0\n" FIND("twin", "out") FIND_INNER

/* As in an ELF file, the shape of the inner maps is that of no map of the object. */
static void a_count_overwrites_what_another_holder_wrote(void **state UNUSED)
{
	struct fixture *f = assemble(
		PROGRAM(ARRAY OUTER TWIN, FIND_IN_BOTH COUNT_AROUND("*(u64 *)(r0 + 0) = 1\n")));
	struct map_def *defs = f->object.maps.at;
	const struct map_def shape = defs[0];
	struct kelp_error error;
	u64 value[2];
	int inner;

	defs[0].value_size = 8;
	defs[1].inner = defs[2].inner = &shape;
	instantiate(f);
	inner = instance_add_inner_map(f->instance, f->instance->maps[1], "inner", 0, &error);
	for (u32 i = 1; i <= 2; i++)
		assert_int_equal(map_host_update(f->instance->maps[i], &(u32){ 0 }, &inner, 0), 0);
	run(compile(f, KELP_TARGET_HOST, 0), always_zero);
	assert_int_equal(map_host_lookup(f->instance->maps[inner], &(u32){ 0 }, value), 0);
	assert_int_equal(value[0], PACKETS);
	release(f);
}

static u32 odd_or_even(u32 packet)
{
	return packet % 2;
}

/* Lanes take the packet to lie at 1 << 46, so there the pointer is as small as the number. */
#define FAR_POINTER_OR_NUMBER                                                          \
	"r9 = 0x400000000000 ll\n r8 = 5\n r7 = r1\n if r1 == 0 goto join\n r8 = r6\n" \
	"r2 = -0x400000000000 ll\n r8 += r2\n join: call get_prandom_u32\n"            \
	"if r7 == 0 goto out\n r8 += r9\n r7 = *(u8 *)(r8 + 0)\n"

static void a_pointer_far_from_its_packet_is_no_number(void **state UNUSED)
{
	struct fixture *f = load(PROGRAM("", FAR_POINTER_OR_NUMBER));

	run(compile(f, KELP_TARGET_HOST, 0), odd_or_even);
	for (u32 i = 0; i < PACKETS; i++)
		assert_int_equal(f->verdicts[i], i % 2);
	release(f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lookup_and_its_count_stay_in_lanes),
		cmocka_unit_test(a_count_waits_unless_its_bits_are_read),
		cmocka_unit_test(usual_inserts_keep_a_lookup_out_of_lanes),
		cmocka_unit_test(an_inner_map_is_fetched_from),
		cmocka_unit_test(a_short_loop_runs_whole_and_a_long_one_begins),
		cmocka_unit_test(a_body_of_many_blocks_has_few_rounds_peeled),
		cmocka_unit_test(known_maps_fold_away),
		cmocka_unit_test(a_key_that_was_said_not_to_come_is_inserted_once),
		cmocka_unit_test(a_pause_leaves_later_packets_uncounted),
		cmocka_unit_test(a_count_overwrites_what_a_dynptr_wrote),
		cmocka_unit_test(a_count_overwrites_what_another_holder_wrote),
		cmocka_unit_test(a_pointer_far_from_its_packet_is_no_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
