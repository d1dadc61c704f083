/* Compiled code finds in a hash map what the runtime put there, for any key size and place. */
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { MAX_KEY = 140, KEYS = 200 };

/* Returns the value for the key at the packet's start, which it first copies to r10 - @depth. */
static struct kelp *open_lookup(const char *kind, u32 size, u32 depth)
{
	static char *text; /* gcc 12 takes a local one for the stream's buffer itself */
	size_t length;
	FILE *out = open_memstream(&text, &length);
	struct kelp *kelp;

	fprintf(out, ".map table, %s, key=%u, value=4, entries=%u\n", kind, size, KEYS);
	fprintf(out, "r0 = 0\n if r2 < %u goto out\n r2 = r1\n", size);
	for (u32 i = 0; depth && i < size; i++)
		fprintf(out, "r3 = *(u8 *)(r1 + %u)\n *(u8 *)(r10 - %u) = r3\n", i, depth - i);
	if (depth)
		fprintf(out, "r2 = r10\n r2 -= %u\n", depth);
	fputs("r1 = table ll\n call map_lookup_elem\n if r0 == 0 goto out\n"
	      "r0 = *(u32 *)(r0 + 0)\n out: exit\n",
	      out);
	fclose(out);
	kelp = must_open(assembly_source(text), &(struct kelp_options){ .flags = KELP_IN_PROCESS });
	free(text);
	return kelp;
}

static u32 look_up(struct kelp *kelp, u8 *key, u32 size)
{
	u32 verdict;

	assert_int_equal(
		kelp_run(kelp, &(struct kelp_packet){ .data = key, .len = size }, 1, &verdict), 0);
	return verdict;
}

static u32 stored_value(struct kelp *kelp, const u8 *key, u32 size)
{
	u32 value;

	return kelp_map_lookup(kelp, "table", key, size, &value, sizeof(value)) ? 0 : value;
}

static void assert_finds_keys(struct kelp *kelp, u32 size)
{
	struct random random = { size };
	u8 keys[KEYS][MAX_KEY];

	for (u32 i = 0; i < KEYS; i++) {
		random_fill(&random, keys[i], size);
		assert_int_equal(
			kelp_map_update(kelp, "table", keys[i], size, &(u32){ i + 1 }, sizeof(u32)),
			0);
	}
	for (u32 i = 0; i < KEYS; i++) {
		assert_int_not_equal(stored_value(kelp, keys[i], size), 0);
		assert_int_equal(look_up(kelp, keys[i], size), stored_value(kelp, keys[i], size));
		keys[i][i % size] ^= 1 << i / size % 8;
		assert_int_equal(look_up(kelp, keys[i], size), stored_value(kelp, keys[i], size));
	}
	kelp_close(kelp);
}

static void keys_of_every_size_are_found(void **state UNUSED)
{
	for (u32 size = 1; size <= MAX_KEY; size += size < 44 ? 1 : 31) {
		assert_finds_keys(open_lookup("hash", size, 0), size);
		assert_finds_keys(open_lookup("lru_hash", size, 256), size);
		assert_finds_keys(open_lookup("hash", size, 256 - 1 - size % 7), size);
	}
}

static void a_compiled_lookup_spares_a_key_from_eviction(void **state UNUSED)
{
	struct kelp *kelp = open_lookup("lru_hash", sizeof(u32), 0);
	u32 used = 0;

	for (u32 key = 0; key < 5 * KEYS; key++) {
		assert_int_equal(
			kelp_map_update(kelp, "table", &key, sizeof(key), &(u32){ 7 }, sizeof(u32)),
			0);
		assert_int_equal(look_up(kelp, (u8 *)&used, sizeof(used)), 7);
	}
	assert_int_equal(look_up(kelp, (u8 *)&(u32){ 1 }, sizeof(u32)), 0);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_of_every_size_are_found),
		cmocka_unit_test(a_compiled_lookup_spares_a_key_from_eviction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
