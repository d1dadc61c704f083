/*
 * The instructions that locate fields and search a set. Nearly every packet has its fields
 * whole, and then the order of the members does not matter. The others take a path of their own.
 */
#include "bytecode/classic/search.h"

#include <string.h>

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

static struct search begin_search(struct translator *t, const struct classic_set *set,
				  u32 first_side, u32 uses)
{
	struct search s = { .t = t,
			    .set = set,
			    .sides = set->sides == SIDES_ONE ? 1 : 2,
			    .first_side = first_side };

	search_add_tables(&s, uses);
	return s;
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
	const struct places *places = &t->places[s->first_side + s->side];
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

static void take_rare_path(struct search *s, const jump_list *cut, jump_list *done)
{
	land(s->t, cut);
	vec_push(s->t->loader->arena, &s->t->insns, RARE_PATH_MARK);
	search_cut_fields(s);
	jump_ahead(s->t, done, CLASS_JMP | JMP_JA, 0, 0, 0);
}

static void search_one_set(struct search *s, jump_list *done)
{
	jump_list cut = { 0 };

	skip_unless_located(s, done);
	for_sides(s, s->sides)
		read_whole_field(s, &cut);
	find_whole_fields(s);
	compare_whole_fields(s, done);
	take_rare_path(s, &cut, done);
}

/* A set for whole fields only, in which the order does not matter. */
static const struct classic_set *join_sets(const struct search *ipv4, const struct search *ipv6)
{
	const bool is_exact = ipv4->trie.is_exact && ipv6->trie.is_exact;
	const u32 count = ipv4->set->count + ipv6->set->count;
	struct classic_set *both = arena_alloc(ipv6->t->loader->arena, 1,
					       sizeof(*both) + count * sizeof(*both->members));
	struct set_member *member;

	*both = (struct classic_set){ .count = count,
				      .field = FIELD_IPV6,
				      .sides = ipv6->set->sides };
	member = mempcpy(both->members, ipv6->set->members, ipv6->set->count * sizeof(*member));
	for (const struct set_member *from = ipv4->set->members; member < both->members + count;
	     from++)
		*member++ = (struct set_member){ { IPV4_SPACE, from->words[0] },
						 .length = is_exact ? 128 :
								      32 + MIN(from->length, 32) };
	return both;
}

static void read_ipv4_as_ipv6(struct search *ipv4, struct search *both, jump_list *cut)
{
	for_sides(ipv4, ipv4->sides) {
		both->side = ipv4->side;
		read_whole_field(ipv4, cut);
		for (u32 word = 0; word < KEY_WORDS; word++) {
			set_slot(both, SLOT_WORD + word, word ? 0 : IPV4_SPACE);
			set_slot(both, SLOT_KNOWN + word, UINT32_MAX);
		}
		load_slot(ipv4, A, SLOT_WORD);
		store_slot(both, SLOT_WORD + 1, A);
	}
}

/* In lanes every packet pays for every lookup, so the families share one. */
static void search_both_families(struct search *ipv4, struct search *ipv6, jump_list *done)
{
	struct translator *t = ipv6->t;
	struct search both = begin_search(t, join_sets(ipv4, ipv6), ipv6->first_side, FOR_WHOLE);
	jump_list ipv4_cut = { 0 }, ipv6_cut = { 0 }, not_ipv4 = { 0 }, read = { 0 };

	skip_unless_located(ipv4, &not_ipv4);
	read_ipv4_as_ipv6(ipv4, &both, &ipv4_cut);
	jump_ahead(t, &read, CLASS_JMP | JMP_JA, 0, 0, 0);
	land(t, &not_ipv4);
	skip_unless_located(ipv6, done);
	for_sides(ipv6, ipv6->sides) {
		read_whole_field(ipv6, &ipv6_cut);
		load_slot(ipv6, A, SLOT_WORD);
		jump_ahead(t, &ipv6_cut, CLASS_JMP32 | JMP_JEQ, A, 0, IPV4_SPACE);
	}
	land(t, &read);
	find_whole_fields(&both);
	compare_whole_fields(&both, done);
	take_rare_path(ipv4, &ipv4_cut, done);
	take_rare_path(ipv6, &ipv6_cut, done);
}

static void forget_places(struct translator *t)
{
	struct search all = { .t = t };

	for_sides(&all, ALL_SIDES) {
		set_slot(&all, SLOT_PLACE, 0);
		t->places[all.side] = (struct places){ 0 };
	}
}

void classic_search(struct translator *t, struct sock_filter insn)
{
	const struct classic_set *set = set_at(t, insn.k);
	struct search s = begin_search(t, set, 0, set->ipv4_set ? FOR_CUT : FOR_CUT | FOR_WHOLE);
	jump_list done = { 0 };

	if (set->ipv4_set) {
		struct search ipv4 = begin_search(t, set_at(t, set->ipv4_set), IPV4_SIDE, FOR_CUT);

		search_both_families(&ipv4, &s, &done);
	} else {
		search_one_set(&s, &done);
	}
	land(t, &done);
	emit_imm(t, ALU_MOV, X, 0);
	forget_places(t);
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
	if (insn.jt >= ALL_SIDES || insn.k > KELP_MAX_PACKET)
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
