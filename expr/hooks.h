/* What lowering asks of expr/lists/ and expr/lookup/. */
#pragma once

#include "expr/compiler.h"

enum list_kind { LIST_HOSTS, LIST_NETS, LIST_PORTS };

/* A field that the qualifiers rule out, as `ip` does IPv6, is NULL. */
struct list_fields {
	const struct field *ipv4, *ipv6, *port;
};

/*
 * The test that some place of @fields has an entry of the file @path. KELP_EXPR_FILES has been
 * checked, and a failure blames the word @FILE. For `src and dst` it is called for each side.
 */
const struct test *list_test(struct compiler *c, const char *path, enum list_kind kind,
			     struct list_fields fields);

/*
 * Returns the or of @clauses, with lookups in place of those that it likes. It is offered each
 * whole or of the text, innermost first, and also the a, b, ... of `not a and not b and ...`.
 */
const struct test *lookup_or(struct compiler *c, const struct test *const *clauses, u32 count);
