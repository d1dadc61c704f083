/* An or as a flat list of clauses, and those of them that only differ in one field's value. */
#pragma once

#include "expr/lookup/code.h"
#include "expr/lookup/intervals.h"

/*
 * An or that waits to be made a lookup until it is emitted. Until then a larger or, or a rule set,
 * may take in its clauses.
 */
struct lazy_or {
	struct lookup lookup;
	test_list clauses;
	u32 size;  /* with those of the lazy ors among them */
	u32 depth; /* of the lazy ors within its clauses, whose emitting recurses */
	const struct test *planned;
};

/* or.c: NULL if @test is anything else. */
const struct lazy_or *as_lazy_or(const struct test *test);

/* Appends the clauses of @test, which may be no or. A test of a value becomes one of a field. */
void clauses_add(struct compiler *c, test_list *clauses, const struct test *test);

struct clause_group {
	const struct field *field;
	u32 mask;
	test_list members;
	interval_list intervals;     /* of a field of one word, merged */
	wide_interval_list prefixes; /* of a longer one */
};

typedef VEC(struct clause_group) group_list;

/* Takes out of @clauses each group of @least or more. */
group_list clauses_group(struct compiler *c, test_list *clauses, u32 least);
