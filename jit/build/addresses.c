/*
 * Translation between made-up and real addresses: see runtime/addresses.h. It is made in line
 * where the facts name one region, and folds away at a constant offset. In a program that has
 * no made-up addresses, each of these gives back what it was given.
 */
#include "runtime/addresses.h"

#include "bytecode/abi/context.h"
#include "jit/build/build.h"

static struct node *plus(struct builder *b, struct node *value, u64 addend)
{
	return ir_with_const(b->ir, OP_ADD, TYPE_I64, value, addend);
}

/* What is as far from @to as @address is from @from. */
static struct node *rebased(struct builder *b, struct node *address, struct node *from,
			    struct node *to)
{
	return ir_binary(b->ir, OP_ADD, TYPE_I64, to,
			 ir_binary(b->ir, OP_SUB, TYPE_I64, address, from));
}

struct node *build_data(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *moved;

	if (!b->facts->makes_up_addresses)
		return b->vars[VAR_DATA];
	if (!b->subject->is_tail_target && !(b->facts->helper_flags & HELPER_MOVES_PACKET))
		return ir_const(ir, FIXED_BASE(AREA_PACKET));
	build_run_enter(b);
	moved = ir_load(ir, ir_address(ir, b->instance), INSTANCE_MEMBER(state.head_moved), 0);
	return plus(b, ir_unary(ir, OP_SEXT, TYPE_I64, sizeof(s32), moved),
		    FIXED_BASE(AREA_PACKET));
}

static s32 frame_top(const struct builder *b, u32 depth)
{
	return -(s32)(depth * b->facts->frame_stride);
}

struct node *build_frame_pointer(struct builder *b, u32 depth)
{
	return b->facts->makes_up_addresses ? ir_const(b->ir, made_up_frame(depth)) :
					      stack_address(b, frame_top(b, depth));
}

/* Tells the runtime where this function's frames are. A sleep or a tail call may change that. */
static void publish_frames(struct builder *b)
{
	for (u32 depth = b->base_depth; depth <= b->frame->facts->depth; depth++)
		ir_store(b->ir, ir_address(b->ir, &b->instance->frame_tops[depth]), 0, sizeof(u64),
			 stack_address(b, frame_top(b, depth)));
}

static struct node *running_depth(struct builder *b)
{
	return ir_const(b->ir, b->frame->facts->depth);
}

/* Comes before a call of a function that may meet any address. Gives its first argument. */
static struct node *prepare_run(struct builder *b)
{
	build_run_enter(b);
	publish_frames(b);
	return ir_address(b->ir, b->instance);
}

/* Spreads the windows of an offset into a map's memory apart, or for OP_SUB closes them up. */
static struct node *space_windows(struct builder *b, const struct map *map, enum op op,
				  struct node *offset)
{
	struct node *window;

	if (map_memory(map).limit <= BIT(WINDOW_BITS))
		return offset;
	window = ir_with_const(b->ir, OP_SHR, TYPE_I64, offset,
			       op == OP_SUB ? WINDOW_SHIFT : WINDOW_BITS);
	return ir_binary(b->ir, op, TYPE_I64, offset,
			 ir_with_const(b->ir, OP_MUL, TYPE_I64, window,
				       BIT(WINDOW_SHIFT) - BIT(WINDOW_BITS)));
}

struct node *build_made_up_in_map(struct builder *b, const struct map *map, struct node *real)
{
	if (!b->facts->makes_up_addresses)
		return real;
	return plus(b,
		    space_windows(b, map, OP_ADD, plus(b, real, -(uintptr_t)map_memory(map).base)),
		    made_up_memory(map));
}

static struct node *real_in_map(struct builder *b, const struct map *map, struct node *address)
{
	return plus(b, space_windows(b, map, OP_SUB, plus(b, address, -made_up_memory(map))),
		    (uintptr_t)map_memory(map).base);
}

/* NULL unless the bytes at @where lie in one frame of this function. */
static struct node *real_in_frame(struct builder *b, const struct pointer_facts *where,
				  struct node *address)
{
	for (u32 depth = b->base_depth; depth <= b->frame->facts->depth; depth++)
		if (where->begin >= frame_top(b, depth + 1) && where->end <= frame_top(b, depth))
			return rebased(b, address, ir_const(b->ir, made_up_frame(depth)),
				       stack_address(b, frame_top(b, depth)));
	return NULL;
}

static struct node *real_in_line(struct builder *b, const struct pointer_facts *where,
				 struct node *address)
{
	const struct map *map = where->map == ANY_MAP ? NULL : b->instance->maps[where->map];
	struct node *data;

	switch (where->regions) {
	case REGION_HEAP:
		return address;
	case REGION_STACK:
		return real_in_frame(b, where, address);
	case REGION_CONTEXT:
		return plus(b, address, (uintptr_t)b->instance - FIXED_BASE(AREA_INSTANCE));
	case REGION_PACKET:
		data = build_data(b);
		return rebased(b, address, data, b->vars[VAR_DATA]);
	case REGION_MAP:
		return map ? ir_address(b->ir, map) : NULL;
	case REGION_MAP_VALUE:
		return map ? real_in_map(b, map, address) : NULL;
	default:
		return NULL;
	}
}

static struct node *real_pointer(struct builder *b, const struct pointer_facts *where,
				 struct node *address)
{
	struct node *const real = real_in_line(b, where, address), *instance;

	if (real)
		return real;
	instance = prepare_run(b);
	return ir_call(b->ir, (uintptr_t)real_address, NODE_ARGS(instance, address));
}

struct place build_real_place(struct builder *b, struct place place)
{
	if (!b->facts->makes_up_addresses)
		return place;
	place.pointer = real_pointer(b, place.where, plus(b, place.pointer, (u64)place.offset));
	place.offset = 0;
	return place;
}

void build_real_arguments(struct builder *b, const struct call_facts *call)
{
	struct node *const zero = ir_const(b->ir, 0);

	if (call->callees || call->string_limits)
		prepare_run(b);
	for (u32 i = 0; call->helper && i < ARG_COUNT; i++) {
		struct node *const address = b->vars[1 + i], *real;

		if (!passes_address(call, i))
			continue;
		real = real_pointer(b, &call->args[i], address);
		b->vars[1 + i] = ir_select(b->ir, COMPARE64(COND_NE, address, zero), real, zero);
	}
}

void build_made_up_result(struct builder *b, const struct helper *helper, struct node *map)
{
	struct node *instance;

	if (helper->result == RESULT_VALUE_OR_NULL) {
		b->vars[0] = ir_call(b->ir, (uintptr_t)made_up_found, NODE_ARGS(map, b->vars[0]));
		return;
	}
	instance = prepare_run(b);
	b->vars[0] = ir_call(b->ir, (uintptr_t)made_up_address,
			     NODE_ARGS(instance, b->vars[0], running_depth(b)));
}

void build_made_up_element(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *const map = b->vars[1];
	struct node *index;

	if (!b->facts->makes_up_addresses)
		return;
	index = ir_load(ir, map, MEMBER(struct map, index), 0);
	b->vars[1] = plus(b, ir_with_const(ir, OP_MUL, TYPE_I64, index, WORD_SIZE),
			  FIXED_BASE(AREA_HANDLES));
	b->vars[2] =
		ir_call(ir, (uintptr_t)made_up_key, NODE_ARGS(map, b->vars[2], running_depth(b)));
	b->vars[3] = ir_call(ir, (uintptr_t)made_up_in_map, NODE_ARGS(map, b->vars[3]));
}

static bool may_hold_pointer(const struct builder *b, const struct pointer_facts *where)
{
	for (s32 at = where->begin; at < where->end; at++) {
		const struct context_field *field = context_field(b->facts->program->type, at);

		if (field && field->holds != VALUE_NUMBER)
			return true;
	}
	return false;
}

struct node *build_made_up_field(struct builder *b, struct place place, struct node *loaded)
{
	struct node *instance;

	if (!b->facts->makes_up_addresses || place.where->regions != REGION_CONTEXT ||
	    !may_hold_pointer(b, place.where))
		return loaded;
	instance = prepare_run(b);
	return ir_call(b->ir, (uintptr_t)made_up_field,
		       NODE_ARGS(instance, place.pointer, loaded, running_depth(b)));
}
