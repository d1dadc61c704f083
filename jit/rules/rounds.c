/*
 * Running a loop's rounds at compile time.
 *
 * A round's nodes are made again on a *bench*, a scratch IR, where folding leaves a constant or a
 * formula for each; NULL stands for a value of which nothing is known. Where a test is not decided,
 * both ways are followed. A way ends at the first thing that is not idle, and so wherever a limit
 * of the search is reached. Ways that meet with the same values are followed once.
 */
#include "jit/rules/loop.h"

enum {
	MAX_FORKS = 256,	  /* along one way */
	MAX_ROUND_WORK = 1 << 15, /* about a unit for each node */
	MAX_BUSY_ROUNDS = 32,	  /* in a row, for any packet: the rules have ended, or are none */
	BENCH_BYTES = 256 << 10,  /* before it is cleared between rounds */
	MAX_BENCH_BYTES = 16 << 20,
	BYTES_FOR_WORK = 256, /* a unit, in a round that makes many large boxes */
};

/* An arrival where ways meet. All live values follow from its phis and those of its dominators. */
struct visit {
	const struct visit *above;
	const struct boxes *boxes; /* of the ways on from here */
	struct visit *next_at_block, *next_on_way;
	struct node *phis[];
};

/* What one way overwrites, the next may need, if there is an inner loop. */
struct undo {
	const void **place;
	const void *old;
};

struct explorer {
	struct rule_loop *loop;
	struct arena arena; /* the bench's */
	struct ir bench;
	const void **values;   /* by node id: a struct node */
	const void **contexts; /* by block of the loop: the visit to it or its nearest dominator */
	struct visit **visits; /* likewise: all so far */
	VEC(struct undo) undos;
	u64 budget, work;	 /* left for all rounds, and done in this one */
	bool may_idle, may_exit; /* the round, on some way */
	bool has_read_rule;	 /* any known byte, so far */
};

static void set(struct explorer *e, const void **place, const void *value)
{
	vec_push(e->loop->ir->arena, &e->undos, { place, *place });
	*place = value;
}

static u32 place_in_loop(const struct explorer *e, const struct block *block)
{
	return block->index - e->loop->header->index;
}

static struct node *value_of(const struct explorer *e, struct node *node)
{
	return is_in_loop(e->loop, node->block) ? (struct node *)e->values[node->id] : node;
}

/* Or both unknown. */
static bool are_equal(const struct node *a, const struct node *b)
{
	return a && b ? same_value(a, b) : a == b;
}

/* A node that is yet to be added to the bench, or NULL if an operand is. */
static struct node *with_values(struct explorer *e, const struct node *node)
{
	struct node *copy = clone_for_anywhere(&e->bench, node);

	for (u32 i = 0; i < node->arg_count; i++) {
		copy->args[i] = value_of(e, node->args[i]);
		if (!copy->args[i])
			return NULL;
	}
	return copy;
}

static struct node *evaluate_load(struct explorer *e, struct node *load)
{
	const struct node *base = load->args[0];
	const u8 *bytes = NULL;
	u64 value = 0;

	if (is_const(base))
		bytes = known_bytes(e->loop->subject, load, (u64)base->imm + (u64)load->imm);
	if (!bytes)
		return may_load_early(e->loop, load) ? ir_add_node(&e->bench, load) : NULL;
	e->has_read_rule = true;
	memcpy(&value, bytes, load->bytes);
	return ir_const(&e->bench, value);
}

static struct node *evaluate(struct explorer *e, const struct node *node)
{
	struct node *copy =
		is_arithmetic(node) || node->op == OP_LOAD ? with_values(e, node) : NULL;

	if (!copy)
		return NULL;
	return copy->op == OP_LOAD ? evaluate_load(e, copy) : ir_add_node(&e->bench, copy);
}

static bool is_spent(const struct explorer *e)
{
	return e->work > MAX_ROUND_WORK || e->arena.size > MAX_BENCH_BYTES;
}

/* False at an effect. */
static bool evaluate_block(struct explorer *e, const struct block *block)
{
	for (const struct node *node = block->first; node != block->last; node = node->next) {
		if (has_effect(node) || is_spent(e))
			return false;
		e->work++;
		if (node->op != OP_PHI)
			set(e, &e->values[node->id], evaluate(e, node));
	}
	e->work++;
	return !is_spent(e);
}

static u32 phi_count(const struct block *block)
{
	u32 count = 0;

	for_each_phi(phi, block)
		count++;
	return count;
}

static bool same_visit(const struct visit *a, const struct visit *b, u32 phis)
{
	if (a->above != b->above)
		return false;
	for (u32 i = 0; i < phis; i++)
		if (!are_equal(a->phis[i], b->phis[i]))
			return false;
	return true;
}

/* Gives the boxes of an equal visit, or else NULL, having added a new one to the way's @visits. */
static const struct boxes *visit_join(struct explorer *e, struct edge way, struct visit **visits)
{
	const u32 place = place_in_loop(e, way.block), phis = phi_count(way.block);
	struct visit *visit = arena_alloc(&e->arena, 1, sizeof(*visit) + phis * sizeof(void *));
	u32 i = 0;

	*visit = (struct visit){ e->contexts[place], &everywhere, e->visits[place], *visits };
	for_each_phi(phi, way.block)
		visit->phis[i++] = value_of(e, phi->args[way.index]);
	for (const struct visit *old = e->visits[place]; old; old = old->next_at_block) {
		e->work++;
		if (same_visit(old, visit, phis))
			return old->boxes;
	}
	*visits = e->visits[place] = visit;
	set(e, &e->contexts[place], visit);
	i = 0;
	for_each_phi(phi, way.block)
		set(e, &e->values[phi->id], visit->phis[i++]);
	return NULL;
}

static const struct boxes *end_round(struct explorer *e)
{
	vec_for_each(carried, &e->loop->carried)
		if (!carried->base &&
		    !are_equal(value_of(e, carried->next), value_of(e, carried->phi)))
			return &everywhere;
	e->may_idle = true;
	return &nowhere;
}

/* Takes the edge @way. Gives the boxes from there on, or NULL if its block has to be run. */
static const struct boxes *arrive(struct explorer *e, struct edge way, struct visit **visits)
{
	const struct block *block = way.block;

	if (!is_in_loop(e->loop, block)) {
		e->may_exit = true;
		return &everywhere;
	}
	if (block == e->loop->header)
		return block->preds.at[way.index].block == e->loop->latch ? end_round(e) : NULL;
	set(e, &e->contexts[place_in_loop(e, block)],
	    e->contexts[place_in_loop(e, block->dominator)]);
	return block->preds.count > 1 || has_phis(block) ? visit_join(e, way, visits) : NULL;
}

/* Whether the branch that ends @block can be a limit, which stays at successor @side. */
static bool as_limit(struct explorer *e, const struct block *block, u32 side, u32 arg,
		     struct limit *limit)
{
	const u64 compared = low_mask(block->last->bytes * 8U);

	limit->exit = counted_exit_at(block, side, arg);
	vec_for_each(counter, &e->loop->carried) {
		if (counter->phi != limit->exit.phi || !counter->base ||
		    compared > low_mask(type_bits(counter->type)) ||
		    (counter->base != counter->first &&
		     (counter->base->imm ^ counter->first->imm) & compared) ||
		    !counted_exit_step(&limit->exit, counter->step))
			continue;
		limit->start = counter->first;
		limit->bound = field_for(e->loop, value_of(e, limit->exit.bound));
		return limit->bound != NO_FIELD;
	}
	return false;
}

static bool note_limit(struct rule_loop *loop, const struct limit *limit)
{
	for (const struct limit *old = loop->limits; old < loop->limits + loop->limit_count; old++)
		if (old->exit.block == limit->exit.block)
			return old->bound == limit->bound && old->exit.phi == limit->exit.phi;
	if (loop->limit_count == MAX_COUNTED_EXITS)
		return false;
	loop->limits[loop->limit_count++] = *limit;
	return true;
}

static bool is_way_out(const struct rule_loop *loop, const struct block *block, u32 side)
{
	const struct block *to = block->succs[side].block;

	return !is_in_loop(loop, to) || (to->cold && !block->succs[!side].block->cold);
}

/* Whether only one successor of @block need be followed, and which. @test may be NULL. */
static bool decide(struct explorer *e, const struct block *block, struct node *test, u32 *side)
{
	struct limit limit;
	bool holds;

	if (!test)
		return false;
	fold_comparison(&e->bench, test);
	if (comparison_is_decided(test, &holds)) {
		*side = !holds;
		return true;
	}
	*side = is_way_out(e->loop, block, 0);
	return is_way_out(e->loop, block, !*side) &&
	       (as_limit(e, block, *side, 0, &limit) || as_limit(e, block, *side, 1, &limit)) &&
	       note_limit(e->loop, &limit);
}

static const struct boxes *follow(struct explorer *e, struct edge way, u32 forks);

static const struct boxes *follow_both(struct explorer *e, const struct block *block,
				       const struct node *test, u32 forks)
{
	const struct box *sides[2] = { &whole_box, &whole_box };
	const struct boxes *ends[2];

	if (forks == MAX_FORKS)
		return &everywhere;
	for (u32 side = 0; side < 2; side++)
		ends[side] = follow(e, block->succs[side], forks + 1);
	if (is_spent(e))
		return &everywhere;
	for (u32 side = 0; test && ends[0] != ends[1] && side < 2; side++) {
		struct comparison outcome = comparison_of(test);

		outcome.cond = side ? cond_negate(outcome.cond) : outcome.cond;
		if (ends[side] != &nowhere)
			sides[side] = box_where(e->loop, &e->bench, outcome);
	}
	e->work += ends[0]->count + ends[1]->count;
	return boxes_of_fork(&e->arena, sides, ends);
}

/* Gives the boxes from the block of @way on, or NULL, having moved @way to the next edge. */
static const struct boxes *run_block(struct explorer *e, struct edge *way, u32 forks)
{
	const struct block *block = way->block;
	struct node *test;
	u32 side = 0;

	if (!evaluate_block(e, block))
		return &everywhere;
	if (block->last->op == OP_BRANCH) {
		test = with_values(e, block->last);
		if (!decide(e, block, test, &side))
			return follow_both(e, block, test, forks);
	}
	*way = block->succs[side];
	return NULL;
}

/* Where the rest of the round may not be idle, after the edge @way. */
static const struct boxes *follow(struct explorer *e, struct edge way, u32 forks)
{
	const u32 undo_count = e->undos.count;
	const struct boxes *boxes = NULL;
	struct visit *visits = NULL;

	while (!boxes)
		boxes = arrive(e, way, &visits) ?: run_block(e, &way, forks);
	for (; visits; visits = visits->next_on_way)
		visits->boxes = boxes;
	while (e->undos.count > undo_count) {
		const struct undo undo = vec_pop(&e->undos);

		*undo.place = undo.old;
	}
	return boxes;
}

static void clear_bench(struct explorer *e)
{
	arena_release(&e->arena);
	ir_init(&e->bench, &e->arena, e->loop->ir->vector_bytes, true);
	e->bench.numbers = true;
	e->bench.cursor->index = e->loop->header->index;
}

static struct node *value_at_start(struct explorer *e, const struct carried *carried, u32 round)
{
	if (carried->base)
		return counter_in_round(&e->bench, carried, ir_const(&e->bench, round));
	return carried->is_reset ? carried->first : carried->phi;
}

static const struct boxes *explore_round(struct explorer *e, u32 round)
{
	const struct rule_loop *loop = e->loop;
	const struct boxes *boxes;

	if (e->arena.size > BENCH_BYTES)
		clear_bench(e);
	memset((void *)e->visits, 0, loop->block_count * sizeof(void *));
	e->work = loop->carried.count * 8ULL + loop->block_count / 64;
	e->may_idle = e->may_exit = false;
	vec_for_each(carried, &loop->carried)
		e->values[carried->phi->id] = value_at_start(e, carried, round);
	boxes = follow(e, loop->before->succs[0], 0);
	if (e->arena.size > BENCH_BYTES)
		e->work = MAX(e->work, e->arena.size / BYTES_FOR_WORK);
	e->budget -= MIN(e->work, e->budget);
	return boxes;
}

static void add_entries(struct rule_loop *loop, const struct boxes *boxes, u32 round)
{
	struct arena *arena = loop->ir->arena;

	for (u32 i = 0; i < boxes->count; i++)
		vec_push(arena, &loop->entries,
			 { arena_copy(arena, boxes->at[i], box_size(boxes->at[i]->count)), round });
}

/* The rounds that count end with the last that is idle for some packet. */
static int explore(void *explorer)
{
	struct explorer *e = explorer;
	struct rule_loop *loop = e->loop;

	clear_bench(e);
	if (!find_counters(loop, &e->bench))
		return 0;
	for (u32 round = 0;
	     e->budget && round < MAX_ROUNDS && round - loop->round_count < MAX_BUSY_ROUNDS;
	     round++) {
		const struct boxes *boxes = explore_round(e, round);

		if ((e->may_exit && !e->may_idle) || !counters_keep_step(loop, &e->bench, round) ||
		    loop->entries.count + boxes->count > MAX_BOXES_IN_ALL)
			break;
		add_entries(loop, boxes, round);
		if (boxes != &everywhere && e->has_read_rule)
			loop->round_count = round + 1;
	}
	while (loop->entries.count && vec_last(&loop->entries).round >= loop->round_count)
		loop->entries.count--;
	return 0;
}

static int explore_with_bench(void *explorer)
{
	return arena_try(&((struct explorer *)explorer)->arena, explore, explorer, NULL);
}

u64 explore_rounds(struct rule_loop *loop, u64 budget)
{
	struct arena *arena = loop->ir->arena;
	struct explorer e = {
		.loop = loop,
		.values = arena_new(arena, const void *, loop->ir->node_count),
		.contexts = arena_new(arena, const void *, loop->block_count),
		.visits = arena_new(arena, struct visit *, loop->block_count),
		.budget = budget,
	};
	const int err = arena_try(arena, explore_with_bench, &e, NULL);

	arena_release(&e.arena);
	if (err)
		arena_fail(arena, err);
	return budget - e.budget;
}
