/* The example programs that come with the command, which a bare name can stand for. */
#pragma once

#include <limits.h>

#include "cli/args.h"

/* What the arguments come to point into. */
struct example {
	char program[PATH_MAX], maps[PATH_MAX];
};

/*
 * If the operand names no file, but an example, makes it that example's object. Then --maps may
 * name the example's JSON in the same way.
 */
void example_resolve(struct args *args, struct example *example);

/* Whether @name is no file and stands for an example, whose object is then at @path. */
bool example_find_program(const char *name, char path[PATH_MAX]);
