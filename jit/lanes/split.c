/*
 * The front and the rest as bodies of their own. The front keeps in rows each value that the rest
 * needs of it, and the rest starts by finding its packet's site and reading those.
 */
#include "base/bitset.h"
#include "jit/lanes/group.h"
#include "jit/lanes/handover.h"

enum { MAX_RESUMPTIONS = 32 };

/* Every packet pays for a row, and so many restarts cost as much. */
enum { SHARE_FOR_A_ROW = 3 };

struct splitter {
	struct front front;
	struct lanes_plan *plan;
	struct handover handover;
	u32 *needed_from; /* by node id: a bit for each candidate whose rest may use it */
	VEC(struct site *) candidates;
	VEC(const struct node *) values; /* of the front, that any of those needs */
	u32 resumptions;
};

/* By block index, a bit for each candidate from which a way leads there. */
static const u32 *find_reach(const struct splitter *s)
{
	const struct ir *ir = s->front.body;
	u32 *reach = arena_new(ir->arena, u32, ir->blocks.count);

	for (u32 i = 0; i < s->candidates.count; i++)
		reach[s->candidates.at[i]->rest->index] = (u32)BIT(i);
	/* No site is in a loop, so what comes round one has come through its header. */
	for_each_block(block, ir)
		vec_for_each(pred, &block->preds)
			reach[block->index] |= reach[pred->block->index];
	return reach;
}

static void find_needs(struct splitter *s)
{
	const struct ir *ir = s->front.body;
	const u32 *reach = find_reach(s);

	for_each_block(block, ir)
		for_each_node(node, block)
			for (u32 i = 0; i < node->arg_count; i++)
				s->needed_from[node->args[i]->id] |=
					reach[(node->op == OP_PHI ? block->preds.at[i].block :
								    block)
						      ->index];
	for_each_block(block, ir)
		for_each_node(node, block)
			if (s->front.has[node->id] && s->needed_from[node->id])
				vec_push(ir->arena, &s->values, node);
}

static bool is_live(const struct splitter *s, const struct node *value, u32 candidate)
{
	return s->needed_from[value->id] & BIT(candidate) &&
	       dominates(value->block, s->candidates.at[candidate]->last);
}

static void try_to_resume(struct splitter *s, u32 candidate)
{
	const struct site *site = s->candidates.at[candidate];
	u32 rows = 0;

	vec_for_each(value, &s->values)
		if (is_live(s, *value, candidate))
			rows += rows_needed(&s->handover, *value);
	if (s->plan->row_count + rows > MAX_KEPT_ROWS ||
	    (site->exit == EXIT_RESTART && rows * SHARE_FOR_A_ROW > site->last->share))
		return;
	vec_for_each(value, &s->values)
		if (is_live(s, *value, candidate))
			give_rows(&s->handover, *value);
	s->candidates.at[candidate]->exit = FIRST_RESUMPTION + s->resumptions++;
}

/* By block index: whether code that disturbs the front may run from there on. */
static const bool *find_disturbances(const struct front *front)
{
	const struct ir *ir = front->body;
	bool *ahead = arena_new(ir->arena, bool, ir->blocks.count);
	block_list work = { 0 };

	for_each_block(block, ir)
		for_each_node(node, block)
			if (disturbs(front, node))
				vec_push(ir->arena, &work, block);
	while (work.count) {
		const struct block *block = vec_pop(&work);

		if (ahead[block->index])
			continue;
		ahead[block->index] = true;
		vec_for_each(pred, &block->preds)
			vec_push(ir->arena, &work, pred->block);
	}
	return ahead;
}

/* The commonest come first, both for the rows and in the rest's search for a packet's site. */
static void choose_candidates(struct splitter *s)
{
	vec_for_each(site, &s->front.sites) {
		if (site->last->share < LEAST_WARM_SHARE || s->candidates.count == MAX_RESUMPTIONS)
			continue;
		vec_push(s->front.body->arena, &s->candidates, site);
		for (struct site **at = &vec_last(&s->candidates);
		     at > s->candidates.at && at[-1]->last->share < site->last->share; at--)
			SWAP(at[-1], at[0]);
	}
}

static void choose_exits(struct splitter *s)
{
	const bool *disturbs_ahead = find_disturbances(&s->front);

	vec_for_each(site, &s->front.sites)
		site->exit = disturbs_ahead[site->rest->index] ? EXIT_CUT : EXIT_RESTART;
	choose_candidates(s);
	find_needs(s);
	for (u32 i = 0; i < s->candidates.count; i++)
		try_to_resume(s, i);
}

/* The rest will look the key up again, and then not wait for memory. */
static void fetch_ahead(struct ir *ir, const struct node *lookup, struct block *block)
{
	struct node *fetch = ir_clone(ir, lookup);

	fetch->op = OP_FETCH;
	fetch->type = TYPE_VOID;
	ir_insert(block, block->last, fetch);
}

static void make_front(struct splitter *s, struct ir *ir)
{
	const struct copies copies = ir_copy(ir, s->front.body);
	struct block *ends[FIRST_RESUMPTION + MAX_RESUMPTIONS] = { 0 };

	keep_values(&s->handover, ir, &copies);
	vec_for_each(store, &s->front.clearings)
		ir_remove(copies.nodes[(*store)->id]);
	vec_for_each(site, &s->front.sites) {
		struct block *last = copies.blocks[site->last->index];
		const struct node *stop = site->rest->first;

		if (site->last->share >= LEAST_FRONT_SHARE && is_worth_fetching(stop) &&
		    has_operands(&s->front, stop))
			fetch_ahead(ir, copies.nodes[stop->id], last);
		if (!ends[site->exit]) {
			ir->cursor = ends[site->exit] = ir_block(ir);
			ir_add_node(ir, ir_node(ir, OP_LEAVE, TYPE_VOID, 0, NULL))->imm =
				site->exit;
		}
		ir_unlink(last, 0);
		ir_link(ir, last, 0, ends[site->exit]);
	}
	cfg_analyse(ir);
	remove_dead_nodes(ir);
}

static void cut_before_disturbances(const struct splitter *s, const struct rest *rest)
{
	for_each_block(block, s->front.body) {
		for_each_node(node, block) {
			struct node *copy = rest->copies.nodes[node->id], *cut;

			if (!disturbs(&s->front, node))
				continue;
			cut = ir_node(rest->ir, OP_CALL, TYPE_I64,
				      NODE_ARGS(rest->tile, rest->column));
			cut->imm = (s64)(uintptr_t)tile_cut;
			ir_insert(copy->block, copy, cut);
		}
	}
}

/* Leaves the cursor where packets with that exit go, and returns where the others do, if any. */
static struct block *dispatch(const struct splitter *s, const struct rest *rest, u32 exit)
{
	struct ir *ir = rest->ir;
	struct block *taken = ir_block(ir), *other;

	if (exit == FIRST_RESUMPTION + s->resumptions - 1) {
		ir_jump(ir, taken);
		ir->cursor = taken;
		return NULL;
	}
	other = ir_block(ir);
	ir_branch(ir, COMPARE32(COND_NE, read_row(rest, s->plan->exits), ir_const(ir, exit)), other,
		  taken);
	ir->cursor = taken;
	return other;
}

/* What stands for a value of the front at the end of a block. */
struct substitute {
	struct node *value, *by;
	struct block *block;
};

static void make_rest(const struct splitter *s, struct ir *ir)
{
	struct rest rest = { ir, ir_copy(ir, s->front.body), NULL, NULL };
	VEC(struct substitute) substitutes = { 0 };
	struct mender mender;

	batch_new_entry(ir);
	rest.tile = ir_param(ir, 0);
	rest.column = ir_add_node(ir, ir_node(ir, OP_COLUMN, TYPE_I64, 0, NULL));
	vec_for_each(store, &s->front.clearings)
		ir_add_node(ir, ir_clone(ir, *store));
	cut_before_disturbances(s, &rest);
	for (u32 i = 0; i < s->candidates.count; i++) {
		const struct site *site = s->candidates.at[i];
		struct block *other;

		if (site->exit < FIRST_RESUMPTION)
			continue;
		other = dispatch(s, &rest, site->exit);
		vec_for_each(value, &s->values)
			if (is_live(s, *value, i))
				vec_push(ir->arena, &substitutes,
					 { rest.copies.nodes[(*value)->id],
					   hand_over(&s->handover, &rest, (struct node *)*value),
					   ir->cursor });
		ir_jump(ir, rest.copies.blocks[site->rest->index]);
		ir->cursor = other;
	}
	mender = mender_start(ir);
	vec_for_each(substitute, &substitutes)
		mender_define(&mender, substitute->value, substitute->block, substitute->by);
	mender_finish(&mender);
}

bool split_body(struct lanes_plan *plan, const struct ir *body, const struct subject *subject)
{
	struct splitter s = { .plan = plan };
	struct ir *copy = arena_new(body->arena, struct ir, 1);

	if (body->is_irreducible)
		return false;
	ir_copy(copy, body);
	if (convert_stores_to_counts(copy))
		remove_dead_nodes(copy);
	if (peel_loops(copy, subject)) {
		optimise(copy);
		if (fold_known_loads(copy, subject))
			optimise(copy);
	}
	if (!choose_front(&s.front, copy, subject))
		return false;
	s.handover = handover_start(&s.front, plan);
	s.needed_from = arena_new(copy->arena, u32, copy->node_count);
	if (s.front.sites.count)
		plan->exits = plan_rows(plan, 1);
	choose_exits(&s);
	plan->front = arena_new(copy->arena, struct ir, 1);
	make_front(&s, plan->front);
	if (s.resumptions) {
		plan->rest = arena_new(copy->arena, struct ir, 1);
		make_rest(&s, plan->rest);
	}
	return true;
}
