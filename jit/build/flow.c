/*
 * Flow programs in the builder. All frames are inlined, so at any depth a sleep stores
 * the live variables and leaves, and the entry branches on the frozen object's class to
 * just after that call, where they are loaded again. runtime/flows/flows.h has the contract.
 */
#include "base/bitset.h"
#include "bytecode/abi/externs.h"
#include "jit/build/build.h"
#include "runtime/flows/flows.h"

#define FLOWS_MEMBER(member) MEMBER(struct flows, member)
#define HEADER_MEMBER(member) \
	((s64)offsetof(struct header, member) - (s64)sizeof(struct header)), sizeof(u32)

static struct node *load_frozen(struct builder *b)
{
	struct node *flow = ir_load(b->ir, ir_address(b->ir, b->instance->flows),
				    offsetof(struct flows, current), sizeof(void *), 0);

	return ir_load(b->ir, flow, offsetof(struct flow, state), WORD_SIZE, 0);
}

void build_dispatch(struct builder *b)
{
	struct ir *ir = b->ir;
	struct dispatch *dispatch = &b->dispatch;
	struct block *start = ir_block(ir);

	dispatch->data = b->vars[VAR_DATA];
	dispatch->len = b->vars[VAR_LEN];
	dispatch->fuel = b->vars[VAR_FUEL];
	dispatch->frozen = load_frozen(b);
	dispatch->rest = ir_block(ir);
	ir_branch(ir, COMPARE64(COND_NE, dispatch->frozen, ir_const(ir, 0)), dispatch->rest, start);
	ir->cursor = dispatch->rest;
	dispatch->class_id = ir_load(ir, dispatch->frozen, HEADER_MEMBER(class_id), 0);
	dispatch->sites_left = b->facts->sleeps.count;
	ir->cursor = start;
}

void build_dispatch_end(struct builder *b)
{
	if (!b->dispatch.sites_left)
		return;
	b->ir->cursor = b->dispatch.rest;
	ir_trap(b->ir);
	b->ir->cursor = NULL;
}

/* Leaves the cursor where the flow is known to have slept at @site. */
static void dispatch_to(struct builder *b, const struct sleep_site *site)
{
	struct ir *ir = b->ir;
	struct dispatch *dispatch = &b->dispatch;
	struct block *here;

	ir->cursor = dispatch->rest;
	if (!--dispatch->sites_left)
		return;
	here = ir_block(ir);
	dispatch->rest = ir_block(ir);
	ir_branch(ir,
		  COMPARE32(COND_EQ, dispatch->class_id,
			    ir_const(ir, b->instance->flows->first_class + site->index)),
		  here, dispatch->rest);
	ir->cursor = here;
}

/* Adds or subtracts what a frozen word of this kind counts from. */
static struct node *rebase(struct builder *b, const struct frozen_word *word, enum op op,
			   struct node *value)
{
	struct ir *ir = b->ir;
	struct node *const zero = ir_const(ir, 0), *origin;

	if (word->kind == FROZEN_STACK)
		origin = ir_with_const(ir, OP_XOR, TYPE_I64, ir_frame(ir, 0), FROZEN_STACK_ORIGIN);
	else if (word->place.offset)
		origin = ir_const(ir, (u64)(s64)word->place.offset);
	else
		return value;
	return ir_select(ir, COMPARE64(COND_NE, value, zero),
			 ir_binary(ir, op, TYPE_I64, value, origin), zero);
}

/* Leaves in r0 an object that has room for @site's words. Objects may have moved. */
static void find_room(struct builder *b, const struct call_facts *call)
{
	const struct sleep_site *site = call->sleep;
	struct ir *ir = b->ir;
	struct node *const zero = ir_const(ir, 0);
	struct join slow, done;

	join_init(b, &slow, ALL_REGISTERS, false);
	join_init(b, &done, ALL_REGISTERS, false);
	slow.block->cold = true;
	if (b->instance->heap->checks) {
		build_goto(b, &slow);
	} else {
		b->vars[0] = load_frozen(b);
		build_goto_if(b, COMPARE64(COND_EQ, b->vars[0], zero), &slow);
		build_goto_if(b,
			      COMPARE32(COND_ULT, ir_load(ir, b->vars[0], HEADER_MEMBER(size), 0),
					ir_const(ir, frozen_size(site))),
			      &slow);
		build_goto(b, &done);
	}
	build_enter(b, &slow);
	b->vars[1] = ir_const(ir, site->index);
	build_collecting_call(b, call);
	build_goto_if(b, COMPARE64(COND_EQ, b->vars[0], zero), &b->failed);
	build_goto(b, &done);
	build_enter(b, &done);
}

static void freeze(struct builder *b, const struct call_facts *call)
{
	static const struct pointer_facts in_heap = { .regions = REGION_HEAP, .map = ANY_MAP };
	const struct sleep_site *site = call->sleep;
	struct node *const verdict = b->vars[1];
	struct ir *ir = b->ir;
	struct place place = { .where = &in_heap, .bytes = WORD_SIZE };

	find_room(b, call);
	place.pointer = b->vars[0];
	ir_store(ir, place.pointer, HEADER_MEMBER(class_id),
		 ir_const(ir, b->instance->flows->first_class + site->index));
	vec_for_each(word, &site->words) {
		struct node *value = rebase(b, word, OP_SUB, build_root(b, &word->place, NULL));

		place_write(b, place, value);
		if (word->kind == FROZEN_VALUE || word->kind == FROZEN_INTERIOR)
			build_barrier(b, place, value, 0);
		place.offset += WORD_SIZE;
	}
	ir_store(ir, ir_address(ir, b->instance->flows), FLOWS_MEMBER(has_slept), ir_const(ir, 1));
	b->vars[0] = verdict;
	build_goto(b, &b->done);
}

/* Even a dead slot in memory must be cleared, since a later stack map may list it. */
static void clear_unsaved_slots(struct builder *b, const struct sleep_site *site)
{
	const u32 words = words_per_frame(b->facts);
	u64 saved[MAX_FRAMES] = { 0 };

	vec_for_each(word, &site->words)
		if (word->place.is_slot && word->place.word % words < FRAME_SLOTS)
			saved[word->place.depth] |= BIT(word->place.word % words);
	for (u32 depth = 0; depth <= site->depth; depth++)
		stack_clear(b, b->frames[depth], saved[depth]);
}

static void thaw(struct builder *b, const struct sleep_site *site)
{
	const struct dispatch *dispatch = &b->dispatch;
	struct ir *ir = b->ir;
	s64 offset = 0;

	for (u32 var = 0; var < b->frame->var_count; var++)
		b->vars[var] = ir_const(ir, 0);
	b->vars[VAR_DATA] = dispatch->data;
	b->vars[VAR_LEN] = dispatch->len;
	b->vars[VAR_FUEL] = dispatch->fuel;
	clear_unsaved_slots(b, site);
	vec_for_each(word, &site->words) {
		build_root(b, &word->place,
			   rebase(b, word, OP_ADD,
				  ir_load(ir, dispatch->frozen, offset, WORD_SIZE, 0)));
		offset += WORD_SIZE;
	}
	b->vars[0] = ir_load(ir, ir_address(ir, b->instance->flows), FLOWS_MEMBER(context), 0);
}

void build_sleep(struct builder *b, const struct call_facts *call)
{
	freeze(b, call);
	dispatch_to(b, call->sleep);
	thaw(b, call->sleep);
}

#define AS_VIEW(id, name, member) [EXTERN_##id - EXTERN_NONE] = { FLOWS_MEMBER(member) },

struct node *build_flow_view(struct builder *b, const struct helper *helper)
{
	static const struct view {
		u16 offset;
		u8 bytes;
	} views[] = { FLOW_VIEWS(AS_VIEW) };
	const struct view view = views[helper->id - EXTERN_NONE];

	return ir_load(b->ir, ir_address(b->ir, b->instance->flows), view.offset, view.bytes, 0);
}
