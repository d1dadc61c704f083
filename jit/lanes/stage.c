/*
 * The loops around the code for one group of packets.
 *
 * A load at a computed offset waits some 35 cycles for the vectors before it, and a
 * processor cannot see far enough to start the next group meanwhile. So the code is
 * cut into *stages* at those loads, and each stage is a loop over a *tile* of a few
 * groups, which then overlap. A vector that outlives its stage waits in a row of the
 * frame, with a place for each group. Scalars are cheaper to make again.
 *
 * Four lanes stay in one stage: there the rows would add a fifth to the instructions.
 */
#include "jit/lanes/group.h"

/* A shorter stage would not pay for its loop and its rows. */
enum { MIN_STAGE_NODES = 20, MAX_STAGES = 40, MIN_STAGED_LANES = 8 };

struct stage {
	struct batch_loop loop;
	struct node *column; /* this group's offset in a row */
	struct node *results;
	u32 size;
};

/* What is known of a node of the group's code. */
struct origin {
	const struct stage *stage;
	struct node *row;  /* that holds it for later stages */
	struct node *copy; /* the last one made for such a stage */
	u32 last_user;	   /* an id */
};

/* A row, and the id of the node after which its vector is not needed. */
struct row {
	struct node *address;
	u32 last_user;
};

struct stager {
	struct ir *ir;
	u32 reach; /* of the program, in a packet */
	struct batch_loop tile;
	struct node *tile_last; /* the descriptor at which its last group starts */
	struct stage stages[MAX_STAGES], *stage;
	struct origin *origins; /* by node id */
	VEC(struct row) rows;
	struct node *offsets_row; /* through which each stage gives the next the lanes' offsets */
	bool has_offsets_in_row;
};

static struct node *put_before(struct node *next, struct node *node)
{
	ir_insert(next->block, next, node);
	return node;
}

static struct node *place_in(struct stager *s, struct node *row, const struct stage *stage,
			     struct node *user)
{
	return put_before(user, ir_node(s->ir, OP_ADD, TYPE_I64, NODE_ARGS(row, stage->column)));
}

/* Stores @value there, or for NULL loads it. */
static struct node *access_row(struct stager *s, struct node *row, const struct stage *stage,
			       struct node *value, struct node *next)
{
	struct node *const args[] = { place_in(s, row, stage, next), ir_const(s->ir, 0), value };
	struct node *access = value ? ir_node(s->ir, OP_STORE, TYPE_VOID, 3, args) :
				      ir_node(s->ir, OP_LOAD, TYPE_VECTOR, 2, args);

	access->bytes = (u8)(s->tile.step * sizeof(u32));
	return put_before(next, access);
}

/* Rows are used again, since the tile's packets and tables share the first cache with them. */
static struct node *row_for(struct stager *s, const struct node *vector)
{
	const u32 last_user = s->origins[vector->id].last_user;

	vec_for_each(row, &s->rows) {
		if (row->last_user < vector->id) {
			row->last_user = last_user;
			return row->address;
		}
	}
	vec_push(s->ir->arena, &s->rows, { ir_local(s->ir, ROW_BYTES), last_user });
	return vec_last(&s->rows).address;
}

static struct node *carry(struct stager *s, struct node *vector, struct node *user)
{
	struct origin *origin = &s->origins[vector->id];

	if (!origin->row) {
		struct node *after = vector->next;

		while (after->op == OP_PHI)
			after = after->next;
		origin->row = row_for(s, vector);
		access_row(s, origin->row, origin->stage, vector, after);
	}
	return access_row(s, origin->row, s->stage, NULL, user);
}

/* What stands for @value in the current stage, just before @user. */
static struct node *localise(struct stager *s, struct node *value, struct node *user)
{
	struct origin *origin = &s->origins[value->id];

	if (value->op == OP_PARAM)
		return value->imm ? s->stage->results : s->stage->loop.at.packet;
	if (node_is(value, IR_FLOATS) || origin->stage == s->stage)
		return value;
	if (origin->copy && origin->copy->block == user->block)
		return origin->copy;
	if (value->type == TYPE_VECTOR)
		return origin->copy = carry(s, value, user);
	origin->copy = put_before(user, ir_clone(s->ir, value));
	for (u32 i = 0; i < value->arg_count; i++)
		if (value->args[i] == origin->stage->loop.at.packet)
			origin->copy->args[i] = s->stage->loop.at.packet;
		else
			origin->copy->args[i] = localise(s, value->args[i], origin->copy);
	return origin->copy;
}

static void begin_stage(struct stager *s)
{
	s->stage->loop = batch_within(s->ir, &s->tile);
	s->stage->column =
		ir_binary(s->ir, OP_SUB, TYPE_I64, s->stage->loop.at.verdict, s->tile.at.verdict);
	s->stage->results = s->stage->loop.at.verdict;
}

/* Leaves the cursor after the stage's loop, and returns where the next tile starts. */
static struct position end_stage(struct stager *s)
{
	const struct position next = batch_next(s->ir, s->stage->loop.at, s->tile.step);

	batch_repeat(s->ir, &s->stage->loop, next, s->tile_last);
	return next;
}

/* Lanes keep to a packet's first line where they can. */
static void prefetch_next_tile(struct stager *s)
{
	batch_prefetch(s->ir, &s->stage->loop, TILE_PACKETS, MIN(s->reach, 1));
}

/* Ends the stage with the @store of the lanes' offsets, which the next one reads from a row. */
static void cut_after(struct stager *s, struct node *store)
{
	struct block *rest = ir_block(s->ir);

	s->offsets_row = s->offsets_row ?: ir_local(s->ir, ROW_BYTES);
	s->has_offsets_in_row = true;
	store->args[0] = place_in(s, s->offsets_row, s->stage, store);
	s->ir->cursor = store->block;
	ir_move_tail(store->next, rest);
	if (s->stage == s->stages)
		prefetch_next_tile(s);
	end_stage(s);
	s->stage++;
	begin_stage(s);
	ir_jump(s->ir, rest);
}

static void visit(struct stager *s, struct node *node, bool may_cut)
{
	const bool in_frame = node_is(node, IR_ADDRESS) && node->args[0]->op == OP_FRAME;

	s->origins[node->id].stage = s->stage;
	s->stage->size += !node->block->cold;
	for (u32 i = 0; i < node->arg_count; i++)
		node->args[i] =
			localise(s, node->args[i],
				 node->op == OP_PHI ? node->block->preds.at[i].block->last : node);
	if (in_frame && node->op == OP_LOAD && s->has_offsets_in_row)
		node->args[0] = place_in(s, s->offsets_row, s->stage, node);
	if (!in_frame || node->op != OP_STORE)
		return;
	s->has_offsets_in_row = false;
	if (may_cut && s->stage->size >= MIN_STAGE_NODES && s->stage < s->stages + MAX_STAGES - 1)
		cut_after(s, node);
}

static void arrive(struct stager *s, struct position phis, struct position from)
{
	ir_phi_push(s->ir, phis.packet, from.packet);
	ir_phi_push(s->ir, phis.verdict, from.verdict);
}

static struct position position_phis(struct ir *ir, struct block *block)
{
	return (struct position){ ir_phi(ir, block, TYPE_I64), ir_phi(ir, block, TYPE_I64) };
}

static struct node *packets_before(struct stager *s, struct position end)
{
	return ir_with_const(s->ir, OP_UDIV, TYPE_I32,
			     ir_binary(s->ir, OP_SUB, TYPE_I32, end.verdict, s->tile.at.verdict),
			     sizeof(u32));
}

static void run_scalar_until(struct stager *s, struct position end)
{
	ir_add_node(s->ir, ir_node(s->ir, OP_CALL_SCALAR, TYPE_VOID,
				   NODE_ARGS(s->tile.at.packet, packets_before(s, end),
					     s->tile.at.verdict)));
}

/* No lane has any effect, so the scalar function can simply take the tile as far as this group. */
static struct position hand_over(struct stager *s, struct block *unfit)
{
	struct position at = position_phis(s->ir, unfit);

	vec_for_each(pred, &unfit->preds)
		arrive(s, at, s->origins[pred->block->last->id].stage->loop.at);
	s->ir->cursor = unfit;
	ir_remove(unfit->last);
	at = batch_next(s->ir, at, s->tile.step);
	run_scalar_until(s, at);
	return at;
}

static struct position end_last_stage(struct stager *s, struct block *done)
{
	struct ir *ir = s->ir;

	ir->cursor = done;
	ir_remove(done->last);
	if (s->stage == s->stages)
		prefetch_next_tile(s);
	batch_clear_results(ir, &s->stage->loop);
	return end_stage(s);
}

static void end_tile(struct stager *s, struct block *done, struct block *unfit)
{
	struct ir *ir = s->ir;
	struct block *finished = ir_block(ir);
	const struct position next = position_phis(ir, finished);

	arrive(s, next, end_last_stage(s, done));
	ir_jump(ir, finished);
	arrive(s, next, hand_over(s, unfit));
	ir_jump(ir, finished);
	ir->cursor = finished;
	batch_end(ir, &s->tile, next);
}

static struct block *block_ending_in(const struct ir *ir, enum op op)
{
	u32 i = ir->blocks.count - 1;

	while (ir->blocks.at[i]->last->op != op)
		i--;
	return ir->blocks.at[i];
}

/* A scalar may be made again in any later stage, so a vector that one comes from must last. */
static void note_last_users(struct stager *s)
{
	for_each_block(block, s->ir) {
		for_each_node(node, block) {
			const bool is_remade = node->type != TYPE_VECTOR && node->type != TYPE_VOID;

			for (u32 i = 0; i < node->arg_count; i++) {
				u32 *last = &s->origins[node->args[i]->id].last_user;

				*last = is_remade ? UINT32_MAX : MAX(*last, node->id);
			}
		}
	}
}

void wrap_group(struct ir *ir, const struct subject *subject)
{
	const u32 lanes = ir_lanes(ir);
	struct stager s = { .ir = ir, .reach = subject->facts->packet_reach };
	struct block *const unfit = block_ending_in(ir, OP_TRAP);
	struct block *const done = block_ending_in(ir, OP_RETURN);
	const struct node *const returns = done->last;
	const u32 count = ir->blocks.count;
	struct block *first;

	ir_renumber(ir);
	s.origins = arena_new(ir->arena, struct origin, ir->node_count);
	note_last_users(&s);
	first = batch_new_entry(ir);

	/* Only the scalar loop keeps all of r0, which a raw program's last packet must leave. */
	s.tile = batch_begin(ir, lanes, subject->facts->program->type == KELP_TYPE_RAW);
	s.tile_last = batch_ahead(ir, &s.tile, TILE_PACKETS - lanes);
	s.stage = s.stages;
	begin_stage(&s);
	ir_jump(ir, first);
	for (u32 i = 0; i < count; i++) {
		struct block *block = i ? ir->blocks.at[i] : first;
		const bool may_cut = lanes >= MIN_STAGED_LANES && dominates(block, done);

		for_each_node(node, block)
			if (node->op == OP_PARAM)
				ir_remove(node);
			else
				visit(&s, node, may_cut);
	}
	end_tile(&s, returns->block, unfit);
	cfg_analyse(ir);
}
