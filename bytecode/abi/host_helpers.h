/*
 * Helpers that a host provides. A program calls one as an external function, and
 * the verifier checks the call against the host's signature like any other helper's.
 */
#pragma once

#include "bytecode/object.h"

/* Their ids follow on from this, between the kernel's and those of kelp's external functions. */
enum { FIRST_HOST_HELPER = 1 << 15 };

/* Aims the object's calls of @name at a new helper. Call it before linking. */
int object_add_helper(struct object *object, const char *name, const u8 kinds[KELP_HELPER_ARGS],
		      struct kelp_error *error);

/* As helper_called_by(), with the host's helpers too. */
const struct helper *object_helper_called_by(const struct object *object, struct insn insn);
