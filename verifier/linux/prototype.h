/* What Linux makes of a global function's BTF. It knows the function's callers by that alone. */
#pragma once

#include "verifier/linux/review.h"

struct parameter {
	enum { PARAMETER_NUMBER, PARAMETER_CONTEXT, PARAMETER_MEMORY, PARAMETER_OTHER } kind;
	u32 size; /* of the memory */
	bool may_be_null;
};

struct prototype {
	const char *fault; /* why Linux cannot verify such a function, or NULL */
	u32 count;
	struct parameter parameters[ARG_COUNT];
};

struct prototype *read_prototype(struct review *review, const struct function *function);

/* Whether its BTF gives it an integer as its result. */
bool returns_number(const struct object *object, const struct function *function);
