#include "base/siphash.h"
#include "tests/support/test.h"

/* The key and the message are the bytes 0, 1, 2 and so on, as in the reference's vectors. */
static void it_gives_the_published_values(void **state UNUSED)
{
	const u64 words[] = { 0x0706050403020100, 0x0f0e0d0c0b0a0908 };

	assert_int_equal(siphash_words(words[0], words[1], words, 0), 0x726fdb47dd0e0e31);
	assert_int_equal(siphash_words(words[0], words[1], words, 1), 0x93f5f5799a932462);
	assert_int_equal(siphash_words(words[0], words[1], words, 2), 0x3f2acc7f57c29bdb);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_gives_the_published_values) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
