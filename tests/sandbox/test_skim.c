/* kelp_skim() through a worker: its results, files that shrink, and workers that lie. */
#include <errno.h>
#include <fcntl.h>
#include <pcap/dlt.h>
#include <unistd.h>

#include "tests/support/capture_file.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"
#include "tests/support/traffic.h"

#define EXPRESSION "tcp port 25"

static struct kelp_skimmed skimmed;

static struct kelp_stretch stretch_of(enum traffic_sizes sizes, u64 size, u64 packets)
{
	FILE *file = fopen(scratch_path("in"), "we");

	assert_non_null(file);
	traffic_write(file, TRAFFIC_PCAP, sizes, size, packets);
	assert_int_equal(fclose(file), 0);
	return (struct kelp_stretch){ .fd = open(scratch_path("in"), O_RDONLY | O_CLOEXEC),
				      .size = KELP_MAX_STRETCH,
				      .offset = 24,
				      .snap_length = 65535,
				      .ns_per_tick = 1000,
				      .quiet = 1 };
}

static void assert_picks_all_matches(struct kelp *kelp, struct kelp_stretch stretch,
				     const struct found *found)
{
	size_t next = 0;

	do {
		const struct kelp_pick *pick = skimmed.picks;

		assert_int_equal(kelp_skim(kelp, &stretch, &skimmed), 0);
		for (u32 i = 0; i < skimmed.packets; i++) {
			const bool is_picked =
				pick < skimmed.picks + skimmed.pick_count && pick->index == i;
			u32 verdict;

			assert_int_equal(
				kelp_run(kelp, &found->packets[next++].packet, 1, &verdict), 0);
			assert_int_equal(is_picked ? pick++->verdict : 0, verdict);
		}
		stretch.offset += skimmed.size;
	} while (skimmed.size);
	assert_int_equal(next, found->count);
}

/* The mixed file is long enough for the forerunner's ring to wrap, and to be unmapped in parts. */
static void picks_are_the_packets_that_match(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source(EXPRESSION), NULL);

	for (enum traffic_sizes sizes = TRAFFIC_SMALL; sizes <= TRAFFIC_MIXED; sizes++) {
		struct kelp_stretch stretch = stretch_of(sizes, 20000000, 90000);
		struct found found = read_with_libpcap(scratch_path("in"));

		assert_picks_all_matches(kelp, stretch, &found);
		stretch.flags = KELP_STRETCH_COPY;
		assert_picks_all_matches(kelp, stretch, &found);
		found_release(&found);
		close(stretch.fd);
	}
	kelp_close(kelp);
}

static u64 cut_file(UNUSED void *context, UNUSED const union kelp_arg *args)
{
	return truncate(scratch_path("in"), 100000);
}

static void a_worker_outlives_a_file_that_shrinks(UNUSED void **state)
{
	const struct kelp_helper helper = { "cut", .function = cut_file };
	const struct kelp_options options = { .helpers = &helper, .helper_count = 1 };
	const struct kelp_stretch stretch = stretch_of(TRAFFIC_MIXED, 4000000, UINT64_MAX);
	struct kelp *kelp =
		must_open(assembly_source("call_extern 32768\nr0 = 0\nexit\n"), &options);

	assert_int_equal(kelp_skim(kelp, &stretch, &skimmed), 0);
	assert_in_range(skimmed.size, 1, 100000 + TRAFFIC_MAX_FRAME);
	assert_int_equal(must_run(kelp), 0);
	kelp_close(kelp);
	close(stretch.fd);
}

static void assert_refused(struct kelp *kelp, struct kelp_stretch stretch, const char *reason)
{
	assert_int_equal(kelp_skim(kelp, &stretch, &skimmed), -EINVAL);
	assert_contains(kelp_last_error(kelp)->message, reason);
	assert_int_equal(skimmed.size, 0);
}

static void no_worker_can_write_the_file(UNUSED void **state)
{
	struct kelp_stretch stretch = stretch_of(TRAFFIC_SMALL, 1000, UINT64_MAX);
	struct kelp *kelp =
		open_rogue(expression_source(""), "write-file", POST_FIRST_CALL, 0, 0, NULL);
	struct found found;

	assert_int_equal(kelp_skim(kelp, &stretch, &skimmed), -EPIPE);
	kelp_close(kelp);
	found = read_with_libpcap(scratch_path("in"));
	assert_true(found.is_whole && found.count);
	found_release(&found);

	kelp = must_open(assembly_source("if r2 == 0 goto +1\n*(u8 *)(r1 + 0) = 0\nr0 = 0\nexit\n"),
			 NULL);
	assert_refused(kelp, stretch, "may write");
	kelp_close(kelp);
	close(stretch.fd);

	kelp = must_open(expression_source(""), NULL);
	stretch.fd = open(scratch_path("in"), O_RDWR | O_CLOEXEC);
	assert_refused(kelp, stretch, "for reading only");
	stretch.reserved[0] = 1;
	assert_refused(kelp, stretch, "reserved");
	kelp_close(kelp);
	close(stretch.fd);
}

static void a_worker_that_lies_is_lost(UNUSED void **state)
{
	static const char *const deeds[] = { "nothing",	      "skim-past-end", "pick-overlapping",
					     "pick-past-end", "count-more",    "pick-too-many" };
	const struct kelp_stretch stretch = stretch_of(TRAFFIC_MIXED, 100000, UINT64_MAX);

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		struct kelp *kelp =
			open_rogue(expression_source(""), deeds[i], POST_FIRST_CALL, 0, 0, NULL);

		assert_int_equal(kelp_skim(kelp, &stretch, &skimmed), i ? -EPIPE : 0);
		assert_int_equal(!skimmed.pick_count, !!i);
		kelp_close(kelp);
	}
	close(stretch.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(picks_are_the_packets_that_match),
		cmocka_unit_test(a_worker_outlives_a_file_that_shrinks),
		cmocka_unit_test(no_worker_can_write_the_file),
		cmocka_unit_test(a_worker_that_lies_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
