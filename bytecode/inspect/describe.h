/* An object as a JSON value, in the shape that docs/programs.md gives. */
#pragma once

#include <jansson.h>

#include "bytecode/object.h"

/* On success the caller owns @description. */
int object_describe(struct object *object, json_t **description, struct kelp_error *error);
