/* The constant tables that searches read, which become the object's .rodata. */
#include <string.h>

#include "bytecode/classic/search.h"

enum { PORTS = 1 << 16, MAX_TABLE_BYTES = 64 << 20, TABLE_ALIGNMENT = 16 /* words */ };

/* The lowest start and the highest end of the ranges that hold a port; reversed if none does. */
struct port_span {
	u16 first, last;
};

/* Returns the zeroed rows, which stay in place until the next table is added. */
static void *add_table(struct translator *t, struct table *table, u32 rows, u32 row_bytes)
{
	const u32 start = t->tables.count, size = 1U << (log2_up(rows) + log2_up(row_bytes));

	*table = (struct table){ start * sizeof(u32), BIT(log2_up(rows)) - 1, log2_up(row_bytes) };
	if (table->offset + size > MAX_TABLE_BYTES)
		load_limit(t->loader, "the lists need more than %d MiB", MAX_TABLE_BYTES >> 20);
	for (u32 i = 0; i < ALIGN_UP(size / sizeof(u32), TABLE_ALIGNMENT); i++)
		vec_push(t->loader->arena, &t->tables, 0);
	return t->tables.at + start;
}

/* @row_words is a power of two. */
static void copy_table(struct translator *t, struct table *table, const u32 *words, u32 rows,
		       u32 row_words)
{
	const u32 row_bytes = row_words * sizeof(u32);

	memcpy(add_table(t, table, rows, row_bytes), words, (size_t)rows * row_bytes);
}

void point_at_row(struct translator *t, const struct table *table)
{
	emit_imm(t, ALU_AND, A, table->index_mask);
	emit_imm(t, ALU_LSH, A, table->row_shift);
	vec_push(t->loader->arena, &t->table_uses,
		 { .offset = t->insns.count * sizeof(struct insn) });
	emit(t, CODE_WIDE, TEMP, 0, 0, table->offset);
	emit(t, 0, 0, 0, 0, 0);
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_ADD, TEMP, A, 0, 0);
}

/* Considers only the first @count ranges. */
static void span_ports(const struct classic_set *set, u32 count, struct port_span *spans)
{
	u32 highest = 0, lowest = PORTS - 1;

	for (u32 port = 0; port < PORTS; port++)
		spans[port] = (struct port_span){ PORTS - 1, 0 };
	for (const struct set_member *m = set->members; m < set->members + count; m++) {
		spans[m->last_port].first = MIN(spans[m->last_port].first, m->first_port);
		spans[m->first_port].last = MAX(spans[m->first_port].last, m->last_port);
	}
	for (u32 up = 0, down = PORTS - 1; up < PORTS; up++, down--) {
		spans[up].last = highest = MAX(highest, spans[up].last);
		spans[down].first = lowest = MIN(lowest, spans[down].first);
	}
	for (u32 port = 0; port < PORTS; port++)
		if (port < spans[port].first || port > spans[port].last)
			spans[port] = (struct port_span){ 1, 0 };
}

static void add_port_entries(struct search *s)
{
	struct port_span *spans = arena_new(s->t->loader->arena, struct port_span, PORTS);
	u8 *entries = add_table(s->t, &s->ports, PORTS, 1);

	span_ports(s->set, s->set->count, spans);
	for (u32 port = 0; port < PORTS; port++)
		entries[port] =
			spans[port].first <= spans[port].last ? PORT_IN_LATER : PORT_IN_NONE;
	span_ports(s->set, s->set->leading, spans);
	for (u32 port = 0; port < PORTS; port++)
		if (spans[port].first <= spans[port].last)
			entries[port] = PORT_IN_LEADING;
}

static void add_trie(struct search *s, u32 uses)
{
	const struct trie *trie = &s->trie;
	u32 *row;

	s->trie = trie_build(s->t->loader, s->set, uses);
	copy_table(s->t, &s->cells, trie->cells.at, trie->cells.count, 1);
	row = add_table(s->t, &s->leaves, trie->leaves.count, 2 * sizeof(u32) * trie->leaf_words);
	vec_for_each(leaf, &trie->leaves) {
		for (size_t word = 0; word < trie->leaf_words; word++) {
			row[2 * word] = leaf->words[word];
			row[2 * word + 1] = prefix_mask(leaf->length, word);
		}
		row += BIT(s->leaves.row_shift) / sizeof(u32);
	}
}

static void add_hash(struct search *s)
{
	struct arena *arena = s->t->loader->arena;
	const u32 count = s->trie.distinct, words = field_words(s->set->field);
	u32 *keys = arena_alloc(arena, s->trie.leaves.count, words * sizeof(u32)), *key = keys;

	vec_for_each(leaf, &s->trie.leaves)
		key = mempcpy(key, leaf->words, words * sizeof(u32));
	s->is_hashed = perfect_hash_build(arena, &s->hash, keys, count, words);
	if (!s->is_hashed)
		return;
	copy_table(s->t, &s->displacements, s->hash.displacements, BIT(s->hash.bucket_bits), 1);
	copy_table(s->t, &s->slots, s->hash.slots, BIT(s->hash.slot_bits), words);
}

void search_add_tables(struct search *s, u32 uses)
{
	if (s->set->field != FIELD_PORT)
		add_trie(s, uses);
	else if (s->set->sides == SIDES_BOTH)
		span_ports(s->set, s->set->count,
			   add_table(s->t, &s->ports, PORTS, sizeof(struct port_span)));
	else
		add_port_entries(s);
	if (uses & FOR_WHOLE && s->trie.is_exact)
		add_hash(s);
}

void classic_add_tables(struct translator *t)
{
	struct loader *loader = t->loader;
	struct section *section = &vec_last(&loader->sections);

	if (!t->tables.count)
		return;
	vec_for_each(use, &t->table_uses)
		vec_push(loader->arena, &section->relocations,
			 { .offset = use->offset, .symbol = loader->symbols.count });
	vec_push(loader->arena, &loader->symbols,
		 { .name = "", .section = loader->sections.count, .is_temporary = true });
	section = section_add(loader, ".rodata", false);
	section->bytes = (u8 *)t->tables.at;
	section->size = t->tables.count * sizeof(u32);
}
