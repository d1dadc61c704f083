/*
 * libbpf, bpftool and cilium/ebpf under kelp exec. tests/exec/linux/ has what the clients print as
 * root on Linux 6.18, which is checked where that is the kernel.
 */
#include <sys/utsname.h>

#include "tests/exec/unprivileged.h"
#include "tests/support/kernel.h"

#define IN_LINUX \
	"PATH=$PATH:/usr/sbin; unshare --mount sh -c 'mount -t bpf bpf /sys/fs/bpf && \"$@\"' sh "
#define UNVERIFIED \
	"kelp: program 'elsewhere' is of a type that kelp lacks, so it is not verified and cannot run\n"

static const struct client {
	const char *name, *command, *messages;
} clients[] = {
	{ "skeleton", "./skeleton", UNVERIFIED },
	{ "maps", "./maps", "" },
	{ "bpftool", "sh -s served.bpf.o <" CLIENTS "bpftool.sh", UNVERIFIED },
};

static void assert_transcript(struct outcome outcome, const struct client *client)
{
	char path[256], *wanted;

	snprintf(path, sizeof(path), SOURCE_DIR "/tests/exec/linux/%s.txt", client->name);
	wanted = read_whole_file(path, NULL);
	assert_string_equal(outcome.out, wanted);
	assert_int_equal(outcome.status, 0);
	free(wanted);
}

static void clients_get_what_linux_gives(UNUSED void **state)
{
	static const char *const ways[] = { "", "--engine interp", "--no-sandbox" };

	build_client("skeleton");
	build_client("maps");
	for (size_t i = 0; i < ARRAY_SIZE(clients) * ARRAY_SIZE(ways); i++) {
		const struct client *client = &clients[i % ARRAY_SIZE(clients)];
		const struct outcome outcome =
			run_shell(EXEC "%s %s", ways[i / ARRAY_SIZE(clients)], client->command);

		assert_string_equal(outcome.err, client->messages);
		assert_transcript(outcome, client);
	}
}

static void require_recorded_kernel(void)
{
	struct utsname system;

	uname(&system);
	if (geteuid() || !kernel_is_available() || strncmp(system.release, "6.18.", 5) != 0)
		skip_because("the transcripts are those of root on Linux 6.18");
}

static void linux_gives_the_transcripts(UNUSED void **state)
{
	build_client("skeleton");
	build_client("maps");
	require_recorded_kernel();
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		assert_transcript(
			run_shell("rm -f frame grown; " IN_LINUX "%s", clients[i].command),
			&clients[i]);
}

static void assert_go_passes(const char *way)
{
	const struct outcome outcome =
		run_shell("export SERVED=served.bpf.o; %s ./go.test -test.v "
			  ">go.log; grep -c '^--- PASS' go.log || cat go.log",
			  way);

	assert_string_equal(outcome.out, "5\n");
}

static void a_static_go_test_passes(UNUSED void **state)
{
	prepare_exec();
	require_command("golang-go", "go");
	require_package("golang-github-cilium-ebpf-dev",
			!access("/usr/share/gocode/src/github.com/cilium/ebpf", R_OK));
	assert_prints("", "GO111MODULE=off GOPATH=/usr/share/gocode CGO_ENABLED=0 GOFLAGS= "
			  "go test -c -vet=off -o go.test " CLIENTS "served_test.go");
	assert_go_passes(EXEC);
	if (!geteuid() && kernel_is_available())
		assert_go_passes(IN_LINUX);
}

static void attaching_fails_and_says_why(UNUSED void **state)
{
	struct outcome outcome;

	build_client("skeleton");
	outcome = run_shell(EXEC "./skeleton attach");
	assert_string_equal(outcome.out, "load: 0\nlink: EOPNOTSUPP\nnetlink: EOPNOTSUPP\n"
					 "tc: EOPNOTSUPP\nsocket: EOPNOTSUPP\n"
					 "another type: ENOTSUPP\nmemlock: 0\n");
	assert_contains(outcome.err, "'enter' cannot be attached to an interface: under kelp exec");
	assert_contains(outcome.err, "'count' cannot be attached to an interface");
	assert_contains(outcome.err, "'mark' cannot be attached to an interface");
	assert_contains(outcome.err, "'peek' cannot be attached to a socket");
	assert_contains(outcome.err, "'elsewhere' cannot run: kelp has only XDP, tc and socket");
}

static void coverage_adds_up_over_handles(UNUSED void **state)
{
	struct outcome outcome;

	build_client("skeleton");
	outcome = run_shell(EXEC "--coverage all.info --printk printed ./skeleton");
	assert_transcript(outcome, &clients[0]);
	assert_contains(outcome.err, "XDP_TX");
	assert_prints("FNDA:1000,count\nFNDA:10002,report\nFNDA:1005,enter\nFNDA:2,ring\n",
		      "grep -E '^FNDA:.*,(enter|count|report|ring)$' all.info | LC_ALL=C sort");
	assert_prints("peeking at 26 bytes\n", "cat printed");
	run_shell(EXEC "--coverage none.info ./skeleton attach");
	assert_prints("FNDA:0,count\n", "grep '^FNDA:.*,count$' none.info");
}

static void system_tables_come_from_a_file(UNUSED void **state)
{
	build_client("skeleton");
	assert_contains(run_shell("echo '{\"kelp.interfaces\": [{\"key\": 1, \"value\": "
				  "{\"mtu\": 9000}}]}' >tables.json; " EXEC
				  "--maps tables.json ./skeleton")
				.out,
			"MTU: verdict 9000,");
}

static void a_trace_names_members(UNUSED void **state)
{
	struct outcome outcome;

	build_client("skeleton");
	outcome = run_shell(EXEC "--trace 1,3 ./skeleton");
	assert_transcript(outcome, &clients[0]);
	assert_contains(outcome.err, "kelp: test run 1, of enter on 64 bytes: XDP_PASS (2)\n");
	assert_null(strstr(outcome.err, "test run 2"));
	assert_contains(outcome.err, "\"packets\": 0");
	assert_ends(2, "", "--trace: there was no test run 1", EXEC "--trace 1 true");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clients_get_what_linux_gives),
		cmocka_unit_test(linux_gives_the_transcripts),
		cmocka_unit_test(a_static_go_test_passes),
		cmocka_unit_test(attaching_fails_and_says_why),
		cmocka_unit_test(coverage_adds_up_over_handles),
		cmocka_unit_test(system_tables_come_from_a_file),
		cmocka_unit_test(a_trace_names_members),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
