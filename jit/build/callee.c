/*
 * Real calls, of shared frames that are compiled as functions of their own.
 *
 * Such a function takes r1 to r5 and the roots that its callers hold, and returns r0.
 * Like a tail call's target it finds the packet and the fuel in the run, and fails by
 * setting the packet's status. The slots of its callers that it may touch are pinned.
 * A shared frame that may collect is never inlined, so a call has just one map to hold.
 */
#include "jit/build/build.h"
#include "runtime/heap/root_chain.h"

#define HELD_MEMBER(member) offsetof(struct held_roots, member), sizeof(void *)

static s64 register_offset(u32 root)
{
	return (s64)(offsetof(struct held_roots, registers) + root * sizeof(u64));
}

struct node *build_hold_roots(struct builder *b)
{
	const struct stack_map *map = &b->frame->call->heap.roots;
	struct ir *ir = b->ir;
	struct node *const outer = b->outer_roots ?: ir_const(ir, 0);
	struct node *held;

	if (!map->count)
		return outer;
	held = build_root_room(b, (u32)register_offset(map->count));
	ir_store(ir, held, HELD_MEMBER(outer), outer);
	ir_store(ir, held, HELD_MEMBER(map), ir_address(ir, map));
	ir_store(ir, held, HELD_MEMBER(top), stack_address(b, 0));
	for (u32 i = 0; i < map->count; i++) {
		const struct pointer_facts slot = root_place(&map->roots[i]);

		if (map->roots[i].is_slot)
			stack_lend(b, &slot);
		else
			ir_store(ir, held, register_offset(i), WORD_SIZE,
				 build_root(b, &map->roots[i], NULL));
	}
	return held;
}

void build_take_back_roots(struct builder *b, struct node *held)
{
	const struct stack_map *map = &b->frame->call->heap.roots;

	for (u32 i = 0; i < map->count; i++) {
		const struct pointer_facts slot = root_place(&map->roots[i]);

		if (map->roots[i].is_slot)
			stack_take_back(b, &slot);
		else
			build_root(b, &map->roots[i],
				   ir_load(b->ir, held, register_offset(i), WORD_SIZE, 0));
	}
}

static struct node *call_code(struct builder *b, const struct frame_facts *callee)
{
	const bool collects = b->frame->call->heap.may_collect;
	struct node *const zero = ir_const(b->ir, 0);
	struct node *args[ARG_COUNT + 1], *result;

	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		args[reg - 1] = callee->insns[0].live & BIT(reg) ? b->vars[reg] : zero;
	args[ARG_COUNT] = collects ? build_hold_roots(b) : zero;
	result = ir_node(b->ir, OP_CALL_FRAME, TYPE_I64, ARRAY_SIZE(args), args);
	result->imm = callee->shared->index;
	ir_add_node(b->ir, result);
	if (collects)
		build_take_back_roots(b, args[ARG_COUNT]);
	return result;
}

void build_callee(struct builder *b, const struct frame_facts *callee)
{
	struct ir *ir = b->ir;
	struct node *instance;

	if (!is_called(b, callee)) {
		build_function(b, callee);
		return;
	}
	instance = ir_address(ir, b->instance);
	if (b->facts->needs_run)
		build_run_enter(b);
	else if (!b->subject->is_tail_target)
		ir_store(ir, instance, offsetof(struct instance, packet), sizeof(void *),
			 b->packet);
	if (callee->shared->spends_fuel)
		ir_store(ir, instance, INSTANCE_MEMBER(fuel), b->vars[VAR_FUEL]);
	b->vars[0] = call_code(b, callee);
	if (callee->shared->moves_packet)
		build_reload_packet(b);
	if (callee->shared->spends_fuel) {
		b->shares_fuel = true;
		b->vars[VAR_FUEL] = ir_load(ir, instance, INSTANCE_MEMBER(fuel), 0);
	}
	if (callee->shared->spends_fuel || b->facts->guards.count)
		build_fail_on_status(b);
}

void build_parameters(struct builder *b)
{
	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		if (b->subject->frame->insns[0].live & BIT(reg))
			b->vars[reg] = ir_param(b->ir, reg - 1);
	if (may_collect(b))
		b->outer_roots = ir_param(b->ir, ARG_COUNT);
}
