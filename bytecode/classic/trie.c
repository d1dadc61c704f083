#include "bytecode/classic/trie.h"

enum {
	MAX_CELLS = 1 << (32 - CELL_RUN),
	/* A node may have 2^slack cells for each entry, if that spares a step. */
	MOST_SLACK = 12,
	SLACK_STEP = 3,
};

struct trie_entry {
	struct set_member prefix; /* with zeros after its length */
	u32 leaf;
};

/* Those under one root: sorted, and none covers another. */
typedef VEC(struct trie_entry) entry_list;

struct trie_maker {
	struct arena *arena;
	struct trie trie;
	entry_list entries[ROOTS];
	u32 slack;
	bool is_full;
};

static struct trie_entry cut_entry(struct set_member prefix, u32 most_bits, u32 leaf)
{
	prefix.length = MIN(prefix.length, most_bits);
	for (u32 word = 0; word < KEY_WORDS; word++)
		prefix.words[word] &= prefix_mask(prefix.length, word);
	return (struct trie_entry){ prefix, leaf };
}

static int by_leaf(const void *left, const void *right)
{
	return ORDER(((const struct trie_entry *)left)->leaf,
		     ((const struct trie_entry *)right)->leaf);
}

static int by_prefix(const void *left, const void *right)
{
	const struct set_member *a = left, *b = right;

	for (u32 word = 0; word < KEY_WORDS; word++)
		if (a->words[word] != b->words[word])
			return ORDER(a->words[word], b->words[word]);
	return ORDER(a->length, b->length) ?: by_leaf(left, right);
}

static void sort_and_drop_covered(entry_list *list)
{
	u32 kept = 0;

	vec_sort(list, by_prefix);
	vec_for_each(entry, list)
		if (!kept || !prefix_covers(&list->at[kept - 1].prefix, &entry->prefix))
			list->at[kept++] = *entry;
	list->count = kept;
}

static entry_list outermost(struct arena *arena, const struct set_member *members, u32 count,
			    u32 most_bits)
{
	entry_list list = { arena_new(arena, struct trie_entry, count), count, count };

	for (u32 i = 0; i < count; i++)
		list.at[i] = cut_entry(members[i], most_bits, i);
	sort_and_drop_covered(&list);
	return list;
}

/* Makes leaves of the outermost of the first @count members, and puts them under @root. */
static void add_leaves(struct trie_maker *b, const struct classic_set *set, u32 count, u32 root)
{
	const u32 bits = field_bytes(set->field) * 8;
	entry_list *list = &b->entries[root];

	*list = outermost(b->arena, set->members, count, bits);
	vec_sort(list, by_leaf);
	vec_for_each(entry, list) {
		entry->leaf = b->trie.leaves.count;
		vec_push(b->arena, &b->trie.leaves, entry->prefix);
		b->trie.is_exact &= entry->prefix.length == bits;
		b->trie.leaf_words = MAX(b->trie.leaf_words, (entry->prefix.length + 31) / 32);
	}
	vec_sort(list, by_prefix);
}

static u32 shared_bits(const struct trie_entry *a, const struct trie_entry *b)
{
	u32 word = 0;

	while (a->prefix.words[word] == b->prefix.words[word])
		word++;
	return word * 32 + (u32)__builtin_clz(a->prefix.words[word] ^ b->prefix.words[word]);
}

/* How many bits a node looks at, from bit @start, where its entries first differ. */
static u32 choose_width(const struct trie_maker *b, const struct trie_entry *entries, u32 count,
			u32 start)
{
	const u32 least = log2_up(count);
	u32 width = 1;

	for (u32 i = 1; i < count; i++)
		width = MAX(width, shared_bits(&entries[i - 1], &entries[i]) + 1 - start);
	if (width > MIN(least + b->slack, CELL_MAX_WIDTH))
		width = MIN(least + b->slack / 2, CELL_MAX_WIDTH);
	return MIN(width, 32 - start % 32);
}

static u32 choice_of(u32 cell, u32 word)
{
	return word >> cell % 32 & (BIT(cell >> CELL_WIDTH & CELL_MAX_WIDTH) - 1);
}

/* Returns the cell that leads to @entries. Each level uses up a bit, which bounds the depth. */
static u32 add_node(struct trie_maker *b, const struct trie_entry *entries, u32 count, u32 steps)
{
	const u32 run = b->trie.cells.count;
	u32 start, width, word, cell;

	b->trie.steps = MAX(b->trie.steps, steps);
	if (count == 1 || b->is_full)
		return entries->leaf << CELL_RUN;
	start = shared_bits(entries, &entries[count - 1]);
	width = choose_width(b, entries, count, start);
	word = start / 32;
	b->trie.cell_words = MAX(b->trie.cell_words, word + 1);
	cell = run << CELL_RUN | width << CELL_WIDTH | word << CELL_WORD |
	       (32 - start % 32 - width);
	b->is_full = run + BIT(width) > MAX_CELLS;
	if (b->is_full)
		return 0;
	/* What no entry claims leads to the first, which then fails the comparison. */
	do
		vec_push(b->arena, &b->trie.cells, entries->leaf << CELL_RUN);
	while (b->trie.cells.count < run + BIT(width));
	for (u32 first = 0, end = 0; first < count; first = end) {
		const struct set_member *prefix = &entries[first].prefix;
		const u32 choice = choice_of(cell, prefix->words[word]);
		const u32 free_bits = choice_of(cell, ~prefix_mask(prefix->length, word));
		u32 child;

		while (end < count && choice_of(cell, entries[end].prefix.words[word]) == choice)
			end++;
		child = add_node(b, entries + first, end - first, steps + 1);
		for (u32 i = choice; i <= (choice | free_bits); i++)
			b->trie.cells.at[run + i] = child;
	}
	return cell;
}

static bool add_nodes(struct trie_maker *b)
{
	struct trie *trie = &b->trie;

	b->is_full = false;
	trie->cells.count = trie->steps = 0;
	for (u32 leaf = 0; leaf < trie->leaves.count; leaf++)
		vec_push(b->arena, &trie->cells, leaf << CELL_RUN);
	for (u32 root = 0; root < ROOTS; root++)
		if (b->entries[root].count)
			trie->roots[root] =
				add_node(b, b->entries[root].at, b->entries[root].count, 0);
	return !b->is_full;
}

static void add_cut_roots(struct trie_maker *b, const struct classic_set *set)
{
	const struct trie *trie = &b->trie;

	if (set->field == FIELD_IPV6)
		for (u32 root = 0; root < KEY_WORDS - 1; root++)
			b->entries[root] = outermost(b->arena, trie->leaves.at, trie->leaves.count,
						     (root + 1) * 32);
	else if (set->leading < set->count)
		add_leaves(b, set, set->leading, ROOT_LEADING);
}

struct trie trie_build(struct loader *loader, const struct classic_set *set, u32 uses)
{
	const u32 whole_root = field_words(set->field) - 1;
	struct trie_maker b = { .arena = loader->arena, .trie.is_exact = true };
	struct trie *trie = &b.trie;

	add_leaves(&b, set, set->count, whole_root);
	trie->distinct = trie->leaves.count;
	/* One that few packets walk should be small rather than shallow. Hosts have a hash too. */
	b.slack = uses & FOR_WHOLE && !trie->is_exact ? MOST_SLACK : SLACK_STEP;
	if (uses & FOR_CUT)
		add_cut_roots(&b, set);
	for (; !add_nodes(&b); b.slack -= SLACK_STEP)
		if (!b.slack)
			load_limit(loader, "a list of %u addresses needs too large a table",
				   set->count);
	if (!b.entries[ROOT_LEADING].count)
		trie->roots[ROOT_LEADING] = trie->roots[whole_root];
	return b.trie;
}
