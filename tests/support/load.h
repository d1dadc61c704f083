/* Loading and linking for tests, which fail where that goes other than expected. */
#pragma once

#include "bytecode/object.h"

/* Each loads @object, which the caller releases. */
void load_bytes(struct object *object, enum source_format format, const void *bytes, size_t size);
void load_text(struct object *object, const char *assembly);
void load_path(struct object *object, enum source_format format, const char *path);

/* Links the program called @name, or the only one for NULL, whatever it needs. */
const struct program *link_named(struct object *object, const char *name);

const struct map_def *map_named(const struct object *object, const char *name);
const struct global *global_named(const struct object *object, const char *name);

void assert_load_fails(enum source_format format, const void *bytes, size_t size,
		       const char *cause);
void assert_same_insns(const struct program *a, const struct program *b);

/* The listing of @program, for the caller to free. */
char *listing_of(const struct program *program);

/* Checks that the listing of @program assembles to the same instructions and maps. */
void assert_listing_reads_back(const struct program *program);
