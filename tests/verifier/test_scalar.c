/*
 * The scalar domain against bytecode/semantics.h.
 *
 * Every operation is tried on all pairs of sets from a window of 3-bit numbers,
 * with every pair of members. Sliding the window to the top of a width makes it
 * wrap as a 3-bit machine would; other windows straddle the 32- and 64-bit edges.
 */
#include "tests/support/test.h"

#include "bytecode/semantics.h"
#include "tests/support/random.h"
#include "verifier/domain/scalar.h"

enum { WINDOW = 8, MAX_SETS = 64, MAX_MEMBERS = WINDOW };

/* A scalar, and some numbers that it must contain. */
struct set {
	struct scalar scalar;
	u32 count;
	u64 members[MAX_MEMBERS];
};

/* The numbers base + (0..7 << shift). */
struct window {
	u64 base;
	unsigned shift;
};

static const struct window windows[] = {
	{ 0, 0 },	    { 0, 29 },		{ 0, 61 },	    { -4ULL, 0 },
	{ BIT(31) - 4, 0 }, { BIT(32) - 4, 0 }, { BIT(63) - 4, 0 },
};

/* Second operands that only mean something as shift counts or small factors. */
static const struct window small_windows[] = { { 0, 0 }, { 28, 0 }, { 60, 0 } };

struct operation {
	enum alu_op op;
	unsigned variant;
};

static const struct operation operations[] = {
	{ ALU_ADD, 0 }, { ALU_SUB, 0 },	 { ALU_MUL, 0 },  { ALU_DIV, 0 }, { ALU_DIV, 1 },
	{ ALU_MOD, 0 }, { ALU_MOD, 1 },	 { ALU_OR, 0 },	  { ALU_AND, 0 }, { ALU_XOR, 0 },
	{ ALU_LSH, 0 }, { ALU_RSH, 0 },	 { ALU_ARSH, 0 }, { ALU_NEG, 0 }, { ALU_MOV, 0 },
	{ ALU_MOV, 8 }, { ALU_MOV, 16 }, { ALU_MOV, 32 },
};

static const enum jmp_op jumps[] = { JMP_JEQ, JMP_JNE,	JMP_JSET, JMP_JGT,  JMP_JGE, JMP_JLT,
				     JMP_JLE, JMP_JSGT, JMP_JSGE, JMP_JSLT, JMP_JSLE };

static inline bool contains(const struct scalar *s, u64 x)
{
	return (x & ~s->bits.unknown) == s->bits.ones && x >= s->wide.umin && x <= s->wide.umax &&
	       (s64)x >= s->wide.smin && (s64)x <= s->wide.smax && (u32)x >= s->low.umin &&
	       (u32)x <= s->low.umax && (s32)x >= s->low.smin && (s32)x <= s->low.smax;
}

static void add_member(struct set *set, u64 member)
{
	const struct scalar constant = scalar_constant(member);

	if (!set->count)
		set->scalar = constant;
	scalar_join(&set->scalar, &constant);
	set->members[set->count++] = member;
}

/* Every interval of the window, and every pattern of known and unknown bits. */
static u32 list_sets(struct window window, struct set sets[MAX_SETS])
{
	u32 count = 0;

	for (u32 subset = 1; subset < BIT(WINDOW); subset++) {
		const u32 run = subset >> __builtin_ctz(subset);
		u32 any = 0, all = WINDOW - 1;
		struct set set = { 0 };

		for (u32 i = 0; i < WINDOW; i++) {
			if (!(subset & BIT(i)))
				continue;
			add_member(&set, window.base + ((u64)i << window.shift));
			any |= i;
			all &= i;
		}
		if (!(run & (run + 1)) || set.count == BIT(__builtin_popcount(any ^ all)))
			sets[count++] = set;
	}
	return count;
}

#define for_each_pair(x, y, a, b)                                             \
	for (const u64 *x = (a)->members; x < (a)->members + (a)->count; x++) \
		for (const u64 *y = (b)->members; y < (b)->members + (b)->count; y++)

static void check_arithmetic(const struct set *a, const struct set *b, unsigned bits)
{
	for (const struct operation *o = operations; o < operations + ARRAY_SIZE(operations); o++) {
		const struct scalar result =
			scalar_alu(o->op, o->variant, bits, &a->scalar, &b->scalar);

		for_each_pair(x, y, a, b)
			if (!contains(&result, alu_compute(o->op, o->variant, bits, *x, *y)))
				fail_msg("op %#x/%u at %u bits loses %#lx, %#lx", o->op, o->variant,
					 bits, *x, *y);
	}
}

static void check_jump(const struct set *a, const struct set *b, enum jmp_op op, unsigned bits,
		       bool taken)
{
	const struct relation relation = relation_of(op, bits, taken);
	struct scalar narrowed[2] = { a->scalar, b->scalar };
	const bool is_possible =
		scalar_assume(relation, &narrowed[relation.swapped], &narrowed[!relation.swapped]);

	for_each_pair(x, y, a, b)
		if (jump_taken(op, bits, *x, *y) == taken &&
		    !(is_possible && contains(&narrowed[0], *x) && contains(&narrowed[1], *y)))
			fail_msg("jump %#x at %u bits loses %#lx, %#lx", op, bits, *x, *y);
	if (a->count == 1 && b->count == 1)
		assert_int_equal(is_possible,
				 jump_taken(op, bits, a->members[0], b->members[0]) == taken);
}

static void check_jumps(const struct set *a, const struct set *b, unsigned bits)
{
	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
		check_jump(a, b, jumps[i], bits, false);
		check_jump(a, b, jumps[i], bits, true);
	}
}

static void check_lattice(const struct set *a, const struct set *b, unsigned bits)
{
	struct scalar joined = a->scalar, met = a->scalar;
	const bool meets = scalar_meet(&met, &b->scalar, bits);
	const bool covers = scalar_covers(&a->scalar, &b->scalar);

	scalar_join(&joined, &b->scalar);
	assert_true(scalar_covers(&joined, &a->scalar) && scalar_covers(&joined, &b->scalar));
	assert_true(scalar_normalize(&joined));
	for_each_pair(x, y, a, b) {
		assert_true(contains(&joined, *x) && contains(&joined, *y));
		assert_true(!covers || contains(&a->scalar, *y));
		assert_true(((*x ^ *y) & low_mask(bits)) || (meets && contains(&met, *x)));
	}
}

static void check_resizing(const struct set *a, UNUSED const struct set *b, unsigned bits)
{
	for (unsigned width = bits / 4; width <= bits; width *= 2) {
		const struct scalar cut = scalar_truncate(&a->scalar, width);
		const struct scalar swapped = scalar_swap_bytes(&a->scalar, width);

		for (const u64 *x = a->members; x < a->members + a->count; x++) {
			assert_true(contains(&cut, *x & low_mask(width)));
			assert_true(contains(&swapped, swap_bytes(*x, width)));
		}
	}
}

typedef void checker(const struct set *a, const struct set *b, unsigned bits);

static void check_windows(checker *check, struct window left, struct window right)
{
	struct set a[MAX_SETS], b[MAX_SETS];
	const u32 a_count = list_sets(left, a), b_count = list_sets(right, b);

	for (u32 i = 0; i < a_count * b_count; i++) {
		check(&a[i / b_count], &b[i % b_count], 32);
		check(&a[i / b_count], &b[i % b_count], 64);
	}
}

static void check_all_windows(checker *check)
{
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(windows); j++)
			check_windows(check, windows[i], windows[j]);
		for (size_t j = 1; j < ARRAY_SIZE(small_windows); j++)
			check_windows(check, windows[i], small_windows[j]);
	}
}

static void arithmetic_loses_no_result(UNUSED void **state)
{
	check_all_windows(check_arithmetic);
}

static void jumps_lose_no_operand(UNUSED void **state)
{
	check_all_windows(check_jumps);
}

static void lattice_loses_no_member(UNUSED void **state)
{
	check_all_windows(check_lattice);
	check_all_windows(check_resizing);
}

static u64 near_an_edge(struct random *random)
{
	static const u64 edges[] = { 0,	      BIT(7),	BIT(8),	  BIT(15), BIT(31),
				     BIT(32), -BIT(31), -BIT(32), BIT(63) };
	const u64 distance =
		random_u64(random) >> (random_percent(random, 70) ? 60 : random_below(random, 64));

	return random_pick(random, edges) + (random_percent(random, 50) ? distance : -distance);
}

/* Members that lie far apart give wide ranges whose five parts disagree. */
static void wide_sets_lose_nothing(UNUSED void **state)
{
	static checker *const checks[] = { check_arithmetic, check_jumps, check_lattice,
					   check_resizing };
	struct random random = { 1 };

	for (u32 round = 0; round < 40000; round++) {
		struct set sets[2] = { 0 };

		for (u32 i = 0; i < 2; i++)
			for (u64 count = 1 + random_below(&random, 4); count; count--)
				add_member(&sets[i], near_an_edge(&random));
		for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
			checks[i](&sets[0], &sets[1], round % 2 ? 32 : 64);
	}
}

static void assert_bounds(struct scalar s, s64 min, s64 max)
{
	assert_int_equal(s.wide.smin, min);
	assert_int_equal(s.wide.smax, max);
}

static struct scalar with_constant(enum alu_op op, unsigned bits, struct scalar a, u64 b)
{
	const struct scalar constant = scalar_constant(b);

	return scalar_alu(op, 0, bits, &a, &constant);
}

/* "Anything" would pass all the tests above. */
static void results_are_tight(UNUSED void **state)
{
	const struct scalar any = scalar_any(64), ten = scalar_between(0, 10);
	struct scalar a = any, b = scalar_constant(100);

	assert_bounds(with_constant(ALU_ADD, 64, ten, -3), -3, 7);
	assert_bounds(with_constant(ALU_ADD, 32, scalar_between(1, 10), -1), 0, 9);
	assert_bounds(with_constant(ALU_MUL, 64, ten, 12), 0, 120);
	assert_bounds(with_constant(ALU_MOD, 64, any, 100), 0, 99);
	assert_bounds(with_constant(ALU_DIV, 32, ten, 3), 0, 3);
	assert_bounds(with_constant(ALU_LSH, 64, with_constant(ALU_AND, 64, any, 15), 2), 0, 60);
	assert_bounds(with_constant(ALU_AND, 64, with_constant(ALU_ARSH, 64, any, 63), -13), -13,
		      0);
	assert_true(scalar_assume(relation_of(JMP_JLT, 32, true), &a, &b));
	assert_bounds(scalar_truncate(&a, 32), 0, 99);
	assert_bounds(scalar_sign_extend(&a, 32), 0, 99);
	a = with_constant(ALU_LSH, 64, ten, 2);
	b = scalar_constant(40);
	assert_true(scalar_assume(relation_of(JMP_JNE, 64, true), &a, &b));
	assert_bounds(a, 0, 36);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_loses_no_result),
		cmocka_unit_test(jumps_lose_no_operand),
		cmocka_unit_test(lattice_loses_no_member),
		cmocka_unit_test(wide_sets_lose_nothing),
		cmocka_unit_test(results_are_tight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
