/*
 * What the IR's scalar nodes mean, and nodes of any shape for folds to work on.
 *
 * Each node carries its value in one run. The graph below a node is unfolded into a tree, in
 * which any two nodes of equal value may turn out to be the same one.
 */
#pragma once

#include "jit/ir/ir.h"
#include "jit/ir/ops.c"
#include "proofs/arithmetic.h"

struct valued {
	struct node node;
	struct node *args[MAX_REGISTER_ARGS];
	u64 value;
};

#define value_of(of) (((struct valued *)(of))->value)

/* A set of operations. The value of a node whose operation is not in the set may be anything. */
struct ops {
	unsigned count;
	enum op at[16];
};

#define OPS(...) ((struct ops){ ARRAY_SIZE(((enum op[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

/* Each proof tells the solver only what it needs: of the operands, and of nodes that are made. */
static struct ops operand_ops, made_ops;

static u64 frame_base;

/* Any eight bytes of stable memory. Of other loads, nothing is known. */
static struct {
	u64 base, bytes;
	s64 offset;
} window;

static inline void choose_world(struct ops operands, struct ops made)
{
	operand_ops = operands;
	made_ops = made;
	frame_base = any_bits(64);
	forget(&window, sizeof(window));
}

static inline u64 loaded_value(const struct node *load, unsigned bits)
{
	const u64 at = (u64)load->imm - (u64)window.offset;
	const bool is_seen = load->flags & NODE_STABLE && value_of(load->args[0]) == window.base &&
			     at <= (64 - bits) / 8;

	return (is_seen ? window.bytes >> at % 8 * 8 : any_bits(64)) & low_mask(bits);
}

/* Written apart from cond_holds(), which is among what is proved. */
static inline bool comparison_at(enum cond cond, unsigned bits, u64 a, u64 b)
{
	const u64 x = a & low_mask(bits), y = b & low_mask(bits);
	const s64 sx = sign_extend(a, bits), sy = sign_extend(b, bits);
	const bool outcomes[COND_COUNT] = {
		[COND_EQ] = x == y,
		[COND_NE] = x != y,
		[COND_TEST] = x & y,
		[COND_CLEAR] = !(x & y),
		[COND_ULT] = x<y, [COND_UGE] = x >= y, [COND_UGT] = x> y,
		[COND_ULE] = x <= y,
		[COND_SLT] = sx<sy, [COND_SGE] = sx >= sy, [COND_SGT] = sx> sy,
		[COND_SLE] = sx <= sy,
	};

	return outcomes[cond];
}

static inline bool comparison_holds(const struct node *node)
{
	const u64 a = value_of(node->args[0]), b = value_of(node->args[1]);

	return node->bytes == 8 ? comparison_at(node->cond, 64, a, b) :
				  comparison_at(node->cond, 32, a, b);
}

static inline u64 meaning_by_bytes(const struct node *node, enum op op, unsigned bits)
{
	const u64 a = value_of(node->args[0]);

	if (op == OP_LOAD)
		return loaded_value(node, bits);
	return op == OP_BSWAP ? swap_bytes(a, bits) : (u64)sign_extend(a, bits);
}

/* The value of @node if its operation is @op. */
static inline u64 meaning_as(const struct node *node, enum op op)
{
	u64 a, b, whole = 0;

	if (op == OP_SELECT)
		return comparison_holds(node) ? value_of(node->args[2]) : value_of(node->args[3]);
	if (op == OP_LOAD || op == OP_BSWAP || op == OP_SEXT) {
		for (unsigned bytes = 1; bytes <= 8; bytes *= 2)
			if (node->bytes == bytes)
				whole = meaning_by_bytes(node, op, 8 * bytes);
		return node->type == TYPE_I64 ? whole : (u32)whole;
	}
	a = value_of(node->args[0]);
	b = value_of(node->args[1]);
	return node->type == TYPE_I64 ? arithmetic_meaning(op, 64, a, b) :
					arithmetic_meaning(op, 32, a, b);
}

static inline u64 meaning_among(const struct node *node, const struct ops *ops)
{
	for (unsigned i = 0; i < ops->count; i++)
		if (node->op == ops->at[i])
			return meaning_as(node, ops->at[i]);
	return any_bits(64);
}

static inline u64 meaning(const struct node *node)
{
	return meaning_among(node, &made_ops);
}

static inline bool is_access_size(u8 bytes)
{
	return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* What every pass keeps true of a scalar node. */
static inline bool is_well_formed(const struct node *node)
{
	const bool has_bytes = node->op == OP_LOAD || node->op == OP_BSWAP || node->op == OP_SEXT;
	const u64 value = value_of(node);

	return (node->type == TYPE_I64 || (node->type == TYPE_I32 && fits_u32(node))) &&
	       !(value & ~node->may_bits) &&
	       implies(has_bytes,
		       is_access_size(node->bytes) && node->bytes * 8U <= type_bits(node->type)) &&
	       implies(is_const(node), (u64)node->imm == value && node->may_bits == value) &&
	       implies(node->op == OP_LOAD, node->imm == (s32)node->imm) &&
	       implies(node->op == OP_FRAME, value == frame_base + (u64)node->imm);
}

/* Folding leaves a node so, and its operands are folded before it. */
static inline bool has_short_count(const struct node *node)
{
	return implies((node->op == OP_SHL || node->op == OP_SHR) && is_const(node->args[1]),
		       value_of(node->args[1]) < type_bits(node->type));
}

static inline struct node *new_node(enum op op, enum type type)
{
	struct valued *valued = new_object(sizeof(*valued));

	valued->node.op = op;
	valued->node.type = type;
	valued->node.args = valued->args;
	return &valued->node;
}

#define EACH_TYPE() ((enum type)EACH_OF(TYPE_I32, TYPE_I64))

static inline enum type any_type(void)
{
	return any_bits(1) ? TYPE_I64 : TYPE_I32;
}

/* First operands go @depth levels down, each with a second. To look deeper fails the proof. */
static inline struct node *any_node(unsigned depth)
{
	struct node *node = new_node((enum op)any_bits(8), any_type());

	node->bytes = (u8)any_bits(8);
	node->flags = (u8)any_bits(8);
	node->imm = (s64)any_bits(64);
	node->may_bits = any_bits(64);
	value_of(node) = any_bits(64);
	assume(node->op < OP_COUNT && is_well_formed(node));
	if (depth) {
		node->args[0] = any_node(depth - 1);
		node->args[1] = any_node(0);
		assume(value_of(node) == meaning_among(node, &operand_ops) &&
		       has_short_count(node));
	}
	return node;
}

static inline struct node *any_node_or_none(void)
{
	struct node *node = any_node(0);

	return any_bits(1) ? node : NULL;
}

/* A node that is about to be folded. */
static inline struct node *any_root(enum op op, enum type type, unsigned depth)
{
	struct node *node = new_node(op, type);

	node->args[0] = any_node(depth);
	node->args[1] = any_node(depth);
	node->may_bits = any_bits(type_bits(type));
	return node;
}

/* Whether @node still has its value, and its bits still cover that. */
static inline bool is_intact(const struct node *node)
{
	return meaning(node) == value_of(node) && !(value_of(node) & ~node->may_bits);
}

static inline struct node *settled(struct node *node)
{
	value_of(node) = meaning(node);
	assume(!(value_of(node) & ~node->may_bits));
	return node;
}

/* What a fold promises, when it gives @folded for @node. */
static inline bool keeps_value(const struct node *node, const struct node *folded)
{
	return folded ? value_of(folded) == value_of(node) : is_intact(node);
}

STAND_IN bool model_same_pointer(const void *a, const void *b)
{
	return a == b || (a && b && any_bits(1) && value_of(a) == value_of(b));
}

STAND_IN struct node *model_ir_node(struct ir *ir UNUSED, enum op op, enum type type, u32 arg_count,
				    struct node *const *args)
{
	struct node *node = new_node(op, type);

	node->arg_count = arg_count;
	for (u32 i = 0; i < arg_count; i++)
		node->args[i] = args[i];
	return node;
}

STAND_IN struct node *model_floating(struct ir *ir UNUSED, enum op op, enum type type, u64 imm,
				     u64 may_bits)
{
	struct node *node = new_node(op, type);

	node->imm = (s64)imm;
	node->may_bits = may_bits;
	value_of(node) = op == OP_FRAME ? frame_base + imm : imm;
	return node;
}

/* The step of an induction: the nodes that a fold makes are folded in turn, and keep their value.
 */
STAND_IN struct node *model_ir_add_node(struct ir *ir UNUSED, struct node *node)
{
	struct node *folded = any_node(0);

	/* A fold makes one load at most, and the window is anywhere. */
	if (node->op == OP_LOAD)
		assume(value_of(node->args[0]) == window.base && node->imm == window.offset);
	assume(value_of(folded) == meaning(node));
	return folded;
}

/* How deep a proof looks into what fold_demanded() gives. */
static unsigned demanded_depth;

STAND_IN struct node *contract_fold_demanded(struct node *value, u64 wanted)
{
	struct node *simpler =
		is_proving() ? fold_demanded(value, wanted) : any_node(demanded_depth);

	ensures((value_of(simpler) & wanted) == (value_of(value) & wanted));
	return simpler;
}
