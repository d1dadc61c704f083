/* After the scan: ordering moves that happen at once, fitting blocks together, and sharing slots.
 */
#include <stdlib.h>

#include "jit/regalloc.h"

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
static struct location spare_place(struct allocator *a, const struct move *first)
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
		struct location spare;

		if (!a->writer[location_id(move->to)])
			continue;
		spare = spare_place(a, move);
		insert_move(a, block, before, (struct move){ spare, move->from });
		a->readers[source]--;
		a->readers[location_id(spare)]++;
		move->from = spare;
		make_chain(a, block, before, source);
	}
	a->moves.count = 0;
}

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

static bool moves_spare(const struct allocator *a, u64 registers)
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

	if (!holder->cold && to->index <= from->index && is_loop_header(to) &&
	    !layout->lead_ins[to->index])
		layout->lead_ins[to->index] = holder;
	else
		vec_push(ir->arena,
			 holder->cold || to->index > from->index + 1 ? &layout->late :
								       &layout->warm,
			 holder);
}

/* Moves off a branch get a block. Those into a loop's next round go before the branch if they can.
 */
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
		if (block->succ_count == 2 && (to > block->index || !moves_spare(a, needed[!i]))) {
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

/* The start or the end of the span in which a value owns its slot. */
struct slot_event {
	u64 order; /* by position, and starts first */
	struct node *node;
};

static int compare_events(const void *left, const void *right)
{
	const struct slot_event *a = left, *b = right;

	if (a->order != b->order)
		return a->order < b->order ? -1 : 1;
	return a->node->id < b->node->id ? -1 : 1;
}

u32 assign_slots(struct allocator *a)
{
	const u32 sizes[CLASS_COUNT] = { sizeof(u64), MAX(a->target->lanes * 4, HALF_BYTES) };
	struct slot_event *events =
		arena_new(a->ir->arena, struct slot_event, 2 * a->spilled.count);
	VEC(u32) vacant[CLASS_COUNT] = { 0 };
	u32 count = 0, used = 0;

	vec_for_each(node, &a->spilled) {
		events[count++] = (struct slot_event){ 2ULL * value_of(a, *node)->start, *node };
		events[count++] = (struct slot_event){ 2ULL * value_of(a, *node)->end + 1, *node };
	}
	qsort(events, count, sizeof(*events), compare_events);
	for (const struct slot_event *event = events; event < events + count; event++) {
		const enum register_class class = class_of(event->node);

		if (event->order % 2) {
			vec_push(a->ir->arena, &vacant[class], event->node->slot);
		} else if (vacant[class].count) {
			event->node->slot = vec_pop(&vacant[class]);
		} else {
			event->node->slot = ALIGN_UP(used, sizes[class]);
			used = event->node->slot + sizes[class];
		}
	}
	return used;
}
