/* Different programs on the same maps: chains and reloads. */
#include <errno.h>
#include <sys/stat.h>

#include "api/handle.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"
#include "tests/support/orders.h"

#define HASH ".map hash, hash, key=4, value=16, entries=6\n"
#define IDLE ".text\nr0 = 0; exit\n"

static struct kelp *open_beside(struct kelp *host, const char *text, struct kelp_error *error)
{
	const struct kelp_source source = assembly_source(text);

	return kelp_open(
		&source,
		&(struct kelp_options){ .flags = order_mode | KELP_SHARE_MAPS, .share_with = host },
		error);
}

static int has_key(struct kelp *kelp, u32 key)
{
	return kelp_map_lookup(kelp, "hash", &key, sizeof(key), &(struct twins){ 0 },
			       sizeof(struct twins));
}

static void a_chain_has_one_map_and_one_cpu(UNUSED void **state)
{
	struct kelp *team[TEAM], *tc;

	team_open(team, (struct kelp_options){ 0 }, false);
	tc = open_obeying((struct kelp_options){ .program = "follow", .share_with = team[1] });
	assert_int_equal(kelp_get_info(tc)->cpu, 1);
	assert_int_equal(kelp_get_info(tc)->cpus, TEAM);
	OBEY(team[0], ON_HASH, DO_UPDATE, .key = 1, .value = 5);
	OBEY(team[0], .deed = DO_START_TIMER, .key = 1);
	assert_int_equal(must_run(tc), 5);
	assert_int_equal(global_of(tc, "fired"), 0);
	OBEY(team[0], .deed = DO_ASK_CPU);
	team_close(team);
	assert_int_equal(global_of(tc, "fired"), 1);
	assert_int_equal(must_run(tc), 5);
	kelp_close(tc);
}

static void assert_refused(struct kelp *host, const char *text, const char *words)
{
	struct kelp_error error;

	assert_null(open_beside(host, text, &error));
	assert_int_equal(error.kind, KELP_ERROR_INPUT);
	assert_contains(error.message, words);
}

static void namesakes_must_agree(UNUSED void **state)
{
	struct kelp *host = open_obeying((struct kelp_options){ .flags = KELP_SHARE_MAPS });
	struct kelp *alone = open_obeying((struct kelp_options){ 0 });
	struct kelp_options options = { .flags = order_mode, .cpus = 2, .share_with = host };
	const struct kelp_source idle = assembly_source(IDLE);
	struct kelp_error error;

	OBEY(host, ON_HASH, DO_UPDATE, .key = 1);
	assert_refused(host, ".map hash, lru_hash, key=4, value=16, entries=6\n" IDLE,
		       "map 'hash' cannot be shared: the open one of that name is of another kind");
	assert_refused(host, ".map hash, hash, key=4, value=8, entries=6\n" IDLE, "another size");
	assert_refused(host, ".map hash, hash, key=4, value=16, entries=7\n" IDLE,
		       "another max_entries");
	assert_refused(host, ".map hash, hash, key=4, value=16, entries=6, lock=0\n" IDLE,
		       "another type");
	assert_refused(alone, HASH IDLE, "KELP_SHARE_MAPS");
	assert_null(kelp_open(&idle, &options, &error));
	assert_contains(error.message, "for 1 CPU, not 2");
	options =
		(struct kelp_options){ .flags = order_mode ^ KELP_IN_PROCESS, .share_with = host };
	if (!is_emulated()) {
		assert_null(kelp_open(&idle, &options, &error));
		assert_contains(error.message, "must not trust");
	}
	assert_int_equal(has_key(host, 1), 0);
	kelp_close(host);
	kelp_close(alone);
}

static void a_map_ends_with_the_last_program_that_has_it(UNUSED void **state)
{
	struct kelp *host = open_beside(NULL, IDLE, NULL);
	struct kelp *first = open_obeying((struct kelp_options){ .share_with = host });
	struct kelp *second = open_beside(host, HASH IDLE, NULL);

	OBEY(first, ON_HASH, DO_UPDATE, .key = 1);
	kelp_close(first);
	assert_int_equal(has_key(second, 1), 0);
	kelp_close(second);
	second = open_beside(host, HASH IDLE, NULL);
	assert_int_equal(has_key(second, 1), -ENOENT);
	kelp_close(second);
	kelp_close(host);
}

/* More generations than there are places for programs, or room for their maps. */
static void reloads_leave_nothing_behind(UNUSED void **state)
{
	struct kelp *old = open_beside(NULL, HASH IDLE, NULL);
	struct stat file;

	assert_int_equal(kelp_map_update(old, "hash", &(u32){ 1 }, sizeof(u32),
					 &(struct twins){ 0 }, sizeof(struct twins)),
			 0);
	for (u32 i = 0; i < MAX_SHARING_PROGRAMS + 2; i++) {
		char text[256];
		struct kelp *next;

		snprintf(text, sizeof(text),
			 HASH ".map own%u, array, key=4, value=8, entries=%d\n" IDLE, i, 20 << 20);
		next = open_beside(old, text, NULL);
		assert_non_null(next);
		snprintf(text, sizeof(text), "own%u", i);
		assert_int_equal(kelp_map_update(next, text, &(u32){ i << 16 }, sizeof(u32),
						 &(u64){ 1 }, sizeof(u64)),
				 0);
		kelp_close(old);
		old = next;
	}
	assert_int_equal(has_key(old, 1), 0);
	if (!fstat(circle_of(&old->sharing)->fd, &file))
		assert_in_range(file.st_blocks, 1, (16 << 20) / 512);
	kelp_close(old);
}

static void a_reload_shares_what_it_can_and_copies_the_rest(UNUSED void **state)
{
	const struct kelp_setting changed = { "greeting", &(u64){ 8 }, sizeof(u64) };
	struct kelp *old = open_obeying((struct kelp_options){ .flags = KELP_SHARE_MAPS });
	struct kelp *next = open_obeying((struct kelp_options){
		.share_with = old, .settings = &changed, .setting_count = 1 });
	const u32 greet = kelp_program_index(old, "greet"),
		  made = kelp_map_create(old, "tables", "made");

	assert_int_equal(
		kelp_map_update(old, "stages", &(u32){ 0 }, sizeof(u32), &greet, sizeof(u32)), 0);
	assert_int_equal(
		kelp_map_update(old, "tables", &(u32){ 1 }, sizeof(u32), &made, sizeof(u32)), 0);
	assert_int_equal(kelp_map_update(old, "members", NULL, 0, &(struct twins){ 4, 4 },
					 sizeof(struct twins)),
			 0);
	OBEY(old, ON_QUEUE, DO_UPDATE, .value = 3);
	OBEY(old, .deed = DO_ADD, .value = 2);
	OBEY(old, .deed = DO_START_TIMER, .key = 1, .value = 100);
	assert_int_equal(OBEY(next, .deed = DO_TAIL_CALL), -ENOENT);

	assert_int_equal(kelp_take_over(next, old, NULL), 0);
	kelp_close(old);
	assert_int_equal(OBEY(next, .deed = DO_TAIL_CALL), 8);
	assert_int_equal(OBEY(next, .deed = DO_FOLLOW_INNER, .value = 1), -ENOENT);
	assert_int_equal(OBEY(next, .deed = DO_TEST_MEMBER, .value = 4), 0);
	assert_int_equal(OBEY(next, ON_QUEUE, DO_DELETE), 3);
	assert_int_equal(OBEY(next, ON_QUEUE, DO_DELETE), -ENOENT);
	assert_int_equal(obey_at(next, 100, (struct order){ .deed = DO_ADD }), 2);
	assert_int_equal(global_of(next, "fired"), 1);
	kelp_close(next);
}

static void globals_that_have_moved_are_copied_and_a_dropped_map_is_a_loss(UNUSED void **state)
{
	struct kelp *old = open_beside(NULL, HASH ".bss\ncount: .quad 0\n" IDLE, NULL);
	struct kelp *next = open_beside(old, ".bss\nother: .quad 0\ncount: .quad 0\n" IDLE, NULL);

	assert_int_equal(kelp_global_set(old, "count", &(u64){ 3 }, sizeof(u64)), 0);
	assert_int_equal(global_of(next, "count"), 0);
	assert_int_equal(kelp_take_over(next, old, NULL), 0);
	assert_int_equal(global_of(next, "count"), 3);
	assert_int_equal(global_of(next, "other"), 0);
	assert_int_equal(kelp_map_update(old, "hash", &(u32){ 1 }, sizeof(u32),
					 &(struct twins){ 0 }, sizeof(struct twins)),
			 0);
	assert_int_equal(kelp_take_over(next, old, NULL), -ENOTEMPTY);
	assert_contains(kelp_last_error(next)->message, "map 'hash'");
	kelp_close(old);
	kelp_close(next);
}

static void strangers_get_copies_of_every_cpus_values(UNUSED void **state)
{
	struct kelp *old[TEAM], *next[TEAM];

	team_open(old, (struct kelp_options){ 0 }, false);
	team_open(next, (struct kelp_options){ 0 }, false);
	OBEY(old[2], ON_PER_CPU, DO_UPDATE, .key = 3, .value = 5);
	OBEY(old[1], ON_PER_CPU_HASH, DO_UPDATE, .key = 3, .value = 6);
	assert_int_equal(kelp_take_over(next[0], old[0], NULL), 0);
	OBEY(old[2], ON_PER_CPU, DO_UPDATE, .key = 3, .value = 9);
	assert_int_equal(OBEY(next[2], ON_PER_CPU, DO_LOOKUP, .key = 3), 5);
	assert_int_equal(OBEY(next[1], ON_PER_CPU_HASH, DO_LOOKUP, .key = 3), 6);
	team_close(old);
	team_close(next);
}

#define TIMED(callback)                                                                    \
	".map m, array, key=4, value=16, entries=1, timer=0\n.section xdp\n.globl entry\n" \
	"entry: r1 = *(u32 *)(r1 + 12); if r1 == 0 goto out\n"                             \
	"*(u32 *)(r10 - 4) = 0; r1 = m ll; r2 = r10; r2 += -4; call map_lookup_elem\n"     \
	"r6 = r0; r1 = r6; r2 = m ll; r3 = 0; call timer_init\n"                           \
	"r1 = r6; r2 = " callback " ll; call timer_set_callback\n"                         \
	"r1 = r6; r2 = 0; r3 = 0; call timer_start\nout: r0 = 2; exit\n" callback          \
	": r0 = 0; exit\n"

static struct kelp_counters counters_after_packet(struct kelp *kelp, u32 ingress)
{
	struct kelp_counters counters;
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &(struct kelp_packet){ .ingress = ingress }, 1, &verdict),
			 0);
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	return counters;
}

static void a_timer_waits_for_its_callback_while_some_program_has_it(UNUSED void **state)
{
	struct kelp *old = open_beside(NULL, TIMED("ring"), NULL);
	struct kelp *next = open_beside(old, TIMED("chime"), NULL);
	struct kelp_counters counters;

	assert_non_null(next);
	counters_after_packet(old, 1);
	assert_int_equal(counters_after_packet(next, 0).pending_timers, 1);
	kelp_close(old);
	counters = counters_after_packet(next, 0);
	assert_int_equal(counters.pending_timers + counters.fired_timers, 0);
	assert_int_equal(counters.failed_timers, 1);
	kelp_close(next);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_chain_has_one_map_and_one_cpu),
		cmocka_unit_test(namesakes_must_agree),
		cmocka_unit_test(a_map_ends_with_the_last_program_that_has_it),
		cmocka_unit_test(reloads_leave_nothing_behind),
		cmocka_unit_test(a_reload_shares_what_it_can_and_copies_the_rest),
		cmocka_unit_test(globals_that_have_moved_are_copied_and_a_dropped_map_is_a_loss),
		cmocka_unit_test(strangers_get_copies_of_every_cpus_values),
		cmocka_unit_test(a_timer_waits_for_its_callback_while_some_program_has_it),
	};

	return run_in_each_mode(tests, ARRAY_SIZE(tests));
}
