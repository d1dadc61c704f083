/* Ordering moves that happen at once. */
#include "jit/backend/regalloc.h"

void insert_move(struct allocator *a, struct block *block, struct node *before, struct move move)
{
	struct node *node =
		ir_node(a->ir, OP_MOVE, TYPE_VOID, NODE_ARGS(move.from.value, move.to.value));

	node->in[0] = move.from.reg;
	node->reg = move.to.reg;
	ir_insert(block, before, node);
}

static u32 location_id(struct location location)
{
	return location.reg == NO_REGISTER ? REGISTER_COUNT + location.value->id : location.reg;
}

void add_move(struct allocator *a, struct location to, struct location from)
{
	if (location_id(to) == location_id(from))
		return;
	vec_push(a->ir->arena, &a->moves, (struct move){ to, from });
	a->readers[location_id(from)]++;
	a->writer[location_id(to)] = a->moves.count;
}

/* Makes the move into @id if nothing reads there any more, then the one that this frees. */
static void make_chain(struct allocator *a, struct block *block, struct node *before, u32 id)
{
	while (a->writer[id] && !a->readers[id]) {
		const struct move move = a->moves.at[a->writer[id] - 1];

		insert_move(a, block, before, move);
		a->writer[id] = 0;
		id = location_id(move.from);
		a->readers[id]--;
	}
}

/* A move between slots needs the scratch register itself, so then the spare place is memory. */
static struct location scratch_place(struct allocator *a, const struct move *first)
{
	struct value *swap = value_of(a, a->swap_slot);
	const struct move *move = first;

	while (move->to.reg != NO_REGISTER) {
		move = &a->moves.at[a->writer[location_id(move->from)] - 1];
		if (move == first)
			return (struct location){ a->target->scratch[class_of(first->to.value)],
						  first->to.value };
	}
	if (!swap->is_spilled)
		vec_push(a->ir->arena, &a->spilled, a->swap_slot);
	*swap = (struct value){ .end = UINT32_MAX, .is_spilled = true };
	return (struct location){ NO_REGISTER, a->swap_slot };
}

void flush_moves(struct allocator *a, struct block *block, struct node *before)
{
	vec_for_each(move, &a->moves)
		make_chain(a, block, before, location_id(move->to));
	/* What is left is cycles. Copying one source aside makes a cycle a chain. */
	vec_for_each(move, &a->moves) {
		const u32 source = location_id(move->from);
		struct location scratch;

		if (!a->writer[location_id(move->to)])
			continue;
		scratch = scratch_place(a, move);
		insert_move(a, block, before, (struct move){ scratch, move->from });
		a->readers[source]--;
		a->readers[location_id(scratch)]++;
		move->from = scratch;
		make_chain(a, block, before, source);
	}
	a->moves.count = 0;
}
