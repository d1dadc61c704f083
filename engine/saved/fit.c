/*
 * The code after a sleep was proved for each state that reached it. So a frame is safe to thaw if
 * one of them could describe it, whether or not any run has made it.
 *
 * A state speaks of things that a frame does not record: which element a pointer started from,
 * where an earlier packet lay, how many rounds a loop has made, and values that are no longer
 * live. The frame fits if there is some choice of those for which all that the state says is true.
 * A short search finds one, and a search that runs too long refuses.
 */
#include "engine/saved/fit.h"

#include "runtime/addresses.h"
#include "runtime/flows/flows.h"
#include "runtime/heap/impl.h"
#include "runtime/maps/impl.h"

enum {
	MOST_TRIES = 1 << 20,
	PACKET_SLACK = 1 << 24, /* far more than a packet's start can have moved */
};

struct span128 {
	s128 min, max;
};

/* What the frame says of one of the state's values. */
struct sighting {
	u64 word;    /* the part of it that is described */
	u64 shift;   /* takes a pointer to the other side */
	u64 offset;  /* or the number itself, once it is known */
	u32 step;    /* between the offsets that it may have */
	s64 highest; /* of those; the steps count from here */
	s64 lowest;
	bool is_frozen, is_null, has_witness;
	bool is_open; /* its offset is still to be chosen */
	bool is_known;
};

/* The counts of the loops' rounds that agree with all offsets so far. */
struct rounds {
	struct span128 of[COUNTED_LOOPS];
};

struct trial {
	const struct fitting *fitting;
	const struct sleep_state *state;
	const u64 *words;
	u32 tries;
	struct sighting seen[MAX_KEPT_VALUES];
};

static u32 place_of_word(const struct frozen_word *word)
{
	return word->place.index + (word->place.is_slot ? PLACE_SLOTS : 0);
}

void fitting_init(struct fitting *fitting, const struct instance *instance,
		  const struct restoring *restoring, const struct sleep_site *site)
{
	*fitting = (struct fitting){ instance, instance->flows->facts, restoring, .site = site };
	memset(fitting->word_in, -1, sizeof(fitting->word_in));
	vec_for_each(word, &site->words)
		fitting->word_in[word->place.depth][place_of_word(word)] =
			(s16)(word - site->words.at);
}

static s32 index_of(const struct fitting *fitting, const struct kept_value *kept)
{
	return fitting->word_in[kept->depth][kept->place];
}

static bool is_packet(const struct value *value)
{
	return value->kind == VALUE_PACKET || value->kind == VALUE_PACKET_LOW;
}

static u64 described_bits(const struct value *value)
{
	return low_mask(8 * (value->narrow_bytes ?: WORD_SIZE));
}

static u64 secret_bits(const struct value *value)
{
	u64 bits = 0;

	for_each_bit(byte, value->secret_bytes)
		bits |= 0xffULL << 8 * byte;
	return bits;
}

static bool scalar_holds(const struct scalar *scalar, u64 number)
{
	const struct scalar one = scalar_constant(number);

	return scalar_covers(scalar, &one);
}

/* The three steps of a fit: what each word is by itself, how they go together, and the result. */

static bool is_at(struct sighting *seen, u64 offset)
{
	seen->lowest = seen->highest = (s64)offset;
	return true;
}

/* Its base is one of those that lie @step apart, from @first to @reach beyond it. */
static bool is_from(struct sighting *seen, u64 first, u64 reach, u32 step)
{
	seen->highest = (s64)(seen->word - first);
	seen->lowest = (s64)MAX((s128)seen->highest - reach, INT64_MIN);
	seen->step = step;
	return true;
}

/* Notes the shift for a pointer whose region is at @real in a frame, and gives where it is here. */
static u64 choose_side(const struct fitting *fitting, struct sighting *seen, u64 real, u64 made_up)
{
	if (fitting->facts->makes_up_addresses)
		return made_up;
	seen->shift = fitting->restoring ? real - made_up : made_up - real;
	return fitting->restoring ? made_up : real;
}

static bool sight_stack(const struct fitting *fitting, const struct value *value,
			struct sighting *seen)
{
	const u64 top = -(u64)value->index * fitting->facts->frame_stride - FROZEN_STACK_ORIGIN;

	return is_at(seen,
		     seen->word - choose_side(fitting, seen, top, made_up_frame(value->index)));
}

/* Only an array's values outlast a sleep. Made-up addresses run on only within one window. */
static bool sight_element(const struct fitting *fitting, const struct value *value,
			  struct sighting *seen)
{
	const struct map *map = fitting->instance->maps[value->target];
	u64 reach = (u64)(map->def->max_entries - 1) * map->stride, made_up = made_up_memory(map);

	if (fitting->facts->makes_up_addresses) {
		made_up = made_up_in_map(map, (uintptr_t)map->values);
		reach = MIN(reach, BIT(WINDOW_BITS) - 1 - made_up % BIT(WINDOW_BITS));
	}
	return is_from(seen, choose_side(fitting, seen, (uintptr_t)map->values, made_up), reach,
		       map->stride);
}

static const struct map *map_with_handle(const struct fitting *fitting, u64 handle)
{
	const u64 index = (handle - FIXED_BASE(AREA_HANDLES)) / WORD_SIZE;
	const struct instance *instance = fitting->instance;

	if (fitting->restoring)
		return index < fitting->restoring->map_count ? fitting->restoring->maps[index] :
							       NULL;
	if (fitting->facts->makes_up_addresses)
		return index < instance->map_count ? instance->maps[index] : NULL;
	for (u32 i = 0; i < instance->map_count; i++)
		if ((uintptr_t)instance->maps[i] == handle)
			return instance->maps[i];
	return NULL;
}

/* An inner map may have another index after a restore. */
static bool sight_map(const struct fitting *fitting, const struct value *value,
		      struct sighting *seen)
{
	const struct map *named = fitting->instance->maps[value->target];
	const struct map *map = value->index ? map_with_handle(fitting, seen->word) : named;
	const bool is_real = fitting->restoring && !fitting->facts->makes_up_addresses;

	if (!value->index)
		return is_at(seen, seen->word - choose_side(fitting, seen, (uintptr_t)map,
							    made_up_handle(map)));
	if (!map || !map_def_fits(map->def, named->def->inner))
		return false;
	seen->shift = (is_real ? (uintptr_t)map : made_up_handle(map)) - seen->word;
	return is_at(seen, 0);
}

/* It is never followed, so only differences count, and that it is far from null. */
static bool sight_packet(const struct fitting *fitting, const struct value *value,
			 struct sighting *seen)
{
	if (value->kind == VALUE_PACKET && fitting->restoring)
		return is_from(seen, FIXED_BASE(AREA_PACKET) - PACKET_SLACK, 2 * PACKET_SLACK, 1);
	seen->lowest = INT64_MIN;
	seen->highest = INT64_MAX;
	return value->kind == VALUE_PACKET || seen->word <= UINT32_MAX;
}

static bool sight_in_heap(struct heap *heap, const struct value *value,
			  const struct frozen_word *word, struct sighting *seen)
{
	const bool is_interior = word->kind == FROZEN_INTERIOR;
	const struct header *object;

	if (value->kind == VALUE_TAGGED)
		return !is_interior && (value->target == TAGGED_ANY || is_small_int(seen->word)) &&
		       is_at(seen, (u64)(s64)word->place.offset);
	if (!is_interior && is_small_int(seen->word))
		return false;
	object = object_of(heap, seen->word, is_interior ? CLS_INTERIOR : CLS_VALUE);
	seen->word += (u64)(s64)word->place.offset;
	if (value->kind == VALUE_OBJECT)
		return object->class_id == value->target &&
		       is_at(seen, seen->word - (uintptr_t)(object + 1));
	return object->class_id == (value->index ? CLS_ARRAY : CLS_BYTES) &&
	       object->size >= value->target &&
	       is_from(seen, (uintptr_t)(object + 1), object->size - value->target,
		       value->index ? WORD_SIZE : 1);
}

/* The kind of word that holds @value when that is not 0. */
static bool suits(const struct fitting *fitting, const struct value *value,
		  const struct frozen_word *word)
{
	if (value_is_in_heap(value))
		return word_is_in_heap(word);
	if (value->kind == VALUE_STACK && !fitting->facts->makes_up_addresses)
		return word->kind == FROZEN_STACK;
	return word->kind == FROZEN_PLAIN;
}

/* Finds the offsets that a value which is not null may have. */
static bool sight(const struct fitting *fitting, const struct value *value,
		  const struct frozen_word *word, struct sighting *seen)
{
	if (value_is_number(value))
		return (!seen->word || word->kind == FROZEN_PLAIN) && is_at(seen, seen->word);
	if (!suits(fitting, value, word))
		return false;
	if (value_is_in_heap(value))
		return seen->word && sight_in_heap(fitting->instance->heap, value, word, seen);
	switch (value->kind) {
	case VALUE_STACK:
		return sight_stack(fitting, value, seen);
	case VALUE_ELEMENT:
		return sight_element(fitting, value, seen);
	case VALUE_MAP:
		return sight_map(fitting, value, seen);
	default:
		return is_packet(value) && sight_packet(fitting, value, seen);
	}
}

/* Visits the other values in one of the rings of the value at @index. */
#define for_each_other(other, state, index, ring)                       \
	for (u32 other = (state)->values[index].ring; other != (index); \
	     other = (state)->values[other].ring)

/* The word of a pointer to the same object that shows whether both are null, or NULL. */
static const u64 *witness_of(const struct trial *trial, u32 index)
{
	for_each_other(other, trial->state, index, next_of_object)
	{
		const struct kept_value *kept = &trial->state->values[other];
		const s32 word = index_of(trial->fitting, kept);

		if (word >= 0 && value_is_pointer(&kept->value) && !kept->value.is_displaced)
			return &trial->words[word];
	}
	return NULL;
}

static bool has_offset(const struct value *value)
{
	return value_is_number(value) || value_is_pointer(value) || is_packet(value);
}

/* A dead value matters only if it ties a loop's count, or if a link makes it known. */
static bool look_at(struct trial *trial, u32 index)
{
	const struct kept_value *kept = &trial->state->values[index];
	const struct value *value = &kept->value;
	const s32 word = index_of(trial->fitting, kept);
	const u64 *witness = value_is_pointer(value) ? witness_of(trial, index) : NULL;
	struct sighting *seen = &trial->seen[index];

	*seen = (struct sighting){ .step = 1, .lowest = INT64_MIN, .highest = INT64_MAX };
	seen->is_null = value->may_be_null && !(witness && *witness);
	seen->has_witness = witness;
	seen->is_frozen = word >= 0;
	if (!seen->is_frozen) {
		seen->is_open = value->level && !seen->is_null;
		return true;
	}
	seen->word = trial->words[word] & described_bits(value);
	if (value->kind == VALUE_FUNCTION)
		return seen->word == value->target;
	if (!has_offset(value))
		return value->kind == VALUE_SPOILED ||
		       (value->kind == VALUE_EITHER && (seen->word || value->may_be_null));
	if (!value->is_displaced)
		seen->is_null = value->may_be_null && !seen->word;
	if (witness && seen->is_null != !*witness)
		return false;
	seen->is_open = !seen->is_null;
	return seen->is_null ||
	       sight(trial->fitting, value, &trial->fitting->site->words.at[word], seen);
}

static s128 divide_down(s128 a, s128 b)
{
	return a / b - (a % b && (a < 0) != (b < 0));
}

static struct span128 tie_bounds(const struct value *value)
{
	const s128 none = (s128)1 << 100;

	return (struct span128){ value->tie.min == NO_BOUNDS.min ? -none : value->tie.min,
				 value->tie.max == NO_BOUNDS.max ? none : value->tie.max };
}

static bool keeps_tie(const struct value *value, s64 offset, struct rounds *rounds)
{
	const struct span128 tie = tie_bounds(value);
	struct span128 travel = { offset - tie.max, offset - tie.min }, *count;

	if (!value->level || value->level > COUNTED_LOOPS)
		return true;
	if (!value->stride)
		return travel.min <= 0 && travel.max >= 0;
	if (value->stride < 0)
		SWAP(travel.min, travel.max);
	count = &rounds->of[value->level - 1];
	count->min = MAX(count->min, -divide_down(-travel.min, value->stride));
	count->max = MIN(count->max, divide_down(travel.max, value->stride));
	return count->min <= count->max;
}

static bool is_low_link(const struct value *a, const struct value *b)
{
	return a->links_low_half || b->links_low_half;
}

/* The offset that the link gives the value at @index, from the known one at @from. */
static u64 linked_offset(const struct trial *trial, u32 index, u32 from)
{
	const struct kept_value *values = trial->state->values;

	return trial->seen[from].offset - (u64)(s64)values[from].value.shift +
	       (u64)(s64)values[index].value.shift;
}

static bool holds_low_half(const struct scalar *scalar, u64 number)
{
	const struct scalar low = scalar_truncate(scalar, 32);

	return scalar_holds(&low, (u32)number);
}

static bool keeps_links(const struct trial *trial, u32 index)
{
	const struct value *own = &trial->state->values[index].value;

	for_each_other(other, trial->state, index, next_linked)
	{
		const struct value *value = &trial->state->values[other].value;
		const struct sighting *seen = &trial->seen[other];
		const u64 offset = linked_offset(trial, other, index);
		const bool is_low = is_low_link(own, value);

		if (seen->is_null || !has_offset(value))
			continue;
		if (seen->is_known && (seen->offset ^ offset) & low_mask(is_low ? 32 : 64))
			return false;
		if (!(is_low ? holds_low_half : scalar_holds)(&value->scalar, offset))
			return false;
	}
	return true;
}

/* The known value whose base that at @index must share, or @index if there is none. */
static u32 base_giver(const struct trial *trial, u32 index)
{
	const struct value *own = &trial->state->values[index].value;

	for_each_other(other, trial->state, index, next_of_object)
	{
		const struct value *value = &trial->state->values[other].value;

		if (trial->seen[index].is_frozen && trial->seen[other].is_frozen &&
		    trial->seen[other].is_known && !value_is_number(own) &&
		    (value_same_shape(own, value) || (is_packet(own) && is_packet(value))))
			return other;
	}
	return index;
}

static void meet(struct span128 *span, s128 min, s128 max)
{
	*span = (struct span128){ MAX(span->min, min), MIN(span->max, max) };
}

/* Of the offsets that have the low half of @offset, the first that its bounds allow. */
static s64 widen(const struct value *value, u64 offset)
{
	const u64 least = value_is_modest(value) ? (u64)value->scalar.wide.smin : (u64)INT32_MIN;

	return (s64)(least + (u32)(offset - least));
}

/* The offsets that are left for an open value. One with a known base or link has only one. */
static struct span128 candidates(const struct trial *trial, u32 index, const struct rounds *rounds)
{
	const struct value *value = &trial->state->values[index].value;
	const struct sighting *seen = &trial->seen[index];
	const u32 giver = base_giver(trial, index);
	struct span128 span = { seen->lowest, seen->highest };

	meet(&span, value->scalar.wide.smin, value->scalar.wide.smax);
	if (giver != index) {
		const u64 offset = seen->word - trial->seen[giver].word + trial->seen[giver].offset;
		const s64 only =
			value->kind == VALUE_PACKET_LOW ? widen(value, offset) : (s64)offset;

		meet(&span, only, only);
	}
	for_each_other(other, trial->state, index,
		       next_linked) if (trial->seen[other].is_known &&
					!is_low_link(value, &trial->state->values[other].value))
		meet(&span, (s64)linked_offset(trial, index, other),
		     (s64)linked_offset(trial, index, other));
	if (value->level && value->level <= COUNTED_LOOPS) {
		const struct span128 count = rounds->of[value->level - 1], tie = tie_bounds(value);
		const s128 near = count.min * value->stride, far = count.max * value->stride;

		meet(&span, tie.min + MIN(near, far), tie.max + MAX(near, far));
	}
	return span;
}

static bool try_offset(struct trial *trial, u32 index, s64 offset, struct rounds *rounds)
{
	const struct value *value = &trial->state->values[index].value;

	trial->seen[index].offset = (u64)offset;
	return scalar_holds(&value->scalar, (u64)offset) && keeps_links(trial, index) &&
	       keeps_tie(value, offset, rounds);
}

/* The narrowest goes first. A low half waits, since it tells only half of its packet's base. */
static s32 next_open(const struct trial *trial, const struct rounds *rounds)
{
	s128 narrowest = 0;
	s32 best = -1;

	for (u32 i = 0; i < trial->state->count; i++) {
		struct span128 span;
		s128 width;

		if (!trial->seen[i].is_open || trial->seen[i].is_known)
			continue;
		span = candidates(trial, i, rounds);
		width = span.max - span.min +
			((s128)(trial->state->values[i].value.kind == VALUE_PACKET_LOW) << 70);
		if (best < 0 || width < narrowest) {
			best = (s32)i;
			narrowest = width;
		}
		if (width <= 0)
			break;
	}
	return best;
}

static bool choose_offsets(struct trial *trial, const struct rounds *rounds)
{
	const s32 index = next_open(trial, rounds);
	struct sighting *seen;
	struct span128 span;

	if (index < 0)
		return true;
	seen = &trial->seen[index];
	span = candidates(trial, (u32)index, rounds);
	if (span.min <= span.max)
		span.min += (u64)(seen->highest - span.min) % seen->step;
	for (s128 offset = span.min; offset <= span.max && trial->tries++ < MOST_TRIES;
	     offset += seen->step) {
		struct rounds narrowed = *rounds;

		seen->is_known = try_offset(trial, (u32)index, (s64)offset, &narrowed);
		if (seen->is_known && choose_offsets(trial, &narrowed))
			return true;
		seen->is_known = false;
	}
	return false;
}

/* Most values are numbers, which leave nothing to choose. */
static bool settle_numbers(struct trial *trial, struct rounds *rounds)
{
	for (u32 i = 0; i < trial->state->count; i++) {
		struct sighting *seen = &trial->seen[i];

		if (!seen->is_frozen || !value_is_number(&trial->state->values[i].value))
			continue;
		if (!try_offset(trial, i, (s64)seen->word, rounds))
			return false;
		seen->is_known = true;
	}
	return true;
}

static u64 translate(const struct fitting *fitting, const struct value *value,
		     const struct sighting *seen, u64 word)
{
	const bool makes_up = fitting->facts->makes_up_addresses;
	const u64 rest = word & ~described_bits(value) & ~secret_bits(value);

	if (value->kind == VALUE_EITHER)
		return !!word;
	if (!has_offset(value) || value_is_number(value))
		return word & ~secret_bits(value);
	/* With no witness, nothing can tell whether a displaced pointer is null, nor use it. */
	if (seen->is_null)
		return makes_up || seen->has_witness ? word : 0;
	if (!is_packet(value) || makes_up || fitting->restoring)
		return word + seen->shift;
	return rest | ((FIXED_BASE(AREA_PACKET) + seen->offset) &
		       low_mask(value->kind == VALUE_PACKET_LOW ? 32 : 64));
}

/* An absent register is never read. An absent slot holds zero, a number, or what is never read. */
static bool fit_absent(const struct fitting *fitting, const struct sleep_state *state,
		       const u64 *words, u64 *translated)
{
	vec_for_each(word, &fitting->site->words) {
		const struct kept_frame *frame = &state->frames[word->place.depth];
		const size_t i = (size_t)(word - fitting->site->words.at);
		const u64 slot = word->place.is_slot ? BIT(word->place.index) : 0;

		if (frame->present & PLACE(place_of_word(word)))
			continue;
		translated[i] = slot & ~frame->secret ? words[i] : 0;
		if (translated[i] && (!(slot & frame->dirty) || word->kind != FROZEN_PLAIN))
			return false;
	}
	return true;
}

static struct rounds rounds_of(const struct sleep_state *state)
{
	struct rounds rounds;

	for (u32 i = 0; i < COUNTED_LOOPS; i++)
		rounds.of[i] = (struct span128){ state->counts[i] == COUNT_ONE,
						 state->counts[i] == COUNT_ANY ?
							 INT64_MAX :
							 state->counts[i] == COUNT_ONE };
	return rounds;
}

__attribute__((nonnull(3))) bool frame_fits(const struct fitting *fitting,
					    const struct sleep_state *state, const u64 *words,
					    u64 *translated)
{
	struct rounds rounds = rounds_of(state);
	struct trial trial; /* an initialiser would clear all the sightings */

	trial.fitting = fitting;
	trial.state = state;
	trial.words = words;
	trial.tries = 0;
	for (u32 i = 0; i < state->count; i++)
		if (!look_at(&trial, i))
			return false;
	if (!fit_absent(fitting, state, words, translated) || !settle_numbers(&trial, &rounds) ||
	    !choose_offsets(&trial, &rounds))
		return false;
	for (u32 i = 0; i < state->count; i++) {
		const s32 word = index_of(fitting, &state->values[i]);

		if (word >= 0)
			translated[word] = translate(fitting, &state->values[i].value,
						     &trial.seen[i], words[word]);
	}
	return true;
}

bool state_has_addresses(const struct fitting *fitting, const struct sleep_state *state)
{
	for (const struct kept_value *kept = state->values; kept < state->values + state->count;
	     kept++)
		if (index_of(fitting, kept) >= 0 && !value_is_in_heap(&kept->value) &&
		    value_secret_bytes(&kept->value, false))
			return true;
	vec_for_each(word, &fitting->site->words) {
		const struct kept_frame *frame = &state->frames[word->place.depth];

		if (!(frame->present & PLACE(place_of_word(word))) &&
		    (!word->place.is_slot || frame->secret & BIT(word->place.index)))
			return true;
	}
	return false;
}
