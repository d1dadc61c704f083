/* Statements, blocks of them, and the bookkeeping that keeps numbers in the registers. */
#include "fuzz/generator/generator.h"

enum {
	CALLEE_SAVED = ALL_REGISTERS & ~CALL_CLOBBERS,
	/* Where nothing is called, arguments can stay put. Five registers are still left over. */
	HOMES_WITHOUT_CALLS = BIT(1) | BIT(2) | BIT(7) | BIT(8) | BIT(9),
};

static const struct statement_kind {
	void (*write)(struct generator *g);
	u8 weight;
	u8 features; /* that it needs */
	bool nests;
} statement_kinds[] = {
	{ gen_arithmetic, 26, 0, false },
	{ gen_relations, 16, 0, false },
	{ gen_load, 20, 0, false },
	{ gen_store, 12, 0, false },
	{ gen_constant, 3, 0, false },
	{ gen_conversion, 7, 0, false },
	{ gen_idiom, 8, 0, false },
	{ gen_narrow, 8, 0, false },
	{ gen_tally, 8, 0, false },
	{ gen_select, 6, 0, false },
	{ gen_leave, 5, 0, false },
	{ gen_pointer_arithmetic, 3, 0, false },
	{ gen_context, 3, 0, false },
	{ gen_long_jump, 2, 0, false },
	{ gen_if, 16, 0, true },
	{ gen_switch, 3, 0, true },
	{ gen_spill, 3, 0, true },
	{ gen_packet_check, 12, 0, true },
	{ gen_atomic, 4, USES_EFFECTS, false },
	{ gen_globals, 4, USES_EFFECTS, true },
	{ gen_either_pointer, 3, USES_EFFECTS, true },
	{ gen_counted_loop, 9, USES_LOOPS, true },
	{ gen_open_loop, 4, USES_LOOPS, true },
	{ gen_strides, 5, USES_LOOPS, false },
	{ gen_total, 10, USES_LOOPS, false },
	{ gen_packet_walk, 3, USES_LOOPS, true },
	{ gen_call, 8, USES_CALLS, true },
	{ gen_helper, 9, USES_HELPERS, true },
	{ gen_map_helper, 13, USES_HELPERS, true },
	{ gen_packet_helper, 8, USES_HELPERS, true },
	{ gen_print, 2, USES_HELPERS, false },
	{ gen_legacy_load, 3, USES_HELPERS, false },
	{ gen_callback, 5, USES_HELPERS, true },
	{ gen_tail_call, 2, USES_HELPERS, true },
};

static u8 any_of(struct generator *g, u16 registers)
{
	for (u32 skipped = choose(g, __builtin_popcount(registers)); skipped; skipped--)
		registers &= registers - 1;
	return __builtin_ctz(registers);
}

u8 any_number(struct generator *g)
{
	const u16 numbers = g->body->scope.numbers;

	return any_of(g, dares(g, DARE_LEAK) && one_in(g, 4) ? ALL_REGISTERS : numbers);
}

u8 take(struct generator *g)
{
	const u8 reg = any_of(g, g->body->scope.numbers);

	g->body->scope.numbers &= ~BIT(reg);
	return reg;
}

void spoil(struct generator *g, u16 registers)
{
	g->body->scope.numbers &= ~registers;
	g->body->scope.spoiled |= registers;
}

u8 take_for_pointer(struct generator *g)
{
	const u8 reg = take(g);

	spoil(g, BIT(reg));
	return reg;
}

void refill(struct generator *g, u16 registers)
{
	struct scope *scope = &g->body->scope;
	const u16 empty = registers & scope->spoiled & ~scope->kept & ~scope->numbers;

	for (u32 reg = 0; reg < REG_FP; reg++) {
		if (!(empty & BIT(reg)) || (dares(g, DARE_LEAK) && one_in(g, 4)))
			continue;
		if (scope->numbers && !one_in(g, 3))
			emit_move(g, reg, any_of(g, scope->numbers));
		else
			emit_load(g, 8, reg, REG_FP, g->body->windows[0].begin + 8 * choose(g, 4));
	}
	scope->numbers |= empty;
}

s16 new_slot(struct generator *g)
{
	g->body->scope.next_slot -= 8;
	return g->body->scope.next_slot;
}

struct home keep(struct generator *g, u8 reg)
{
	struct scope *scope = &g->body->scope;
	const bool calls = g->features & (USES_CALLS | USES_HELPERS);
	const u16 free = (calls ? CALLEE_SAVED : HOMES_WITHOUT_CALLS) & (scope->numbers | BIT(reg));
	struct home home = { .reg = reg };

	if (!free || one_in(g, 5)) {
		home.offset = new_slot(g);
		emit_store(g, 8, REG_FP, home.offset, reg);
		return home;
	}
	if (!(free & BIT(reg)))
		home.reg = any_of(g, free);
	emit_move(g, home.reg, reg);
	spoil(g, BIT(home.reg));
	scope->kept |= BIT(home.reg);
	return home;
}

u8 fetch(struct generator *g, struct home home, u8 spare)
{
	if (!home.offset)
		return home.reg;
	emit_load(g, 8, spare, REG_FP, home.offset);
	return spare;
}

void fetch_into(struct generator *g, u8 dst, struct home home)
{
	emit_move(g, dst, fetch(g, home, dst));
}

u32 fail_label(struct generator *g, u32 otherwise)
{
	struct body *body = g->body;

	if (body->scope.must_release && !dares(g, DARE_RULE))
		return otherwise;
	if (!body->fail_label)
		body->fail_label = new_label(g);
	return body->fail_label;
}

static bool is_allowed(const struct generator *g, const struct statement_kind *kind)
{
	const struct scope *scope = &g->body->scope;
	const u32 forbidden =
		scope->holds_lock && !dares(g, DARE_RULE) ? USES_HELPERS | USES_CALLS : 0;

	return !(kind->features & (~g->features | forbidden)) &&
	       (!kind->nests || scope->nesting < MAX_NESTING);
}

/* A kind's share of the byte's values is fixed, so that a gene keeps its meaning when it moves. */
static const struct statement_kind *kind_of(struct generator *g, u8 byte)
{
	static const struct statement_kind heap = { gen_heap, 0, USES_HEAP | USES_HELPERS, true };
	static const struct statement_kind sleep = { gen_sleep, 0, USES_SLEEP | USES_HELPERS,
						     false };

	if (byte % 7 == 1 && is_allowed(g, &sleep))
		return &sleep;
	if (byte % 2 && is_allowed(g, &heap))
		return &heap;
	for (;; byte = random_u64(&g->gene.choices.spare)) {
		u32 rest = byte;

		for (size_t i = 0; i < ARRAY_SIZE(statement_kinds); i++) {
			const struct statement_kind *kind = &statement_kinds[i];

			if (rest < kind->weight && is_allowed(g, kind))
				return kind;
			rest -= kind->weight;
		}
	}
}

static const struct statement_kind *start_gene(struct generator *g)
{
	static const enum dare kinds[] = { DARE_OVERREACH, DARE_OVERREACH, DARE_ACCESS,
					   DARE_ACCESS,	   DARE_LEAK,	   DARE_RULE };
	struct gene *gene = &g->gene;
	u8 kind, flaw;

	gene->choices = choices_of(g->genes.next, GENE_SIZE);
	g->genes.next += GENE_SIZE;
	kind = choose_byte(&gene->choices);
	flaw = choose_byte(&gene->choices);
	gene->dares = flaw >= FIRST_DARE && flaw < FIRST_BEND ? kinds[flaw % ARRAY_SIZE(kinds)] :
								DARE_NOTHING;
	gene->until_bend = flaw < FIRST_BEND ? -1 : flaw - FIRST_BEND;
	return kind_of(g, kind);
}

/* Frees all that the statement has taken, apart from its homes. */
static void settle(struct generator *g)
{
	struct scope *scope = &g->body->scope;

	scope->numbers |= scope->outer & ~scope->spoiled;
	refill(g, scope->outer);
}

static void statement(struct generator *g)
{
	struct scope *scope = &g->body->scope;
	const struct scope outer = *scope;
	const struct gene outer_gene = g->gene;

	scope->outer = scope->numbers;
	scope->spoiled = scope->kept = 0;
	start_gene(g)->write(g);
	/* A jump past a block has missed what was refilled on the way in. */
	scope->numbers &= ~scope->spoiled;
	scope->kept = 0;
	settle(g);
	*scope = outer;
	g->gene = outer_gene;
}

void statements(struct generator *g, u32 count)
{
	settle(g);
	while (count-- && choices_left(&g->genes) >= GENE_SIZE)
		statement(g);
}

void block(struct generator *g, u32 break_label)
{
	struct scope *scope = &g->body->scope;

	scope->nesting++;
	scope->break_label = break_label;
	statements(g, pick(g, 1, 1, 2, 2, 3, 4, 6, 10));
	scope->nesting--;
}
