/*
 * Choosing columns. Each costs time for every packet, and saves that of the rounds which would
 * otherwise be run in vain. So they are tried on *probes*, made-up packets of which many are aimed
 * at a box or just miss it, and the best is taken for as long as it rules out enough.
 */
#include "jit/rules/columns.h"

#include "base/bitset.h"
#include "base/random.h"

enum {
	PROBES = 256,
	MAX_SAMPLES = 512,
	SAMPLE_WORDS = BITSET_WORDS(MAX_SAMPLES),
	SHORT_LOOP_BLOCKS = 24,
	COLUMNS_FOR_ROUND = 64, /* of such a loop, and the lookup after it, in time */
};

/* A box that stands for some entries. */
struct sample {
	const struct box *box;
	u32 entries;
};

/* For each probe, a set of samples. */
struct matches {
	u64 of[PROBES][SAMPLE_WORDS];
};

struct candidate {
	struct column column;
	struct matches *ruled_out;
	u32 gain; /* when it was last counted */
};

struct chooser {
	const struct rule_loop *loop;
	struct arena *arena;
	struct random random;
	VEC(struct sample) samples;
	u32 spacing; /* of the samples, among the boxes that differ from the one before */
	VEC(const struct term *) terms[MAX_FIELDS]; /* the samples' */
	u64 (*probes)[MAX_FIELDS];
	VEC(struct candidate) candidates;
	struct matches *left;
};

static u8 column_value(struct column column, u64 value)
{
	value >>= column.byte * 8;
	return (u8)(column.saturates ? MIN(value, UINT8_MAX) : value);
}

struct byte_test byte_test_for(const struct box *box, struct column column)
{
	const struct term *term = box_term(box, column.field);
	struct byte_test test = { .max = UINT8_MAX };

	if (term && (column.saturates || (term->min ^ term->max) >> column.byte * 8 <= UINT8_MAX)) {
		test.min = column_value(column, term->min);
		test.max = column_value(column, term->max);
	}
	if (term && !column.saturates) {
		test.mask = column_value(column, term->mask);
		test.bits = column_value(column, term->bits);
	}
	return test;
}

/* The rules that a map has room for but does not use are all alike, and make one sample. */
static bool is_repeat(const struct rule_loop *loop, const struct entry *entry)
{
	return entry > loop->entries.at && boxes_are_equal(entry->box, entry[-1].box);
}

static void take_samples(struct chooser *c)
{
	u32 distinct = 0;

	vec_for_each(entry, &c->loop->entries)
		distinct += !is_repeat(c->loop, entry);
	c->spacing = distinct / MAX_SAMPLES + 1;
	distinct = 0;
	vec_for_each(entry, &c->loop->entries) {
		if (!is_repeat(c->loop, entry) && !(distinct++ % c->spacing))
			vec_push(c->arena, &c->samples, { entry->box, 0 });
		vec_last(&c->samples).entries++;
	}
	vec_for_each(sample, &c->samples)
		for (u32 i = 0; i < sample->box->count; i++)
			vec_push(c->arena, &c->terms[sample->box->terms[i].field],
				 &sample->box->terms[i]);
}

static u64 value_within(struct chooser *c, const struct term *term)
{
	const u64 size = term->max - term->min + 1;
	const u64 value =
		size ? term->min + random_below(&c->random, size) : random_u64(&c->random);

	return (value & ~term->mask) | term->bits;
}

/* What some rule asks for, that of a missing header, a count or an address. */
static u64 likely_value(struct chooser *c, u32 field)
{
	const u64 any = random_u64(&c->random) & c->loop->fields[field]->may_bits;
	const u64 kind = random_below(&c->random, 5);

	if (kind < 2 && c->terms[field].count)
		return value_within(
			c, c->terms[field].at[random_below(&c->random, c->terms[field].count)]);
	return kind == 2 ? 0 : any >> (kind == 3 ? random_below(&c->random, 64) : 0);
}

/* Half are aimed at a box, and a quarter of those miss it in one field. */
static void make_probe(struct chooser *c, u32 number)
{
	const u64 aim = random_below(&c->random, c->samples.count);
	const struct box *box = number % 2 ? c->samples.at[aim].box : &whole_box;
	const u64 missed =
		number % 8 == 1 && box->count ? random_below(&c->random, box->count) : box->count;

	for (u32 field = 0; field < c->loop->field_count; field++)
		c->probes[number][field] = likely_value(c, field);
	for (u32 i = 0; i < box->count; i++)
		if (i != missed)
			c->probes[number][box->terms[i].field] = value_within(c, &box->terms[i]);
	for (u32 i = 0; i < c->samples.count; i++)
		bitset_add(c->left->of[number], i);
}

static void add_candidate(struct chooser *c, struct column column)
{
	struct matches *ruled_out = NULL;
	u8 values[PROBES];

	for (u32 probe = 0; probe < PROBES; probe++)
		values[probe] = column_value(column, c->probes[probe][column.field]);
	for (u32 i = 0; i < c->samples.count; i++) {
		const struct byte_test test = byte_test_for(c->samples.at[i].box, column);

		if (passes_any_byte(test))
			continue;
		ruled_out = ruled_out ?: arena_new(c->arena, struct matches, 1);
		for (u32 probe = 0; probe < PROBES; probe++)
			ruled_out->of[probe][i / 64] |= (u64)!byte_passes(test, values[probe])
							<< i % 64;
	}
	if (ruled_out)
		vec_push(c->arena, &c->candidates, { column, ruled_out, UINT32_MAX });
}

/* Saturation is for a lower limit on a value with room above it, and for null pointers. */
static void add_candidates(struct chooser *c, u32 field)
{
	const u64 may_bits = c->loop->fields[field]->may_bits;
	bool has_ranges = false;

	vec_for_each(term, &c->terms[field])
		has_ranges |= !(*term)->mask;
	for (u8 byte = 0; byte < sizeof(u64) && may_bits >> byte * 8; byte++) {
		add_candidate(c, (struct column){ field, byte, false });
		if (has_ranges && may_bits >> byte * 8 > UINT8_MAX)
			add_candidate(c, (struct column){ field, byte, true });
	}
}

static u32 gain_of(const struct chooser *c, const struct candidate *candidate)
{
	u32 gain = 0;

	for (u32 probe = 0; probe < PROBES; probe++) {
		for (u32 i = 0; i < BITSET_WORDS(c->samples.count); i++) {
			const u64 both = c->left->of[probe][i] & candidate->ruled_out->of[probe][i];

			gain += both ? (u32)__builtin_popcountll(both) : 0;
		}
	}
	return gain * c->spacing;
}

/* A round in vain costs more in a longer loop, whose branches are mispredicted. */
static u32 least_gain(const struct rule_loop *loop)
{
	return loop->block_count > SHORT_LOOP_BLOCKS ? 1 : PROBES / COLUMNS_FOR_ROUND;
}

/* Gains only fall, so one that was already too low need not be counted again. */
static const struct candidate *best_candidate(const struct chooser *c)
{
	const struct candidate *best = NULL;
	u32 most = least_gain(c->loop) - 1;

	vec_for_each(candidate, &c->candidates) {
		if (candidate->gain > most)
			candidate->gain = gain_of(c, candidate);
		best = candidate->gain > most ? candidate : best;
		most = MAX(most, candidate->gain);
	}
	return best;
}

static void take(struct chooser *c, struct columns *columns, const struct candidate *candidate)
{
	columns->at[columns->count++] = candidate->column;
	for (u32 probe = 0; probe < PROBES; probe++)
		for (u32 i = 0; i < SAMPLE_WORDS; i++)
			c->left->of[probe][i] &= ~candidate->ruled_out->of[probe][i];
}

/* The code soon stops asking where that does not help, so it need only help often. */
static bool pays_off(const struct chooser *c)
{
	u32 helped = 0;

	for (u32 probe = 0; probe < PROBES; probe++) {
		u32 lookups = 1;

		for (u32 i = 0; i < c->samples.count; i++)
			lookups += bitset_has(c->left->of[probe], i) ? c->samples.at[i].entries : 0;
		helped += lookups * ROUNDS_FOR_LOOKUP <= c->loop->round_count;
	}
	return helped >= PROBES / 4;
}

bool choose_columns(const struct rule_loop *loop, struct columns *columns)
{
	struct chooser c = { .loop = loop, .arena = loop->ir->arena };
	const struct candidate *best;

	columns->count = 0;
	c.left = arena_new(c.arena, struct matches, 1);
	c.probes = arena_alloc(c.arena, PROBES, sizeof(*c.probes));
	take_samples(&c);
	for (u32 probe = 0; c.samples.count && probe < PROBES; probe++)
		make_probe(&c, probe);
	for (u32 field = 0; field < loop->field_count; field++)
		add_candidates(&c, field);
	while (columns->count < MAX_COLUMNS && (best = best_candidate(&c)))
		take(&c, columns, best);
	if (!columns->count)
		columns->at[columns->count++] = (struct column){ .field = NO_FIELD };
	return pays_off(&c);
}
