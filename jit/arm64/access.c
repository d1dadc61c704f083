/* Loads, stores and prefetches as ARM64 instructions. */
#include "jit/arm64/arm64.h"

/* How many nodes after an access the step of its base may be. */
enum { MAX_STEP_DISTANCE = 4 };

static bool touches(const struct node *node, u8 reg)
{
	for (int i = 0; i < MAX_REGISTER_ARGS; i++)
		if (node->in[i] == reg)
			return true;
	return node->reg == reg || node_is(node, IR_CALLS | IR_ENDS);
}

/* Whether @node adds to @reg, in place, a constant that a post-indexed access can add. */
static bool steps(const struct node *node, u8 reg)
{
	return node->op == OP_ADD && node->type == TYPE_I64 && node->reg == reg &&
	       node->in[0] == reg && is_const(node->args[1]) && node->args[1]->imm >= -256 &&
	       node->args[1]->imm < 256;
}

/* The addition that @access does as well, or NULL. Nothing between the two sees the base. */
static const struct node *step_after(const struct node *access)
{
	const struct node *next = access->next;
	const u8 base = access->in[0];

	if (!node_is(access, IR_ADDRESS) || access->op == OP_PREFETCH || access->arg_count > 3 ||
	    access->imm || base == NO_REGISTER || access->in[1] != NO_REGISTER ||
	    access->in[2] == base || access->reg == base)
		return NULL;
	for (int i = 1; i < MAX_STEP_DISTANCE && !touches(next, base); i++)
		next = next->next;
	return steps(next, base) ? next : NULL;
}

bool a64_is_done_by_access(const struct node *node)
{
	const struct node *earlier = node->op == OP_ADD ? node->prev : NULL;

	for (int i = 0; earlier && i < MAX_STEP_DISTANCE; i++, earlier = earlier->prev)
		if (step_after(earlier) == node)
			return true;
	return false;
}

static void emit_store_pair(struct emitter *e, const struct node *node, u8 base, s64 offset)
{
	if (a64_fits_pair(offset, node->bytes)) {
		a64(&e->code, a64_store_pair(node->bytes, a64_input(node, 2), a64_input(node, 3),
					     base, offset));
		return;
	}
	a64_access_at(&e->code, A64_STORE, node->bytes, a64_input(node, 2), base, offset);
	a64_access_at(&e->code, A64_STORE, node->bytes, a64_input(node, 3), base,
		      offset + node->bytes);
}

void a64_emit_access(struct emitter *e, const struct node *node)
{
	const enum a64_access access = node->op == OP_STORE    ? A64_STORE :
				       node->op == OP_PREFETCH ? A64_PREFETCH :
								 A64_LOAD;
	const u8 t = access == A64_STORE ? a64_input(node, 2) : access == A64_LOAD ? node->reg : 0;
	const u32 bytes = a64_access_bytes(node);
	const bool in_frame = node->args[0]->op == OP_FRAME;
	const u8 base = in_frame ? SP : node->in[0];
	const s64 offset = node->imm + (in_frame ? e->frame.origin + node->args[0]->imm : 0);
	const struct node *step = step_after(node);

	if (step)
		a64(&e->code, a64_access_then_add(access, bytes, t, base, step->args[1]->imm));
	else if (node->arg_count == 4)
		emit_store_pair(e, node, base, offset);
	else if (node->in[1] == NO_REGISTER)
		a64_access_at(&e->code, access, bytes, t, base, offset);
	else
		a64(&e->code, a64_access_indexed(access, bytes, t, base, node->in[1], node->scale));
}
