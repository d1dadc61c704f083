/* The arithmetic of gaps and links. */
#include "verifier/value.h"

static struct gap implied_gap(const struct scalar *scalar, struct length length)
{
	const struct range *range = &scalar->wide;

	return (struct gap){
		range->smin < -MODEST ? -GAP_UNBOUNDED : MIN(range->smin, MODEST) - length.max,
		range->smax > MODEST ? GAP_UNBOUNDED : MAX(range->smax, -MODEST) - length.min,
	};
}

struct gap value_gap(const struct value *value, struct length length)
{
	struct gap gap = implied_gap(&value->scalar, length);

	if (value->gap_min != NO_GAP_MIN)
		gap.min = MAX(gap.min, value->gap_min);
	if (value->gap_max != NO_GAP_MAX)
		gap.max = MIN(gap.max, value->gap_max);
	return gap;
}

static bool fits_gap(s64 bound)
{
	return bound > NO_GAP_MIN && bound < NO_GAP_MAX;
}

void value_set_gap(struct value *value, struct gap gap, struct length length)
{
	const struct gap implied = implied_gap(&value->scalar, length);

	value->gap_min = gap.min > implied.min && fits_gap(gap.min) ? (s32)gap.min : NO_GAP_MIN;
	value->gap_max = gap.max < implied.max && fits_gap(gap.max) ? (s32)gap.max : NO_GAP_MAX;
}

struct value value_length(enum value_kind kind, struct length length)
{
	struct value value = value_of(kind, scalar_between(length.min, length.max));

	value_set_gap(&value, (struct gap){ 0, 0 }, length);
	return value;
}

static bool clamp_to_gap(struct scalar *scalar, struct gap gap, struct length length)
{
	return scalar_clamp(scalar, fits_gap(gap.min) ? length.min + gap.min : INT64_MIN,
			    fits_gap(gap.max) ? length.max + gap.max : INT64_MAX);
}

void value_apply_length(struct value *value, struct length length)
{
	struct scalar scalar = value->scalar;

	if (clamp_to_gap(&scalar, (struct gap){ value->gap_min, value->gap_max }, length))
		value->scalar = scalar;
}

bool value_assume_gap(struct value *value, struct gap gap, struct length *length)
{
	const struct gap known = value_gap(value, *length);
	const struct range *range = &value->scalar.wide;
	s64 min = length->min, max = length->max;

	gap.min = MAX(gap.min, known.min);
	gap.max = MIN(gap.max, known.max);
	if (gap.min > gap.max || !clamp_to_gap(&value->scalar, gap, *length))
		return false;
	if (fits_gap(gap.max) && range->smin >= -MODEST)
		min = MAX(min, range->smin - gap.max);
	if (fits_gap(gap.min) && range->smax <= MODEST)
		max = MIN(max, range->smax - gap.min);
	if (min > max)
		return false;
	*length = (struct length){ (u32)min, (u32)max };
	value_set_gap(value, gap, *length);
	return true;
}

bool value_same_region(const struct value *a, const struct value *b)
{
	if (!value_same_shape(a, b) || a->may_be_null || b->may_be_null)
		return false;
	/* An element without an object is a map's only one, named by a two-slot load. */
	return a->kind == VALUE_ELEMENT ? a->object == b->object : value_points_to_memory(a);
}

bool value_tests_for_null(const struct value *pointer)
{
	enum { UNMAPPED_BYTES = 4096 };

	return pointer->kind == VALUE_EITHER ||
	       (value_is_pointer(pointer) &&
		scalar_within(&pointer->scalar, 1 - UNMAPPED_BYTES, MODEST));
}

bool value_difference(const struct value *a, const struct value *b, s64 *difference)
{
	const struct range *x = &a->scalar.wide, *y = &b->scalar.wide;
	const s64 shift = (s64)a->shift - b->shift;

	if (!a->symbol || a->symbol != b->symbol || scalar_is_constant(&a->scalar) ||
	    scalar_is_constant(&b->scalar))
		return false;
	*difference = shift;
	if (!a->links_low_half && !b->links_low_half)
		return true;
	/* Equal low halves make equal numbers if they cannot be 2^32 apart. */
	return value_is_modest(a) && value_is_modest(b) &&
	       x->smax - y->smin - shift <= UINT32_MAX && y->smax - x->smin + shift <= UINT32_MAX;
}

static s32 shifted_bound(s32 bound, s64 addend, s32 none)
{
	return bound != none && fits_gap(bound + addend) ? (s32)(bound + addend) : none;
}

void value_add_constant(struct value *value, s64 addend)
{
	const struct scalar constant = scalar_constant((u64)addend);
	const s64 shift = (s64)((u64)value->shift + (u64)addend);

	if (value_is_modest(value) && addend >= -MODEST && addend <= MODEST) {
		value->gap_min = shifted_bound(value->gap_min, addend, NO_GAP_MIN);
		value->gap_max = shifted_bound(value->gap_max, addend, NO_GAP_MAX);
	} else {
		value_drop_gap(value);
	}
	value->scalar = scalar_alu(ALU_ADD, 0, 64, &value->scalar, &constant);
	if (value->symbol) {
		value->shift = (s32)shift;
		value->links_low_half |= shift != value->shift;
	}
}

/* The number has changed above its low @bits. */
static void weaken_link(struct value *value, unsigned bits)
{
	if (bits < 32) {
		value->symbol = 0;
		value->shift = 0;
	}
	value->links_low_half = value->symbol;
}

/* Cutting off high bits never raises a number that was not negative. */
static void keep_upper_gap(struct value *value)
{
	value->gap_min = NO_GAP_MIN;
	if (value->scalar.wide.smin < 0)
		value->gap_max = NO_GAP_MAX;
}

void value_truncate(struct value *value, unsigned bits)
{
	if (value->scalar.wide.umax <= low_mask(bits))
		return;
	keep_upper_gap(value);
	weaken_link(value, bits);
	value->scalar = scalar_truncate(&value->scalar, bits);
}

void value_sign_extend(struct value *value, unsigned bits)
{
	const struct range full = range_full(bits);

	if (scalar_within(&value->scalar, full.smin, full.smax))
		return;
	keep_upper_gap(value);
	weaken_link(value, bits);
	value->scalar = scalar_sign_extend(&value->scalar, bits);
}
