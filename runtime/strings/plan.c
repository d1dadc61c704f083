/*
 * Chooses a sieve for some strings. The costs are measured cycles, and the text is a guess:
 * mostly English and markup, with some binary. A wrong guess costs only time.
 */
#include "runtime/strings/sieve.h"

#define BYTES_COST 0.06F
#define NIBBLES_COST 0.22F
#define SAMPLE_COST 1.3F /* of looking a gram up */
#define MARK_COST 20.0F	 /* of following one that is found */

/* Neighbouring bytes of a text go together this much more often than by chance. */
#define CORRELATION 1.5F
#define LANGUAGE_LIKENESS 108.0F /* random small letters have 92, and English about 140 */

u32 byte_likelihood(u8 byte)
{
	/* clang-format off */
	static const u8 letters[] = {
		/* a   b   c   d    e   f   g   h    i  j   k   l   m */
		180, 36, 80, 90, 255, 52, 50, 90, 170, 6, 18, 100, 62,
		/* n    o   p  q    r    s    t   u   v   w  x   y  z */
		165, 170, 60, 4, 150, 155, 210, 68, 25, 36, 12, 38, 5,
	};
	/* clang-format on */

	if (byte >= 'a' && byte <= 'z')
		return letters[byte - 'a'];
	if (byte >= 'A' && byte <= 'Z')
		return 4 + letters[byte - 'A'] / 16;
	if (byte >= '0' && byte <= '9')
		return 24;
	if (!byte || byte == ' ')
		return 400;
	if (byte == 0xff || strchr("\r\n\t\"/.,:-_=<>", byte))
		return 40;
	return byte > ' ' && byte <= '~' ? 8 : 2;
}

static float power(float base, u32 exponent)
{
	return exponent ? base * power(base, exponent - 1) : 1;
}

/* A group of several strings also allows the bytes that mix the nibbles of theirs. */
static struct sieve_plan plan_nibbles(struct census census, float likeness)
{
	const float group = MAX((float)census.count / NIBBLE_GROUPS, 1);
	const float allowed = group / (group + 10); /* about this share of a nibble's values */
	const float passes = MIN(MAX(likeness * group * (1 + group / 8), allowed * allowed), 1);
	const float marks = (float)MIN(census.count, NIBBLE_GROUPS) *
			    power(passes, MIN(census.shortest, NIBBLE_PROBES));

	return (struct sieve_plan){ SIEVE_NIBBLES,
				    .cost = NIBBLES_COST + MIN(marks, 1) * MARK_COST };
}

/*
 * The chance that a place in a text has a given gram of the strings. If those are words, as their
 * common letters show, each further byte says far less than one of a random string.
 */
static float gram_chance(struct census census, float likeness, u32 length)
{
	const bool is_language = census.likeness > LANGUAGE_LIKENESS;

	return power(likeness, length) + (is_language ? 0.06F * power(0.22F, length) : 0);
}

static struct sieve_plan plan_grams(struct census census, float likeness, u32 stride)
{
	const u32 gram = MIN(census.shortest - stride + 1, MAX_GRAM);
	const float crowding = (float)(census.count * stride) / BIT(MAX_FILTER_BITS);
	const float mistaken = 0.002F * crowding * crowding / (float)stride;
	const float marks = (float)census.count * gram_chance(census, likeness, gram) + mistaken;

	return (struct sieve_plan){ SIEVE_GRAMS, (u8)gram, (u8)stride,
				    SAMPLE_COST / (float)stride + MIN(marks, 1) * MARK_COST };
}

struct sieve_plan sieve_plan(struct census census)
{
	const float likeness = census.likeness / 4096 * CORRELATION;
	struct sieve_plan best = plan_nibbles(census, likeness);

	if (census.count == 1)
		return (struct sieve_plan){ SIEVE_BYTES,
					    .cost = best.cost - NIBBLES_COST + BYTES_COST };
	for (u32 stride = 1; stride <= MIN(census.shortest, MAX_STRIDE); stride *= 2) {
		const struct sieve_plan plan = plan_grams(census, likeness, stride);

		if (plan.cost < best.cost)
			best = plan;
	}
	return best;
}
