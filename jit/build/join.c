/* Joins: where control flow meets, the variables that differ get phis. */
#include <string.h>

#include "jit/build/build.h"

void join_init(struct builder *b, struct join *join, u16 live, bool is_header)
{
	*join = (struct join){
		.block = ir_block(b->ir),
		.var_count = b->frame ? b->frame->var_count : VAR_FIRST_SLOT,
		.live = live,
		.is_header = is_header,
	};
}

static bool matters(const struct join *join, u32 var)
{
	return var >= VAR_DATA || join->live & BIT(var);
}

/* Starts @join with the current variables, or at a header with an empty phi for each. */
static void open_join(struct builder *b, struct join *join)
{
	struct node *const zero = ir_const(b->ir, 0);

	if (b->frame && b->frame->free_vars.count)
		join->vars = vec_pop(&b->frame->free_vars);
	else
		join->vars = arena_new(b->ir->arena, struct node *,
				       b->frame ? b->frame->var_count : VAR_FIRST_SLOT);
	for (u32 var = 0; var < join->var_count; var++) {
		if (!matters(join, var))
			join->vars[var] = zero;
		else if (join->is_header)
			join->vars[var] = ir_phi(b->ir, join->block, TYPE_I64);
		else
			join->vars[var] = b->vars[var];
	}
}

/* Merges the variables into @join along the edge that was just linked to it. */
static void arrive(struct builder *b, struct join *join)
{
	if (!join->vars)
		open_join(b, join);
	for (u32 var = 0; var < join->var_count; var++) {
		struct node *merged = join->vars[var];

		if (merged->block != join->block) {
			if (same_value(merged, b->vars[var]) || !matters(join, var))
				continue;
			join->vars[var] = ir_phi(b->ir, join->block, TYPE_I64);
			for (u32 i = 1; i < join->block->preds.count; i++)
				ir_phi_push(b->ir, join->vars[var], merged);
		}
		ir_phi_push(b->ir, join->vars[var], b->vars[var]);
	}
}

void build_goto(struct builder *b, struct join *to)
{
	ir_jump(b->ir, to->block);
	arrive(b, to);
	b->ir->cursor = NULL;
}

void build_goto_if(struct builder *b, struct comparison test, struct join *to)
{
	struct block *onward = ir_block(b->ir);

	ir_branch(b->ir, test, to->block, onward);
	arrive(b, to);
	b->ir->cursor = onward;
}

bool build_enter(struct builder *b, struct join *join)
{
	if (!join->vars && !join->is_header)
		return false;
	if (!join->vars)
		open_join(b, join); /* a later edge may yet lead here */
	b->ir->cursor = join->block;
	memcpy((void *)b->vars, (const void *)join->vars, join->var_count * sizeof(void *));
	if (!join->is_header && b->frame && join->var_count == b->frame->var_count)
		vec_push(b->ir->arena, &b->frame->free_vars, join->vars);
	return true;
}
