/* Copies of the verifier's states, and the test of whether a real run lies within one. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "fuzz/finding.h"
#include "fuzz/oracles/soundness.h"

enum {
	BUCKETS = 1 << 11,
	MAX_VALUES = MAX_FRAMES * (PLACE_SLOTS + SLOT_COUNT),
	/* Past either limit, a trial goes on with the checks of facts and accesses alone. */
	MAX_BYTES = 16 << 20,
	MAX_TESTS = 6000,
};

struct placed_value {
	struct value value;
	u8 depth, place;
};

struct claim {
	struct claim *next;
	const struct insn_facts *where;
	struct length length;
	u32 count;
	struct slot_masks {
		u64 zeros, numbers;
	} *masks; /* by depth */
	struct placed_value values[];
};

struct claims {
	struct arena arena;
	u32 tests;
	struct claim *buckets[BUCKETS];
};

/* What a place really holds. */
struct real {
	u64 value;
	const struct origin *origin;
};

/* Why a state does not cover the run. */
struct misfit {
	const char *why;
	u32 depth, place;
	u64 number;
	const struct value *value;
};

struct claims *claims_create(void)
{
	struct claims *claims = calloc(1, sizeof(*claims));

	require(claims, "out of memory");
	return claims;
}

void claims_destroy(struct claims *claims)
{
	arena_release(&claims->arena);
	free(claims);
}

static struct claim **bucket_of(struct claims *claims, const struct insn_facts *where)
{
	return &claims->buckets[(uintptr_t)where / sizeof(*where) % BUCKETS];
}

void claims_record(void *observer, const struct frame_facts *facts, u32 pc,
		   const struct state *state)
{
	struct claims *claims = observer;
	struct claim *claim, **bucket = bucket_of(claims, facts_at(facts, pc));
	size_t count = 0;

	if (claims->arena.size > MAX_BYTES) {
		claims->tests = MAX_TESTS;
		return;
	}
	for (u32 depth = 0; depth <= state->depth; depth++)
		count += __builtin_popcountll(state->frames[depth]->present) +
			 __builtin_popcountll(state->frames[depth]->present >> 64);
	claim = arena_alloc(&claims->arena, 1, sizeof(*claim) + count * sizeof(*claim->values));
	*claim = (struct claim){ *bucket, facts_at(facts, pc), state->length, 0,
				 arena_new(&claims->arena, struct slot_masks, state->depth + 1) };
	*bucket = claim;
	for (u32 depth = 0; depth <= state->depth; depth++) {
		const struct frame *frame = state->frames[depth];
		const u64 absent = ~(u64)(frame->present >> PLACE_SLOTS);

		claim->masks[depth] =
			(struct slot_masks){ absent & ~frame->dirty, absent & ~frame->secret };
		for_each_place(place, frame->present & ~HELD_PLACES)
			claim->values[claim->count++] =
				(struct placed_value){ frame->at[place], depth, place };
	}
}

static struct real real_at(const struct soundness *s, const struct placed_value *claimed)
{
	const struct watched_frame *frame = &s->frames[claimed->depth];
	const u32 place = claimed->place, bytes = claimed->value.narrow_bytes;
	static struct origin packet;

	if (place < REG_COUNT)
		return (struct real){ frame->regs[place], &frame->origins[place] };
	if (place == PLACE_META) {
		packet = packet_origin(s);
		return (struct real){ packet.base - s->instance->meta_len, &packet };
	}
	return (struct real){ slot_contents(frame, place - PLACE_SLOTS) &
				      low_mask(8 * (bytes ?: 8)),
			      slot_origin(frame, place - PLACE_SLOTS) };
}

static bool scalar_has(const struct scalar *set, u64 number)
{
	return (number & ~set->bits.unknown) == set->bits.ones && number >= set->wide.umin &&
	       number <= set->wide.umax && (s64)number >= set->wide.smin &&
	       (s64)number <= set->wide.smax && (u32)number >= set->low.umin &&
	       (u32)number <= set->low.umax && (s32)number >= set->low.smin &&
	       (s32)number <= set->low.smax;
}

static bool is_of_kind(const struct value *value, const struct origin *origin)
{
	switch (value->kind) {
	case VALUE_STACK:
		return origin->region == REGION_STACK && origin->depth == value->index;
	case VALUE_CONTEXT:
		return origin->region == REGION_CONTEXT;
	case VALUE_PACKET:
		return origin->region == REGION_PACKET;
	case VALUE_ELEMENT:
	case VALUE_MAP:
		return origin->region ==
			       (value->kind == VALUE_MAP ? REGION_MAP : REGION_MAP_VALUE) &&
		       (value->index || origin->map->index == value->target);
	case VALUE_OBJECT:
		return origin->region == REGION_HEAP && !origin->is_slice &&
		       has_class(origin->base, value->target);
	case VALUE_SLICE:
		return origin->is_slice && origin->is_element == value->index &&
		       origin->size == value->target;
	case VALUE_TAGGED:
		return origin->region == REGION_HEAP && !origin->is_slice &&
		       (value->target == TAGGED_ANY || is_small_int(origin->base));
	case VALUE_RESERVATION:
	case VALUE_SPAN:
	case VALUE_VIEW:
	case VALUE_KEY:
		return origin->region == REGION_MEMORY && origin->size == value->target &&
		       origin->is_key == (value->kind == VALUE_KEY);
	default:
		return value_is_pointer(value) ? origin->kind == value->kind : !origin->region;
	}
}

static bool is_null(const struct value *value, const struct real *real)
{
	return value->may_be_null && !real->origin->region && (!real->value || value->is_displaced);
}

static bool has_offset(const struct value *value)
{
	return value_is_number(value) || value_is_pointer(value);
}

static const char *value_misfit(const struct soundness *s, const struct value *value,
				const struct real *real)
{
	const s64 number = (s64)(real->value - real->origin->base), len = s->instance->packet->len;
	const bool is_old = value->kind == VALUE_PACKET && value->index == EARLIER_PACKET;

	if (value->kind == VALUE_SPOILED && !value->secret_bytes &&
	    real->origin->region == REGION_HEAP)
		return "secrecy";
	if (!(has_offset(value) || value->kind == VALUE_FUNCTION) || value->kind == VALUE_DYNPTR ||
	    is_null(value, real))
		return NULL;
	/* The verifier may have missed that the bases cancel, and then it bounds no offset. */
	if (real->origin->is_difference && !value_is_number(value) && !value_is_modest(value))
		return NULL;
	if (!is_of_kind(value, real->origin) || (!is_old && !origin_is_alive(s, real->origin)))
		return "kind";
	if (value->kind == VALUE_FUNCTION)
		return real->value == value->target ? NULL : "function";
	if (!scalar_has(&value->scalar, number))
		return "bounds";
	if ((value->gap.min != NO_BOUNDS.min && number < len + value->gap.min) ||
	    (value->gap.max != NO_BOUNDS.max && number > len + value->gap.max))
		return "gap";
	return NULL;
}

static bool is_linked(const struct value *value, const struct real *real)
{
	return value->symbol && has_offset(value) && !scalar_is_constant(&value->scalar) &&
	       !is_null(value, real);
}

/* What two values that share a symbol or an object say of each other. */
static const char *pair_misfit(const struct value *a, const struct real *x, const struct value *b,
			       const struct real *y)
{
	const u64 difference =
		(x->value - x->origin->base - a->shift) - (y->value - y->origin->base - b->shift);

	if (a->symbol == b->symbol && is_linked(a, x) && is_linked(b, y) &&
	    difference & low_mask(a->links_low_half || b->links_low_half ? 32 : 64))
		return "link";
	if (a->object && a->object == b->object && value_is_pointer(a) && value_is_pointer(b) &&
	    (value_same_shape(a, b) ? x->origin->base != y->origin->base :
				      is_null(a, x) != is_null(b, y)))
		return "object";
	return NULL;
}

static struct misfit values_misfit(const struct soundness *s, const struct claim *claim)
{
	static struct real reals[MAX_VALUES];
	u64 symbols = 0, objects = 0; /* those seen so far, modulo 64 */

	for (u32 i = 0; i < claim->count; i++) {
		const struct placed_value *claimed = &claim->values[i];
		const struct value *value = &claimed->value;
		const bool may_pair = (value->symbol && symbols & BIT(value->symbol % 64)) ||
				      (value->object && objects & BIT(value->object % 64));
		const char *why;

		reals[i] = real_at(s, claimed);
		if (value_is_number(value) && is_made_up(s, reals[i].origin))
			reals[i].origin = &no_origin;
		why = value_misfit(s, value, &reals[i]);
		for (u32 j = 0; may_pair && !why && j < i; j++)
			why = pair_misfit(value, &reals[i], &claim->values[j].value, &reals[j]);
		if (why)
			return (struct misfit){ why, claimed->depth, claimed->place,
						reals[i].value - reals[i].origin->base, value };
		symbols |= BIT(value->symbol % 64);
		objects |= BIT(value->object % 64);
	}
	return (struct misfit){ 0 };
}

static struct misfit misfit_of(const struct soundness *s, const struct claim *claim)
{
	const u32 len = s->instance->packet->len;

	if (len < claim->length.min || len > claim->length.max)
		return (struct misfit){ .why = "length", .number = len };
	for (u32 depth = 0; depth <= s->depth; depth++) {
		const struct watched_frame *frame = &s->frames[depth];

		for_each_bit(slot, claim->masks[depth].zeros & frame->nonzero_slots)
			return (struct misfit){ "zero", depth, PLACE_SLOTS + slot,
						slot_contents(frame, slot), NULL };
		for_each_bit(slot, claim->masks[depth].numbers & frame->spilled_slots)
			if (slot_origin(frame, slot)->region &&
			    !is_made_up(s, slot_origin(frame, slot)))
				return (struct misfit){ "kind", depth, PLACE_SLOTS + slot, 0,
							NULL };
	}
	return values_misfit(s, claim);
}

static void print_misfit(struct misfit misfit)
{
	const struct value *value = misfit.value;

	fprintf(stderr, "a state has the wrong %s for %#" PRIx64 " in frame %u, ", misfit.why,
		misfit.number, misfit.depth);
	if (misfit.place < PLACE_SLOTS)
		fprintf(stderr, "r%u", misfit.place);
	else
		fprintf(stderr, "slot %u", misfit.place - PLACE_SLOTS);
	if (value)
		fprintf(stderr,
			": kind %u, bits %#" PRIx64 "|%#" PRIx64 ", %#" PRIx64 "..%#" PRIx64
			", %" PRId64 "..%" PRId64 ", low %#x..%#x, %d..%d, gap %d..%d",
			value->kind, value->scalar.bits.ones, value->scalar.bits.unknown,
			value->scalar.wide.umin, value->scalar.wide.umax, value->scalar.wide.smin,
			value->scalar.wide.smax, value->scalar.low.umin, value->scalar.low.umax,
			value->scalar.low.smin, value->scalar.low.smax, value->gap.min,
			value->gap.max);
	fputc('\n', stderr);
}

static void find_nonzero_slots(struct watched_frame *frame)
{
	u64 slots = 0;

	for (s32 at = -(s32)frame->facts->size; at < 0; at += SLOT_SIZE)
		slots |= (u64) !!*(const u64 *)as_pointer(frame->top + at)
			 << slot_in(frame->facts->layout, at);
	frame->nonzero_slots = slots;
}

void claims_check(const struct soundness *s, bool stack_may_have_changed)
{
	const struct insn_facts *where = running_facts(s);
	struct claim **first = bucket_of(s->claims, where);

	if (s->claims->tests >= MAX_TESTS)
		return;
	for (u32 depth = 0; stack_may_have_changed && depth <= s->depth; depth++)
		find_nonzero_slots(&s->frames[depth]);
	for (struct claim **link = first; *link; link = &(*link)->next) {
		struct claim *claim = *link;

		s->claims->tests += claim->where == where;
		if (claim->where != where || misfit_of(s, claim).why)
			continue;
		/* It is likely to fit next time too, so it goes to the front. */
		*link = claim->next;
		claim->next = *first;
		*first = claim;
		return;
	}
	for (const struct claim *claim = *first; claim; claim = claim->next)
		if (claim->where == where)
			print_misfit(misfit_of(s, claim));
	unsound(s, "no state of the verifier covers the run");
}
