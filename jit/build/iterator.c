/* bpf_iter_num in line, where its slot is known: it then leaves a counted loop and no memory. */
#include <errno.h>

#include "bytecode/abi/opaque.h"
#include "jit/build/build.h"

#define WHOLE 0, sizeof(struct number_iterator)

static bool is_known_slot(const struct pointer_facts *where)
{
	return where->regions == REGION_STACK && !(where->begin % SLOT_SIZE) &&
	       where->end - where->begin == sizeof(struct number_iterator);
}

/* Reads a part of the iterator in r1, or unless @value is NULL writes it. */
static struct node *access_part(struct builder *b, s16 offset, u8 bytes, struct node *value)
{
	struct pointer_facts where = b->frame->call->args[0];
	const struct place place = { &where, b->vars[1], offset, bytes };

	where.begin += offset;
	where.end = where.begin + bytes;
	if (!value)
		return place_read(b, place);
	place_write(b, place, value);
	return value;
}

static struct node *widened(struct builder *b, struct node *half)
{
	return ir_unary(b->ir, OP_SEXT, TYPE_I64, sizeof(s32), half);
}

static void start_count(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *const start = widened(b, b->vars[2]), *const end = widened(b, b->vars[3]);
	struct node *const rounds = ir_binary(ir, OP_SUB, TYPE_I64, end, start);
	struct node *const zero = ir_const(ir, 0);
	const struct comparison fits = COMPARE64(COND_ULE, rounds, ir_const(ir, MAX_LOOP_ROUNDS));
	struct node *const error = ir_select(ir, COMPARE64(COND_SLT, rounds, zero),
					     ir_const(ir, (u64)-EINVAL), ir_const(ir, (u64)-E2BIG));

	access_part(b, MEMBER(struct number_iterator, current),
		    ir_select(ir, fits, ir_with_const(ir, OP_SUB, TYPE_I32, start, 1), zero));
	access_part(b, MEMBER(struct number_iterator, end), ir_select(ir, fits, end, zero));
	b->vars[0] = ir_select(ir, fits, zero, error);
}

/* Each outcome goes on by itself, so that the program's test for null is decided. */
static void count(struct builder *b, u32 next)
{
	struct ir *ir = b->ir;
	struct node *const current = access_part(b, MEMBER(struct number_iterator, current), NULL);
	struct node *const end = access_part(b, MEMBER(struct number_iterator, end), NULL);
	struct node *const item = ir_with_const(ir, OP_ADD, TYPE_I32, current, 1);
	struct join ended;

	join_init(b, &ended, ALL_REGISTERS, false);
	build_goto_if(b, COMPARE32(COND_SGE, item, end), &ended);
	access_part(b, MEMBER(struct number_iterator, current), item);
	b->found = b->vars[0] = b->vars[1];
	build_jump_to(b, next);
	b->found = NULL;
	if (!build_enter(b, &ended))
		return;
	b->vars[0] = access_part(b, WHOLE, ir_const(ir, 0));
	build_jump_to(b, next);
}

void build_iterator(struct builder *b, const struct call_facts *call, u32 next)
{
	if (!is_known_slot(&call->args[0]) || b->facts->makes_up_addresses || next == NOWHERE)
		b->vars[0] = build_helper_call(b, call);
	else if (call->helper->form == FORM_START_COUNT)
		start_count(b);
	else if (call->helper->form == FORM_COUNT_ON)
		count(b, next);
	else
		access_part(b, WHOLE, ir_const(b->ir, 0));
}
