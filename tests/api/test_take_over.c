/* Replacing a program: what the next handle gets, and that nothing else is lost in silence. */
#include <errno.h>

#include "kelp_tables.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

static struct kelp *open_object(const char *path, const char *program, u32 flags)
{
	return must_open((struct kelp_source){ .name = path },
			 &(struct kelp_options){ .flags = flags, .program = program });
}

static struct kelp *open_with(const char *definitions)
{
	char text[512];

	snprintf(text, sizeof(text), "%s\n.text\nr0 = 0\nexit\n", definitions);
	return must_open(assembly_source(text), NULL);
}

static void put(struct kelp *kelp, const char *map, u32 key, u32 value)
{
	assert_int_equal(kelp_map_update(kelp, map, &key, 4, &value, 4), 0);
}

static void must_take_over(struct kelp *next, struct kelp *old)
{
	if (kelp_take_over(next, old, NULL))
		fail_msg("%s", kelp_last_error(next)->message);
	kelp_close(old);
}

/* Each step crosses between the sandbox and the process in another direction. */
static void every_kind_of_state_is_handed_on(UNUSED void **state)
{
	struct kelp *first = open_object(TEST_PROG("api"), "count", 0);
	struct kelp *second = open_object(TEST_PROG("api"), "nested", KELP_IN_PROCESS);
	struct kelp *third = open_object(TEST_PROG("api"), "count", 0);
	u64 seen;
	u32 waiting;

	must_run(first);
	put(first, "tables", 0, kelp_map_create(first, "tables", "mine"));
	put(first, "mine", 0, 77);
	for (u32 i = 1; i <= 2; i++)
		assert_int_equal(kelp_map_update(first, "waiting", NULL, 0, &i, 4), 0);
	assert_int_equal(kelp_map_update(first, KELP_TUNNELS, &(u32){ 9 }, 4,
					 &(struct kelp_tunnel){ 0 }, sizeof(struct kelp_tunnel)),
			 0);
	must_take_over(second, first);
	assert_int_equal(must_run(second), 77);
	must_take_over(third, second);

	must_run(third);
	assert_int_equal(kelp_map_lookup(third, "seen", &(u32){ 0 }, 4, &seen, 8), 0);
	assert_int_equal(seen, 2);
	assert_int_equal(kelp_map_lookup(third, "waiting", NULL, 0, &waiting, 4), 0);
	assert_int_equal(waiting, 1);
	assert_int_equal(kelp_map_delete(third, KELP_TUNNELS, &(u32){ 9 }, 4), 0);
	assert_int_equal(kelp_take_over(third, third, NULL), -EINVAL);
	kelp_close(third);
}

static void slots_follow_the_names_of_programs(UNUSED void **state)
{
#define DISPATCHER                                                           \
	".map stages, prog_array, key=4, value=4, entries=1\n.section xdp\n" \
	".globl entry\nentry: r2 = stages ll; r3 = 0; call tail_call; r0 = 0; exit\n"
#define STAGE(name, verdict) ".globl " name "\n" name ": r0 = " verdict "; exit\n"
	const struct kelp_options options = { .program = "entry" };
	struct kelp *old = must_open(assembly_source(DISPATCHER STAGE("a", "1")), &options);
	struct kelp *next =
		must_open(assembly_source(DISPATCHER STAGE("b", "2") STAGE("a", "3")), &options);
	struct kelp *bare = must_open(assembly_source(DISPATCHER STAGE("b", "2")), &options);

	put(old, "stages", 0, kelp_program_index(old, "a"));
	assert_int_equal(kelp_take_over(bare, old, NULL), -ENOTEMPTY);
	assert_contains(kelp_last_error(bare)->message, "map 'stages': the new program lacks");
	put(bare, "stages", 0, kelp_program_index(bare, "b"));
	must_take_over(next, old);
	assert_int_equal(must_run(next), 3);
	assert_int_equal(kelp_take_over(next, bare, NULL), -ENOTEMPTY);
	assert_contains(kelp_last_error(next)->message, "something else in one of its slots");
	kelp_close(next);
	kelp_close(bare);
}

static void a_large_map_arrives_whole(UNUSED void **state)
{
	enum { COUNT = 300000 };
	static u32 keys[COUNT], values[COUNT];
	struct kelp *old = open_with(".map m, lru_hash, key=4, value=4, entries=400000");
	struct kelp *next = open_with(".map m, lru_hash, key=4, value=4, entries=300000");
	struct kelp_elements elements = { keys, values, 4, 4, COUNT };
	u64 cursor = 0;

	for (u32 i = 0; i < COUNT; i++)
		values[i] = ~(keys[i] = i);
	assert_int_equal(kelp_map_write(old, "m", &elements, KELP_UPDATE_NEW), 0);
	must_take_over(next, old);
	memset(values, 0, sizeof(values));
	assert_int_equal(kelp_map_read(next, "m", &cursor, &elements), 0);
	assert_int_equal(elements.count, COUNT);
	for (u32 i = 0; i < COUNT; i++)
		assert_int_equal(values[i], ~keys[i]);
	kelp_close(next);
}

static void a_misfit_matters_only_if_it_holds_something(UNUSED void **state)
{
	static const struct {
		const char *old, *next, *loss;
	} cases[] = {
		{ "m, hash, value=4, entries=9", "n, hash, value=4, entries=9",
		  "none of that name" },
		{ "m, hash, value=4, entries=9", "m, hash, value=8, entries=9", "kind or size" },
		{ "m, hash, value=4, entries=9", "m, array, value=4, entries=9", "kind or size" },
		{ "m, lru_hash, value=4, entries=9", "m, lru_hash, value=4, entries=1",
		  "too small" },
		{ "m, array, value=4, entries=9", "m, array, value=4, entries=5", "too small" },
		{ "m, devmap, value=4, entries=9", "m, devmap, value=4, entries=5", "too small" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kelp *old, *next;
		char line[128];

		snprintf(line, sizeof(line), ".map %s, key=4", cases[i].old);
		old = open_with(line);
		snprintf(line, sizeof(line), ".map %s, key=4", cases[i].next);
		next = open_with(line);
		assert_int_equal(kelp_take_over(next, old, NULL), 0);
		put(old, "m", 1, 1);
		put(old, "m", 5, 1);
		assert_int_equal(kelp_take_over(next, old, NULL), -ENOTEMPTY);
		assert_contains(kelp_last_error(next)->message, cases[i].loss);
		kelp_close(old);
		kelp_close(next);
	}
}

static void losses_are_refused_or_listed(UNUSED void **state)
{
	struct kelp *old = open_object(TEST_PROG("old_version"), NULL, 0);
	struct kelp *next = open_object(TEST_PROG("new_version"), NULL, 0);
	u8 udp[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17 };
	struct kelp_packet packet = { .data = udp, .len = sizeof(udp) };
	struct kelp_buffer losses;
	u32 verdict;

	assert_int_equal(kelp_run(old, &packet, 1, &verdict), 0);
	assert_int_equal(kelp_global_set(old, "range", (u32[]){ 1, 2 }, 8), 0);
	assert_int_equal(kelp_take_over(next, old, NULL), -ENOTEMPTY);
	assert_contains(kelp_last_error(next)->message,
			"program 'watch': it has flows in progress");
	assert_int_equal(must_run(next), 0);

	assert_int_equal(kelp_flush(old), 0);
	assert_int_equal(kelp_take_over(next, old, &losses), 0);
	assert_contains(losses.data, "global 'range': its type has changed\n");
	assert_contains(losses.data, "global 'history': its references");
	assert_null(strstr(losses.data, "retired") ?: strstr(losses.data, "flows"));
	assert_int_equal(must_run(next), 1);
	free(losses.data);
	kelp_close(old);
	kelp_close(next);
}

/* Each run adds step to count. The object has no BTF. */
static struct kelp *open_counter(u32 count, u32 limit, const struct kelp_setting *setting,
				 u32 flags)
{
	char text[512];

	snprintf(
		text, sizeof(text),
		".data\ncount: .long %u\nlimit: .long %u\npair: .long %u, %u\n.bss\nstep: .zero 4\n"
		".text\nr1 = step ll; r0 = *(u32 *)(r1 + 0); r1 = count ll\n"
		"r2 = *(u32 *)(r1 + 0); r2 += r0; *(u32 *)(r1 + 0) = r2\n"
		"r1 = pair ll; r2 = *(u32 *)(r1 + 0); r2 += r0; *(u32 *)(r1 + 0) = r2; exit\n",
		count, limit, count, limit);
	return must_open(assembly_source(text),
			 &(struct kelp_options){ .flags = flags,
						 .settings = setting,
						 .setting_count = setting != NULL });
}

#define SETTING(name, value) (&(struct kelp_setting){ name, &(u32){ value }, sizeof(u32) })

static u32 get(struct kelp *kelp, const char *global)
{
	u32 value;

	assert_int_equal(kelp_global_get(kelp, global, &value, sizeof(value)), 0);
	return value;
}

static void set(struct kelp *kelp, const char *global, u32 value)
{
	assert_int_equal(kelp_global_set(kelp, global, &value, sizeof(value)), 0);
}

static void a_global_that_nobody_changed_is_the_new_handles(UNUSED void **state)
{
	struct kelp *first = open_counter(1, 10, SETTING("limit", 11), 0);
	struct kelp *second = open_counter(2, 20, SETTING("step", 5), KELP_IN_PROCESS);
	struct kelp *third = open_counter(3, 30, SETTING("limit", 31), 0);

	must_run(first);
	must_take_over(second, first);
	assert_int_equal(get(second, "count"), 2);
	assert_int_equal(get(second, "limit"), 20);
	assert_int_equal(get(second, "step"), 5);
	set(third, "count", 33);
	must_take_over(third, second);
	assert_int_equal(get(third, "count"), 33);
	assert_int_equal(get(third, "limit"), 31);
	assert_int_equal(get(third, "step"), 0);
	kelp_close(third);
}

static void what_the_program_changed_is_carried_whole_and_on(UNUSED void **state)
{
	struct kelp *first = open_counter(1, 10, SETTING("step", 1), 0);
	struct kelp *second = open_counter(2, 20, NULL, 0);
	struct kelp *third = open_counter(3, 30, SETTING("count", 4), KELP_IN_PROCESS);
	u32 pair[2];

	must_run(first); /* which brings count to the second's initial value */
	must_take_over(second, first);
	must_take_over(third, second);
	assert_int_equal(get(third, "count"), 2);
	assert_int_equal(get(third, "limit"), 30);
	assert_int_equal(kelp_global_get(third, "pair", pair, sizeof(pair)), 0);
	assert_memory_equal(pair, ((u32[]){ 2, 10 }), sizeof(pair));
	kelp_close(third);
}

static void what_the_host_set_is_carried_even_at_its_initial_value(UNUSED void **state)
{
	struct kelp *old = open_counter(1, 10, NULL, 0), *bare = open_with("");
	struct kelp *next = open_counter(2, 20, SETTING("step", 5), 0);

	set(old, "limit", 11);
	set(old, "limit", 10);
	set(old, "step", 0);
	assert_int_equal(kelp_global_set(old, "count", "", 1), -EINVAL);
	assert_int_equal(kelp_take_over(bare, old, NULL), 0);
	must_take_over(next, old);
	assert_int_equal(get(next, "count"), 2);
	assert_int_equal(get(next, "limit"), 10);
	assert_int_equal(get(next, "step"), 0);
	kelp_close(next);
	kelp_close(bare);
}

/* UINT32_MAX if there is no such element. */
static u32 look_up(struct kelp *kelp, const char *map, u32 key)
{
	u32 value;

	return kelp_map_lookup(kelp, map, &key, 4, &value, 4) ? UINT32_MAX : value;
}

static void zeros_in_an_array_are_not_state(UNUSED void **state)
{
	static const char maps[] = ".map a, array, key=4, value=4, entries=5\n"
				   ".map h, hash, key=4, value=4, entries=5";
	static const u32 expected[] = { 20, 11, 0, 13, 24 };
	struct kelp *old = open_with(maps), *next = open_with(maps);

	put(old, "a", 1, 11);
	put(old, "a", 3, 13);
	put(old, "h", 1, 0);
	put(next, "a", 0, 20);
	put(next, "a", 1, 21);
	put(next, "a", 4, 24);
	must_take_over(next, old);
	for (u32 i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(look_up(next, "a", i), expected[i]);
	assert_int_equal(look_up(next, "h", 1), 0);
	kelp_close(next);
}

static void initial_slots_are_not_state(UNUSED void **state)
{
#define FIVE_STAGES                                                                          \
	".map stages, prog_array, key=4, value=4, entries=5\n.section xdp\n"                 \
	".globl entry\nentry: r2 = stages ll; r3 = 0; call tail_call; r0 = 0; exit\n" STAGE( \
		"a", "1") STAGE("b", "2") STAGE("c", "3")
	static const char old_text[] = FIVE_STAGES ".slot stages, 0, a\n.slot stages, 1, a\n"
						   ".slot stages, 2, a\n.slot stages, 3, a\n";
	static const char next_text[] = FIVE_STAGES ".slot stages, 0, b\n.slot stages, 2, b\n"
						    ".slot stages, 3, b\n.slot stages, 4, b\n";
	const struct kelp_options options = { .program = "entry" };
	struct kelp *old = must_open(assembly_source(old_text), &options);
	struct kelp *next = must_open(assembly_source(next_text), &options);
	const u32 b = kelp_program_index(next, "b"), c = kelp_program_index(next, "c");
	const u32 expected[] = { b, UINT32_MAX, c, UINT32_MAX, b };

	put(old, "stages", 2, kelp_program_index(old, "c"));
	assert_int_equal(kelp_map_delete(old, "stages", &(u32){ 3 }, 4), 0);
	must_take_over(next, old);
	for (u32 i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(look_up(next, "stages", i), expected[i]);
	kelp_close(next);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_state_is_handed_on),
		cmocka_unit_test(slots_follow_the_names_of_programs),
		cmocka_unit_test(a_large_map_arrives_whole),
		cmocka_unit_test(a_misfit_matters_only_if_it_holds_something),
		cmocka_unit_test(losses_are_refused_or_listed),
		cmocka_unit_test(a_global_that_nobody_changed_is_the_new_handles),
		cmocka_unit_test(what_the_program_changed_is_carried_whole_and_on),
		cmocka_unit_test(what_the_host_set_is_carried_even_at_its_initial_value),
		cmocka_unit_test(zeros_in_an_array_are_not_state),
		cmocka_unit_test(initial_slots_are_not_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
