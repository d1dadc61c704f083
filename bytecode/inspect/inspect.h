/* The report of an object's programs, maps and globals; docs/programs.md gives its JSON form. */
#pragma once

#include <stdio.h>

#include "bytecode/object.h"

int object_inspect(struct object *object, bool as_json, FILE *out, struct kelp_error *error);
