/* Shapes from the "types" table of kelp's inspect report. */
#pragma once

#include <jansson.h>

#include "shapes/shape.h"

/* What is known of a place apart from its type. */
struct place {
	const char *label; /* for messages */
	const char *hint;  /* a name that may tell what the place holds, or NULL */
	u32 size;
};

/*
 * Builds the shape of @type, an entry of @types or NULL for none. What cannot be
 * described is opaque, so this fails only when memory does. The shape borrows
 * its names from @types and @place.
 */
bool shape_build(struct shape *shape, const json_t *types, const json_t *type, struct place place);

/* The type that the member @name of @object refers to, or NULL. */
const json_t *type_at(const json_t *types, const json_t *object, const char *name);

/* The member @name of @object; "" or 0 if it is missing or of another kind. */
const char *string_at(const json_t *object, const char *name);
u32 number_at(const json_t *object, const char *name);
