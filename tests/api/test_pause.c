/* Runs that pause, and what else a run gives back or refuses, in every engine. */
#include <errno.h>
#include <linux/bpf.h>

#include "api/handle.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

/* With a megabyte each, a batch sends more than a host may leave undrained. */
enum { BATCH = 300, ROOM = 32, LENGTH = 64 };

static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_INTERPRET };

struct batch {
	struct kelp_packet packets[BATCH];
	u32 verdicts[BATCH];
};

static struct kelp *open_program(const char *name, u32 flags)
{
	return must_open(
		(struct kelp_source){ .name = TEST_PROG("pausing") },
		&(struct kelp_options){ .program = name, .flags = flags, .fuel = 1 << 20 });
}

/* Takes all events, which must be those of the packets from @next on. Returns the next again. */
static u64 drain(struct kelp *kelp, u64 next)
{
	struct kelp_event event;

	for (; kelp_next_event(kelp, &event) == 1; next++) {
		assert_int_equal(event.packet, next);
		assert_memory_equal(event.data, &next, sizeof(next));
	}
	return next;
}

static u64 lost_events(struct kelp *kelp)
{
	struct kelp_counters counters;

	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	return counters.lost_events;
}

static void assert_all_passed(const struct batch *batch)
{
	for (size_t i = 0; i < BATCH; i++) {
		assert_int_equal(batch->packets[i].status, KELP_STATUS_OK);
		assert_int_equal(batch->verdicts[i], XDP_PASS);
	}
}

static void a_plain_run_keeps_all_its_events(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("flood", modes[i]);
		struct batch batch = { 0 };

		assert_int_equal(kelp_run(kelp, batch.packets, BATCH, batch.verdicts), 0);
		assert_all_passed(&batch);
		assert_int_equal(drain(kelp, 0), BATCH);
		assert_int_equal(lost_events(kelp), 0);
		kelp_close(kelp);
	}
}

static void a_host_that_asks_gets_to_drain(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("flood", modes[i] | KELP_PAUSE_FOR_EVENTS);
		struct batch batch = { 0 };
		u64 done = 0, before;

		while (kelp_run(kelp, batch.packets + done, BATCH - done, batch.verdicts + done)) {
			before = done;
			done = drain(kelp, done);
			assert_int_equal(done - before, 32);
			assert_int_equal(batch.packets[done - 1].status, KELP_STATUS_OK);
			assert_int_equal(batch.packets[done].status, KELP_STATUS_NOT_RUN);
		}
		assert_int_equal(drain(kelp, done), BATCH);
		assert_all_passed(&batch);
		kelp_close(kelp);
	}
}

static void undrained_events_are_bounded_and_fail_no_helper(UNUSED void **state)
{
	struct kelp *kelp = open_program("flood", 0);
	struct batch batch = { 0 };
	struct kelp_map_info ring;
	struct kelp_event event;
	u64 kept = 0;

	for (int round = 0; round < 3; round++) {
		assert_int_equal(kelp_run(kelp, batch.packets, BATCH, batch.verdicts), 0);
		assert_all_passed(&batch);
	}
	while (kelp_next_event(kelp, &event) == 1)
		kept++;
	assert_in_range(kept, 256, BATCH + 32);
	assert_int_equal(lost_events(kelp), 3 * BATCH - kept);
	assert_int_equal(kelp_map_get_info(kelp, "ring", &ring), 0);
	assert_int_equal(ring.lost_events, 3 * BATCH - kept);
	kelp_close(kelp);
}

static void a_pause_holds_for_one_run_and_changes_nothing(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("flood", modes[i]);
		struct batch batch = { 0 };
		u64 result;

		kelp_pause(kelp, KELP_PAUSE_SOON);
		assert_int_equal(kelp_run(kelp, batch.packets, BATCH, batch.verdicts), 1);
		assert_int_equal(batch.packets[0].status, KELP_STATUS_NOT_RUN);
		assert_int_equal(batch.verdicts[BATCH - 1], XDP_DROP);
		assert_int_equal(kelp_run(kelp, batch.packets, 2, batch.verdicts), 0);
		kelp_pause(kelp, KELP_PAUSE_AT_ONCE);
		assert_int_equal(kelp_run_one(kelp, batch.packets, &result, NULL), 0);
		assert_int_equal(result, XDP_PASS);
		assert_int_equal(drain(kelp, 0), 3);
		kelp_close(kelp);
	}
}

static void lone_packets_pause_and_are_numbered_as_any(UNUSED void **state)
{
	struct kelp *kelp = open_program("flood", KELP_IN_PROCESS);
	struct batch batch = { 0 };

	for (size_t i = 0; i < BATCH / 3; i++) {
		assert_int_equal(kelp_run(kelp, &batch.packets[i], 1, &batch.verdicts[i]), 0);
		assert_int_equal(batch.verdicts[i], XDP_PASS);
	}
	assert_int_equal(drain(kelp, 0), BATCH / 3);
	kelp_pause(kelp, KELP_PAUSE_SOON);
	assert_int_equal(kelp_run(kelp, batch.packets, 1, batch.verdicts), 1);
	assert_int_equal(batch.packets[0].status, KELP_STATUS_NOT_RUN);
	kelp_close(kelp);
}

/* In process, this program's lone packets go straight to its code. */
static void a_lone_packet_of_a_short_program_is_checked(UNUSED void **state)
{
	struct kelp *kelp = must_open(assembly_source("r0 = r2; exit\n"),
				      &(struct kelp_options){ .flags = KELP_IN_PROCESS });
	u8 bytes[LENGTH] = { 0 };
	struct kelp_packet packet = { .data = bytes, .len = LENGTH, .redirect = 1, .status = 1 };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(verdict, LENGTH);
	assert_int_equal(packet.redirect | packet.status, 0);
	packet.len = KELP_MAX_PACKET + 1;
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_BAD_LENGTH);
	packet = (struct kelp_packet){ .reserved = 1 };
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EINVAL);
	assert_int_equal(packet.status, KELP_STATUS_NOT_RUN);

	/* Heeded or not, a pause is for one run. */
	packet.reserved = 0;
	kelp_pause(kelp, KELP_PAUSE_SOON);
	assert_in_range(kelp_run(kelp, &packet, 1, &verdict), 0, 1);
	assert_int_equal(*kelp->pause, 0);
	kelp_close(kelp);
}

static void a_reserved_member_refuses_the_whole_batch(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("flood", modes[i]);
		struct batch batch = { .packets[77].reserved = BIT(63) };

		assert_int_equal(kelp_run(kelp, batch.packets, BATCH, batch.verdicts), -EINVAL);
		assert_contains(kelp_last_error(kelp)->message,
				"packet 77 cannot be run: its reserved");
		assert_int_equal(batch.packets[0].status, KELP_STATUS_NOT_RUN);
		assert_int_equal(batch.verdicts[0], XDP_DROP);
		assert_int_equal(kelp_run(kelp, batch.packets, 1, batch.verdicts), 0);
		assert_int_equal(drain(kelp, 0), 1);
		kelp_close(kelp);
	}
}

static void reserved_options_are_refused_by_every_report(UNUSED void **state)
{
	const struct kelp_source source = expression_source("tcp");
	struct kelp_buffer output;

	for (u32 report = 0; report <= KELP_REPORT_CLASSIC; report++) {
		assert_int_equal(kelp_report(&source, &(struct kelp_options){ .reserved = { 1 } },
					     report, &output, NULL),
				 -EINVAL);
		free(output.data);
	}
}

/* The program moves the packet's start by its ingress less 4, and the metadata goes along. */
static void metadata_comes_back_before_the_packet(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("annotate", modes[i]);

		for (u32 ingress = 0; ingress <= 8; ingress += 4) {
			u8 bytes[ROOM + LENGTH];
			struct kelp_packet packet = { .data = bytes + ROOM,
						      .len = LENGTH,
						      .headroom = ROOM,
						      .ingress = ingress };
			u32 verdict;

			memset(bytes, 0x55, sizeof(bytes));
			assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
			assert_int_equal(verdict, XDP_PASS);
			assert_ptr_equal(packet.data, bytes + ROOM + ingress - 4);
			assert_memory_equal(packet.data - 8, ((u32[]){ 0, 0xfeedbeef }), 8);
			assert_memory_equal(bytes, bytes + ROOM + 16, 16);
		}
		kelp_close(kelp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_plain_run_keeps_all_its_events),
		cmocka_unit_test(a_host_that_asks_gets_to_drain),
		cmocka_unit_test(undrained_events_are_bounded_and_fail_no_helper),
		cmocka_unit_test(a_pause_holds_for_one_run_and_changes_nothing),
		cmocka_unit_test(lone_packets_pause_and_are_numbered_as_any),
		cmocka_unit_test(a_lone_packet_of_a_short_program_is_checked),
		cmocka_unit_test(a_reserved_member_refuses_the_whole_batch),
		cmocka_unit_test(reserved_options_are_refused_by_every_report),
		cmocka_unit_test(metadata_comes_back_before_the_packet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
