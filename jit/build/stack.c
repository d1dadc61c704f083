/*
 * Where the builder keeps the program's stack.
 *
 * A slot that is only ever accessed at known offsets is *promoted* to a
 * variable, and visits memory only while a helper has its address. A slot that
 * a variable offset or an uncertain pointer may reach is *pinned* in memory, and so
 * is one that a called function may touch. What a large frame has past FRAME_SIZE is always in
 * memory.
 */
#include <string.h>

#include "base/bitset.h"
#include "jit/build/build.h"

/* Copying more than this around a helper costs more than living in memory does. */
enum { MAX_LENT_BYTES = 64 };

/* Slots count down from the entry's r10, through all frames. */
static u32 slot_at(s32 position)
{
	return (u32)(-position - 1) / SLOT_SIZE;
}

static s32 slot_position(u32 slot)
{
	return -(s32)(slot + 1) * SLOT_SIZE;
}

static bool touches_stack(const struct pointer_facts *where)
{
	return where->regions & REGION_STACK && where->begin < where->end;
}

static bool is_within_one_slot(const struct pointer_facts *where, u32 bytes)
{
	return where->regions == REGION_STACK && where->end - where->begin == (s32)bytes &&
	       slot_at(where->begin) == slot_at(where->end - 1);
}

static void survey_pointer(const struct builder *b, struct inlined *frame,
			   const struct pointer_facts *where, bool promotable)
{
	*(promotable ? &frame->promoted : &frame->pinned) |=
		slots_touched(b->facts, where, frame->facts->depth);
}

/* Notes how @user, and all that it calls, use the slots of @frame. */
static void survey(const struct builder *b, struct inlined *frame, const struct frame_facts *user)
{
	const struct program *program = b->facts->program;
	const struct function *function = user->function;

	for (u32 pc = function->start; pc < function->start + function->count;
	     pc += insn_slots(program->insns.at[pc])) {
		const struct insn insn = program->insns.at[pc];
		const struct insn_facts *facts = facts_at(user, pc);

		if (!(facts->flags & FACT_REACHED))
			continue;
		if (insn_class(insn) >= CLASS_LDX && insn_class(insn) <= CLASS_STX)
			survey_pointer(b, frame, &facts->access,
				       is_within_one_slot(&facts->access, insn_bytes(insn)));
		if (insn_class(insn) != CLASS_JMP || insn_op(insn) != JMP_CALL)
			continue;
		for (const struct pointer_facts *arg = facts->call->args;
		     facts->call->helper && arg < facts->call->args + ARG_COUNT; arg++)
			survey_pointer(b, frame, arg, arg->end - arg->begin <= MAX_LENT_BYTES);
		for_each_callee(callee, facts->call) {
			if (is_called(b, callee))
				frame->pinned |= callee->shared->outer_slots[frame->facts->depth];
			else
				survey(b, frame, callee);
		}
	}
}

struct node *stack_address(struct builder *b, s32 position)
{
	return ir_frame(b->ir, position + (s64)b->base_depth * b->facts->frame_stride);
}

/* The address of a slot, which the native frame then has to hold. */
static struct node *slot_memory(struct builder *b, u32 slot)
{
	struct node *address = stack_address(b, slot_position(slot));

	b->ir->frame_low = MIN(b->ir->frame_low, (s32)address->imm);
	return address;
}

void stack_clear(struct builder *b, const struct inlined *frame, u64 spared)
{
	const u32 first = frame->facts->depth * words_per_frame(b->facts);
	const u32 size = frame->facts->size;
	struct node *const zero = ir_const(b->ir, 0);

	for_each_bit(slot, frame->pinned & ~spared)
		ir_store(b->ir, slot_memory(b, first + (u32)slot), 0, SLOT_SIZE, zero);
	if (size > FRAME_SIZE)
		ir_call(b->ir, (uintptr_t)memset,
			NODE_ARGS(slot_memory(b, first + size / SLOT_SIZE - 1), zero,
				  ir_const(b->ir, size - FRAME_SIZE)));
}

void stack_enter(struct builder *b)
{
	struct inlined *frame = b->frame;
	struct node *const zero = ir_const(b->ir, 0);

	survey(b, frame, frame->facts);
	if (!b->ir->folds)
		frame->pinned |= frame->promoted;
	frame->promoted &= ~frame->pinned;
	frame->var_count = frame->first_var + (u32)__builtin_popcountll(frame->promoted);
	for (u32 var = frame->first_var; var < frame->var_count; var++)
		b->vars[var] = zero;
	stack_clear(b, frame, 0);
}

/* NULL if the slot is not promoted. */
static struct node **slot_variable(struct builder *b, u32 slot)
{
	const u32 words = words_per_frame(b->facts);
	const struct inlined *frame = b->frames[slot / words];
	const u64 bit = slot % words < FRAME_SLOTS ? BIT(slot % words) : 0;

	if (!frame || !(frame->promoted & bit))
		return NULL;
	return &b->vars[frame->first_var + (u32)__builtin_popcountll(frame->promoted & (bit - 1))];
}

static struct node **place_variable(struct builder *b, struct place place)
{
	if (!is_within_one_slot(place.where, place.bytes))
		return NULL;
	return slot_variable(b, slot_at(place.where->begin));
}

static u32 bits_into_slot(struct place place)
{
	return (u32)place.where->begin % SLOT_SIZE * 8;
}

static u8 access_flags(const struct builder *b, const struct pointer_facts *where)
{
	if (where->regions != REGION_PACKET)
		return where->regions == REGION_MAP_VALUE ? NODE_IN_MAP : 0;
	if (b->facts->writes_packet ||
	    b->facts->helper_flags & (HELPER_WRITES_PACKET | HELPER_MOVES_PACKET))
		return NODE_IN_PACKET;
	return NODE_IN_PACKET | NODE_STABLE;
}

/* A store of @value, or for NULL a load. */
static struct node *access_in_memory(struct builder *b, struct place place, struct node *value)
{
	struct node *node = ir_access(b->ir, place.pointer, place.offset, place.bytes, value);

	node->flags = access_flags(b, place.where) & (value ? NODE_IN_MAP : UINT8_MAX);
	node->effect = effect_of_access(b, place.where, value);
	return node;
}

struct node *place_read(struct builder *b, struct place place)
{
	struct node **slot = place_variable(b, place);
	struct node *value;

	if (!slot) {
		stack_lend(b, place.where); /* an array's key may straddle two promoted slots */
		return ir_add_node(b->ir, access_in_memory(b, place, NULL));
	}
	value = fold_demanded(*slot, low_mask(place.bytes * 8U) << bits_into_slot(place));
	value = ir_with_const(b->ir, OP_SHR, TYPE_I64, value, bits_into_slot(place));
	return ir_low_bytes(b->ir, value, place.bytes);
}

void place_write(struct builder *b, struct place place, struct node *value)
{
	struct node **slot = place_variable(b, place);
	struct ir *ir = b->ir;
	struct node *rest;

	if (!slot) {
		ir_add_node(ir, access_in_memory(b, place, value));
		return;
	}
	if (place.bytes == SLOT_SIZE) {
		*slot = value;
		return;
	}
	rest = ir_with_const(ir, OP_AND, TYPE_I64, *slot,
			     ~(low_mask(place.bytes * 8U) << bits_into_slot(place)));
	value = ir_with_const(ir, OP_SHL, TYPE_I64, ir_low_bytes(ir, value, place.bytes),
			      bits_into_slot(place));
	*slot = ir_binary(ir, OP_OR, TYPE_I64, rest, value);
}

static void copy_slots(struct builder *b, const struct pointer_facts *where, bool to_memory)
{
	if (!touches_stack(where))
		return;
	for (u32 slot = slot_at(where->end - 1); slot <= slot_at(where->begin); slot++) {
		struct node **variable = slot_variable(b, slot);

		if (variable && to_memory)
			ir_store(b->ir, slot_memory(b, slot), 0, SLOT_SIZE, *variable);
		else if (variable)
			*variable = ir_load(b->ir, slot_memory(b, slot), 0, SLOT_SIZE, 0);
	}
}

void stack_lend(struct builder *b, const struct pointer_facts *where)
{
	copy_slots(b, where, true);
}

void stack_take_back(struct builder *b, const struct pointer_facts *where)
{
	copy_slots(b, where, false);
}
