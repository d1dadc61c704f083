/* One limit on all of a handle's memory. */
#include <errno.h>
#include <linux/bpf.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/emulator.h"
#include "tests/support/frames.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { LIMIT_MB = 16, LIMIT = LIMIT_MB << 20, BATCH = 256 };
enum { FROM_MAP, FROM_HEAP };

static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_IN_PROCESS | KELP_INTERPRET };
static const struct kelp_source hungry = { .name = TEST_PROG("hungry") };

static struct kelp *open_limited(const char *program, u32 flags)
{
	return must_open(hungry, &(struct kelp_options){ .program = program,
							 .flags = flags,
							 .memory_limit_mb = LIMIT_MB });
}

static struct kelp_usage usage_of(struct kelp *kelp)
{
	struct kelp_usage usage;

	assert_int_equal(kelp_get_usage(kelp, &usage), 0);
	assert_true(usage.code);
	return usage;
}

/* Returns the result, and leaves the verdicts in @verdicts. */
static int run(struct kelp *kelp, u32 ingress, size_t n, u32 verdicts[BATCH])
{
	struct kelp_packet packets[BATCH];

	for (size_t i = 0; i < n; i++)
		packets[i] = (struct kelp_packet){ .ingress = ingress };
	return kelp_run(kelp, packets, n, verdicts);
}

/* Returns the kilobytes that it got, up to about @most. */
static u32 take(struct kelp *kelp, u32 from, u32 most)
{
	u32 verdicts[BATCH], got = 0;

	do {
		assert_int_equal(run(kelp, from, BATCH, verdicts), 0);
		for (size_t i = 0; i < BATCH; i++)
			got += verdicts[i] == XDP_PASS;
	} while (got < most && verdicts[BATCH - 1] == XDP_PASS);
	return got;
}

static void maps_and_the_heap_draw_on_one_limit(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_limited("takes", modes[i]);
		const u32 alone = take(kelp, FROM_MAP, UINT32_MAX);
		const u8 value[1024] = { 0 };
		const u32 key = 0;
		u32 in_heap;

		assert_in_range(alone, 8 << 10, 12 << 10);
		assert_in_range(usage_of(kelp).memory, LIMIT - 2048, LIMIT);
		assert_int_equal(take(kelp, FROM_HEAP, 1), 0);
		assert_int_equal(kelp_map_update(kelp, "table", &key, 4, value, sizeof(value)),
				 -ENOMEM);
		kelp_close(kelp);

		kelp = open_limited("takes", modes[i]);
		in_heap = take(kelp, FROM_HEAP, 4 << 10);
		assert_int_equal(in_heap, 4 << 10);
		assert_in_range(take(kelp, FROM_MAP, UINT32_MAX), 1 << 10, alone - in_heap);
		assert_true(usage_of(kelp).heap > (u64)in_heap << 10);
		assert_in_range(usage_of(kelp).memory, LIMIT - 2048, LIMIT);
		kelp_close(kelp);
	}
}

static void saved_state_must_fit_the_limit(UNUSED void **state)
{
	for (u32 from = FROM_MAP; from <= FROM_HEAP; from++) {
		const struct kelp_options roomy = { .program = "takes", .memory_limit_mb = 64 };
		struct kelp *large = must_open(hungry, &roomy), *small = open_limited("takes", 0);
		struct kelp_buffer saved;

		take(large, from, LIMIT >> 10);
		assert_int_equal(kelp_save_bytes(&large, 1, &saved), 0);
		assert_int_equal(kelp_restore_bytes(&small, 1, saved.data, saved.size), -ENOMEM);
		free(saved.data);
		kelp_close(large);
		kelp_close(small);
	}
}

static u64 resident_bytes(const struct kelp *kelp)
{
	const struct outcome pages = run_shell("cut -d ' ' -f 2 /proc/%d/statm", worker_pid(kelp));

	return strtoull(pages.out, NULL, 10) * getpagesize();
}

static void the_count_is_that_of_real_memory(UNUSED void **state)
{
	const struct kelp_options options = { .program = "takes", .memory_limit_mb = 64 };
	struct kelp *kelp;
	u64 before;

	require_real_kernel("a process's own count of its memory");
	kelp = must_open(hungry, &options);
	before = resident_bytes(kelp);
	take(kelp, FROM_HEAP, 8 << 10);
	take(kelp, FROM_MAP, UINT32_MAX);
	assert_in_range(resident_bytes(kelp) - before, 40 << 20, 64 << 20);
	kelp_close(kelp);
}

static void the_oldest_flows_give_way(UNUSED void **state)
{
	enum { FLOWS = 1 << 17 };
	struct kelp *kelp = open_limited("waits", KELP_IN_PROCESS);
	struct kelp_counters counters;
	struct kelp_buffer saved;
	u64 used;

	for (u32 flow = 0; flow < FLOWS; flow++) {
		u8 bytes[MAX_FRAME_HEADERS];
		struct kelp_packet packet =
			frame_make(bytes, &(struct segment){ .flow = flow, .is_udp = true });
		u32 verdict;

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	}
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_int_equal(counters.flows, FLOWS);
	assert_in_range(counters.evicted_flows, FLOWS / 4, FLOWS / 4 * 3);
	assert_int_equal(counters.failed_flows, 0);
	assert_in_range(usage_of(kelp).flows, LIMIT / 3, LIMIT);
	used = usage_of(kelp).memory;
	assert_in_range(used, LIMIT - 2048, LIMIT);
	/* What has been paid for is used again. */
	assert_int_equal(kelp_save_bytes(&kelp, 1, &saved), 0);
	assert_int_equal(kelp_restore_bytes(&kelp, 1, saved.data, saved.size), 0);
	assert_int_equal(usage_of(kelp).memory, used);
	free(saved.data);
	kelp_close(kelp);
}

static u32 drain(struct kelp *kelp)
{
	struct kelp_event event;
	u32 count = 0;

	while (kelp_next_event(kelp, &event) == 1)
		count++;
	return count;
}

static void events_keep_to_their_share(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_limited("sends", modes[i]);
		struct kelp_counters counters;
		u32 verdicts[BATCH];

		assert_int_equal(usage_of(kelp).events, LIMIT / 8);
		assert_int_equal(run(kelp, 3, BATCH, verdicts), 0);
		assert_int_equal(drain(kelp), 3 * BATCH);
		/* A batch may send more than waits at once, but a packet may not. */
		assert_int_equal(run(kelp, 100, BATCH, verdicts), -ENOBUFS);
		assert_in_range(drain(kelp), 1000, LIMIT / 8 / 1024);
		assert_int_equal(run(kelp, 1000, 1, verdicts), 0);
		assert_int_equal(verdicts[0], XDP_DROP);
		assert_in_range(drain(kelp), 200, LIMIT / 64 / 1024);
		assert_int_equal(kelp_get_counters(kelp, &counters), 0);
		assert_int_equal(counters.lost_events, 1);
		kelp_close(kelp);
	}
}

static void what_cannot_start_is_refused_with_its_account(UNUSED void **state)
{
	struct kelp_options options = { .program = "takes", .memory_limit_mb = 2 };
	struct kelp_error error;

	assert_null(kelp_open(&hungry, &options, &error));
	assert_int_equal(error.code, -E2BIG);
	assert_contains(error.message,
			"the limit on memory is 2 MiB: 0.0 for maps, 4.4 for the heap");
	/* A shared map counts in full. */
	options = (struct kelp_options){ .program = "takes",
					 .flags = KELP_SHARE_MAPS,
					 .memory_limit_mb = 64 };
	assert_null(kelp_open(&hungry, &options, &error));
	assert_int_equal(error.code, -E2BIG);
}

static void usage_is_counted_without_a_limit(UNUSED void **state)
{
	struct kelp *kelp = must_open(hungry, &(struct kelp_options){ .program = "takes" });
	const struct kelp_usage before = usage_of(kelp);

	take(kelp, FROM_MAP, 1 << 10);
	assert_in_range(usage_of(kelp).memory - before.memory, 1 << 20, 9 << 17);
	assert_int_equal(usage_of(kelp).heap, before.heap);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(maps_and_the_heap_draw_on_one_limit),
		cmocka_unit_test(saved_state_must_fit_the_limit),
		cmocka_unit_test(the_count_is_that_of_real_memory),
		cmocka_unit_test(the_oldest_flows_give_way),
		cmocka_unit_test(events_keep_to_their_share),
		cmocka_unit_test(what_cannot_start_is_refused_with_its_account),
		cmocka_unit_test(usage_is_counted_without_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
