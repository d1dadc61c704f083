/* The search keeps paths apart for what matters, at a cost that the rest does not multiply. */
#include "tests/support/test.h"

#include <errno.h>

#include "tests/support/verdict.h"

enum { ENTRIES = 3, FLAGS = 20, NO_ENTRY = ENTRIES };

/*
 * Optional entries, each read if its flag says that it was found, with unrelated flags in between.
 * The entry @unguarded goes by the wrong flag. They are read through @base, which equals r10.
 */
static void verify_flags(struct verified *verified, u32 unguarded, u64 budget, const char *base)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	fputs(".map m, hash, key=4, value=8, entries=4\nr9 = r10\n", out);
	for (int i = 0; i < ENTRIES; i++)
		fprintf(out,
			"r1 = m ll; r2 = r10; r2 += -4; call map_lookup_elem; *(u64 *)(r10 - %d) = r0\n"
			"r1 = -2; if r0 == 0 goto +1; r1 = 0; *(u64 *)(r10 - %d) = r1\n",
			16 + 16 * i, 24 + 16 * i);
	for (int i = 0; i < FLAGS; i++)
		fprintf(out, "call get_prandom_u32; if r0 == 0 goto +1; *(u64 *)(r10 - %d) = 1\n",
			128 + 8 * i);
	for (int i = 0; i < FLAGS; i++)
		fprintf(out, "r1 = *(u64 *)(r10 - %d); if r1 == 0 goto +1; r0 += 1\n", 128 + 8 * i);
	for (u32 i = 0; i < ENTRIES; i++)
		fprintf(out,
			"r1 = *(u64 *)(%s - %u); if r1 != 0 goto +2\n"
			"r1 = *(u64 *)(%s - %u); r0 = *(u64 *)(r1 + 0)\n",
			base, 24 + 16 * ((i + (i == unguarded)) % ENTRIES), base, 16 + 16 * i);
	fputs("exit\n", out);
	assert_int_equal(fclose(out), 0);
	verify_text(verified, KELP_TYPE_XDP, text, &(struct verify_options){ .budget = budget });
	free(text);
}

static void unrelated_flags_cost_little(UNUSED void **state)
{
	struct verified verified;

	verify_flags(&verified, NO_ENTRY, 0, "r10");
	assert_int_equal(verified.result, 0);
	assert_in_range(verified.facts.work, 1, 50000);
	verified_release(&verified);
}

static void a_wrong_flag_is_refused(UNUSED void **state)
{
	for (u32 entry = 0; entry < ENTRIES; entry++) {
		struct verified verified;

		verify_flags(&verified, entry, 200000, "r10");
		assert_int_equal(verified.result, -EACCES);
		assert_contains(verified.error.message, "reads through r1");
		verified_release(&verified);
	}
}

static void the_end_of_the_budget_is_named(UNUSED void **state)
{
	struct verified verified;

	verify_flags(&verified, NO_ENTRY, 3000, "r10");
	assert_int_equal(verified.result, -EACCES);
	assert_contains(verified.error.message,
			"budget of 3000 steps, so this may be a false alarm: reads through r1");
	verified_release(&verified);
}

/* The pointer and its flag are in a struct on the stack, read through a pointer. */
static void slots_are_found_through_pointers(UNUSED void **state)
{
	struct verified verified;

	verify_flags(&verified, NO_ENTRY, 0, "r9");
	assert_int_equal(verified.result, 0);
	assert_in_range(verified.facts.work, 1, 100000);
	verified_release(&verified);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unrelated_flags_cost_little),
		cmocka_unit_test(slots_are_found_through_pointers),
		cmocka_unit_test(a_wrong_flag_is_refused),
		cmocka_unit_test(the_end_of_the_budget_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
