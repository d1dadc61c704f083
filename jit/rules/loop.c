#include "jit/rules/loop.h"

typedef VEC(struct edge) edge_list;

/* What @phi gets by the @edges, as a value of @funnel. */
static struct node *merge_inputs(struct ir *ir, const struct node *phi, const edge_list *edges,
				 struct block *funnel)
{
	struct node *merged = ir_phi(ir, funnel, phi->type);
	bool differ = false;

	merged->may_bits = phi->may_bits;
	vec_for_each(edge, edges) {
		ir_phi_push(ir, merged, phi->args[edge->block->succs[edge->index].index]);
		differ |= !same_value(merged->args[0], merged->args[merged->arg_count - 1]);
	}
	if (differ)
		return merged;
	ir_remove(merged);
	return merged->args[0];
}

/* Leads the @edges to @header through one new block. */
static struct block *gather(struct ir *ir, struct block *header, const edge_list *edges)
{
	struct block *funnel = ir->cursor = ir_block(ir);

	ir_jump(ir, header);
	for_each_phi(phi, header)
		ir_phi_push(ir, phi, merge_inputs(ir, phi, edges, funnel));
	vec_for_each(edge, edges) {
		ir_unlink(edge->block, edge->index);
		ir_link(ir, edge->block, edge->index, funnel);
	}
	return funnel;
}

void rule_loop_init(struct rule_loop *loop, struct ir *ir, const struct subject *subject,
		    struct block *header)
{
	edge_list forward = { 0 }, backward = { 0 };

	vec_for_each(pred, &header->preds)
		vec_push(ir->arena, pred->block->index < header->index ? &forward : &backward,
			 *pred);
	*loop = (struct rule_loop){ .ir = ir, .subject = subject, .header = header };
	loop->before = gather(ir, header, &forward);
	loop->latch = gather(ir, header, &backward);
	cfg_analyse(ir);
	loop->block_count = header->loop->last->index + 1 - header->index;
	for_each_phi(phi, header)
		vec_push(ir->arena, &loop->carried,
			 { .phi = phi,
			   .first = phi->args[loop->before->succs[0].index],
			   .next = phi->args[loop->latch->succs[0].index] });
}

bool is_arithmetic(const struct node *node)
{
	return node_is(node, IR_PURE) && !node_is(node, IR_DOUBLES);
}

struct node *clone_for_anywhere(struct ir *ir, const struct node *node)
{
	struct node *copy = ir_clone(ir, node);

	if (node->arg_count)
		copy->may_bits =
			low_mask(node->op == OP_LOAD ? node->bytes * 8U : type_bits(node->type));
	return copy;
}
