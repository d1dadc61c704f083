/*
 * The classes of heap objects, and where references lie in an object or a map's value.
 *
 * A *value* is one word: 0 for nil, an odd number for a 63-bit integer, or else
 * a reference, which is the address of an object's first byte. A *reference
 * slot* is an aligned word that holds a value, or only nil and one class.
 */
#pragma once

#include "base/arena.h"

enum class_id {
	CLS_VALUE, /* of a slot: it takes any value. No object has this class. */
	CLS_ARRAY,
	CLS_BYTES,
	CLS_BIG,
	CLS_DOUBLE,
	CLS_FIRST_DECLARED,
	MAX_CLASSES = 4096, /* that an object declares, with those above */
};

enum {
	WORD_SIZE = 8,
	MAX_CLASS_SIZE = 1 << 16,
	MAX_ARRAY_BYTES = 1 << 24,
	MAX_REF_RUNS = 1 << 20, /* in all of an object's layouts */
	BIG_WORDS = 4,		/* a boxed integer, in two's complement, lowest first */
};

#define MAX_SMALL_INT (INT64_MAX >> 1)
#define MIN_SMALL_INT (-MAX_SMALL_INT - 1)

/* Adjacent reference slots of one class. */
struct ref_run {
	u32 offset, count;
	u32 class_id;
};

/* Sorted and disjoint. All other bytes are plain numbers. */
typedef VEC(struct ref_run) ref_layout;

struct class_def {
	const char *name;
	u32 size; /* that a program may touch directly: 0 for the built-in classes */
	u32 type; /* BTF id, or 0 */
	ref_layout refs;
};

static inline u32 ref_run_end(const struct ref_run *run)
{
	return run->offset + run->count * WORD_SIZE;
}

/* The first run with a byte in @begin..@end, or NULL. */
const struct ref_run *refs_within(const ref_layout *refs, u64 begin, u64 end);

/* Makes nil of the slots in @size bytes that stand for those from @offset on. */
void refs_clear(const ref_layout *refs, void *bytes, u32 offset, u32 size);

/* As programs spell it, for an id below CLS_FIRST_DECLARED. */
const char *builtin_class_name(enum class_id id);
