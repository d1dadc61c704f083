/* may_goto's budget, and the ending of a long packet on request, in both engines. */
#include <linux/bpf.h>

#include "runtime/instance.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

/* Each returns the rounds that it made. */
#define LOOPS                                                  \
	"spin:\nr0 = 0\nmay_goto +2\nr0 += 1\ngoto -3\nexit\n" \
	"ten:\nr0 = 0\nmay_goto +2\nr0 += 1\nif r0 < 10 goto -3\nexit\n"

static u32 verdict_of(const char *text, u64 fuel)
{
	u32 verdicts[2];

	for (u32 i = 0; i < 2; i++) {
		const struct kelp_options options = {
			.flags = KELP_IN_PROCESS | (i ? KELP_INTERPRET : 0), .fuel = fuel
		};
		struct kelp *kelp = must_open(assembly_source(text), &options);
		struct kelp_packet packet = { .data = &(u8){ 0 }, .len = 1 };

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdicts[i]), 0);
		assert_int_equal(packet.status, KELP_STATUS_OK);
		kelp_close(kelp);
	}
	assert_int_equal(verdicts[0], verdicts[1]);
	return verdicts[0];
}

static void each_frame_has_linuxs_count(UNUSED void **state)
{
	assert_int_equal(verdict_of("call spin\nr6 = r0\ncall ten\nr0 += r6\nexit\n" LOOPS, 0),
			 (1 << 23) + 10);
}

static void a_frame_that_spins_leaves_fuel_for_others(UNUSED void **state)
{
	enum { FUEL = 1 << 20 };

	assert_int_equal(verdict_of("r6 = 20\ncall spin\nr6 -= 1\nif r6 != 0 goto -3\n"
				    "call ten\nexit\n" LOOPS,
				    FUEL),
			 10);
	/* Its caller is one of them. */
	assert_int_equal(verdict_of("r6 = 0\nmay_goto +3\ncall spin\nr6 += 1\nif r6 < 10 goto -4\n"
				    "r0 = r6\nexit\n" LOOPS,
				    FUEL),
			 10);
}

static void nested_spinning_ends_with_a_verdict(UNUSED void **state)
{
	assert_int_equal(verdict_of("may_goto +2\ncall outer\ngoto -3\nr0 = 7\nexit\n"
				    "outer:\nmay_goto +2\ncall spin\ngoto -3\nexit\n" LOOPS,
				    1 << 20),
			 7);
}

static uint64_t ask_to_end(void *handle, UNUSED const union kelp_arg *args)
{
	kelp_pause(*(struct kelp **)handle, KELP_PAUSE_AT_ONCE);
	return 0;
}

enum { SKIPPED = 4096, DEFAULT_ROUNDS = DEFAULT_FUEL / SKIPPED };

/* Each round pays for many instructions that it skips, and runs the loop @inner. */
static void assert_status_when_asked(u32 rounds, const char *inner, enum kelp_status expected)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	fprintf(out,
		".file \"asked\"\nr7 = r2\ncall ask_to_end\nr6 = 0\nagain:\n%s"
		"if r7 == 1 goto next\n",
		inner);
	for (int i = 0; i < SKIPPED; i++)
		fputs("r0 = 1\n", out);
	fprintf(out, "next: r6 += 1\nif r6 < %u goto again\nexit\n", rounds);
	assert_int_equal(fclose(out), 0);
	for (u32 i = 0; i < 2; i++) {
		struct kelp *kelp;
		const struct kelp_helper helper = {
			"ask_to_end", ask_to_end, (void *)&kelp, { 0 }
		};
		const struct kelp_options options = {
			.flags = KELP_IN_PROCESS | (i ? KELP_INTERPRET : 0),
			.fuel = 1ULL << 40,
			.helpers = &helper,
			.helper_count = 1,
		};
		struct kelp_packet packet = { .data = &(u8){ 0 }, .len = 1 };
		u32 verdict;

		kelp = must_open(assembly_source(text), &options);
		assert_true(kelp_run(kelp, &packet, 1, &verdict) >= 0);
		assert_int_equal(packet.status, expected);
		kelp_close(kelp);
	}
	free(text);
}

static void only_a_packet_past_the_default_fuel_ends_at_once(UNUSED void **state)
{
	static const char *const inner_loops[] = { "", "r1 = 0\nr1 += 1\nif r1 < 4 goto -2\n" };

	for (size_t i = 0; i < ARRAY_SIZE(inner_loops); i++) {
		assert_status_when_asked(DEFAULT_ROUNDS / 2, inner_loops[i], KELP_STATUS_OK);
		assert_status_when_asked(DEFAULT_ROUNDS * 2, inner_loops[i],
					 KELP_STATUS_OUT_OF_FUEL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_frame_has_linuxs_count),
		cmocka_unit_test(a_frame_that_spins_leaves_fuel_for_others),
		cmocka_unit_test(nested_spinning_ends_with_a_verdict),
		cmocka_unit_test(only_a_packet_past_the_default_fuel_ends_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
