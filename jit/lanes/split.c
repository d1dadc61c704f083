/*
 * The front and the rest as bodies of their own. The front keeps in rows each value that the rest
 * needs of it, and the rest starts by finding its packet's site and reading those.
 *
 * In lanes every packet lies at PACKET_ADDRESS, so the rest moves pointers into it back. It must
 * know which values those are, or it would let a number become an address.
 */
#include "base/bitset.h"
#include "jit/build/build.h"
#include "jit/lanes/front.h"
#include "jit/lanes/group.h"

enum { MAX_RESUMPTIONS = 32, MAX_KEPT_ROWS = 96, REMAKING_DEPTH = 4 };

/* Every packet pays for a row, and so many restarts cost as much. */
enum { SHARE_FOR_A_ROW = 3 };

/* What a value has to do with where its packet lies. */
enum __attribute__((packed)) tie {
	TIE_NONE,
	TIE_POINTER, /* so near its packet that no small number looks like it */
	TIE_FAR_POINTER,
	TIE_POINTER_OR_SMALL, /* or a number of 32 bits, such as NULL */
	TIE_UNKNOWN,
};

struct splitter {
	struct front front;
	struct lanes_plan *plan;
	enum tie *ties;	  /* by node id */
	u32 *needed_from; /* likewise: a bit for each candidate whose rest may use it */
	u16 *rows;	  /* likewise: 1 more than its first, or 0 */
	VEC(struct site *) candidates;
	VEC(const struct node *) values; /* of the front, that any of those needs */
	u32 resumptions;
};

static bool is_pointer(enum tie tie)
{
	return tie == TIE_POINTER || tie == TIE_FAR_POINTER;
}

static enum tie tie_of_phi(const struct splitter *s, const struct node *phi)
{
	bool has_pointer = false, has_small = false, has_large = false, has_far = false;

	for (u32 i = 0; i < phi->arg_count; i++) {
		const enum tie tie = s->ties[phi->args[i]->id];

		if (!s->front.has[phi->block->preds.at[i].block->last->id])
			continue;
		if (tie == TIE_UNKNOWN)
			return tie;
		has_pointer |= tie != TIE_NONE;
		has_far |= tie == TIE_FAR_POINTER;
		has_small |= !is_pointer(tie);
		has_large |= tie == TIE_NONE && !fits_u32(phi->args[i]);
	}
	if (!has_pointer)
		return TIE_NONE;
	if (has_far)
		return has_small ? TIE_UNKNOWN : TIE_FAR_POINTER;
	return has_large ? TIE_UNKNOWN : has_small ? TIE_POINTER_OR_SMALL : TIE_POINTER;
}

/* A front has too few nodes for such steps to add up to PACKET_ADDRESS. */
static bool is_short_step(const struct node *step)
{
	return fits_u32(step) || (is_const(step) && step->imm == (s32)step->imm);
}

static enum tie tie_of_sum(const struct splitter *s, const struct node *sum)
{
	const bool step_is_first = s->ties[sum->args[0]->id] == TIE_NONE;

	return is_short_step(sum->args[!step_is_first]) ? s->ties[sum->args[step_is_first]->id] :
							  TIE_FAR_POINTER;
}

static enum tie tie_of(const struct splitter *s, const struct node *node)
{
	const u32 first = node->op == OP_SELECT ? 2 : 0;
	u32 tied = 0, pointers = 0;

	if (node->flags & NODE_PACKET_START)
		return TIE_POINTER;
	if (node->op == OP_PHI)
		return tie_of_phi(s, node);
	for (u32 i = first; node_is(node, IR_PURE) && i < node->arg_count; i++) {
		tied += s->ties[node->args[i]->id] != TIE_NONE;
		pointers += is_pointer(s->ties[node->args[i]->id]);
	}
	if (!tied || (node->op == OP_SUB && pointers == 2))
		return TIE_NONE;
	if (node->op == OP_ADD && node->type == TYPE_I64 && tied == 1 && pointers)
		return tie_of_sum(s, node);
	return TIE_UNKNOWN;
}

/* Whether the rest works @value out again from its operands. */
static bool is_remade(const struct splitter *s, const struct node *value)
{
	if (!node_is(value, IR_PURE))
		return false;
	return !value->arg_count || s->ties[value->id] != TIE_NONE ||
	       (adds_constant(value, sizeof(u64)) && fits_u32(value->args[0]) && !fits_u32(value));
}

static u32 row_count(const struct node *value)
{
	return fits_u32(value) ? 1 : 2;
}

/* The further rows that handing @value over takes, or more than there are if it cannot be. */
static u32 rows_needed(const struct splitter *s, const struct node *value, u32 depth)
{
	u32 count = 0;

	if (node_is(value, IR_FLOATS) || s->rows[value->id])
		return 0;
	if (!is_remade(s, value))
		return s->front.is_absent[value->id] || s->ties[value->id] == TIE_UNKNOWN ?
			       MAX_KEPT_ROWS + 1 :
			       row_count(value);
	for (u32 i = 0; i < value->arg_count; i++)
		count += depth ? rows_needed(s, value->args[i], depth - 1) : MAX_KEPT_ROWS + 1;
	return count;
}

static void give_rows(struct splitter *s, const struct node *value)
{
	if (node_is(value, IR_FLOATS) || s->rows[value->id])
		return;
	if (!is_remade(s, value))
		s->rows[value->id] = 1 + plan_rows(s->plan, row_count(value));
	for (u32 i = 0; !s->rows[value->id] && i < value->arg_count; i++)
		give_rows(s, value->args[i]);
}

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

	for_each_block(block, ir) {
		for_each_node(node, block) {
			for (u32 i = 0; i < node->arg_count; i++)
				s->needed_from[node->args[i]->id] |=
					reach[(node->op == OP_PHI ? block->preds.at[i].block :
								    block)
						      ->index];
			if (s->front.has[node->id])
				s->ties[node->id] = tie_of(s, node);
		}
	}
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
			rows += rows_needed(s, *value, REMAKING_DEPTH);
	if (s->plan->row_count + rows > MAX_KEPT_ROWS ||
	    (site->exit == EXIT_RESTART && rows * SHARE_FOR_A_ROW > site->last->share))
		return;
	vec_for_each(value, &s->values)
		if (is_live(s, *value, candidate))
			give_rows(s, *value);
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

static void keep(struct ir *ir, struct node *value, u32 row)
{
	struct node *kept = ir_node(ir, OP_KEEP, TYPE_VOID, NODE_ARGS(value));
	struct node *next = value->next;

	while (next->op == OP_PHI)
		next = next->next;
	kept->imm = row;
	kept->bytes = (u8)(row_count(value) * sizeof(u32));
	ir_insert(value->block, next, kept);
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

	for_each_block(block, s->front.body)
		for_each_node(node, block)
			if (s->rows[node->id])
				keep(ir, copies.nodes[node->id], s->rows[node->id] - 1U);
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

/* The rest, as it is being made. */
struct rest {
	struct ir *ir;
	struct copies copies;
	struct node *tile, *column;
};

static struct node *read_row(const struct rest *rest, u32 row)
{
	return ir_load(rest->ir, rest->column, (s64)row * ROW_BYTES, sizeof(u32), NODE_STABLE);
}

static struct node *read_kept(const struct splitter *s, const struct rest *rest,
			      const struct node *value)
{
	const u32 row = s->rows[value->id] - 1U;
	struct ir *ir = rest->ir;
	struct node *kept = read_row(rest, row), *data, *moved;

	if (row_count(value) == 2)
		kept = ir_binary(ir, OP_OR, TYPE_I64, kept,
				 ir_with_const(ir, OP_SHL, TYPE_I64, read_row(rest, row + 1), 32));
	if (s->ties[value->id] == TIE_NONE) {
		kept->may_bits &= value->may_bits;
		return kept;
	}
	data = build_input(ir, PACKET_MEMBER(data));
	moved = ir_binary(ir, OP_ADD, TYPE_I64, data,
			  ir_with_const(ir, OP_SUB, TYPE_I64, kept, PACKET_ADDRESS));
	if (is_pointer(s->ties[value->id]))
		return moved;
	return ir_select(ir, COMPARE64(COND_UGT, kept, ir_const(ir, UINT32_MAX)), moved, kept);
}

static struct node *hand_over(const struct splitter *s, const struct rest *rest, struct node *value)
{
	struct node *copy;

	if (node_is(value, IR_FLOATS))
		return value;
	if (s->rows[value->id])
		return read_kept(s, rest, value);
	copy = ir_clone(rest->ir, value);
	for (u32 i = 0; i < value->arg_count; i++)
		copy->args[i] = hand_over(s, rest, value->args[i]);
	return ir_add_node(rest->ir, copy);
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
					   hand_over(s, &rest, (struct node *)*value),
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
	s.ties = arena_new(copy->arena, enum tie, copy->node_count);
	s.needed_from = arena_new(copy->arena, u32, copy->node_count);
	s.rows = arena_new(copy->arena, u16, copy->node_count);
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
