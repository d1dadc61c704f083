/* A full heap is traced again if a reference has been dropped, in any way, and only then. */
#include "tests/support/handles.h"
#include "tests/support/heap_modes.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

#include "tests/progs/full_heap.h"

enum { HEAP_LIMIT = 64 << 10, REPEATS = 20 };

static struct kelp *open_program(const char *name, u32 flags)
{
	const struct kelp_options options = { .flags = flags,
					      .program = name,
					      .heap_limit = HEAP_LIMIT };

	return must_open((struct kelp_source){ .name = TEST_PROG("full_heap") }, &options);
}

static u32 ask(struct kelp *kelp, u32 flow, enum full_action action)
{
	struct packet_list list = { 0 };
	struct kelp_packet *packet = packets_add(&list, (struct segment){ .flow = flow });
	u32 verdict;

	assert_int_equal(kelp_global_set(kelp, "action", &(u32){ action }, sizeof(u32)), 0);
	assert_int_equal(kelp_run(kelp, packet, 1, &verdict), 0);
	if (packet->status)
		fail_msg("action %d gives status %u", action, packet->status);
	packets_release(&list);
	return verdict;
}

static u64 majors(struct kelp *kelp)
{
	struct kelp_heap_stats stats;

	assert_int_equal(kelp_get_heap_stats(kelp, &stats), 0);
	return stats.major.count;
}

static struct kelp *open_full(u32 flags)
{
	struct kelp *kelp = open_program("holder", flags);

	assert_int_equal(ask(kelp, 0, FULL_FILL), FULL_NO_ROOM);
	return kelp;
}

/* Checks make collections of their own, so then only the answers count. */
static void assert_not_traced(struct kelp *kelp, u32 flags, u32 flow, enum full_action action)
{
	const u64 before = majors(kelp);

	for (int i = 0; i < REPEATS; i++)
		assert_int_equal(ask(kelp, flow, action), FULL_NO_ROOM);
#ifdef CONFIG_SELF_CHECKS
	flags |= KELP_CHECK_HEAP;
#endif
	if (!(flags & KELP_CHECK_HEAP) && majors(kelp) != before)
		fail_msg("action %d has the heap traced again", action);
}

static void what_drops_nothing_costs_no_tracing(void **state UNUSED)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_full(*mode);

		for (enum full_action action = FULL_NOTHING; action < FULL_CLEAR_GLOBAL; action++)
			assert_not_traced(kelp, *mode, 0, action);
		kelp_close(kelp);
	}
}

static void each_drop_by_a_program_makes_room(void **state UNUSED)
{
	for_each_mode(mode) {
		for (enum full_action action = FULL_CLEAR_GLOBAL; action <= FULL_LET_GO; action++) {
			struct kelp *kelp = open_full(*mode);

			if (ask(kelp, 0, action) != FULL_HAS_ROOM)
				fail_msg("action %d with flags %#x makes no room", action, *mode);
			kelp_close(kelp);
		}
	}
}

static void each_drop_by_the_host_makes_room(void **state UNUSED)
{
	const u64 zeros[2] = { 0 };

	for_each_mode(mode) {
		for (int way = 0; way < 4; way++) {
			struct kelp *kelp = open_full(*mode);
			const int err =
				way == 0 ? kelp_global_set(kelp, "global", zeros, 8) :
				way == 1 ? kelp_map_delete(kelp, "hash", zeros, 4) :
					   kelp_map_update(kelp, way == 2 ? "hash" : "array", zeros,
							   4, zeros, sizeof(zeros));

			assert_int_equal(err, 0);
			assert_int_equal(ask(kelp, 0, FULL_NOTHING), FULL_HAS_ROOM);
			kelp_close(kelp);
		}
	}
}

static void what_only_a_packet_held_is_room_for_the_next(void **state UNUSED)
{
	for_each_mode(mode) {
		for (enum full_action action = FULL_HOLD; action <= FULL_HOLD_DELETED; action++) {
			struct kelp *kelp = open_full(*mode);

			assert_int_equal(ask(kelp, 0, action), FULL_NO_ROOM);
			assert_int_equal(ask(kelp, 0, FULL_NOTHING), FULL_HAS_ROOM);
			kelp_close(kelp);
		}
	}
}

static void flows_hold_until_they_let_go_or_end(void **state UNUSED)
{
	for_each_mode(mode) {
		for (enum full_action action = FULL_LET_GO; action <= FULL_HOLD; action++) {
			struct kelp *kelp = open_program("sleeper", *mode);

			assert_int_equal(ask(kelp, 0, FULL_NOTHING), FULL_HAS_ROOM);
			assert_int_equal(ask(kelp, 1, FULL_NOTHING), FULL_HAS_ROOM);
			assert_int_equal(ask(kelp, 1, FULL_FILL), FULL_NO_ROOM);
			assert_not_traced(kelp, *mode, 0, FULL_NOTHING);
			assert_not_traced(kelp, *mode, 1, FULL_NOTHING);
			ask(kelp, 0, action);
			assert_int_equal(ask(kelp, 1, FULL_NOTHING), FULL_HAS_ROOM);
			kelp_close(kelp);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_drops_nothing_costs_no_tracing),
		cmocka_unit_test(each_drop_by_a_program_makes_room),
		cmocka_unit_test(each_drop_by_the_host_makes_room),
		cmocka_unit_test(what_only_a_packet_held_is_room_for_the_next),
		cmocka_unit_test(flows_hold_until_they_let_go_or_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
