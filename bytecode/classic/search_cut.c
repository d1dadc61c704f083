/*
 * Searching when the packet may end inside a field, or before it.
 *
 * libpcap tries one member after another, on the source and then the destination, and stops at
 * the first that matches or reads past the packet. So each side yields an *outcome*, which is
 * the number of the member that would stop it, the side, and whether it overruns. The least wins.
 * Its optimiser moves the sources of the *leading* members ahead, and those all count as the first.
 */
#include "bytecode/classic/search.h"

enum {
	OVERRUNS = 1,
	SIDE_SHIFT = 1,
	MEMBER_SHIFT = 2,
	NO_MATCH = 2 * MAX_SET_MEMBERS << MEMBER_SHIFT
};

/* Fills in the words, the root for as many as there are, and the outcome if nothing matches. */
static void read_field(struct search *s)
{
	struct translator *t = s->t;
	const u32 words = field_words(s->set->field);
	const bool may_be_partial = s->set->field == FIELD_IPV6;
	jump_list done = { 0 };

	for (u32 word = 0; word < words; word++) {
		set_slot(s, SLOT_WORD + word, 0);
		set_slot(s, SLOT_KNOWN + word, 0);
	}
	set_slot(s, SLOT_FOUND, s->trie.roots[may_be_partial ? 0 : words - 1]);
	set_slot(s, SLOT_OUTCOME, NO_MATCH);
	load_slot(s, X, SLOT_PLACE);
	jump_ahead(t, &done, CLASS_JMP32 | JMP_JEQ, X, 0, 0);
	emit_imm(t, ALU_AND, X, LOCATED - 1);
	set_slot(s, SLOT_OUTCOME, s->side << SIDE_SHIFT | OVERRUNS);
	for (u32 word = 0; word < words; word++) {
		search_read_word(s, word,
				 may_be_partial ? word * 4 + 4 : field_bytes(s->set->field), &done);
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

	s->side = 0;
	load_side_slot(s, A, 1, SLOT_OUTCOME);
	jump_ahead(s->t, &whole, CLASS_JMP32 | JMP_JEQ, A, 0, NO_MATCH);
	set_slot(s, SLOT_FOUND, s->trie.roots[ROOT_LEADING]);
	land(s->t, &whole);
}

static void find_candidates(struct search *s)
{
	if (s->set->field == FIELD_PORT) {
		search_find_ports(s);
		return;
	}
	if (s->set->sides == SIDES_EITHER && s->set->field != FIELD_IPV6)
		choose_source_root(s);
	search_walk_trie(s);
}

static void decide_side(struct search *s)
{
	struct translator *t = s->t;
	const enum set_field field = s->set->field;
	jump_list differs = { 0 };

	if (field == FIELD_PORT) {
		search_compare_port(s);
		emit_imm(t, ALU_MOV, OUTCOME, 0);
	} else {
		search_compare_leaf(s);
	}
	/* A port's entry and an IPv6 leaf's number both give the members' order. */
	if (s->set->sides == SIDES_EITHER && (field == FIELD_PORT || field == FIELD_IPV6)) {
		load_slot(s, A, SLOT_FOUND);
		emit_imm(t, ALU_LSH, A, MEMBER_SHIFT);
		emit_reg(t, ALU_OR, OUTCOME, A);
	}
	emit_imm(t, ALU_OR, OUTCOME, s->side << SIDE_SHIFT);
	load_slot(s, A, SLOT_KNOWN);
	jump_ahead(t, &differs, CLASS_JMP32 | JMP_JEQ, A, 0, 0);
	jump_ahead(t, &differs, CLASS_JMP32 | JMP_JNE, X, 0, 0);
	store_slot(s, SLOT_OUTCOME, OUTCOME);
	land(t, &differs);
}

static void choose_outcome(struct search *s)
{
	struct translator *t = s->t;
	jump_list keeps_source = { 0 };

	load_side_slot(s, OUTCOME, 0, SLOT_OUTCOME);
	if (s->set->sides == SIDES_ONE)
		return;
	load_side_slot(s, OTHER, 1, SLOT_OUTCOME);
	if (s->set->sides == SIDES_BOTH)
		jump_ahead(t, &keeps_source, CLASS_JMP32 | JMP_JNE, OUTCOME, 0, 0);
	else
		jump_ahead(t, &keeps_source, CLASS_JMP32 | SOURCE_REG | JMP_JLE, OUTCOME, OTHER, 0);
	emit_reg(t, ALU_MOV, OUTCOME, OTHER);
	land(t, &keeps_source);
}

void search_cut_fields(struct search *s)
{
	struct translator *t = s->t;

	for_sides(s, s->sides)
		read_field(s);
	find_candidates(s);
	for_sides(s, s->sides)
		decide_side(s);
	choose_outcome(s);
	emit_from(t, ALU_AND, A, OUTCOME, OVERRUNS);
	classic_branch(t, CLASS_JMP32 | JMP_JNE, A, 0, 0, t->count);
	emit_from(t, ALU_SUB, A, OUTCOME, NO_MATCH);
	emit_imm(t, ALU_RSH, A, 31);
}
