/* What clones have in common and what each has to itself, one call at a time. */
#include <errno.h>
#include <linux/bpf.h>

#include "kelp_tables.h"
#include "tests/support/handles.h"
#include "tests/support/orders.h"

static struct kelp *team[TEAM];

static int set_up(UNUSED void **state)
{
	team_open(team, (struct kelp_options){ .fuel = 10000 }, false);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	team_close(team);
	return 0;
}

static void each_is_a_cpu_and_numbers_are_used_again(UNUSED void **state)
{
	struct kelp_error error;

	for (u32 i = 0; i < TEAM; i++) {
		assert_int_equal(OBEY(team[i], .deed = DO_ASK_CPU), i);
		assert_int_equal(kelp_get_info(team[i])->cpu, i);
		assert_int_equal(kelp_get_info(team[i])->cpus, TEAM);
	}
	assert_int_not_equal(OBEY(team[0], .deed = DO_DRAW), OBEY(team[1], .deed = DO_DRAW));
	assert_null(kelp_clone(team[1], &error));
	assert_int_equal(error.code, -E2BIG);
	assert_contains(error.message, "all of them are in use");

	OBEY(team[0], ON_PER_CPU, DO_UPDATE, .value = 5);
	assert_int_equal(kelp_global_set(team[0], "greeting", &(u64){ 8 }, sizeof(u64)), 0);
	kelp_close(team[0]);
	team[0] = kelp_clone(team[2], NULL);
	assert_int_equal(OBEY(team[0], .deed = DO_ASK_CPU), 0);
	assert_int_equal(OBEY(team[0], ON_PER_CPU, DO_LOOKUP), 5);
	assert_int_equal(global_of(team[0], "greeting"), 8);
}

static void elements_are_common(UNUSED void **state)
{
	for (enum subject subject = ON_HASH; subject <= ON_STACK; subject++) {
		struct order order = { subject, DO_LOOKUP, .length = 32, .key = 3 };

		assert_int_equal(
			OBEY(team[0], subject, DO_UPDATE, .length = 32, .key = 3, .value = 9), 0);
		assert_int_equal(obey_at(team[1], 0, order), 9);
		obey_as_host(team[2], &order);
		assert_int_equal(order.result, 9);
		order.deed = DO_DELETE;
		obey_as_host(team[1], &order);
		assert_int_equal(OBEY(team[0], subject, DO_LOOKUP, .length = 32, .key = 3),
				 -ENOENT);
	}
	assert_int_equal(OBEY(team[1], .deed = DO_TEST_MEMBER, .value = 4), -ENOENT);
	assert_int_equal(kelp_map_update(team[0], "members", NULL, 0, &(struct twins){ 4, 4 },
					 sizeof(struct twins)),
			 0);
	assert_int_equal(OBEY(team[1], .deed = DO_TEST_MEMBER, .value = 4), 0);
}

static void a_use_on_any_cpu_keeps_an_element_from_eviction(UNUSED void **state)
{
	for (u32 key = 0; key < 10 * ROOMY; key++) {
		assert_int_equal(
			OBEY(team[key % 2], ON_LRU, DO_UPDATE, .key = key, .value = 1 + key), 0);
		assert_int_equal(OBEY(team[2], ON_LRU, DO_LOOKUP, .key = 0), 1);
	}
	assert_int_equal(OBEY(team[2], ON_LRU, DO_LOOKUP, .key = 1), -ENOENT);
}

static void check_values(enum subject subject, const char *name, u32 key, const u64 wanted[TEAM])
{
	struct twins all[TEAM];

	assert_int_equal(kelp_map_lookup(team[1], name, &key, sizeof(key), all, sizeof(all)), 0);
	for (u32 cpu = 0; cpu < TEAM; cpu++) {
		struct order own = { subject, DO_LOOKUP, .key = key };

		assert_int_equal(all[cpu].second, wanted[cpu]);
		assert_int_equal(obey_at(team[cpu], 0, own), wanted[cpu]);
		obey_as_host(team[cpu], &own);
		assert_int_equal(own.result, wanted[cpu]);
		assert_int_equal(OBEY(team[2], subject, DO_LOOK_AT_CPU, .key = key, .value = cpu),
				 wanted[cpu]);
	}
	assert_int_equal(OBEY(team[2], subject, DO_LOOK_AT_CPU, .key = key, .value = TEAM),
			 -ENOENT);
}

static void per_cpu_values_are_apart(UNUSED void **state)
{
	for (enum subject subject = ON_PER_CPU_HASH; subject <= ON_PER_CPU; subject++) {
		const char *name = subject == ON_PER_CPU ? "per_cpu" : "per_cpu_hash";
		struct twins all[TEAM] = { { 4, 4 }, { 5, 5 }, { 6, 6 } }, read[TEAM];
		struct kelp_elements first = { &(u32){ 9 }, read, sizeof(u32), sizeof(read), 1 };
		struct kelp_map_info info;

		assert_int_equal(
			kelp_map_update(team[1], name, &(u32){ 0 }, sizeof(u32), all, sizeof(all)),
			0);
		check_values(subject, name, 0, (u64[]){ 4, 5, 6 });
		assert_int_equal(kelp_map_read(team[2], name, &(u64){ 0 }, &first), 0);
		assert_memory_equal(read, all, sizeof(all));
		OBEY(team[1], subject, DO_UPDATE, .key = 1, .value = 7);
		check_values(subject, name, 1, (u64[]){ 0, 7, 0 });
		OBEY(team[2], subject, DO_UPDATE, .key = 1, .value = 8);
		check_values(subject, name, 1, (u64[]){ 0, 7, 8 });
		assert_int_equal(kelp_map_get_info(team[0], name, &info), 0);
		assert_int_equal(info.cpus, TEAM);
		assert_int_equal(kelp_map_lookup(team[0], name, &(u32){ 0 }, sizeof(u32), all,
						 2 * sizeof(*all)),
				 -EINVAL);
		assert_contains(kelp_last_error(team[0])->message,
				"16 bytes for each of 3 CPUs, not 32");
	}
}

static void an_element_that_is_used_again_has_no_old_values(UNUSED void **state)
{
	for (u32 i = 0; i < 200; i++) {
		OBEY(team[i % 2], ON_PER_CPU_HASH, DO_UPDATE, .key = 1, .value = 7);
		assert_int_equal(OBEY(team[!(i % 2)], ON_PER_CPU_HASH, DO_LOOKUP, .key = 1), 0);
		OBEY(team[!(i % 2)], ON_PER_CPU_HASH, DO_UPDATE, .key = 1, .value = 8);
		assert_int_equal(OBEY(team[2], ON_PER_CPU_HASH, DO_DELETE, .key = 1), 0);
	}
}

static int put_number(struct kelp *kelp, const char *map, u32 key, u32 number)
{
	return kelp_map_update(kelp, map, &key, sizeof(key), &number, sizeof(number));
}

static void slots_and_inner_maps_are_common(UNUSED void **state)
{
	const int made = kelp_map_create(team[0], "tables", "made");
	const struct twins five = { 5, 5 };
	u32 number;

	assert_int_equal(kelp_map_create(team[1], "tables", "made"), -EEXIST);
	assert_int_equal(put_number(team[1], "tables", 1, made + 1), -EBADF);
	assert_int_equal(put_number(team[1], "tables", 1, made), 0);
	assert_int_equal(OBEY(team[2], .deed = DO_FOLLOW_INNER, .key = 3, .value = 1), -ENOENT);
	assert_int_equal(
		kelp_map_update(team[0], "made", &(u32){ 3 }, sizeof(u32), &five, sizeof(five)), 0);
	assert_int_equal(kelp_map_update(team[1], "first_table", &(u32){ 4 }, sizeof(u32), &five,
					 sizeof(five)),
			 0);
	kelp_close(team[0]);
	team[0] = kelp_clone(team[1], NULL);
	for (u32 i = 0; i < TEAM; i++) {
		assert_int_equal(OBEY(team[i], .deed = DO_FOLLOW_INNER, .key = 3, .value = 1), 5);
		assert_int_equal(OBEY(team[i], .deed = DO_FOLLOW_INNER, .key = 4, .value = 0), 5);
		assert_int_equal(kelp_map_lookup(team[i], "tables", &(u32){ 1 }, sizeof(u32),
						 &number, sizeof(number)),
				 0);
		assert_int_equal(number, made);
	}
	assert_int_equal(OBEY(team[2], .deed = DO_TAIL_CALL), -ENOENT);
	assert_int_equal(put_number(team[0], "stages", 0, kelp_program_index(team[0], "greet")), 0);
	assert_int_equal(OBEY(team[2], .deed = DO_TAIL_CALL), 7);
}

static void strings_and_system_tables_are_common(UNUSED void **state)
{
	const struct kelp_route route = { .ifindex = 9, .dmac = { 1 } };
	const struct kelp_string word = { 2, "ab" };
	const struct order search = { .deed = DO_SEARCH, .value = 'a' << 8 | 'b' << 16 };

	assert_int_equal(obey_at(team[1], 0, search), -ENOENT);
	assert_int_equal(
		kelp_map_update(team[0], "words", &word, sizeof(word), &(u32){ 6 }, sizeof(u32)),
		0);
	assert_int_equal(obey_at(team[1], 0, search), 6);
	assert_int_equal(obey_at(team[0], 0, search), 6);
	assert_int_equal(kelp_map_delete(team[2], "words", &word, sizeof(word)), 0);
	assert_int_equal(obey_at(team[1], 0, search), -ENOENT);

	assert_int_equal(OBEY(team[1], .deed = DO_ROUTE, .key = 1), 1);
	assert_int_equal(kelp_map_update(team[0], KELP_ROUTES4, &(struct prefix_key){ 0 },
					 sizeof(struct prefix_key), &route, sizeof(route)),
			 0);
	assert_int_equal(OBEY(team[1], .deed = DO_ROUTE, .key = 1), 9);
}

/* The key in the only event, or -1 if there is none. */
static s64 take_event(struct kelp *kelp)
{
	struct kelp_event event;
	u32 key;

	if (!kelp_next_event(kelp, &event))
		return -1;
	memcpy(&key, event.data, sizeof(key));
	assert_int_equal(kelp_next_event(kelp, &event), 0);
	return key;
}

static void events_go_to_the_cpu_that_sends_them(UNUSED void **state)
{
	OBEY(team[1], .deed = DO_SEND, .key = 4);
	assert_int_equal(take_event(team[0]), -1);
	assert_int_equal(take_event(team[1]), 4);
}

static void any_cpu_fires_cancels_and_deletes_a_timer(UNUSED void **state)
{
	const struct order idle = { .deed = DO_ASK_CPU };
	struct kelp_counters counters;

	for (u32 key = 1; key <= 3; key++)
		assert_int_equal(OBEY(team[0], .deed = DO_START_TIMER, .key = key, .value = 100),
				 0);
	assert_int_equal(kelp_get_counters(team[2], &counters), 0);
	assert_int_equal(counters.pending_timers, 3);
	kelp_close(team[0]);
	team[0] = NULL;
	assert_int_equal(OBEY(team[1], .deed = DO_CANCEL_TIMER, .key = 1), 1);
	assert_int_equal(kelp_map_delete(team[2], "alarms", &(u32){ 2 }, sizeof(u32)), 0);
	obey_at(team[1], 99, idle);
	obey_at(team[2], 100, idle);
	obey_at(team[1], 101, idle);
	assert_int_equal(take_event(team[1]), -1);
	assert_int_equal(take_event(team[2]), 3);
	assert_int_equal(global_of(team[1], "fired"), 1);
}

static void a_packet_that_fails_gives_up_its_lock(UNUSED void **state)
{
	struct order endless = { .deed = DO_TRANSFER, .key = UINT32_MAX };

	assert_int_equal(give_orders(team[0], &endless, 1, 0), -EIO);
	assert_int_equal(OBEY(team[1], .deed = DO_TRANSFER), 1);
}

static int open_error(struct kelp_source source, struct kelp_options options, const char *words)
{
	struct kelp_error error;

	options.flags |= order_mode;
	assert_null(kelp_open(&source, &options, &error));
	assert_contains(error.message, words);
	return error.code;
}

static void the_cpus_number_is_bounded_by_the_option(UNUSED void **state)
{
	const struct kelp_source source = assembly_source(
		".bss\nseen: .zero 3\n.text\n"
		"call get_smp_processor_id; r1 = seen ll; r1 += r0; r0 = *(u8 *)(r1 + 0); exit");

	kelp_close(must_open(source, &(struct kelp_options){ .flags = order_mode, .cpus = 3 }));
	assert_int_equal(open_error(source, (struct kelp_options){ .cpus = 4 }, "bytes 0..3"),
			 -EACCES);
	assert_int_equal(open_error(source, (struct kelp_options){ .cpus = KELP_MAX_CPUS + 1 },
				    "up to 256 CPUs"),
			 -E2BIG);
}

static void what_cannot_be_shared_says_why(UNUSED void **state)
{
	const struct kelp_source with_heap = { .name = TEST_PROG("old_version") };
	const struct kelp_setting huge = { "hash", NULL, 1 << 28 };
	struct kelp *alone = open_obeying((struct kelp_options){ 0 });
	struct kelp_error error;

	assert_int_equal(open_error(with_heap, (struct kelp_options){ .cpus = 2 },
				    "holds references to the heap"),
			 -EOPNOTSUPP);
	assert_int_equal(open_error((struct kelp_source){ .name = TEST_PROG("sharing") },
				    (struct kelp_options){ .cpus = 2,
							   .program = "obey",
							   .settings = &huge,
							   .setting_count = 1 },
				    "map 'hash' has"),
			 -E2BIG);
	assert_null(kelp_clone(alone, &error));
	assert_contains(error.message, "opened for one CPU");
	kelp_close(alone);
}

/* The program counts the packets of its flow in its frame, and those of its CPU in the heap. */
static void heaps_and_flows_are_apart(UNUSED void **state)
{
	const struct kelp_options options = { .flags = order_mode, .cpus = 2 };
	struct kelp *first =
		must_open((struct kelp_source){ .name = TEST_PROG("own_heap") }, &options);
	struct kelp *second = kelp_clone(first, NULL);
	u8 udp[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17 };
	struct kelp_packet packet = { .data = udp, .len = sizeof(udp) };
	u32 verdict;

	for (u32 i = 1; i <= 3; i++) {
		assert_int_equal(kelp_run(first, &packet, 1, &verdict), 0);
		assert_int_equal(verdict, 0x101 * i);
	}
	assert_int_equal(kelp_run(second, &packet, 1, &verdict), 0);
	assert_int_equal(verdict, 0x101);
	assert_int_equal(global_of(second, "packets"), 4);
	kelp_close(first);
	kelp_close(second);
}

static u64 answer(void *context, UNUSED const union kelp_arg *args)
{
	return *(u64 *)context;
}

static void a_clone_needs_nothing_that_the_open_was_given(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	char text[] =
		".rodata\nbase: .long 0\n.text\ncall_extern 32768; r1 = base ll; r1 = *(u32 *)(r1 + 0); r0 += r1; exit";
	char names[] = "base\0answer";
	u32 base = 30;
	u64 given = 12;
	struct kelp_setting setting = { names, &base, sizeof(base) };
	struct kelp_helper helper = { names + 5, answer, &given, { 0 } };
	struct kelp *first =
		must_open(assembly_source(text), &(struct kelp_options){ .flags = order_mode,
									 .cpus = 2,
									 .settings = &setting,
									 .setting_count = 1,
									 .helpers = &helper,
									 .helper_count = 1 });
	struct kelp *second;

	explicit_bzero(text, sizeof(text));
	explicit_bzero(names, sizeof(names));
	explicit_bzero(&base, sizeof(base));
	explicit_bzero(&setting, sizeof(setting));
	explicit_bzero(&helper, sizeof(helper));
	second = kelp_clone(first, NULL);
	kelp_close(first);
	assert_int_equal(must_run(second), 42);
	kelp_close(second);
	assert_holdings(before);
}

struct meddler {
	struct kelp *clone;
	u32 updates;
};

static u64 meddle(void *context, UNUSED const union kelp_arg *args)
{
	const struct meddler *meddler = context;

	for (u64 i = 0; i < meddler->updates; i++)
		assert_int_equal(kelp_map_update(meddler->clone, "m", &(u32){ i % 2 }, sizeof(u32),
						 &i, sizeof(i)),
				 0);
	return 0;
}

/* The host's helper stands for a CPU that has lost its processor with a pointer in hand. */
static void an_element_is_not_used_again_under_a_reader(UNUSED void **state)
{
	struct meddler meddler = { .updates = 4000 };
	const struct kelp_helper helper = { "meddle", meddle, &meddler, { 0 } };
	struct kelp *reader = must_open(
		assembly_source(
			".map m, hash, key=4, value=8, entries=2\n"
			"r1 = m ll; r2 = r10; r2 += -8; call map_lookup_elem; if r0 == 0 goto +3\n"
			"r6 = r0; call_extern 32768; r0 = *(u64 *)(r6 + 0); exit"),
		&(struct kelp_options){
			.flags = order_mode, .cpus = 2, .helpers = &helper, .helper_count = 1 });

	meddler.clone = kelp_clone(reader, NULL);
	assert_int_equal(kelp_map_update(reader, "m", &(u32){ 0 }, sizeof(u32), &(u64){ 12345 },
					 sizeof(u64)),
			 0);
	assert_int_equal(must_run(reader), 12345);
	/* With no spare left, the host does not wait for ever. The pointer still leads to a value.
	 */
	meddler.updates = 4200;
	assert_in_range(must_run(reader), 4000, 4199);
	kelp_close(meddler.clone);
	kelp_close(reader);
}

#define WITH_TEAM(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TEAM(each_is_a_cpu_and_numbers_are_used_again),
		WITH_TEAM(elements_are_common),
		WITH_TEAM(a_use_on_any_cpu_keeps_an_element_from_eviction),
		WITH_TEAM(per_cpu_values_are_apart),
		WITH_TEAM(an_element_that_is_used_again_has_no_old_values),
		WITH_TEAM(slots_and_inner_maps_are_common),
		WITH_TEAM(strings_and_system_tables_are_common),
		WITH_TEAM(events_go_to_the_cpu_that_sends_them),
		WITH_TEAM(any_cpu_fires_cancels_and_deletes_a_timer),
		WITH_TEAM(a_packet_that_fails_gives_up_its_lock),
		cmocka_unit_test(the_cpus_number_is_bounded_by_the_option),
		cmocka_unit_test(what_cannot_be_shared_says_why),
		cmocka_unit_test(an_element_is_not_used_again_under_a_reader),
		cmocka_unit_test(heaps_and_flows_are_apart),
		cmocka_unit_test(a_clone_needs_nothing_that_the_open_was_given),
	};

	return run_in_each_mode(tests, ARRAY_SIZE(tests));
}
