/*
 * A fast copy of each small counted loop, run before the loop itself.
 *
 * Some exits test only a value that moves by a constant step: the cursor, the
 * index, the fuel. How many rounds certainly pass them is known on entry, so the
 * copy runs that many, several at a time, without those tests. The loop itself
 * then finishes the job. If any other exit is due, the copy drops its current
 * group of rounds and lets the loop redo them, so no value of the copy is ever
 * used past the loop; for that, a loop with such exits must have no effects.
 */
#include "jit/passes.h"

enum { MAX_LOOP_NODES = 48, SMALL_LOOP_NODES = 14, MAX_COUNTED_EXITS = 4 };

/* The loop goes on while "phi + offset" is in the relation @stay to @bound. */
struct counted_exit {
	const struct block *block;
	const struct node *phi;
	struct node *bound;
	s64 offset, step;
	enum cond stay;
};

struct unroller {
	struct ir *ir;
	const struct loop *loop;
	u32 entry, latch; /* among the header's predecessors */
	u32 size, factor;
	struct counted_exit counted[MAX_COUNTED_EXITS];
	u32 counted_count;
	struct node **copies;	     /* by node id */
	struct block **block_copies; /* by block index */
	struct block *bail_out;
};

#define for_each_loop_block(each, u)                                                          \
	for (struct block **each##_at = &(u)->ir->blocks.at[(u)->loop->header->index], *each; \
	     each##_at <= &(u)->ir->blocks.at[(u)->loop->last->index] &&                      \
	     (each = *each##_at, true);                                                       \
	     each##_at++)

static bool is_inside(const struct unroller *u, const struct block *block)
{
	return block && block->loop == u->loop;
}

static bool adds_constant(const struct node *node, u32 bytes)
{
	return node->op == OP_ADD && is_const(node->args[1]) && type_bits(node->type) >= bytes * 8;
}

static bool moves_towards_exit(const struct counted_exit *exit)
{
	const enum cond stay = cond_with_sign(exit->stay, false);

	if (stay == COND_NE)
		return exit->step;
	if (exit->step > 0)
		return stay == COND_ULT || stay == COND_ULE;
	return exit->step && (stay == COND_UGT || stay == COND_UGE);
}

static bool as_counted(const struct unroller *u, const struct block *block, u32 arg,
		       struct counted_exit *exit)
{
	const struct node *branch = block->last, *value = branch->args[arg], *next;
	const enum cond stay =
		is_inside(u, block->succs[0].block) ? branch->cond : cond_negate(branch->cond);
	const bool has_offset = adds_constant(value, branch->bytes);

	*exit = (struct counted_exit){
		.block = block,
		.phi = has_offset ? value->args[0] : value,
		.offset = has_offset ? value->args[1]->imm : 0,
		.bound = branch->args[!arg],
		.stay = arg ? ir_conds[stay].swapped : stay,
	};
	if (exit->phi->op != OP_PHI || exit->phi->block != u->loop->header ||
	    is_inside(u, exit->bound->block))
		return false;
	next = exit->phi->args[u->latch];
	if (!adds_constant(next, branch->bytes) || next->args[0] != exit->phi)
		return false;
	exit->step = sign_extend((u64)next->args[1]->imm, branch->bytes * 8U);
	return exit->step == (s16)exit->step && moves_towards_exit(exit);
}

static bool leaves_loop(const struct unroller *u, const struct block *block)
{
	return block->succ_count == 2 &&
	       !(is_inside(u, block->succs[0].block) && is_inside(u, block->succs[1].block));
}

static bool note_counted(struct unroller *u, const struct block *block)
{
	for (u32 arg = 0; arg < 2 && u->counted_count < MAX_COUNTED_EXITS; arg++)
		if (as_counted(u, block, arg, &u->counted[u->counted_count]))
			return ++u->counted_count;
	return false;
}

/* Calls and divisions dwarf what unrolling saves, and fuel alone says nothing of the length. */
static bool is_worth_unrolling(struct unroller *u)
{
	bool has_effects = false, has_other_exits = false, has_own_count = false;

	for_each_loop_block(block, u) {
		for (const struct node *node = block->first; node != block->last;
		     node = node->next) {
			if (node_is(node, IR_CALLS) ||
			    (node->op >= OP_UDIV && node->op <= OP_SREM) ||
			    ++u->size > MAX_LOOP_NODES)
				return false;
			has_effects |= node_is(node, IR_EFFECT);
		}
		if (!leaves_loop(u, block))
			continue;
		if (!note_counted(u, block))
			has_other_exits = true;
		else if (!block->succs[0].block->cold && !block->succs[1].block->cold)
			has_own_count = true;
	}
	return has_own_count && !(has_effects && has_other_exits);
}

/* No more than the groups of rounds that pass @exit. */
static struct node *groups_within(struct unroller *u, const struct counted_exit *exit)
{
	struct ir *ir = u->ir;
	const u8 bytes = exit->block->last->bytes;
	const enum type type = bytes == 8 ? TYPE_I64 : TYPE_I32;
	const u64 stride = (u64)(exit->step < 0 ? -exit->step : exit->step) * u->factor;
	struct node *first =
		ir_with_const(ir, OP_ADD, type, exit->phi->args[u->entry], (u64)exit->offset);
	struct node *room = exit->step > 0 ? ir_binary(ir, OP_SUB, type, exit->bound, first) :
					     ir_binary(ir, OP_SUB, type, first, exit->bound);

	room = ir_with_const(ir, OP_SHR, type, room, 64 - (u64)__builtin_clzll(stride - 1));
	return ir_select(ir, (struct comparison){ exit->stay, bytes, first, exit->bound, 0 }, room,
			 ir_const(ir, 0));
}

static struct node *safe_groups(struct unroller *u)
{
	struct node *least = groups_within(u, &u->counted[0]);

	for (u32 i = 1; i < u->counted_count; i++) {
		struct node *groups = groups_within(u, &u->counted[i]);

		least = ir_select(u->ir, COMPARE64(COND_ULT, groups, least), groups, least);
	}
	return least;
}

static struct node *copy_of(const struct unroller *u, struct node *node)
{
	return is_inside(u, node->block) ? u->copies[node->id] : node;
}

static u32 uses_in_loop(const struct unroller *u, const struct node *value)
{
	u32 uses = 0;

	for_each_loop_block(block, u)
		for_each_node(node, block)
			for (u32 i = 0; i < node->arg_count; i++)
				uses += node->args[i] == value;
	return uses;
}

/* A total that nothing else in the loop reads is gathered for each group apart, off the long chain.
 */
static bool is_total(const struct unroller *u, const struct node *phi)
{
	const struct node *next = phi->args[u->latch];

	return (next->op == OP_ADD || next->op == OP_OR || next->op == OP_XOR) &&
	       (next->args[0] == phi || next->args[1] == phi) && !is_const(next->args[1]) &&
	       uses_in_loop(u, phi) == 1 && uses_in_loop(u, next) == 1;
}

static void copy_node(struct unroller *u, const struct node *node)
{
	struct node *copy = ir_node(u->ir, node->op, node->type, node->arg_count, node->args);

	for (u32 i = 0; i < node->arg_count; i++)
		copy->args[i] = copy_of(u, node->args[i]);
	copy->cond = node->cond;
	copy->bytes = node->bytes;
	copy->flags = node->flags;
	copy->imm = node->imm;
	/* What the verifier knew of a total does not hold for a part of it. */
	if (node->op != OP_ADD && node->op != OP_OR && node->op != OP_XOR)
		copy->may_bits = node->may_bits;
	u->copies[node->id] = ir_add_node(u->ir, copy);
}

/* Makes successor @index of the block under the cursor the copy of where @edge leads. */
static void copy_edge(struct unroller *u, u32 index, struct edge edge)
{
	struct ir *ir = u->ir;

	if (!is_inside(u, edge.block)) {
		ir_link(ir, ir->cursor, index, u->bail_out);
		return;
	}
	ir_link(ir, ir->cursor, index, u->block_copies[edge.block->index]);
	if (edge.block != u->loop->header)
		for_each_phi(phi, edge.block)
			ir_phi_push(ir, u->copies[phi->id], copy_of(u, phi->args[edge.index]));
}

static bool is_counted(const struct unroller *u, const struct block *block)
{
	for (u32 i = 0; i < u->counted_count; i++)
		if (u->counted[i].block == block)
			return true;
	return false;
}

static void copy_block(struct unroller *u, const struct block *block)
{
	for (const struct node *node = block->first; node != block->last; node = node->next)
		if (node->op != OP_PHI)
			copy_node(u, node);
	if (is_counted(u, block)) {
		ir_add_node(u->ir, ir_node(u->ir, OP_JUMP, TYPE_VOID, 0, NULL));
		copy_edge(u, 0, block->succs[is_inside(u, block->succs[1].block)]);
		return;
	}
	copy_node(u, block->last);
	for (u32 i = 0; i < block->succ_count; i++)
		copy_edge(u, i, block->succs[i]);
}

/* Copies one round at the cursor, and leaves the header's phis mapped to the next one's values. */
static void copy_round(struct unroller *u)
{
	const struct block *header = u->loop->header;
	const u32 first = header->index, last = u->loop->last->index;
	struct node *next[MAX_LOOP_NODES];
	struct ir *ir = u->ir;
	u32 count = 0;

	for (u32 i = first; i <= last; i++) {
		u->block_copies[i] = ir_block(ir);
		if (i != first)
			for_each_phi(phi, ir->blocks.at[i])
				u->copies[phi->id] = ir_phi(ir, u->block_copies[i], phi->type);
	}
	for (u32 i = first; i <= last; i++) {
		if (i != first)
			ir->cursor = u->block_copies[i];
		copy_block(u, ir->blocks.at[i]);
	}
	ir->cursor = u->block_copies[first];
	for_each_phi(phi, header)
		next[count++] = copy_of(u, phi->args[u->latch]);
	count = 0;
	for_each_phi(phi, header)
		u->copies[phi->id] = next[count++];
}

/* Enters the loop itself from the cursor, with @values for the header's phis. */
static void resume(struct unroller *u, struct node *const *values)
{
	ir_jump(u->ir, u->loop->header);
	for_each_phi(phi, u->loop->header)
		ir_phi_push(u->ir, phi, *values++);
}

/* The copy's header gets the phis @starts. Leaves in @ends what they are after a group. */
static void copy_group(struct unroller *u, struct node **starts, struct node **ends)
{
	struct ir *ir = u->ir;
	u32 i = 0;

	for_each_phi(phi, u->loop->header) {
		starts[i] = ir_phi(ir, ir->cursor, phi->type);
		ir_phi_push(ir, starts[i], phi->args[u->entry]);
		u->copies[phi->id] = is_total(u, phi) ? ir_const(ir, 0) : starts[i];
		i++;
	}
	for (u32 round = 0; round < u->factor; round++)
		copy_round(u);
	i = 0;
	for_each_phi(phi, u->loop->header) {
		const struct node *next = phi->args[u->latch];

		ends[i] = u->copies[phi->id];
		if (is_total(u, phi))
			ends[i] = ir_binary(ir, next->op, next->type, starts[i], ends[i]);
		ir_phi_push(ir, starts[i], ends[i]);
		i++;
	}
}

static void unroll(struct unroller *u)
{
	struct ir *ir = u->ir;
	const struct edge entry = u->loop->header->preds.at[u->entry];
	struct block *before = ir_split_edge(ir, entry.block, entry.index);
	struct block *head = ir_block(ir), *done = ir_block(ir);
	struct node *starts[MAX_LOOP_NODES], *ends[MAX_LOOP_NODES], *groups, *left, *fewer;
	struct node *const zero = ir_const(ir, 0);

	u->factor = u->size <= SMALL_LOOP_NODES ? 8 : 4;
	u->bail_out = ir_block(ir);
	ir->cursor = before;
	ir_remove(before->last);
	groups = safe_groups(u);
	ir_end_with_test(ir, COMPARE64(COND_EQ, groups, zero));
	ir_link(ir, before, 1, head);

	ir->cursor = head;
	left = ir_phi(ir, head, TYPE_I64);
	copy_group(u, starts, ends);
	fewer = ir_with_const(ir, OP_SUB, TYPE_I64, left, 1);
	ir_branch(ir, COMPARE64(COND_NE, fewer, zero), head, done);
	ir_phi_push(ir, left, groups);
	ir_phi_push(ir, left, fewer);

	ir->cursor = done;
	resume(u, ends);
	ir->cursor = u->bail_out;
	resume(u, starts);
}

bool unroll_loops(struct ir *ir)
{
	struct node **copies = NULL;
	struct block **block_copies = NULL;

	for (u32 i = 0, count = ir->blocks.count; i < count; i++) {
		const struct block *header = ir->blocks.at[i];
		struct unroller u = { .ir = ir, .loop = header->loop };

		if (!is_loop_header(header) || u.loop->has_inner || header->preds.count != 2)
			continue;
		u.latch = is_inside(&u, header->preds.at[1].block);
		u.entry = !u.latch;
		if (!is_worth_unrolling(&u))
			continue;
		if (!copies) {
			copies = arena_new(ir->arena, struct node *, ir->node_count);
			block_copies = arena_new(ir->arena, struct block *, count);
		}
		u.copies = copies;
		u.block_copies = block_copies;
		unroll(&u);
	}
	if (copies)
		cfg_analyse(ir);
	return copies;
}
