#pragma once

#include "expr/compiler.h"

/* The compiler's one copy of these bytes, so any padding among them must be zero. */
const void *intern(struct compiler *c, const void *bytes, size_t size);
