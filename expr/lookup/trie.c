#include "expr/lookup/trie.h"

/*
 * A cell has the shift to a node's bits; from these on, their word, their number, and the node's
 * first cell. With no bits it is a leaf, and has its index there.
 */
enum { CELL_WORD = 5, CELL_WIDTH = 7, CELL_START = 11, MAX_WIDTH = 15 };
enum { MAX_CELLS = 1 << (32 - CELL_START), KEY_BITS = 128 };

/* A node may have 2^slack cells for each prefix, if that spares a step and the trie stays small. */
enum { MOST_SLACK = 12, SLACK_STEP = 3, FREE_CELLS = 1 << 16, CELLS_PER_PREFIX = 16 };

struct trie_maker {
	struct trie *trie;
	const struct wide_interval *prefixes;
	u32 count, second_root;
	u32 *cells; /* NULL while they are only counted */
	u64 cell_count, budget;
	u32 slack;
};

static u32 leading_zeros(u128 number)
{
	if (number >> 64)
		return (u32)__builtin_clzll((u64)(number >> 64));
	return number ? 64 + (u32)__builtin_clzll((u64)number) : KEY_BITS;
}

static u32 shared_bits(const struct wide_interval *a, const struct wide_interval *b)
{
	return leading_zeros(a->first ^ b->first);
}

static u32 length_of(const struct wide_interval *prefix)
{
	return leading_zeros(prefix->first ^ prefix->last);
}

/* How many bits a node looks at, from bit @start, where its prefixes first differ. */
static u32 choose_width(const struct trie_maker *m, const struct wide_interval *prefixes, u32 count,
			u32 start)
{
	const u32 least = log2_up(count + 1) - 1;
	u32 width = 1;

	for (u32 i = 1; i < count; i++)
		width = MAX(width, shared_bits(&prefixes[i - 1], &prefixes[i]) + 1 - start);
	if (width > MIN(least + m->slack, MAX_WIDTH))
		width = MIN(least + m->slack / 2, MAX_WIDTH);
	return MIN(width, 32 - start % 32);
}

static u32 choice_of(u32 cell, u128 key)
{
	return wide_word(key, (cell >> CELL_WORD) % MAX_FIELD_WORDS) >> cell % 32 &
	       (BIT(cell >> CELL_WIDTH & MAX_WIDTH) - 1);
}

static void set_cells(struct trie_maker *m, u64 first, u64 last, u32 cell)
{
	for (u64 i = first; m->cells && i <= last; i++)
		m->cells[i] = cell;
}

/* Returns the cell that leads to @prefixes. Each level uses up a bit, which bounds the depth. */
static u32 add_node(struct trie_maker *m, const struct wide_interval *prefixes, u32 count,
		    u32 steps)
{
	const u32 leaf = (u32)(prefixes - m->prefixes) << CELL_START;
	const u64 node = m->cell_count;
	struct trie *trie = m->trie;
	u32 start, width, cell;

	trie->steps = MAX(trie->steps, steps);
	if (count == 1 || node > m->budget)
		return leaf;
	start = shared_bits(prefixes, &prefixes[count - 1]);
	width = choose_width(m, prefixes, count, start);
	trie->first_word = MIN(trie->first_word, start / 32);
	trie->last_word = MAX(trie->last_word, start / 32);
	cell = (u32)node << CELL_START | width << CELL_WIDTH | start / 32 << CELL_WORD |
	       (32 - start % 32 - width);
	m->cell_count += BIT(width);
	/* What no prefix claims leads to the first, which then fails the comparison. */
	set_cells(m, node, m->cell_count - 1, leaf);
	for (u32 first = 0, end = 0; first < count; first = end) {
		const u32 choice = choice_of(cell, prefixes[first].first);

		while (end < count && choice_of(cell, prefixes[end].first) == choice)
			end++;
		set_cells(m, node + choice, node + choice_of(cell, prefixes[first].last),
			  add_node(m, prefixes + first, end - first, steps + 1));
	}
	return cell;
}

static bool add_nodes(struct trie_maker *m)
{
	struct trie *trie = m->trie;

	m->cell_count = trie->steps = trie->last_word = 0;
	trie->first_word = MAX_FIELD_WORDS;
	trie->roots[0] = add_node(m, m->prefixes, m->second_root, 0);
	if (m->second_root < m->count)
		trie->roots[1] =
			add_node(m, m->prefixes + m->second_root, m->count - m->second_root, 0);
	return m->cell_count <= m->budget;
}

static void add_cells(struct compiler *c, struct trie_maker *m)
{
	while (!add_nodes(m)) {
		if (!m->slack)
			compiler_limit(c, "the addresses of a list need too large a table");
		m->slack -= SLACK_STEP;
	}
	m->cells = array_add(c, &m->trie->cells, MAX(m->cell_count, 1), sizeof(u32));
	add_nodes(m);
}

static void add_leaves(struct compiler *c, const struct trie_maker *m)
{
	struct trie *trie = m->trie;
	u32 *row, row_words;

	for (u32 i = 0; i < m->count; i++) {
		u32 *words = &trie->key_words[i >= m->second_root];

		*words = MAX(*words, MAX((length_of(&m->prefixes[i]) + 31) / 32, 1));
	}
	for (u32 i = 0; i < m->count; i++)
		trie->has_masks |=
			length_of(&m->prefixes[i]) != 32 * trie->key_words[i >= m->second_root];
	trie->leaf_words = MAX(trie->key_words[0], trie->key_words[1]);
	row_words = BIT(log2_up(trie->leaf_words) + trie->has_masks);
	row = array_add(c, &trie->leaves, m->count, row_words * sizeof(u32));
	for (const struct wide_interval *prefix = m->prefixes; prefix < m->prefixes + m->count;
	     prefix++, row += row_words) {
		for (u32 word = 0; word < trie->leaf_words; word++) {
			row[word] = wide_word(prefix->first, word);
			if (trie->has_masks)
				row[trie->leaf_words + word] =
					~wide_word(prefix->first ^ prefix->last, word);
		}
	}
}

/* With more, a large trie would only be counted and found too large. */
static u32 most_slack(u32 count)
{
	return count > MAX_CELLS / CELLS_PER_PREFIX ? SLACK_STEP : MOST_SLACK;
}

void trie_build(struct compiler *c, struct trie *trie, wide_interval_list prefixes, u32 second_root,
		bool is_thrifty)
{
	struct trie_maker m = {
		.trie = trie,
		.prefixes = prefixes.at,
		.count = prefixes.count,
		.second_root = second_root,
		.budget = MIN((has_room_to_spare(c) ? FREE_CELLS : 0) +
				      prefixes.count * CELLS_PER_PREFIX,
			      MAX_CELLS),
		.slack = is_thrifty ? 0 : most_slack(prefixes.count),
	};

	*trie = (struct trie){ 0 };
	add_cells(c, &m);
	add_leaves(c, &m);
}

/* R_INDEX = the word of the key that the cell in R_VALUE looks at. */
static void emit_choose_word(struct compiler *c, const struct trie *trie,
			     const struct trie_key *key)
{
	struct writer *w = &c->w;

	put_reg(w, ALU_MOV, R_TEMP, R_VALUE);
	put_imm(w, ALU_AND, R_TEMP, (MAX_FIELD_WORDS - 1) << CELL_WORD);
	variable_load(c, R_INDEX, word_variable(key->words, trie->first_word));
	for (u32 word = trie->first_word + 1; word <= trie->last_word; word++) {
		const u32 other = writer_label(w);

		put_if_imm(w, R_TEMP, JMP_JNE, word << CELL_WORD, other);
		variable_load(c, R_INDEX, word_variable(key->words, word));
		writer_place(w, other);
	}
}

/* A leaf stays as it is. It loads a cell all the same, since a branch would be mispredicted. */
static void emit_step(struct compiler *c, const struct trie *trie, const struct trie_key *key)
{
	const struct variable cell = key->cell;
	struct writer *w = &c->w;
	const u32 stays = writer_label(w);

	variable_load(c, R_VALUE, cell);
	emit_choose_word(c, trie, key);
	put_reg(w, ALU_RSH, R_INDEX, R_VALUE);
	put_imm(w, ALU_RSH, R_VALUE, CELL_WIDTH);
	put_imm(w, ALU_AND, R_VALUE, MAX_WIDTH);
	put_imm(w, ALU_MOV, R_TEMP, 1);
	put_reg(w, ALU_LSH, R_TEMP, R_VALUE);
	put_imm(w, ALU_SUB, R_TEMP, 1);
	put_reg(w, ALU_AND, R_INDEX, R_TEMP);
	variable_load(c, R_VALUE, cell);
	put_imm(w, ALU_RSH, R_VALUE, CELL_START);
	put_reg(w, ALU_ADD, R_VALUE, R_INDEX);
	array_load(c, &trie->cells);
	variable_load(c, R_INDEX, cell);
	put_imm(w, ALU_AND, R_INDEX, MAX_WIDTH << CELL_WIDTH);
	put_if_imm(w, R_INDEX, JMP_JEQ, 0, stays);
	variable_store(c, cell, R_VALUE);
	writer_place(w, stays);
}

void trie_emit(struct compiler *c, const struct trie *trie, const struct trie_key *key, u32 found)
{
	struct writer *w = &c->w;
	const u32 stack = c->stack_bytes;
	const struct variable differences = variable_new(c, sizeof(u32));

	for (u32 step = 0; step < trie->steps; step++)
		emit_step(c, trie, key);
	variable_load(c, R_VALUE, key->cell);
	put_imm(w, ALU_RSH, R_VALUE, CELL_START);
	array_point(c, &trie->leaves);
	variable_set(c, differences, 0);
	for (u32 word = 0; word < trie->leaf_words; word++) {
		put_load(w, sizeof(u32), R_VALUE, R_TEMP, (s16)(word * sizeof(u32)));
		apply_variable(c, ALU_XOR, word_variable(key->words, word));
		apply_variable(c, ALU_AND, word_variable(key->known, word));
		apply_variable(c, ALU_OR, word_variable(key->wrong, word));
		if (trie->has_masks) {
			put_load(w, sizeof(u32), R_INDEX, R_TEMP,
				 (s16)((trie->leaf_words + word) * sizeof(u32)));
			put_reg(w, ALU_AND, R_VALUE, R_INDEX);
		}
		apply_variable(c, ALU_OR, differences);
		variable_store(c, differences, R_VALUE);
	}
	put_if_imm(w, R_VALUE, JMP_JEQ, 0, found);
	c->stack_bytes = stack;
}
