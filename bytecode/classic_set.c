/*
 * A search of a set as eBPF: loads from constant tables, with no loop or call, so that it is
 * verified like any other code and runs in lanes.
 *
 * libpcap tries one member after another, on the source and then the destination, and stops at
 * the first that matches or reads past the packet. So each side yields an *outcome*, which is
 * the number of the member that would stop it, the side, and whether it overruns. The least wins.
 * Its optimiser moves the sources of the *leading* members ahead, and those all count as the first.
 */
#include <string.h>

#include "bytecode/translator.h"
#include "bytecode/trie.h"

enum {
	OVERRUNS = 1,
	SIDE_SHIFT = 1,
	MEMBER_SHIFT = 2,
	NO_MATCH = 2 * MAX_SET_MEMBERS << MEMBER_SHIFT
};

enum { CELL = SPARE, OTHER, OUTCOME }; /* registers */

/* Each side has these stack slots. */
enum {
	SLOT_PLACE, /* the field's offset and LOCATED, or 0 if the packet has no such field */
	SLOT_OUTCOME,
	SLOT_FOUND, /* a cell, and at last the number of a leaf; or a port's entry */
	SLOT_HASH,
	SLOT_WORD,
	SLOT_KNOWN = SLOT_WORD + KEY_WORDS, /* for each word: all ones if the packet has it */
	SIDE_SLOTS = SLOT_KNOWN + KEY_WORDS,
};

enum { LOCATED = 4 * KELP_MAX_PACKET };

enum { PORTS = 1 << 16, MAX_TABLE_BYTES = 64 << 20, TABLE_ALIGNMENT = 16 /* words */ };

/* A byte for each port. For SIDES_BOTH, a word with the ends of all the ranges that hold it. */
enum { PORT_IN_LEADING, PORT_IN_LATER, PORT_IN_NONE = 2 /* a bit of its own */ };

struct table {
	u32 offset;	/* in bytes */
	u32 index_mask; /* the rows are a power of two, so that a mask proves a load safe */
	u32 row_shift;
};

/* Jumps to a place that is yet to be emitted. */
typedef VEC(u32) jump_list;

struct search {
	struct translator *t;
	const struct classic_set *set;
	struct trie trie;
	struct table ports, cells, ranks;
	struct table leaves; /* each is its words, and then their masks */
	u32 side;	     /* whose slots are meant */
};

static s16 side_offset(u32 side, u32 slot)
{
	return slot_offset(BPF_MEMWORDS + side * SIDE_SLOTS + slot);
}

static void load_side_slot(struct translator *t, u8 dst, u32 side, u32 slot)
{
	emit(t, CLASS_LDX | MODE_MEM | SIZE_W, dst, REG_FP, side_offset(side, slot), 0);
}

static void load_slot(struct search *s, u8 dst, u32 slot)
{
	load_side_slot(s->t, dst, s->side, slot);
}

static void store_slot(struct search *s, u32 slot, u8 src)
{
	emit(s->t, CLASS_STX | MODE_MEM | SIZE_W, REG_FP, src, side_offset(s->side, slot), 0);
}

static void set_slot(struct search *s, u32 slot, u32 value)
{
	emit(s->t, CLASS_ST | MODE_MEM | SIZE_W, REG_FP, 0, side_offset(s->side, slot), value);
}

/* @dst = @src op @imm */
static void emit_from(struct translator *t, enum alu_op op, u8 dst, u8 src, u32 imm)
{
	emit_reg(t, ALU_MOV, dst, src);
	emit_imm(t, op, dst, imm);
}

static void jump_ahead(struct translator *t, jump_list *jumps, u8 code, u8 dst, u8 src, u32 imm)
{
	vec_push(t->loader->arena, jumps, t->insns.count);
	emit(t, code, dst, src, 0, imm);
}

static void land(struct translator *t, jump_list *jumps)
{
	vec_for_each(pc, jumps)
		t->insns.at[*pc].off = (s16)(t->insns.count - *pc - 1);
	jumps->count = 0;
}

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

/* Points TEMP at the row whose number is in A, which is lost. */
static void point_at_row(struct translator *t, const struct table *table)
{
	emit_imm(t, ALU_AND, A, table->index_mask);
	emit_imm(t, ALU_LSH, A, table->row_shift);
	vec_push(t->loader->arena, &t->table_uses,
		 { .offset = t->insns.count * sizeof(struct insn) });
	emit(t, CODE_WIDE, TEMP, 0, 0, table->offset);
	emit(t, 0, 0, 0, 0, 0);
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_ADD, TEMP, A, 0, 0);
}

static void load_from_row(struct translator *t, u8 dst, u32 word)
{
	emit(t, CLASS_LDX | MODE_MEM | SIZE_W, dst, TEMP, (s16)(word * sizeof(u32)), 0);
}

/* Gives each port the lowest start and the highest end of the first @count ranges that hold it. */
static void span_ports(const struct classic_set *set, u32 count, u16 (*spans)[2])
{
	u32 highest = 0, lowest = PORTS - 1;

	for (u32 port = 0; port < PORTS; port++)
		memcpy(spans[port], (u16[]){ PORTS - 1, 0 }, sizeof(*spans));
	for (const struct set_member *m = set->members; m < set->members + count; m++) {
		spans[m->last_port][0] = MIN(spans[m->last_port][0], m->first_port);
		spans[m->first_port][1] = MAX(spans[m->first_port][1], m->last_port);
	}
	for (u32 up = 0, down = PORTS - 1; up < PORTS; up++, down--) {
		spans[up][1] = highest = MAX(highest, spans[up][1]);
		spans[down][0] = lowest = MIN(lowest, spans[down][0]);
	}
	for (u32 port = 0; port < PORTS; port++)
		if (port < spans[port][0] || port > spans[port][1])
			memcpy(spans[port], (u16[]){ 1, 0 }, sizeof(*spans));
}

static void add_port_table(struct search *s)
{
	u16(*spans)[2];
	u8 *entries;

	if (s->set->sides == SIDES_BOTH) {
		span_ports(s->set, s->set->count,
			   add_table(s->t, &s->ports, PORTS, sizeof(*spans)));
		return;
	}
	spans = arena_alloc(s->t->loader->arena, PORTS, sizeof(*spans));
	span_ports(s->set, s->set->count, spans);
	entries = add_table(s->t, &s->ports, PORTS, 1);
	for (u32 port = 0; port < PORTS; port++)
		entries[port] = spans[port][0] <= spans[port][1] ? PORT_IN_LATER : PORT_IN_NONE;
	span_ports(s->set, s->set->leading, spans);
	for (u32 port = 0; port < PORTS; port++)
		if (spans[port][0] <= spans[port][1])
			entries[port] = PORT_IN_LEADING;
}

static void add_trie_tables(struct search *s)
{
	const struct trie *trie = &s->trie;
	const u32 row_words = trie->is_exact ? trie->words : 2 * trie->words;
	u32 *row;

	memcpy(add_table(s->t, &s->cells, trie->cells.count, sizeof(u32)), trie->cells.at,
	       trie->cells.count * sizeof(u32));
	if (trie->ranks && s->set->field == FIELD_IPV6)
		memcpy(add_table(s->t, &s->ranks, trie->leaves.count, sizeof(u32)), trie->ranks,
		       trie->leaves.count * sizeof(u32));
	row = add_table(s->t, &s->leaves, trie->leaves.count, row_words * sizeof(u32));
	vec_for_each(leaf, &trie->leaves)
		for (u32 word = 0; word < row_words; word++)
			*row++ = word < trie->words ? leaf->words[word] :
						      prefix_mask(leaf->length, word - trie->words);
}

static void jump_unless_captured(struct translator *t, jump_list *jumps, u32 bytes)
{
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, X, 0, 0);
	emit(t, CLASS_ALU64 | ALU_ADD, TEMP, 0, 0, bytes);
	jump_ahead(t, jumps, CLASS_JMP | SOURCE_REG | JMP_JGT, TEMP, CAPTURED, 0);
}

/* A = the @size bytes, 2 or 4, at @offset in the field. */
static void load_field(struct translator *t, u32 offset, u32 size)
{
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, PACKET, 0, 0);
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_ADD, TEMP, X, 0, 0);
	emit(t, CLASS_LDX | MODE_MEM | (size == 2 ? SIZE_H : SIZE_W), A, TEMP, (s16)offset, 0);
	emit(t, CLASS_ALU32 | SOURCE_REG | ALU_END, A, 0, 0, size * 8);
}

static u32 field_words(const struct search *s)
{
	return (field_bytes(s->set->field) + 3) / 4;
}

/* Fills in the words, the root for as many as there are, and the outcome if nothing matches. */
static void read_field(struct search *s)
{
	struct translator *t = s->t;
	const u32 bytes = field_bytes(s->set->field);
	const bool may_be_partial = s->set->field == FIELD_IPV6;
	jump_list done = { 0 };

	for (u32 word = 0; word < field_words(s); word++) {
		set_slot(s, SLOT_WORD + word, 0);
		set_slot(s, SLOT_KNOWN + word, 0);
	}
	set_slot(s, SLOT_FOUND, s->trie.roots[may_be_partial ? 0 : field_words(s) - 1]);
	set_slot(s, SLOT_OUTCOME, NO_MATCH);
	load_slot(s, X, SLOT_PLACE);
	jump_ahead(t, &done, CLASS_JMP32 | JMP_JEQ, X, 0, 0);
	emit_imm(t, ALU_AND, X, LOCATED - 1);
	set_slot(s, SLOT_OUTCOME, s->side << SIDE_SHIFT | OVERRUNS);
	for (u32 word = 0; word < field_words(s); word++) {
		if (may_be_partial || !word)
			jump_unless_captured(t, &done, may_be_partial ? word * 4 + 4 : bytes);
		load_field(t, word * 4, MIN(bytes - word * 4, 4));
		if (s->set->field == FIELD_ETHER && word)
			emit_imm(t, ALU_LSH, A, 16);
		store_slot(s, SLOT_WORD + word, A);
		set_slot(s, SLOT_KNOWN + word, UINT32_MAX);
		set_slot(s, SLOT_OUTCOME, NO_MATCH);
		if (may_be_partial)
			set_slot(s, SLOT_FOUND, s->trie.roots[word]);
	}
	land(t, &done);
}

/* If the packet ends before the destination, only a leading member's source can match. */
static void choose_source_root(struct search *s)
{
	jump_list whole = { 0 };

	load_side_slot(s->t, A, 1, SLOT_OUTCOME);
	jump_ahead(s->t, &whole, CLASS_JMP32 | JMP_JEQ, A, 0, NO_MATCH);
	set_slot(s, SLOT_FOUND, s->trie.roots[ROOT_LEADING]);
	land(s->t, &whole);
}

static void find_port(struct search *s)
{
	load_slot(s, A, SLOT_WORD);
	point_at_row(s->t, &s->ports);
	emit(s->t, CLASS_LDX | MODE_MEM | (s->ports.row_shift ? SIZE_W : SIZE_B), A, TEMP, 0, 0);
	store_slot(s, SLOT_FOUND, A);
}

static void hash_address(struct search *s)
{
	struct translator *t = s->t;

	emit_imm(t, ALU_MOV, X, 0);
	for (u32 word = 0; word < field_words(s); word++) {
		load_slot(s, A, SLOT_WORD + word);
		emit_reg(t, ALU_XOR, X, A);
		emit_imm(t, ALU_MUL, X, s->trie.multiplier);
		emit_from(t, ALU_RSH, A, X, HASH_SHIFT);
		emit_reg(t, ALU_XOR, X, A);
	}
	emit_imm(t, ALU_MUL, X, s->trie.multiplier);
	store_slot(s, SLOT_HASH, X);
}

static void find_by_hash(struct search *s)
{
	struct translator *t = s->t;

	load_slot(s, X, SLOT_HASH);
	emit_from(t, ALU_RSH, A, X, 32 - s->trie.bucket_bits);
	load_slot(s, CELL, SLOT_FOUND);
	emit_reg(t, ALU_OR, A, CELL);
	point_at_row(t, &s->cells);
	load_from_row(t, CELL, 0);
	emit_imm(t, ALU_AND, X, BIT(s->trie.leaf_bits) - 1);
	emit_reg(t, ALU_XOR, CELL, X);
	store_slot(s, SLOT_FOUND, CELL);
}

/* @dst = @other if the cell has @bit. This loses @other and TEMP, and needs no branch. */
static void take_if(struct translator *t, u8 dst, u8 other, u32 bit)
{
	emit_from(t, ALU_LSH, TEMP, CELL, 31 - bit);
	emit_imm(t, ALU_ARSH, TEMP, 31);
	emit_reg(t, ALU_XOR, other, dst);
	emit_reg(t, ALU_AND, other, TEMP);
	emit_reg(t, ALU_XOR, dst, other);
}

/* @dst = whichever of the words @first and @first + 1 the cell names. */
static void pick_of_two(struct search *s, u8 dst, u32 first)
{
	load_slot(s, dst, SLOT_WORD + first);
	if (first + 1 < s->trie.words_used) {
		load_slot(s, OTHER, SLOT_WORD + first + 1);
		take_if(s->t, dst, OTHER, CELL_WORD);
	}
}

static void take_step(struct search *s)
{
	struct translator *t = s->t;

	load_slot(s, CELL, SLOT_FOUND);
	pick_of_two(s, A, 0);
	if (s->trie.words_used > 2) {
		pick_of_two(s, X, 2);
		take_if(t, A, X, CELL_WORD + 1);
	}
	emit_reg(t, ALU_RSH, A, CELL); /* which takes only the lowest five bits */
	emit_from(t, ALU_RSH, TEMP, CELL, CELL_WIDTH);
	emit_imm(t, ALU_AND, TEMP, CELL_MAX_WIDTH);
	emit_imm(t, ALU_MOV, OTHER, 1);
	emit_reg(t, ALU_LSH, OTHER, TEMP);
	emit_imm(t, ALU_SUB, OTHER, 1);
	emit_reg(t, ALU_AND, A, OTHER);
	emit_imm(t, ALU_RSH, CELL, CELL_RUN);
	emit_reg(t, ALU_ADD, A, CELL);
	point_at_row(t, &s->cells);
	load_from_row(t, CELL, 0);
	store_slot(s, SLOT_FOUND, CELL);
}

static void end_walk(struct search *s)
{
	load_slot(s, CELL, SLOT_FOUND);
	emit_imm(s->t, ALU_RSH, CELL, CELL_RUN);
	store_slot(s, SLOT_FOUND, CELL);
}

/* With SIDES_BOTH, the destination is held against what was found for the source. */
static void load_found(struct search *s, u8 dst)
{
	load_side_slot(s->t, dst, s->set->sides == SIDES_BOTH ? 0 : s->side, SLOT_FOUND);
}

/* Each compare_ function sets OUTCOME as for a match, and X to zero if it is one. */
static void compare_with_entry(struct search *s)
{
	load_found(s, OUTCOME);
	emit_from(s->t, ALU_AND, X, OUTCOME, PORT_IN_NONE);
	emit_imm(s->t, ALU_LSH, OUTCOME, MEMBER_SHIFT);
}

static void compare_with_span(struct search *s)
{
	struct translator *t = s->t;

	load_found(s, CELL);
	load_slot(s, X, SLOT_WORD);
	emit_from(t, ALU_RSH, OTHER, CELL, 16);
	emit_reg(t, ALU_SUB, OTHER, X);
	emit_imm(t, ALU_AND, CELL, UINT16_MAX);
	emit_reg(t, ALU_SUB, X, CELL);
	emit_reg(t, ALU_OR, X, OTHER);
	emit_imm(t, ALU_RSH, X, 31);
	emit_imm(t, ALU_MOV, OUTCOME, 0);
}

/* Adds to X where a known word differs, and to the top of OUTCOME if a needed one is missing. */
static void compare_word(struct search *s, u32 word)
{
	struct translator *t = s->t;

	if (s->trie.is_exact)
		emit_imm(t, ALU_MOV, CELL, UINT32_MAX);
	else
		load_from_row(t, CELL, field_words(s) + word);
	load_from_row(t, A, word);
	load_slot(s, OTHER, SLOT_WORD + word);
	emit_reg(t, ALU_XOR, A, OTHER);
	emit_reg(t, ALU_AND, A, CELL);
	if (s->set->field == FIELD_IPV6 && word) {
		load_slot(s, OTHER, SLOT_KNOWN + word);
		emit_reg(t, ALU_AND, A, OTHER);
		emit_imm(t, ALU_XOR, OTHER, UINT32_MAX);
		if (!s->set->reads_whole_field)
			emit_reg(t, ALU_AND, OTHER, CELL);
		emit_reg(t, ALU_OR, OUTCOME, OTHER);
	}
	emit_reg(t, ALU_OR, X, A);
}

static void compare_with_leaf(struct search *s)
{
	struct translator *t = s->t;

	load_found(s, A);
	point_at_row(t, &s->leaves);
	emit_imm(t, ALU_MOV, X, 0);
	emit_imm(t, ALU_MOV, OUTCOME, 0);
	for (u32 word = 0; word < field_words(s); word++)
		compare_word(s, word);
	emit_imm(t, ALU_RSH, OUTCOME, 31);
	if (s->set->field != FIELD_IPV6 || s->set->sides != SIDES_EITHER)
		return;
	load_found(s, A);
	if (s->trie.ranks) {
		point_at_row(t, &s->ranks);
		load_from_row(t, A, 0);
	}
	emit_imm(t, ALU_LSH, A, MEMBER_SHIFT);
	emit_reg(t, ALU_OR, OUTCOME, A);
}

static void decide_side(struct search *s)
{
	struct translator *t = s->t;
	jump_list differs = { 0 };

	if (s->set->field != FIELD_PORT)
		compare_with_leaf(s);
	else if (s->set->sides == SIDES_BOTH)
		compare_with_span(s);
	else
		compare_with_entry(s);
	emit_imm(t, ALU_OR, OUTCOME, s->side << SIDE_SHIFT);
	load_slot(s, A, SLOT_KNOWN);
	emit_imm(t, ALU_XOR, A, UINT32_MAX);
	emit_reg(t, ALU_OR, X, A);
	jump_ahead(t, &differs, CLASS_JMP32 | JMP_JNE, X, 0, 0);
	store_slot(s, SLOT_OUTCOME, OUTCOME);
	land(t, &differs);
	set_slot(s, SLOT_PLACE, 0);
}

/* The sides take turns at every stage, so that the processor waits for both loads at once. */
static void for_sides(struct search *s, u32 count, void (*stage)(struct search *))
{
	for (s->side = 0; s->side < count; s->side++)
		stage(s);
}

static void find_candidates(struct search *s)
{
	const u32 sides = s->set->sides == SIDES_EITHER ? 2 : 1;

	if (s->set->field == FIELD_PORT) {
		for_sides(s, sides, find_port);
		return;
	}
	if (sides == 2 && s->set->field != FIELD_IPV6)
		for_sides(s, 1, choose_source_root);
	if (s->trie.multiplier) {
		for_sides(s, sides, hash_address);
		for_sides(s, sides, find_by_hash);
		return;
	}
	for (u32 step = 0; step < s->trie.steps; step++)
		for_sides(s, sides, take_step);
	for_sides(s, sides, end_walk);
}

static void choose_outcome(struct translator *t, enum set_sides sides)
{
	jump_list keeps_source = { 0 };

	load_side_slot(t, OUTCOME, 0, SLOT_OUTCOME);
	if (sides == SIDES_ONE)
		return;
	load_side_slot(t, OTHER, 1, SLOT_OUTCOME);
	if (sides == SIDES_BOTH)
		jump_ahead(t, &keeps_source, CLASS_JMP32 | JMP_JNE, OUTCOME, 0, 0);
	else
		jump_ahead(t, &keeps_source, CLASS_JMP32 | SOURCE_REG | JMP_JLE, OUTCOME, OTHER, 0);
	emit_reg(t, ALU_MOV, OUTCOME, OTHER);
	land(t, &keeps_source);
}

static const struct classic_set *set_at(struct translator *t, u32 index)
{
	const struct classic_set *set = (const void *)(t->classic + MIN(index, t->count));
	const size_t room = (t->count - MIN(index, t->count)) * sizeof(*t->classic);

	if (room < sizeof(*set) || set->field >= FIELD_COUNT || set->sides >= SIDES_COUNT ||
	    !set->leading || set->leading > set->count ||
	    set->count > (room - sizeof(*set)) / sizeof(*set->members))
		load_fail(t->loader, "classic instruction %u names no set", t->index);
	t->members += set->count;
	if (t->members > MAX_SET_MEMBERS)
		load_limit(t->loader, "more than %d members in sets", MAX_SET_MEMBERS);
	return set;
}

void classic_search(struct translator *t, struct sock_filter insn)
{
	struct search s = { .t = t, .set = set_at(t, insn.k) };
	const u32 sides = s.set->sides == SIDES_ONE ? 1 : 2;

	if (s.set->field == FIELD_PORT) {
		add_port_table(&s);
	} else {
		s.trie = trie_build(t->loader, s.set);
		add_trie_tables(&s);
	}
	for_sides(&s, sides, read_field);
	find_candidates(&s);
	for_sides(&s, sides, decide_side);
	choose_outcome(t, s.set->sides);
	emit_from(t, ALU_AND, A, OUTCOME, OVERRUNS);
	classic_branch(t, CLASS_JMP32 | JMP_JNE, A, 0, 0, t->count);
	emit_from(t, ALU_SUB, A, OUTCOME, NO_MATCH);
	emit_imm(t, ALU_RSH, A, 31);
	emit_imm(t, ALU_MOV, X, 0);
}

void classic_locate(struct translator *t, struct sock_filter insn)
{
	if (insn.jt > 1 || insn.k > KELP_MAX_PACKET)
		load_fail(t->loader, "classic instruction %u locates no field", t->index);
	emit_imm(t, ALU_MOV, TEMP, insn.k | LOCATED);
	if (insn.jf) {
		classic_branch(t, CLASS_JMP | SOURCE_REG | JMP_JGE, X, CAPTURED, 0, t->count);
		emit_reg(t, ALU_ADD, TEMP, X);
	}
	store_slot(&(struct search){ .t = t, .side = insn.jt }, SLOT_PLACE, TEMP);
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
