/* kelp_stream.h: holes, conflicts, limits, memory and fuel. */
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

/* In the verdicts of the program "holds", above the bytes that are ready. */
enum { CONFLICT = 1 << 29, HOLE = 1 << 30 };
#define BROKEN (1U << 31)

enum { ORIGIN = -1000, MSS = 1400 };

static struct kelp *open_stream(const char *program, u32 limit, struct kelp_options options)
{
	options.program = program;
	options.settings = &(struct kelp_setting){ "limit", &limit, sizeof(limit) };
	options.setting_count = 1;
	return must_open((struct kelp_source){ .name = TEST_PROG("streams") }, &options);
}

static u32 send_segment(struct kelp *kelp, struct segment segment)
{
	u8 bytes[MAX_FRAME_HEADERS + MSS];
	struct kelp_packet packet = frame_make(bytes, &segment);
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return verdict;
}

static struct segment data(u32 place, const char *text, u32 size)
{
	return (struct segment){
		.flags = TH_ACK, .sequence = ORIGIN + place, .payload = text, .size = size
	};
}

static u32 send_text(struct kelp *kelp, u32 place, const char *text)
{
	return send_segment(kelp, data(place, text, strlen(text)));
}

static u32 acknowledge(struct kelp *kelp, u32 flow, u32 place)
{
	return send_segment(kelp, (struct segment){ .flow = flow,
						    .is_reply = true,
						    .flags = TH_ACK,
						    .acknowledged = ORIGIN + place });
}

static struct kelp *start(const char *program, u32 limit, struct kelp_options options)
{
	struct kelp *kelp = open_stream(program, limit, options);

	send_segment(kelp, (struct segment){ .flags = TH_SYN, .sequence = ORIGIN - 1 });
	return kelp;
}

static struct kelp *start_holding(u32 flags)
{
	return start("holds", 1 << 20, (struct kelp_options){ .flags = flags });
}

static struct kelp_counters close_and_count(struct kelp *kelp)
{
	struct kelp_counters counters;

	assert_int_equal(kelp_flush(kelp), 0);
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	kelp_close(kelp);
	return counters;
}

static const u32 modes[] = { 0, KELP_IN_PROCESS | KELP_CHECK_HEAP,
			     KELP_IN_PROCESS | KELP_CHECK_HEAP | KELP_INTERPRET };

#define for_each_mode(mode) for (const u32 *mode = modes; mode < modes + ARRAY_SIZE(modes); mode++)

static void a_hole_needs_both_an_acknowledgement_and_later_data(UNUSED void **state)
{
	for_each_mode(mode) {
		struct kelp *kelp = start_holding(*mode);
		struct kelp_counters counters;

		assert_int_equal(acknowledge(kelp, 0, 4), 0);
		assert_int_equal(send_text(kelp, 0, "abcd"), 4);
		assert_int_equal(send_text(kelp, 8, "ijkl"), 4);
		assert_int_equal(acknowledge(kelp, 0, 4), 4);
		assert_int_equal(acknowledge(kelp, 0, 6), 4 | HOLE | BROKEN);
		assert_int_equal(send_text(kelp, 4, "efgh"), 4 | HOLE | BROKEN);
		counters = close_and_count(kelp);
		assert_true(counters.stream_holes == 1 && counters.broken_streams == 1);
	}
}

static void a_cut_is_a_hole_once_the_stream_reaches_it(UNUSED void **state)
{
	for (u32 captured = 0; captured < 3; captured += 2) {
		struct kelp *kelp = start_holding(0);
		struct segment cut = data(4, "efghijklmn", 10);

		cut.snap_length = 54 + captured;
		assert_int_equal(send_segment(kelp, cut), 0);
		assert_int_equal(send_text(kelp, 0, "abcd"), (4 + captured) | HOLE | BROKEN);
		kelp_close(kelp);
	}
}

static void a_hole_that_is_stepped_over_breaks_nothing(UNUSED void **state)
{
	struct kelp *kelp = start("copies", 100, (struct kelp_options){ 0 });
	struct kelp_counters counters;

	acknowledge(kelp, 0, 10);
	send_text(kelp, 10, "abcd");
	send_text(kelp, 20, "efgh");
	counters = close_and_count(kelp);
	assert_true(counters.stream_holes == 2 && counters.broken_streams == 0);
}

static void copies_are_compared_until_they_are_acknowledged(UNUSED void **state)
{
	for_each_mode(mode) {
		struct kelp *kelp = start_holding(*mode);

		send_text(kelp, 0, "abcd");
		acknowledge(kelp, 0, 2);
		assert_int_equal(send_text(kelp, 0, "XXcdef"), 6);
		assert_int_equal(send_segment(kelp, data(5, "", 1)), 6);
		assert_int_equal(send_text(kelp, 0, "abX"), 6 | CONFLICT);
		send_text(kelp, 10, "klm");
		send_text(kelp, 9, "jkX");
		assert_int_equal(close_and_count(kelp).stream_conflicts, 2);
	}
}

/* Sends bytes 1 to @limit in pieces of @size, in a random order, and then byte 0. */
static void fill_backwards(u32 limit, u32 size, u64 fuel)
{
	struct kelp *kelp = start("holds", limit,
				  (struct kelp_options){ .flags = KELP_IN_PROCESS, .fuel = fuel });
	const u32 count = (limit - 1 + size - 1) / size;
	u32 *order = calloc(count, sizeof(*order));
	struct random random = { size };

	assert_non_null(order);
	for (u32 i = 0; i < count; i++) {
		const u32 other = random_below(&random, i + 1);

		order[i] = order[other];
		order[other] = 1 + i * size;
	}
	for (u32 i = 0; i < count; i++)
		assert_int_equal(
			send_segment(kelp, data(order[i], NULL, MIN(size, limit - order[i]))), 0);
	assert_int_equal(send_segment(kelp, data(0, NULL, 1)), limit);
	assert_int_equal(send_segment(kelp, data(limit, NULL, 1)), limit | BROKEN);
	free(order);
	kelp_close(kelp);
}

static void a_stream_holds_its_whole_limit_on_the_fuel_of_one_segment(UNUSED void **state)
{
	enum { FUEL = 10000 };

	fill_backwards(1 << 24, MSS, FUEL);
	fill_backwards(50000, 1, FUEL);
}

static u64 live_bytes(struct kelp *kelp)
{
	struct kelp_buffer snapshot;

	assert_int_equal(kelp_snapshot_heap(kelp, &snapshot), 0);
	free(snapshot.data);
	return snapshot.size;
}

static void an_idle_stream_keeps_no_buffer(UNUSED void **state)
{
	enum { SEGMENTS = 100, OBJECTS = 400 };
	struct kelp *kelp = start("copies", 1 << 20, (struct kelp_options){ 0 });

	acknowledge(kelp, 0, 0);
	for (u32 i = 0; i < SEGMENTS; i++)
		send_segment(kelp, data(i * MSS, NULL, MSS));
	assert_true(live_bytes(kelp) > (u64)SEGMENTS * MSS);
	acknowledge(kelp, 0, SEGMENTS * MSS - 10);
	assert_in_range(live_bytes(kelp), 1, 2 * OBJECTS + 20);
	acknowledge(kelp, 0, SEGMENTS * MSS);
	assert_in_range(live_bytes(kelp), 1, 2 * OBJECTS);
	kelp_close(kelp);
}

/* What they keep for comparing must not crowd out what they need. */
static void streams_whose_acknowledgements_are_missed_do_not_fill_the_heap(UNUSED void **state)
{
	enum { FLOWS = 40, SEGMENTS = 600 };
	struct kelp *kelp =
		open_stream("copies", 1 << 20, (struct kelp_options){ .heap_limit = 8 << 20 });
	struct kelp_event event;

	for (u32 i = 0; i < FLOWS * SEGMENTS; i++) {
		struct segment segment = data(i / FLOWS * MSS, NULL, MSS);

		segment.flow = i % FLOWS;
		if (i < FLOWS)
			acknowledge(kelp, segment.flow, 0);
		send_segment(kelp, segment);
		while (i % FLOWS == 0 && kelp_next_event(kelp, &event) == 1)
			continue;
	}
	assert_int_equal(close_and_count(kelp).broken_streams, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hole_needs_both_an_acknowledgement_and_later_data),
		cmocka_unit_test(a_cut_is_a_hole_once_the_stream_reaches_it),
		cmocka_unit_test(a_hole_that_is_stepped_over_breaks_nothing),
		cmocka_unit_test(copies_are_compared_until_they_are_acknowledged),
		cmocka_unit_test(a_stream_holds_its_whole_limit_on_the_fuel_of_one_segment),
		cmocka_unit_test(an_idle_stream_keeps_no_buffer),
		cmocka_unit_test(streams_whose_acknowledgements_are_missed_do_not_fill_the_heap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
