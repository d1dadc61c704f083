/* The matcher of runtime/strings/, with each instruction set and each kind of sieve. */
#include "fuzz/oracles/matcher.h"
#include "tests/support/test.h"

static struct string_model model;

static void random_sets_agree_with_a_naive_search(void **state UNUSED)
{
	struct random random = { 2 };
	u32 seen = 0;

	for (u32 round = 0; round < 600; round++) {
		string_model_make(&model, &random);
		seen |= check_matcher(&model, &random);
	}
	assert_int_equal(seen, SEEN_ALL);
}

static void strings_that_end_alike_are_told_apart(void **state UNUSED)
{
	struct random random = { 3 };
	u8 text[KELP_MAX_STRING];

	model = (struct string_model){ .text_size = MODEL_TEXT };
	memset(text, 'a', sizeof(text));
	for (u32 length = 2; length <= KELP_MAX_STRING; length++) {
		text[0] = length % 2 ? '0' : 'b';
		string_model_add(&model, text, length);
	}
	for (u32 i = 0; i < MODEL_TEXT; i++)
		model.text[i] = random_below(&random, 150) ? 'a' : "0b"[i % 2];
	assert_int_not_equal(check_matcher(&model, &random), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_sets_agree_with_a_naive_search),
		cmocka_unit_test(strings_that_end_alike_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
