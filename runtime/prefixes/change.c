#include "runtime/prefixes/change.h"

#include "runtime/prefixes/lists.h"
#include "runtime/prefixes/match.h"
#include "runtime/prefixes/search.h"

struct change {
	struct trie *trie;
	struct ledger *ledger;
	const struct prefix *key;
	struct place *place;
	struct step *step; /* it moves up as nodes go */
	u32 folded;	   /* the line that a table has become, or 0 */
	struct dropped dropped;
};

static bool ends_in_table(const struct prefix *key, const struct step *step)
{
	return kind_of(*step->link) == TABLE && key->length <= 8 * (step->depth + 1);
}

/* For a prefix that ends in the table, or before it if that is one of the root's. */
static struct span span_at(const struct trie *trie, const struct prefix *key,
			   const struct step *step)
{
	if (key->length > 8 * step->depth)
		return span_in(table_slots(&trie->nodes, *step->link), key, step->depth);
	return step->depth ? span_in(trie->nodes.covers, key, 0) :
			     (struct span){ trie->nodes.covers, 1, 0 };
}

/* The word of the entry that is, or leads to, the prefix @key. NULL if there is none. */
static u32 *find_entry(const struct trie *trie, const struct prefix *key, const struct step *step)
{
	const struct entry wanted = entry_for(trie, key, NO_ELEMENT, step->depth);
	struct line *line = line_at(&trie->nodes, *step->link);

	for (entry_set set = line_matches(line, wanted.value); set != ONLY_COVER;
	     set = without_first(set)) {
		const u32 i = first_offset(set) / sizeof(u32);

		if (line->masks[i] == wanted.mask &&
		    (kind_of(line->references[i]) != ANSWER) == is_edge(wanted))
			return &line->references[i];
	}
	return NULL;
}

static u32 *slot_for(const struct trie *trie, const struct prefix *key, const struct step *step)
{
	return &table_slots(&trie->nodes, *step->link)[key->bytes[step->depth]];
}

static u32 id_in_entry(const struct trie *trie, const struct prefix *key, u32 reference)
{
	const struct prefix *prefix = prefix_at(trie, reference);
	const bool is_same = kind_of(reference) == ANSWER || (prefix->length == key->length &&
							      bits_agree(prefix, key, key->length));

	return is_same ? number_of(reference) : NO_ELEMENT;
}

u32 trie_locate(const struct trie *trie, const struct prefix *key, struct place *place)
{
	struct step *step = place->steps;

	place->root = reference_to(TABLE, root_slot(key, trie->root_bytes) / TABLE_SLOTS);
	*step = (struct step){ &place->root, trie->root_bytes - 1 };
	for (;; step++) {
		const bool is_table = kind_of(*step->link) == TABLE;
		u32 *link;

		place->last = step;
		if (ends_in_table(key, step))
			return number_of(span_find(trie, span_at(trie, key, step)));
		link = is_table ? slot_for(trie, key, step) : find_entry(trie, key, step);
		if (!link || !is_node(*link))
			return link && !is_table ? id_in_entry(trie, key, *link) : NO_ELEMENT;
		step[1] =
			(struct step){ link, is_table ? step->depth + 1 : stride_end(step->depth) };
	}
}

/* The first step of the current one's stride, leaving out the root. */
static struct step *stride_start(const struct change *change)
{
	struct step *step = change->step;

	if (step == change->place->steps)
		return step + 1;
	return step->depth % 2 && step - 1 != change->place->steps ? step - 1 : step;
}

/* The current stride gains or loses an entry. */
static void count_entry(struct change *change, s32 difference)
{
	u32 *counts = change->trie->counts;

	for (const struct step *step = stride_start(change); step <= change->step; step++) {
		const u32 number = number_of(*step->link);

		if (kind_of(*step->link) == TABLE)
			PUT(change->ledger, counts[number], counts[number] + difference);
	}
}

/* A node with these @entries, or with none only the cover, takes the current line's place. */
static void replace_line(struct change *change, const struct entries *entries)
{
	const struct step *step = change->step;
	const u32 cover = *node_cover(change->trie, *step->link);
	const u32 next =
		entries->count ? node_make(change->trie, entries, step->depth, cover) : cover;

	drop(&change->dropped, *step->link);
	PUT(change->ledger, *step->link, next);
}

/* The lines for two prefixes that agree up to @depth, from there to the stride where they part. */
static u32 make_fork(struct change *change, u32 id, u32 tail, u32 depth)
{
	struct trie *trie = change->trie;
	struct entries entries;
	u32 at = depth, node;

	for (;; at += 2) {
		entries = (struct entries){ 1, { entry_for(trie, change->key, id, at) } };
		entries_add(&entries, entry_for(trie, prefix_at(trie, tail), number_of(tail), at));
		if (!is_edge(entries.at[1]) || entries.at[0].value != entries.at[1].value)
			break;
	}
	for (node = node_make(trie, &entries, at, 0); at > depth;) {
		at -= 2;
		entries = (struct entries){ 1, { entry_for(trie, change->key, id, at) } };
		entries.at[0].reference = node;
		node = node_make(trie, &entries, at, 0);
	}
	return node;
}

static void add_to_line(struct change *change, u32 id)
{
	struct trie *trie = change->trie;
	const struct step *step = change->step;
	u32 *tail = find_entry(trie, change->key, step);
	struct entries entries;

	if (tail) {
		const u32 fork = make_fork(change, id, *tail, stride_end(step->depth));

		PUT(change->ledger, *tail, fork);
		return;
	}
	count_entry(change, 1);
	entries_of_line(line_at(&trie->nodes, *step->link), &entries);
	entries_add(&entries, entry_for(trie, change->key, id, step->depth));
	replace_line(change, &entries);
}

static void add_below_table(struct change *change, u32 id)
{
	u32 *slot = slot_for(change->trie, change->key, change->step);
	const u32 line = line_make_lone(change->trie, id, change->step->depth + 1, *slot);

	count_entry(change, 1);
	PUT(change->ledger, *slot, line);
}

/* Turns the first table of the current stride that a line could stand for into that line. */
static void fold(struct change *change)
{
	struct trie *trie = change->trie;

	for (const struct step *step = stride_start(change); step <= change->step; step++) {
		const u32 node = *step->link;
		struct entries entries;

		if (kind_of(node) != TABLE || trie->counts[number_of(node)] > LINE_ENTRIES)
			continue;
		entries.count = 0;
		entries_gather(trie, node, step->depth, change->key->bytes[step->depth - 1],
			       &entries, &change->dropped);
		change->folded = node_make(trie, &entries, step->depth, *node_cover(trie, node));
		PUT(change->ledger, *step->link, change->folded);
		return;
	}
}

/* Lines below a line give way to a tail, once they have only one prefix. */
static void shorten(struct change *change)
{
	u32 id;

	for (struct step *step = change->step;
	     kind_of(*step[-1].link) == LINE &&
	     line_is_lone(line_at(&change->trie->nodes, *step->link), &id);
	     step--) {
		drop(&change->dropped, *step->link);
		PUT(change->ledger, *step->link, reference_to(TAIL, id));
	}
}

static void remove_from_line(struct change *change, u32 id)
{
	struct entries entries;
	u32 i = 0;

	entries_of_line(line_at(&change->trie->nodes, *change->step->link), &entries);
	while (is_node(entries.at[i].reference) || number_of(entries.at[i].reference) != id)
		i++;
	for (entries.count--; i < entries.count; i++)
		entries.at[i] = entries.at[i + 1];
	replace_line(change, &entries);
	/* Only a table's line can empty. Either it or its last entry counted in that table's
	 * stride. */
	if (entries.count)
		shorten(change);
	else
		change->step--;
	count_entry(change, -1);
	fold(change);
}

static void edit(struct change *change, u32 going, u32 coming)
{
	struct trie *trie = change->trie;
	const struct step *step = change->step;

	if (ends_in_table(change->key, step)) {
		span_change(trie, span_at(trie, change->key, step), reference_to(ANSWER, going),
			    reference_to(ANSWER, coming), change->ledger);
		count_entry(change, !going - !coming);
		fold(change);
	} else if (kind_of(*step->link) == TABLE) {
		add_below_table(change, coming);
	} else if (!going) {
		add_to_line(change, coming);
	} else if (!coming) {
		remove_from_line(change, going);
	} else {
		u32 *word = find_entry(trie, change->key, step);

		PUT(change->ledger, *word, reference_to(kind_of(*word), coming));
	}
}

static u32 *turn_of(const struct change *change)
{
	const struct trie *trie = change->trie;

	if (change->key->length < 8 * trie->root_bytes)
		return turn_for_all(trie);
	return &trie->turns[root_slot(change->key, trie->root_bytes)];
}

static void advance(const struct change *change, u32 *counter)
{
	PUT(change->ledger, *counter, *counter + 1);
	atomic_thread_fence(memory_order_release);
}

/* A removal takes effect as its turn begins, and the others as it ends. */
static void hide(const struct change *change, u32 going, u32 coming)
{
	struct trie *trie = change->trie;
	const u32 length = change->key->length;
	const u32 instead = going && coming ? going :
			    length ? number_of(trie_search_within(trie, change->key, length - 1)) :
				     NO_ELEMENT;

	PUT(change->ledger, trie->state->hidden, coming ?: going);
	PUT(change->ledger, trie->state->instead, instead);
}

static void edit_shared(struct change *change, u32 going, u32 coming)
{
	hide(change, going, coming);
	advance(change, &change->trie->state->changes);
	advance(change, turn_of(change));
	edit(change, going, coming);
	advance(change, turn_of(change));
	advance(change, &change->trie->state->changes);
}

/* Readers that came by the table needed the covers of its children. Below a line they have none. */
static void uncover_children(const struct change *change)
{
	const struct line *line = line_at(&change->trie->nodes, change->folded);

	for (u32 i = 0; i < LINE_ENTRIES; i++)
		if (is_node(line->references[i]))
			PUT(change->ledger, *node_cover(change->trie, line->references[i]), 0);
}

void trie_change(struct trie *trie, struct place *place, u32 going, u32 coming)
{
	struct change change; /* too large to clear */

	change.trie = trie;
	change.ledger = trie->base.map.ledger;
	change.key = prefix_at(trie, reference_to(ANSWER, coming ?: going));
	change.place = place;
	change.step = place->last;
	change.folded = change.dropped.count = 0;
	if (trie->turns)
		edit_shared(&change, going, coming);
	else
		edit(&change, going, coming);
	if (change.folded)
		uncover_children(&change);
	for (u32 i = 0; i < change.dropped.count; i++)
		node_give(trie, change.dropped.nodes[i]);
}
