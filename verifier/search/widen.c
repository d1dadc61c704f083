/*
 * Widening: a bound that grew over one round of a loop jumps ahead, so that
 * the loop's analysis ends however often the loop itself runs.
 *
 * It jumps to the nearest landmark, which is where one of the loop's own tests
 * would stop it (Simon and King, "Widening polyhedra with landmarks"), or else
 * up a short fixed ladder. These are guesses, and the next round checks them.
 */
#include "verifier/search/policy.h"

enum {
	LANDMARK_ROUNDS = 8,
	ROOMY = 1 << 30, /* past any packet, and still far from overflowing an int */
};

void note_landmark(struct proof *proof, const struct value *value, enum landmark_kind kind,
		   u64 bound)
{
	if (proof->loop_depth && value->symbol)
		proof->search->landmarks[proof->search->landmark_count++ % LANDMARK_COUNT] =
			(struct landmark){ value->symbol, (u32)bound - (u32)value->shift, kind };
}

/* Of @best and @candidate, the one that comes first on the way from @now to @best. */
static s128 nearer(s128 now, s128 best, s128 candidate)
{
	const bool is_between =
		(now <= candidate && candidate < best) || (best < candidate && candidate <= now);

	return is_between ? candidate : best;
}

static s128 nearest_landmark(const struct proof *proof, const struct value *value,
			     enum landmark_kind kind, s128 now, s128 best)
{
	for (u32 i = 0; value->symbol && i < MIN(proof->search->landmark_count, LANDMARK_COUNT);
	     i++) {
		const struct landmark *landmark = &proof->search->landmarks[i];
		const u32 bound = landmark->bound + (u32)value->shift;

		if (landmark->symbol == value->symbol && landmark->kind == kind)
			best = nearer(now, nearer(now, best, bound), (s32)bound);
	}
	return best;
}

struct widening {
	const struct proof *proof;
	const struct value *value;
	bool uses_landmarks;
};

/* Where a bound that moved from @old to @now goes, if its type ends at @limit. */
static s128 widen_bound(const struct widening *widening, s128 old, s128 now, s128 limit)
{
	const s128 far = value_is_number(widening->value) ? UINT32_MAX : MODEST / 2;
	const bool rises = now > old;
	s128 best = limit;

	if (now == old)
		return now;
	best = nearer(now, best, rises ? far : 0);
	best = nearer(now, best, rises ? ROOMY : -ROOMY);
	if (widening->uses_landmarks)
		best = nearest_landmark(widening->proof, widening->value,
					rises ? LANDMARK_ABOVE : LANDMARK_BELOW, now, best);
	return best;
}

static struct range widen_range(const struct widening *widening, struct range old, struct range now,
				unsigned bits)
{
	const struct range full = range_full(bits);

	return (struct range){
		(u64)widen_bound(widening, old.umin, now.umin, full.umin),
		(u64)widen_bound(widening, old.umax, now.umax, full.umax),
		(s64)widen_bound(widening, old.smin, now.smin, full.smin),
		(s64)widen_bound(widening, old.smax, now.smax, full.smax),
	};
}

void widen_scalar(const struct proof *proof, struct scalar *merged, const struct scalar *old,
		  const struct value *next, u32 rounds)
{
	const struct widening widening = { proof, next, rounds <= LANDMARK_ROUNDS };
	const u64 lost = merged->bits.unknown & ~old->bits.unknown;
	struct scalar wider = *merged;

	if (scalar_covers(old, merged))
		return;
	/* A carry spreads upwards, so only the bits below the first lost one are worth keeping. */
	wider.bits.unknown |= -(lost & -lost);
	wider.bits.ones &= ~wider.bits.unknown;
	for (unsigned bits = 32; bits <= 64; bits += 32)
		scalar_set_range(&wider, bits,
				 widen_range(&widening, scalar_range(old, bits),
					     scalar_range(merged, bits), bits));
	if (rounds > PATIENT_ROUNDS || scalar_normalize(&wider))
		scalar_join(merged, &wider);
}

struct bounds widen_gap(const struct proof *proof, struct bounds merged, struct bounds old,
			const struct value *next, u32 rounds)
{
	if (merged.min < old.min)
		merged.min = -UNBOUNDED;
	if (merged.max > old.max && rounds > LANDMARK_ROUNDS)
		merged.max = UNBOUNDED;
	else if (merged.max > old.max)
		merged.max =
			(s64)nearest_landmark(proof, next, LANDMARK_GAP, merged.max, UNBOUNDED);
	return merged;
}
