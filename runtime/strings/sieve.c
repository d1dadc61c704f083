/* Making a sieve: which bytes of its strings it looks at. */
#include "runtime/strings/sieve.h"

enum {
	PROBE_DISTANCES = SIEVE_REACH,
	LEAST_FILTER_BITS = 11,
	MAX_TALLY_BITS = 20,
};

static u8 byte_at(const struct string *string, u32 distance)
{
	return *(string->end - 1 - distance);
}

/* Takes the least of the first @count @costs. Bytes near it then say less, so theirs grow. */
static u32 take_cheapest(u32 *costs, u32 count)
{
	u32 best = 0;

	for (u32 i = 1; i < count; i++)
		if (costs[i] < costs[best])
			best = i;
	for (u32 i = best ? best - 1 : 0; i < MIN(best + 2, count); i++)
		costs[i] = i == best || costs[i] > UINT32_MAX / 2 ? UINT32_MAX : 2 * costs[i];
	return best;
}

static void build_bytes(struct byte_probe *probes, const struct string *string)
{
	const u32 distances = MIN(string->length, PROBE_DISTANCES);
	u32 costs[PROBE_DISTANCES] = { 0 };

	for (u32 distance = 0; distance < distances; distance++)
		costs[distance] = byte_likelihood(byte_at(string, distance));
	for (u32 i = 0; i < BYTE_PROBES; i++) {
		const u32 distance = take_cheapest(costs, distances);

		probes[i] = (struct byte_probe){ (u8)distance, byte_at(string, distance) };
	}
}

/* Strings of like length share a group, since one that is too short for a probe allows anything. */
static struct nibble_probe make_nibble_probe(const struct string *strings, u32 count, u32 distance)
{
	struct nibble_probe probe = { .distance = (u8)distance };

	for (u32 i = 0; i < count; i++) {
		const u8 group = (u8)BIT(i * NIBBLE_GROUPS / count);

		if (distance < strings[i].length) {
			probe.low[byte_at(&strings[i], distance) & 0xf] |= group;
			probe.high[byte_at(&strings[i], distance) >> 4] |= group;
			continue;
		}
		for (u32 nibble = 0; nibble < NIBBLE_VALUES; nibble++) {
			probe.low[nibble] |= group;
			probe.high[nibble] |= group;
		}
	}
	return probe;
}

static u32 nibble_probe_cost(struct nibble_probe probe)
{
	u32 cost = 0;

	for (u32 byte = 0; byte <= UINT8_MAX; byte++)
		cost += byte_likelihood((u8)byte) *
			(u32)__builtin_popcount(probe.low[byte & 0xf] & probe.high[byte >> 4]);
	return cost;
}

static void build_nibbles(struct nibble_probe *probes, const struct string *strings, u32 count)
{
	const u32 distances = MIN(MAX(strings->length, NIBBLE_PROBES), PROBE_DISTANCES);
	u32 costs[PROBE_DISTANCES];

	for (u32 distance = 0; distance < distances; distance++)
		costs[distance] = nibble_probe_cost(make_nibble_probe(strings, count, distance));
	for (u32 i = 0; i < NIBBLE_PROBES; i++)
		probes[i] = make_nibble_probe(strings, count, take_cheapest(costs, distances));
}

/* How often the strings have each gram, roughly. What many of them have, a text will have too. */
struct tally {
	u8 *counts;
	u32 shift;
	u8 rarities[UINT8_MAX + 1]; /* of bytes, in quarters of a bit */
};

static u32 gram_count(const struct grams *grams, const struct string *string)
{
	return MIN(string->length - grams->length + 1U, GRAM_DISTANCES);
}

static u32 gram_hash(const struct grams *grams, const struct string *string, u32 distance)
{
	const u64 gram = word_before(string->end - distance) >> 8 * (MAX_GRAM - grams->length);

	return GRAM_HASH((u32)gram, (u32)(gram >> 8 * gram_last_word(grams)));
}

static u32 quarter_bits(u32 number)
{
	const u64 square = (u64)number * number;

	return 63 - (u32)__builtin_clzll(square * square);
}

static void take_tally(struct tally *tally, const struct grams *grams, const struct string *strings,
		       u32 count, struct room room)
{
	const u32 bits = MIN(log2_up(count * GRAM_DISTANCES) + 2, MAX_TALLY_BITS);

	tally->counts = room_take_zeroed(&room, BIT(bits));
	tally->shift = 32 - bits;
	for (u32 byte = 0; byte <= UINT8_MAX; byte++)
		tally->rarities[byte] =
			(u8)(quarter_bits(4096) - quarter_bits(byte_likelihood((u8)byte)));
	for (const struct string *string = strings; string < strings + count; string++) {
		for (u32 distance = 0; distance < gram_count(grams, string); distance++) {
			u8 *seen =
				&tally->counts[gram_hash(grams, string, distance) >> tally->shift];

			*seen += *seen < UINT8_MAX;
		}
	}
}

static void add_gram(struct grams *grams, u32 hash, u32 distance)
{
	const u32 rehash = GRAM_REHASH(hash), numbers = GRAM_BIT_NUMBERS(rehash);

	for (u32 shift = 0; shift < 32; shift += 8)
		grams->filter[hash >> grams->filter_shift] |= 1U
							      << (shift + (u8)(numbers >> shift));
	grams->distances[rehash >> grams->distances_shift] |= (u16)BIT(distance);
}

/* Adds, for each remainder by the stride, the gram that a text is least likely to have. */
static void add_rarest_grams(struct grams *grams, const struct string *string,
			     const struct tally *tally)
{
	u32 best[MAX_STRIDE] = { 0 }, rarity = 0;

	for (u32 distance = 0; distance < grams->length - 1U; distance++)
		rarity += tally->rarities[byte_at(string, distance)];
	for (u32 distance = 0; distance < gram_count(grams, string); distance++) {
		const u32 seen = tally->counts[gram_hash(grams, string, distance) >> tally->shift];
		u32 *const slot = &best[distance & (grams->stride - 1U)], merit;

		rarity += tally->rarities[byte_at(string, distance + grams->length - 1)];
		merit = rarity + 2 * (quarter_bits(UINT8_MAX + 1) - quarter_bits(seen));
		*slot = MAX(*slot, merit * GRAM_DISTANCES + distance);
		rarity -= tally->rarities[byte_at(string, distance)];
	}
	for (u32 i = 0; i < grams->stride; i++)
		add_gram(grams, gram_hash(grams, string, best[i] % GRAM_DISTANCES),
			 best[i] % GRAM_DISTANCES);
}

static void build_grams(struct grams *grams, struct sieve_plan plan, const struct string *strings,
			u32 count, struct room *room)
{
	const u32 bits = MAX(log2_up(count * plan.stride), LEAST_FILTER_BITS);
	const u32 filter_bits = MIN(bits, MAX_FILTER_BITS), distances_bits = bits + 1;
	struct tally tally;

	*grams = (struct grams){ .mask = (u32)low_mask(8 * MIN(plan.gram, sizeof(u32))),
				 .length = plan.gram,
				 .stride = plan.stride,
				 .filter_shift = (u8)(32 - filter_bits),
				 .distances_shift = (u8)(32 - distances_bits) };
	grams->filter = room_take_zeroed(room, sizeof(u32) << filter_bits);
	grams->distances = room_take_zeroed(room, sizeof(u16) << distances_bits);
	take_tally(&tally, grams, strings, count, *room);
	for (u32 i = 0; i < count; i++)
		add_rarest_grams(grams, &strings[i], &tally);
}

void sieve_build(struct sieve *sieve, struct sieve_plan plan, const struct string *strings,
		 u32 count, struct room *room)
{
	sieve->kind = plan.kind;
	if (plan.kind == SIEVE_BYTES)
		build_bytes(sieve->bytes, strings);
	else if (plan.kind == SIEVE_NIBBLES)
		build_nibbles(sieve->nibbles, strings, count);
	else
		build_grams(&sieve->grams, plan, strings, count, room);
}
