/* The bounds that elimination finds, against every solution of small random systems. */
#include "tests/support/test.h"

#include "tests/support/random.h"
#include "verifier/relations/linear.h"

enum {
	SYMBOLS = 4,
	REACH = 3,
	SIDE = 2 * REACH + 1,
	POINTS = SIDE * SIDE * SIDE * SIDE,
	FORMS = 4
};

struct problem {
	struct linear goal, forms[FORMS];
	struct bounds bounds[FORMS];
	s64 origin; /* every symbol lies within REACH of it */
};

static s64 evaluate(const struct linear *form, s64 origin, u32 point)
{
	static const u32 strides[SYMBOLS] = { 1, SIDE, SIDE * SIDE, SIDE * SIDE * SIDE };
	s64 sum = form->constant;

	for (const struct term *term = form->terms; term < form->terms + form->count; term++)
		sum += term->factor * (origin + point / strides[term->symbol] % SIDE - REACH);
	return sum;
}

static struct linear random_form(struct random *random)
{
	static const s32 factors[] = { 1, 1, -1, -1, 2, -3, 8, MAX_FACTOR, -MAX_FACTOR + 1 };
	struct linear form = { (s64)random_below(random, 9) - 4,
			       1 + random_below(random, MAX_TERMS),
			       {} };

	for (u32 i = 0; i < form.count; i++)
		form.terms[i] = (struct term){ random_below(random, SYMBOLS),
					       random_pick(random, factors) };
	return form;
}

static struct problem random_problem(struct random *random)
{
	static const s64 origins[] = { 0, 0, 5, -((s64)1 << 42), (s64)1 << 42 };
	struct problem problem = { .goal = random_form(random),
				   .origin = random_pick(random, origins) };

	for (u32 i = 0; i < FORMS; i++) {
		s64 near;

		problem.forms[i] = random_form(random);
		near = evaluate(&problem.forms[i], problem.origin, random_below(random, POINTS));
		problem.bounds[i].min = random_below(random, 2) ? -UNBOUNDED : near;
		problem.bounds[i].max =
			random_below(random, 2) ? UNBOUNDED : near + (s64)random_below(random, 3);
	}
	return problem;
}

static struct bounds solve(const struct problem *problem)
{
	struct system system;

	system_start(&system, &problem->goal, UINT64_MAX);
	for (u32 pass = 0; pass < SYMBOLS; pass++) {
		for (u32 i = 0; i < FORMS; i++)
			system_offer(&system, &problem->forms[i], problem->bounds[i]);
		for (u32 symbol = 0; symbol < SYMBOLS; symbol++)
			system_offer(&system, &(struct linear){ 0, 1, { { symbol, 1 } } },
				     (struct bounds){ problem->origin - REACH,
						      problem->origin + REACH });
	}
	return system_solve(&system);
}

static struct bounds try_all_points(const struct problem *problem)
{
	struct bounds found = { UNBOUNDED, -UNBOUNDED };

	for (u32 point = 0; point < POINTS; point++) {
		const s64 goal = evaluate(&problem->goal, problem->origin, point);
		bool holds = true;

		for (u32 i = 0; holds && i < FORMS; i++) {
			const s64 value = evaluate(&problem->forms[i], problem->origin, point);

			holds = bounds_cover(problem->bounds[i], (struct bounds){ value, value });
		}
		if (holds)
			found = bounds_join(found, (struct bounds){ goal, goal });
	}
	return found;
}

static void no_solution_is_lost(UNUSED void **state)
{
	enum { PROBLEMS = 4000 };
	struct random random = { 1 };
	u32 exact = 0;

	for (u32 i = 0; i < PROBLEMS; i++) {
		const struct problem problem = random_problem(&random);
		const struct bounds solved = solve(&problem), found = try_all_points(&problem);

		assert_true(bounds_cover(solved, found));
		exact += bounds_cover(found, solved);
	}
	assert_in_range(exact, PROBLEMS / 2, PROBLEMS);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_solution_is_lost) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
