/*
 * The loops around the code for one group of packets.
 *
 * A load at a computed offset waits some 35 cycles for the vectors before it, and a
 * processor cannot see far enough to start the next group meanwhile. So the code is
 * cut into *stages* at those loads, and each stage is a loop over a *tile* of a few
 * groups, which then overlap. A vector that outlives its stage waits in a row of the
 * frame, with a place for each group. Scalars are cheaper to make again.
 *
 * A lookup is made for the whole tile, between two stages. Four lanes are cut only for
 * those: there the rows would add a fifth to the instructions.
 */
#include "jit/lanes/group.h"

/* A shorter stage would not pay for its loop and its rows. */
enum { MIN_STAGE_NODES = 20, MAX_STAGES = 40, MIN_STAGED_LANES = 8 };

struct stage {
	struct batch_loop loop;
	struct node *column; /* this group's first word in row 0 */
	u32 size;
};

/* What is known of a node of the group's code. */
struct origin {
	const struct stage *stage;
	u32 row;	   /* 1 more than the one that holds it for later stages, or 0 */
	struct node *copy; /* the last one made for such a stage */
	u32 last_user;	   /* an id */
};

/* A row, and the id of the node after which its vector is not needed. */
struct row {
	u32 number;
	u32 last_user;
};

struct stager {
	struct ir *ir;
	struct lanes_plan *plan;
	struct node *first_row;
	u32 reach; /* of the program, in a packet */
	struct batch_loop tile;
	struct node *tile_last; /* the descriptor at which its last group starts */
	struct stage *stage;
	u32 stage_count;
	struct origin *origins; /* by node id */
	VEC(struct row) rows;
};

static struct node *put_before(struct node *next, struct node *node)
{
	ir_insert(next->block, next, node);
	return node;
}

/* Stores @value there, or for NULL loads it. */
static struct node *access_row(struct stager *s, u32 row, const struct stage *stage,
			       struct node *value, struct node *next)
{
	return put_before(next, ir_access(s->ir, stage->column, (s64)row * ROW_BYTES,
					  (u8)s->ir->vector_bytes, value));
}

/* Rows are used again, since the tile's packets and tables share the first cache with them. */
static u32 row_for(struct stager *s, const struct node *vector)
{
	const u32 last_user = s->origins[vector->id].last_user;

	vec_for_each(row, &s->rows) {
		if (row->last_user < vector->id) {
			row->last_user = last_user;
			return row->number;
		}
	}
	vec_push(s->ir->arena, &s->rows, { plan_rows(s->plan, 1), last_user });
	return vec_last(&s->rows).number;
}

static struct node *carry(struct stager *s, struct node *vector, struct node *user)
{
	struct origin *origin = &s->origins[vector->id];

	if (!origin->row) {
		struct node *after = vector->next;

		while (after->op == OP_PHI)
			after = after->next;
		origin->row = 1 + row_for(s, vector);
		access_row(s, origin->row - 1, origin->stage, vector, after);
	}
	return access_row(s, origin->row - 1, s->stage, NULL, user);
}

/* What stands for @value in the current stage, just before @user. */
static struct node *localise(struct stager *s, struct node *value, struct node *user)
{
	struct origin *origin = &s->origins[value->id];

	if (value->op == OP_PARAM)
		return value->imm == PARAM_COLUMN   ? s->stage->column :
		       value->imm == PARAM_VERDICTS ? s->stage->loop.at.verdict :
						      s->stage->loop.at.packet;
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
	struct ir *ir = s->ir;
	struct node *origin = ir_binary(ir, OP_SUB, TYPE_I64, s->first_row, s->tile.at.verdict);

	s->stage = arena_new(ir->arena, struct stage, 1);
	s->stage_count++;
	s->stage->loop = batch_within(ir, &s->tile);
	s->stage->column = ir_binary(ir, OP_ADD, TYPE_I64, s->stage->loop.at.verdict, origin);
}

/* Leaves the cursor after the stage's loop, and returns where the next tile starts. */
static struct position end_stage(struct stager *s)
{
	const struct position next = batch_next(s->ir, s->stage->loop.at, s->tile.step);

	batch_repeat(s->ir, &s->stage->loop, next, s->tile_last);
	return next;
}

/* Lanes keep to a packet's first line where they can; the rest does not. */
static void prefetch_next_tile(struct stager *s)
{
	if (s->stage_count == 1)
		batch_prefetch(s->ir, &s->stage->loop, TILE_PACKETS,
			       s->plan->rest ? s->reach : MIN(s->reach, 1));
}

static struct node *packets_before(struct stager *s, struct position end)
{
	return ir_with_const(s->ir, OP_UDIV, TYPE_I32,
			     ir_binary(s->ir, OP_SUB, TYPE_I32, end.verdict, s->tile.at.verdict),
			     sizeof(u32));
}

static struct node *row_address(struct stager *s, u32 row)
{
	return ir_frame(s->ir, s->first_row->imm + (s64)row * ROW_BYTES);
}

static void cut_at(struct stager *s, struct node *mark)
{
	const struct tile_lookup *lookup = (const struct tile_lookup *)(uintptr_t)mark->imm;
	struct ir *ir = s->ir;
	struct block *rest = ir_block(ir);
	struct position end;

	ir->cursor = mark->block;
	ir_move_tail(mark->next, rest);
	prefetch_next_tile(s);
	end = end_stage(s);
	if (lookup)
		ir_call(ir, (uintptr_t)tile_look_up,
			NODE_ARGS(ir_const(ir, (uintptr_t)lookup->find),
				  ir_address(ir, lookup->subject), row_address(s, lookup->rows),
				  packets_before(s, end)));
	begin_stage(s);
	ir_jump(ir, rest);
}

static void visit(struct stager *s, struct node *node, bool may_cut)
{
	s->origins[node->id].stage = s->stage;
	s->stage->size += !node->block->cold;
	for (u32 i = 0; i < node->arg_count; i++)
		node->args[i] =
			localise(s, node->args[i],
				 node->op == OP_PHI ? node->block->preds.at[i].block->last : node);
	if (node->op != OP_STAGE)
		return;
	if (node->imm ||
	    (may_cut && s->stage->size >= MIN_STAGE_NODES && s->stage_count < MAX_STAGES))
		cut_at(s, node);
	ir_remove(node);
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

static void run_scalar_until(struct stager *s, struct position end)
{
	ir_add_node(s->ir, ir_node(s->ir, OP_CALL_SCALAR, TYPE_VOID,
				   NODE_ARGS(s->tile.at.packet, packets_before(s, end),
					     s->tile.at.verdict)));
}

/* No lane has any effect, so the scalar function can simply take the tile as far as this group. */
static struct position leave_to_scalar(struct stager *s, struct block *unfit)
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

static void make_recipe(struct stager *s, const struct subject *subject)
{
	struct lanes_plan *plan = s->plan;
	const u32 count = plan->counters.count;

	if (plan->exits == NO_ROW && !count)
		return;
	plan->recipe = tables_add(subject->tables, s->ir->arena,
				  sizeof(*plan->recipe) + count * sizeof(*plan->counters.at));
	plan->recipe->pause = subject->instance->pause;
	plan->recipe->exits = plan->exits;
	plan->recipe->counter_count = count;
	for (u32 i = 0; i < count; i++)
		plan->recipe->counters[i] = plan->counters.at[i];
}

/* One store gives a packet its redirect and clears its status. */
static void set_results(struct stager *s)
{
	const s64 row = (s64)s->plan->redirects * ROW_BYTES;
	struct ir *ir = s->ir;

	if (s->plan->redirects == NO_ROW) {
		batch_clear_results(ir, &s->stage->loop);
		return;
	}
	for (s64 lane = 0; lane < s->tile.step; lane++)
		ir_store(ir, s->stage->loop.at.packet,
			 lane * PACKET_STRIDE + (s64)offsetof(struct kelp_packet, redirect),
			 sizeof(u64),
			 ir_load(ir, s->stage->column, row + lane * LANE_BYTES, LANE_BYTES, 0));
}

static struct position end_last_stage(struct stager *s, struct block *done)
{
	struct ir *ir = s->ir;
	struct position end;

	ir->cursor = done;
	ir_remove(done->last);
	prefetch_next_tile(s);
	set_results(s);
	end = end_stage(s);
	if (s->plan->recipe)
		ir_call(ir, (uintptr_t)tile_finish,
			NODE_ARGS(ir_address(ir, s->plan->recipe), s->first_row, s->tile.at.packet,
				  s->tile.at.verdict, packets_before(s, end)));
	return end;
}

static void end_tile(struct stager *s, struct block *done, struct block *unfit)
{
	struct ir *ir = s->ir;
	struct block *finished = ir_block(ir);
	const struct position next = position_phis(ir, finished);

	arrive(s, next, end_last_stage(s, done));
	ir_jump(ir, finished);
	arrive(s, next, leave_to_scalar(s, unfit));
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

void wrap_group(struct ir *ir, struct lanes_plan *plan, const struct subject *subject)
{
	const u32 lanes = ir_lanes(ir);
	struct stager s = { .ir = ir,
			    .plan = plan,
			    .first_row = ir_local(ir, 0),
			    .reach = subject->facts->packet_reach };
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
	make_recipe(&s, subject);
	end_tile(&s, returns->block, unfit);
	ir_local(ir, plan->row_count * ROW_BYTES); /* at first_row, now that they are all known */
	cfg_analyse(ir);
	remove_dead_nodes(ir);
}
