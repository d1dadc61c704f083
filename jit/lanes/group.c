/* The code for one group of packets, and whether it pays. */
#include "jit/lanes/group.h"

/*
 * What a packet costs in scalar code, counted in the lanes function's nodes: some
 * mispredicted branches, and a share of the longest path. Both are fitted to
 * where the benchmarks break even with AVX2.
 */
enum { MISPREDICTION_NODES = 33, PATH_PERCENT = 75 };

/* A larger body would take several times longer to compile, for code that no cache holds. */
enum { MAX_BODY_NODES = 1 << 15 };

bool is_plain(const struct ir *body, const struct subject *subject)
{
	if (body->has_cycles)
		return false;
	for_each_block(block, body) {
		for_each_node(node, block) {
			if (node->op == OP_LOOKUP || node->op == OP_FETCH ||
			    !lanes_can_run(subject, node))
				return false;
			for (u32 i = 0; i < node->arg_count; i++)
				if (node->args[i]->op == OP_FRAME)
					return false;
		}
	}
	return true;
}

void lanes_goto_if_any(struct lanes *l, struct node *mask, struct block *yes)
{
	struct node *any = ir_unary(l->ir, OP_ANY, TYPE_I32, 0, mask);
	struct block *no = ir_block(l->ir);

	ir_branch(l->ir, COMPARE32(COND_NE, any, ir_const(l->ir, 0)), yes, no);
	l->ir->cursor = no;
}

/* The lanes whose packet is shorter than a tile, or of a length that must be refused. */
static struct node *unfit_lanes(struct lanes *l, s64 exact_len)
{
	struct node *len = lanes_descriptor_word(l, offsetof(struct kelp_packet, len));
	const u32 least = (u32)MAX(exact_len, TILE_BYTES);
	const u32 most = exact_len < 0 ? KELP_MAX_PACKET : (u32)exact_len;

	return lanes_op(l, OP_OR, lanes_op(l, OP_GT, ir_splat(l->ir, least), len),
			lanes_op_const(l, OP_GT, len, most));
}

void build_group(struct ir *out, struct lanes_plan *plan, const struct subject *subject)
{
	struct lanes l = { .ir = out,
			   .body = plan->front,
			   .plan = plan,
			   .subject = subject,
			   .count = ir_lanes(plan->front),
			   .address_rows = NO_ROW,
			   .lookup_rows = NO_ROW };
	struct node *verdicts;
	struct block *unfit;

	ir_init(out, l.body->arena, l.body->vector_bytes, true);
	l.data = arena_new(out->arena, struct node *, l.count);
	lanes_plan_loads(&l);
	unfit = ir_block(out);
	l.packets = ir_param(out, PARAM_PACKETS);
	verdicts = ir_param(out, PARAM_VERDICTS);
	l.column = ir_param(out, PARAM_COLUMN);
	lanes_goto_if_any(&l, unfit_lanes(&l, subject->facts->exact_len), unfit);
	lanes_flatten(&l);
	if (subject->leaves_calls)
		lanes_goto_if_any(&l, lanes_op_const(&l, OP_EQ, l.verdicts, LEFT_TO_SCALAR), unfit);
	if (plan->exits != NO_ROW)
		lanes_write_row(&l, plan->exits, l.exits);
	ir_store(out, verdicts, 0, (u8)out->vector_bytes, l.verdicts);
	ir_return(out, NULL);

	out->cursor = unfit;
	unfit->cold = true;
	ir_trap(out);
	cfg_analyse(out);
	optimise(out);
}

static u32 count_nodes(const struct block *block)
{
	u32 count = 0;

	for_each_node(node, block)
		count++;
	return count;
}

bool is_too_large_for_lanes(const struct ir *body)
{
	u32 count = 0;

	for_each_block(block, body)
		count += count_nodes(block);
	return count > MAX_BODY_NODES;
}

bool lanes_pay_off(const struct ir *group, const struct ir *body)
{
	u32 *path = arena_new(body->arena, u32, body->blocks.count);
	u64 longest = 0, vector_nodes = 0;

	for_each_block(block, body) {
		vec_for_each(pred, &block->preds)
			path[block->index] = MAX(path[block->index], path[pred->block->index]);
		path[block->index] += count_nodes(block);
		longest = MAX(longest, path[block->index]);
	}
	for_each_block(block, group)
		vector_nodes += block->cold ? 0 : count_nodes(block);
	return vector_nodes <=
	       ir_lanes(group) * (MISPREDICTION_NODES + longest * PATH_PERCENT / 100);
}
