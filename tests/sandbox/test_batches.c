/* Batches that are submitted and collected give what kelp_run() does, however the host waits. */
#include <errno.h>
#include <linux/bpf.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { PACKETS = 20000, LONGEST = 200000, PATIENCE_MS = 20000, SHORT_TIMEOUT_MS = 40 };
enum manner { WAITING, SPINNING, SLEEPING, MANNERS };

static const u32 modes[] = { 0, KELP_NO_SPIN, KELP_ONE_CORE, KELP_IN_PROCESS };

/* Each verdict depends on all the packets before it, on a global and on the host's helper. */
#define CHAIN                                                                            \
	assembly_source(".data\nsum: .quad 0\n.text\n"                                   \
			"r6 = sum ll; r7 = *(u64 *)(r6 + 0); r7 *= 31; r7 += r2\n"       \
			"if r2 < 1 goto out; r1 += r2; r1 = *(u8 *)(r1 - 1); r7 += r1\n" \
			"if r2 != 7 goto out\n"                                          \
			"r1 = r7; call_extern 32768; r7 = r0\n"                          \
			"out: *(u64 *)(r6 + 0) = r7; r0 = r7; exit\n")

static struct kelp_packet packets[PACKETS];
static u32 verdicts[PACKETS];

static struct kelp_batch batch_of(size_t first, size_t count)
{
	return (struct kelp_batch){ packets + first, count, verdicts + first, &packets[first] };
}

static void submit(struct kelp *kelp, size_t first, size_t count)
{
	const struct kelp_batch batch = batch_of(first, count);

	assert_int_equal(kelp_submit(kelp, &batch), 0);
}

static bool is_readable(struct kelp *kelp, int timeout_ms)
{
	struct pollfd descriptor = { kelp_get_descriptor(kelp), POLLIN, 0 };

	assert_true(descriptor.fd >= 0);
	return poll(&descriptor, 1, timeout_ms) == 1;
}

/* There must be a batch to collect. */
static int collect(struct kelp *kelp, struct kelp_batch *batch, enum manner manner)
{
	int result;

	do {
		assert_true(manner != SLEEPING || is_readable(kelp, PATIENCE_MS));
		result = kelp_collect(kelp, batch, manner == WAITING ? KELP_WAIT : KELP_NO_WAIT);
	} while (!result && manner != WAITING);
	return result;
}

static u64 triple(void *context, const union kelp_arg *args)
{
	struct kelp *const *kelp = context;
	struct kelp_counters counters;

	if (*kelp && (*kelp)->is_sandboxed)
		assert_int_equal(kelp_get_counters(*kelp, &counters), -EBUSY);
	return 3 * args[0].number;
}

/* The timeout is so long that no tick hides a wake-up that was missed. */
static void open_chain(struct kelp **kelp, u32 flags)
{
	const struct kelp_helper helper = { "triple", triple, kelp, { KELP_ARG_NUMBER } };

	*kelp = must_open(CHAIN, &(struct kelp_options){ .flags = flags,
							 .timeout_ms = 20 * PATIENCE_MS,
							 .helpers = &helper,
							 .helper_count = 1 });
}

static u64 sum_of(struct kelp *kelp)
{
	u64 sum;

	assert_int_equal(kelp_global_get(kelp, "sum", &sum, sizeof(sum)), 0);
	return sum;
}

static void compare_with_runs(u32 flags, enum manner manner, struct random *random)
{
	static const u32 most_packets[] = { 1, 4, 40, 40, 40, 40, 300, 4000 };
	static u32 wanted[PACKETS];
	size_t sent = 0, collected = 0, held = 0;
	struct kelp *kelp, *reference;
	struct kelp_batch batch;

	open_chain(&kelp, flags);
	open_chain(&reference, KELP_IN_PROCESS);
	memset(verdicts, 0, sizeof(verdicts));
	while (sent < PACKETS || held) {
		if (sent < PACKETS && held < KELP_MAX_BATCHES && random_percent(random, 60)) {
			const size_t count =
				random_below(random, random_pick(random, most_packets));
			const size_t n = MIN(count, PACKETS - sent);

			assert_int_equal(kelp_run(reference, packets + sent, n, wanted + sent), 0);
			submit(kelp, sent, n);
			sent += n;
			held++;
		} else if (random_percent(random, 5)) {
			assert_int_equal(sum_of(kelp), sum_of(reference));
		} else if (held) {
			assert_int_equal(collect(kelp, &batch, manner), 1);
			assert_ptr_equal(batch.tag, &packets[collected]);
			assert_true(!memcmp(batch.verdicts, wanted + collected,
					    batch.count * sizeof(u32)));
			collected += batch.count;
			held--;
		}
	}
	assert_int_equal(collected, PACKETS);
	assert_int_equal(kelp_collect(kelp, &batch, KELP_WAIT), 0);
	kelp_close(kelp);
	kelp_close(reference);
}

static void results_are_those_of_runs(UNUSED void **state)
{
	static u8 bytes[LONGEST];
	struct random random = { 1 };

	random_fill(&random, bytes, sizeof(bytes));
	for (size_t i = 0; i < PACKETS; i++) {
		const u32 longest = random_below(&random, 1000) ? 100 : LONGEST;

		packets[i] = (struct kelp_packet){ .data = bytes,
						   .len = random_below(&random, longest) };
	}
	for (size_t i = 0; i < ARRAY_SIZE(modes) * MANNERS; i++)
		compare_with_runs(modes[i / MANNERS], i % MANNERS, &random);
}

static int clear_packets(UNUSED void **state)
{
	memset(packets, 0, sizeof(packets));
	return 0;
}

static void what_would_break_the_order_is_refused(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = must_open(expression_source(""),
					      &(struct kelp_options){ .flags = modes[i] });
		struct kelp_packet bad = { .reserved = 1 };
		struct kelp_batch batch = { &bad, 1, verdicts, NULL };
		u64 result;

		assert_int_equal(kelp_submit(kelp, &batch), -EINVAL);
		for (size_t k = 0; k < KELP_MAX_BATCHES; k++)
			submit(kelp, k, 1);
		batch = batch_of(100, 1);
		assert_int_equal(kelp_submit(kelp, &batch), -EAGAIN);
		assert_int_equal(kelp_run(kelp, batch.packets, 1, batch.verdicts), -EBUSY);
		assert_int_equal(kelp_run_one(kelp, batch.packets, &result, NULL), -EBUSY);
		assert_int_equal(kelp_flush(kelp), -EBUSY);
		assert_contains(kelp_last_error(kelp)->message, "collect them first");
		for (size_t k = 0; k < KELP_MAX_BATCHES; k++)
			assert_int_equal(collect(kelp, &batch, WAITING), 1);
		assert_int_not_equal(must_run(kelp), 0);
		kelp_close(kelp);
	}
}

static void an_idle_descriptor_is_quiet(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const struct holdings before = holdings_now();
		struct kelp *kelp = must_open(expression_source(""),
					      &(struct kelp_options){ .flags = modes[i] });
		struct kelp_batch batch;
		int wakes = 0;

		assert_false(is_readable(kelp, 0));
		submit(kelp, 0, 8);
		assert_int_equal(collect(kelp, &batch, SLEEPING), 1);
		/* The worker's byte may come after its answer. */
		do
			assert_int_equal(kelp_collect(kelp, &batch, KELP_NO_WAIT), 0);
		while (is_readable(kelp, 10) && ++wakes < 3);
		assert_in_range(wakes, 0, 1);
		submit(kelp, 0, PACKETS);
		kelp_close(kelp);
		assert_holdings(before);
	}
}

/* Each packet sends a megabyte. */
static struct kelp *open_flood(u32 flags)
{
	return must_open(
		(struct kelp_source){ .name = TEST_PROG("pausing") },
		&(struct kelp_options){ .program = "flood", .flags = flags, .fuel = 1 << 20 });
}

static u64 drain(struct kelp *kelp, u64 next)
{
	struct kelp_event event;

	for (; kelp_next_event(kelp, &event) == 1; next++) {
		assert_int_equal(event.packet, next);
		assert_memory_equal(event.data, &next, sizeof(next));
	}
	return next;
}

/* Returns the number of pauses. */
static u32 flood(struct kelp *kelp, enum manner manner)
{
	enum { BATCHES = 10, EACH = 7 };
	u32 pauses = 0;
	u64 events = 0;

	for (size_t k = 0; k < BATCHES; k++)
		submit(kelp, k * EACH, EACH);
	for (size_t done = 0; done < BATCHES * EACH;) {
		struct kelp_batch batch = { 0 };
		const int result = collect(kelp, &batch, manner);

		assert_true(result == 1 || result == -EINTR);
		pauses += result == -EINTR;
		for (size_t k = 0; k < batch.count; k++, done++)
			assert_true(!packets[done].status && verdicts[done] == XDP_PASS);
		events = drain(kelp, events);
		assert_in_range(events, done, BATCHES * EACH);
	}
	kelp_close(kelp);
	return pauses;
}

static void pauses_lose_no_packet_and_no_event(UNUSED void **state)
{
	for (enum manner manner = 0; manner < MANNERS; manner++) {
		for (u32 flags = 0; flags <= KELP_IN_PROCESS; flags++) {
			struct kelp *kelp = open_flood(flags | KELP_PAUSE_FOR_EVENTS);

			assert_int_equal(flood(kelp, manner), 2);
			kelp = open_flood(flags);
			kelp_pause(kelp, KELP_PAUSE_SOON);
			assert_int_equal(flood(kelp, manner), 1);
		}
	}
}

static void events_that_nobody_drains_are_bounded(UNUSED void **state)
{
	struct kelp *kelp = open_flood(KELP_IN_PROCESS);
	struct kelp_counters counters;
	struct kelp_batch batch;

	submit(kelp, 0, 1);
	for (size_t k = 1; k < 400; k++) {
		submit(kelp, k, 1);
		assert_int_equal(collect(kelp, &batch, WAITING), 1);
	}
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_in_range(counters.lost_events, 400 - 256 - 64, 400 - 256);
	kelp_close(kelp);
}

static void looking_for_events_does_not_wait_for_the_worker(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source(""), NULL);
	struct kelp_event event;

	kill(worker_pid(kelp), SIGSTOP);
	submit(kelp, 0, 1);
	assert_int_equal(kelp_next_event(kelp, &event), 0);
	kelp_close(kelp);
}

/* The first batch was answered, and the others were not. */
static void assert_lost_after_first(struct kelp *kelp, enum manner manner, const char *reason)
{
	struct kelp_batch batch = batch_of(0, 1);

	for (size_t k = 0; k < 3; k++) {
		assert_int_equal(collect(kelp, &batch, k < 2 ? manner : SPINNING), 1);
		assert_ptr_equal(batch.packets, &packets[k * 10]);
		for (size_t i = 0; i < batch.count; i++) {
			assert_int_equal(batch.packets[i].status, k ? KELP_STATUS_WORKER_LOST : 0);
			assert_int_equal(!batch.verdicts[i], k > 0);
		}
	}
	assert_int_equal(kelp_collect(kelp, &batch, KELP_WAIT), -EPIPE);
	assert_int_equal(kelp_submit(kelp, &batch), -EPIPE);
	assert_contains(kelp_last_error(kelp)->message, reason);
	kelp_close(kelp);
}

static void a_lost_worker_gives_every_batch_back(UNUSED void **state)
{
	static const struct {
		const char *deed, *reason;
		u32 timeout_ms;
	} losses[] = {
		{ "crash", "killed by signal 11", 20 * PATIENCE_MS },
		{ "bad-status", "cannot be right", 20 * PATIENCE_MS },
		{ "hang", "did not answer in time", 5 * SHORT_TIMEOUT_MS },
		{ "chatter", "did not answer in time", 5 * SHORT_TIMEOUT_MS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(losses) * MANNERS; i++) {
		struct kelp *kelp =
			open_rogue(expression_source(""), losses[i / MANNERS].deed,
				   POST_FIRST_CALL + 1, 0, losses[i / MANNERS].timeout_ms, NULL);

		assert_non_null(kelp);
		submit(kelp, 0, 10);
		submit(kelp, 10, 10);
		submit(kelp, 20, PACKETS - 20);
		assert_lost_after_first(kelp, i % MANNERS, losses[i / MANNERS].reason);
	}
}

static void an_idle_workers_death_is_announced(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source(""), NULL);
	struct kelp_batch batch;

	assert_false(is_readable(kelp, 0));
	kill(worker_pid(kelp), SIGKILL);
	assert_true(is_readable(kelp, PATIENCE_MS));
	assert_int_equal(kelp_collect(kelp, &batch, KELP_NO_WAIT), -EPIPE);
	kelp_close(kelp);
}

static void a_forked_child_may_only_close(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source(""), NULL);
	struct kelp_batch batch;
	int status;

	assert_false(is_readable(kelp, 0));
	submit(kelp, 0, 10);
	if (!fork()) {
		const bool is_refused = kelp_collect(kelp, &batch, KELP_WAIT) == -ECHILD &&
					kelp_submit(kelp, &batch) == -ECHILD;

		kelp_close(kelp);
		_exit(!is_refused);
	}
	assert_true(wait(&status) > 0 && !status);
	assert_int_equal(collect(kelp, &batch, SLEEPING), 1);
	assert_int_equal(batch.packets->status, KELP_STATUS_OK);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(results_are_those_of_runs, clear_packets),
		cmocka_unit_test(what_would_break_the_order_is_refused),
		cmocka_unit_test(an_idle_descriptor_is_quiet),
		cmocka_unit_test(pauses_lose_no_packet_and_no_event),
		cmocka_unit_test(events_that_nobody_drains_are_bounded),
		cmocka_unit_test(looking_for_events_does_not_wait_for_the_worker),
		cmocka_unit_test(a_lost_worker_gives_every_batch_back),
		cmocka_unit_test(an_idle_workers_death_is_announced),
		cmocka_unit_test(a_forked_child_may_only_close),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
