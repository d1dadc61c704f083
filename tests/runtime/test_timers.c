/* Timers, in every engine: what their helpers return, and when they fire. */
#include <errno.h>
#include <time.h>

#include "tests/progs/calls/timers.h"
#include "tests/support/compare.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { ABSOLUTE = 1, PINNED = 2, FIRING_FUEL = 256 };

#define HOUR 3600000000000ULL
#define COMMAND(name, ...) ((struct timer_command){ .verb = TIMER_##name, __VA_ARGS__ })

/* Runs the next statement with @kelp open in each mode. */
#define IN_EACH_MODE(kelp, ...)                                                                 \
	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++)                                 \
		for (struct kelp *kelp = open_mode(mode, (struct kelp_options){ __VA_ARGS__ }); \
		     kelp; kelp_close(kelp), kelp = NULL)

static const struct {
	const char *program;
	u32 flags;
} modes[] = {
	{ "plain", 0 },
	{ "plain", KELP_IN_PROCESS | KELP_INTERPRET },
	{ "sleeper", KELP_IN_PROCESS },
	{ "by_tail_call", KELP_IN_PROCESS },
};

static struct kelp *open_mode(size_t mode, struct kelp_options options)
{
	options.program = modes[mode].program;
	options.flags |= modes[mode].flags;
	return must_open((struct kelp_source){ .name = TEST_PROG("calls/timers") }, &options);
}

static struct kelp_packet packet_of(struct timer_command *command, u64 time)
{
	return (struct kelp_packet){ .data = (u8 *)command,
				     .len = sizeof(*command),
				     .time_ns = time };
}

static int obey(struct kelp *kelp, u64 time, struct timer_command command)
{
	struct kelp_packet packet = packet_of(&command, time);
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return (int)verdict;
}

static void pass_time(struct kelp *kelp, u64 time)
{
	obey(kelp, time, COMMAND(IDLE));
}

/* At time 0, starts a timer that fires after @delay, and then so many @repeats more. */
static void arm(struct kelp *kelp, u16 map, u32 key, u64 callback, u64 delay, u64 repeats)
{
	assert_int_equal(obey(kelp, 0, COMMAND(PUT, map, key, delay, repeats)), 0);
	assert_int_equal(obey(kelp, 0, COMMAND(INIT, map, key, CLOCK_MONOTONIC)), 0);
	assert_int_equal(obey(kelp, 0, COMMAND(SET, map, key, callback)), 0);
	assert_int_equal(obey(kelp, 0, COMMAND(START, map, key, delay)), 0);
}

static struct kelp_event expect_firing(struct kelp *kelp, u64 time, u32 key, int result)
{
	const struct firing_record expected = { time, key, result };
	struct kelp_event event;

	assert_int_equal(kelp_next_event(kelp, &event), 1);
	assert_int_equal(event.time_ns, time);
	assert_memory_equal(event.data, &expected, sizeof(expected));
	return event;
}

static void expect_silence(struct kelp *kelp)
{
	struct kelp_event event;

	assert_int_equal(kelp_next_event(kelp, &event), 0);
}

static struct kelp_counters counters_of(struct kelp *kelp)
{
	struct kelp_counters counters;

	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	return counters;
}

static void a_timer_fires_at_its_time_before_the_next_packet(void **state UNUSED)
{
	IN_EACH_MODE(kelp)
	{
		arm(kelp, IN_ARRAY, 3, CALLBACK_REPEAT, 100, 2);
		arm(kelp, IN_HASH, 4, CALLBACK_DELETE, 200, 0);
		arm(kelp, IN_RECENT, 5, CALLBACK_HAND_ON, 125, 0);
		pass_time(kelp, 99);
		expect_silence(kelp);
		pass_time(kelp, 100);
		assert_int_equal(expect_firing(kelp, 100, 3, -EDEADLK).packet, 13);
		assert_int_equal(kelp_flush(kelp), 0);
		assert_int_equal(counters_of(kelp).pending_timers, 3);
		pass_time(kelp, 1000);
		/* Of two at one time, the one that was started first. */
		expect_firing(kelp, 200, 4, 0);
		expect_firing(kelp, 200, 3, -EDEADLK);
		expect_firing(kelp, 250, 5, -EDEADLK);
		expect_firing(kelp, 300, 3, -EDEADLK);
		expect_silence(kelp);
		assert_int_equal(counters_of(kelp).fired_timers, 6);
		assert_int_equal(counters_of(kelp).pending_timers, 0);
	}
}

static void times_may_be_absolute_past_or_never(void **state UNUSED)
{
	IN_EACH_MODE(kelp)
	{
		for (u32 key = 0; key < 3; key++)
			arm(kelp, IN_ARRAY, key, CALLBACK_REPEAT, HOUR, 0);
		obey(kelp, 500, COMMAND(START, IN_ARRAY, 0, 700, ABSOLUTE | PINNED));
		obey(kelp, 500, COMMAND(START, IN_ARRAY, 1, -1));
		obey(kelp, 500, COMMAND(START, IN_ARRAY, 2, 20, ABSOLUTE));
		pass_time(kelp, UINT64_MAX);
		expect_firing(kelp, 500, 2, -EDEADLK);
		expect_firing(kelp, 700, 0, -EDEADLK);
		expect_silence(kelp);
	}
}

static void an_element_that_goes_takes_its_timer(void **state UNUSED)
{
	const u64 value[4] = { 0, 0, 1, 1 };

	IN_EACH_MODE(kelp)
	{
		for (u32 map = IN_ARRAY; map <= IN_RECENT; map++) {
			for (u32 key = 0; key < 3; key++)
				arm(kelp, map, key, CALLBACK_REPEAT, 100, 0);
			obey(kelp, 0, COMMAND(PUT, map, 0));
			assert_int_equal(obey(kelp, 0, COMMAND(START, map, 0, 1)), -EINVAL);
			assert_int_equal(obey(kelp, 0, COMMAND(CANCEL, map, 1)), 1);
		}
		assert_int_equal(kelp_map_update(kelp, "array", &(u32){ 2 }, 4, value, 32), 0);
		assert_int_equal(obey(kelp, 0, COMMAND(CANCEL, IN_ARRAY, 2)), -EINVAL);
		assert_int_equal(kelp_map_delete(kelp, "hash", &(u32){ 2 }, 4), 0);
		assert_int_equal(counters_of(kelp).pending_timers, 1);
		for (u32 key = 3; key < 3 * TIMER_SLOTS; key++)
			obey(kelp, 0, COMMAND(PUT, IN_RECENT, key));
		pass_time(kelp, HOUR);
		expect_silence(kelp);
	}
}

static void the_host_sees_no_timer_and_cannot_copy_one(void **state UNUSED)
{
	IN_EACH_MODE(kelp)
	{
		struct kelp *next = open_mode(mode, (struct kelp_options){ 0 });
		struct kelp_buffer losses;
		u64 value[4];

		arm(kelp, IN_HASH, 1, CALLBACK_REPEAT, 100, 7);
		assert_int_equal(kelp_map_lookup(kelp, "hash", &(u32){ 1 }, 4, value, 32), 0);
		assert_memory_equal(value, ((u64[]){ 100, 7, 0, 0 }), sizeof(value));
		/* A timer of its own keeps the next from taking on those of the old. */
		arm(next, IN_HASH, 2, CALLBACK_REPEAT, 100, 7);
		assert_int_equal(kelp_take_over(next, kelp, NULL), -ENOTEMPTY);
		assert_int_equal(kelp_take_over(next, kelp, &losses), 0);
		assert_contains(losses.data, "map 'hash': its timers");
		assert_int_equal(obey(next, 0, COMMAND(INIT, IN_HASH, 1, CLOCK_BOOTTIME)), 0);
		free(losses.data);
		kelp_close(next);
	}
}

static void a_long_gap_costs_one_budget_of_fuel(void **state UNUSED)
{
	IN_EACH_MODE(kelp, .fuel = 100 * FIRING_FUEL)
	{
		struct kelp_event event;

		arm(kelp, IN_ARRAY, 0, CALLBACK_REPEAT, 1000, UINT64_MAX);
		pass_time(kelp, HOUR);
		assert_in_range(counters_of(kelp).fired_timers, 50, 100);
		assert_int_equal(counters_of(kelp).timer_overruns, 1);
		while (kelp_next_event(kelp, &event) == 1)
			continue;
		pass_time(kelp, HOUR + 1000);
		expect_firing(kelp, HOUR, 0, -EDEADLK);
		expect_firing(kelp, HOUR + 1000, 0, -EDEADLK);
		expect_silence(kelp);
	}
}

static void a_long_callback_fails_alone(void **state UNUSED)
{
	IN_EACH_MODE(kelp, .fuel = 10000)
	{
		arm(kelp, IN_HASH, 0, CALLBACK_SPIN, 10, 0);
		pass_time(kelp, 10);
		assert_int_equal(counters_of(kelp).failed_timers, 1);
		assert_int_equal(obey(kelp, 10, COMMAND(CANCEL, IN_HASH, 0)), 0);
	}
}

static u64 pause_handle(void *kelp, const union kelp_arg *args UNUSED)
{
	kelp_pause(*(struct kelp **)kelp, KELP_PAUSE_SOON);
	return 0;
}

static void a_pause_comes_between_two_firings(void **state UNUSED)
{
	struct kelp *kelp;
	const struct kelp_helper helper = { .name = "pause_handle",
					    .function = pause_handle,
					    .context = (void *)&kelp };
	struct kelp_packet packets[2] = { { .time_ns = 0 }, { .time_ns = 35 } };
	u32 verdicts[2];

	kelp = must_open((struct kelp_source){ .name = TEST_PROG("calls/timers") },
			 &(struct kelp_options){
				 .program = "pausing", .helpers = &helper, .helper_count = 1 });
	assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 1);
	for (u64 fired = 1; fired <= 3; fired++) {
		assert_int_equal(packets[1].status, KELP_STATUS_NOT_RUN);
		assert_int_equal(counters_of(kelp).fired_timers, fired);
		assert_int_equal(kelp_run(kelp, packets + 1, 1, verdicts + 1), fired < 3);
	}
	assert_int_equal(verdicts[1], 7);
	kelp_close(kelp);
}

/* Runs the @callback twice, on a value whose first word is its own. */
static struct kelp *fire_twice(const char *callback, u32 flags)
{
	struct kelp_packet packets[3] = { { .time_ns = 0 }, { .time_ns = 10 }, { .time_ns = 20 } };
	struct kelp *kelp;
	u32 verdicts[3];
	char text[1024];

	snprintf(text, sizeof(text),
		 ".map m, array, key=4, value=32, entries=1, timer=8\n"
		 "r1 = m ll; r2 = r10; r2 += -4; call map_lookup_elem; r6 = r0; r6 += 8;"
		 "r1 = r6; r2 = m ll; r3 = 1; call timer_init;"
		 "r1 = r6; r2 = f ll; call timer_set_callback;"
		 "r1 = r6; r2 = 10; r3 = 0; call timer_start; exit; f: %s; r0 = 0; exit",
		 callback);
	kelp = must_open(assembly_source(text), &(struct kelp_options){ .flags = flags });
	assert_int_equal(kelp_run(kelp, packets, 3, verdicts), 0);
	assert_int_equal(counters_of(kelp).fired_timers, 2);
	return kelp;
}

static u64 first_word_after(const char *callback, u32 flags)
{
	struct kelp *kelp = fire_twice(callback, flags);
	u64 value[4];

	assert_int_equal(kelp_map_lookup(kelp, "m", &(u32){ 0 }, 4, value, sizeof(value)), 0);
	kelp_close(kelp);
	return value[0];
}

static void a_callback_has_large_frames_addresses_and_guards(void **state UNUSED)
{
	static const char large[] = "r1 = *(u64 *)(r3 + 0); *(u64 *)(r10 - 4000) = r1;"
				    "r1 = *(u64 *)(r10 - 4000); r1 += 3; *(u64 *)(r3 + 0) = r1";
	static const char addresses[] = "r0 = *(u32 *)(r2 + 0); r0 += r1; r0 ^= r2; r0 ^= r3;"
					"*(u64 *)(r3 + 0) = r0";
	static const char guarded[] = "r1 = *(u8 *)(r3 + 0); r1 += r3; *(u8 *)(r1 + 0) = 8";

	assert_int_equal(first_word_after(addresses, 0),
			 first_word_after(addresses, KELP_INTERPRET));
	for (u32 flags = 0; flags <= KELP_INTERPRET; flags += KELP_INTERPRET) {
		struct kelp *kelp = fire_twice(guarded, flags | KELP_GUARD);
		struct kelp_guard guard;

		assert_int_equal(counters_of(kelp).failed_timers, 1);
		assert_int_equal(kelp_get_guard(kelp, 0, &guard), 0);
		assert_int_equal(guard.stopped, 1);
		kelp_close(kelp);
		assert_int_equal(first_word_after(large, flags), 6);
	}
}

static u64 failures_of(const char *callback, u32 flags)
{
	struct kelp *kelp = fire_twice(callback, flags);
	const u64 failures = counters_of(kelp).failed_timers;

	kelp_close(kelp);
	return failures;
}

/* Each callback moves its argument, which must not count against the next. */
static void a_guard_measures_a_callbacks_arguments_afresh(void **state UNUSED)
{
	static const char in_value[] = "r1 = *(u8 *)(r3 + 1); r1 += 4; r3 += r1;"
				       "*(u8 *)(r3 + 0) = 1";
	static const char in_key[] = "r1 = *(u8 *)(r3 + 1); r1 += 2; r2 += r1;"
				     "r0 = *(u8 *)(r2 + 0); *(u8 *)(r3 + 0) = r0";
	/* The first leaves r3 40 bytes before the value, and the second reads 41 into it. */
	static const char outside[] = "r6 = r3; r1 = *(u8 *)(r6 + 0); *(u8 *)(r6 + 0) = 40;"
				      "r3 += r1; r0 = *(u8 *)(r3 + 1); *(u8 *)(r6 + 1) = r0;"
				      "r3 += -40";

	for (u32 flags = KELP_GUARD; flags <= (KELP_GUARD | KELP_INTERPRET);
	     flags += KELP_INTERPRET) {
		assert_int_equal(failures_of(in_value, flags), 0);
		assert_int_equal(failures_of(in_key, flags), 0);
		assert_int_equal(failures_of(outside, flags), 1);
	}
}

/* Each timer's time and its place among the starts, as a list that is searched. */
struct model {
	u64 due[TIMER_SLOTS], order[TIMER_SLOTS], starts;
};

static void expect_due(struct kelp *kelp, struct model *model, u64 time, u64 packet)
{
	for (;;) {
		u32 first = TIMER_SLOTS;

		for (u32 key = 0; key < TIMER_SLOTS; key++)
			if (model->order[key] && model->due[key] <= time &&
			    (first == TIMER_SLOTS || model->due[key] < model->due[first] ||
			     (model->due[key] == model->due[first] &&
			      model->order[key] < model->order[first])))
				first = key;
		if (first == TIMER_SLOTS)
			return;
		assert_int_equal(expect_firing(kelp, model->due[first], first, -EDEADLK).packet,
				 packet);
		model->order[first] = 0;
	}
}

static void the_order_follows_a_model_at_any_batch_size(void **state UNUSED)
{
	enum { PACKETS = 1200, SET_UP = 4 * TIMER_SLOTS };
	static const size_t batch_sizes[ARRAY_SIZE(modes)] = { PACKETS, 1, 50, 3 };
	static struct timer_command commands[PACKETS];
	static struct kelp_packet packets[PACKETS];
	static u32 verdicts[PACKETS];
	struct random random = { 16 };

	for (u32 i = 0; i < PACKETS; i++) {
		const u32 key = random_u64(&random) % TIMER_SLOTS;

		commands[i] = COMMAND(START, IN_HASH, key, random_u64(&random) % 100);
		packets[i] = packet_of(&commands[i], i / 2);
	}
	IN_EACH_MODE(kelp)
	{
		struct model model = { 0 };

		for (u32 key = 0; key < TIMER_SLOTS; key++)
			arm(kelp, IN_HASH, key, CALLBACK_REPEAT, HOUR, 0);
		for (size_t i = 0; i < PACKETS; i += batch_sizes[mode])
			assert_int_equal(kelp_run(kelp, packets + i, batch_sizes[mode], verdicts),
					 0);
		for (u32 i = 0; i < PACKETS; i++) {
			expect_due(kelp, &model, packets[i].time_ns, SET_UP + i);
			model.due[commands[i].key] = packets[i].time_ns + commands[i].number;
			model.order[commands[i].key] = ++model.starts;
		}
		expect_silence(kelp);
		assert_true(counters_of(kelp).fired_timers > PACKETS / 8);
	}
}

/* The kernel's timers run on its own clock, so none is let fire. */
static void the_helpers_agree_with_the_kernel(void **state UNUSED)
{
	static const u16 verbs[] = { TIMER_PUT, TIMER_DELETE, TIMER_INIT,  TIMER_INIT,	TIMER_SET,
				     TIMER_SET, TIMER_START,  TIMER_START, TIMER_CANCEL };
	struct random random = { 16 };
	struct comparison comparison;
	u32 cancelled = 0;

	compare_open(&comparison, TEST_PROG("calls/timers"),
		     &(struct kelp_options){ .program = "plain" });
	for (u32 i = 0; i < 1500; i++) {
		struct timer_command command = {
			.verb = verbs[random_u64(&random) % ARRAY_SIZE(verbs)],
			random_u64(&random) % 3,
			0,
			HOUR
		};
		struct frame frame = { .bytes = (const u8 *)&command, .len = sizeof(command) };
		char name[64];

		if (command.verb == TIMER_INIT)
			command.number = random_u64(&random) % 2 ? CLOCK_MONOTONIC :
								   random_u64(&random) % 18;
		if (command.verb == TIMER_START)
			command.flags = random_u64(&random) % 3 * PINNED;
		snprintf(name, sizeof(name), "command %u: %u on map %u", i, command.verb,
			 command.map);
		comparison.case_name = name;
		compare_run(&comparison, &frame, 1);
		cancelled += frame.verdict == 1;
	}
	assert_true(cancelled);
	assert_true(compare_maps(&comparison));
	compare_close(&comparison);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_timer_fires_at_its_time_before_the_next_packet),
		cmocka_unit_test(times_may_be_absolute_past_or_never),
		cmocka_unit_test(an_element_that_goes_takes_its_timer),
		cmocka_unit_test(the_host_sees_no_timer_and_cannot_copy_one),
		cmocka_unit_test(a_long_gap_costs_one_budget_of_fuel),
		cmocka_unit_test(a_long_callback_fails_alone),
		cmocka_unit_test(a_pause_comes_between_two_firings),
		cmocka_unit_test(a_callback_has_large_frames_addresses_and_guards),
		cmocka_unit_test(a_guard_measures_a_callbacks_arguments_afresh),
		cmocka_unit_test(the_order_follows_a_model_at_any_batch_size),
		cmocka_unit_test(the_helpers_agree_with_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
