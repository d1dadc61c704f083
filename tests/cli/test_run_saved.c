/* `kelp run --save` and `--restore`. */
#include <pcap/dlt.h>
#include <signal.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/frames.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define VERSION_1 SOURCE_DIR "/tests/saved/version_1"
#define COUNTER "run '" VERSION_1 "/counter.s' "

/* Each flow has one packet. */
static void write_flows(const char *name, u32 flows)
{
	struct capture_file file = { 0 };
	u8 bytes[MAX_FRAME_HEADERS];

	file_pcap_header(&file, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	for (u32 flow = 0; flow < flows; flow++)
		file_pcap_record(&file, 1, bytes,
				 frame_make(bytes, &(struct segment){ flow, .is_udp = true }).len);
	file_save(&file, name);
}

static void assert_verdicts(const char *options, const char *wanted)
{
	const struct outcome outcome = run_shell("kelp " COUNTER "--verdicts - %s", options);

	assert_status(outcome, 0);
	assert_string_equal(outcome.out, wanted);
}

static void a_run_goes_on_in_one_file(UNUSED void **state)
{
	write_flows("two.pcap", 2);
	assert_verdicts("-r two.pcap --restore day --save day", "1\n17\n");
	assert_verdicts("-r two.pcap --restore day --save day --engine interp", "2\n18\n");
	assert_verdicts("-r two.pcap --restore - --no-sandbox <day", "3\n19\n");
	assert_string_equal(run_shell("stat -c %%a day").out, "600\n");
}

/* It was saved after two packets of each of two flows. */
static void version_1_opens_whole(UNUSED void **state)
{
	write_flows("three.pcap", 3);
	assert_verdicts("-r three.pcap --restore '" VERSION_1 "/counter.state' --dump d",
			"3\n19\n33\n");
	assert_string_equal(run_shell("grep -c key d").out, "3\n");
}

static void a_bad_file_ends_the_run_before_any_output(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "head -c 99 '" VERSION_1 "/counter.state' >bad",
		  "bad: the saved state is cut off" },
		{ "echo '{}' >bad", "bad: this is not state" },
		{ "echo 'r0 = 0; exit' >other.s && rm bad && kelp run other.s --save bad",
		  "other code" },
		{ "rm bad", "bad: No such file" },
	};

	write_flows("two.pcap", 2);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct outcome outcome;

		assert_status(run_shell("%s", cases[i][0]), 0);
		outcome = run_shell("kelp " COUNTER
				    "-r two.pcap --restore bad --save new -w new.pcap");
		assert_status(outcome, 2);
		assert_contains(outcome.err, cases[i][1]);
		assert_string_equal(run_shell("ls | grep new").out, "");
	}
}

/* The waits grow, from before the command has started until it finishes in time. */
static void a_kill_at_any_moment_leaves_whole_state(UNUSED void **state)
{
	enum { FLOWS = 20000, FIRST_WAIT_US = 1000 };

	require_real_kernel("the sandbox");
	write_flows("many.pcap", FLOWS);
	assert_status(run_shell("kelp " COUNTER "-r many.pcap --save old && kelp " COUNTER
				"-r many.pcap --restore old --save new && ! cmp -s old new"),
		      0);
	for (u32 wait = FIRST_WAIT_US, round = 0, finished = 0; finished < 2; round++) {
		struct background command;
		int status;

		assert_status(run_shell("cp old state"), 0);
		background_start(&command, COUNTER "-r many.pcap --restore state --save state");
		usleep(wait);
		if (round % 2)
			background_kill_worker(&command);
		status = background_end(&command, round % 2 ? 0 : SIGKILL);
		assert_int_not_equal(status, -SIGALRM); /* it hung */
		finished += !status && !(round % 2);
		assert_status(run_shell("cmp -s state old || cmp state new"), 0);
		wait += wait / 8;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_goes_on_in_one_file),
		cmocka_unit_test(version_1_opens_whole),
		cmocka_unit_test(a_bad_file_ends_the_run_before_any_output),
		cmocka_unit_test(a_kill_at_any_moment_leaves_whole_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
