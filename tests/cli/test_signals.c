/* The command under signals, and what it shows of a slow run. */
#include <pcap/dlt.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(program) "run " TEST_PROG("pausing") " --program " program " "

/* An endless program would take days over this many packets. */
enum { MANY = 100000 };

static void write_capture(size_t count)
{
	struct frame *frames = calloc(count, sizeof(*frames));

	assert_non_null(frames);
	write_frames("in.pcap", DLT_EN10MB, frames, count);
	free(frames);
}

/* The pipe stays open, and ends in the middle of a record. */
static void feed(const struct background *command, size_t count)
{
	size_t size;
	char *bytes;

	write_capture(count + 1);
	bytes = read_whole_file(scratch_path("in.pcap"), &size);
	assert_int_equal(write(command->input, bytes, size - 1), size - 1);
	free(bytes);
}

static void await_statistics(struct background *command, const char *part)
{
	do {
		kill(command->pid, SIGUSR1);
		background_await(command, "so far");
	} while (!strstr(command->text, part));
}

static void a_signal_on_a_pipe_loses_nothing(UNUSED void **state)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct background command;

	signal(SIGHUP, SIG_DFL);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		assert_status(run_shell("rm -rf out && mkdir out"), 0);
		background_start(&command, RUN("count") "-r - --dump out/d.json -w out/w.pcap "
							"--verdicts out/v.txt");
		feed(&command, 100);
		await_statistics(&command, "100 packets: 100 XDP_PASS");
		assert_int_equal(background_end(&command, signals[i]), 128 + signals[i]);
		assert_contains(command.text, "kelp: 100 packets: 100 XDP_PASS");
		assert_string_equal(
			run_shell("ls -A out; grep -c 2 out/v.txt; grep packets out/d.json;"
				  "kelp filter -r out/w.pcap --count")
				.out,
			"d.json\nv.txt\nw.pcap\n100\n  \"packets\": 100,\n100 packets\n");
	}
}

static void a_filter_gives_its_count(UNUSED void **state)
{
	struct background command;

	background_start(&command, "filter -r - --count 'len > 10' >&2");
	feed(&command, 7);
	await_statistics(&command, "7 packets, 7 matched");
	assert_int_equal(background_end(&command, SIGINT), 128 + SIGINT);
	assert_string_equal(command.text,
			    "kelp: standard input: stopped by SIGINT before its end\n7 packets\n");
}

static void a_slow_run_leaves_the_old_dump_alone(UNUSED void **state)
{
	static const char *const commands[] = {
		RUN("endless") "-r in.pcap --dump d.json",
		RUN("endless") "-r in.pcap --dump d.json --no-sandbox --engine interp --fuel 1000000",
	};
	struct background command;

	write_capture(MANY);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		assert_status(run_shell("rm -f d.json*; echo old >d.json; chmod 640 d.json"), 0);
		background_start(&command, commands[i]);
		background_await(&command, "packet 1 ran out of fuel");
		assert_int_equal(background_end(&command, SIGTERM), 128 + SIGTERM);
		assert_contains(command.text, "the state so far is in d.json.partial");
		assert_string_equal(run_shell("cat d.json; stat -c %%a d.json.partial;"
					      "grep -c '\"packets\": [1-9]' d.json.partial")
					    .out,
				    "old\n640\n1\n");
	}
}

static void one_packet_without_end_shows_progress_and_can_be_stopped(UNUSED void **state)
{
	struct background command;

	write_capture(1);
	background_start_on_terminal(&command, RUN("endless") "-r in.pcap --fuel 1000000000000000");
	background_read(&command, '%');
	assert_contains(command.text, "0 packets, 0 MB read");
	assert_int_equal(background_end(&command, SIGINT), 128 + SIGINT);
	assert_contains(command.text, "out of fuel: 1");
}

/* Nobody reads the events, so the first signal can never finish them. */
static void a_second_signal_ends_at_once(UNUSED void **state)
{
	struct background command;
	FILE *events;

	write_capture(100);
	assert_int_equal(mkfifo(scratch_path("events"), 0600), 0);
	background_start(&command, RUN("flood") "-r in.pcap --events events");
	events = fopen(scratch_path("events"), "r");
	assert_non_null(events);
	assert_int_equal(getc(events), '{');
	kill(command.pid, SIGINT);
	assert_int_equal(background_end(&command, SIGTERM), -SIGTERM);
	fclose(events);
}

static void a_pipe_with_no_writer_can_be_left(UNUSED void **state)
{
	struct background command;

	assert_int_equal(mkfifo(scratch_path("silent"), 0600), 0);
	background_start(&command, RUN("count") "-r silent --dump none.json");
	while (run_shell("ls -l /proc/%d/fd | grep -q silent", command.pid).status)
		assert_int_equal(kill(command.pid, 0), 0);
	assert_int_equal(background_end(&command, SIGINT), 128 + SIGINT);
	assert_int_not_equal(access(scratch_path("none.json"), F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_signal_on_a_pipe_loses_nothing),
		cmocka_unit_test(a_filter_gives_its_count),
		cmocka_unit_test(a_slow_run_leaves_the_old_dump_alone),
		cmocka_unit_test(one_packet_without_end_shows_progress_and_can_be_stopped),
		cmocka_unit_test(a_second_signal_ends_at_once),
		cmocka_unit_test(a_pipe_with_no_writer_can_be_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
