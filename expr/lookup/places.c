#include "expr/lookup/places.h"

u32 field_turns(const struct field *field)
{
	return field->place_count ? field->places[field->place_count - 1].turn + 1 : 0;
}

u32 field_bits(const struct field *field, u32 word)
{
	u32 bits = 8;

	for (u32 i = 0; i < field->place_count; i++) {
		const struct value *value = field->places[i].words[word];

		if (value->kind == VALUE_LOAD)
			bits = MAX(bits, value->bytes * 8U);
		else
			bits = MAX(bits, value->kind == VALUE_LAYER ? 16 : 32);
	}
	return bits;
}

struct masked_interval range_interval(const struct field *field, u32 word, struct range range)
{
	const u32 all = (u32)low_mask(field_bits(field, word)), free = all & ~range.mask;
	u64 first = range.low;

	if (free & (free + 1))
		return (struct masked_interval){ range.mask, { range.low, MIN(range.high, all) } };
	first = (first + free) & ~(u64)free;
	if (first > all)
		return (struct masked_interval){ UINT32_MAX, { 1, 0 } };
	return (struct masked_interval){ UINT32_MAX, { (u32)first, MIN(range.high | free, all) } };
}

bool test_is_prefix(const struct test *test, struct wide_interval *prefix)
{
	u128 free;

	*prefix = (struct wide_interval){ 0 };
	for (u32 word = 0; word < MAX_FIELD_WORDS; word++) {
		struct masked_interval part = { UINT32_MAX, { 0, UINT32_MAX } };

		if (word < test->field->word_count && test->ranges[word].mask) {
			part = range_interval(test->field, word, test->ranges[word]);
			if (part.mask != UINT32_MAX || part.interval.first > part.interval.last ||
			    part.interval.last - part.interval.first == UINT32_MAX)
				return false;
		}
		prefix->first = prefix->first << 32 | part.interval.first;
		prefix->last = prefix->last << 32 | part.interval.last;
	}
	free = prefix->first ^ prefix->last;
	return !(free & (free + 1)) && !(prefix->first & free);
}

/* The parts of a guard that must all hold. */
static const struct test *const *conditions_of(const struct test *const *guard, u32 *count)
{
	*count = (*guard)->kind == TEST_AND ? (*guard)->count : 1;
	return (*guard)->kind == TEST_AND ? (*guard)->parts : guard;
}

bool guard_excludes(const struct test *guard, const struct value *value, struct range range)
{
	u32 count;
	const struct test *const *conditions = conditions_of(&guard, &count);

	for (u32 i = 0; i < count; i++) {
		const struct test *test = conditions[i];

		if (test->kind == TEST_RANGE && test->value == value &&
		    test->range.mask == range.mask &&
		    (test->range.high < range.low || test->range.low > range.high))
			return true;
	}
	return false;
}

bool guards_exclude(const struct test *guard, const struct test *other)
{
	u32 count;
	const struct test *const *conditions = conditions_of(&other, &count);

	for (u32 i = 0; i < count; i++)
		if (conditions[i]->kind == TEST_RANGE &&
		    guard_excludes(guard, conditions[i]->value, conditions[i]->range))
			return true;
	return false;
}

bool fields_take_turns_alike(const struct field *a, const struct field *b)
{
	for (u32 i = 0; i < a->place_count; i++)
		for (u32 j = 0; j < b->place_count; j++)
			if (!guards_exclude(a->places[i].guard, b->places[j].guard))
				return false;
	return a->in_layers == b->in_layers && field_turns(a) == field_turns(b);
}

/* In a tunnel, what is unknown is false. */
static void emit_hope(struct compiler *c, const struct reading *reading, u32 hope, u32 no_hope)
{
	if (reading->is_hopeful && reading->field->in_layers)
		emit_if_inner_layer(c, no_hope);
	put_goto(&c->w, reading->is_hopeful ? hope : no_hope);
}

/*
 * The first place whose guard may hold is the only one read. If two guards are unknown, so is
 * the header that tells them apart, and with it the words, which come later.
 */
static void emit_place(struct compiler *c, const struct reading *reading, const struct place *place,
		       const u32 *unknown, u32 read)
{
	struct writer *w = &c->w;
	const u32 next = writer_label(w), guarded = writer_label(w);
	const u32 unsure = reading->is_hopeful ? writer_label(w) : next;

	emit_guard(c, place->guard, next, unsure);
	writer_place(w, guarded);
	for (u32 word = 0; word < reading->word_count; word++) {
		emit_value(c, place->words[word], unknown[word]);
		variable_store(c, word_variable(reading->words, word), R_VALUE);
	}
	put_goto(w, read);
	if (reading->is_hopeful) {
		writer_place(w, unsure);
		emit_hope(c, reading, guarded, next);
	}
	writer_place(w, next);
}

void emit_reading(struct compiler *c, const struct reading *reading)
{
	const struct field *field = reading->field;
	struct writer *w = &c->w;
	const u32 read = writer_label(w);
	u32 unknown[MAX_FIELD_WORDS];

	for (u32 word = 0; word < reading->word_count; word++)
		unknown[word] = writer_label(w);
	for (u32 i = 0; i < field->place_count; i++)
		if (field->places[i].turn == reading->turn)
			emit_place(c, reading, &field->places[i], unknown, read);
	put_goto(w, reading->absent);
	for (u32 word = 0; word < reading->word_count; word++) {
		writer_place(w, unknown[word]);
		emit_hope(c, reading, reading->open[word], reading->cut[word]);
	}
	writer_place(w, read);
}
