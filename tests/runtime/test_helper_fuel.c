/* Work that only the runtime can measure spends fuel: the same amount in every engine. */
#include "tests/support/handles.h"
#include "tests/support/test.h"

static const u32 modes[] = {
	KELP_IN_PROCESS,
	KELP_IN_PROCESS | KELP_CHECK_HEAP,
	KELP_IN_PROCESS | KELP_INTERPRET,
	KELP_IN_PROCESS | KELP_INTERPRET | KELP_CHECK_HEAP,
	0,
};

/* Runs @body without end. r6 and the global `rounds` count the times that it was finished. */
#define FOREVER(declarations, start, body)                                                 \
	".bss\nrounds: .zero 8\n" declarations "\n.text\nr6 = 0\n" start "\nagain:\n" body \
	"\nr6 += 1\n r1 = rounds ll\n *(u64 *)(r1 + 0) = r6\n goto again\n"

#define PRINTING(format)                                                 \
	FOREVER(".rodata\nformat: .asciz \"" format "\"\n.zero 256", "", \
		"r1 = format ll\n r2 = 256\n r3 = 1\n r4 = 2\n r5 = 3\n call trace_printk")

/* How many rounds the last of @count packets manages. */
static u64 count_rounds(const char *text, struct kelp_options options, u32 count, u32 batch)
{
	struct kelp *kelp = must_open(assembly_source(text), &options);
	static u8 frames[2][4096];
	struct kelp_packet packets[] = { { .data = frames[0], .len = 64, .tailroom = 3400 },
					 { .data = frames[1], .len = 64, .tailroom = 3400 } };
	u32 verdicts[ARRAY_SIZE(packets)];
	u64 rounds;

	for (u32 first = 0; first < count; first += batch)
		assert_int_equal(kelp_run(kelp, packets + first, batch, verdicts), 0);
	assert_int_equal(packets[count - 1].status, KELP_STATUS_OUT_OF_FUEL);
	assert_int_equal(kelp_global_get(kelp, "rounds", &rounds, sizeof(rounds)), 0);
	kelp_close(kelp);
	return rounds;
}

static u64 agreed_rounds(const char *text, u64 fuel, u32 heap_limit)
{
	struct kelp_options options = { .type = KELP_TYPE_XDP,
					.fuel = fuel,
					.heap_limit = heap_limit };
	const u64 rounds = count_rounds(text, options, 2, 1);

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		options.flags = modes[i];
		assert_int_equal(count_rounds(text, options, 2, 2), rounds);
	}
	return rounds;
}

static void printing_costs_by_its_work(void **state UNUSED)
{
	enum { FUEL = 100000 };

	assert_in_range(agreed_rounds(PRINTING("a"), FUEL, 0), FUEL / 40, FUEL / 20);
	assert_in_range(agreed_rounds(PRINTING("%d %d %d"), FUEL, 0), FUEL / 200, FUEL / 100);
	assert_in_range(agreed_rounds(PRINTING("%1000d"), FUEL, 0), FUEL / 1200, FUEL / 1000);
	/* One that fails has still done the work. */
	assert_in_range(agreed_rounds(PRINTING("%d %d %d %d"), FUEL, 0), FUEL / 200, FUEL / 100);
}

#define SQUARING(number)                                             \
	FOREVER("", "r1 = " #number " ll\n call kelp_int\n r7 = r0", \
		"r1 = r7\n r2 = r7\n call kelp_mul")

static void only_a_wide_product_costs_more(void **state UNUSED)
{
	enum { FUEL = 10000 };
	const u64 narrow = agreed_rounds(SQUARING(3), FUEL, 0);

	assert_int_equal(agreed_rounds(SQUARING(0x7fffffff), FUEL, 0), narrow);
	assert_in_range(agreed_rounds(SQUARING(0x100000000), FUEL, 0), FUEL / 48, FUEL / 32);
	assert_true(narrow > FUEL / 16);
}

#define ON_TRIE(key_size, helper)                                  \
	FOREVER("key: .zero 260\n.map m, lpm_trie, key=" #key_size \
		", value=8, entries=8, flags=1",                   \
		"", "r1 = m ll\n r2 = key ll\n call " helper)

static void a_trie_costs_by_how_deep_it_may_be(void **state UNUSED)
{
	enum { FUEL = 100000 };

	assert_true(agreed_rounds(ON_TRIE(20, "map_lookup_elem"), FUEL, 0) > FUEL / 16);
	assert_in_range(agreed_rounds(ON_TRIE(20, "map_delete_elem"), FUEL, 0), FUEL / 150,
			FUEL / 128);
	assert_in_range(agreed_rounds(ON_TRIE(8, "map_delete_elem"), FUEL, 0), FUEL / 100,
			FUEL / 80);
	assert_in_range(agreed_rounds(ON_TRIE(260, "map_lookup_elem"), FUEL, 0), FUEL / 576,
			FUEL / 512);
}

#define RESIZING(bytes)                                              \
	FOREVER("", "r7 = r1",                                       \
		"r1 = r7\n r2 = " #bytes "\n call xdp_adjust_tail\n" \
		"r1 = r7\n r2 = -" #bytes "\n call xdp_adjust_tail")

static void a_long_tail_costs_by_its_length(void **state UNUSED)
{
	enum { FUEL = 10000 };

	assert_true(agreed_rounds(RESIZING(512), FUEL, 0) > FUEL / 16);
	assert_in_range(agreed_rounds(RESIZING(3200), FUEL, 0), FUEL / 66, FUEL / 50);
}

#define NODES                                                                 \
	"head: .zero 8\nlast: .zero 8\n.class node, 56\n.ref node, 0, node\n" \
	".root head, 0, node\n.root last, 0, kelp_value"

/* Makes a list of @count nodes, of 64 bytes each, unless an earlier packet has. */
#define LIST_OF(count)                                                                      \
	"r8 = head ll\n r1 = *(u64 *)(r8 + 0)\n if r1 != 0 goto made\n r7 = " #count "\n"   \
	"more: r1 = node ll\n call kelp_new_object\n if r0 == 0 goto made\n"                \
	"r1 = *(u64 *)(r8 + 0)\n *(u64 *)(r0 + 0) = r1\n *(u64 *)(r8 + 0) = r0\n r7 -= 1\n" \
	"if r7 != 0 goto more\n made:"

#define REPLACE_LAST(size) \
	"r1 = " #size "\n call kelp_new_bytes\n r1 = last ll\n *(u64 *)(r1 + 0) = r0\n"

static void collections_at_the_limit_cost_by_what_is_live(void **state UNUSED)
{
	enum { FUEL = 50000, ROOM = 100 };
	const u64 few =
		agreed_rounds(FOREVER(NODES, LIST_OF(20), REPLACE_LAST(32)), FUEL, 20 * 64 + ROOM);
	const u64 many = agreed_rounds(FOREVER(NODES, LIST_OF(400), REPLACE_LAST(32)), FUEL,
				       400 * 64 + ROOM);

	/* A node costs 3, and 1 each for its slot and its bytes. */
	assert_in_range(few, FUEL / (20 * 5 + 100), FUEL / (20 * 5));
	assert_in_range(many, FUEL / (400 * 5 + 200), FUEL / (400 * 5) + 2);
}

/* Arrays that are born old fill 16 MiB, and so make a major collection due, each 64 rounds. */
static void collections_for_growth_cost_too(void **state UNUSED)
{
	enum { ARRAY_FUEL = 262144 / 8, FUEL = 200 * ARRAY_FUEL };
	const u64 unburdened =
		agreed_rounds(FOREVER(NODES, LIST_OF(1), REPLACE_LAST(262144)), FUEL, 0);
	const u64 burdened =
		agreed_rounds(FOREVER(NODES, LIST_OF(20000), REPLACE_LAST(262144)), FUEL, 0);

	assert_in_range(unburdened, 196, 199);
	assert_in_range(burdened, unburdened - 8, unburdened - 4);
}

/* Objects that die young must not count, though checks promote them. */
static void checks_move_no_collection(void **state UNUSED)
{
	static const char text[] = FOREVER(NODES, LIST_OF(50), REPLACE_LAST(500) REPLACE_LAST(100));

	for (u32 limit = 4500; limit < 100000; limit *= 3)
		assert_true(agreed_rounds(text, 20000, limit) > 20);
}

static void each_packets_first_collection_is_free(void **state UNUSED)
{
	static const char text[] = ".bss\n" NODES "\n.text\n" REPLACE_LAST(504) "r0 = 2\nexit\n";
	enum { COUNT = 64 };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const struct kelp_options options = {
			.flags = modes[i], .type = KELP_TYPE_XDP, .fuel = 1, .heap_limit = 1024
		};
		struct kelp *kelp = must_open(assembly_source(text), &options);
		struct kelp_packet packets[COUNT] = { 0 };
		struct kelp_heap_stats stats;
		u32 verdicts[COUNT];

		assert_int_equal(kelp_run(kelp, packets, COUNT, verdicts), 0);
		for (u32 packet = 0; packet < COUNT; packet++)
			assert_int_equal(verdicts[packet], 2);
		assert_int_equal(kelp_get_heap_stats(kelp, &stats), 0);
		assert_true(stats.major.count >= COUNT - 3 && !stats.refused);
		kelp_close(kelp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printing_costs_by_its_work),
		cmocka_unit_test(only_a_wide_product_costs_more),
		cmocka_unit_test(a_trie_costs_by_how_deep_it_may_be),
		cmocka_unit_test(a_long_tail_costs_by_its_length),
		cmocka_unit_test(collections_at_the_limit_cost_by_what_is_live),
		cmocka_unit_test(collections_for_growth_cost_too),
		cmocka_unit_test(checks_move_no_collection),
		cmocka_unit_test(each_packets_first_collection_is_free),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
