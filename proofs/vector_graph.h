/* Vector nodes, each with the value of any one lane in one run. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/ir/ops.c"
#include "proofs/proof.h"

struct vector {
	struct node node;
	struct node *args[3];
	u32 lane;
};

#define lane_of(of) (((struct vector *)(of))->lane)

static inline struct node *new_vector(enum op op)
{
	struct vector *vector = new_object(sizeof(*vector));

	vector->node.op = op;
	vector->node.type = TYPE_VECTOR;
	vector->node.args = vector->args;
	vector->lane = (u32)any_bits(32);
	return &vector->node;
}

static inline struct node *new_operation(enum op op, struct node *a, struct node *b)
{
	struct node *node = new_vector(op);

	node->arg_count = 2;
	node->args[0] = a;
	node->args[1] = b;
	return node;
}

STAND_IN bool contract_is_zero(const struct node *node)
{
	const bool is = is_proving() ? is_zero(node) : any_bits(1);

	ensures(!is || !lane_of(node));
	return is;
}

STAND_IN bool contract_is_splat(const struct node *node, u32 *lane)
{
	const bool is =
		is_proving() ? is_splat(node, lane) : (*lane = (u32)any_bits(32), any_bits(1));

	ensures(!is || *lane == lane_of(node));
	return is;
}
