/*
 * What a register or a stack slot may hold: a number, or a pointer as a region
 * and an offset. Three relations add to the scalar that bounds either.
 *
 * The gap bounds the number or offset, read as signed, minus the packet's
 * length. The length itself and data_end are simply values whose gap is 0, and
 * an access is in bounds when the gap of its end is at most 0.
 *
 * A link says that it is some unknown symbol plus a shift, so what a jump
 * learns of one value holds for all that share its symbol.
 *
 * A tie bounds it minus a multiple of the rounds that a loop has made: see stride.c.
 *
 * If a pointer may be null, all of this describes it where it is not.
 */
#pragma once

#include <string.h>

#include "bytecode/abi/value_kinds.h"
#include "verifier/domain/bounds.h"
#include "verifier/domain/scalar.h"

enum tagged { TAGGED_ANY, TAGGED_INT };

/* The index of a packet pointer from before a sleep. Its object then names its packet. */
enum { EARLIER_PACKET = 1 };

/* The index of a dynptr of the packet, and of its slices. It is the place of no resource. */
enum { DYNPTR_OF_PACKET = 1 };

#define AS_SPOIL(id, ...) SPOIL_RELEASED_##id,

enum spoil {
	SPOIL_ARITHMETIC,
	SPOIL_NULL_ARITHMETIC,
	SPOIL_PART,
	SPOIL_MOVED,
	SPOIL_RETURNED,
	SPOIL_MIXED,
	SPOIL_UNMAPPED,
	SPOIL_TAIL_CALL,
	SPOIL_OLD_CONTEXT,
	SPOIL_OLD_ELEMENT,
	SPOIL_UNFROZEN,
	RESOURCES(AS_SPOIL)
};

#define NO_PC UINT32_MAX

/* It has no padding, so that two can be compared as bytes. */
struct value {
	struct scalar scalar;
	struct packed_bounds gap; /* only where they say more than the scalar and the length do */
	u32 symbol;		  /* 0 for no link */
	s32 shift;
	u32 object; /* pointers that share one other than 0 have one base, and are null together */
	u32 target;
	u8 kind; /* enum value_kind */
	u8 index;
	u8 may_be_null : 1;
	u8 is_displaced : 1;   /* where it would be null it is any number: something was added */
	u8 links_low_half : 1; /* the link holds modulo 2^32 only */
	u8 level : 5;	       /* the depth of the loop that it is tied to, or 0 */
	u8 spoil;	       /* enum spoil */
	u8 secret_bytes;       /* if spoiled or narrow: a bit for each byte of a real address */
	u8 narrow_bytes;       /* in a slot: if not 0, so many are described and the rest unknown */
	s16 stride;
	struct packed_bounds tie;
	u32 site; /* for messages: the instruction that made it, or last bounded it */
	u32 loop; /* the last loop that blurred it, or NO_PC */
};

/* Bounds on the packet's length. */
struct length {
	u32 min, max;
};

static inline struct value value_of(enum value_kind kind, struct scalar scalar)
{
	return (struct value){
		.scalar = scalar,
		.gap = NO_BOUNDS,
		.tie = NO_BOUNDS,
		.site = NO_PC,
		.loop = NO_PC,
		.kind = kind,
	};
}

static inline struct value value_number(struct scalar scalar)
{
	return value_of(VALUE_NUMBER, scalar);
}

static inline struct value value_constant(u64 number)
{
	return value_number(scalar_constant(number));
}

static inline struct value value_pointer(enum value_kind kind, u32 target, u8 index)
{
	struct value value = value_of(kind, scalar_constant(0));

	value.target = target;
	value.index = index;
	return value;
}

static inline struct value value_spoiled(enum spoil spoil, u32 pc)
{
	struct value value = value_of(VALUE_SPOILED, scalar_any(64));

	value.spoil = spoil;
	value.secret_bytes = 0xff;
	value.site = pc;
	return value;
}

static inline bool value_is_number(const struct value *value)
{
	return value->kind == VALUE_NUMBER;
}

static inline bool value_is_zero(const struct value *value)
{
	return value_is_number(value) && scalar_is(&value->scalar, 0);
}

/* Whether all of its place is zero, so that it can stand for a null pointer. */
static inline bool value_is_nil(const struct value *value)
{
	return value_is_zero(value) && !value->narrow_bytes;
}

static inline bool value_points_to_memory(const struct value *value)
{
	return kind_has(value->kind, KIND_MEMORY);
}

static inline bool value_is_pointer(const struct value *value)
{
	return kind_has(value->kind, KIND_POINTER);
}

/* Whether a kelp_value could hold it. The number 0, which is nil, is not counted. */
static inline bool value_is_managed(const struct value *value)
{
	return value->kind == VALUE_TAGGED ||
	       (value->kind == VALUE_OBJECT && !value->is_displaced &&
		scalar_is(&value->scalar, 0));
}

static inline bool value_is_in_heap(const struct value *value)
{
	return kind_has(value->kind, KIND_IN_HEAP);
}

static inline bool value_may_be_reference(const struct value *value)
{
	return value->kind == VALUE_OBJECT ||
	       (value->kind == VALUE_TAGGED && value->target == TAGGED_ANY);
}

static inline bool value_is_context(const struct value *value)
{
	return value->kind == VALUE_CONTEXT && !value->may_be_null && scalar_is(&value->scalar, 0);
}

/* Whether it is certain to point at the start of one slot of the stack. */
static inline bool value_is_whole_slot(const struct value *value)
{
	return value->kind == VALUE_STACK && !value->may_be_null &&
	       scalar_is_constant(&value->scalar) && !(value->scalar.bits.ones % sizeof(u64));
}

static inline bool value_is_packet_slice(const struct value *value)
{
	return value->index == DYNPTR_OF_PACKET && value_points_to_memory(value) &&
	       value_kinds[value->kind].resource == RESOURCE_DYNPTR;
}

/* Whether at least its low half is that of a packet pointer. */
static inline bool value_is_in_packet(const struct value *value)
{
	return (value->kind == VALUE_PACKET || value->kind == VALUE_PACKET_LOW) &&
	       !value->may_be_null;
}

static inline bool value_is_in_this_packet(const struct value *value)
{
	return (value->kind == VALUE_PACKET || value->kind == VALUE_PACKET_LOW) &&
	       value->index != EARLIER_PACKET;
}

/* Whether at least their low halves point into one packet. */
static inline bool values_share_packet(const struct value *a, const struct value *b)
{
	return value_is_in_packet(a) && value_is_in_packet(b) && a->index == b->index &&
	       (a->index != EARLIER_PACKET || a->object == b->object);
}

static inline bool value_is_modest(const struct value *value)
{
	return scalar_within(&value->scalar, -MODEST, MODEST);
}

static inline bool value_is_aligned(const struct value *pointer, s32 offset, u32 bytes)
{
	const struct known_bits bits = pointer->scalar.bits;

	return !(((bits.ones + (u64)offset) | bits.unknown) & (bytes - 1));
}

/* How far @a is above @b, with which it shares a symbol. Modulo 2^32, it is the nearest such. */
static inline s64 value_link_distance(const struct value *a, const struct value *b)
{
	const s64 distance = (s64)a->shift - b->shift;

	return a->links_low_half || b->links_low_half ? (s32)distance : distance;
}

/* Such a value is exactly its symbol plus its shift, with no wrapping. */
static inline bool value_is_term(const struct value *value)
{
	return value->symbol && !value->links_low_half && !value->may_be_null &&
	       !value->narrow_bytes && !scalar_is_constant(&value->scalar) &&
	       value_is_modest(value);
}

static inline bool value_has_gap(const struct value *value)
{
	return bounds_exist(value->gap);
}

/* Whether a check has shown how far before the packet's end it lies. */
static inline bool value_is_checked(const struct value *value)
{
	return bound_fits(value->gap.max);
}

/* Whether it is the packet's length or end, give or take a constant. */
static inline bool value_follows_length(const struct value *value)
{
	return value->gap.min == value->gap.max;
}

static inline void value_drop_tie(struct value *value)
{
	value->tie = NO_BOUNDS;
	value->level = 0;
	value->stride = 0;
}

static inline bool value_identical(const struct value *a, const struct value *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool pointer_and_nil(const struct value *pointer, const struct value *nil)
{
	return value_is_pointer(pointer) && value_is_nil(nil);
}

static inline bool value_same_shape(const struct value *a, const struct value *b)
{
	return a->kind == b->kind && a->target == b->target && a->index == b->index;
}

/* A function is the number of its first instruction, which for the entry would be null. */
static inline bool value_can_be_made_up(const struct value *value)
{
	return (value_is_pointer(value) && !value_is_in_heap(value)) ||
	       value->kind == VALUE_PACKET_LOW || (value->kind == VALUE_FUNCTION && value->target);
}

/* A bit for each byte that would give away something of a real address. */
static inline u8 value_secret_bytes(const struct value *value, bool makes_up)
{
	if (value_is_number(value) || value->kind == VALUE_SPOILED)
		return value->secret_bytes;
	return makes_up && value_can_be_made_up(value) ? 0 : 0xff;
}

/* It can no longer be followed. A made-up address keeps its number. */
static inline void value_kill(struct value *value, enum spoil spoil, u32 pc, bool makes_up)
{
	const u8 secret_bytes = value_secret_bytes(value, makes_up);

	*value = value_spoiled(spoil, pc);
	value->secret_bytes = secret_bytes;
}

/* The best bounds on the gap, with those that the scalar implies. */
struct bounds value_gap(const struct value *value, struct length length);
void value_set_gap(struct value *value, struct bounds gap, struct length length);

void value_set_tie(struct value *value, u32 level, s64 stride, struct bounds tie);

/* The packet's length as a number, or its end as a pointer. */
struct value value_length(enum value_kind kind, struct length length);

/* Brings the scalar up to date with what is known of the length by now. */
void value_apply_length(struct value *value, struct length length);

static inline void value_refresh(struct value *value, struct length length)
{
	if (value_has_gap(value))
		value_apply_length(value, length);
}

/* Narrows @value to @gap, and @length to what that implies; false if nothing is left. */
bool value_assume_gap(struct value *value, struct bounds gap, struct length *length);

/* Whether two pointers are certain to have the same base. */
bool value_same_region(const struct value *a, const struct value *b);

/* Whether a test against zero says only if the pointer is null, wherever its region lies. */
bool value_tests_for_null(const struct value *pointer);

/* Whether the link fixes @a - @b, modulo 2^64, as @difference. */
bool value_difference(const struct value *a, const struct value *b, s64 *difference);

/* These keep the relations of a number as far as they still hold. */
void value_add_constant(struct value *value, s64 addend);
void value_truncate(struct value *value, unsigned bits);
void value_sign_extend(struct value *value, unsigned bits);
