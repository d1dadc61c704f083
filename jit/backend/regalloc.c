/* The scan that gives values their registers; regalloc.h has the design. */
#include "jit/backend/regalloc.h"

#include "base/bitset.h"

static void hold(struct allocator *a, struct node *node, u8 reg)
{
	a->held[reg] = node;
	a->taken |= BIT(reg);
	a->ever_taken |= BIT(reg);
	value_of(a, node)->reg = reg;
}

static void release(struct allocator *a, const struct node *node)
{
	struct value *value = value_of(a, node);

	if (value->reg != NO_REGISTER)
		a->taken &= ~BIT(value->reg);
	value->reg = NO_REGISTER;
}

static void give_slot(struct allocator *a, struct node *node)
{
	value_of(a, node)->is_spilled = true;
	vec_push(a->ir->arena, &a->spilled, node);
}

/* Phis and parameters all arrive at once, so a store of one follows the last of them. */
static void evict(struct allocator *a, struct node *node)
{
	struct node *after = node->next;

	release(a, node);
	if (value_of(a, node)->is_spilled)
		return;
	give_slot(a, node);
	while (after->op == OP_PHI || after->op == OP_PARAM)
		after = after->next;
	insert_move(a, node->block, after,
		    (struct move){ { NO_REGISTER, node }, { node->reg, node } });
}

static u64 free_registers(const struct allocator *a, const struct node *node)
{
	return a->target->allocatable[class_of(node)] & ~a->taken;
}

static u64 prefer(u64 choices, u64 better)
{
	return choices & better ? choices & better : choices;
}

/* Picks among the @choices, which are free; @nearby would save a move at the definition. */
static u8 choose_register(struct allocator *a, const struct node *node, u64 choices, u64 nearby)
{
	const struct value *value = value_of(a, node);
	struct value *phi = value->phi ? value_of(a, value->phi) : NULL;
	u8 reg;

	if (value->crosses_call ||
	    (phi && phi->crosses_call && value->phi->block->index > node->block->index))
		choices = prefer(choices, a->target->callee_saved);
	if (phi)
		choices = prefer(choices, register_bit(phi->hint));
	choices = prefer(choices, nearby);
	choices = prefer(choices, register_bit(value->hint));
	choices = prefer(choices, ~a->loop_phis);
	choices = prefer(choices, ~a->target->callee_saved | a->ever_taken);
	choices = prefer(choices, ~a->target->callee_saved);
	reg = (u8)__builtin_ctzll(choices);
	if (phi && phi->hint == NO_REGISTER)
		phi->hint = reg;
	return reg;
}

/* The value among the registers @among that is needed last, from @at on. */
static struct node *least_urgent(const struct allocator *a, u64 among, const struct node *at)
{
	struct node *best = NULL;
	u64 furthest = 0;

	for_each_bit(reg, among & a->taken) {
		const u64 distance =
			next_use_distance(a, a->held[reg], at->block, at->position + 1);

		if (distance >= furthest) {
			furthest = distance;
			best = a->held[reg];
		}
	}
	return best;
}

/* Gives @node a register at @at, by evicting one that is not @locked if it must. */
static u8 take_register(struct allocator *a, struct node *node, const struct node *at, u64 locked,
			u64 nearby)
{
	u8 reg;

	if (!free_registers(a, node))
		evict(a, least_urgent(a, a->target->allocatable[class_of(node)] & ~locked, at));
	reg = choose_register(a, node, free_registers(a, node), nearby);
	hold(a, node, reg);
	return reg;
}

static void load_operands(struct allocator *a, struct node *node)
{
	u64 locked = 0;

	for (u32 i = 0; i < node->arg_count; i++)
		locked |= register_bit(location_of(a, node->args[i]).reg);
	for (u32 i = 0; i < node->arg_count; i++) {
		struct node *arg = node->args[i];

		if (node_is(arg, IR_FLOATS))
			continue;
		if (value_of(a, arg)->reg == NO_REGISTER) {
			const u8 reg = take_register(a, arg, node, locked, 0);

			locked |= BIT(reg);
			insert_move(a, node->block, node,
				    (struct move){ { reg, arg }, { NO_REGISTER, arg } });
		}
		node->in[i] = value_of(a, arg)->reg;
	}
}

static void release_dying_operands(struct allocator *a, const struct node *node)
{
	for_each_bit(i, value_of(a, node)->dies & ~RESULT_UNUSED)
		release(a, node->args[i]);
}

/* Passes the arguments, and gets what outlives the call out of its way. */
static void prepare_call(struct allocator *a, struct node *call)
{
	a->has_calls = true;
	for (u32 i = 0; i < call->arg_count; i++)
		add_move(a, (struct location){ a->target->args[i], call->args[i] },
			 location_of(a, call->args[i]));
	release_dying_operands(a, call);
	for_each_bit(reg, a->taken & ~a->target->callee_saved) {
		struct node *node = a->held[reg];
		const u64 safe = free_registers(a, node) & a->target->callee_saved;

		if (!safe || value_of(a, node)->is_spilled) {
			evict(a, node);
			continue;
		}
		release(a, node);
		hold(a, node, choose_register(a, node, safe, 0));
		add_move(a, location_of(a, node), (struct location){ (u8)reg, node });
	}
	flush_moves(a, call->block, call);
}

/* A result is best where an operand was, on two-address machines and going round a loop. */
static u64 near_operands(const struct allocator *a, const struct node *node)
{
	if (a->target->has_three_addresses && node->type != TYPE_VECTOR && !value_of(a, node)->phi)
		return 0;
	if (node->op == OP_SELECT)
		return register_bit(node->in[2]) | register_bit(node->in[3]);
	if (node->op == OP_ROW_HIGH)
		return register_bit(node->in[2]);
	return register_bit(node->in[0]) |
	       (node_is(node, IR_COMMUTES) ? register_bit(node->in[1]) : 0);
}

static void allocate_node(struct allocator *a, struct node *node)
{
	if (node->op == OP_PARAM) {
		node->reg = a->target->args[node->imm];
		hold(a, node, node->reg);
	} else if (node_is(node, IR_CALLS)) {
		prepare_call(a, node);
		if (node->type != TYPE_VOID && !(value_of(a, node)->dies & RESULT_UNUSED))
			node->reg = take_register(a, node, node, 0, BIT(a->target->result));
	} else {
		load_operands(a, node);
		release_dying_operands(a, node);
		if (node->type != TYPE_VOID)
			node->reg = take_register(a, node, node, 0, near_operands(a, node));
	}
	if (value_of(a, node)->dies & RESULT_UNUSED)
		release(a, node);
}

static struct holdings snapshot(const struct allocator *a)
{
	struct holdings all = {
		arena_new(a->ir->arena, struct holding, (size_t)__builtin_popcountll(a->taken)), 0
	};

	for_each_bit(reg, a->taken)
		all.at[all.count++] = (struct holding){ a->held[reg], (u8)reg };
	return all;
}

/* The edge whose registers @block starts from: the latest warm one that is already allocated. */
static u32 primary_edge(const struct block *block)
{
	u64 best_rank = 0;
	u32 best = 0;

	for (u32 i = 0; i < block->preds.count; i++) {
		const struct block *pred = block->preds.at[i].block;
		const u64 rank = (pred->cold ? 1 : BIT(32)) + pred->index;

		if (pred->index < block->index && rank > best_rank) {
			best_rank = rank;
			best = i;
		}
	}
	return best;
}

static u8 register_in(struct holdings holdings, const struct node *node)
{
	for (u32 i = 0; i < holdings.count; i++)
		if (holdings.at[i].value == node)
			return holdings.at[i].reg;
	return NO_REGISTER;
}

/* A spilled value that some warm way in has dropped would be reloaded there, maybe for nothing. */
static bool is_worth_keeping(const struct allocator *a, const struct block *block,
			     const struct node *node)
{
	if (!value_of(a, node)->is_spilled || block->preds.count == 1)
		return true;
	vec_for_each(pred, &block->preds)
		if (pred->block->index < block->index && !pred->block->cold &&
		    register_in(a->blocks[pred->block->index].exit, node) == NO_REGISTER)
			return false;
	return true;
}

static void inherit(struct allocator *a, const struct block *block, struct holdings from)
{
	a->stamp++;
	vec_for_each(live, &a->blocks[block->index].live_in)
		value_of(a, *live)->stamp = a->stamp;
	for (const struct holding *held = from.at; held < from.at + from.count; held++)
		if (value_of(a, held->value)->stamp == a->stamp &&
		    is_worth_keeping(a, block, held->value))
			hold(a, held->value, held->reg);
}

/* The registers that survive a whole round of @loop. */
static u64 lasting_registers(const struct allocator *a, const struct loop *loop)
{
	return a->loops[loop->index].has_call ? a->target->callee_saved : ~0ULL;
}

/* What a loop does not use is dropped before it, not reloaded on each round's way back. */
static void make_room_for_loop(struct allocator *a, const struct block *header)
{
	const struct demand *demand = &a->loops[header->loop->index];

	for (int class = 0; class < CLASS_COUNT; class ++) {
		const u64 all = a->target->allocatable[class];
		s64 excess = (s64)demand->pressure[class] - __builtin_popcountll(all);
		u64 idle = 0;

		vec_for_each(live, &a->blocks[header->index].live_in) {
			if ((int)class_of(*live) != class || is_used_in(a, *live, header->loop))
				continue;
			idle |= register_bit(value_of(a, *live)->reg);
			excess -= value_of(a, *live)->reg == NO_REGISTER;
		}
		for (; idle & a->taken && (excess > 0 || demand->has_call); excess--)
			evict(a, least_urgent(a, idle, header->first));
	}
}

/* What it does use starts in a register that lasts, or else stays in memory. */
static void load_for_loop(struct allocator *a, const struct block *header)
{
	const u64 lasting = lasting_registers(a, header->loop);

	vec_for_each(live, &a->blocks[header->index].live_in) {
		const u64 choices = free_registers(a, *live) & lasting;
		const u8 reg = value_of(a, *live)->reg;

		if (register_bit(reg) & lasting || !is_used_in(a, *live, header->loop))
			continue;
		if (choices) {
			release(a, *live);
			hold(a, *live, choose_register(a, *live, choices, 0));
		} else if (reg != NO_REGISTER) {
			evict(a, *live);
		}
	}
}

static void place_phi(struct allocator *a, struct node *phi, u64 nearby)
{
	if (free_registers(a, phi)) {
		phi->reg = take_register(a, phi, phi, 0, nearby);
		value_of(a, phi)->hint = phi->reg;
	} else {
		give_slot(a, phi);
	}
}

/* Phis that can stay where the primary edge has their value choose first. */
static void place_phis(struct allocator *a, const struct block *block, u32 edge,
		       struct holdings from)
{
	for_each_phi(phi, block) {
		const u64 there = register_bit(register_in(from, phi->args[edge]));

		if (there & ~a->taken)
			place_phi(a, phi, there);
	}
	for_each_phi(phi, block)
		if (phi->reg == NO_REGISTER && !value_of(a, phi)->is_spilled)
			place_phi(a, phi, 0);
}

static void enter_block(struct allocator *a, const struct block *block)
{
	const u32 edge = primary_edge(block);
	const struct holdings from = a->blocks[block->preds.at[edge].block->index].exit;

	for_each_bit(reg, a->taken)
		release(a, a->held[reg]);
	a->loop_phis = 0;
	if (block->loop)
		a->loop_phis = a->loops[block->loop->index].phi_registers;
	inherit(a, block, from);
	if (is_loop_header(block))
		make_room_for_loop(a, block);
	place_phis(a, block, edge, from);
	if (is_loop_header(block)) {
		load_for_loop(a, block);
		for_each_phi(phi, block)
			a->loop_phis |= register_bit(phi->reg);
		a->loops[block->loop->index].phi_registers = a->loop_phis;
	}
	a->blocks[block->index].entry = snapshot(a);
}

static struct frame lay_out_frame(struct allocator *a)
{
	const u32 alignment = a->target->vector_bytes;
	const u32 origin = ALIGN_UP(assign_slots(a) - (u32)a->ir->frame_low, alignment);

	return (struct frame){
		.size = origin + (u32)a->ir->frame_high,
		.origin = (s32)origin,
		.saved = a->ever_taken & a->target->callee_saved,
		.has_vectors = a->ever_taken >> FIRST_VECTOR_REGISTER,
		.has_calls = a->has_calls,
	};
}

struct frame allocate_registers(struct ir *ir, const struct target *target)
{
	struct allocator a = { .ir = ir, .target = target };

	ir_renumber(ir);
	a.swap_slot = ir_node(ir, OP_COPY, TYPE_VECTOR, 0, NULL);
	a.values = arena_new(ir->arena, struct value, ir->node_count);
	a.readers = arena_new(ir->arena, u32, REGISTER_COUNT + ir->node_count);
	a.writer = arena_new(ir->arena, u32, REGISTER_COUNT + ir->node_count);
	a.blocks = arena_new(ir->arena, struct block_state, ir->blocks.count);
	a.loops = arena_new(ir->arena, struct demand, ir->loop_count);
	find_liveness(&a);
	for_each_block(block, ir) {
		if (block->preds.count)
			enter_block(&a, block);
		for_each_node(node, block)
			if (node->op != OP_PHI && node->op != OP_MOVE)
				allocate_node(&a, node);
		a.blocks[block->index].exit = snapshot(&a);
	}
	for_each_bit(reg, a.taken)
		release(&a, a.held[reg]);
	resolve_edges(&a);
	return lay_out_frame(&a);
}
