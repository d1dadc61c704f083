/* The arithmetic of gaps and links. */
#include "verifier/domain/value.h"

static struct bounds implied_gap(const struct scalar *scalar, struct length length)
{
	const struct range *range = &scalar->wide;

	return (struct bounds){
		range->smin < -MODEST ? -UNBOUNDED : MIN(range->smin, MODEST) - length.max,
		range->smax > MODEST ? UNBOUNDED : MAX(range->smax, -MODEST) - length.min,
	};
}

struct bounds value_gap(const struct value *value, struct length length)
{
	return bounds_meet(implied_gap(&value->scalar, length), bounds_unpack(value->gap));
}

void value_set_gap(struct value *value, struct bounds gap, struct length length)
{
	const struct bounds implied = implied_gap(&value->scalar, length);

	value->gap = bounds_pack((struct bounds){ gap.min > implied.min ? gap.min : -UNBOUNDED,
						  gap.max < implied.max ? gap.max : UNBOUNDED });
}

void value_set_tie(struct value *value, u32 level, s64 stride, struct bounds tie)
{
	value->tie = bounds_pack(tie);
	value->level = bounds_exist(value->tie) ? level : 0;
	value->stride = (s16)(value->level ? stride : 0);
}

struct value value_length(enum value_kind kind, struct length length)
{
	struct value value = value_of(kind, scalar_between(length.min, length.max));

	value_set_gap(&value, (struct bounds){ 0, 0 }, length);
	return value;
}

static bool clamp_to_gap(struct scalar *scalar, struct bounds gap, struct length length)
{
	return scalar_clamp(scalar, bound_fits(gap.min) ? length.min + gap.min : INT64_MIN,
			    bound_fits(gap.max) ? length.max + gap.max : INT64_MAX);
}

void value_apply_length(struct value *value, struct length length)
{
	struct scalar scalar = value->scalar;

	if (clamp_to_gap(&scalar, bounds_unpack(value->gap), length))
		value->scalar = scalar;
}

bool value_assume_gap(struct value *value, struct bounds gap, struct length *length)
{
	const struct range *range = &value->scalar.wide;
	s64 min = length->min, max = length->max;

	gap = bounds_meet(gap, value_gap(value, *length));
	if (gap.min > gap.max || !clamp_to_gap(&value->scalar, gap, *length))
		return false;
	if (bound_fits(gap.max) && range->smin >= -MODEST)
		min = MAX(min, range->smin - gap.max);
	if (bound_fits(gap.min) && range->smax <= MODEST)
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
	if (a->kind == VALUE_PACKET)
		return values_share_packet(a, b);
	/* An element without an object is a map's only one, named by a two-slot load. */
	return kind_has(a->kind, KIND_ONE_OF_MANY) ? a->object == b->object :
						     value_points_to_memory(a);
}

bool value_tests_for_null(const struct value *pointer)
{
	enum { UNMAPPED_BYTES = 4096 };

	return pointer->kind == VALUE_EITHER ||
	       (value_is_pointer(pointer) && !pointer->is_displaced &&
		scalar_within(&pointer->scalar, 1 - UNMAPPED_BYTES, MODEST));
}

bool value_difference(const struct value *a, const struct value *b, s64 *difference)
{
	const struct range *x = &a->scalar.wide, *y = &b->scalar.wide;
	const s64 shift = value_link_distance(a, b);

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

void value_add_constant(struct value *value, s64 addend)
{
	const struct scalar constant = scalar_constant((u64)addend);
	const s64 shift = (s64)((u64)value->shift + (u64)addend);

	if (!value_is_modest(value) || addend < -MODEST || addend > MODEST) {
		value->gap = NO_BOUNDS;
		value_drop_tie(value);
	} else if (value_has_gap(value)) {
		value->gap = bounds_pack(bounds_add(bounds_unpack(value->gap), addend, addend));
	}
	if (value->level)
		value_set_tie(value, value->level, value->stride,
			      bounds_add(bounds_unpack(value->tie), addend, addend));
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
	value->links_low_half = !!value->symbol;
	value_drop_tie(value);
}

/* Cutting off high bits never raises a number that was not negative. */
static void keep_upper_gap(struct value *value)
{
	value->gap.min = NO_BOUNDS.min;
	if (value->scalar.wide.smin < 0)
		value->gap = NO_BOUNDS;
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
