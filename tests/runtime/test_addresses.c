/* The numbers that addresses become, in every engine. */
#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { HEADROOM = 64, WORDS = 16 };

#define MAPS                                             \
	".map table, hash, key=4, value=8, entries=4\n"  \
	".map array, array, key=4, value=8, entries=4\n" \
	".map ring, ringbuf, entries=4096\n"             \
	".bss\nglobal: .zero 8\n.text\n"

/* Programs leave their findings in the packet, through r9. The context is in r8. */
#define BOUNDS                                                               \
	"r9 = *(u32 *)(r8 + 0); r2 = *(u32 *)(r8 + 4); r3 = r9; r3 += 128; " \
	"if r3 <= r2 goto +2; r0 = 0; exit\n"
#define START "r8 = r1; " BOUNDS
#define PUT(word, reg) "*(u64 *)(r9 + " #word ") = " reg "\n"
#define END "r0 = 2; exit\n"
#define KEYED(map, key) "*(u32 *)(r10 - 4) = " #key "; r1 = " map " ll; r2 = r10; r2 += -4; "
#define LOOKUP(map, key) KEYED(map, key) "call map_lookup_elem\n"
#define INSERT(key) KEYED("table", key) "r3 = global ll; r4 = 0; call map_update_elem\n"
#define WALK(map, word) \
	"r1 = " map " ll; r2 = visit ll; r3 = r9; r3 += " #word "; r4 = 0; call for_each_map_elem\n"
#define MOVE_HEAD(by) "r1 = r8; r2 = " #by "; call xdp_adjust_head\n"

/* Gives the packet's first words, which must be the same in each engine and for each packet. */
static void run_everywhere(const char *text, u64 words[WORDS])
{
	static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_INTERPRET };

	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		const struct kelp_options options = { .flags = modes[mode],
						      .type = KELP_TYPE_XDP,
						      .program = strstr(text, ".globl entry") ?
									 "entry" :
									 NULL };
		u8 buffers[2][HEADROOM + 2 * WORDS * sizeof(u64)] = { 0 };
		struct kelp_packet packets[2];
		struct kelp *kelp;
		u32 verdicts[2];

		kelp = must_open(assembly_source(text), &options);
		for (size_t i = 0; i < 2; i++)
			packets[i] = (struct kelp_packet){ .data = buffers[i] + HEADROOM,
							   .len = sizeof(*buffers) - HEADROOM,
							   .headroom = HEADROOM };
		assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 0);
		if (!mode)
			memcpy(words, packets[0].data, WORDS * sizeof(u64));
		for (size_t i = 0; i < 2; i++) {
			assert_int_equal(verdicts[i], 2);
			assert_memory_equal(packets[i].data, words, WORDS * sizeof(u64));
		}
		kelp_close(kelp);
	}
}

/* clang-format off */
static void distinct_places_get_distinct_numbers(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(MAPS START
		PUT(0, "r8") PUT(8, "r9") PUT(16, "r10") "call frame\n" PUT(24, "r0")
		"r1 = global ll\n" PUT(32, "r1") "r1 = table ll\n" PUT(40, "r1")
		"r1 = array ll\n" PUT(48, "r1") "r1 = visit ll\n" PUT(56, "r1")
		LOOKUP("array", 0) PUT(64, "r0") LOOKUP("array", 1) PUT(72, "r0")
		"r1 = table ll; r2 = stop ll; r3 = 0; r4 = 0; call for_each_map_elem\n"
		INSERT(5) INSERT(6) LOOKUP("table", 5) PUT(80, "r0") LOOKUP("table", 6) PUT(88, "r0")
		WALK("array", 96) WALK("table", 104)
		"r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve; r6 = r0\n"
		"r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve; r7 = r0\n"
		"if r6 == 0 goto +3; r1 = r6; r2 = 0; call ringbuf_discard\n"
		"if r7 == 0 goto +3; r1 = r7; r2 = 0; call ringbuf_discard\n"
		PUT(112, "r6") PUT(120, "r7") END
		"frame: r0 = r10; exit\n"
		"visit: r0 = *(u32 *)(r2 + 0); *(u64 *)(r4 + 0) = r2; r0 = 1; exit\n"
		"stop: r0 = 1; exit\n", words);
	for (size_t i = 0; i < WORDS; i++) {
		assert_true((u32)words[i]);
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(words[i], words[j]);
	}
}

static void a_number_is_a_base_and_an_offset(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(MAPS START
		PUT(0, "r9") PUT(8, "r2") LOOKUP("array", 2) PUT(16, "r0") "r0 += 5\n" PUT(24, "r0")
		LOOKUP("table", 9) PUT(32, "r0")
		"*(u64 *)(r10 - 16) = r9; r1 = *(u32 *)(r10 - 14)\n" PUT(40, "r1")
		"*(u8 *)(r10 - 16) = 7; r1 = *(u64 *)(r10 - 16)\n" PUT(48, "r1")
		"r1 = r9; r1 ^= r8\n" PUT(56, "r1") PUT(64, "r8")
		"r1 = 5; if r9 & 1 goto +1; r1 = r9\n" PUT(72, "r1") END, words);
	assert_int_equal(words[1] - words[0], 2 * WORDS * sizeof(u64));
	assert_int_equal(words[3] - words[2], 5);
	assert_int_equal(words[4], 0);
	assert_int_equal(words[5], (u32)(words[0] >> 16));
	assert_int_equal(words[6], (words[0] & ~0xffULL) | 7);
	assert_int_equal(words[7], words[0] ^ words[8]);
	assert_int_equal(words[9], words[0]);
}

static void a_key_may_hold_an_address(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(".map wide, hash, key=8, value=8, entries=4\n" START
		"*(u64 *)(r10 - 8) = r9; *(u64 *)(r10 - 16) = r10\n"
		"r1 = wide ll; r2 = r10; r2 += -8; r3 = r10; r3 += -16; r4 = 0; call map_update_elem\n"
		PUT(0, "r9") "r1 = wide ll; r2 = r9; call map_lookup_elem\n"
		"if r0 == 0 goto +1; r0 = *(u64 *)(r0 + 0)\n" PUT(8, "r0") PUT(16, "r10") END, words);
	assert_int_equal(words[1], words[2]);
}

static void the_packet_counts_from_its_entry(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(START "r6 = r9; r6 += 14\n" MOVE_HEAD(-8) BOUNDS
		PUT(0, "r6") PUT(8, "r9") "r6 -= r9\n" PUT(16, "r6") END, words);
	assert_int_equal(words[0] - words[1], 22);
	assert_int_equal(words[2], 22);
}

/* The target has addresses of its own, and then the caller's frame is reached again. */
static void a_tail_call_keeps_the_numbers(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(".map programs, prog_array, key=4, value=4, entries=1\n"
		".slot programs, 0, target\n"
		".globl entry\nentry: " START "r6 = r9; *(u64 *)(r10 - 8) = 77\n" MOVE_HEAD(-8)
		"r1 = r8; call jump\n" BOUNDS PUT(0, "r6")
		"r1 = r10; r1 += -8; r2 = *(u8 *)(r9 + 100); if r2 == 0 goto +1; r1 = r9\n"
		"r1 = *(u64 *)(r1 + 0)\n" PUT(16, "r1") END
		"jump: r2 = programs ll; r3 = 0; call tail_call; r0 = 0; exit\n"
		".globl target\ntarget: " START "r1 = r10; call other\n" PUT(8, "r9") END
		"other: *(u64 *)(r1 - 8) = 1; r0 = 0; exit\n", words);
	assert_int_equal(words[0] - words[1], 8);
	assert_int_equal(words[2], 77);
}

static void a_pointer_keeps_the_references_of_a_deleted_value(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(".class node, 8\n.map table, hash, key=4, value=8, entries=4\n"
		".root table, 0, node\n" START PUT(0, "r9")
		"r1 = node ll; call kelp_new_object; if r0 == 0 goto out; *(u64 *)(r0 + 0) = 42\n"
		"*(u64 *)(r10 - 16) = r0\n"
		KEYED("table", 1) "r3 = r10; r3 += -16; r4 = 0; call map_update_elem\n"
		LOOKUP("table", 1) "r6 = r0; if r6 == 0 goto out; *(u64 *)(r10 - 16) = 0\n"
		KEYED("table", 1) "call map_delete_elem; r7 = 64\n"
		"again: r1 = 1000000; call kelp_new_bytes; r7 += -1; if r7 != 0 goto again\n"
		"r1 = *(u64 *)(r6 + 0); if r1 == 0 goto out; r1 = *(u64 *)(r1 + 0)\n" PUT(8, "r1")
		"out: " END, words);
	assert_int_equal(words[1], 42);
}

/* The last value lies 3 GiB after the first, where a low half that counted on would be 0. */
static void a_large_map_has_no_low_half_of_zero(UNUSED void **state)
{
	u64 words[WORDS];

	run_everywhere(".map huge, array, key=4, value=1048576, entries=3073\n" START
		LOOKUP("huge", 0) PUT(0, "r0") LOOKUP("huge", 3072) PUT(8, "r0")
		"*(u64 *)(r0 + 8) = 9; r2 = *(u8 *)(r9 + 100); if r2 == 0 goto +1; r0 = r9\n"
		"r1 = *(u64 *)(r0 + 8)\n" PUT(16, "r1") END, words);
	assert_int_not_equal(words[0], words[1]);
	assert_true((u32)words[1]);
	assert_int_equal(words[2], 9);
}
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(distinct_places_get_distinct_numbers),
		cmocka_unit_test(a_number_is_a_base_and_an_offset),
		cmocka_unit_test(a_key_may_hold_an_address),
		cmocka_unit_test(the_packet_counts_from_its_entry),
		cmocka_unit_test(a_tail_call_keeps_the_numbers),
		cmocka_unit_test(a_pointer_keeps_the_references_of_a_deleted_value),
		cmocka_unit_test(a_large_map_has_no_low_half_of_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
