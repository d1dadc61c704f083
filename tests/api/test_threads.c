/* Sixteen threads, each with handles of its own. CI also runs this under ThreadSanitizer. */
#include <pcap/dlt.h>
#include <pthread.h>

#include "kelp.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(threads_do_not_meet) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
