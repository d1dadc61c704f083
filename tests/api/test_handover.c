/* The same object keeps its heap, its sleeping flows and its timers across a reload. */
#include <errno.h>

#include "tests/support/frames.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { PACKETS = 200, FLOWS = 12 };

#define SETTING(name, type, value) (&(struct kelp_setting){ name, &(type){ value }, sizeof(type) })

static struct kelp *open_with(struct kelp_options options, const struct kelp_setting *setting)
{
	options.settings = setting;
	options.setting_count = !!setting;
	return must_open((struct kelp_source){ .name = TEST_PROG("reloading") }, &options);
}

static struct kelp *open_plain(const struct kelp_setting *setting)
{
	return open_with((struct kelp_options){ .flags = KELP_IN_PROCESS }, setting);
}

static u32 run_packet(struct kelp *kelp, u32 number)
{
	struct random random = { number };
	const struct segment segment = { .flow = random_below(&random, FLOWS),
					 .is_udp = true,
					 .size = 20 + random_below(&random, 8),
					 .time_ms = number };
	u8 bytes[2 * MAX_FRAME_HEADERS];
	struct kelp_packet packet = frame_make(bytes, &segment);
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return verdict;
}

static struct kelp *run_packets(struct kelp *kelp, u32 first, u32 end)
{
	for (u32 number = first; number < end; number++)
		run_packet(kelp, number);
	return kelp;
}

static u64 global(struct kelp *kelp, const char *name)
{
	u64 value;

	assert_int_equal(kelp_global_get(kelp, name, &value, sizeof(value)), 0);
	return value;
}

static u64 flows_started(struct kelp *kelp)
{
	struct kelp_counters counters;

	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	return counters.flows;
}

static struct kelp *reload(struct kelp *next, struct kelp *old)
{
	if (kelp_take_over(next, old, NULL))
		fail_msg("%s", kelp_last_error(next)->message);
	kelp_close(old);
	return next;
}

static void assert_like(struct kelp *kelp, struct kelp *steady)
{
	assert_int_equal(kelp_flush(kelp), 0);
	assert_int_equal(kelp_flush(steady), 0);
	assert_int_equal(global(kelp, "digest"), global(steady, "digest"));
	assert_in_range(global(kelp, "rings"), PACKETS / 8, PACKETS / 7);
	kelp_close(kelp);
	kelp_close(steady);
}

static void reloads_in_any_engine_change_no_result(UNUSED void **state)
{
	static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_INTERPRET,
				     KELP_IN_PROCESS | KELP_CHECK_HEAP,
				     KELP_IN_PROCESS | KELP_INTERPRET };
	struct kelp *steady = open_plain(NULL), *kelp = open_plain(NULL);
	struct random random = { 1 };

	for (u32 number = 0; number < PACKETS; number++) {
		if (random_percent(&random, 10))
			kelp = reload(open_with((struct kelp_options){ .flags = random_pick(
									       &random, modes) },
						NULL),
				      kelp);
		assert_int_equal(run_packet(kelp, number), run_packet(steady, number));
	}
	assert_like(kelp, steady);
}

static void so_do_reloads_that_share_their_maps(UNUSED void **state)
{
	static const u32 modes[] = { KELP_SHARE_MAPS, KELP_SHARE_MAPS | KELP_IN_PROCESS };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_with((struct kelp_options){ .flags = modes[i] }, NULL);

		for (u32 first = 0; first < PACKETS; first += PACKETS / 4) {
			run_packets(kelp, first, first + PACKETS / 4);
			kelp = reload(open_with((struct kelp_options){ .flags = modes[i],
								       .share_with = kelp },
						NULL),
				      kelp);
		}
		assert_like(kelp, run_packets(open_plain(NULL), 0, PACKETS));
	}
}

static void flows_go_on_under_constants_and_sizes_that_allow_them(UNUSED void **state)
{
	const struct kelp_setting *const changes[] = {
		SETTING("step", u32, 5),
		SETTING("slots", u32, 16),
		SETTING("bonus", u64, 5),
		&(struct kelp_setting){ "entries", NULL, 64 },
		&(struct kelp_setting){ "lengths", NULL, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct kelp *kelp =
			reload(open_plain(changes[i]), run_packets(open_plain(NULL), 0, PACKETS));

		assert_int_equal(flows_started(run_packets(kelp, PACKETS, 2 * PACKETS)), 0);
		/* It lies beside a reference, but nobody has changed it. */
		assert_int_equal(global(kelp, "bonus"), strcmp(changes[i]->name, "bonus") ? 0 : 5);
		kelp_close(kelp);
	}
}

static void assert_loss(struct kelp *next, const char *reason)
{
	struct kelp *old = run_packets(open_plain(NULL), 0, PACKETS);
	const u64 before = global(next, "digest"), started = flows_started(next);
	struct kelp_buffer losses;

	assert_int_equal(kelp_take_over(next, old, NULL), -ENOTEMPTY);
	assert_contains(kelp_last_error(next)->message, reason);
	assert_int_equal(global(next, "digest"), before);
	assert_int_equal(kelp_take_over(next, old, &losses), 0);
	assert_contains(losses.data, reason);
	assert_contains(losses.data, "it has flows in progress");
	assert_contains(losses.data, "global 'latest': its references");
	assert_int_equal(global(next, "digest"), global(old, "digest"));
	assert_true(flows_started(run_packets(next, PACKETS, 2 * PACKETS)) > started);
	free(losses.data);
	kelp_close(old);
	kelp_close(next);
}

static void what_cannot_go_on_is_a_loss_with_its_reason(UNUSED void **state)
{
	/* Some flows' keys are past this bound, which the new code takes for proved. */
	assert_loss(open_plain(SETTING("slots", u32, 4)),
		    "its constants, sizes or options rule out");
	/* The old code had no need to keep the time. */
	assert_loss(open_plain(SETTING("looks_back", u32, 1)),
		    "its constants, sizes or options rule out");
	assert_loss(open_plain(&(struct kelp_setting){ "entries", NULL, 4 }),
		    "the new map entries takes 4, not 8");
	assert_loss(open_with((struct kelp_options){ .flow_limit = 4 }, NULL),
		    "the new flow_limit takes 4, not 12");
	assert_loss(open_with((struct kelp_options){ .heap_limit = 4096 }, NULL), "heap_limit");
	assert_loss(run_packets(open_plain(NULL), 0, 1), "flows or timers of its own");
}

static void the_heap_can_be_kept_where_the_flows_cannot(UNUSED void **state)
{
	struct kelp *old = run_packets(open_plain(NULL), 0, PACKETS);
	struct kelp_buffer snapshot;
	struct kelp *next;

	assert_int_equal(kelp_flush(old), 0);
	next = reload(open_plain(SETTING("looks_back", u32, 1)), old);
	assert_int_equal(kelp_snapshot_heap(next, &snapshot), 0);
	assert_true(snapshot.size > (size_t)PACKETS * 24);
	assert_true(global(next, "latest"));
	free(snapshot.data);
	kelp_close(next);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reloads_in_any_engine_change_no_result),
		cmocka_unit_test(so_do_reloads_that_share_their_maps),
		cmocka_unit_test(flows_go_on_under_constants_and_sizes_that_allow_them),
		cmocka_unit_test(what_cannot_go_on_is_a_loss_with_its_reason),
		cmocka_unit_test(the_heap_can_be_kept_where_the_flows_cannot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
