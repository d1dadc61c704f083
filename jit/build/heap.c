/*
 * The heap in the builder: allocation, barriers, and tests of tags and classes.
 *
 * Objects move only in a call on a cold path. Around it the roots of all inlined
 * frames pass through an array in the native frame, so after it they are new
 * values, and no later pass needs to know of the collector.
 */
#include "bytecode/abi/externs.h"
#include "jit/build/build.h"
#include "runtime/heap/root_chain.h"

enum { MAX_INLINE_OBJECT = 256 };

#define HEAP_MEMBER(member) MEMBER(struct heap, member)

static struct node *with(struct builder *b, enum op op, struct node *x, struct node *y)
{
	return ir_binary(b->ir, op, TYPE_I64, x, y);
}

static struct node *with_number(struct builder *b, enum op op, struct node *x, u64 y)
{
	return ir_with_const(b->ir, op, TYPE_I64, x, y);
}

static struct comparison versus(struct builder *b, enum cond cond, struct node *x, u64 y)
{
	return COMPARE64(cond, x, ir_const(b->ir, y));
}

struct pointer_facts root_place(const struct root *root)
{
	const s32 position = -(root->word + 1) * SLOT_SIZE;

	return (struct pointer_facts){ REGION_STACK, ANY_MAP, position, position + SLOT_SIZE, 0 };
}

struct node *build_root(struct builder *b, const struct root *root, struct node *value)
{
	struct pointer_facts where = root_place(root);
	struct place place = { &where, stack_address(b, where.begin), 0, SLOT_SIZE };
	u32 var = root->index;

	if (!root->is_slot && root->index >= FIRST_KEPT_REGISTER) {
		if (root->depth != b->frame->facts->depth)
			var += b->frames[root->depth + 1]->first_saved - FIRST_KEPT_REGISTER;
		return b->vars[var] = value ?: b->vars[var];
	}
	if (!root->is_slot) {
		where.regions = REGION_MEMORY;
		place.pointer = b->frames[root->depth]->callback_data;
	}
	if (value)
		place_write(b, place, value);
	return value ?: place_read(b, place);
}

struct node *build_root_room(struct builder *b, u32 size)
{
	if (!b->root_room || size > b->root_room_size) {
		b->root_room_size = MAX(size, 2 * b->root_room_size);
		b->root_room = ir_local(b->ir, b->root_room_size);
	}
	return b->root_room;
}

/* One map lists the roots of all frames, which are all inlined. */
static void collect_in_line(struct builder *b, const struct call_facts *call, struct node *second)
{
	const struct stack_map *map = &call->heap.roots;
	struct node *words = build_root_room(b, map->count * WORD_SIZE);
	struct ir *ir = b->ir;

	for (u32 i = 0; i < map->count; i++)
		ir_store(ir, words, (s64)i * WORD_SIZE, WORD_SIZE,
			 build_root(b, &map->roots[i], NULL));
	/* A collection's price depends on whether this packet has had one. */
	ir_store(ir, ir_address(ir, b->instance), offsetof(struct instance, packet), sizeof(void *),
		 b->packet);
	b->vars[0] = ir_call(ir, (uintptr_t)helper_function(call->helper),
			     NODE_ARGS(b->vars[1], second, ir_const(ir, 0), words,
				       ir_address(ir, map), ir_address(ir, b->instance)));
	for (u32 i = 0; i < map->count; i++)
		build_root(b, &map->roots[i], ir_load(ir, words, (s64)i * WORD_SIZE, WORD_SIZE, 0));
}

static void collect_by_chain(struct builder *b, const struct call_facts *call, struct node *second)
{
	struct node *held = build_hold_roots(b);
	struct ir *ir = b->ir;

	b->vars[0] = ir_call(ir, (uintptr_t)held_roots_call,
			     NODE_ARGS(held, ir_const(ir, (uintptr_t)helper_function(call->helper)),
				       b->vars[1], second, ir_address(ir, b->instance)));
	build_take_back_roots(b, held);
}

void build_collecting_call(struct builder *b, const struct call_facts *call)
{
	struct node *second = call->helper->args[1] ? b->vars[2] : ir_const(b->ir, 0);

	if (b->frame->facts->shared)
		collect_by_chain(b, call, second);
	else
		collect_in_line(b, call, second);
	build_pay_helper(b, call->helper);
}

static void call_runtime(struct builder *b, const struct call_facts *call)
{
	if (call->heap.may_collect)
		build_collecting_call(b, call);
	else
		b->vars[0] = build_helper_call(b, call);
}

/* An inline case of a call, which may leave the rest to the runtime. */
struct shortcut {
	const struct call_facts *call;
	struct join slow, done;
};

static void shortcut_begin(struct builder *b, struct shortcut *s, const struct call_facts *call)
{
	s->call = call;
	join_init(b, &s->slow, ALL_REGISTERS, false);
	join_init(b, &s->done, ALL_REGISTERS, false);
	s->slow.block->cold = true;
}

static void shortcut_end(struct builder *b, struct shortcut *s, struct node *result)
{
	b->vars[0] = result;
	build_goto(b, &s->done);
	if (build_enter(b, &s->slow)) {
		call_runtime(b, s->call);
		build_goto(b, &s->done);
	}
	build_enter(b, &s->done);
}

/* A new object, whose bytes the caller still has to fill. */
static struct node *bump(struct builder *b, struct shortcut *s, u32 class_id)
{
	struct heap_class *class = &b->instance->heap->classes[class_id];
	struct ir *ir = b->ir;
	struct node *const heap = ir_address(ir, b->instance->heap);
	struct node *const counter = ir_address(ir, &class->allocations);
	struct node *const start = ir_load(ir, heap, HEAP_MEMBER(next), 0);
	struct node *const end = with_number(
		b, OP_ADD, start, sizeof(struct header) + ALIGN_UP(class->size, WORD_SIZE));

	build_goto_if(b, COMPARE64(COND_UGT, end, ir_load(ir, heap, HEAP_MEMBER(end), 0)),
		      &s->slow);
	ir_store(ir, heap, HEAP_MEMBER(next), end);
	ir_store(ir, start, 0, WORD_SIZE, ir_const(ir, (u64) class->size << 32 | class_id));
	ir_store(ir, counter, 0, WORD_SIZE,
		 with_number(b, OP_ADD, ir_load(ir, counter, 0, WORD_SIZE, 0), 1));
	return with_number(b, OP_ADD, start, sizeof(struct header));
}

static void build_new(struct builder *b, const struct call_facts *call, u32 class_id,
		      struct node *filling)
{
	struct node *object;
	struct shortcut s;

	if (class_id == ANY_CLASS ||
	    b->instance->heap->classes[class_id].size > MAX_INLINE_OBJECT) {
		call_runtime(b, call);
		return;
	}
	shortcut_begin(b, &s, call);
	object = bump(b, &s, class_id);
	for (u32 at = 0; at < b->instance->heap->classes[class_id].size; at += WORD_SIZE)
		ir_store(b->ir, object, at, WORD_SIZE, filling);
	shortcut_end(b, &s, object);
}

static struct node *header_field(struct builder *b, struct node *object, size_t offset)
{
	return ir_load(b->ir, object, (s64)offset - (s64)sizeof(struct header), sizeof(u32), 0);
}

/* Carries on if r1 is an object of @class_id, and otherwise goes to @done with @result. */
static void require_class(struct builder *b, const struct call_facts *call, struct node *class_id,
			  u64 result, struct join *done)
{
	struct node *const value = b->vars[1];

	join_init(b, done, ALL_REGISTERS, false);
	b->vars[0] = ir_const(b->ir, result);
	if (call->heap.may_be_nil & 1)
		build_goto_if(b, versus(b, COND_EQ, value, 0), done);
	if (call->heap.may_be_int & 1)
		build_goto_if(b, versus(b, COND_TEST, value, 1), done);
	build_goto_if(b,
		      COMPARE32(COND_NE, header_field(b, value, offsetof(struct header, class_id)),
				class_id),
		      done);
}

static void build_class_test(struct builder *b, const struct call_facts *call)
{
	const enum extern_id id = call->helper->id;
	struct ir *ir = b->ir;
	struct join done;

	if (id == EXTERN_AS_CLASS) {
		require_class(b, call, b->vars[2], 0, &done);
		b->vars[0] = b->vars[1];
	} else if (id == EXTERN_UNBOX) {
		require_class(b, call, ir_const(ir, CLS_DOUBLE), CANONICAL_NAN, &done);
		b->vars[0] = ir_load(ir, b->vars[1], 0, WORD_SIZE, 0);
	} else {
		require_class(b, call, ir_const(ir, id == EXTERN_IS_BIG ? CLS_BIG : CLS_DOUBLE), 0,
			      &done);
		b->vars[0] = ir_const(ir, 1);
	}
	build_goto(b, &done);
	build_enter(b, &done);
}

static struct node *array_operation(struct builder *b, enum extern_id id)
{
	struct node *const array = b->vars[1], *const index = b->vars[2];
	struct node *const size = header_field(b, array, offsetof(struct header, size));
	struct node *const count = with_number(b, OP_SHR, size, 3);
	struct node *const null = ir_const(b->ir, 0);
	struct node *start;

	if (id == EXTERN_BYTES_LENGTH || id == EXTERN_ARRAY_LENGTH)
		return id == EXTERN_BYTES_LENGTH ? size : count;
	if (id == EXTERN_ARRAY_AT)
		return ir_select(b->ir, COMPARE64(COND_ULT, index, count),
				 with(b, OP_ADD, array, with_number(b, OP_SHL, index, 3)), null);
	/* The first test keeps the sum in the second from wrapping. */
	start = ir_select(b->ir, COMPARE64(COND_ULE, index, size), with(b, OP_ADD, array, index),
			  null);
	return ir_select(b->ir, COMPARE64(COND_ULE, with(b, OP_ADD, index, b->vars[3]), size),
			 start, null);
}

static void require_small_ints(struct builder *b, struct shortcut *s)
{
	const struct heap_facts *facts = &s->call->heap;
	const bool is_binary = s->call->helper->args[1] == ARG_TAGGED;
	struct node *tags = is_binary ? with(b, OP_AND, b->vars[1], b->vars[2]) : b->vars[1];

	if (facts->may_be_nil || facts->may_be_reference)
		build_goto_if(b, versus(b, COND_CLEAR, tags, 1), &s->slow);
}

/* Goes the slow way unless @x and @y are both signed numbers of @bits bits. */
static void require_width(struct builder *b, struct shortcut *s, struct node *x, struct node *y,
			  u32 bits)
{
	struct node *both = with(b, OP_OR, with_number(b, OP_ADD, x, BIT(bits - 1)),
				 with_number(b, OP_ADD, y, BIT(bits - 1)));

	build_goto_if(b, versus(b, COND_UGT, both, low_mask(bits)), &s->slow);
}

/* With x = 2a + 1 and y = 2b + 1, it is enough to take the tag off y. */
static struct node *small_arithmetic(struct builder *b, struct shortcut *s, enum extern_id id)
{
	struct node *const x = b->vars[1], *const y = with_number(b, OP_SUB, b->vars[2], 1);
	struct node *result, *overflow;

	if (id == EXTERN_MUL) {
		require_width(b, s, x, y, 32);
		return with_number(b, OP_OR, with(b, OP_MUL, with_number(b, OP_SAR, x, 1), y), 1);
	}
	result = with(b, id == EXTERN_ADD ? OP_ADD : OP_SUB, x, y);
	overflow = with(b, OP_AND, with(b, OP_XOR, x, result),
			with(b, OP_XOR, y, id == EXTERN_ADD ? result : x));
	build_goto_if(b, versus(b, COND_SLT, overflow, 0), &s->slow);
	return result;
}

static struct node *small_operation(struct builder *b, struct shortcut *s, enum extern_id id)
{
	struct node *const x = b->vars[1], *const y = b->vars[2];
	struct ir *ir = b->ir;

	if (id == EXTERN_INT) {
		if (s->call->heap.may_collect)
			require_width(b, s, x, x, 63);
		return with_number(b, OP_OR, with_number(b, OP_SHL, x, 1), 1);
	}
	require_small_ints(b, s);
	if (id == EXTERN_TO_INT)
		return with_number(b, OP_SAR, x, 1);
	if (id == EXTERN_COMPARE)
		return ir_select(
			ir, COMPARE64(COND_SLT, x, y), ir_const(ir, (u64)-1),
			ir_select(ir, COMPARE64(COND_NE, x, y), ir_const(ir, 1), ir_const(ir, 0)));
	return small_arithmetic(b, s, id);
}

static void build_new_object(struct builder *b, const struct call_facts *call)
{
	build_new(b, call, call->heap.class_id, ir_const(b->ir, 0));
}

static void build_box(struct builder *b, const struct call_facts *call)
{
	build_new(b, call, CLS_DOUBLE, b->vars[1]);
}

static void build_array_operation(struct builder *b, const struct call_facts *call)
{
	b->vars[0] = array_operation(b, call->helper->id);
}

static void build_is_int(struct builder *b, const struct call_facts *call UNUSED)
{
	b->vars[0] = with_number(b, OP_AND, b->vars[1], 1);
}

static void build_integer_operation(struct builder *b, const struct call_facts *call)
{
	struct shortcut s;

	shortcut_begin(b, &s, call);
	shortcut_end(b, &s, small_operation(b, &s, call->helper->id));
}

#define IN_LINE(id, builder) [EXTERN_##id - EXTERN_NONE] = builder

void build_heap_call(struct builder *b, const struct call_facts *call)
{
	static void (*const in_line[EXTERN_END - EXTERN_NONE])(struct builder *,
							       const struct call_facts *) = {
		IN_LINE(NEW_OBJECT, build_new_object),
		IN_LINE(BOX, build_box),
		IN_LINE(AS_CLASS, build_class_test),
		IN_LINE(IS_BIG, build_class_test),
		IN_LINE(IS_DOUBLE, build_class_test),
		IN_LINE(UNBOX, build_class_test),
		IN_LINE(ARRAY_LENGTH, build_array_operation),
		IN_LINE(ARRAY_AT, build_array_operation),
		IN_LINE(BYTES_LENGTH, build_array_operation),
		IN_LINE(BYTES_AT, build_array_operation),
		IN_LINE(IS_INT, build_is_int),
		IN_LINE(INT, build_integer_operation),
		IN_LINE(TO_INT, build_integer_operation),
		IN_LINE(COMPARE, build_integer_operation),
		IN_LINE(ADD, build_integer_operation),
		IN_LINE(SUB, build_integer_operation),
		IN_LINE(MUL, build_integer_operation),
	};

	(in_line[call->helper->id - EXTERN_NONE] ?: call_runtime)(b, call);
}

/* heap_is_young(), or its negation. */
static struct comparison age_test(struct builder *b, struct node *pointer, bool is_young)
{
	const u64 first = (uintptr_t)b->instance->heap->nursery + 1;

	return versus(b, is_young ? COND_ULT : COND_UGE, with_number(b, OP_SUB, pointer, first),
		      NURSERY_SIZE);
}

/* The table that covers all that an access may touch, or NULL if that differs by path. */
static const struct card_table *table_for(struct builder *b, const struct pointer_facts *where)
{
	if (where->regions == REGION_HEAP)
		return &b->instance->heap->table;
	if (where->regions == REGION_MAP_VALUE && where->map != ANY_MAP)
		return &b->instance->maps[where->map]->area->table;
	return NULL;
}

static void set_mark(struct builder *b, u8 *marks, struct node *offset, u32 shift)
{
	struct node *index = with_number(b, OP_SHR, offset, shift);

	ir_store(b->ir, with_number(b, OP_ADD, index, (uintptr_t)marks), 0, 1, ir_const(b->ir, 1));
}

void build_barrier(struct builder *b, struct place place, struct node *value, u16 fact_flags)
{
	const struct card_table *table = table_for(b, place.where);
	struct node *const slot = with_number(b, OP_ADD, place.pointer, (u64)(s64)place.offset);
	struct join done;

	join_init(b, &done, ALL_REGISTERS, false);
	if (fact_flags & FACT_MAY_STORE_INT)
		build_goto_if(b, versus(b, COND_TEST, value, 1), &done);
	if (place.where->regions & REGION_HEAP)
		build_goto_if(b, age_test(b, slot, true), &done);
	build_goto_if(b, age_test(b, value, false), &done);
	if (table) {
		struct node *offset = with_number(b, OP_SUB, slot, (uintptr_t)table->base);

		set_mark(b, table->cards, offset, CARD_SHIFT);
		set_mark(b, table->decks, offset, DECK_SHIFT);
	} else {
		b->ir->cursor->cold = true;
		ir_call(b->ir, (uintptr_t)heap_remember,
			NODE_ARGS(ir_address(b->ir, b->instance->heap), slot));
	}
	build_goto(b, &done);
	build_enter(b, &done);
}

/* heap_note_store(), with no call where the slot cannot be on the stack. */
void build_drop_barrier(struct builder *b, struct place place, struct node *value)
{
	struct ir *ir = b->ir;
	struct node *const heap = ir_address(ir, b->instance->heap);
	struct node *const watched = ir_load(ir, heap, HEAP_MEMBER(watch.size), 0);
	struct join done;

	join_init(b, &done, ALL_REGISTERS, false);
	build_goto_if(b, versus(b, COND_EQ, watched, 0), &done);
	ir->cursor->cold = true;
	if (place.where->regions & REGION_STACK) {
		ir_call(ir, (uintptr_t)heap_note_store,
			NODE_ARGS(heap,
				  with_number(b, OP_ADD, place.pointer, (u64)(s64)place.offset),
				  value));
	} else {
		struct node *const old = place_read(b, place);
		struct node *const offset =
			with_number(b, OP_SUB, old, (uintptr_t)b->instance->heap->old + 1);
		struct node *left = ir_select(ir, COMPARE64(COND_ULT, offset, watched),
					      ir_const(ir, 0), watched);

		left = ir_select(ir, versus(b, COND_TEST, old, 1), watched, left);
		ir_store(ir, heap, HEAP_MEMBER(watch.size),
			 ir_select(ir, COMPARE64(COND_EQ, old, value), watched, left));
	}
	build_goto(b, &done);
	build_enter(b, &done);
}
