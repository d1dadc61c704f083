/* Which instructions of compiled code show their line, and which decide the result. */
#include "runtime/coverage/places.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

/* A letter for each instruction of @assembly, which passes for a compiler's with a line for each.
 */
static void assert_letters(const char *assembly, char (*letter)(const struct code_place *place),
			   const char *wanted)
{
	struct atlas atlas = { 0 };
	const struct program *program;
	struct object object;
	char got[32] = "";

	load_text(&object, assembly);
	object.format = FORMAT_ELF;
	program = link_named(&object, NULL);
	program->lines.at[0].column = 1;
	assert_int_equal(atlas_add(&atlas, program, NULL), 0);
	assert_true(atlas.places.count < sizeof(got));
	for (u32 i = 0; i < atlas.places.count; i++)
		got[i] = letter(&atlas.places.at[i]);
	assert_string_equal(got, wanted);
	atlas_release(&atlas);
	object_release(&object);
}

static char shows_line(const struct code_place *place)
{
	return place->line ? 'L' : '.';
}

/* Always, on both ways, or only when it falls or jumps. */
static char decides(const struct code_place *place)
{
	if (place->flags & PLACE_DECIDES)
		return 'D';
	return ".fjb"[!!(place->flags & PLACE_DECIDES_FALLING) +
		      2 * !!(place->flags & PLACE_DECIDES_JUMPING)];
}

static void work_above_a_branch_shows_its_line_only_if_needed_there(void **state UNUSED)
{
	assert_letters("r6 = *(u8 *)(r1 + 0)\n"
		       "r6 += 8\n"
		       "r2 = *(u8 *)(r1 + 1)\n"
		       "r2 &= 1\n"
		       "r0 = 2\n"
		       "if r2 == 0 goto out\n"
		       "r0 += r6\n"
		       "goto out\n"
		       "out: exit\n",
		       shows_line, "..LL.LL.L");
}

static void a_variable_shows_its_line_and_a_spill_does_not(void **state UNUSED)
{
	assert_letters("*(u64 *)(r10 - 16) = r1\n"
		       "*(u32 *)(r10 - 4) = r2\n"
		       "r3 = r10\n"
		       "r3 += -4\n"
		       "if r2 == 0 goto out\n"
		       "call ktime_get_ns\n"
		       "out: exit\n",
		       shows_line, ".L..LLL");
}

static void a_test_that_only_counts_decides_nothing(void **state UNUSED)
{
	assert_letters("r6 = 2\n"
		       "if r2 > 9 goto count\n"
		       "r6 = 1\n"
		       "count: if r1 == 0 goto out\n"
		       "*(u8 *)(r1 + 0) = 1\n"
		       "out: r0 = r6\n"
		       "exit\n",
		       decides, ".b.....");
}

static void a_late_test_decides_only_when_it_overrules(void **state UNUSED)
{
	assert_letters("r6 = *(u8 *)(r1 + 0)\n"
		       "r0 = 1\n"
		       "if r2 == 0 goto out\n"
		       "r0 = r6\n"
		       "out: exit\n",
		       decides, "D.j..");
}

static void a_test_of_a_chosen_constant_leaves_the_credit_to_the_choice(void **state UNUSED)
{
	assert_letters("r6 = 0\n"
		       "if r2 > 9 goto judge\n"
		       "r6 = 7\n"
		       "judge: r0 = 1\n"
		       "if r6 == 7 goto out\n"
		       "r0 = 2\n"
		       "out: exit\n",
		       decides, ".b.....");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(work_above_a_branch_shows_its_line_only_if_needed_there),
		cmocka_unit_test(a_variable_shows_its_line_and_a_spill_does_not),
		cmocka_unit_test(a_test_that_only_counts_decides_nothing),
		cmocka_unit_test(a_late_test_decides_only_when_it_overrules),
		cmocka_unit_test(a_test_of_a_chosen_constant_leaves_the_credit_to_the_choice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
