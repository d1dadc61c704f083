/* Compiled code from outside: what executable memory holds, and what perf and gdb are told. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/command.h"
#include "tests/support/emulator.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { ROUNDS = 4, TELLING_BYTES = 3 };

/* r6 and r7 are unknown, r1 has 16 bytes of r2, and @ stands for the constant. */
static const char *const uses[] = {
	"r6 = @",
	"w6 = @",
	"r6 = @ ll",
	"r6 += @",
	"w6 += @",
	"r6 -= @",
	"r6 *= @",
	"w6 *= @",
	"r6 /= @",
	"w6 %= @",
	"r6 &= @",
	"w6 |= @",
	"r6 ^= @",
	"r6 <<= 2; r6 += r7; r6 += @",
	"if r6 == @ goto out",
	"if w6 > @ goto out",
	"if r6 s< @ goto out",
	"if r6 & @ goto out",
	"if r6 == @ goto out; if r6 == 1 goto out; if r6 == 77 goto out; if r6 == 9999 goto out",
	"r6 = be32 r6; if w6 == @ goto out",
	"*(u32 *)(r1 + 8) = @",
	"*(u64 *)(r1 + 8) = @",
	"*(u64 *)(r10 - 8) = @; r7 &= 1; r7 += r10; r6 = *(u32 *)(r7 - 8)",
	"r7 = @; lock *(u64 *)(r10 - 8) += r7; r6 = *(u64 *)(r10 - 8)",
	"again: r6 *= 3; r6 += @; r7 -= 1; if r7 != 0 goto again",
	"if r2 <= @ goto out; r1 += @; r6 = *(u8 *)(r1 + 0)",
	"if r2 <= @ goto out; r1 += @; r7 &= 1; r1 -= r7; *(u8 *)(r1 + 0) = r6",
};

static void write_program(char *text, const char *use, u32 constant)
{
	text = stpcpy(text,
		      "r0 = 0; if r2 < 16 goto out\n"
		      "r6 = *(u64 *)(r1 + 0); r7 = *(u32 *)(r1 + 8); *(u64 *)(r10 - 8) = r6\n");
	for (; *use; use++)
		text += *use == '@' ? sprintf(text, "%u", constant) : sprintf(text, "%c", *use);
	stpcpy(text, "\nr0 = r6\nout: exit\n");
}

/* Three bytes of four are enough to tell, and the lowest may have been adjusted. */
static bool shows(const void *code, size_t size, u32 constant)
{
	const u32 forms[] = { constant >> 8, -constant >> 8, __builtin_bswap32(constant) };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (memmem(code, size, &forms[i], TELLING_BYTES))
			return true;
	return false;
}

static bool is_executable(const void *address)
{
	char *maps = read_whole_file("/proc/self/maps", NULL), *line = maps, *rest;
	bool executable = false;

	for (; *line; line = strchr(line, '\n') + 1) {
		const uintptr_t start = strtoull(line, &rest, 16),
				end = strtoull(rest + 1, &rest, 16);

		executable |= (uintptr_t)address - start < end - start && rest[3] == 'x';
	}
	free(maps);
	return executable;
}

static bool shows_when_run(const char *text, u32 constant)
{
	struct kelp *kelp = must_open(assembly_source(text),
				      &(struct kelp_options){ .flags = KELP_IN_PROCESS });
	const struct jit_code *code = &kelp->engine.main.code;
	const size_t page = getpagesize();
	bool found = false;

	assert_true(!code->bytes || is_executable(code->bytes));
	for (size_t at = 0; at < code->size; at += page)
		found |= is_executable(code->bytes + at) && shows(code->bytes + at, page, constant);
	kelp_close(kelp);
	return found;
}

static bool shows_for(enum kelp_target target, const char *text, u32 constant)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS, .target = target };
	const struct kelp_source source = assembly_source(text);
	struct kelp_buffer code;
	const int err = kelp_report(&source, &options, KELP_REPORT_MACHINE_CODE, &code, NULL);
	const bool found = !err && shows(code.data, code.size, constant);

	assert_true(!err || err == -EOPNOTSUPP);
	free(code.data);
	return found;
}

/* A planted constant shows in every round; a chance match with an address does not. */
static void constants_stay_out_of_executable_memory(UNUSED void **state)
{
	struct random random = { 1 };
	int shown = 0;

	assert_true(shows("..\x01\x02\x03\x04..", 8, 0x04030201));
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
		int here = 0, on_x86 = 0, on_arm = 0;

		for (int round = 0; round < ROUNDS; round++) {
			/* Below KELP_MAX_PACKET, so that it can be an offset. */
			const u32 constant =
				0x01010101 | random_below(&random, KELP_MAX_PACKET - 16);
			char text[512];

			write_program(text, uses[i], constant);
			/* qemu-user lists neighbouring pages with the first one's rights. */
			here += !is_emulated() && shows_when_run(text, constant);
			on_x86 += shows_for(KELP_TARGET_X86_64, text, constant);
			on_arm += shows_for(KELP_TARGET_ARM64, text, constant);
		}
		if (here > 1 || on_x86 > 1 || on_arm > 1) {
			print_error("%s: %d %d %d\n", uses[i], here, on_x86, on_arm);
			shown++;
		}
	}
	assert_int_equal(shown, 0);
}

static struct kelp *open_dispatcher(u32 flags, struct kelp_error *error)
{
	const struct kelp_options options = { .flags = flags, .program = "dispatch" };

	return kelp_open_file(TEST_PROG("api"), &options, error);
}

static void remove_names(pid_t pid)
{
	run_shell("rm -f /tmp/perf-%d.map /tmp/kelp-%d.gdb /tmp/kelp-%d-*.sym", pid, pid, pid);
}

static void code_is_named_only_on_request(UNUSED void **state)
{
	const pid_t pid = getpid();
	const struct jit_code *code;
	struct kelp *kelp;
	char line[128];

	remove_names(pid);
	kelp_close(open_dispatcher(KELP_IN_PROCESS, NULL));
	assert_int_not_equal(run_shell("cat /tmp/perf-%d.map", pid).status, 0);

	kelp = open_dispatcher(KELP_IN_PROCESS | KELP_NAME_CODE, NULL);
	assert_non_null(kelp);
	code = &kelp->engine.main.code;
	snprintf(line, sizeof(line), "%" PRIxPTR " %zx kelp_jit_dispatch\n", (uintptr_t)code->bytes,
		 code->text_size);
	assert_contains(run_shell("cat /tmp/perf-%d.map", pid).out, line);
	snprintf(line, sizeof(line), "%" PRIxPTR " %zx\n", (uintptr_t)code->bytes, code->text_size);
	assert_contains(
		run_shell("sed 's/add-symbol-file //' /tmp/kelp-%d.gdb | xargs nm -P", pid).out,
		line);
	assert_contains(run_shell("cat /tmp/perf-%d.map", pid).out, " kelp_jit_emit\n");
	assert_int_equal(kelp_tune(kelp, KELP_TUNE_COMPILE | KELP_TUNE_WAIT, NULL), 0);
	code = &kelp->engine.tiers.second;
	snprintf(line, sizeof(line), "%" PRIxPTR " %zx kelp_jit_dispatch_tier2\n",
		 (uintptr_t)code->bytes, code->text_size);
	assert_contains(run_shell("cat /tmp/perf-%d.map", pid).out, line);
	kelp_close(kelp);
	remove_names(pid);
}

static void a_worker_is_named_by_its_host(UNUSED void **state)
{
	struct kelp *kelp;
	pid_t pid;

	require_real_kernel("the sandbox");
	kelp = open_dispatcher(KELP_NAME_CODE, NULL);
	assert_non_null(kelp);
	pid = worker_pid(kelp);
	assert_contains(run_shell("cat /tmp/perf-%d.map", pid).out, " kelp_jit_dispatch\n");
	if (kelp->sandbox.process.has_twin)
		assert_contains(run_shell("cat /tmp/perf-%d.map", pid).out, "_dispatch_tier2\n");
	kelp_close(kelp);
	remove_names(pid);
}

static void a_planted_link_is_not_followed(UNUSED void **state)
{
	const char *victim = scratch_file("victim", "", 0);
	struct kelp_error error;

	assert_int_equal(run_shell("ln -s '%s' /tmp/perf-%d.map", victim, getpid()).status, 0);
	assert_null(open_dispatcher(KELP_IN_PROCESS | KELP_NAME_CODE, &error));
	assert_contains(error.message, "/tmp/perf-");
	assert_string_equal(run_shell("cat victim").out, "");
	remove_names(getpid());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_stay_out_of_executable_memory),
		cmocka_unit_test(code_is_named_only_on_request),
		cmocka_unit_test(a_worker_is_named_by_its_host),
		cmocka_unit_test(a_planted_link_is_not_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
