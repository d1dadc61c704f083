/* Finding counted loops, and the frame around their copies; unroll.h has the design. */
#include "jit/opt/unroll.h"

/* Keeps a program of nothing but small loops from growing eightfold. */
enum { MAX_UNROLLED_LOOPS = 512 };

static bool as_counted(const struct unroller *u, const struct block *block, u32 arg,
		       struct counted_exit *exit)
{
	const struct node *next;

	*exit = counted_exit_at(block, !is_inside(u, block->succs[0].block), arg);
	if (exit->phi->op != OP_PHI || exit->phi->block != u->loop->header ||
	    is_inside(u, exit->bound->block))
		return false;
	next = exit->phi->args[u->latch];
	return adds_constant(next, block->last->bytes) && next->args[0] == exit->phi &&
	       counted_exit_step(exit, (u64)next->args[1]->imm);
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
	bool has_own_count = false;

	for_each_loop_block(block, u) {
		for (const struct node *node = block->first; node != block->last;
		     node = node->next) {
			if (node_is(node, IR_CALLS | IR_DIVIDES) || ++u->size > MAX_LOOP_NODES)
				return false;
			u->has_effects |= node_is(node, IR_EFFECT);
		}
		if (!leaves_loop(u, block))
			continue;
		if (!note_counted(u, block))
			u->has_other_exits = true;
		else if (!block->succs[0].block->cold && !block->succs[1].block->cold)
			has_own_count = true;
	}
	return has_own_count && !(u->has_effects && u->has_other_exits);
}

static struct node *safe_groups(struct unroller *u, u64 limit)
{
	struct node *least = ir_const(u->ir, limit);

	for (const struct counted_exit *exit = u->counted; exit < u->counted + u->counted_count;
	     exit++)
		least = groups_within(u->ir, exit, exit->phi->args[u->entry], u->factor, least);
	return least;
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

bool is_total(const struct unroller *u, const struct node *phi)
{
	const struct node *next = phi->args[u->latch];

	return (next->op == OP_ADD || next->op == OP_OR || next->op == OP_XOR) &&
	       (next->args[0] == phi || next->args[1] == phi) && !is_const(next->args[1]) &&
	       uses_in_loop(u, phi) == 1 && uses_in_loop(u, next) == 1;
}

void begin_groups(struct unroller *u, u64 limit)
{
	struct ir *ir = u->ir;
	const struct edge entry = u->loop->header->preds.at[u->entry];
	struct block *before = ir_split_edge(ir, entry.block, entry.index), *head = ir_block(ir);
	struct node *groups;

	ir->cursor = before;
	ir_remove(before->last);
	groups = safe_groups(u, limit);
	ir_end_with_test(ir, COMPARE64(COND_EQ, groups, ir_const(ir, 0)));
	ir_link(ir, before, 1, head);
	ir->cursor = head;
	u->groups_left = group_phi(u, groups);
}

struct node *group_phi(struct unroller *u, struct node *first)
{
	struct node *phi =
		ir_phi(u->ir, u->ir->cursor, first->type == TYPE_VECTOR ? TYPE_VECTOR : TYPE_I64);

	ir_phi_push(u->ir, phi, first);
	return phi;
}

void end_groups(struct unroller *u)
{
	struct ir *ir = u->ir;
	struct node *left = ir_with_const(ir, OP_SUB, TYPE_I64, u->groups_left, 1);
	struct block *done = ir_block(ir);

	ir_branch(ir, COMPARE64(COND_NE, left, ir_const(ir, 0)), u->groups_left->block, done);
	ir_phi_push(ir, u->groups_left, left);
	ir->cursor = done;
}

void resume_loop(struct unroller *u, struct node *const *values)
{
	ir_jump(u->ir, u->loop->header);
	for_each_phi(phi, u->loop->header)
		ir_phi_push(u->ir, phi, *values++);
}

bool unroll_loops(struct ir *ir, bool may_use_vectors)
{
	struct node **copies = NULL;
	struct block **block_copies = NULL;
	u32 unrolled = 0;

	for (u32 i = 0, count = ir->blocks.count; i < count && unrolled < MAX_UNROLLED_LOOPS; i++) {
		const struct block *header = ir->blocks.at[i];
		struct unroller u = { .ir = ir, .loop = header->loop };

		if (!is_loop_header(header) || u.loop->has_inner || header->preds.count != 2)
			continue;
		u.latch = is_inside(&u, header->preds.at[1].block);
		u.entry = !u.latch;
		if (!is_worth_unrolling(&u))
			continue;
		if (!unrolled++) {
			copies = arena_new(ir->arena, struct node *, ir->node_count);
			block_copies = arena_new(ir->arena, struct block *, count);
		}
		u.copies = copies;
		u.block_copies = block_copies;
		if (!may_use_vectors || !total_in_vectors(&u, ir->vector_bytes))
			copy_rounds(&u);
	}
	if (unrolled)
		cfg_analyse(ir);
	return unrolled;
}
