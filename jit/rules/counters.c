/*
 * A loop's counters, whose next values do not depend on the path through a round.
 *
 * One that starts from a constant may be computed in any way. Its step is guessed from the first
 * rounds, and then checked in each. Any other, such as the fuel in a tail call, must add a
 * constant.
 */
#include "jit/rules/loop.h"

enum { MAX_STEP_NODES = 64 };

struct stepper {
	const struct rule_loop *loop;
	struct ir *bench;
	struct node **values; /* as loop->carried */
	u32 nodes_left;
};

static struct node *value_of(struct stepper *s, struct node *node);

static struct node *value_of_phi(struct stepper *s, const struct node *phi)
{
	struct node *common;

	vec_for_each(carried, &s->loop->carried)
		if (carried->phi == phi)
			return s->values[carried - s->loop->carried.at];
	common = value_of(s, phi->args[0]);
	for (u32 i = 1; common && i < phi->arg_count; i++) {
		const struct node *other = value_of(s, phi->args[i]);

		if (!other || !same_value(common, other))
			return NULL;
	}
	return common;
}

/* NULL if it depends on the path or on memory. */
static struct node *value_of(struct stepper *s, struct node *node)
{
	struct node *copy;

	if (!is_in_loop(s->loop, node->block))
		return node;
	if (!s->nodes_left)
		return NULL;
	s->nodes_left--;
	if (node->op == OP_PHI)
		return value_of_phi(s, node);
	if (!is_arithmetic(node))
		return NULL;
	copy = clone_for_anywhere(s->bench, node);
	for (u32 i = 0; i < node->arg_count; i++) {
		copy->args[i] = value_of(s, node->args[i]);
		if (!copy->args[i])
			return NULL;
	}
	return ir_add_node(s->bench, copy);
}

static struct node *next_value(const struct rule_loop *loop, struct ir *bench, struct node **values,
			       u32 index)
{
	return value_of(&(struct stepper){ loop, bench, values, MAX_STEP_NODES },
			loop->carried.at[index].next);
}

static struct node **new_values(const struct rule_loop *loop, struct ir *bench)
{
	struct node **values = arena_new(bench->arena, struct node *, loop->carried.count);

	for (u32 i = 0; i < loop->carried.count; i++)
		values[i] = loop->carried.at[i].phi;
	return values;
}

/* Of those that are constants before and after; the others are their phis. */
static struct node **after_round(const struct rule_loop *loop, struct ir *bench,
				 struct node **before)
{
	struct node **after = new_values(loop, bench);

	for (u32 i = 0; i < loop->carried.count; i++) {
		struct node *next = is_const(before[i]) ? next_value(loop, bench, before, i) : NULL;

		if (next && is_const(next))
			after[i] = next;
	}
	return after;
}

static void find_known_counters(struct rule_loop *loop, struct ir *bench)
{
	struct node **first = new_values(loop, bench), **second, **third;

	for (u32 i = 0; i < loop->carried.count; i++)
		if (is_const(loop->carried.at[i].first))
			first[i] = loop->carried.at[i].first;
	second = after_round(loop, bench, first);
	third = after_round(loop, bench, second);
	for (u32 i = 0; i < loop->carried.count; i++) {
		struct carried *carried = &loop->carried.at[i];

		if (!is_const(third[i]))
			continue;
		carried->step = (u64)third[i]->imm - (u64)second[i]->imm;
		carried->type = fits_u32(second[i]) && fits_u32(third[i]) ? TYPE_I32 : TYPE_I64;
		carried->base = ir_const(loop->ir, ((u64)second[i]->imm - carried->step) &
							   low_mask(type_bits(carried->type)));
	}
}

static bool may_be(const struct rule_loop *loop, const struct node *node,
		   const struct node *constant, u32 *nodes_left)
{
	if (node->op != OP_PHI || node->block == loop->header || !is_in_loop(loop, node->block))
		return same_value(node, constant);
	for (u32 i = 0; i < node->arg_count && *nodes_left; i++) {
		--*nodes_left;
		if (may_be(loop, node->args[i], constant, nodes_left))
			return true;
	}
	return false;
}

bool find_counters(struct rule_loop *loop, struct ir *bench)
{
	struct node **phis = new_values(loop, bench);
	bool has_known = false;

	find_known_counters(loop, bench);
	for (u32 i = 0; i < loop->carried.count; i++) {
		struct carried *carried = &loop->carried.at[i];
		const struct node *next = carried->base ? NULL : next_value(loop, bench, phis, i);

		has_known |= carried->base && carried->step;
		carried->is_reset =
			!carried->base && is_const(carried->first) &&
			may_be(loop, carried->next, carried->first, &(u32){ MAX_STEP_NODES });
		if (!next || !adds_constant(next, sizeof(u32)) || next->args[0] != carried->phi)
			continue;
		carried->base = carried->first;
		carried->step = (u64)next->args[1]->imm;
		carried->type = next->type;
	}
	return has_known;
}

struct node *counter_in_round(struct ir *ir, const struct carried *counter, struct node *round)
{
	struct node *const distance =
		ir_with_const(ir, OP_MUL, counter->type, round, counter->step);
	struct node *const value = ir_binary(ir, OP_ADD, counter->type, counter->base, distance);

	if (same_value(counter->base, counter->first) &&
	    (counter->type == TYPE_I64 || fits_u32(counter->first)))
		return value;
	return ir_select(ir, COMPARE32(COND_EQ, round, ir_const(ir, 0)), counter->first, value);
}

/* Of the counters that are known; the others are their phis. */
static struct node **values_in_round(const struct rule_loop *loop, struct ir *bench, u32 round)
{
	struct node **values = new_values(loop, bench);

	vec_for_each(counter, &loop->carried)
		if (counter->base && is_const(counter->base))
			values[counter - loop->carried.at] =
				counter_in_round(bench, counter, ir_const(bench, round));
	return values;
}

bool counters_keep_step(const struct rule_loop *loop, struct ir *bench, u32 round)
{
	struct node **after = after_round(loop, bench, values_in_round(loop, bench, round));
	struct node **expected = values_in_round(loop, bench, round + 1);

	for (u32 i = 0; i < loop->carried.count; i++)
		if (!same_value(after[i], expected[i]))
			return false;
	return true;
}
