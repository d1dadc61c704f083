/*
 * Random raw programs that are often, but not always, safe: loops, calls, stack
 * traffic, and packet accesses behind checks that are sometimes a little short.
 */
#pragma once

#include "tests/support/random.h"

/* Assembly text, for the caller to free. */
char *make_program(struct random *random);
