/* Sleeps, across which all that enclosing statements keep has to be frozen. */
#include <linux/bpf.h>

#include "fuzz/generator/generator.h"

/* The functions that are still being written are the callers of this one. */
static bool may_sleep(const struct generator *g)
{
	for (u32 i = 1; i < g->function_count; i++)
		if (!g->functions[i].text && g->functions[i].kind != FUNCTION_LOCAL)
			return false;
	return !g->body->scope.must_release && !g->body->scope.pins_packet;
}

void emit_sleep(struct generator *g)
{
	struct body *body = g->body;
	const u32 after = new_label(g);

	if (body->scope.numbers && one_in(g, 2))
		emit_move(g, 1, any_number(g));
	else
		emit_constant(g, 1, 2);
	spoil(g, CALL_CLOBBERS);
	emit_text(g, "call kelp_next");
	emit_if(g, 64, 0, JMP_JEQ, 0, fail_label(g, after));
	put_back(g, body->context, 0);
	emit_label(g, after);
	body->function->sleeps = true;
	g->epoch++;
}

/* Keeps the packet's edges across the sleep, and subtracts them after it. */
static void sleep_with_edges(struct generator *g)
{
	static const enum field_kind edges[] = { FIELD_DATA_END, FIELD_DATA };
	s16 slots[ARRAY_SIZE(edges)];

	spoil(g, BIT(1));
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		slots[i] = new_slot(g);
		load_edge(g, 1, edges[i]);
		emit_store(g, 8, REG_FP, slots[i], 1);
	}
	emit_sleep(g);
	emit_load(g, 8, 0, REG_FP, slots[0]);
	emit_load(g, 8, 1, REG_FP, slots[1]);
	if (g->gene.dares)
		load_edge(g, 1, FIELD_DATA);
	emit_alu_reg(g, any_width(g), ALU_SUB, 0, 1);
	g->body->scope.numbers |= BIT(0);
}

/* Leaves a key on the stack, which after the sleep only a helper reads. */
static void sleep_with_key(struct generator *g)
{
	const s16 slot = new_slot(g);

	emit_store_constant(g, 4, REG_FP, slot, pick(g, 1, 2, 3));
	emit_sleep(g);
	emit_map(g, 1, any_map(g, BIT(BPF_MAP_TYPE_PERCPU_ARRAY)));
	emit_move(g, 2, REG_FP);
	emit_alu(g, 64, ALU_ADD, 2, slot);
	emit_helper(g, BPF_FUNC_map_lookup_elem);
	emit_if(g, 64, 0, JMP_JNE, 0, fail_label(g, 0));
}

/* The stack may be elsewhere when the program wakes. */
static void sleep_with_pointer(struct generator *g)
{
	const u8 reg = take_for_pointer(g);
	struct home home;

	make_pointer(g, reg, g->body->areas, 8);
	home = keep(g, reg);
	emit_sleep(g);
	emit_load(g, 8, 0, fetch(g, home, 0), 0);
	g->body->scope.numbers |= BIT(0);
	settle(g);
	tally(g, 0);
}

void gen_sleep(struct generator *g)
{
	if (!may_sleep(g) && !g->gene.dares)
		return;
	if (one_in(g, 4))
		sleep_with_edges(g);
	else if (one_in(g, 3))
		sleep_with_pointer(g);
	else if (one_in(g, 3) && !g->body->scope.must_release)
		sleep_with_key(g);
	else
		emit_sleep(g);
}
