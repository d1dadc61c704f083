/* kelp verify, inspect, asm, disasm and run --mem, and the library as a host links it. */
#include <errno.h>
#include <jansson.h>

#include "kelp.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

static const char object[] = TEST_PROG("api");

static const char *text_file(const char *name, const char *text)
{
	return scratch_file(name, text, strlen(text));
}

static void expect(struct outcome outcome, int status, const char *out, const char *err)
{
	assert_contains(outcome.err, err);
	assert_contains(outcome.out, out);
	assert_int_equal(outcome.status, status);
	assert_true(*err || !*outcome.err);
}

static void expect_json(struct outcome outcome, int status, const char *part)
{
	json_t *parsed = json_loads(outcome.out, 0, NULL);

	assert_non_null(parsed);
	json_decref(parsed);
	assert_contains(outcome.out, part);
	assert_int_equal(outcome.status, status);
}

static void verify_gives_each_status(UNUSED void **state)
{
	expect(run_kelp("verify", object, "--program", "count"), 0, "'count' is accepted", "");
	expect(run_kelp("verify", object, "--program", "unchecked"), 1, "", "api.bpf.c:");
	expect(run_kelp("verify", object), 1, "'dispatch' is accepted", "api.bpf.c:");
	expect(run_kelp("verify", object, "--verbose"), 2, "", "dispatch");
	expect(run_kelp("verify", text_file("empty.o", "")), 2, "", "empty");
	expect(run_kelp("verify", scratch_path("absent.o")), 2, "", "No such file");
	expect(run_kelp("verify", text_file("probe.s", "call probe_read\nexit\n")), 3, "",
	       "probe_read");
	expect(run_kelp("verify", object, "--json", "--verbose"), 2, "", "together");
}

static void verify_gives_json_for_every_failure(UNUSED void **state)
{
	expect_json(run_kelp("verify", text_file("empty.o", ""), "--json"), 2,
		    "\"kind\":\"input\"");
	expect_json(run_kelp("verify", scratch_path("absent.o"), "--json"), 2, "cannot be read");
	expect_json(run_kelp("verify", text_file("\xff.s", "call probe_read\nexit\n"), "--json"), 3,
		    "\"kind\":\"unsupported\"");
}

static void dead_code_may_need_what_kelp_lacks(UNUSED void **state)
{
	const char *optional = TEST_PROG("objects/optional");

	expect(run_kelp("verify", optional, "--program", "guarded"), 0, "is accepted", "");
	expect(run_kelp("run", optional, "--program", "guarded", "--mem", "00"), 0, "0x7", "");
	expect(run_kelp("run", optional, "--program", "present", "--mem", "00"), 0, "0x7", "");
	expect(run_kelp("verify", optional, "--program", "turned_on"), 3, "",
	       "get_current_pid_tgid");
	expect(run_kelp("verify", optional, "--program", "unguarded"), 3, "", "newer_function");
	expect(run_kelp("verify", optional, "--program", "reads_weak"), 3, "", "jiffies");
}

static void verify_shows_its_work_up_to_a_refusal(UNUSED void **state)
{
	const char *path = text_file("late.s", "r3 = 0x77\nr0 = *(u8 *)(r1 + 0)\nexit\n");

	expect(run_kelp("verify", path, "--verbose"), 1, "0: r3 = 0x77", "late.s");
	expect_json(run_kelp("verify", path, "--json"), 1, "late.s");
	expect_json(run_kelp("verify", object, "--program", "count", "--json"), 0, "count");
}

static void inspect_lists_the_object(UNUSED void **state)
{
	expect(run_kelp("inspect", object), 0, "prog_array", "");
	expect_json(run_kelp("inspect", object, "--json"), 0, "\"stages\"");
}

static void the_sandbox_changes_no_report(UNUSED void **state)
{
	static const char *const commands[] = { "inspect", "inspect --json",
						"disasm --program emit",
						"verify --program emit --verbose" };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		expect(run_shell("kelp %s '%s' >in && kelp %s '%s' --no-sandbox | cmp - in",
				 commands[i], object, commands[i], object),
		       0, "", "");
}

static void asm_and_disasm_go_round(UNUSED void **state)
{
	text_file("sum.S",
		  "r0 = 0x1122334455667788 ll\r\nif r2 == 0 goto out\r\nr0 += r2\r\nout: exit");
	expect(run_shell("kelp asm sum.S -o a.bin && kelp disasm a.bin | kelp asm - -o b.BIN && "
			 "cmp a.bin b.BIN && kelp run b.BIN --mem '01 02'"),
	       0, "0x112233445566778a\n", "");
}

static void asm_loses_nothing(UNUSED void **state)
{
	text_file("good.s", "r0 = 1\nexit\n");
	text_file("bad.s", "r0 = 1\nexot\n");
	text_file("map.s", ".map m, array, key=4, value=4, entries=1\nr1 = m ll\nexit\n");
	text_file("old.bin", "kept");
	expect(run_shell("kelp asm bad.s -o old.bin"), 2, "", "bad.s:2");
	expect(run_shell("kelp asm map.s -o old.bin"), 2, "", "cannot hold maps");
	expect(run_shell("kelp asm good.s -o ./good.s"), 2, "", "good.s");
	expect(run_shell("kelp asm good.s -o /dev/full"), 2, "", "No space");
	expect(run_shell("kelp asm good.s"), 2, "", "-o");
	expect(run_shell("cat old.bin good.s"), 0, "keptr0 = 1", "");
}

static void disasm_shows_the_compiler(UNUSED void **state)
{
	expect(run_kelp("disasm", "-e", "arp"), 0, "exit", "");
	expect(run_kelp("disasm", "-e", "arp", "--target", "arm64"), 2, "", "--ir or --native");
#ifdef CONFIG_JIT_X86_64
	expect(run_kelp("disasm", "-e", "arp", "--ir", "--target", "x86_64"), 0, "load", "");
	expect(run_kelp("disasm", "-e", "arp", "--native", "--target", "x86_64"), 0, "dword ptr [",
	       "");
#endif
#ifdef CONFIG_JIT_ARM64
	expect(run_kelp("disasm", "-e", "arp", "--native", "--target", "arm64"), 0, "ldrh", "");
#endif
}

static void verify_names_liberties_only_when_asked(UNUSED void **state)
{
	static const char *const cases = TEST_PROG("liberties/functions");
	static const char *const deep = "--program=call_depth__nine_frames";
	static const char *const shallow = "--program=neighbour__nine_frames";

	expect(run_kelp("verify", cases, deep), 0, " instructions)\n", "");
	expect(run_kelp("verify", cases, shallow, "--linux"), 0, ", no liberties)\n", "");
	expect(run_kelp("verify", cases, deep, "--linux"), 1, "Linux allows 8 [call-depth]\n",
	       "Linux would refuse");
	expect(run_kelp("verify", cases, deep, "--linux", "--json"), 1, "\"name\":\"call-depth\"",
	       "Linux would refuse");
	expect(run_kelp("verify", cases, shallow, "--linux", "--json"), 0, "\"liberties\":[]", "");
	expect(run_kelp("verify", cases, "--linux"), 1, "| CALLER(frames_2, frames_1)\n",
	       "Linux would refuse");
}

static int report_liberties(const char *assembly, struct kelp_buffer *text)
{
	const struct kelp_source source = { .bytes = assembly,
					    .size = strlen(assembly),
					    .format = KELP_FORMAT_ASSEMBLY };

	return kelp_report(&source, &(struct kelp_options){ .type = KELP_TYPE_XDP },
			   KELP_REPORT_LIBERTIES, text, NULL);
}

static void the_report_of_liberties_fails_only_on_a_refusal(UNUSED void **state)
{
	struct kelp_buffer text;

	assert_int_equal(report_liberties("r0 = 0\nexit\n", &text), 0);
	assert_int_equal(text.size, 0);
	free(text.data);
	assert_int_equal(report_liberties("r0 = 0\nagain: goto again\n", &text), 0);
	assert_contains((const char *)text.data, "[endless-loop]\n     2 | goto again");
	free(text.data);
	assert_int_equal(report_liberties("exit\n", &text), -EACCES);
	free(text.data);
}

static void run_on_memory_knows_its_length(UNUSED void **state)
{
	const char *path = text_file("load.s", "r0 = *(u16 *)(r1 + 1)\nexit\n");

	expect(run_kelp("run", path, "--mem", "00AbcD"), 0, "0xcdab\n", "");
	expect(run_kelp("run", path, "--mem", "00ab"), 1, "", "load.s");
	expect(run_kelp("run", path, "--mem", "00abc"), 2, "", "pairs of hex digits");
	expect(run_kelp("run", text_file("spin.s", "again: goto again\n"), "--mem", ""), 4, "",
	       "out of fuel");
}

static void the_smallest_embedding_runs(UNUSED void **state)
{
	static const char *const embed = BUILD_DIR "/examples/embed";

	require_real_kernel("the sandbox");
	assert_string_equal(run_program((const char *[]){ embed, NULL }).out, "match\n");
	assert_string_equal(run_program((const char *[]){ embed, "tcp", NULL }).out, "no match\n");
}

static void the_header_is_cxx_too(UNUSED void **state)
{
	expect(run_shell("%s -x c++ -Wall -Wextra -pedantic -fsyntax-only '%s'", CLANG_COMMAND,
			 SOURCE_DIR "/include/kelp.h"),
	       0, "", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verify_gives_each_status),
		cmocka_unit_test(verify_gives_json_for_every_failure),
		cmocka_unit_test(dead_code_may_need_what_kelp_lacks),
		cmocka_unit_test(verify_shows_its_work_up_to_a_refusal),
		cmocka_unit_test(inspect_lists_the_object),
		cmocka_unit_test(the_sandbox_changes_no_report),
		cmocka_unit_test(asm_and_disasm_go_round),
		cmocka_unit_test(asm_loses_nothing),
		cmocka_unit_test(disasm_shows_the_compiler),
		cmocka_unit_test(verify_names_liberties_only_when_asked),
		cmocka_unit_test(the_report_of_liberties_fails_only_on_a_refusal),
		cmocka_unit_test(run_on_memory_knows_its_length),
		cmocka_unit_test(the_smallest_embedding_runs),
		cmocka_unit_test(the_header_is_cxx_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
