/*
 * Scouting: a program with large hash maps would wait for memory twice in each lookup,
 * one packet after another. Its keys mostly depend on the packet alone, so lanes work out
 * their hashes for a whole tile first, and the buckets and elements are fetched together.
 *
 * The *scout* is a copy of the body as far as those lookups, without effects or loops.
 * Where a branch depends on anything but the packet, it guesses. A wrong guess
 * only fetches the wrong memory, since the scalar function then does all the real work.
 */
#include "jit/lanes/lanes.h"
#include "jit/opt/opt.h"

struct scout {
	struct ir *ir;
	struct lanes_plan *plan;
	u32 *lookups_ahead;    /* by the index of the body's block: the most on any way on */
	struct block **blocks; /* likewise: its copy, once an edge leads there */
	struct node **phis;    /* by the id of the body's node */
	struct node **values;  /* likewise; NULL unless it depends on the packet alone */
	struct block *done;
};

static u32 lookups_beyond(const struct scout *s, const struct block *block, u32 side)
{
	const u32 next = block->succs[side].block->index;

	return next > block->index ? s->lookups_ahead[next] : 0;
}

static void count_lookups(struct scout *s, const struct ir *body)
{
	for (u32 i = body->blocks.count; i--;) {
		const struct block *block = body->blocks.at[i];

		for (u32 side = 0; side < block->succ_count; side++)
			s->lookups_ahead[i] =
				MAX(s->lookups_ahead[i], lookups_beyond(s, block, side));
		for_each_node(node, block)
			s->lookups_ahead[i] += node->op == OP_LOOKUP;
	}
}

static struct node *value_of(const struct scout *s, struct node *node)
{
	return is_const(node) ? ir_const(s->ir, (u64)node->imm) : s->values[node->id];
}

/* A copy that is in no block yet, or NULL if an operand has no value. */
static struct node *copy_of(const struct scout *s, const struct node *node)
{
	struct node *copy;

	for (u32 i = 0; i < node->arg_count; i++)
		if (!value_of(s, node->args[i]))
			return NULL;
	copy = ir_clone(s->ir, node);
	for (u32 i = 0; i < node->arg_count; i++)
		copy->args[i] = value_of(s, node->args[i]);
	return copy;
}

/* The scout's lookups name a map by its place in the plan. */
static void copy_lookup(struct scout *s, const struct node *lookup)
{
	struct lanes_plan *plan = s->plan;
	struct node *copy = copy_of(s, lookup);
	u32 place = 0;

	while (place < plan->map_count && plan->maps[place] != (uintptr_t)lookup->imm)
		place++;
	if (!copy || place == MAX_SCOUTED_MAPS)
		return;
	plan->maps[place] = (uintptr_t)lookup->imm;
	plan->map_count = MAX(plan->map_count, place + 1);
	copy->imm = place;
	ir_add_node(s->ir, copy);
}

static void copy_node(struct scout *s, const struct node *node)
{
	const bool is_foreseeable = node->op == OP_LOAD ? node->flags & NODE_IN_PACKET :
							  node->op != OP_PACKET && is_cheap(node);
	struct node *copy = is_foreseeable ? copy_of(s, node) : NULL;

	if (copy)
		s->values[node->id] = ir_add_node(s->ir, copy);
}

/* Makes successor @index of the cursor's block the copy of where that @side of @block leads. */
static void copy_edge(struct scout *s, u32 index, const struct block *block, u32 side)
{
	const struct edge edge = block->succs[side];
	struct block **to = &s->blocks[edge.block->index];
	struct ir *ir = s->ir;

	if (!lookups_beyond(s, block, side)) {
		ir_link(ir, ir->cursor, index, s->done);
		return;
	}
	*to = *to ?: ir_block(ir);
	ir_link(ir, ir->cursor, index, *to);
	for_each_phi(phi, edge.block) {
		struct node *value = value_of(s, phi->args[edge.index]), **copy = &s->phis[phi->id];

		*copy = *copy ?: ir_phi(ir, *to, TYPE_I64);
		ir_phi_push(ir, *copy, value ?: ir_const(ir, 0));
		if (value)
			s->values[phi->id] = *copy;
	}
}

/* The guess is the side with more lookups ahead. */
static void copy_end(struct scout *s, const struct block *block)
{
	struct node *branch = block->succ_count == 2 ? copy_of(s, block->last) : NULL;

	ir_add_node(s->ir, branch ?: ir_node(s->ir, OP_JUMP, TYPE_VOID, 0, NULL));
	if (branch) {
		copy_edge(s, 0, block, 0);
		copy_edge(s, 1, block, 1);
	} else if (block->succ_count) {
		copy_edge(s, 0, block,
			  block->succ_count == 2 &&
				  lookups_beyond(s, block, 1) >= lookups_beyond(s, block, 0));
	} else {
		ir_link(s->ir, s->ir->cursor, 0, s->done);
	}
}

bool build_scout(struct ir *out, const struct ir *body, struct lanes_plan *plan)
{
	struct scout s = { .ir = out, .plan = plan };

	s.lookups_ahead = arena_new(body->arena, u32, body->blocks.count);
	count_lookups(&s, body);
	if (!s.lookups_ahead[0])
		return false;
	s.blocks = arena_new(body->arena, struct block *, body->blocks.count);
	s.phis = arena_new(body->arena, struct node *, body->node_count);
	s.values = arena_new(body->arena, struct node *, body->node_count);
	ir_init(out, body->arena, body->vector_bytes, true);
	s.blocks[0] = out->cursor;
	s.done = ir_block(out);
	for_each_block(block, body) {
		out->cursor = s.blocks[block->index];
		if (!out->cursor)
			continue;
		for_each_node(node, block)
			(node->op == OP_LOOKUP ? copy_lookup : copy_node)(&s, node);
		copy_end(&s, block);
	}
	out->cursor = s.done;
	ir_return(out, ir_const(out, 0));
	cfg_analyse(out);
	optimise(out);
	return plan->map_count;
}

void remove_lookups(struct ir *ir)
{
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->op == OP_LOOKUP)
				ir_remove(node);
}
