/* A flow's life through kelp.h, in each engine, in and out of the sandbox. */
#include <errno.h>

#include "tests/flows/play.h"
#include "tests/support/random.h"

static void silence_in_packet_time_ends_a_flow(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .flow = 0, .time_ms = 1000 }, 10 }, { { .flow = 1, .time_ms = 1010 }, 10 },
		{ { .flow = 0, .time_ms = 1100 }, 20 }, { { .flow = 2, .time_ms = 1111 }, 10 },
		{ { .flow = 2, .time_ms = 5 }, 20 },	{ { .flow = 0, .time_ms = 1201 }, 10 },
	};
	const struct kelp_counters counters =
		PLAY("counts", steps, "3=1:3 5=2:3 6=2:5 6=1:5 ", .flow_timeout_ms = 100);

	assert_int_equal(counters.timed_out_flows, 2);
}

static void the_least_recently_used_is_evicted(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .flow = 0 }, 10 }, { { .flow = 1 }, 10 }, { { .flow = 0 }, 20 },
		{ { .flow = 2 }, 10 }, { { .flow = 0 }, 30 }, { { .flow = 1 }, 10 },
	};

	assert_int_equal(
		PLAY("counts", steps, "3=1:4 5=1:4 6=3:5 6=1:5 ", .flow_limit = 2).evicted_flows,
		2);
}

static void a_flow_that_has_returned_runs_no_more(UNUSED void **state)
{
	static const struct step steps[] = {
		{ { .flow = 0 }, 100 },
		{ { .flow = 1 }, 101 },
		{ { .flow = 0, .flags = RST }, 100 },
		{ { .flow = 0, .flags = SYN, .sequence = 9 }, 102 },
	};

	PLAY("never_sleeps", steps, "");
}

static void old_packet_pointers_can_be_subtracted(UNUSED void **state)
{
	static const struct step steps[] = { { { .size = 10 }, 0 },
					     { { .size = 20 }, 64 },
					     { { 0 }, 74 } };

	PLAY("lags", steps, "");
}

/* Leaves the list of three packets of one flow. */
static struct kelp *run_three(const char *program, u32 flags, struct packet_list *list,
			      u32 *verdicts)
{
	struct kelp *kelp =
		open_program(program, (struct kelp_options){ .flags = flags, .fuel = 1000 });

	for (int i = 0; i < 3; i++)
		packets_add(list, (struct segment){ 0 });
	assert_int_equal(kelp_run(kelp, list->packets, 3, verdicts), 0);
	return kelp;
}

static void a_redirect_or_a_failure_holds_for_the_rest(UNUSED void **state)
{
	for_each_mode(mode) {
		struct packet_list list = { 0 };
		struct kelp_counters counters;
		struct kelp *kelp;
		u32 verdicts[3];

		kelp_close(run_three("redirects", *mode, &list, verdicts));
		for (int i = 0; i < 3; i++) {
			assert_int_equal(verdicts[i], XDP_REDIRECT);
			assert_int_equal(list.packets[i].redirect, i ? 9 : 8);
		}
		kelp = run_three("spins", *mode, &list, verdicts);
		for (int i = 0; i < 3; i++) {
			assert_int_equal(verdicts[i], i ? XDP_DROP : XDP_PASS);
			assert_int_equal(list.packets[i].status, i ? KELP_STATUS_OUT_OF_FUEL : 0);
		}
		assert_int_equal(kelp_get_counters(kelp, &counters), 0);
		assert_int_equal(counters.failed_flows, 1);
		kelp_close(kelp);
		packets_release(&list);
	}
}

static void a_full_heap_fails_only_the_flows_that_do_not_fit(UNUSED void **state)
{
	enum { FLOWS = 200 };
	struct packet_list list = { 0 };
	u32 verdicts[FLOWS + 1];

	for (u32 i = 0; i <= FLOWS; i++)
		packets_add(&list, (struct segment){ .flow = i % FLOWS });
	for_each_mode(mode) {
		struct kelp *kelp = open_program(
			"counts", (struct kelp_options){ .flags = *mode, .heap_limit = 1024 });

		assert_int_equal(kelp_run(kelp, list.packets, list.count, verdicts), 0);
		assert_int_equal(verdicts[FLOWS - 1], XDP_DROP);
		assert_int_equal(list.packets[FLOWS - 1].status, KELP_STATUS_HEAP_FULL);
		assert_int_equal(verdicts[0], 10);
		kelp_close(kelp);
	}
	packets_release(&list);
}

/* A traced packet is interpreted, so each engine thaws what the other froze, on another stack. */
static void deep_frames_survive_collections_and_a_change_of_engine(UNUSED void **state)
{
	enum { FLOWS = 5, PACKETS = 200 };

	for_each_mode(mode) {
		struct kelp *kelp = open_program("nests", (struct kelp_options){ .flags = *mode });
		struct packet_list list = { 0 };
		struct random random = { 1 };
		u32 expected[FLOWS] = { 0 };

		for (u32 i = 0; i < PACKETS; i++) {
			const u32 flow = i < FLOWS ? i : random_below(&random, FLOWS);
			struct kelp_packet *packet = packets_add(
				&list, (struct segment){ .flow = flow, .size = i % 50 });
			struct kelp_buffer trace = { 0 };
			u64 verdict;

			expected[flow] += i < FLOWS ? 0 : 2 * packet->len + 1;
			assert_int_equal(kelp_run_one(kelp, packet, &verdict,
						      random_percent(&random, 50) ? &trace : NULL),
					 0);
			assert_int_equal(verdict, expected[flow]);
			free(trace.data);
		}
		kelp_close(kelp);
		packets_release(&list);
	}
}

/* Without checks, since under them all references are old by the time that they are frozen. */
static void an_old_frame_keeps_young_objects_alive(UNUSED void **state)
{
	enum { FLOWS = 1000, ROUNDS = 150 };
	struct packet_list list = { 0 };
	u32 verdicts[FLOWS];

	for (u32 i = 0; i < FLOWS; i++)
		packets_add(&list, (struct segment){ .flow = i });
	for (u32 flags = 0; flags <= KELP_INTERPRET; flags += KELP_INTERPRET) {
		struct kelp *kelp = open_program(
			"renews", (struct kelp_options){ .flags = flags | KELP_IN_PROCESS,
							 .heap_limit = 1 << 19 });
		struct kelp_heap_stats stats;

		/* Most flows fall silent on the way, for long enough that the nursery is reused. */
		for (u32 round = 0; round < 2 * ROUNDS; round++)
			assert_int_equal(kelp_run(kelp, list.packets,
						  round < ROUNDS / 2 ? FLOWS : FLOWS / 2, verdicts),
					 0);
		assert_int_equal(kelp_run(kelp, list.packets, FLOWS, verdicts), 0);
		for (u32 i = 0; i < FLOWS; i++)
			assert_int_equal(verdicts[i], i < FLOWS / 2 ? 2 * ROUNDS : ROUNDS / 2);
		assert_int_equal(kelp_get_heap_stats(kelp, &stats), 0);
		assert_true(stats.minor.count >= 3);
		kelp_close(kelp);
	}
	packets_release(&list);
}

/* Enough flows for prefetching, with every way of ending. */
static void make_busy_traffic(struct packet_list *list)
{
	static const u8 flags[] = { ACK, ACK, ACK, ACK, ACK, ACK, ACK, ACK, SYN, FIN, FIN, RST };
	struct random random = { 2 };

	for (u32 i = 0; i < 60000; i++) {
		const u64 bits = random_u64(&random);
		struct segment segment = { .flow = bits % (bits >> 63 ? 20000 : 50),
					   .is_reply = bits >> 40 & 1,
					   .is_ipv6 = !(bits >> 41 & 7),
					   .datagram = bits >> 44 & 15 ? 0 : 1 + (bits >> 48 & 1),
					   .time_ms = i + (i > 50000 ? 30000 : 0) };

		segment.from = segment.datagram && bits >> 49 & 1 ? 16 : 0;
		segment.to = segment.datagram && !segment.from ? 16 : 0;
		segment.vlans[0] = bits >> 50 & 3 ? 0 : bits >> 52 & 3;
		segment.sequence = segment.acknowledged = bits >> 54 & 1;
		segment.flags = random_pick(&random, flags);
		packets_add(list, segment);
	}
}

static void batches_and_hash_seeds_change_nothing(UNUSED void **state)
{
	const struct kelp_options options = { .flow_limit = 10000, .flow_timeout_ms = 40000 };
	struct kelp_options in_process = options;
	struct packet_list list = { 0 };
	struct kelp *whole, *singly;
	struct kelp_counters counters;
	char *prints[2];
	u32 *verdicts;

	in_process.flags = KELP_IN_PROCESS | KELP_INTERPRET;
	whole = open_program("counts", options);
	singly = open_program("counts", in_process);
	make_busy_traffic(&list);
	verdicts = calloc(list.count, sizeof(*verdicts));
	assert_non_null(verdicts);
	assert_int_equal(kelp_run(whole, list.packets, list.count, verdicts), 0);
	for (size_t i = 0; i < list.count; i++) {
		u32 verdict;

		assert_int_equal(kelp_run(singly, &list.packets[i], 1, &verdict), 0);
		assert_int_equal(verdict, verdicts[i]);
	}
	assert_int_equal(kelp_flush(whole) | kelp_flush(singly), 0);
	prints[0] = take_prints(whole);
	prints[1] = take_prints(singly);
	assert_true(!strcmp(prints[0], prints[1]));
	assert_int_equal(kelp_get_counters(whole, &counters), 0);
	assert_true(counters.evicted_flows && counters.timed_out_flows);
	free(prints[0]);
	free(prints[1]);
	free(verdicts);
	kelp_close(whole);
	kelp_close(singly);
	packets_release(&list);
}

static void a_large_flush_loses_no_event(UNUSED void **state)
{
	enum { FLOWS = 20000 };
	struct kelp *kelp = open_program("reports", (struct kelp_options){ 0 });
	struct packet_list list = { 0 };
	static u32 verdicts[FLOWS];
	struct kelp_event event;
	u32 events = 0;

	for (u32 i = 0; i < FLOWS; i++)
		packets_add(&list, (struct segment){ .flow = i });
	assert_int_equal(kelp_run(kelp, list.packets, FLOWS, verdicts), 0);
	for (int is_paused = 1; is_paused >= 0; is_paused--) {
		assert_int_equal(kelp_flush(kelp), is_paused);
		while (kelp_next_event(kelp, &event) == 1)
			events++;
	}
	assert_int_equal(events, FLOWS);
	kelp_close(kelp);
	packets_release(&list);
}

static void other_programs_have_no_flows(UNUSED void **state)
{
	struct kelp *kelp = open_program("plain", (struct kelp_options){ 0 });
	struct kelp_options options = { .program = "counts", .type = KELP_TYPE_TC };
	struct kelp_error error;

	assert_false(kelp_get_info(kelp)->flags & KELP_INFO_FLOWS);
	assert_int_equal(kelp_flush(kelp), 0);
	kelp_close(kelp);
	assert_null(kelp_open_file(TEST_PROG("flows"), &options, &error));
	assert_contains(error.message, "its type can only be xdp");
	options = (struct kelp_options){ .program = "counts", .flow_limit = KELP_MAX_FLOWS + 1 };
	assert_null(kelp_open_file(TEST_PROG("flows"), &options, &error));
	assert_int_equal(error.code, -E2BIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(silence_in_packet_time_ends_a_flow),
		cmocka_unit_test(the_least_recently_used_is_evicted),
		cmocka_unit_test(a_flow_that_has_returned_runs_no_more),
		cmocka_unit_test(old_packet_pointers_can_be_subtracted),
		cmocka_unit_test(a_redirect_or_a_failure_holds_for_the_rest),
		cmocka_unit_test(a_full_heap_fails_only_the_flows_that_do_not_fit),
		cmocka_unit_test(deep_frames_survive_collections_and_a_change_of_engine),
		cmocka_unit_test(an_old_frame_keeps_young_objects_alive),
		cmocka_unit_test(batches_and_hash_seeds_change_nothing),
		cmocka_unit_test(a_large_flush_loses_no_event),
		cmocka_unit_test(other_programs_have_no_flows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
