/* Sixteen threads, each with handles of its own. CI also runs this under ThreadSanitizer. */
#include <errno.h>
#include <pcap/dlt.h>
#include <pthread.h>

#include "kelp.h"
#include "tests/support/emulator.h"
#include "tests/support/test.h"

enum { THREADS = 16, ROUNDS = 4, BATCH = 64 };

struct thread {
	pthread_t id;
	pthread_barrier_t *start;
	u32 number, successes;
};

static u32 run_batch(struct kelp *kelp, u8 port)
{
	u8 udp[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17, [37] = port };
	struct kelp_packet packets[BATCH];
	u32 verdicts[BATCH];

	for (int i = 0; i < BATCH; i++)
		packets[i] = (struct kelp_packet){ .data = udp, .len = sizeof(udp) };
	return kelp && !kelp_run(kelp, packets, BATCH, verdicts) ? verdicts[BATCH - 1] : 0;
}

static bool expression_works(u32 flags, u8 port)
{
	struct kelp *kelp;
	char text[32];
	bool works;

	snprintf(text, sizeof(text), "udp port %u", port);
	kelp = kelp_open_expr(text, DLT_EN10MB, &(struct kelp_options){ .flags = flags }, NULL);
	works = run_batch(kelp, port) && !run_batch(kelp, port + 1);
	kelp_close(kelp);
	return works;
}

static bool state_is_its_own(u32 flags)
{
	const struct kelp_options options = { .flags = flags, .program = "count" };
	struct kelp *old = kelp_open_file(TEST_PROG("api"), &options, NULL);
	struct kelp *next = kelp_open_file(TEST_PROG("api"), &options, NULL);
	u64 packets = 0;

	if (next && run_batch(old, 0) && !kelp_take_over(next, old, NULL) && run_batch(next, 0))
		kelp_global_get(next, "packets", &packets, sizeof(packets));
	kelp_close(old);
	kelp_close(next);
	return packets == 2 * BATCH;
}

static bool flows_work(u32 flags)
{
	struct kelp *kelp = kelp_open_file(TEST_PROG("old_version"),
					   &(struct kelp_options){ .flags = flags }, NULL);
	const bool works = run_batch(kelp, 1) && !kelp_flush(kelp);

	kelp_close(kelp);
	return works;
}

static void *work(void *argument)
{
	struct thread *thread = argument;

	pthread_barrier_wait(thread->start);
	for (u32 round = 0; round < ROUNDS; round++) {
		const u32 flags = (thread->number + round) % 4; /* in process, and interpreted */

		thread->successes += expression_works(flags, 1 + thread->number) &&
				     state_is_its_own(flags) && flows_work(flags);
	}
	return NULL;
}

static void threads_do_not_meet(UNUSED void **state)
{
	struct thread threads[THREADS];
	pthread_barrier_t start;

	pthread_barrier_init(&start, NULL, THREADS);
	for (u32 i = 0; i < THREADS; i++) {
		threads[i] = (struct thread){ .start = &start, .number = i };
		assert_int_equal(pthread_create(&threads[i].id, NULL, work, &threads[i]), 0);
	}
	for (u32 i = 0; i < THREADS; i++)
		pthread_join(threads[i].id, NULL);
	for (u32 i = 0; i < THREADS; i++)
		assert_int_equal(threads[i].successes, ROUNDS);
}

struct rival {
	struct kelp *kelp;
	u64 run, wrong;
};

static void *compete(void *argument)
{
	struct rival *rival = argument;
	u8 data[64] = { 0 };

	for (u32 i = 0; i < 5000; i++) {
		struct kelp_packet packet = { .data = data, .len = sizeof(data) };
		u64 packets;
		u32 verdict;
		int err = kelp_run(rival->kelp, &packet, 1, &verdict);

		rival->run += !err;
		rival->wrong += err && (err != -EBUSY || packet.status != KELP_STATUS_NOT_RUN);
		err = kelp_global_get(rival->kelp, "packets", &packets, sizeof(packets));
		rival->wrong += err ? err != -EBUSY || kelp_last_error(rival->kelp)->code != err :
				      packets < rival->run;
	}
	return NULL;
}

static struct kelp *open_counter(void)
{
	struct kelp *kelp;

	require_real_kernel("a sandbox");
	kelp = kelp_open_file(TEST_PROG("api"), &(struct kelp_options){ .program = "count" }, NULL);
	assert_non_null(kelp);
	return kelp;
}

static void each_call_of_two_threads_runs_whole_or_not_at_all(UNUSED void **state)
{
	struct kelp *kelp = open_counter();
	struct rival first = { .kelp = kelp }, second = first;
	pthread_t thread;
	u64 packets;

	assert_int_equal(pthread_create(&thread, NULL, compete, &second), 0);
	compete(&first);
	pthread_join(thread, NULL);
	assert_int_equal(first.wrong + second.wrong, 0);
	assert_int_equal(kelp_global_get(kelp, "packets", &packets, sizeof(packets)), 0);
	assert_int_equal(packets, first.run + second.run);
	kelp_close(kelp);
}

static void intrude(void *kelp)
{
	struct kelp *other = open_counter();
	struct kelp_counters counters;
	struct kelp_event event;

	assert_int_equal(kelp_get_counters(kelp, &counters), -EBUSY);
	assert_contains(kelp_last_error(kelp)->message, "in another call");
	assert_int_equal(kelp_next_event(kelp, &event), -EBUSY);
	assert_int_equal(kelp_flush(kelp), -EBUSY);
	assert_null(kelp_alloc(kelp, 1));
	assert_int_equal(kelp_take_over(kelp, other, NULL), -EBUSY);
	assert_int_equal(kelp_take_over(other, kelp, NULL), -EBUSY);
	assert_contains(kelp_last_error(other)->message, "the old handle");
	kelp_close(other);
}

static void a_call_from_within_a_run_is_turned_away(UNUSED void **state)
{
	struct kelp *kelp = open_counter();
	u8 data[64] = { 0 };
	struct kelp_packet packet = { .data = data, .len = sizeof(data) };
	u32 verdict;

	assert_int_equal(kelp_run_overlapped(kelp, &packet, 1, &verdict, intrude, kelp), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	assert_true(kelp_program_index(kelp, "absent") < 0);
	assert_contains(kelp_last_error(kelp)->message, "absent");
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_do_not_meet),
		cmocka_unit_test(each_call_of_two_threads_runs_whole_or_not_at_all),
		cmocka_unit_test(a_call_from_within_a_run_is_turned_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
