/* Every fuzz target on its seeds, on the inputs that once made it fail, and on some noise. */
#include <glob.h>
#include <limits.h>
#include <string.h>

#include "fuzz/targets/targets.h"
#include "tests/support/random.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { NOISY_INPUTS = 40, MOST_NOISE = 600 };

/* A finding aborts, so the name comes first. */
static size_t run_files(const struct fuzz_target *target, const char *pattern)
{
	size_t count = 0;
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return 0;
	for (; count < found.gl_pathc; count++) {
		size_t size;
		char *bytes = read_whole_file(found.gl_pathv[count], &size);

		print_message("%s\n", found.gl_pathv[count]);
		target_run(target, bytes, size);
		free(bytes);
	}
	globfree(&found);
	return count;
}

static size_t run_folders(const char *parent)
{
	size_t count = 0;

	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		char pattern[sizeof(SOURCE_DIR) + 64];

		snprintf(pattern, sizeof(pattern), SOURCE_DIR "/fuzz/%s/%s/*", parent,
			 target->name);
		count += run_files(target, pattern);
	}
	return count;
}

static void fixed_findings_stay_fixed(void **state UNUSED)
{
	assert_int_not_equal(run_folders("regressions"), 0);
}

static void seeds_have_no_findings(void **state UNUSED)
{
	assert_int_not_equal(run_folders("seeds"), 0);
	assert_int_not_equal(run_files(target_named("elf"), TEST_PROG("*")), 0);
	assert_int_not_equal(run_files(target_named("elf"), EXAMPLE_PROG("*")), 0);
}

/* To these targets any bytes mean something. */
static void noise_has_no_findings(void **state UNUSED)
{
	static const char *const names[] = { "instructions", "classic", "skim",	   "packet",
					     "flows",	     "strings", "sharing", "replies",
					     "api",	     "saved",	"frozen",  "prefixes",
					     "sequence",     "served" };
	struct random random = { 1 };
	u8 bytes[MOST_NOISE];

	for (size_t n = 0; n < ARRAY_SIZE(names); n++) {
		print_message("%s\n", names[n]);
		for (size_t i = 0; i < NOISY_INPUTS; i++) {
			random_fill(&random, bytes, sizeof(bytes));
			target_run(target_named(names[n]), bytes, i * MOST_NOISE / NOISY_INPUTS);
		}
	}
}

static void no_sender_gets_a_string_past_the_example(void **state UNUSED)
{
	enum { CONNECTIONS = 3000, CHOICES = 1200 };
	struct random random = { 1 };
	u8 bytes[CHOICES];

	for (u32 i = 0; i < CONNECTIONS; i++) {
		random_fill(&random, bytes, sizeof(bytes));
		target_run(target_named("streams"), bytes, sizeof(bytes) >> i % 4);
	}
}

static size_t occurrences(const char *path, const char *wanted)
{
	size_t size, count = 0;
	char *text = read_whole_file(path, &size);

	for (const char *at = text; (at = memmem(at, text + size - at, wanted, strlen(wanted)));
	     at++)
		count++;
	free(text);
	return count;
}

/* `make fuzz-faults` is too slow to run at each change, so its list would go stale unseen. */
static void planted_faults_still_apply(void **state UNUSED)
{
	const struct outcome all = run_shell("cat '" SOURCE_DIR "'/fuzz/faults/*.txt");
	FILE *list = fmemopen((char *)all.out, all.out_size, "r");
	char line[256], file[sizeof(line)] = "", old[sizeof(line)], path[PATH_MAX];
	size_t faults = 0;

	assert_non_null(list);
	while (fgets(line, sizeof(line), list)) {
		if (sscanf(line, "file\t%255s", file) == 1 ||
		    sscanf(line, "old\t%255[^\n]", old) != 1)
			continue;
		snprintf(path, sizeof(path), SOURCE_DIR "/%s", file);
		if (occurrences(path, old) != 1)
			fail_msg("update fuzz/faults/: \"%s\" must occur once in %s", old, file);
		faults++;
	}
	fclose(list);
	assert_int_not_equal(faults, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_findings_stay_fixed),
		cmocka_unit_test(seeds_have_no_findings),
		cmocka_unit_test(noise_has_no_findings),
		cmocka_unit_test(no_sender_gets_a_string_past_the_example),
		cmocka_unit_test(planted_faults_still_apply),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
