/*
 * runtime/coverage/: what a run says about its source. It may include the top of runtime/.
 *
 * An atlas cuts programs into places: instructions that run one after the other, and belong to one
 * line entry. Traces and counts both go by it. It reads only the bytecode and its lines, so dead
 * code has places too, and a mistake in it can mislead a reader but never a run.
 */
#pragma once

#include "bytecode/object.h"

#define NO_PLACE UINT32_MAX

/* These follow enum kelp_place_flags. */
enum place_flags {
	PLACE_PUBLIC_FLAGS = 2 * KELP_PLACE_RETURNS - 1,
	PLACE_DECIDES = 1 << 8,		 /* it computes its function's result */
	PLACE_DELEGATES = 1 << 9,	 /* ... by the call that it ends in */
	PLACE_DECIDES_FALLING = 1 << 10, /* its branch chooses that result, on this way */
	PLACE_DECIDES_JUMPING = 1 << 11,
};

struct code_place {
	const struct program *program;
	const struct function *function;
	const struct source_line *line; /* NULL unless running the place shows that it ran */
	u32 pc, size;
	u32 flags;
};

struct atlas {
	struct arena arena;
	VEC(struct code_place) places;
	u32 **by_entry; /* of the object: the place of each pc, or NULL */
};

/* Does nothing for a second copy of one entry. Returns 0 or -ENOMEM. */
int atlas_add(struct atlas *atlas, const struct program *program, struct kelp_error *error);
void atlas_release(struct atlas *atlas);

/* For a @program that has been added. */
static inline const u32 *atlas_places_of(const struct atlas *atlas, const struct program *program)
{
	return atlas->by_entry[program->entry];
}
