/* Inclusive bounds on a difference, either of which may be missing. */
#pragma once

#include "base/types.h"

/* Sums and differences of a few numbers up to this size do not overflow. */
#define MODEST ((s64)1 << 60)

/* A missing bound. Adding a modest number leaves it far too large to be packed. */
#define UNBOUNDED (2 * MODEST)

struct bounds {
	s64 min, max;
};

#define ANY_BOUNDS ((struct bounds){ -UNBOUNDED, UNBOUNDED })

/* As a value keeps them: what does not fit becomes missing. */
struct packed_bounds {
	s32 min, max;
};

#define NO_BOUNDS ((struct packed_bounds){ INT32_MIN, INT32_MAX })

static inline bool bound_fits(s64 bound)
{
	return bound > INT32_MIN && bound < INT32_MAX;
}

static inline bool bounds_exist(struct packed_bounds packed)
{
	return packed.min != INT32_MIN || packed.max != INT32_MAX;
}

static inline struct packed_bounds bounds_pack(struct bounds bounds)
{
	return (struct packed_bounds){ bound_fits(bounds.min) ? (s32)bounds.min : INT32_MIN,
				       bound_fits(bounds.max) ? (s32)bounds.max : INT32_MAX };
}

static inline struct bounds bounds_unpack(struct packed_bounds packed)
{
	return (struct bounds){ packed.min == INT32_MIN ? -UNBOUNDED : packed.min,
				packed.max == INT32_MAX ? UNBOUNDED : packed.max };
}

/* Adds a modest number between @min and @max. */
static inline struct bounds bounds_add(struct bounds bounds, s64 min, s64 max)
{
	return (struct bounds){ bounds.min + min, bounds.max + max };
}

static inline struct bounds bounds_meet(struct bounds a, struct bounds b)
{
	return (struct bounds){ MAX(a.min, b.min), MIN(a.max, b.max) };
}

static inline struct bounds bounds_join(struct bounds a, struct bounds b)
{
	return (struct bounds){ MIN(a.min, b.min), MAX(a.max, b.max) };
}

/* Only an end can go, and only if @point is one number. */
static inline struct bounds bounds_without(struct bounds bounds, struct bounds point)
{
	if (point.min == point.max) {
		bounds.min += bounds.min == point.min;
		bounds.max -= bounds.max == point.min;
	}
	return bounds;
}

static inline bool bounds_cover(struct bounds outer, struct bounds inner)
{
	return outer.min <= inner.min && outer.max >= inner.max;
}
