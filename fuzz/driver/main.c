/* kelp-fuzz: every target behind one command, for AFL++ and for people. */
#include <string.h>

#include "cli/input.h"
#include "fuzz/oracles/cost.h"
#include "fuzz/shrink.h"
#include "fuzz/text.h"
#include "tests/support/random.h"

enum { RUNS_PER_PROCESS = 5000, MAX_INPUT = 1 << 20 };

static const char usage[] =
	"usage: kelp-fuzz run TARGET FILE...    run inputs; a finding aborts\n"
	"       kelp-fuzz show TARGET FILE      print an input as assembly, if it is a program\n"
	"       kelp-fuzz shrink TARGET FILE    print a failing input as minimal assembly\n"
	"       kelp-fuzz serve TARGET          take inputs from afl-fuzz\n"
	"       kelp-fuzz noise NUMBER          print some bytes, always the same\n";

/* These exist under AddressSanitizer only. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

static size_t allocated_bytes(void)
{
	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() :
							 0;
}

/* A search for leaks is slow, so it waits for an input that leaves more allocated than it found. */
static void run_watching_memory(const struct fuzz_target *target, const u8 *bytes, size_t size)
{
	const size_t before = allocated_bytes();

	target_run(target, bytes, size);
	require(allocated_bytes() <= before || !__lsan_do_recoverable_leak_check(), "memory leaks");
}

#ifdef __AFL_FUZZ_TESTCASE_LEN
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* AFL++'s macro has a semicolon of its own. */
__AFL_FUZZ_INIT()

static int serve(const struct fuzz_target *target)
{
	__AFL_INIT();
	/* AFL++ leaves its CmpLog child stopped, and that would keep the output folder locked. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (__AFL_LOOP(RUNS_PER_PROCESS)) {
		const size_t size = __AFL_FUZZ_TESTCASE_LEN;

		run_watching_memory(target, __AFL_FUZZ_TESTCASE_BUF, size);
	}
	return 0;
}
#else
static int serve(const struct fuzz_target *target UNUSED)
{
	fputs("kelp-fuzz: this build is not for AFL++; see make fuzz\n", stderr);
	return 2;
}
#endif

static int run(const struct fuzz_target *target, const u8 *bytes, size_t size)
{
	limit_processor_time();
	run_watching_memory(target, bytes, size);
	return 0;
}

static int show(const struct fuzz_target *target, const u8 *bytes, size_t size)
{
	if (target->show)
		target->show(bytes, size, stdout);
	return 0;
}

static int shrink(const struct fuzz_target *target, const u8 *bytes, size_t size)
{
	return !shrink_to_assembly(target, bytes, size, stdout);
}

/* Any bytes make a seed for the targets that read their input as choices. */
static int noise(u64 number)
{
	struct random random = { number };

	for (u64 size = 64 * (1 + number % 8); size; size--)
		putchar((u8)random_u64(&random));
	return 0;
}

static int for_each_file(int (*action)(const struct fuzz_target *, const u8 *, size_t),
			 const struct fuzz_target *target, char *const *paths)
{
	int status = 0;

	for (; !status && *paths; paths++) {
		struct kelp_buffer file = { 0 };

		status = input_read(*paths, MAX_INPUT, &file) ?:
				 action(target, (const u8 *)file.data, file.size);
		free(file.data);
	}
	return status;
}

int main(int argc, char **argv)
{
	const struct fuzz_target *target = argc > 2 ? target_named(argv[2]) : NULL;
	const char *command = target ? argv[1] : "";

	cost_checks_time = true;
	if (argc == 3 && !strcmp(argv[1], "noise"))
		return noise(strtoull(argv[2], NULL, 10));
	if (!strcmp(command, "serve") && argc == 3)
		return serve(target);
	if (!strcmp(command, "run"))
		return for_each_file(run, target, argv + 3);
	if (!strcmp(command, "show") && argc == 4)
		return for_each_file(show, target, argv + 3);
	if (!strcmp(command, "shrink") && argc == 4)
		return for_each_file(shrink, target, argv + 3);
	fprintf(stderr, "%stargets:", usage);
	for (target = fuzz_targets; target->name; target++)
		fprintf(stderr, " %s", target->name);
	fputc('\n', stderr);
	return 2;
}
