/* The stages of a search: reading a field, finding the one member it could match, comparing. */
#include "bytecode/classic/search.h"

void search_read_word(struct search *s, u32 word, u32 bytes, jump_list *missing)
{
	struct translator *t = s->t;
	const u32 size = MIN(field_bytes(s->set->field) - word * 4, 4);

	if (bytes) {
		emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, X, 0, 0);
		emit(t, CLASS_ALU64 | ALU_ADD, TEMP, 0, 0, bytes);
		jump_ahead(t, missing, CLASS_JMP | SOURCE_REG | JMP_JGT, TEMP, CAPTURED, 0);
	}
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_MOV, TEMP, PACKET, 0, 0);
	emit(t, CLASS_ALU64 | SOURCE_REG | ALU_ADD, TEMP, X, 0, 0);
	emit(t, CLASS_LDX | MODE_MEM | (size == 2 ? SIZE_H : SIZE_W), A, TEMP, (s16)(word * 4), 0);
	emit(t, CLASS_ALU32 | SOURCE_REG | ALU_END, A, 0, 0, size * 8);
	if (s->set->field == FIELD_ETHER && word)
		emit_imm(t, ALU_LSH, A, 16);
	store_slot(s, SLOT_WORD + word, A);
	set_slot(s, SLOT_KNOWN + word, UINT32_MAX);
}

static void load_from_row(struct translator *t, u8 dst, u32 word)
{
	emit(t, CLASS_LDX | MODE_MEM | SIZE_W, dst, TEMP, (s16)(word * sizeof(u32)), 0);
}

void search_find_ports(struct search *s)
{
	const u8 size = s->ports.row_shift ? SIZE_W : SIZE_B;

	for_sides(s, sides_looked_up(s)) {
		load_slot(s, A, SLOT_WORD);
		point_at_row(s->t, &s->ports);
		emit(s->t, CLASS_LDX | MODE_MEM | size, A, TEMP, 0, 0);
		store_slot(s, SLOT_FOUND, A);
	}
}

static void digest_address(struct search *s)
{
	const u32 last = field_words(s->set->field) - 1;

	load_slot(s, X, SLOT_WORD + last);
	for (u32 word = 0; word < last; word++) {
		load_slot(s, A, SLOT_WORD + word);
		emit_imm(s->t, ALU_MUL, A, s->hash.word_multiplier);
		emit_reg(s->t, ALU_XOR, X, A);
		emit_imm(s->t, ALU_RSH, A, FOLD_SHIFT + word);
		emit_reg(s->t, ALU_XOR, X, A);
	}
}

void search_find_slots(struct search *s)
{
	const struct perfect_hash *hash = &s->hash;
	struct translator *t = s->t;

	for_sides(s, sides_looked_up(s)) {
		digest_address(s);
		emit_from(t, ALU_MUL, CELL, X, hash->slot_multiplier);
		emit_imm(t, ALU_RSH, CELL, 32 - hash->slot_bits);
		if (hash->bucket_bits) {
			emit_from(t, ALU_MUL, A, X, hash->bucket_multiplier);
			emit_imm(t, ALU_RSH, A, 32 - hash->bucket_bits);
			point_at_row(t, &s->displacements);
			load_from_row(t, A, 0);
			emit_reg(t, ALU_XOR, CELL, A);
		}
		store_slot(s, SLOT_FOUND, CELL);
	}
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
	if (first + 1 < s->trie.cell_words) {
		load_slot(s, OTHER, SLOT_WORD + first + 1);
		take_if(s->t, dst, OTHER, CELL_WORD);
	}
}

static void take_step(struct search *s)
{
	struct translator *t = s->t;

	load_slot(s, CELL, SLOT_FOUND);
	pick_of_two(s, A, 0);
	if (s->trie.cell_words > 2) {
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

void search_walk_trie(struct search *s)
{
	for (u32 step = 0; step < s->trie.steps; step++)
		for_sides(s, sides_looked_up(s))
			take_step(s);
	for_sides(s, sides_looked_up(s)) {
		load_slot(s, CELL, SLOT_FOUND);
		emit_imm(s->t, ALU_RSH, CELL, CELL_RUN);
		store_slot(s, SLOT_FOUND, CELL);
	}
}

static void load_found(struct search *s, u8 dst)
{
	load_side_slot(s, dst, MIN(s->side, sides_looked_up(s) - 1), SLOT_FOUND);
}

void search_compare_port(struct search *s)
{
	struct translator *t = s->t;

	load_found(s, CELL);
	if (s->set->sides != SIDES_BOTH) {
		emit_from(t, ALU_AND, X, CELL, PORT_IN_NONE);
		return;
	}
	load_slot(s, X, SLOT_WORD);
	emit_from(t, ALU_RSH, OTHER, CELL, 16);
	emit_reg(t, ALU_SUB, OTHER, X);
	emit_imm(t, ALU_AND, CELL, UINT16_MAX);
	emit_reg(t, ALU_SUB, X, CELL);
	emit_reg(t, ALU_OR, X, OTHER);
	emit_imm(t, ALU_RSH, X, 31);
}

static void start_comparing(struct search *s, const struct table *table)
{
	load_found(s, A);
	point_at_row(s->t, table);
	emit_imm(s->t, ALU_MOV, X, 0);
}

/* A = the bits in which the field's @word differs from the row's word @column. */
static void find_difference(struct search *s, u32 word, u32 column)
{
	load_from_row(s->t, A, column);
	load_slot(s, OTHER, SLOT_WORD + word);
	emit_reg(s->t, ALU_XOR, A, OTHER);
}

void search_compare_slot(struct search *s)
{
	start_comparing(s, &s->slots);
	for (u32 word = 0; word < field_words(s->set->field); word++) {
		find_difference(s, word, word);
		emit_reg(s->t, ALU_OR, X, A);
	}
}

void search_compare_leaf(struct search *s)
{
	struct translator *t = s->t;

	start_comparing(s, &s->leaves);
	emit_imm(t, ALU_MOV, OUTCOME, 0);
	for (u32 word = 0; word < s->trie.leaf_words; word++) {
		find_difference(s, word, 2 * word);
		load_from_row(t, CELL, 2 * word + 1);
		load_slot(s, OTHER, SLOT_KNOWN + word);
		emit_reg(t, ALU_AND, OTHER, CELL);
		emit_reg(t, ALU_AND, A, OTHER);
		emit_reg(t, ALU_OR, X, A);
		emit_reg(t, ALU_XOR, OTHER, CELL);
		emit_reg(t, ALU_OR, OUTCOME, OTHER);
	}
	if (s->set->reads_whole_field) {
		load_slot(s, OUTCOME, SLOT_KNOWN + field_words(s->set->field) - 1);
		emit_imm(t, ALU_XOR, OUTCOME, UINT32_MAX);
	}
	emit_imm(t, ALU_RSH, OUTCOME, 31);
}
