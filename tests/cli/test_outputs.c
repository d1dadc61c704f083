/* Whose the command's files are, and when it finds out that it cannot write them. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define COUNT "./kelp run p.o --program count "
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "
#define AFTER_SUDO "SUDO_UID=65534 SUDO_GID=65534 SUDO_USER=nobody "
/* Opens a quoted shell line, which runs in a network namespace of its own. */
#define IN_NAMESPACE "unshare -n sh -c 'PATH=$PATH:/sbin; ip link set lo up; "

/* Another user may be unable to reach the build folder. */
static int copy_command(UNUSED void **state)
{
	write_first_bytes("in.pcap", "123");
	return run_shell("cp " TEST_PROG("pausing") " p.o && cp \"$(command -v kelp)\" . && "
						    "chmod a+rX . kelp p.o in.pcap")
		.status;
}

static void require_other_users(void)
{
	require_real_kernel("changes of user");
	if (geteuid() || run_shell(AS_NOBODY "./kelp --version").status)
		skip_because("this needs root, and a user 65534");
}

static void a_replaced_file_keeps_its_mode_and_names(UNUSED void **state)
{
	assert_string_equal(
		run_shell("echo old >a.json; chmod 604 a.json; ln -s a.json link.json;" COUNT
			  "-r in.pcap --dump link.json; stat -c %%a a.json; ln a.json b.json;" COUNT
			  "--dump a.json; grep packets b.json; umask 027;" COUNT
			  "--dump new.json; stat -c %%a new.json; ls -A | grep -c kelp-")
			.out,
		"604\n  \"packets\": 0,\n640\n0\n");
}

static void a_replaced_file_keeps_its_owner(UNUSED void **state)
{
	require_other_users();
	assert_string_equal(
		run_shell("mkdir -m 777 open; echo old >open/d.json; chown 7:9 open/d.json;"
			  "chmod 666 open/d.json;" COUNT "--dump open/d.json;"
			  "stat -c '%%u %%g %%a' open/d.json;" AS_NOBODY COUNT
			  "-r in.pcap --dump open/d.json; stat -c '%%u %%g %%a' open/d.json;"
			  "grep packets open/d.json; ls -A open")
			.out,
		"7 9 666\n7 9 666\n  \"packets\": 3,\nd.json\n");
}

static void assert_refused_before_the_run(struct outcome outcome, const char *message)
{
	assert_int_equal(outcome.status, 2);
	assert_contains(outcome.err, message);
	assert_string_equal(outcome.out, "");
}

static void an_unwritable_output_stops_the_run_from_starting(UNUSED void **state)
{
	assert_refused_before_the_run(
		run_shell(COUNT "-r in.pcap --verdicts - --dump /proc/d.json"), "/proc/d.json");
	assert_refused_before_the_run(run_shell(COUNT "-r in.pcap --verdicts - -w /proc/w.pcap"),
				      "/proc/w.pcap");
	assert_refused_before_the_run(run_shell(COUNT "-r in.pcap --dump - 1<in.pcap"),
				      "standard output");
	require_other_users();
	assert_refused_before_the_run(
		run_shell(
			"mkdir shut; echo old >shut/d.json; chmod 666 shut/d.json;" AS_NOBODY COUNT
			"-r in.pcap --verdicts - --dump shut/d.json"),
		"shut/d.json: cannot make its draft in that folder: Permission denied");
}

static void after_sudo_the_files_are_the_callers(UNUSED void **state)
{
	require_other_users();
	if (run_shell(IN_NAMESPACE "'").status)
		skip_because("this needs a network namespace");
	assert_string_equal(
		run_shell(
			"mkdir -m 777 live; mkfifo said;" IN_NAMESPACE AFTER_SUDO COUNT
			"-i lo -w live/w.pcap --dump live/d.json 2>said & exec 3<said; read line <&3;"
			"grep -h -e ^Uid -e ^CapPrm /proc/$!/status; kill $!; wait';"
			"stat -c '%%u %%g' live/*")
			.out,
		"Uid:\t65534\t65534\t65534\t65534\nCapPrm:\t0000000000000000\n"
		"65534 65534\n65534 65534\n");
	assert_refused_before_the_run(
		run_shell(IN_NAMESPACE AFTER_SUDO "./kelp filter -i lo -w roots.pcap'"),
		"roots.pcap: Permission denied, to nobody");
}

static void z_names_the_user_to_go_on_as(UNUSED void **state)
{
	require_other_users();
	if (run_shell(IN_NAMESPACE "'").status)
		skip_because("this needs a network namespace");
	assert_string_equal(
		run_shell("mkdir -m 777 z; ./kelp filter -r in.pcap -Z nobody -w z/a;" IN_NAMESPACE
			  "./kelp filter -i lo -Z nobody -G 1 -W 1 -w z/b &" AFTER_SUDO
			  "./kelp filter -i lo -Z root -G 1 -W 1 -w z/c; wait'; stat -c %%u z/*")
			.out,
		"65534\n65534\n0\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replaced_file_keeps_its_mode_and_names),
		cmocka_unit_test(a_replaced_file_keeps_its_owner),
		cmocka_unit_test(an_unwritable_output_stops_the_run_from_starting),
		cmocka_unit_test(after_sudo_the_files_are_the_callers),
		cmocka_unit_test(z_names_the_user_to_go_on_as),
	};

	return cmocka_run_group_tests(tests, copy_command, NULL);
}
