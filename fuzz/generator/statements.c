/* From genes to statements, and blocks of them. */
#include "fuzz/generator/generator.h"

static const struct statement_kind {
	void (*write)(struct generator *g);
	u8 weight;   /* at least a 256th of the sum */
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
	{ gen_tally, 10, 0, false },
	{ gen_select, 7, 0, false },
	{ gen_leave, 5, 0, false },
	{ gen_pointer_arithmetic, 3, 0, false },
	{ gen_context, 4, 0, false },
	{ gen_long_jump, 2, 0, false },
	{ gen_if, 16, 0, true },
	{ gen_switch, 3, 0, true },
	{ gen_jump_table, 3, USES_EFFECTS, true },
	{ gen_ordered_access, 2, USES_EFFECTS, false },
	{ gen_library_call, 5, USES_HELPERS, false },
	{ gen_spill, 3, 0, true },
	{ gen_packet_check, 12, 0, true },
	{ gen_atomic, 4, USES_EFFECTS, false },
	{ gen_globals, 4, USES_EFFECTS, true },
	{ gen_either_pointer, 3, USES_EFFECTS, true },
	{ gen_masked_pointer, 2, USES_EFFECTS, false },
	{ gen_address, 5, USES_EFFECTS, true },
	{ gen_counted_loop, 18, USES_LOOPS, true },
	{ gen_open_loop, 3, USES_LOOPS, true },
	{ gen_strides, 4, USES_LOOPS, false },
	{ gen_total, 12, USES_LOOPS, false },
	{ gen_rule_loop, 6, USES_LOOPS, false },
	{ gen_packet_walk, 3, USES_LOOPS, true },
	{ gen_call, 12, USES_CALLS, true },
	{ gen_helper, 9, USES_HELPERS, true },
	{ gen_reservation, 2, USES_HELPERS, true },
	{ gen_lent, 5, USES_HELPERS, true },
	{ gen_packet_helper, 15, USES_HELPERS, true },
	{ gen_print, 2, USES_HELPERS, false },
	{ gen_legacy_load, 3, USES_HELPERS, false },
	{ gen_callback, 5, USES_HELPERS, true },
	{ gen_tail_call, 2, USES_HELPERS, true },
	{ gen_iterator, 3, USES_HELPERS | USES_LOOPS, true },
	{ gen_dynptr, 4, USES_HELPERS, true },
	{ gen_timer, 3, USES_HELPERS, true },
	{ gen_probe, 2, USES_HELPERS, true },
	{ gen_string, 2, USES_HELPERS, true },
	{ gen_search, 4, USES_HELPERS, true },
	{ gen_lookups, 26, USES_HELPERS | USES_MAPS, true },
	{ gen_sleep, 46, USES_HELPERS | USES_SLEEP, false },
	{ gen_heap, 150, USES_HELPERS | USES_HEAP, true },
};

static bool is_allowed(const struct generator *g, const struct statement_kind *kind)
{
	const struct scope *scope = &g->body->scope;
	u32 forbidden = ~g->features;

	if (scope->holds_lock && !dares(g, DARE_RULE))
		forbidden |= USES_HELPERS | USES_CALLS;
	if (scope->loop_depth == g->max_loop_depth)
		forbidden |= USES_LOOPS;
	return !(kind->features & forbidden) && (!kind->nests || scope->nesting < MAX_NESTING);
}

/* @share is out of 256. */
static const struct statement_kind *kind_at(u8 share)
{
	const struct statement_kind *kind = statement_kinds;
	u32 sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(statement_kinds); i++)
		sum += statement_kinds[i].weight;
	for (u32 rest = share * sum / 256; rest >= kind->weight; kind++)
		rest -= kind->weight;
	return kind;
}

/* It depends on little but @byte, so that a gene keeps its meaning when it moves or gets a flaw. */
static const struct statement_kind *kind_of(const struct generator *g, u8 byte, u32 feature)
{
	struct random others = { byte };
	const struct statement_kind *kind = kind_at(byte);

	while (!is_allowed(g, kind) || feature & ~kind->features)
		kind = kind_at(random_u64(&others));
	return kind;
}

static struct gene gene_of(struct choices choices, u8 flaw)
{
	static const enum dare kinds[] = { DARE_OVERREACH, DARE_OVERREACH, DARE_ACCESS,
					   DARE_ACCESS,	   DARE_LEAK,	   DARE_RULE };
	struct gene gene = { choices, DARE_NOTHING, -1 };

	_Static_assert(FIRST_DARE + ARRAY_SIZE(kinds) == FIRST_BEND, "a value for each dare");
	if (flaw >= FIRST_BEND)
		gene.until_bend = choices.end[-1] % (3 << (flaw - FIRST_BEND));
	else if (flaw >= FIRST_DARE)
		gene.dares = kinds[flaw - FIRST_DARE];
	return gene;
}

static bool has_gene(const struct generator *g)
{
	return choices_left(&g->genes) >= GENE_SIZE;
}

/* Makes the next gene the current one, and returns the byte that gives its kind. */
static u8 start_gene(struct generator *g)
{
	struct choices choices = { .filler = { random_u64(&g->genes.filler) } };
	u8 kind, flaw = 0;

	if (has_gene(g)) {
		choices = choices_of(g->genes.next, GENE_SIZE);
		g->genes.next += GENE_SIZE;
	}
	kind = choose_byte(&choices);
	if (choices_left(&choices))
		flaw = choose_byte(&choices);
	g->gene = gene_of(choices, flaw);
	return kind;
}

void statement_with(struct generator *g, u32 feature)
{
	const struct gene outer_gene = g->gene;
	struct scope *scope = &g->body->scope, outer, start;
	const struct statement_kind *kind;

	settle(g);
	outer = *scope;
	scope->outer = scope->numbers;
	scope->spoiled = scope->kept = 0;
	start = *scope;
	kind = kind_of(g, start_gene(g), feature);
	if (!scope->nesting)
		g->used_features |= kind->features;
	scope->loop_depth += !!(kind->features & USES_LOOPS);
	kind->write(g);
	rejoin(g, &start);
	*scope = outer;
	g->gene = outer_gene;
}

void statements(struct generator *g, u32 count)
{
	settle(g);
	while (count-- && has_gene(g))
		statement_with(g, 0);
}

void block(struct generator *g, u32 break_label)
{
	struct scope *scope = &g->body->scope;

	scope->nesting++;
	scope->break_label = break_label;
	statements(g, pick(g, 1, 1, 2, 2, 3, 4, 6, 10));
	scope->nesting--;
}
