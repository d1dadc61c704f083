#include "expr/lookup/set.h"

#include "expr/lookup/places.h"
#include "expr/lookup/ranks.h"
#include "expr/lookup/trie.h"

/* With more, the tables would not fit if cells were spent on speed. */
enum { ROOMY_PREFIXES = 6 * 1000 * 1000 };

struct set {
	interval_list intervals;
	wide_interval_list prefixes;

	/* Tables are made when a test is first emitted. */
	bool is_built;
	struct ranks ranks; /* stretches are in the set and out of it by turns */
	VEC(struct trie) tries;
};

struct set_lookup {
	struct lookup lookup;
	struct set *set;
	const struct field *field;
	u32 mask;
};

struct set *set_of_words(struct compiler *c, interval_list intervals)
{
	return arena_copy(&c->arena, &(struct set){ .intervals = intervals }, sizeof(struct set));
}

struct set *set_of_keys(struct compiler *c, wide_interval_list prefixes)
{
	return arena_copy(&c->arena, &(struct set){ .prefixes = prefixes }, sizeof(struct set));
}

static void build_ranks(struct compiler *c, struct set *set, u32 bits)
{
	u32 *starts = arena_new(&c->arena, u32, 2 * (size_t)set->intervals.count + 1), count = 1;

	vec_for_each(interval, &set->intervals) {
		if (interval->first)
			starts[count++] = interval->first;
		if (interval->last < low_mask(bits))
			starts[count++] = interval->last + 1;
	}
	ranks_build(c, &set->ranks, starts, count, bits, 0);
}

static void build(struct compiler *c, struct set *set, const struct field *field)
{
	if (set->intervals.count)
		build_ranks(c, set, field_bits(field, 0));
	for (u32 first = 0; first < set->prefixes.count; first += MAX_TRIE_PREFIXES) {
		vec_push(&c->arena, &set->tries, { 0 });
		trie_build(c, &vec_last(&set->tries), set->prefixes.at + first,
			   MIN(set->prefixes.count - first, MAX_TRIE_PREFIXES),
			   set->prefixes.count > ROOMY_PREFIXES);
	}
	arrays_finish(c);
	set->is_built = true;
}

static void emit_word_turn(struct compiler *c, const struct set_lookup *lookup,
			   struct reading *reading, u32 found)
{
	const struct set *set = lookup->set;

	reading->cut[0] = reading->absent;
	reading->open[0] = found;
	emit_reading(c, reading);
	variable_load(c, R_VALUE, word_variable(reading->words, 0));
	put_imm(&c->w, ALU_AND, R_VALUE, lookup->mask);
	ranks_emit(c, &set->ranks);
	put_imm(&c->w, ALU_AND, R_VALUE, 1);
	put_if_imm(&c->w, R_VALUE, JMP_JEQ, set->intervals.at->first != 0, found);
}

static void emit_key_length(struct compiler *c, const struct trie_key *key, u32 known, u32 most)
{
	variable_set(c, key->known_bits, known * 32);
	variable_set(c, key->most_length, most * 32);
}

static void emit_key_turn(struct compiler *c, const struct set_lookup *lookup,
			  struct reading *reading, u32 found)
{
	const struct trie_key key = { reading->words, variable_new(c, sizeof(u32)),
				      variable_new(c, sizeof(u32)) };
	struct writer *w = &c->w;
	const u32 search = writer_label(w);
	u32 least_words = MAX_FIELD_WORDS;

	reading->word_count = 1;
	vec_for_each(trie, &lookup->set->tries) {
		reading->word_count = MAX(reading->word_count, trie->leaf_words);
		least_words = MIN(least_words, trie->has_lengths ? 0 : (trie->length + 31) / 32);
	}
	for (u32 word = 0; word < reading->word_count; word++) {
		variable_set(c, word_variable(key.words, word), 0);
		reading->cut[word] = writer_label(w);
		reading->open[word] = writer_label(w);
	}
	emit_reading(c, reading);
	emit_key_length(c, &key, MAX_FIELD_WORDS, MAX_FIELD_WORDS);
	for (u32 word = 0; word < reading->word_count; word++) {
		put_goto(w, search);
		writer_place(w, reading->cut[word]);
		emit_key_length(c, &key, word, word);
		put_goto(w, word < least_words ? reading->absent : search);
		writer_place(w, reading->open[word]);
		emit_key_length(c, &key, word, MAX_FIELD_WORDS);
	}
	writer_place(w, search);
	vec_for_each(trie, &lookup->set->tries)
		trie_emit(c, trie, &key, found);
}

static void emit_turn(struct compiler *c, const struct set_lookup *lookup, u32 turn,
		      bool is_hopeful, u32 found)
{
	const u32 stack = c->stack_bytes;
	struct reading reading = {
		.field = lookup->field,
		.turn = turn,
		.word_count = 1,
		.is_hopeful = is_hopeful,
		.words = emit_stack(c, lookup->field->word_count * sizeof(u32)),
		.absent = writer_label(&c->w),
	};

	(lookup->set->intervals.count ? emit_word_turn : emit_key_turn)(c, lookup, &reading, found);
	writer_place(&c->w, reading.absent);
	c->stack_bytes = stack;
}

static void emit_set(struct compiler *c, const struct lookup *embedded, bool wanted, u32 yes,
		     u32 no)
{
	const struct set_lookup *lookup = (const struct set_lookup *)embedded;
	const struct field *field = lookup->field;
	struct layer_loop loop = { 0 };

	if (!lookup->set->is_built)
		build(c, lookup->set, field);
	if (field->in_layers)
		loop = emit_layers_begin(c);
	for (u32 turn = 0; turn < field_turns(field); turn++)
		emit_turn(c, lookup, turn, !wanted, wanted ? yes : no);
	if (field->in_layers)
		emit_layers_end(c, loop);
	put_goto(&c->w, wanted ? no : yes);
}

const struct test *set_test(struct compiler *c, struct set *set, const struct field *field,
			    u32 mask)
{
	const struct set_lookup lookup = { { emit_set }, set, field, mask };

	return test_lookup(c, arena_copy(&c->arena, &lookup, sizeof(lookup)));
}
