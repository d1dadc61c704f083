/* kelp exec as a wrapper: what a command and its user see apart from bpf(2)'s results. */
#include <errno.h>

#include "tests/exec/unprivileged.h"

#define HEAD "#include \"kelp_prog.h\"\nchar LICENSE[] SEC(\"license\") = \"GPL\";\n"
#define LOAD "bpftool prog load tried.o /sys/fs/bpf/tried"
#define LOAD_AND_RUN "sh -c '" LOAD " && bpftool prog run name tried data_in frame'"

#define assert_exits(wanted, ...) assert_int_equal(run_shell(__VA_ARGS__).status, wanted)

static void compile(const char *body)
{
	prepare_exec();
	require_package("bpftool", !run_shell("PATH=$PATH:/usr/sbin; command -v bpftool").status);
	require_command("clang-19", "clang-19");
	scratch_file("tried.c", body, strlen(body));
	assert_prints("", "clang-19 -target bpf -O2 -g -I" SOURCE_DIR "/include -c tried.c && "
			  "head -c 64 /dev/zero >frame");
}

static void the_command_keeps_its_arguments_and_status(UNUSED void **state)
{
	prepare_exec();
	assert_prints("--help -x\n", EXEC "/bin/sh -c 'echo $0 $1' --help -x");
	assert_prints("in\n", "echo in | { " EXEC "-- cat; }");
	assert_exits(7, EXEC "sh -c 'exit 7'");
	assert_exits(128 + 13, EXEC "sh -c 'kill -PIPE $$'");
	assert_ends(127, "", "no_such_command: No such file", EXEC "./no_such_command");
	assert_ends(126, "", "Permission denied", EXEC "./served.bpf.o");
	assert_fails("exec takes a command", EXEC);
	assert_fails("--liberties cannot be 'some'", EXEC "--liberties some true");
	assert_fails("takes this one's system calls already", EXEC "./kelp exec true");
	assert_fails("no/such.info", EXEC "--coverage no/such.info touch ran");
	assert_prints("", "test ! -e ran");
}

static void a_signal_goes_on_to_the_command(UNUSED void **state)
{
	prepare_exec();
	assert_exits(3, EXEC "sh -c 'trap \"exit 3\" TERM; kill $PPID; while :; do :; done'");
}

/* sh's handler of SIGCHLD lacks SA_RESTART. */
static void a_job_that_ends_fails_no_call(UNUSED void **state)
{
	prepare_exec();
	assert_prints("",
		      EXEC "sh -c 'for i in $(seq 150); do /bin/true & for j in 1 2 3 4 5 6 7 8 9; "
			   "do [ -f kelp -a -f kelp -a -f kelp ] || echo lost; done; done; wait'");
}

static void a_process_may_outlast_it(UNUSED void **state)
{
	prepare_exec();
	assert_prints("still here\n",
		      "mkfifo -m 666 go back; echo still here >note; " EXEC
		      "sh -c '(read _ <go; cat note >back) >/dev/null 2>&1 &'; echo >go; cat back");
}

static void pins_are_private_and_removed(UNUSED void **state)
{
	compile(HEAD "SEC(\"xdp\") int tried(struct xdp_md *ctx) { return XDP_TX; }\n");
	assert_prints("tried\n0\n", "mkdir -m 777 temporary; export TMPDIR=$PWD/temporary; " EXEC
				    "sh -c '" LOAD "; ls /sys/fs/bpf'; ls temporary | wc -l");
	assert_prints("", EXEC "ls /sys/fs/bpf");
	assert_prints("2\n", EXEC "sh -c 'mkdir -p /sys/fs/bpf/a/b; ls -l /sys/fs/bpf/a | wc -l'");
	assert_prints("pin\nend\n", "mkdir -m 777 own; " EXEC "sh -c 'bpftool prog load tried.o "
				    "$PWD/own/pin; ls own'; ls own; echo end");
}

static void a_refusal_is_the_log(UNUSED void **state)
{
	compile(HEAD "SEC(\"xdp\") int tried(struct xdp_md *ctx)\n{\n"
		     "\treturn *(__u8 *)(long)ctx->data;\n}\n");
	assert_ends(255, "", "tried.c:5:9: error: reads byte 0 of the packet", EXEC LOAD);
}

static void a_kernels_own_structure_is_not_misread(UNUSED void **state)
{
	compile(HEAD
		"SEC(\"tc\") int tried(struct __sk_buff *skb)\n{\n"
		"\tvoid *sk = skb->sk;\n\tint *tcp = sk ? (void *)bpf_skc_to_tcp_sock(sk) : 0;\n"
		"\treturn tcp ? tcp[1] : 0;\n}\n");
	assert_int_equal(run_shell("kelp verify tried.o").status, 0);
	assert_ends(255, "", "which kelp does not lay out as this kernel does", EXEC LOAD);
}

static void liberties_are_named_or_refused(UNUSED void **state)
{
	compile(HEAD "volatile int until;\n"
		     "SEC(\"xdp\") int tried(struct xdp_md *ctx)\n{\n"
		     "\twhile (!until)\n\t\tcontinue;\n\treturn XDP_PASS;\n}\n");
	assert_ends(0, "", "kelp: Linux would refuse program 'tried':\n", EXEC LOAD);
	assert_ends(0, "", "tried.c:6", EXEC LOAD);
	assert_ends(255, "", "tried.c:6", EXEC "--liberties refuse " LOAD);
	assert_prints("", EXEC "--liberties allow " LOAD);
	assert_ends(256 - ETIME, "", "program 'tried' has run out of fuel",
		    EXEC "--fuel 1000 " LOAD_AND_RUN);
}

/* The first run makes the handle, and the second would take hours. */
static void a_slow_run_holds_up_no_other_process(UNUSED void **state)
{
	compile(HEAD "int runs;\nSEC(\"xdp\") int tried(struct xdp_md *ctx)\n{\n"
		     "\twhile (*(volatile int *)&runs)\n\t\tcontinue;\n\treturn ++runs;\n}\n");
	assert_exits(128 + 15,
		     EXEC "--liberties allow --fuel 100000000000000 sh -c '" LOAD "; "
			  "set -- bpftool prog run name tried data_in frame; \"$@\" >/dev/null; "
			  "(sleep 0.1; cat frame >/dev/null; kill $PPID) & exec \"$@\"'");
}

static void closed_maps_make_room(UNUSED void **state)
{
	build_client("maps");
	assert_prints("made: 1000\n", "ulimit -n 128; " EXEC "./maps churn");
}

static void a_mapped_map_is_no_constant(UNUSED void **state)
{
	build_client("maps");
	assert_prints("read: 1\nread: 2\n", EXEC "./maps frozen");
}

static void printing_goes_to_the_trace_pipe(UNUSED void **state)
{
	compile(HEAD "SEC(\"xdp\") int tried(struct xdp_md *ctx)\n{\n"
		     "\tstatic int runs;\n\tbpf_printk(\"run %d\", ++runs);\n\treturn 0;\n}\n");
	assert_prints(
		"bpf_trace_printk: run 30000\n",
		EXEC "sh -c '" LOAD "; bpftool prog run name tried data_in frame repeat 30000; "
		     "grep -m 1 -o \"bpf.*run 30000\" /sys/kernel/tracing/trace_pipe' | tail -n 1");
}

static void a_kernel_function_is_found_by_its_name(UNUSED void **state)
{
	compile("#define KELP_OPAQUE\n" HEAD "SEC(\"xdp\") int tried(struct xdp_md *ctx)\n{\n"
		"\tint i, sum = 0;\n\tbpf_for(i, 0, 10) sum += i;\n\treturn sum;\n}\n");
	if (run_shell("grep -q bpf_iter_num_next /sys/kernel/btf/vmlinux").status)
		skip_because("the kernel's types lack iterators");
	assert_contains(run_shell(EXEC LOAD_AND_RUN).out, "Return value: 45,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_command_keeps_its_arguments_and_status),
		cmocka_unit_test(a_signal_goes_on_to_the_command),
		cmocka_unit_test(a_job_that_ends_fails_no_call),
		cmocka_unit_test(a_process_may_outlast_it),
		cmocka_unit_test(pins_are_private_and_removed),
		cmocka_unit_test(a_refusal_is_the_log),
		cmocka_unit_test(a_kernels_own_structure_is_not_misread),
		cmocka_unit_test(liberties_are_named_or_refused),
		cmocka_unit_test(a_slow_run_holds_up_no_other_process),
		cmocka_unit_test(closed_maps_make_room),
		cmocka_unit_test(a_mapped_map_is_no_constant),
		cmocka_unit_test(printing_goes_to_the_trace_pipe),
		cmocka_unit_test(a_kernel_function_is_found_by_its_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
