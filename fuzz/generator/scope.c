/* The bookkeeping that keeps numbers in the registers, and finds homes for all else. */
#include "fuzz/generator/generator.h"

enum {
	CALLEE_SAVED = ALL_REGISTERS & ~CALL_CLOBBERS,
	/* Where nothing is called, arguments can stay put. Five registers are still left over. */
	HOMES_WITHOUT_CALLS = BIT(1) | BIT(2) | BIT(7) | BIT(8) | BIT(9),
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
			emit_load(g, 8, reg, REG_FP,
				  g->body->areas[0].begin + 8 * choose(g, REFILL_WORDS));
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

u8 fetch(struct generator *g, struct home home, u8 scratch)
{
	if (!home.offset)
		return home.reg;
	emit_load(g, 8, scratch, REG_FP, home.offset);
	return scratch;
}

void fetch_into(struct generator *g, u8 dst, struct home home)
{
	emit_move(g, dst, fetch(g, home, dst));
}

void put_back(struct generator *g, struct home home, u8 src)
{
	if (home.offset)
		emit_store(g, 8, REG_FP, home.offset, src);
	else
		emit_move(g, home.reg, src);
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

void settle(struct generator *g)
{
	struct scope *scope = &g->body->scope;

	scope->numbers |= scope->outer & ~scope->spoiled;
	refill(g, scope->outer);
}

void rejoin(struct generator *g, const struct scope *before)
{
	struct scope *scope = &g->body->scope;
	const u16 spoiled = scope->spoiled;

	/* A jump past a block has missed what was refilled on the way in. */
	*scope = *before;
	spoil(g, spoiled);
	settle(g);
}
