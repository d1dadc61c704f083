/* What a guard may stand in for, and what is refused all the same. */
#include <errno.h>

#include "tests/support/test.h"
#include "tests/support/verdict.h"

#define MAPS                                              \
	".map small, array, key=4, value=8, entries=2\n"  \
	".map twin, array, key=4, value=8, entries=2\n"   \
	".map large, array, key=4, value=64, entries=2\n" \
	".map ring, ringbuf, entries=4096\n"              \
	".rodata\nlimit: .long 2\n.text\n"
#define ANY_IN_R6 MAPS "call get_prandom_u32; r6 = r0\n"
#define FIND(map) "r1 = " map " ll; r2 = r10; r2 += -4; call map_lookup_elem\n"
#define EITHER(first, second)                              \
	ANY_IN_R6 FIND(first) "if r6 & 1 goto use\n" FIND( \
		second) "use: r0 += r6; r0 = *(u8 *)(r0 + 0); exit\n"
#define RESERVED(ending)                                                 \
	ANY_IN_R6 "r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve\n" \
		  "r1 = r0; r0 += r6; *(u8 *)(r0 + 0) = 1; r2 = 0\n" ending "r0 = 0; exit\n"

static const struct rule {
	const char *guarded, *refused, *why;
} rules[] = {
	{ EITHER("small", "twin"), EITHER("small", "large"), "one region on one path" },
	{ RESERVED("call ringbuf_discard\n"), RESERVED(""), "holds a ring reservation" },
	{ ANY_IN_R6 "r1 = limit ll; r1 += r6; r0 = *(u8 *)(r1 + 0); exit\n",
	  ANY_IN_R6 "r1 = limit ll; r1 += r6; *(u8 *)(r1 + 0) = 0; exit\n", "read-only" },
	{ ANY_IN_R6 "r6 += r10; r0 = *(u8 *)(r6 - 8); exit\n",
	  ANY_IN_R6 "r0 = *(u8 *)(r6 - 8); exit\n", "must be a pointer" },
	{ ANY_IN_R6 "r6 <<= 3; r6 += r10; lock *(u64 *)(r6 - 8) += r0; exit\n",
	  ANY_IN_R6 "r6 += r10; lock *(u64 *)(r6 - 8) += r0; exit\n", "a multiple of 8" },
	{ ANY_IN_R6 FIND("large") "if r0 == 0 goto +6; *(u64 *)(r10 - 16) = r0\n"
				  "r7 = r6; r7 &= 7; r0 = *(u64 *)(r10 - 16)\n"
				  "r0 += r6; r0 = *(u8 *)(r0 + 0); exit\n",
	  ANY_IN_R6 FIND("large") "if r0 == 0 goto out; r7 = r6; r7 &= 7; r0 += r7\n"
				  "*(u64 *)(r10 - 16) = r0; *(u64 *)(r10 - 24) = r0\n"
				  "r1 = r6; r1 &= 8; r1 += r10; r0 = *(u64 *)(r1 - 24)\n"
				  "r0 += r6; r0 = *(u8 *)(r0 + 0); out: exit\n",
	  "cannot be told at run time" },
};

static void each_refusal_has_a_guarded_neighbour(UNUSED void **state)
{
	const struct verify_options options = { .may_guard = true };
	struct verified verified;

	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		verify_text(&verified, KELP_TYPE_XDP, rule->guarded, &options);
		if (verified.result)
			fail_msg("%s", verified.error.message);
		assert_int_equal(verified.facts.guards.count, 1);
		verified_release(&verified);
		verify_text(&verified, KELP_TYPE_XDP, rule->refused, &options);
		assert_int_equal(verified.result, -EACCES);
		assert_contains(verified.error.message, rule->why);
		verified_release(&verified);
		verify_text(&verified, KELP_TYPE_XDP, rule->refused, NULL);
		assert_null(strstr(verified.error.message, "--guard"));
		verified_release(&verified);
	}
}

/* The first attempt, which widens the loop, needs a guard in it too. */
static void a_closer_look_saves_guards(UNUSED void **state)
{
	struct verified verified;

	verify_text(&verified, KELP_TYPE_XDP,
		    ANY_IN_R6 "r6 += r10; *(u8 *)(r6 - 8) = 0; r1 = 0; r2 = 1\n"
			      "again: r3 = r10; r3 -= r2; *(u8 *)(r3 + 0) = 0\n"
			      "r2 *= 2; r1 += 1; if r1 < 8 goto again; r0 = 0; exit\n",
		    &(struct verify_options){ .may_guard = true });
	assert_int_equal(verified.result, 0);
	assert_int_equal(verified.facts.guards.count, 1);
	verified_release(&verified);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_refusal_has_a_guarded_neighbour),
		cmocka_unit_test(a_closer_look_saves_guards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
