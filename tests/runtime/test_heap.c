/* Programs on the heap through kelp.h: in each engine, and with a collection at each step. */
#include <errno.h>
#include <math.h>

#include "tests/support/handles.h"
#include "tests/support/heap_modes.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static struct kelp *open_program(const char *name, u32 flags, u32 heap_limit)
{
	const struct kelp_options options = {
		.flags = flags, .type = KELP_TYPE_RAW, .program = name, .heap_limit = heap_limit
	};

	return must_open((struct kelp_source){ .name = TEST_PROG("heap") }, &options);
}

static u64 run_on(struct kelp *kelp, u64 first, u64 second)
{
	u64 words[] = { first, second }, result;
	struct kelp_packet packet = { .data = (u8 *)words, .len = sizeof(words) };

	assert_int_equal(kelp_run_one(kelp, &packet, &result, NULL), 0);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	return result;
}

static struct kelp_heap_stats stats_of(struct kelp *kelp)
{
	struct kelp_heap_stats stats;

	assert_int_equal(kelp_get_heap_stats(kelp, &stats), 0);
	return stats;
}

static void check_program(const char *name, u64 size, u32 heap_limit, u64 expected)
{
	for_each_mode(mode) {
		struct kelp *kelp = open_program(name, *mode, heap_limit);
		const u64 result = run_on(kelp, size, 0);

		if (result != expected)
			fail_msg("%s with flags %#x gives %lld, not %lld", name, *mode,
				 (long long)result, (long long)expected);
		kelp_close(kelp);
	}
}

static void structures_survive_collections(void **state UNUSED)
{
	static const char *const summing[] = { "push",	   "append",	"chains",
					       "in_maps",  "arrays",	"bytes",
					       "interior", "callbacks", "spills" };

	for (size_t i = 0; i < ARRAY_SIZE(summing); i++)
		check_program(summing[i], 100, 0, 5050);
	check_program("contract", 1, 0, 3);
	check_program("search_tree", 1000, 0, 97);
	check_program("deviation", 100, 0, 28866);
}

/* These fill the nursery more than once, and the first arrays are born old. */
static void large_structures_survive_too(void **state UNUSED)
{
	static const char *const summing[] = { "append", "chains", "arrays", "bytes", "callbacks" };
	const u64 size = 120000;

	for (size_t i = 0; i < ARRAY_SIZE(summing); i++)
		check_program(summing[i], size, 0, size * (size + 1) / 2);
	check_program("interior", 3000, 4096, 3000 * 3001 / 2);
}

static void an_array_costs_fuel_by_its_length(void **state UNUSED)
{
	static const char text[] = "r0 = 0\n if r2 < 8 goto out\n r1 = *(u64 *)(r1 + 0)\n"
				   "call kelp_new_bytes\n r0 = 1\n out: exit\n";
	const struct kelp_source source = { .name = "t.s", .bytes = text, .size = strlen(text) };

	for_each_mode(mode) {
		struct kelp *kelp =
			must_open(source, &(struct kelp_options){ .flags = *mode, .fuel = 20000 });

		for (u64 words = 20000; words <= 20001; words++) {
			u64 length = words * 8;
			struct kelp_packet packet = { .data = (u8 *)&length,
						      .len = sizeof(length) };
			u32 verdict;

			assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
			assert_int_equal(packet.status,
					 words == 20000 ? KELP_STATUS_OK : KELP_STATUS_OUT_OF_FUEL);
		}
		kelp_close(kelp);
	}
}

static void a_deleted_value_is_a_root_only_while_it_is_held(void **state UNUSED)
{
	check_program("deleted", 50, 50000, 50 * 51 / 2);
}

static void allocation_fails_on_live_bytes_alone(void **state UNUSED)
{
	enum { NODE_BYTES = 40 };

	check_program("fill", 0, 100 * NODE_BYTES + 39, 100);
	check_program("fill", 0, 50000 * NODE_BYTES, 50000);
}

static void a_full_heap_is_not_traced_for_every_request(void **state UNUSED)
{
	struct kelp *kelp;

#ifdef CONFIG_SELF_CHECKS
	skip_because("this build collects at every allocation");
#endif
	kelp = open_program("push", KELP_IN_PROCESS, 2 << 20);

	assert_int_equal(run_on(kelp, 1 << 20, 0), UINT64_MAX);
	for (int i = 0; i < 2000; i++)
		assert_int_equal(run_on(kelp, 1, 0), UINT64_MAX);
	assert_int_equal(stats_of(kelp).refused, 2001);
	assert_in_range(stats_of(kelp).major.count, 1, 2);
	kelp_close(kelp);
}

static void garbage_leaves_the_heap_flat(void **state UNUSED)
{
	struct kelp *kelp = open_program("append", KELP_IN_PROCESS, 0);
	struct kelp_class_stats class;
	u32 id = 0;

	for (int i = 0; i < 20; i++)
		run_on(kelp, 100000, 0);
	assert_in_range(stats_of(kelp).peak, 4 << 20, 30 << 20);
	assert_true(stats_of(kelp).major.count && stats_of(kelp).minor.longest_ns);
	do
		assert_int_equal(kelp_get_class_stats(kelp, id++, &class), 0);
	while (strcmp(class.name, "node") != 0);
	assert_int_equal(class.allocations, 20 * 200001);
	assert_int_equal(class.bytes, 40 * class.allocations);
	assert_int_equal(kelp_get_class_stats(kelp, stats_of(kelp).class_count, &class), -ESRCH);
	kelp_close(kelp);
}

static void a_host_sees_and_writes_references_as_nil(void **state UNUSED)
{
	const u64 forged[] = { 7, 0x1000, 0x2000 };
	const u32 key = 9;

	for_each_mode(mode) {
		struct kelp *kelp = open_program("ring", *mode, 0);
		struct kelp_buffer snapshot;
		u64 record[3], root = 1;

		assert_int_equal(run_on(kelp, 0, 0), 0);
		assert_int_equal(kelp_map_lookup(kelp, "records", &key, 4, record, sizeof(record)),
				 0);
		assert_int_equal(kelp_global_get(kelp, "root", &root, sizeof(root)), 0);
		assert_true(record[0] == 5 && !record[1] && !root);

		assert_int_equal(kelp_snapshot_heap(kelp, &snapshot), 0);
		assert_int_equal(kelp_global_get(kelp, "root", &root, sizeof(root)), 0);
		assert_in_range(root, sizeof(struct kelp_object), snapshot.size - 32);
		assert_int_equal(((const u64 *)(snapshot.data + root))[3], 2);
		free(snapshot.data);

		assert_int_equal(kelp_map_update(kelp, "records", &key, 4, forged, sizeof(forged)),
				 0);
		assert_int_equal(kelp_global_set(kelp, "root", &forged[1], sizeof(root)), 0);
		assert_int_equal(kelp_snapshot_heap(kelp, &snapshot), 0);
		assert_int_equal(snapshot.size, 0);
		assert_int_equal(kelp_map_lookup(kelp, "records", &key, 4, record, sizeof(record)),
				 0);
		assert_true(record[0] == 7 && !record[1] && !record[2]);
		free(snapshot.data);

		run_on(kelp, 0, 0);
		assert_int_equal(kelp_global_get(kelp, "root", &root, sizeof(root)), 0);
		assert_int_equal(root, 0);
		kelp_close(kelp);
	}
}

/* @body has the packet's two words in r6 and r7. */
static struct kelp *open_binary(u32 flags, const char *format, ...)
{
	const struct kelp_options options = { .flags = flags | KELP_EXACT_LEN, .exact_len = 16 };
	char text[1024] = "r6 = *(u64 *)(r1 + 0)\nr7 = *(u64 *)(r1 + 8)\n";
	va_list args;

	va_start(args, format);
	vsnprintf(text + strlen(text), sizeof(text) - strlen(text), format, args);
	va_end(args);
	return must_open(assembly_source(text), &options);
}

static s64 edgy_number(struct random *random)
{
	const u64 power = BIT(random_below(random, 64));

	return (s64)((random_below(random, 2) ? power : -power) + random_below(random, 5) - 2);
}

static void integers_are_exact(void **state UNUSED)
{
	static const char *const names[] = { "add", "sub", "mul" };
	static const char text[] =
		"r1 = r6\ncall kelp_int\nr6 = r0\nr1 = r7\ncall kelp_int\n"
		"r1 = r6\nr2 = r0\ncall kelp_%s\nr1 = r0\nr2 = %u\ncall kelp_%s\nexit\n";
	struct random random = { 1 };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(names); i++) {
		const u32 mode = modes[i % 4], op = i / 4;
		struct kelp *low = open_binary(mode, text, names[op], 0, "int_word");
		struct kelp *high = open_binary(mode, text, names[op], 1, "int_word");
		struct kelp *tagged = open_binary(mode, text, names[op], 0, "is_int");
		struct kelp *clamped = open_binary(mode, text, names[op], 0, "to_int");

		for (int round = 0; round < 2000; round++) {
			const __int128 a = edgy_number(&random), b = edgy_number(&random);
			const __int128 exact = op == 0 ? a + b : op == 1 ? a - b : a * b;

			assert_int_equal(run_on(low, a, b), (u64)exact);
			assert_int_equal(run_on(high, a, b), (u64)(exact >> 64));
			assert_int_equal(run_on(tagged, a, b),
					 exact >> 62 == 0 || exact >> 62 == -1);
			assert_int_equal(run_on(clamped, a, b),
					 MIN(MAX(exact, INT64_MIN), INT64_MAX));
		}
		kelp_close(low);
		kelp_close(high);
		kelp_close(tagged);
		kelp_close(clamped);
	}
}

static void a_counter_saturates_and_never_wraps(void **state UNUSED)
{
	/* Gives word 3 of r6 to the power of r7. */
	static const char text[] =
		"r1 = r6\ncall kelp_int\nr6 = r0\nr8 = r0\n"
		"again: r1 = r8\nr2 = r6\ncall kelp_mul\nr8 = r0\nr7 -= 1\n"
		"if r7 > 1 goto again\nr1 = r8\nr2 = 3\ncall kelp_int_word\nexit\n";

	for_each_mode(mode) {
		struct kelp *kelp = open_binary(*mode, text);

		assert_int_equal(run_on(kelp, 2, 254), BIT(62));
		assert_int_equal(run_on(kelp, 2, 300), INT64_MAX);
		assert_int_equal(run_on(kelp, -2, 301), INT64_MIN);
		kelp_close(kelp);
	}
}

static u64 bits_of(double number)
{
	u64 bits = 0x7ff8000000000000;

	if (!isnan(number))
		memcpy(&bits, &number, sizeof(bits));
	return bits;
}

static u64 expected_double(size_t op, double a, double b, s64 a_bits)
{
	const s64 whole = isnan(a)     ? 0 :
			  a >= 0x1p63  ? INT64_MAX :
			  a <= -0x1p63 ? INT64_MIN :
					 (s64)a;
	const u64 results[] = { bits_of(a + b), bits_of(a - b),		 bits_of(a * b),
				bits_of(a / b), bits_of(sqrt(a)),	 a < b,
				a == b,		bits_of((double)a_bits), (u64)whole };

	return results[op];
}

static void doubles_have_the_same_bits_everywhere(void **state UNUSED)
{
	static const char *const names[] = { "fadd",  "fsub",	"fmul", "fdiv", "fsqrt",
					     "fless", "fequal", "itof", "ftoi" };
	const double numbers[] = {
		0,	   -0.0, 1.5,  -2.75,  1e308,	5e-324,	       INFINITY,
		-INFINITY, NAN,	 -NAN, 0x1p63, -0x1p63, 0x1p63 - 1024, __builtin_nans("1")
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(names); i++) {
		struct kelp *kelp = open_binary(
			modes[i % 2 * 2], "r1 = r6\nr2 = r7\ncall kelp_%s\nexit\n", names[i / 2]);

		for (size_t pair = 0; pair < ARRAY_SIZE(numbers) * ARRAY_SIZE(numbers); pair++) {
			const double *a = &numbers[pair / ARRAY_SIZE(numbers)];
			const double *b = &numbers[pair % ARRAY_SIZE(numbers)];
			s64 bits[2];

			memcpy(&bits[0], a, sizeof(*a));
			memcpy(&bits[1], b, sizeof(*b));
			assert_int_equal(run_on(kelp, bits[0], bits[1]),
					 expected_double(i / 2, *a, *b, bits[0]));
		}
		assert_int_equal(stats_of(kelp).limit, 0); /* they need no heap */
		kelp_close(kelp);
	}
}

static void limits_are_stated(void **state UNUSED)
{
	const struct kelp_options options = { .heap_limit = KELP_MAX_HEAP + 1 };
	struct kelp *kelp = open_binary(0, "r1 = r6\ncall kelp_new_array\nr1 = r0\nr0 = -1\n"
					   "if r1 == 0 goto +1\ncall kelp_array_length\nexit\n");
	struct kelp_error error;

	assert_int_equal(run_on(kelp, 0, 0), 0);
	assert_int_equal(run_on(kelp, 2 << 20, 0), 2 << 20);
	assert_int_equal(run_on(kelp, (2 << 20) + 1, 0), UINT64_MAX);
	assert_int_equal(run_on(kelp, BIT(61), 0), UINT64_MAX);
	kelp_close(kelp);
	assert_null(kelp_open_file(TEST_PROG("heap"), &options, &error));
	assert_int_equal(error.code, -E2BIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(structures_survive_collections),
		cmocka_unit_test(large_structures_survive_too),
		cmocka_unit_test(an_array_costs_fuel_by_its_length),
		cmocka_unit_test(a_deleted_value_is_a_root_only_while_it_is_held),
		cmocka_unit_test(allocation_fails_on_live_bytes_alone),
		cmocka_unit_test(a_full_heap_is_not_traced_for_every_request),
		cmocka_unit_test(garbage_leaves_the_heap_flat),
		cmocka_unit_test(a_host_sees_and_writes_references_as_nil),
		cmocka_unit_test(integers_are_exact),
		cmocka_unit_test(a_counter_saturates_and_never_wraps),
		cmocka_unit_test(doubles_have_the_same_bits_everywhere),
		cmocka_unit_test(limits_are_stated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
