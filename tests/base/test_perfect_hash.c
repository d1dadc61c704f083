/* Every key is where the formula in base/perfect_hash.h says, however regular the keys are. */
#include "base/perfect_hash.h"
#include "tests/support/test.h"

static u32 slot_of(const struct perfect_hash *hash, const u32 *key, u32 words)
{
	u32 digest = key[words - 1], slot;

	for (u32 i = 0; i + 1 < words; i++)
		digest ^= key[i] * hash->word_multiplier ^
			  key[i] * hash->word_multiplier >> (FOLD_SHIFT + i);
	slot = digest * hash->slot_multiplier >> (32 - hash->slot_bits);
	if (!hash->bucket_bits)
		return slot;
	return slot ^
	       hash->displacements[digest * hash->bucket_multiplier >> (32 - hash->bucket_bits)];
}

/* Key i has the low bits of i at @shift in its last word, and the rest at the top of its first. */
static void assert_all_found(u32 count, u32 words, u32 shift)
{
	struct arena arena = { 0 };
	u32 *keys = arena_new(&arena, u32, (size_t)words * count);
	struct perfect_hash hash;

	for (size_t i = 0; i < count; i++) {
		keys[i * words + words - 1] = (i & 0xff) << shift;
		keys[i * words] |= i >> 8 << 22;
	}
	assert_true(perfect_hash_build(&arena, &hash, keys, count, words));
	for (const u32 *key = keys; key < keys + (size_t)count * words; key += words)
		assert_memory_equal(hash.slots + (size_t)slot_of(&hash, key, words) * words, key,
				    words * sizeof(u32));
	arena_release(&arena);
}

static void each_key_has_its_slot(void **state UNUSED)
{
	static const u32 counts[] = { 1, 2, 12, 64, 65, 1000, 14500, 1 << 17 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		for (u32 words = 1; words <= 4; words *= 2)
			for (u32 shift = 0; shift <= 14; shift += 14)
				assert_all_found(counts[i], words, shift);
}

static void equal_keys_get_no_hash(void **state UNUSED)
{
	struct arena arena = { 0 };
	struct perfect_hash hash;

	assert_false(perfect_hash_build(&arena, &hash, (const u32[]){ 1, 2, 1 }, 3, 1));
	arena_release(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_key_has_its_slot),
		cmocka_unit_test(equal_keys_get_no_hash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
