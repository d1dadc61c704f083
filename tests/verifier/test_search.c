/*
 * The search need not be right. This is the verifier with faults planted in its proposals,
 * on programs that are unsafe on one path or in a late round only. None may be accepted.
 */
#include "tests/support/test.h"

#include "tests/support/random.h"
#include "tests/support/verdict.h"

#undef REFUSE /* the verifier has its own */
#include "verifier/search/policy.h"

/* The search's own functions are compiled here under other names, and those below stand in. */
__typeof__(plan_merge) honest_plan;
__typeof__(propose_value) honest_value;
__typeof__(propose_partner) honest_partner;
__typeof__(propose_blocks) honest_blocks;
__typeof__(propose_kept) honest_kept;
static __typeof__(widen_scalar) faulty_widening;

#define plan_merge honest_plan
#define propose_value honest_value
#define propose_partner honest_partner
#define propose_blocks honest_blocks
#define propose_kept honest_kept
#define widen_scalar faulty_widening
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "verifier/search/demand.c"
#include "verifier/search/merge.c"
#include "verifier/search/order.c"
#include "verifier/search/partner.c"
/* NOLINTEND(bugprone-suspicious-include) */
#undef plan_merge
#undef propose_value
#undef propose_partner
#undef propose_blocks
#undef propose_kept
#undef widen_scalar

static enum fault {
	NO_FAULT,
	KEEPS_LEFT,
	KEEPS_RIGHT,
	FORGETS_NULL,
	LINKS_ALL,
	SHARES_OBJECT,
	HIDES_ADDRESS,
	KEEPS_LONGER_PACKET,
	WIDENS_NOTHING,
	CLAIMS_COVER,
	MERGES_ANY,
	DROPS_EDGE,
	DROPS_LOOP,
	FAULT_COUNT,
	/* These may do no harm, and so need not show. */
	KEEPS_NO_LOCK,
	FLIPS_BIT,
} fault;

static struct random noise = { 1 };

void plan_merge(struct proof *proof, const struct state *states[2], struct arrival arrival,
		struct merge_plan *plan)
{
	honest_plan(proof, states, arrival, plan);
	if (fault == KEEPS_LONGER_PACKET)
		plan->length.min = MAX(states[0]->length.min, states[1]->length.min);
}

struct value propose_value(struct proof *proof, u32 place, const struct value *left,
			   const struct value *right)
{
	struct value value = honest_value(proof, place, left, right);

	if (fault == KEEPS_LEFT || fault == KEEPS_RIGHT)
		return fault == KEEPS_LEFT ? *left : *right;
	if (fault == FORGETS_NULL)
		value.may_be_null = false;
	if (fault == LINKS_ALL && proof->search->meeting.symbols.count)
		value.symbol = proof->search->meeting.symbols.at[0].name;
	if (fault == SHARES_OBJECT && value.object && proof->search->meeting.objects.count)
		value.object = proof->search->meeting.objects.at[0].name;
	if (fault == HIDES_ADDRESS && value.kind == VALUE_SPOILED)
		value = value_number(scalar_any(64));
	if (fault == FLIPS_BIT)
		((u8 *)&value)[random_below(&noise, offsetof(struct value, spoil))] ^=
			BIT(random_below(&noise, 8));
	return value;
}

static void faulty_widening(const struct proof *proof, struct scalar *merged,
			    const struct scalar *old, const struct value *next, u32 rounds)
{
	widen_scalar(proof, merged, old, next, rounds);
	if (fault == WIDENS_NOTHING)
		*merged = *old;
}

struct partner propose_partner(struct proof *proof, const struct state *list,
			       const struct state *state, struct arrival arrival)
{
	if (fault == CLAIMS_COVER || fault == MERGES_ANY || fault == HIDES_ADDRESS)
		return (struct partner){ list, .covers = fault == CLAIMS_COVER };
	return honest_partner(proof, list, state, arrival);
}

void propose_blocks(struct proof *proof, struct routine *routine)
{
	honest_blocks(proof, routine);
	for (u32 i = 0; i < routine->block_count; i++) {
		struct basic_block *block = &routine->blocks[i];

		if (fault == DROPS_EDGE && block->end == END_BRANCH)
			block->next[0] = block->next[1];
		if (fault == DROPS_LOOP)
			block->latch = NO_BLOCK;
	}
}

place_set propose_kept(struct proof *proof, u32 block)
{
	return honest_kept(proof, block) & ~(fault == KEEPS_NO_LOCK ? HELD_PLACES : 0);
}

#define MAPS ".map m, hash, key=4, value=8, entries=4\n.map ring, ringbuf, entries=4096\n"
#define LOOKUP "r1 = m ll; r2 = r10; r2 += -4; call map_lookup_elem; "
#define RESERVE "r1 = ring ll; r2 = 8; r3 = 0; call ringbuf_reserve; "
#define ANY "call get_prandom_u32; "
#define EITHER(first, second, then)                                                      \
	MAPS "r9 = r1; r8 = r2; " ANY "if r0 == 0 goto b; " first "; goto c; b: " second \
	     "; c: " then "; r0 = 0; exit; out: r0 = 0; exit"
#define BOTH_WAYS(safe, unsafe, then) EITHER(safe, unsafe, then), EITHER(unsafe, safe, then)

static const char *const unsafe_programs[] = {
	BOTH_WAYS("r6 = -8", "r6 = 0", "r6 += r10; *(u8 *)(r6 + 0) = 0"),
	BOTH_WAYS("if r8 < 20 goto out", "if r8 < 10 goto out", "r0 = *(u8 *)(r9 + 15)"),
	BOTH_WAYS(LOOKUP "if r0 == 0 goto out", LOOKUP "r1 = 0", "r0 = *(u8 *)(r0 + 0)"),
	BOTH_WAYS(ANY "r6 = r0; r7 = r0", ANY "r6 = r0; " ANY "r7 = r0",
		  "if r6 > 7 goto out; r7 += r10; *(u8 *)(r7 - 8) = 0"),
	BOTH_WAYS(LOOKUP "r6 = r0", LOOKUP "r6 = r0; " LOOKUP "r1 = 0",
		  "if r6 == 0 goto out; r0 = *(u8 *)(r0 + 0)"),
	BOTH_WAYS("*(u64 *)(r10 - 8) = 1", "*(u64 *)(r10 - 8) = r10",
		  "r0 = *(u64 *)(r10 - 8); exit"),
	BOTH_WAYS("r6 = 1", "r6 = r10", "r0 = r6; exit"),
	BOTH_WAYS("r0 = 0", RESERVE "r0 = 0", "r1 = 0"),
	"r6 = 0; top: r1 = r10; r1 += r6; *(u8 *)(r1 - 64) = 0; r6 += 1; if r6 < 65 goto top; r0 = 0; exit",
};

/* Returns how many of the refusals were internal errors. */
static u32 refuse_all(enum fault planted)
{
	u32 caught = 0;

	fault = planted;
	for (size_t i = 0; i < ARRAY_SIZE(unsafe_programs); i++) {
		struct verified v;

		verify_text(&v, KELP_TYPE_RAW, unsafe_programs[i], NULL);
		if (!v.result)
			fail_msg("with fault %d, this is accepted: %s", planted,
				 unsafe_programs[i]);
		caught += !!strstr(v.error.message, "internal error");
		verified_release(&v);
	}
	return caught;
}

static void honest_proposals_are_confirmed(UNUSED void **state)
{
	assert_int_equal(refuse_all(NO_FAULT), 0);
}

static void wrong_proposals_are_caught(UNUSED void **state)
{
	for (enum fault planted = NO_FAULT + 1; planted < FAULT_COUNT; planted++)
		if (!refuse_all(planted))
			fail_msg("fault %d never shows", planted);
}

static void what_is_held_is_never_forgotten(UNUSED void **state)
{
	assert_int_equal(refuse_all(KEEPS_NO_LOCK), 0);
}

static void damaged_values_prove_nothing(UNUSED void **state)
{
	u32 caught = 0;

	for (u32 round = 0; round < 300; round++)
		caught += refuse_all(FLIPS_BIT);
	assert_true(caught > 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(honest_proposals_are_confirmed),
		cmocka_unit_test(wrong_proposals_are_caught),
		cmocka_unit_test(what_is_held_is_never_forgotten),
		cmocka_unit_test(damaged_values_prove_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
