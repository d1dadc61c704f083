/* Making the tests and fields of expr/tree.h. Each starts as zeros, for the sake of intern(). */
#include "expr/intern.h"

/* Taking in longer joins would be quadratic in their nesting. */
enum { SHORT_JOIN = 8 };

const struct test test_false = { .kind = TEST_FALSE }, test_true = { .kind = TEST_TRUE };

static struct test *start(struct test *test, enum test_kind kind)
{
	memset(test, 0, sizeof(*test));
	test->kind = kind;
	return test;
}

static bool is_constant(const struct test *test)
{
	return test->kind == TEST_FALSE || test->kind == TEST_TRUE;
}

static const struct test *constant(bool holds)
{
	return holds ? &test_true : &test_false;
}

static const struct test *with_parts(struct compiler *c, enum test_kind kind,
				     const struct test *const *parts, u32 count)
{
	struct test test;

	start(&test, kind)->count = count;
	test.parts =
		(const struct test *const *)intern(c, (const void *)parts, count * sizeof(void *));
	return intern(c, &test, sizeof(test));
}

const struct test *test_not(struct compiler *c, const struct test *test)
{
	if (is_constant(test))
		return constant(test->kind == TEST_FALSE);
	return test->kind == TEST_NOT ? test->parts[0] : with_parts(c, TEST_NOT, &test, 1);
}

const struct test *test_any_layer(struct compiler *c, const struct test *test)
{
	return is_constant(test) ? test : with_parts(c, TEST_ANY_LAYER, &test, 1);
}

static u32 parts_taken_in(const struct test *part, enum test_kind kind)
{
	return part->kind == kind && part->count <= SHORT_JOIN ? part->count : 0;
}

/* A guard that two tests share is then tested once. */
static void add_part(const struct test **parts, u32 *count, const struct test *part)
{
	for (u32 i = 0; i < MIN(*count, SHORT_JOIN); i++)
		if (parts[i] == part)
			return;
	parts[(*count)++] = part;
}

const struct test *test_join(struct compiler *c, enum test_kind kind,
			     const struct test *const *parts, u32 count)
{
	const struct test *deciding = constant(kind == TEST_OR), *few[2 * SHORT_JOIN], **all = few;
	u32 total = 0;

	for (u32 i = 0; i < count; i++)
		total += parts_taken_in(parts[i], kind) ?: 1;
	if (total > ARRAY_SIZE(few))
		all = arena_new(&c->arena, const struct test *, total);
	total = 0;
	for (u32 i = 0; i < count; i++) {
		const u32 inner = parts_taken_in(parts[i], kind);

		if (parts[i] == deciding)
			return deciding;
		for (u32 j = 0; j < inner; j++)
			add_part(all, &total, parts[i]->parts[j]);
		if (!inner && !is_constant(parts[i]))
			add_part(all, &total, parts[i]);
	}
	if (total < 2)
		return total ? all[0] : constant(kind == TEST_AND);
	return with_parts(c, kind, all, total);
}

const struct test *test_and(struct compiler *c, const struct test *a, const struct test *b)
{
	return test_join(c, TEST_AND, (const struct test *[]){ a, b }, 2);
}

const struct test *test_or(struct compiler *c, const struct test *a, const struct test *b)
{
	return test_join(c, TEST_OR, (const struct test *[]){ a, b }, 2);
}

const struct test *test_field(struct compiler *c, const struct field *field,
			      const struct range *ranges)
{
	struct test test;

	if (!field->place_count)
		return &test_false;
	start(&test, TEST_FIELD)->field = field;
	test.ranges = intern(c, ranges, field->word_count * sizeof(*ranges));
	return intern(c, &test, sizeof(test));
}

const struct test *test_range(struct compiler *c, const struct value *value, struct range range)
{
	const u32 number = value->number & range.mask;
	struct test test;

	if (!range.mask || value->kind == VALUE_CONSTANT)
		return constant(range.low <= number && number <= range.high);
	start(&test, TEST_RANGE)->value = value;
	test.range = range;
	return intern(c, &test, sizeof(test));
}

const struct test *test_compare(struct compiler *c, const struct value *left, enum jmp_op op,
				const struct value *right)
{
	struct test test;

	start(&test, TEST_COMPARE)->left = left;
	test.op = op;
	test.right = right;
	return intern(c, &test, sizeof(test));
}

const struct test *test_lookup(struct compiler *c, const struct lookup *lookup)
{
	struct test test;

	start(&test, TEST_LOOKUP)->lookup = lookup;
	return intern(c, &test, sizeof(test));
}

const struct field *field_make(struct compiler *c, struct field field)
{
	struct place *places = arena_new(&c->arena, struct place, field.place_count + 1);
	struct field clean;

	memset(&clean, 0, sizeof(clean));
	for (const struct place *place = field.places; field.place_count--; place++) {
		struct place *copy = &places[clean.place_count];

		if (place->guard == &test_false)
			continue;
		memcpy(copy, place, offsetof(struct place, turn));
		copy->turn = place->turn;
		clean.place_count++;
	}
	clean.kind = field.kind;
	clean.word_count = field.word_count;
	clean.places = intern(c, places, MAX(clean.place_count, 1) * sizeof(*places));
	clean.in_layers = field.in_layers;
	clean.wider = field.wider;
	clean.narrowing = field.narrowing;
	return intern(c, &clean, sizeof(clean));
}
