/* After the scan: the moves that fit each block to the next, and where their code goes. */
#include "jit/backend/regalloc.h"

static void set_registers(struct allocator *a, struct holdings holdings, bool held)
{
	for (u32 i = 0; i < holdings.count; i++)
		value_of(a, holdings.at[i].value)->reg = held ? holdings.at[i].reg : NO_REGISTER;
}

static void add_edge_moves(struct allocator *a, struct edge to)
{
	const struct holdings wanted = a->blocks[to.block->index].entry;

	for_each_phi(phi, to.block)
		add_move(a, (struct location){ phi->reg, phi },
			 location_of(a, phi->args[to.index]));
	for (const struct holding *held = wanted.at; held < wanted.at + wanted.count; held++)
		if (held->value->block != to.block)
			add_move(a, (struct location){ held->reg, held->value },
				 location_of(a, held->value));
}

/* The registers that a branch, and whatever follows its successor @index, still read. */
static u64 registers_needed(const struct allocator *a, const struct block *block, u32 index)
{
	const struct edge to = block->succs[index];
	const struct holdings wanted = a->blocks[to.block->index].entry;
	u64 needed = register_bit(block->last->in[0]) | register_bit(block->last->in[1]);

	for_each_phi(phi, to.block)
		needed |= register_bit(location_of(a, phi->args[to.index]).reg);
	for (u32 i = 0; i < wanted.count; i++)
		needed |= register_bit(location_of(a, wanted.at[i].value).reg);
	return needed;
}

static bool moves_leave(const struct allocator *a, u64 registers)
{
	vec_for_each(move, &a->moves)
		if (move->to.reg == NO_REGISTER || BIT(move->to.reg) & registers)
			return false;
	return true;
}

/* The order for emitting: warm blocks, each after its lead-in if it has one, then late ones. */
struct layout {
	block_list warm, late;
	struct block **lead_ins; /* by the index of a loop's header */
};

/* An edge's own block falls into the loop's next round, or follows the branch if that is likely. */
static void place_edge_block(struct ir *ir, struct layout *layout, const struct block *from,
			     struct block *holder)
{
	const struct block *to = holder->succs[0].block;
	const struct block *other = from->succs[from->succs[0].block == holder].block;
	const bool is_likely = to->index <= from->index + 1 || other->cold;

	if (!holder->cold && to->index <= from->index && is_loop_header(to) &&
	    !layout->lead_ins[to->index])
		layout->lead_ins[to->index] = holder;
	else
		vec_push(ir->arena, holder->cold || !is_likely ? &layout->late : &layout->warm,
			 holder);
}

/* Moves off a branch get a block, but those into a loop's next round may go before it. */
static void resolve_block(struct allocator *a, struct block *block, struct layout *layout)
{
	u64 needed[2] = { 0 };

	set_registers(a, a->blocks[block->index].exit, true);
	for (u32 i = 0; block->succ_count == 2 && i < 2; i++)
		needed[i] = registers_needed(a, block, i);

	vec_push(a->ir->arena, block->cold ? &layout->late : &layout->warm, block);
	for (u32 i = 0; i < block->succ_count; i++) {
		const u32 to = block->succs[i].block->index;
		struct block *holder = block;

		add_edge_moves(a, block->succs[i]);
		if (!a->moves.count)
			continue;
		if (block->succ_count == 2 && (to > block->index || !moves_leave(a, needed[!i]))) {
			holder = ir_split_edge(a->ir, block, i);
			place_edge_block(a->ir, layout, block, holder);
		} else {
			needed[i] = ~0ULL; /* only one edge's moves can go there */
		}
		flush_moves(a, holder, holder->last);
	}
	set_registers(a, a->blocks[block->index].exit, false);
}

static void append_block(struct ir *ir, struct block *block)
{
	block->index = ir->blocks.count;
	vec_push(ir->arena, &ir->blocks, block);
}

void resolve_edges(struct allocator *a)
{
	struct ir *ir = a->ir;
	struct layout layout = { .lead_ins =
					 arena_new(ir->arena, struct block *, ir->blocks.count) };

	for (u32 i = 0, count = ir->blocks.count; i < count; i++)
		resolve_block(a, ir->blocks.at[i], &layout);
	ir->blocks.count = 0;
	vec_for_each(block, &layout.warm) {
		struct block *lead_in =
			is_loop_header(*block) ? layout.lead_ins[(*block)->index] : NULL;

		if (lead_in) {
			lead_in->loop = (*block)->loop;
			lead_in->loop->header = lead_in;
			append_block(ir, lead_in);
		}
		/* Emitted branches go straight past a block that only jumps. */
		if ((*block)->first->op == OP_JUMP && (*block)->index && !lead_in)
			vec_push(ir->arena, &layout.late, *block);
		else
			append_block(ir, *block);
	}
	vec_for_each(block, &layout.late)
		append_block(ir, *block);
}
