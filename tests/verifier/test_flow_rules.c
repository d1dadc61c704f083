/* The verifier's rules for a sleep, each kept and broken, and what a sleep is found to keep. */
#include "tests/support/test.h"
#include "tests/support/verdict.h"

#define MAPS                                                                                  \
	".map h, hash, key=4, value=8, entries=1; .map a, array, key=4, value=8, entries=1; " \
	".map locked, array, key=4, value=8, entries=1, lock=0; .map ring, ringbuf, entries=4096; "
#define FLOW MAPS ".section kelp/flow; "
#define SLEEP "; r1 = 2; call kelp_next; "
#define END "; out: r0 = 0; exit"
#define BOUNDS "r6 = *(u32 *)(r1 + 0); r7 = *(u32 *)(r1 + 4)"
#define LOOKUP " ll; r2 = r10; r2 += -4; call map_lookup_elem; if r0 == 0 goto out; r6 = r0"
#define EITHER "r2 = *(u32 *)(r1 + 12); r6 = r10; r7 = 0; if r2 == 0 goto +2; r7 = 1; r6 = "

/* clang-format off */
static const struct verdict_case cases[] = {
	RULE(only_flows_sleep, XDP, ".section ", "kelp/flow", "xdp", SLEEP "r0 = 0; exit",
	     1, "only a flow program may"),
	ADDRESS_RULE(verdict, XDP, FLOW, "r1 = 2", "r1 = r10", "; call kelp_next" END),
	RULE(old_context, XDP, FLOW "r6 = r1" SLEEP "if r0 == 0 goto out; ", "r1 = r0", "r1 = r6",
	     "; r0 = *(u32 *)(r1 + 12)" END, 5, "the context of an earlier packet"),
	RULE(null_context, XDP, FLOW "r6 = r1" SLEEP, "if r0 == 0 goto out", "r1 = 0",
	     "; r0 = *(u32 *)(r0 + 12)" END, 4, "the context or null"),
	RULE(old_packet, XDP, FLOW BOUNDS "; r6 += 1; if r6 > r7 goto out" SLEEP, "r7 -= r6; r0 = r7",
	     "r0 = *(u8 *)(r6 - 1)", "; exit" END, 6, "a pointer into an earlier packet"),
	ADDRESS_RULE(old_packet_in_new_bounds, XDP, FLOW BOUNDS SLEEP "if r0 == 0 goto out; ",
		     "r6 = *(u32 *)(r0 + 0)", "r1 = 0", "; r7 = *(u32 *)(r0 + 4); if r6 >= r7 goto out" END),
	RULE(old_bounds, XDP, FLOW BOUNDS "; r6 += 1; if r6 > r7 goto out; r0 = r1", "; r1 = 0; r2 = 0; ",
	     SLEEP, "if r0 == 0 goto out; r6 = *(u32 *)(r0 + 0); r0 = *(u8 *)(r6 + 0)" END,
	     9, "none are proved"),
	ADDRESS_RULE(two_old_packets, XDP, FLOW BOUNDS SLEEP "if r0 == 0 goto out; r8 = *(u32 *)(r0 + 4)" SLEEP,
		     "r0 = r7", "r0 = r8", "; r0 -= r6; exit" END),
	ADDRESS_RULE(old_low_halves, XDP, FLOW BOUNDS "; w7 = w7" SLEEP "if r0 == 0 goto out; w7 += 1; ", "r8 = r6",
		     "r8 = *(u32 *)(r0 + 0)", "; w7 -= w8; r0 = r7; exit" END),
	RULE(old_map_value, XDP, FLOW "r1 = ", "a", "h", LOOKUP SLEEP "r0 = *(u8 *)(r6 + 0)" END,
	     9, "from before a sleep"),
	RULE(lock, XDP, FLOW "r1 = locked" LOOKUP "; r1 = r6; call spin_lock; r1 = r6; ", "call spin_unlock",
	     "r1 = 0", SLEEP "r0 = 0" END, 12, "while it holds a lock"),
	RULE(reservation, XDP, FLOW "r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve; "
	     "if r0 == 0 goto out; r1 = r0; r2 = 0; ", "call ringbuf_submit", "r1 = 0", SLEEP "r0 = 0" END,
	     10, "sleeps while it holds a ring reservation"),
	RULE(callback, XDP, FLOW "r1 = 1; r2 = f ll; r3 = 0; r4 = 0; ", "call f", "call loop",
	     END "; f: r0 = 0" SLEEP "r0 = 0; exit", 10, "sleeps inside a callback"),
	ADDRESS_RULE(stack_or_number, XDP, FLOW EITHER, "0", "8", SLEEP "if r7 != 0 goto out; if r6 == 0 goto out; "
		     "r0 = *(u8 *)(r6 - 1)" END),
};
/* clang-format on */

/* Registers by number and slots by offset, with a star for a pointer that freezing rewrites. */
static void assert_keeps(const char *text, const char *expected)
{
	struct verified verified;
	char kept[128] = "";
	int used = 0;

	verify_text(&verified, KELP_TYPE_XDP, text, NULL);
	if (verified.result)
		fail_msg("%s", verified.error.message);
	vec_for_each(word, &verified.facts.sleeps.at[0]->words)
		used += snprintf(kept + used, sizeof(kept) - used, "%s%u:%d ",
				 word->kind == FROZEN_PLAIN ? "" : "*", word->place.depth,
				 word->place.is_slot ? -8 * (word->place.index + 1) :
						       word->place.index);
	assert_string_equal(kept, expected);
	verified_release(&verified);
}

#define FILL FLOW "r6 = 1; r7 = 2; r8 = 0; *(u64 *)(r10 - 8) = 3; *(u64 *)(r10 - 16) = -1"

static void only_what_is_live_is_kept(UNUSED void **state)
{
	assert_keeps(FILL SLEEP "r0 = r6; r0 += r8; exit", "0:6 ");
	assert_keeps(FILL SLEEP "r1 = r10; r0 = *(u8 *)(r1 - 9); exit", "0:-16 ");
	assert_keeps(FILL SLEEP "*(u16 *)(r10 - 8) = 0; r0 = *(u16 *)(r10 - 8); exit", "");
	assert_keeps(FILL SLEEP "*(u16 *)(r10 - 8) = 0; r0 = *(u32 *)(r10 - 8); exit", "0:-8 ");
	assert_keeps(FILL SLEEP "r1 = h ll; r2 = r10; r2 += -4; call map_delete_elem; exit",
		     "0:-8 ");
	assert_keeps(FILL SLEEP
		     "if r0 == 0 goto out; r1 = r0; r2 = 0; r3 = r10; r3 += -16; r4 = 8; "
		     "call xdp_load_bytes; r0 = *(u64 *)(r10 - 16); exit" END,
		     "");
	assert_keeps(FILL "; top: r0 = *(u64 *)(r10 - 8)" SLEEP "goto top", "0:-8 ");
	assert_keeps(FILL "; r1 = r10; call f; r0 += r7; exit; f: r9 = r1" SLEEP
			  "r0 = *(u64 *)(r9 - 16); exit",
		     "*1:9 0:7 0:-16 ");
	assert_keeps(FILL SLEEP "r1 = 1; r2 = f ll; r3 = r10; r4 = 0; call loop; exit; "
				"f: r0 = *(u8 *)(r2 - 8); exit",
		     "0:-8 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_what_is_live_is_kept) };

	return run_verdict_cases(cases, ARRAY_SIZE(cases)) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
