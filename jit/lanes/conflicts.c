/* Which accesses to maps give the same results in either order. */
#include "jit/lanes/front.h"

enum { ALIGNMENT_STEPS = 32 }; /* in all, since phis may share their operands */

static u64 demand_on(const struct node *node, u32 arg, u64 demanded)
{
	const bool by_constant = node->arg_count > 1 && arg == 0 && is_const(node->args[1]);
	const u64 constant = by_constant ? (u64)node->args[1]->imm : 0;

	if (node_is(node, IR_COMPARES) && arg < 2)
		return by_constant && (node->cond == COND_TEST || node->cond == COND_CLEAR) ?
			       constant :
			       UINT64_MAX;
	if (node->op == OP_AND && by_constant)
		return demanded & constant;
	if (node->op == OP_SHR && by_constant)
		return demanded << constant % type_bits(node->type);
	return node->op == OP_PHI || node_is(node, IR_BITWISE) ? demanded : UINT64_MAX;
}

/* One pass backwards, in which what goes round a loop is wanted whole. */
static void find_demanded_bits(struct front *front)
{
	const struct ir *ir = front->body;
	u64 *demanded = front->demanded = arena_new(ir->arena, u64, ir->node_count);

	for_each_block(block, ir)
		for_each_phi(phi, block)
			for (u32 i = 0; is_loop_header(block) && i < phi->arg_count; i++)
				demanded[phi->args[i]->id] = UINT64_MAX;
	for (u32 index = ir->blocks.count; index--;)
		for (const struct node *node = ir->blocks.at[index]->last; node; node = node->prev)
			for (u32 i = 0; i < node->arg_count; i++)
				demanded[node->args[i]->id] |=
					demand_on(node, i, demanded[node->id]);
}

void survey_state(struct front *front)
{
	find_demanded_bits(front);
	for_each_block(block, front->body)
		for_each_node(node, block)
			if (effect_of(node)->reads || effect_of(node)->writes)
				vec_push(front->body->arena, &front->stateful, node);
}

/* Whether @value has none of the low @bits. */
static bool is_multiple(const struct node *value, u64 bits, u32 *steps_left)
{
	if (!*steps_left)
		return false;
	--*steps_left;
	if (!(value->may_bits & bits))
		return true;
	if (value->op == OP_MUL)
		return is_multiple(value->args[1], bits, steps_left);
	if (value->op != OP_ADD && value->op != OP_PHI)
		return false;
	for (u32 i = 0; i < value->arg_count; i++)
		if (!is_multiple(value->args[i], bits, steps_left))
			return false;
	return true;
}

static bool is_aligned(const struct node *access)
{
	return !(access->imm % access->bytes) &&
	       is_multiple(access->args[0], access->bytes - 1U, &(u32){ ALIGNMENT_STEPS });
}

static bool has_one_offset(const struct node *access)
{
	return (s64)access->effect->end - access->effect->begin == access->bytes;
}

/* Whether the two accesses start at the same byte, if they overlap at all. */
static bool start_together(const struct node *a, const struct node *b)
{
	if (has_one_offset(a) && has_one_offset(b))
		return a->effect->begin == b->effect->begin;
	return a->bytes == b->bytes && is_aligned(a) && is_aligned(b);
}

/* A carry goes only upwards, so the bits below a count's lowest stay as they are. */
static bool commutes_with_count(const struct front *front, const struct node *count,
				const struct node *other)
{
	const u64 amount = count->args[2]->may_bits;

	if (other->op == OP_COUNT_UP)
		return other->bytes == count->bytes && start_together(count, other);
	return other->op == OP_LOAD && start_together(count, other) &&
	       !(front->demanded[other->id] & low_mask(other->bytes * 8U) & (amount | -amount));
}

struct span {
	u64 first, last;
};

/* The addresses that a node may touch, as far as its own operands tell. */
static struct span span_of(const struct node *node)
{
	const struct node *base = node_is(node, IR_ADDRESS) ? node->args[0] : NULL;
	u64 first = (u64)node->imm, spread = node->bytes - 1U;

	if (base && is_indexed(base)) {
		spread += base->args[0]->may_bits;
		base = base->args[1];
	}
	first += base && is_const(base) ? (u64)base->imm : 0;
	if (!base || !is_const(base) || first + spread < first)
		return (struct span){ 0, UINT64_MAX };
	return (struct span){ first, first + spread };
}

static bool conflict(const struct front *front, const struct node *a, const struct node *b)
{
	if (!effect_changes(effect_of(a), effect_of(b)) &&
	    !effect_changes(effect_of(b), effect_of(a)))
		return false;
	if (span_of(a).last < span_of(b).first || span_of(b).last < span_of(a).first)
		return false;
	if (a->op != OP_COUNT_UP)
		SWAP(a, b);
	return a->op != OP_COUNT_UP || !commutes_with_count(front, a, b);
}

static bool is_warm(const struct node *node)
{
	return node->block->share >= LEAST_WARM_SHARE;
}

/* A cold node must agree with all others, so that no two nodes of the front conflict. */
bool is_free_of_conflicts(const struct front *front, const struct node *node)
{
	vec_for_each(other, &front->stateful)
		if ((is_warm(*other) || !is_warm(node)) && conflict(front, node, *other))
			return false;
	return true;
}

bool disturbs(const struct front *front, const struct node *node)
{
	if (!effect_of(node)->reads && !effect_of(node)->writes)
		return false;
	vec_for_each(other, &front->speculated)
		if (conflict(front, node, *other))
			return true;
	return false;
}
