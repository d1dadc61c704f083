/* Making a matcher: dividing its strings by length so that the sieves cost least. */
#include <float.h>

#include "runtime/strings/matcher.h"

/* From this length on, a sieve has all that it can use. */
enum { AMPLE = MAX_GRAM + MAX_STRIDE - 1 };

#define TIER_COST 0.06F /* of one more to ask at each mark, in cycles a byte */

/* By length, the strings that are shorter, and the sum of their likenesses. */
struct lengths {
	u32 shorter[KELP_MAX_STRING + 2];
	double likeness[KELP_MAX_STRING + 2];
};

/* The strings from one length to before another. */
struct span {
	u32 from, to;
};

struct division {
	struct span spans[MAX_SIEVES];
	u32 count;
	float cost;
};

static float string_likeness(const struct string *string, const u16 *likelihoods)
{
	const u32 length = MIN(string->length, AMPLE);
	u32 sum = 0;

	for (const u8 *byte = string->end - length; byte < string->end; byte++)
		sum += likelihoods[*byte];
	return (float)sum / (float)length;
}

static void sort_by_length(struct string *sorted, const struct string *strings, u32 count,
			   struct lengths *lengths)
{
	u32 next[ARRAY_SIZE(lengths->shorter)];
	u16 likelihoods[UINT8_MAX + 1];

	for (u32 byte = 0; byte <= UINT8_MAX; byte++)
		likelihoods[byte] = (u16)byte_likelihood((u8)byte);
	*lengths = (struct lengths){ 0 };
	for (u32 i = 0; i < count; i++) {
		lengths->shorter[strings[i].length + 1]++;
		lengths->likeness[strings[i].length + 1] +=
			string_likeness(&strings[i], likelihoods);
	}
	for (u32 length = 1; length < ARRAY_SIZE(next); length++) {
		lengths->shorter[length] += lengths->shorter[length - 1];
		lengths->likeness[length] += lengths->likeness[length - 1];
	}
	memcpy(next, lengths->shorter, sizeof(next));
	for (u32 i = 0; i < count; i++)
		sorted[next[strings[i].length]++] = strings[i];
}

static u32 count_in(const struct lengths *lengths, struct span span)
{
	return lengths->shorter[span.to] - lengths->shorter[span.from];
}

/* Some string has the @span's first length. */
static struct sieve_plan plan_span(const struct lengths *lengths, struct span span)
{
	const u32 count = count_in(lengths, span);
	const double likeness = lengths->likeness[span.to] - lengths->likeness[span.from];

	return sieve_plan((struct census){ count, span.from, (float)(likeness / count) });
}

/* The first length from @length on that a string has, or the one after the greatest. */
static u32 next_length(const struct lengths *lengths, u32 length)
{
	while (length <= KELP_MAX_STRING && !count_in(lengths, (struct span){ length, length + 1 }))
		length++;
	return length;
}

/* Tries each way to go on from @so_far with the strings of length @from and more. */
static void divide(const struct lengths *lengths, u32 from, struct division so_far,
		   struct division *best)
{
	if (so_far.cost >= best->cost)
		return;
	if (from > KELP_MAX_STRING)
		*best = so_far;
	for (u32 to = from; to <= KELP_MAX_STRING;) {
		const bool is_last = to >= AMPLE || so_far.count == MAX_SIEVES - 1;
		struct division more = so_far;

		to = is_last ? KELP_MAX_STRING + 1 : next_length(lengths, to + 1);
		more.spans[more.count++] = (struct span){ from, to };
		more.cost += TIER_COST + plan_span(lengths, (struct span){ from, to }).cost;
		divide(lengths, to, more, best);
	}
}

static const struct kernels *fastest_kernels(void)
{
	const struct kernels *const *kernels = all_kernels;

	while (!(*kernels)->is_usable())
		kernels++;
	return *kernels;
}

void matcher_build(struct matcher *matcher, const struct string *strings, u32 count,
		   bool ignores_case, struct room *room)
{
	struct string *const sorted = room_take(room, count * sizeof(*sorted));
	struct division best = { .cost = FLT_MAX };
	struct lengths lengths;

	sort_by_length(sorted, strings, count, &lengths);
	divide(&lengths, next_length(&lengths, 1), (struct division){ 0 }, &best);
	*matcher =
		(struct matcher){ .kernels = fastest_kernels(),
				  .reach = count ? sorted[count - 1].length - 1U : 0,
				  .sieves = { .lowers_case = ignores_case, .count = best.count } };
	for (u32 i = 0; i < best.count; i++) {
		const struct span span = best.spans[i];
		const u32 tier = best.count - 1 - i;
		struct string *const own = sorted + lengths.shorter[span.from];

		sieve_build(&matcher->sieves.at[tier], plan_span(&lengths, span), own,
			    count_in(&lengths, span), room);
		suffixes_build(&matcher->suffixes[tier], own, count_in(&lengths, span), room);
	}
}
