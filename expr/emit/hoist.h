/*
 * Fields that plain code tests again and again, because no lookup fits the expression's shape,
 * are read once. That makes each test a fifth of the size.
 */
#pragma once

#include "expr/compiler.h"

/* Reads the fields that @test, which is about to be emitted, uses most. */
void emit_hoisted_fields(struct compiler *c, const struct test *test);

/* Emits a TEST_FIELD if its field has been read so, and otherwise returns false. */
bool emit_hoisted_test(struct compiler *c, struct emission e);
