/*
 * The instructions that locate fields and search a set. Nearly every packet has its fields
 * whole, and then the order of the members does not matter. The others take a path of their own.
 */
#include "bytecode/search.h"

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

static void read_words(struct search *s, jump_list *cut)
{
	for (u32 word = 0; word < field_words(s->set->field); word++)
		search_read_word(s, word, word ? 0 : field_bytes(s->set->field), cut);
}

/* In lanes, loads at constant offsets are much cheaper than one at an offset that varies. */
static void read_whole_field(struct search *s, jump_list *cut)
{
	struct translator *t = s->t;
	const struct places *places = &t->places[s->side];
	jump_list read = { 0 };

	load_slot(s, X, SLOT_PLACE);
	if (places->vary) {
		jump_ahead(t, cut, CLASS_JMP32 | JMP_JEQ, X, 0, 0);
		emit_imm(t, ALU_AND, X, LOCATED - 1);
		read_words(s, cut);
		return;
	}
	for (u32 i = 0; i < places->count; i++) {
		jump_list elsewhere = { 0 };

		jump_ahead(t, &elsewhere, CLASS_JMP32 | JMP_JNE, X, 0, places->at[i] | LOCATED);
		emit_imm(t, ALU_MOV, X, places->at[i]);
		read_words(s, cut);
		jump_ahead(t, &read, CLASS_JMP | JMP_JA, 0, 0, 0);
		land(t, &elsewhere);
	}
	jump_ahead(t, cut, CLASS_JMP | JMP_JA, 0, 0, 0);
	land(t, &read);
}

static void find_whole_fields(struct search *s)
{
	if (s->set->field == FIELD_PORT) {
		search_find_ports(s);
	} else if (s->is_hashed) {
		search_find_slots(s);
	} else {
		for_sides(s, s->sides)
			set_slot(s, SLOT_FOUND, s->trie.roots[field_words(s->set->field) - 1]);
		search_walk_trie(s);
	}
}

/* One side can decide: by matching or, where both must match, by differing. */
static void compare_whole_fields(struct search *s, jump_list *done)
{
	const bool needs_both = s->set->sides == SIDES_BOTH;

	for_sides(s, s->sides) {
		if (s->set->field == FIELD_PORT)
			search_compare_port(s);
		else if (s->is_hashed)
			search_compare_slot(s);
		else
			search_compare_leaf(s);
		emit_imm(s->t, ALU_MOV, A, !needs_both);
		jump_ahead(s->t, done, CLASS_JMP32 | (needs_both ? JMP_JNE : JMP_JEQ), X, 0, 0);
	}
	emit_imm(s->t, ALU_MOV, A, needs_both);
	jump_ahead(s->t, done, CLASS_JMP | JMP_JA, 0, 0, 0);
}

static void skip_unless_located(struct search *s, jump_list *done)
{
	emit_imm(s->t, ALU_MOV, A, 0);
	load_side_slot(s, X, 0, SLOT_PLACE);
	load_side_slot(s, OTHER, s->sides - 1, SLOT_PLACE);
	emit_reg(s->t, ALU_OR, X, OTHER);
	jump_ahead(s->t, done, CLASS_JMP32 | JMP_JEQ, X, 0, 0);
}

void classic_search(struct translator *t, struct sock_filter insn)
{
	struct search s = { .t = t, .set = set_at(t, insn.k) };
	jump_list cut = { 0 }, done = { 0 };

	s.sides = s.set->sides == SIDES_ONE ? 1 : 2;
	search_add_tables(&s);
	skip_unless_located(&s, &done);
	for_sides(&s, s.sides)
		read_whole_field(&s, &cut);
	find_whole_fields(&s);
	compare_whole_fields(&s, &done);

	land(t, &cut);
	vec_push(t->loader->arena, &t->insns, RARE_PATH_MARK);
	search_cut_fields(&s);

	land(t, &done);
	emit_imm(t, ALU_MOV, X, 0);
	for_sides(&s, s.sides) {
		set_slot(&s, SLOT_PLACE, 0);
		t->places[s.side] = (struct places){ 0 };
	}
}

static void note_place(struct places *places, u32 offset)
{
	for (u32 i = 0; i < places->count; i++)
		if (places->at[i] == offset)
			return;
	if (places->count < ARRAY_SIZE(places->at))
		places->at[places->count++] = offset;
	else
		places->vary = true;
}

void classic_locate(struct translator *t, struct sock_filter insn)
{
	if (insn.jt > 1 || insn.k > KELP_MAX_PACKET)
		load_fail(t->loader, "classic instruction %u locates no field", t->index);
	emit_imm(t, ALU_MOV, TEMP, insn.k | LOCATED);
	if (insn.jf) {
		classic_branch(t, CLASS_JMP | SOURCE_REG | JMP_JGE, X, CAPTURED, 0, t->count);
		emit_reg(t, ALU_ADD, TEMP, X);
		t->places[insn.jt].vary = true;
	} else {
		note_place(&t->places[insn.jt], insn.k);
	}
	store_slot(&(struct search){ .t = t, .side = insn.jt }, SLOT_PLACE, TEMP);
}
