/* Objects that were written for libbpf, cilium/ebpf or Cilium's own loader. */
#include <errno.h>

#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

#define OBJECT TEST_PROG("objects/conventions")

static u32 verdict_of(const char *program, const struct kelp_setting *setting)
{
	const struct kelp_options options = { .program = program,
					      .settings = setting,
					      .setting_count = !!setting };
	struct kelp *kelp = must_open((struct kelp_source){ .name = OBJECT }, &options);
	const u32 verdict = must_run(kelp);

	kelp_close(kelp);
	return verdict;
}

/* The one global program is chosen without a name, and by a section that it shares. */
static void a_tagged_static_program_fills_its_slot(UNUSED void **state)
{
	assert_int_equal(verdict_of(NULL, NULL), 30);
	assert_int_equal(verdict_of("xdp", NULL), 30);
	assert_int_equal(verdict_of("third", NULL), 30);
	assert_contains(run_kelp("verify", OBJECT, "--program", "subroutine").err,
			"no program called subroutine");
}

static void a_tag_that_names_no_slot_is_an_error(UNUSED void **state)
{
	size_t size;
	char *bytes = read_whole_file(OBJECT, &size);

	for (char *tag = bytes; (tag = memmem(tag, size - (tag - bytes), "tail:stages", 11));)
		tag[5] = 'x';
	assert_load_fails(FORMAT_ELF, bytes, size, "third has the tag 'tail:xtages/3'");
	free(bytes);
}

static void kernel_options_have_usual_values_and_can_be_set(UNUSED void **state)
{
	const u32 hundred = 100;
	struct kelp_error error;

	assert_int_equal(verdict_of("options", NULL), 61000 + 'y');
	assert_int_equal(verdict_of("options", &(struct kelp_setting){ "CONFIG_HZ", &hundred, 4 }),
			 60100 + 'y');
	assert_int_equal(
		verdict_of("required", &(struct kelp_setting){ "CONFIG_REQUIRED", &hundred, 4 }),
		100);
	assert_null(
		kelp_open_file(OBJECT, &(struct kelp_options){ .program = "required" }, &error));
	assert_int_equal(error.code, -EOPNOTSUPP);
	assert_contains(error.message, "for the kernel option CONFIG_REQUIRED");
}

static void any_section_that_is_used_holds_data(UNUSED void **state)
{
	struct object object;

	assert_int_equal(verdict_of("sections", NULL), 43);
	load_path(&object, FORMAT_ELF, OBJECT);
	assert_false(map_named(&object, "tuning")->is_constant);
	assert_true(map_named(&object, "limits")->is_constant);
	vec_for_each(map, &object.maps)
		assert_string_not_equal(map->name, "license");
	assert_listing_reads_back(link_named(&object, "sections"));
	assert_listing_reads_back(link_named(&object, "options"));
	object_release(&object);
}

static void a_perf_array_needs_no_sizes(UNUSED void **state)
{
	assert_int_equal(verdict_of("sends", NULL), 0);
}

static void verify_gives_a_line_for_each_program(UNUSED void **state)
{
	struct outcome outcome =
		run_shell("kelp verify " OBJECT
			  " | sed -E \"s/^[^']*'(\\w+)' (is \\w+|cannot).*/\\1 \\2/\" | sort");

	assert_int_equal(outcome.status, 3);
	assert_string_equal(outcome.out, "entry is accepted\noptions is accepted\nrequired cannot\n"
					 "sections is accepted\nsends is accepted\n"
					 "third is accepted\nunsafe is refused\n");
	assert_contains(outcome.err, "CONFIG_REQUIRED");
	outcome = run_shell(
		"kelp verify --json " TEST_PROG("replay") " | grep -o '\"verified\":[a-z]*' "
							  "| sort -u");
	assert_int_equal(outcome.status, 1);
	assert_string_equal(outcome.out, "\"verified\":false\n\"verified\":true\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tagged_static_program_fills_its_slot),
		cmocka_unit_test(a_tag_that_names_no_slot_is_an_error),
		cmocka_unit_test(kernel_options_have_usual_values_and_can_be_set),
		cmocka_unit_test(any_section_that_is_used_holds_data),
		cmocka_unit_test(a_perf_array_needs_no_sizes),
		cmocka_unit_test(verify_gives_a_line_for_each_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
