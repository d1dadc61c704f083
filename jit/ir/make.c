/*
 * Adding nodes to the IR. Each one is folded first, and then looked up among
 * the nodes that dominate it (value numbering), so every pass gets both.
 */
#include <string.h>

#include "jit/ir/ir.h"

enum {
	KNOWN_SLOTS = 2048,
	KNOWN_WAYS = 8,
	/*
	 * Reuse lengthens a live range. Bounding its distance, in nodes, bounds
	 * what is live at once, which keeps liveness and frames linear in size.
	 */
	MAX_REUSE_DISTANCE = 1024,
};

void ir_forget_known(struct ir *ir)
{
	if (ir->known)
		memset((void *)ir->known, 0, KNOWN_SLOTS * sizeof(void *));
	else
		ir->known = arena_new(ir->arena, struct node *, KNOWN_SLOTS);
}

static u64 mix(u64 hash, u64 word)
{
	return (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15;
}

/* What the cache forgets shows in the code, so it must not depend on the order of the table. */
static u64 op_hash(enum op op)
{
	u64 letters;

	memcpy(&letters, ir_ops[op].name, sizeof(letters));
	return letters;
}

static u64 floating_hash(const struct node *node)
{
	return mix(mix(op_hash(node->op), (u64)node->imm), node->may_bits);
}

static u64 content_hash(const struct node *node)
{
	u64 hash = mix(op_hash(node->op) + (node->type << 8 | node->bytes << 16), (u64)node->imm);

	for (u32 i = 0; i < node->arg_count; i++) {
		const struct node *arg = node->args[i];

		hash = mix(hash, node_is(arg, IR_FLOATS) ? floating_hash(arg) : arg->id);
	}
	return hash;
}

static bool same_content(const struct node *a, const struct node *b)
{
	if (node_is(a, IR_FLOATS))
		return same_value(a, b);
	if (!same_operation(a, b))
		return false;
	for (u32 i = 0; i < a->arg_count; i++)
		if (!same_value(a->args[i], b->args[i]))
			return false;
	return true;
}

/* The slot that holds a node like @node, or else the one to forget for it. */
static struct node **known_slot(struct ir *ir, const struct node *node, u64 hash)
{
	struct node **set = &ir->known[(hash >> 40) % (KNOWN_SLOTS / KNOWN_WAYS) * KNOWN_WAYS];
	struct node **oldest = set;

	for (struct node **slot = set; slot < set + KNOWN_WAYS; slot++) {
		if (!*slot || same_content(*slot, node))
			return slot;
		if ((*slot)->position < (*oldest)->position)
			oldest = slot;
	}
	return oldest;
}

static struct node *reuse_or_remember(struct ir *ir, struct node *node)
{
	struct node **slot = known_slot(ir, node, content_hash(node));
	struct node *old = *slot;

	if (old && same_content(old, node) && ir->clock - old->position <= MAX_REUSE_DISTANCE &&
	    dominates(old->block, ir->cursor))
		return old;
	*slot = node;
	return NULL;
}

struct node *ir_add_node(struct ir *ir, struct node *node)
{
	struct node *better = NULL;

	if (ir->folds)
		better = node->type == TYPE_VECTOR && !node_is(node, IR_ADDRESS) ?
				 fold_vector(ir, node) :
				 fold_scalar(ir, node);
	if (!better && ir->numbers && (node_is(node, IR_PURE) || node->flags & NODE_STABLE))
		better = reuse_or_remember(ir, node);
	if (better)
		return better;
	node->position = ir->clock++;
	ir_insert(ir->cursor, NULL, node);
	return node;
}

static struct node *floating(struct ir *ir, enum op op, enum type type, u64 imm, u64 may_bits)
{
	const struct node wanted = {
		.op = op, .type = type, .imm = (s64)imm, .may_bits = may_bits
	};
	struct node **slot = known_slot(ir, &wanted, floating_hash(&wanted));

	if (!*slot || !same_value(*slot, &wanted)) {
		*slot = ir_node(ir, op, type, 0, NULL);
		(*slot)->imm = wanted.imm;
		(*slot)->may_bits = may_bits;
	}
	(*slot)->position = ir->clock;
	return *slot;
}

struct node *ir_const(struct ir *ir, u64 value)
{
	return floating(ir, OP_CONST, TYPE_I64, value, value);
}

struct node *ir_address(struct ir *ir, const void *pointer)
{
	return ir_const(ir, (uintptr_t)pointer);
}

struct node *ir_frame(struct ir *ir, s64 offset)
{
	return floating(ir, OP_FRAME, TYPE_I64, (u64)offset, ~0ULL);
}

struct node *ir_pattern(struct ir *ir, const u8 pattern[HALF_BYTES])
{
	u64 words[2];

	memcpy(words, pattern, sizeof(words));
	return floating(ir, OP_CONST, TYPE_VECTOR, words[0], words[1]);
}

struct node *ir_splat(struct ir *ir, u32 lane)
{
	const u64 word = (u64)lane << 32 | lane;

	return floating(ir, OP_CONST, TYPE_VECTOR, word, word);
}

struct node *ir_param(struct ir *ir, u32 index)
{
	struct node *node = ir_node(ir, OP_PARAM, TYPE_I64, 0, NULL);

	node->imm = index;
	return ir_add_node(ir, node);
}

struct node *ir_unary(struct ir *ir, enum op op, enum type type, u8 bytes, struct node *a)
{
	struct node *node = ir_node(ir, op, type, NODE_ARGS(a));

	node->bytes = bytes;
	return ir_add_node(ir, node);
}

struct node *ir_binary(struct ir *ir, enum op op, enum type type, struct node *a, struct node *b)
{
	return ir_add_node(ir, ir_node(ir, op, type, NODE_ARGS(a, b)));
}

struct node *ir_with_const(struct ir *ir, enum op op, enum type type, struct node *a, u64 b)
{
	return ir_binary(ir, op, type, a,
			 type == TYPE_VECTOR ? ir_splat(ir, (u32)b) : ir_const(ir, b));
}

struct node *ir_low_bytes(struct ir *ir, struct node *value, u32 bytes)
{
	return bytes == 8 ? value : ir_with_const(ir, OP_AND, TYPE_I64, value, low_mask(bytes * 8));
}

struct node *ir_indexed(struct ir *ir, struct node *index, size_t stride, const void *first)
{
	return ir_binary(ir, OP_ADD, TYPE_I64, ir_with_const(ir, OP_MUL, TYPE_I64, index, stride),
			 ir_address(ir, first));
}

static struct node *add_comparing(struct ir *ir, struct node *node, struct comparison test)
{
	node->cond = test.cond;
	node->bytes = test.bytes;
	node->flags = test.flags;
	return ir_add_node(ir, node);
}

struct node *ir_select(struct ir *ir, struct comparison test, struct node *yes, struct node *no)
{
	return add_comparing(
		ir, ir_node(ir, OP_SELECT, TYPE_I64, NODE_ARGS(test.a, test.b, yes, no)), test);
}

struct node *ir_access(struct ir *ir, struct node *base, s64 offset, u8 bytes, struct node *value)
{
	struct node *const args[] = { base, ir_const(ir, 0), value };
	struct node *node =
		value ? ir_node(ir, OP_STORE, TYPE_VOID, 3, args) :
			ir_node(ir, OP_LOAD, bytes > sizeof(u64) ? TYPE_VECTOR : TYPE_I64, 2, args);

	node->imm = offset;
	node->bytes = bytes;
	if (node->type == TYPE_I64)
		node->may_bits = low_mask(bytes * 8);
	return node;
}

struct node *ir_load(struct ir *ir, struct node *base, s64 offset, u8 bytes, u8 flags)
{
	struct node *node = ir_access(ir, base, offset, bytes, NULL);

	node->flags = flags;
	return ir_add_node(ir, node);
}

struct node *ir_row(struct ir *ir, struct node *address, struct node *low_half)
{
	struct node *const args[] = { address, ir_const(ir, 0), low_half };

	return ir_add_node(ir, ir_node(ir, low_half ? OP_ROW_HIGH : OP_ROW, TYPE_VECTOR,
				       low_half ? 3 : 2, args));
}

void ir_store(struct ir *ir, struct node *base, s64 offset, u8 bytes, struct node *value)
{
	ir_add_node(ir, ir_access(ir, base, offset, bytes, value));
}

void ir_prefetch(struct ir *ir, struct node *base, s64 offset)
{
	struct node *node = ir_access(ir, base, offset, 1, NULL);

	node->op = OP_PREFETCH;
	node->type = TYPE_VOID;
	ir_add_node(ir, node);
}

struct node *ir_call(struct ir *ir, uintptr_t function, u32 arg_count, struct node *const *args)
{
	struct node *node = ir_node(ir, OP_CALL, TYPE_I64, arg_count, args);

	node->imm = (s64)function;
	return ir_add_node(ir, node);
}

struct node *ir_lookup(struct ir *ir, const struct finder *finder, u32 count,
		       struct node *const *words)
{
	struct node *node = ir_node(ir, OP_LOOKUP, TYPE_I32, count, words);
	struct finder *copy = arena_new(ir->arena, struct finder, 1);

	*copy = *finder;
	node->imm = (s64)(uintptr_t)copy;
	return ir_add_node(ir, node);
}

void ir_jump(struct ir *ir, struct block *to)
{
	ir_add_node(ir, ir_node(ir, OP_JUMP, TYPE_VOID, 0, NULL));
	ir_link(ir, ir->cursor, 0, to);
}

void ir_end_with_test(struct ir *ir, struct comparison test)
{
	add_comparing(ir, ir_node(ir, OP_BRANCH, TYPE_VOID, NODE_ARGS(test.a, test.b)), test);
}

void ir_branch(struct ir *ir, struct comparison test, struct block *yes, struct block *no)
{
	ir_end_with_test(ir, test);
	ir_link(ir, ir->cursor, 0, yes);
	ir_link(ir, ir->cursor, 1, no);
}

void ir_leave_if(struct ir *ir, struct comparison test, struct block *to)
{
	struct block *onward = ir_block(ir);

	ir_branch(ir, test, to, onward);
	ir->cursor = onward;
}

void ir_return(struct ir *ir, struct node *value)
{
	ir_add_node(ir, ir_node(ir, OP_RETURN, TYPE_VOID, value ? 1 : 0, &value));
}

void ir_trap(struct ir *ir)
{
	ir_add_node(ir, ir_node(ir, OP_TRAP, TYPE_VOID, 0, NULL));
}
