/*
 * A stack slot often has a loop's key or iterator in one half, and something that the loop leaves
 * alone in the other. Its phi is then neither a counter nor constant, until the two are taken
 * apart.
 */
#include "jit/rules/loop.h"

/* What @phi gets by all backward edges, or NULL if they differ. */
static struct node *next_value(const struct node *phi)
{
	const struct block *header = phi->block;
	struct node *next = NULL;

	for (u32 i = 0; i < phi->arg_count; i++) {
		if (header->preds.at[i].block->index < header->index)
			continue;
		if (next && next != phi->args[i])
			return NULL;
		next = phi->args[i];
	}
	return next;
}

/* The bits of @phi that @next keeps, if it replaces the others with its operand @side; else 0. */
static u64 kept_bits(const struct node *phi, const struct node *next, u32 side)
{
	const struct node *rest = next->args[!side];
	u64 kept;

	if (rest->op != OP_AND || rest->args[0] != phi || !is_const(rest->args[1]))
		return 0;
	kept = (u64)rest->args[1]->imm & low_mask(type_bits(rest->type));
	return next->args[side]->may_bits & kept ? 0 : kept;
}

static struct node *insert(struct ir *ir, struct node *before, enum op op, struct node *a,
			   struct node *b, u64 may_bits)
{
	struct node *node = ir_node(ir, op, TYPE_I64, NODE_ARGS(a, b));

	node->may_bits = may_bits;
	ir_insert(before->block, before, node);
	return node;
}

/* A phi of the @bits of @phi, which gets @next by each backward edge, or for NULL itself. */
static struct node *part_of(struct ir *ir, const struct node *phi, u64 bits, struct node *next)
{
	struct block *header = phi->block;
	struct node *part = ir_phi(ir, header, TYPE_I64);

	part->may_bits = bits;
	for (u32 i = 0; i < phi->arg_count; i++) {
		const struct block *pred = header->preds.at[i].block;

		ir_phi_push(ir, part,
			    pred->index >= header->index ?
				    next ?: part :
				    insert(ir, pred->last, OP_AND, phi->args[i], ir_const(ir, bits),
					   bits));
	}
	return part;
}

static bool split(struct ir *ir, struct node *phi, struct node *first_of_body)
{
	const struct node *next = next_value(phi);

	if (!next || next->op != OP_OR || next->type != TYPE_I64)
		return false;
	for (u32 side = 0; side < 2; side++) {
		const u64 kept = kept_bits(phi, next, side);
		struct node *still, *moving;

		if (!kept)
			continue;
		still = part_of(ir, phi, kept, NULL);
		moving = part_of(ir, phi, ~kept, next->args[side]);
		ir_replace(phi, insert(ir, first_of_body, OP_OR, still, moving, phi->may_bits));
		return true;
	}
	return false;
}

bool split_packed_phis(struct ir *ir, struct block *header)
{
	struct node *first_of_body = header->first;
	bool changed = false;

	while (first_of_body->op == OP_PHI)
		first_of_body = first_of_body->next;
	for_each_phi(phi, header)
		changed |= split(ir, phi, first_of_body);
	return changed;
}
