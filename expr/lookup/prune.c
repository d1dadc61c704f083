/*
 * Places that need not be read. Where every rule about a port also names an IPv4 net, none can
 * match IPv6, and none of them can match ARP.
 */
#include "expr/lookup/places.h"
#include "expr/lookup/shelves.h"

/* Whether @guard is false wherever @term holds at its @place. */
static bool place_excludes(const struct term *term, const struct place *place,
			   const struct test *guard)
{
	const struct word_test *word = term->words;

	if (guards_exclude(guard, place->guard))
		return true;
	return word->count && !word->is_unread &&
	       guard_excludes(guard, place->words[0],
			      (struct range){ term->mask, word->intervals->first,
					      word->intervals[word->count - 1].last });
}

static bool term_excludes(const struct term *term, const struct test *guard)
{
	if (!term || term->is_negated || term->field->in_layers)
		return false;
	for (u32 i = 0; i < term->field->place_count; i++)
		if (!place_excludes(term, &term->field->places[i], guard))
			return false;
	return true;
}

static bool matters(const struct classifier *classifier, const struct term *const *terms,
		    u32 column, const struct place *place)
{
	for (u32 box = 0; box < classifier->box_count; box++, terms += classifier->column_count) {
		bool is_excluded = !terms[column];

		for (u32 i = 0; i < classifier->column_count && !is_excluded; i++)
			is_excluded = i != column && term_excludes(terms[i], place->guard);
		if (!is_excluded)
			return true;
	}
	return false;
}

void columns_prune(struct compiler *c, struct classifier *classifier,
		   const struct term *const *terms)
{
	for (u32 i = 0; i < classifier->column_count; i++) {
		struct column *column = &classifier->columns[i];
		const struct field *field = column->field;
		struct place *places = arena_new(&c->arena, struct place, field->place_count);
		struct field pruned = { field->kind, field->word_count, .places = places };
		u32 last_turn = 0;

		for (u32 at = 0; at < field->place_count && !field->in_layers; at++) {
			const struct place *place = &field->places[at];
			const u32 turns = field_turns(&pruned);

			if (!matters(classifier, terms, i, place))
				continue;
			places[pruned.place_count] = *place;
			places[pruned.place_count++].turn =
				turns - (turns && place->turn == last_turn);
			last_turn = place->turn;
		}
		/* One place must stay, to be unknown in a packet that ends before any guard is
		 * known. */
		if (pruned.place_count) {
			column->field = arena_copy(&c->arena, &pruned, sizeof(pruned));
			column->turns = field_turns(&pruned);
		}
	}
}
