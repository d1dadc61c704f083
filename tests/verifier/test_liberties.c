/* Each liberty and a neighbour of it, held to the kernel's verdict where there is one to be had. */
#include "tests/support/test.h"

#include <errno.h>
#include <glob.h>
#include <sys/utsname.h>

#include "bytecode/text.h"
#include "tests/support/kernel.h"
#include "tests/support/load.h"
#include "verifier/linux/review.h"
#include "verifier/verifier.h"

#define CASES BUILD_DIR "/tests/progs/liberties/*.o"
#define NEIGHBOUR "neighbour__"

enum { NAME_SIZE = 64 };

#define AS_NAME(id, name, hint) name,
static const char *const names[] = { LIBERTIES(AS_NAME) };

/* No compiler that the tests can count on emits these, or the kernel cannot be asked. */
static const struct {
	const char *liberty, *takes, *neighbour;
} written[] = {
	{ "program-type", "r0 = 0; exit\n", ".section xdp\nr0 = 0; exit\n" },
	{ "jump-table",
	  ".section .jumptables\nt: .quad .La\n.section xdp\n"
	  "r1 = t ll; r1 = *(u64 *)(r1 + 0); gotox r1\n.La: r0 = 0; exit\n",
	  ".section xdp\ngoto .La\n.La: r0 = 0; exit\n" },
	{ "calling-convention",
	  ".section xdp\n*(u64 *)(r11 - 8) = 1; call f; exit\n"
	  ".text\nf: r0 = *(u64 *)(r11 + 8); exit\n",
	  ".section xdp\nr5 = 1; call f; exit\n.text\nf: r0 = r5; exit\n" },
};

struct trial {
	const char *path;
	const struct program *program;
	const struct kernel *kernel; /* or NULL */
};

static void for_each_case(void (*check)(const struct trial *), bool needs_kernel)
{
	glob_t files;

	assert_int_equal(glob(CASES, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct object object;
		struct kernel kernel;

		load_path(&object, FORMAT_ELF, files.gl_pathv[i]);
		if (needs_kernel)
			assert_int_equal(kernel_open(&kernel, &object), 0);
		vec_for_each(entry, &object.entries)
			check(&(struct trial){ files.gl_pathv[i], link_named(&object, entry->name),
					       needs_kernel ? &kernel : NULL });
		if (needs_kernel)
			kernel_close(&kernel);
		object_release(&object);
	}
	globfree(&files);
}

/* The one that a case's name starts with, or NULL for a neighbour. */
static const char *expected_liberty(const struct program *program, char name[NAME_SIZE])
{
	const char *end = strstr(program->name, "__");

	assert_non_null(end);
	snprintf(name, NAME_SIZE, "%.*s", (int)(end - program->name), program->name);
	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	return text_starts_with(program->name, NEIGHBOUR) ? NULL : name;
}

static void assert_takes_only(const struct program *program, const char *expected)
{
	const struct verify_options options = { .finds_liberties = true,
						.may_guard = strstr(program->name, "guarded") };
	struct kelp_error error;
	struct facts facts;

	if (verify(program, &options, &facts, &error))
		fail_msg("%s: %s", program->name, error.message);
	if (expected && !facts.liberties.count)
		fail_msg("%s: %s is not named", program->name, expected);
	vec_for_each(liberty, &facts.liberties)
		if (!expected || strcmp(liberty->name, expected) != 0)
			fail_msg("%s: %s [%s]", program->name, liberty->problem, liberty->name);
	facts_release(&facts);
}

static void check_with_kelp(const struct trial *trial)
{
	char name[NAME_SIZE];

	assert_takes_only(trial->program, expected_liberty(trial->program, name));
}

static void each_case_takes_its_liberty_and_no_neighbour_any(UNUSED void **state)
{
	for_each_case(check_with_kelp, false);
}

static void check_with_kernel(const struct trial *trial)
{
	static char log[1 << 16];
	char name[NAME_SIZE];
	size_t size;
	char *elf = read_whole_file(trial->path, &size);
	const int err = kernel_judge(trial->kernel, trial->program, elf, size, log, sizeof(log));

	assert_int_not_equal(err, -ENOEXEC);
	if (!err != !expected_liberty(trial->program, name))
		fail_msg("%s: the kernel gives %d: %s", trial->program->name, err, log);
	free(elf);
}

static void the_kernel_refuses_each_case_and_accepts_its_neighbour(UNUSED void **state)
{
	struct utsname system;

	if (!kernel_is_available())
		skip_because("loading programs takes CAP_BPF and CAP_NET_ADMIN");
	assert_int_equal(uname(&system), 0);
	if (!text_starts_with(system.release, "6.18."))
		skip_because("liberties are those of Linux 6.18");
	for_each_case(check_with_kernel, true);
}

static void assert_text_takes_only(const char *assembly, const char *expected)
{
	struct object object;

	load_text(&object, assembly);
	assert_takes_only(link_named(&object, NULL), expected);
	object_release(&object);
}

static void what_the_loader_rewrites_is_named(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(written); i++) {
		assert_text_takes_only(written[i].takes, written[i].liberty);
		assert_text_takes_only(written[i].neighbour, NULL);
	}
}

static bool is_tested[ARRAY_SIZE(names)];

static void note_tested(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		is_tested[i] |= !strcmp(names[i], name);
}

static void note_case(const struct trial *trial)
{
	char name[NAME_SIZE];

	note_tested(expected_liberty(trial->program, name));
}

static void the_manual_lists_every_liberty_and_each_has_a_case(UNUSED void **state)
{
	char *manual = read_whole_file(SOURCE_DIR "/docs/verifier.md", NULL);
	const char *row = strstr(manual, "| Liberty |");

	assert_non_null(row);
	row = strstr(row, "\n| `");
	for_each_case(note_case, false);
	for (size_t i = 0; i < ARRAY_SIZE(written); i++)
		note_tested(written[i].liberty);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char start[NAME_SIZE];

		snprintf(start, sizeof(start), "\n| `%s` |", names[i]);
		if (!row || !text_starts_with(row, start) || !is_tested[i])
			fail_msg("%s lacks its row or its case", names[i]);
		row = strchr(row + 1, '\n');
	}
	assert_true(row && text_starts_with(row, "\n\n"));
	free(manual);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_case_takes_its_liberty_and_no_neighbour_any),
		cmocka_unit_test(the_kernel_refuses_each_case_and_accepts_its_neighbour),
		cmocka_unit_test(what_the_loader_rewrites_is_named),
		cmocka_unit_test(the_manual_lists_every_liberty_and_each_has_a_case),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
