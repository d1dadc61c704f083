/* The lanes function: its loop over groups, and the body's control flow as masks. */
#include "jit/lanes.h"

/* What scalar code pays for a packet's mispredicted branches, counted in nodes. */
enum { MISPREDICTION_NODES = 150 };

/* How the lanes pass through a block of the body. */
struct edge_masks {
	struct node *entering;
	struct lane_test taken;
	struct node *of[2]; /* each way out */
};

static bool can_run_in_lanes(const struct ir *body)
{
	if (body->has_cycles)
		return false;
	for_each_block(block, body)
		for_each_node(node, block)
			if (node_is(node, IR_EFFECT) && !node_is(node, IR_ENDS))
				return false;
	return true;
}

static struct node *arriving_mask(const struct edge_masks *masks, const struct block *block, u32 i)
{
	const struct edge pred = block->preds.at[i];

	return masks[pred.block->index].of[pred.index];
}

static struct node *block_mask(struct lanes *l, const struct edge_masks *masks,
			       const struct block *block)
{
	struct node *mask = ir_splat(l->ir, block->preds.count ? 0 : UINT32_MAX);

	for (u32 i = 0; i < block->preds.count; i++)
		mask = lanes_op(l, OP_OR, mask, arriving_mask(masks, block, i));
	return mask;
}

/* One edge's mask is never needed. Spare the dearest: the one that gathers most edges. */
static u32 default_edge(const struct block *block)
{
	u32 best = 0;

	for (u32 i = 1; i < block->preds.count; i++)
		if (block->preds.at[i].block->preds.count >
		    block->preds.at[best].block->preds.count)
			best = i;
	return best;
}

static struct wide merge(struct lanes *l, const struct edge_masks *masks, const struct node *phi)
{
	const u32 rest = default_edge(phi->block);
	struct wide value = lanes_value(l, phi->args[rest]);

	for (u32 i = 0; i < phi->arg_count; i++)
		if (!same_value(phi->args[i], phi->args[rest]))
			value = lanes_blend(l, arriving_mask(masks, phi->block, i),
					    lanes_value(l, phi->args[i]), value);
	return value;
}

static struct lane_test leaves_by(struct lane_test taken, u32 side)
{
	return (struct lane_test){ taken.mask, taken.negated != side };
}

static struct lane_test either(struct lanes *l, struct lane_test a, struct lane_test b)
{
	if (a.negated == b.negated)
		return (struct lane_test){ lanes_op(l, a.negated ? OP_AND : OP_OR, a.mask, b.mask),
					   a.negated };
	if (a.negated)
		SWAP(a, b);
	return (struct lane_test){ lanes_op(l, OP_ANDN, a.mask, b.mask), true };
}

/* The side of @block that leads where its only predecessor's other side does, or -1. */
static int shared_exit(const struct block *block)
{
	const struct edge *pred = block->preds.at;

	if (block->preds.count != 1 || pred->block->succ_count != 2)
		return -1;
	for (int side = 0; side < 2; side++)
		if (block->succs[side].block == pred->block->succs[!pred->index].block &&
		    !has_phis(block->succs[side].block))
			return side;
	return -1;
}

/* A run of branches to one block is one test, which halves the work and shortens its chain. */
static void split(struct lanes *l, struct edge_masks *all, const struct block *block)
{
	struct edge_masks *masks = &all[block->index];
	int side;

	masks->entering = masks->of[0] = l->block_masks[block->index];
	if (block->last->op != OP_BRANCH)
		return;
	masks->taken = lanes_compare(l, block->last);
	side = shared_exit(block);
	if (side >= 0) {
		const struct edge pred = block->preds.at[0];
		struct edge_masks *before = &all[pred.block->index];

		masks->taken = leaves_by(either(l, leaves_by(before->taken, !pred.index),
						leaves_by(masks->taken, (u32)side)),
					 (u32)side);
		masks->entering = before->entering;
		before->of[!pred.index] = ir_splat(l->ir, 0);
	}
	masks->of[masks->taken.negated] = lanes_op(l, OP_AND, masks->taken.mask, masks->entering);
	masks->of[!masks->taken.negated] = lanes_op(l, OP_ANDN, masks->taken.mask, masks->entering);
}

/* Returns the verdicts. */
static struct node *flatten_body(struct lanes *l)
{
	struct edge_masks *masks =
		arena_new(l->ir->arena, struct edge_masks, l->body->blocks.count);
	struct node *verdicts = NULL;

	for_each_block(block, l->body) {
		l->block_masks[block->index] = block_mask(l, masks, block);
		for (const struct node *node = block->first; node != block->last;
		     node = node->next) {
			struct wide value =
				node->op == OP_PHI ? merge(l, masks, node) : lanes_compute(l, node);

			if (fits_u32(node))
				value.high = ir_splat(l->ir, 0);
			l->values[node->id] = value;
		}
		split(l, masks, block);
		if (block->last->op == OP_RETURN)
			verdicts = lanes_value(l, block->last->args[0]).low;
	}
	return verdicts ? verdicts : ir_splat(l->ir, 0);
}

void lanes_goto_if_any(struct lanes *l, struct node *mask, struct block *yes)
{
	struct node *any = ir_unary(l->ir, OP_ANY, TYPE_I32, 0, mask);
	struct block *no = ir_block(l->ir);

	ir_branch(l->ir, COMPARE32(COND_NE, any, ir_const(l->ir, 0)), yes, no);
	l->ir->cursor = no;
}

/* The lanes whose packet is shorter than a window, or of a length that must be refused. */
static struct node *unfit_lanes(struct lanes *l, s64 exact_len)
{
	struct node *len = lanes_descriptor_word(l, offsetof(struct kelp_packet, len));
	const u32 least = (u32)MAX(exact_len, WINDOW_BYTES);
	const u32 most = exact_len < 0 ? KELP_MAX_PACKET : (u32)exact_len;

	return lanes_op(l, OP_OR, lanes_op(l, OP_GT, ir_splat(l->ir, least), len),
			lanes_op_const(l, OP_GT, len, most));
}

static bool is_complete(const struct ir *ir)
{
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->op == OP_UNAVAILABLE)
				return false;
	return true;
}

bool build_lanes(struct ir *out, const struct ir *body, const struct subject *subject, u32 lanes)
{
	struct lanes l = { .ir = out, .body = body, .subject = subject, .count = lanes };
	struct block *unfit, *next;

	if (subject->is_tail_target || subject->facts->needs_run || !can_run_in_lanes(body))
		return false;
	ir_init(out, body->arena, true);
	l.values = arena_new(out->arena, struct wide, body->node_count);
	l.block_masks = arena_new(out->arena, struct node *, body->blocks.count);
	lanes_plan_loads(&l);
	unfit = ir_block(out);
	next = ir_block(out);
	/* Only the scalar loop keeps all of r0, which a raw program's last packet must leave. */
	l.loop = batch_begin(out, lanes, subject->facts->program->type == KELP_TYPE_RAW);
	if (subject->facts->packet_reach)
		batch_prefetch(out, &l.loop);
	lanes_goto_if_any(&l, unfit_lanes(&l, subject->facts->exact_len), unfit);
	ir_store(out, l.loop.verdict, 0, (u8)(lanes * sizeof(u32)), flatten_body(&l));
	batch_clear_results(out, &l.loop);
	ir_jump(out, next);

	out->cursor = unfit;
	unfit->cold = true;
	ir_add_node(out, ir_node(out, OP_CALL_SCALAR, TYPE_VOID,
				 NODE_ARGS(l.loop.packet, ir_const(out, lanes), l.loop.verdict)));
	ir_jump(out, next);

	out->cursor = next;
	batch_end(out, &l.loop);
	cfg_analyse(out);
	optimise(out);
	return is_complete(out);
}

static u32 count_nodes(const struct block *block)
{
	u32 count = 0;

	for_each_node(node, block)
		count++;
	return count;
}

bool lanes_pay_off(const struct ir *lanes, const struct ir *body, u32 count)
{
	u32 *path = arena_new(body->arena, u32, body->blocks.count);
	u64 longest = 0, vector_nodes = 0;

	for_each_block(block, body) {
		vec_for_each(pred, &block->preds)
			path[block->index] = MAX(path[block->index], path[pred->block->index]);
		path[block->index] += count_nodes(block);
		longest = MAX(longest, path[block->index]);
	}
	for_each_block(block, lanes)
		vector_nodes += count_nodes(block);
	return vector_nodes <= count * (MISPREDICTION_NODES + longest);
}
