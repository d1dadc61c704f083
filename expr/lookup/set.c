#include "expr/lookup/set.h"

#include "expr/lookup/places.h"
#include "expr/lookup/ranks.h"
#include "expr/lookup/trie.h"

/* With more, the tables would not fit if cells were spent on speed. */
enum { ROOMY_PREFIXES = 6 * 1000 * 1000 };

/* With more entries, loads miss the cache, and those that a shared trie adds would tell. */
enum { MAX_SHARED = 1 << 16, FEW_NEIGHBOURS = 8 };

typedef VEC(struct trie) trie_list;

struct set {
	interval_list words;
	wide_interval_list prefixes;

	/* Tables are made when a test first needs them. */
	bool has_ranks;
	struct ranks ranks; /* stretches are in the set and out of it by turns */
	trie_list tries;
	wide_interval_list
		both; /* the prefixes, and then the words as prefixes, if they may share */
	trie_list shared;
};

struct set_lookup {
	struct lookup lookup;
	struct set *set;
	const struct field *fields[MAX_ROOTS]; /* the second only if they share a trie */
	u32 mask;
};

/* Neighbours have been merged. Taken apart again, they spare the leaves their masks. */
static bool is_of_hosts(const struct set *set)
{
	vec_for_each(words, &set->words)
		if (words->last - words->first >= FEW_NEIGHBOURS)
			return false;
	vec_for_each(prefix, &set->prefixes)
		if (prefix->first != prefix->last)
			return false;
	return true;
}

/* A set of all words is not the prefix of no bits, which would match without a word. */
static wide_interval_list join_parts(struct compiler *c, const struct set *set)
{
	const bool keeps_hosts = is_of_hosts(set);
	wide_interval_list both = { 0 };

	if (!set->words.count || !set->prefixes.count ||
	    set->words.count + set->prefixes.count > MAX_SHARED ||
	    set->words.at->last - set->words.at->first == UINT32_MAX)
		return both;
	vec_for_each(prefix, &set->prefixes)
		vec_push(&c->arena, &both, *prefix);
	vec_for_each(words, &set->words) {
		const u32 step = keeps_hosts ? 0 : words->last - words->first;

		for (u64 first = words->first; first <= words->last; first += step + 1ULL)
			wide_interval_split(
				&c->arena, &both,
				(struct wide_interval){ (u128)first << 96,
							((u128)(first + step + 1) << 96) - 1 });
	}
	both.count = both.count > MAX_SHARED ? 0 : both.count;
	return both;
}

struct set *set_new(struct compiler *c, interval_list words, wide_interval_list prefixes)
{
	struct set *set = arena_new(&c->arena, struct set, 1);

	set->words = words;
	set->prefixes = prefixes;
	set->both = join_parts(c, set);
	return set;
}

static const struct ranks *ranks_of(struct compiler *c, struct set *set, u32 bits)
{
	u32 *starts, count = 1;

	if (set->has_ranks)
		return &set->ranks;
	starts = arena_new(&c->arena, u32, 2 * (size_t)set->words.count + 1);
	vec_for_each(interval, &set->words) {
		if (interval->first)
			starts[count++] = interval->first;
		if (interval->last < low_mask(bits))
			starts[count++] = interval->last + 1;
	}
	ranks_build(c, &set->ranks, starts, count, bits, 0);
	arrays_finish(c);
	set->has_ranks = true;
	return &set->ranks;
}

static void add_trie(struct compiler *c, trie_list *tries, wide_interval_list prefixes,
		     u32 second_root, bool is_thrifty)
{
	vec_push(&c->arena, tries, { 0 });
	trie_build(c, &vec_last(tries), prefixes, second_root, is_thrifty);
}

/* Several tries are needed anyway. Those of single addresses, which need no masks, come first. */
static void add_tries(struct compiler *c, struct set *set)
{
	const bool is_large = set->prefixes.count > MAX_TRIE_PREFIXES;
	wide_interval_list part = { 0 };

	for (int takes_nets = !is_large; takes_nets < 2; takes_nets++) {
		for (u32 i = 0; i < set->prefixes.count; part.count = 0) {
			for (; i < set->prefixes.count && part.count < MAX_TRIE_PREFIXES; i++)
				if (!is_large || (set->prefixes.at[i].first !=
						  set->prefixes.at[i].last) == takes_nets)
					vec_push(&c->arena, &part, set->prefixes.at[i]);
			if (part.count)
				add_trie(c, &set->tries, part, part.count,
					 set->prefixes.count > ROOMY_PREFIXES);
		}
	}
}

static const trie_list *tries_of(struct compiler *c, const struct set_lookup *lookup)
{
	struct set *set = lookup->set;

	if (lookup->fields[1] && !set->shared.count)
		add_trie(c, &set->shared, set->both, set->prefixes.count, false);
	if (!lookup->fields[1] && !set->tries.count)
		add_tries(c, set);
	arrays_finish(c);
	return lookup->fields[1] ? &set->shared : &set->tries;
}

static void emit_word_turn(struct compiler *c, const struct set_lookup *lookup,
			   struct reading reading, u32 found)
{
	reading.word_count = 1;
	reading.cut[0] = reading.absent;
	reading.open[0] = found;
	emit_reading(c, &reading);
	variable_load(c, R_VALUE, word_variable(reading.words, 0));
	put_imm(&c->w, ALU_AND, R_VALUE, lookup->mask);
	ranks_emit(c, ranks_of(c, lookup->set, field_bits(reading.field, 0)));
	put_imm(&c->w, ALU_AND, R_VALUE, 1);
	put_if_imm(&c->w, R_VALUE, JMP_JEQ, lookup->set->words.at->first != 0, found);
}

static void set_words(struct compiler *c, s16 words, u32 first, u32 end, u32 number)
{
	for (u32 word = first; word < end; word++)
		variable_set(c, word_variable(words, word), number);
}

/* Goes to @search with the key for one root, or goes on. */
static void emit_key(struct compiler *c, const trie_list *tries, u32 root, struct reading reading,
		     const struct trie_key *key, u32 search)
{
	struct writer *w = &c->w;
	const u32 known = writer_label(w);
	u32 least_words = MAX_FIELD_WORDS;

	reading.absent = writer_label(w);
	vec_for_each(trie, tries) {
		reading.word_count = MAX(reading.word_count, trie->key_words[root]);
		least_words = MIN(least_words, trie->has_masks ? 0 : trie->key_words[root]);
	}
	for (u32 word = 0; word < reading.word_count; word++) {
		reading.cut[word] = word < least_words ? reading.absent : writer_label(w);
		reading.open[word] = writer_label(w);
	}
	set_words(c, key->words, 0, MAX_FIELD_WORDS, 0);
	emit_reading(c, &reading);
	for (u32 word = 0; word < reading.word_count; word++) {
		put_goto(w, known);
		if (word >= least_words) {
			writer_place(w, reading.cut[word]);
			set_words(c, key->wrong, word, reading.word_count, UINT32_MAX);
			put_goto(w, known);
		}
		writer_place(w, reading.open[word]);
		set_words(c, key->known, word, reading.word_count, 0);
	}
	writer_place(w, known);
	variable_set(c, key->cell, tries->at->roots[root]);
	put_goto(w, search);
	writer_place(w, reading.absent);
}

static void emit_key_turn(struct compiler *c, const struct set_lookup *lookup,
			  struct reading reading, u32 found)
{
	const trie_list *tries = tries_of(c, lookup);
	const u32 search = writer_label(&c->w), size = MAX_FIELD_WORDS * sizeof(u32);
	struct trie_key key = { .words = reading.words, .known = emit_stack(c, size) };

	key.wrong = emit_stack(c, size);
	key.cell = variable_new(c, sizeof(u32));
	set_words(c, key.known, 0, MAX_FIELD_WORDS, UINT32_MAX);
	set_words(c, key.wrong, 0, MAX_FIELD_WORDS, 0);
	for (u32 root = 0; root < MAX_ROOTS && lookup->fields[root]; root++) {
		reading.field = lookup->fields[root];
		emit_key(c, tries, root, reading, &key, search);
	}
	put_goto(&c->w, reading.absent);
	writer_place(&c->w, search);
	vec_for_each(trie, tries) {
		if (trie > tries->at)
			variable_set(c, key.cell, trie->roots[0]);
		trie_emit(c, trie, &key, found);
	}
}

static void emit_turn(struct compiler *c, const struct set_lookup *lookup, u32 turn,
		      bool is_hopeful, u32 found)
{
	const u32 stack = c->stack_bytes;
	const struct reading reading = {
		.field = lookup->fields[0],
		.turn = turn,
		.is_hopeful = is_hopeful,
		.words = emit_stack(c, MAX_FIELD_WORDS * sizeof(u32)),
		.absent = writer_label(&c->w),
	};

	(reading.field->word_count == 1 ? emit_word_turn : emit_key_turn)(c, lookup, reading,
									  found);
	writer_place(&c->w, reading.absent);
	c->stack_bytes = stack;
}

static void emit_set(struct compiler *c, const struct lookup *embedded, bool wanted, u32 yes,
		     u32 no)
{
	const struct set_lookup *lookup = (const struct set_lookup *)embedded;
	const struct field *field = lookup->fields[0];
	struct layer_loop loop = { 0 };

	if (field->in_layers)
		loop = emit_layers_begin(c);
	for (u32 turn = 0; turn < field_turns(field); turn++)
		emit_turn(c, lookup, turn, !wanted, wanted ? yes : no);
	if (field->in_layers)
		emit_layers_end(c, loop);
	put_goto(&c->w, wanted ? no : yes);
}

static const struct test *test_of(struct compiler *c, struct set *set, const struct field *first,
				  const struct field *second, u32 mask)
{
	const struct set_lookup lookup = { { emit_set }, set, { first, second }, mask };

	return test_lookup(c, arena_copy(&c->arena, &lookup, sizeof(lookup)));
}

const struct test *set_test(struct compiler *c, struct set *set, const struct field *narrow,
			    u32 mask, const struct field *wide)
{
	if (narrow && wide && set->both.count && mask == UINT32_MAX &&
	    fields_take_turns_alike(narrow, wide))
		return test_of(c, set, wide, narrow, mask);
	return test_or(
		c, narrow && set->words.count ? test_of(c, set, narrow, NULL, mask) : &test_false,
		wide && set->prefixes.count ? test_of(c, set, wide, NULL, mask) : &test_false);
}

u32 set_parts(const struct test *test, struct set_part parts[MAX_SET_PARTS])
{
	const struct set_lookup *lookup = (const struct set_lookup *)test->lookup;
	u32 count = 0;

	for (; test->lookup->emit == emit_set && count < MAX_SET_PARTS && lookup->fields[count];
	     count++) {
		const struct field *field = lookup->fields[count];
		const interval_list *words = &lookup->set->words;

		parts[count] = (struct set_part){ field, lookup->mask,
						  field->word_count == 1 ? words->at : NULL,
						  words->count };
	}
	return count;
}
