/* Loops over a constant table of rules, in which the compiler skips the rounds that cannot match.
 */
#include "fuzz/generator/generator.h"

enum { RULES = 40, RULE_BYTES = 16 };

struct rule_search {
	u8 offset; /* of the rule in its table */
	u8 total;  /* which each match changes */
	u8 value, other;
	bool resets; /* the total, in each round without a match */
	u32 head, match, next, matched, end;
	s16 header;	  /* 0, or a slot that is null or points at 8 bytes of the packet */
	struct area area; /* that most tests read */
};

static u32 any_size(struct generator *g)
{
	return pick(g, 1, 1, 1, 2, 2, 4, 4, 8);
}

static bool has_packet_pointers(const struct generator *g)
{
	return g->type == KELP_TYPE_XDP || g->type == KELP_TYPE_TC;
}

static void load_of_rule(struct generator *g, const struct rule_search *s, u32 bytes)
{
	emit_text(g, "r%d = rules ll", s->other);
	emit_alu_reg(g, 64, ALU_ADD, s->other, s->offset);
	emit_load(g, bytes, s->other, s->other, (s32)(choose(g, RULE_BYTES / bytes) * bytes));
}

/* The loop checks the packet's length itself, and the rule may say where to look. */
static void load_of_packet(struct generator *g, const struct rule_search *s, u32 bytes)
{
	const bool is_metadata = one_in(g, 6) && load_edge(g, s->value, FIELD_DATA_META);
	const s32 offset = is_metadata ? 0 : pick(g, 0, 1, 12, 14, 15, 26, 60);
	const u32 too_short = one_in(g, 4) ? s->end : s->next;

	if (!is_metadata)
		load_edge(g, s->value, FIELD_DATA);
	if (!is_metadata && one_in(g, 3)) {
		load_of_rule(g, s, 1);
		emit_alu(g, 64, ALU_AND, s->other, 3);
		emit_alu_reg(g, 64, ALU_ADD, s->value, s->other);
	}
	load_edge(g, s->other, is_metadata ? FIELD_DATA : FIELD_DATA_END);
	emit_alu(g, 64, ALU_ADD, s->value, offset + (s32)bytes);
	emit_if_reg(g, 64, s->value, JMP_JGT, s->other, too_short);
	emit_load(g, bytes, s->value, s->value, -(s32)bytes);
}

/* Half of the loads are from the area's start, so that tests meet on one field. */
static s32 place_in(struct generator *g, const struct area *area, u32 bytes)
{
	return area->begin + (one_in(g, 2) ? 0 : (s32)up_to(g, area->end - area->begin - bytes));
}

static void load_field(struct generator *g, const struct rule_search *s, u32 bytes)
{
	const struct area *area = one_in(g, 4) ? any_area(g, bytes, false) : &s->area;

	if (one_in(g, 12)) {
		emit_move(g, s->value, s->total);
	} else if (s->header && one_in(g, 2)) {
		emit_load(g, 8, s->value, REG_FP, s->header);
		emit_if(g, 64, s->value, JMP_JEQ, 0, s->next);
		emit_load(g, bytes, s->value, s->value, (s32)up_to(g, sizeof(u64) - bytes));
	} else if (has_packet_pointers(g) && one_in(g, 3)) {
		load_of_packet(g, s, bytes);
	} else {
		fetch_into(g, s->value, area->home);
		emit_load(g, bytes, s->value, s->value, place_in(g, area, bytes));
	}
}

static void change_field(struct generator *g, const struct rule_search *s, u32 bytes)
{
	const u32 bits = any_width(g);

	switch (choose(g, 8)) {
	case 0:
		emit(g, (struct insn){ CLASS_ALU64 | ALU_END, s->value, 0, 0, 8 * MAX(bytes, 2) });
		break;
	case 1:
		emit(g, (struct insn){ CLASS_ALU64 | ALU_MOV | SOURCE_REG, s->value, s->value,
				       (s16)(8 * MIN(bytes, 4)), 0 });
		break;
	case 2:
		emit_alu(g, bits, ALU_AND, s->value, pick(g, 1, 3, 0x80, 0xff, 0xff, 0xffff));
		break;
	case 3:
		load_of_rule(g, s, 1);
		emit_alu_reg(g, bits, pick(g, ALU_LSH, ALU_RSH, ALU_RSH, ALU_ARSH), s->value,
			     s->other);
		break;
	case 4:
		fetch_into(g, s->other, s->area.home);
		emit_load(g, bytes, s->other, s->other, place_in(g, &s->area, bytes));
		emit_alu_reg(g, bits, ALU_OR, s->value, s->other);
		break;
	default:
		load_of_rule(g, s, bytes);
		emit_alu_reg(g, bits, pick(g, ALU_AND, ALU_AND, ALU_XOR, ALU_XOR, ALU_OR, ALU_SUB),
			     s->value, s->other);
	}
}

/* A flag of the rule may turn the test off. */
static void test_field(struct generator *g, const struct rule_search *s)
{
	const u32 bytes = any_size(g), passed = new_label(g);
	const u32 failed = one_in(g, 8) ? (one_in(g, 2) ? s->end : s->match) : s->next;
	const enum jmp_op comparison = one_in(g, 3) ? JMP_JNE : any_comparison(g);

	if (one_in(g, 4)) {
		load_of_rule(g, s, 1);
		emit_if(g, 64, s->other, JMP_JSET, pick(g, 1, 2, 0x80), passed);
	}
	load_field(g, s, bytes);
	for (u32 changes = pick(g, 0, 0, 1, 1, 2, 3); changes; changes--)
		change_field(g, s, bytes);
	if (one_in(g, 4))
		emit_constant(g, s->other, pick(g, 0, 0, 1, 0xff));
	else
		load_of_rule(g, s, bytes);
	emit_if_reg(g, any_width(g), s->value, comparison, s->other, failed);
	emit_label(g, passed);
}

/* Two words of a field and of the rule, in a loop of their own. */
static void test_in_loop(struct generator *g, const struct rule_search *s)
{
	const s16 index = new_slot(g);
	const u32 again = new_label(g);

	emit_store_constant(g, 8, REG_FP, index, 0);
	emit_label(g, again);
	emit_load(g, 8, s->other, REG_FP, index);
	fetch_into(g, s->value, s->area.home);
	emit_alu_reg(g, 64, ALU_ADD, s->value, s->other);
	emit_load(g, 1, s->value, s->value, s->area.begin);
	load_of_rule(g, s, 1);
	emit_if_reg(g, 32, s->value, any_comparison(g), s->other, s->next);
	emit_load(g, 8, s->other, REG_FP, index);
	emit_alu(g, 64, ALU_ADD, s->other, 1);
	emit_store(g, 8, REG_FP, index, s->other);
	emit_if(g, 64, s->other, JMP_JLT, 2, again);
}

/* It ends the search, or changes what later rules test. */
static void match(struct generator *g, const struct rule_search *s)
{
	emit_label(g, s->match);
	if (g->features & USES_EFFECTS && s->area.is_writable && one_in(g, 3)) {
		fetch_into(g, s->value, s->area.home);
		load_of_rule(g, s, 1);
		emit_store(g, 1, s->value, s->area.begin, s->other);
		if (one_in(g, 2))
			emit_goto(g, s->next);
	}
	emit_alu(g, 32, ALU_MUL, s->total, 3);
	emit_alu_reg(g, 32, ALU_ADD, s->total, s->offset);
	if (one_in(g, 2))
		emit_goto(g, s->end);
	else if (s->resets)
		emit_goto(g, s->matched);
}

/* A bound that is not constant may end the loop before the table does. */
static void next_rule(struct generator *g, const struct rule_search *s, s32 step, s32 last)
{
	const u32 bits = any_width(g);

	emit_label(g, s->next);
	if (s->resets) {
		emit_constant(g, s->total, 0);
		emit_label(g, s->matched);
	}
	emit_alu(g, step < 0 ? 64 : bits, ALU_ADD, s->offset, step);
	if (one_in(g, 3)) {
		fetch_into(g, s->other, s->area.home);
		emit_load(g, 1, s->other, s->other, s->area.begin + 1);
		emit_alu(g, 64, ALU_LSH, s->other, pick(g, 0, 1, 4));
		emit_if_reg(g, bits, s->offset, any_comparison(g), s->other, s->end);
	}
	if (step < 0)
		emit_if(g, 64, s->offset, JMP_JSGE, 0, s->head);
	else
		emit_if(g, bits, s->offset, JMP_JLE, last, s->head);
}

/* A stack word may get the offset in one half, or count too, by even steps or not. */
static void start_round(struct generator *g, const struct rule_search *s, s16 slot)
{
	if (one_in(g, 2))
		emit_store_constant(g, 8, REG_FP, slot, pick(g, 0, -1, -20));
	else
		emit_store(g, 8, REG_FP, slot, s->total);
	emit_label(g, s->head);
	if (one_in(g, 4)) {
		emit_store(g, 4, REG_FP, slot + pick(g, 0, 4), s->offset);
	} else if (one_in(g, 3)) {
		emit_load(g, 8, s->other, REG_FP, slot);
		emit_alu(g, any_width(g), ALU_ADD, s->other, 5);
		emit_alu(g, 64, ALU_MUL, s->other, pick(g, 1, 1, 3));
		emit_store(g, 8, REG_FP, slot, s->other);
	}
}

static void find_header(struct generator *g, struct rule_search *s)
{
	const u32 missing = new_label(g);

	s->header = new_slot(g);
	emit_store_constant(g, 8, REG_FP, s->header, 0);
	load_edge(g, s->value, FIELD_DATA);
	load_edge(g, s->other, FIELD_DATA_END);
	emit_alu(g, 64, ALU_ADD, s->value, pick(g, 8, 22, 42));
	emit_if_reg(g, 64, s->value, JMP_JGT, s->other, missing);
	emit_alu(g, 64, ALU_SUB, s->value, sizeof(u64));
	emit_store(g, 8, REG_FP, s->header, s->value);
	emit_label(g, missing);
}

static void search_rules(struct generator *g, struct rule_search *s)
{
	const s32 last = (pick(g, 2, 9, 12, 20, RULES) - 1) * RULE_BYTES;
	const s32 step = RULE_BYTES * pick(g, 1, 1, 1, -1, 2);
	const s16 slot = new_slot(g);

	s->offset = take(g);
	s->total = take(g);
	s->value = take_for_pointer(g);
	s->other = take_for_pointer(g);
	if (has_packet_pointers(g) && one_in(g, 3))
		find_header(g, s);
	s->resets = one_in(g, 5);
	if (s->resets)
		emit_constant(g, s->total, 0);
	emit_constant(g, s->offset, step < 0 ? last : 0);
	start_round(g, s, slot);
	for (u32 tests = pick(g, 1, 1, 2, 2, 3, 5); tests; tests--)
		(one_in(g, 16) ? test_in_loop : test_field)(g, s);
	match(g, s);
	next_rule(g, s, step, last);
	emit_label(g, s->end);
	emit_load(g, 8, s->other, REG_FP, slot);
	emit_alu_reg(g, 64, ALU_ADD, s->total, s->other);
	emit_alu_reg(g, 64, ALU_XOR, s->total, s->offset);
	g->body->scope.numbers |= BIT(s->other);
	tally(g, s->total);
}

void gen_rule_loop(struct generator *g)
{
	const u32 done = new_label(g);
	struct rule_search s = { 0 };

	s.head = new_label(g);
	s.match = new_label(g);
	s.next = new_label(g);
	s.matched = new_label(g);
	s.end = new_label(g);
	g->uses_rules = true;
	g->used_features &= ~USES_LOOPS; /* its first rule may match every packet */
	if (one_in(g, 2))
		check_packet(g, done);
	settle(g);
	s.area = *any_area(g, sizeof(u64), false);
	search_rules(g, &s);
	emit_label(g, done);
}

/* Its words are like those of the oracles' packets, or are masks of prefixes. */
void declare_rules(struct generator *g, FILE *out)
{
	fputs(".rodata\nrules:\n", out);
	for (u32 i = 0; i < RULES * RULE_BYTES / sizeof(u32); i++) {
		const u32 mask = pick(g, 0, 1, 0xff, 0x03030303, 0x0f0f0f0f, (s32)0x81818181, -1);
		u32 word = (u32)random_u64(&g->gene.choices.filler) & mask;

		if (one_in(g, 8))
			word = ~0U << choose(g, 32);
		fprintf(out, "\t.long %#x\n", one_in(g, 4) ? ~word : word);
	}
}
