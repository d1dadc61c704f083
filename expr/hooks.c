#include "expr/hooks.h"

const struct test *list_test(struct compiler *c, const char *path UNUSED,
			     enum list_kind kind UNUSED, struct list_fields fields UNUSED)
{
	compiler_stop(c, -EOPNOTSUPP, "lists cannot be read from files");
}

const struct test *lookup_or(struct compiler *c, const struct test *const *clauses, u32 count)
{
	return test_join(c, TEST_OR, clauses, count);
}
