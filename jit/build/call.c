/* The builder's calls: helpers in line and out of line, callbacks as loops, and tail calls. */
#include <errno.h>

#include "jit/build/build.h"
#include "runtime/addresses.h"

struct node *build_input(struct ir *ir, u32 offset, u8 bytes)
{
	struct node *node = ir_node(ir, OP_INPUT, TYPE_I64, 0, NULL);

	node->imm = offset;
	node->bytes = bytes;
	node->may_bits = low_mask(bytes * 8U);
	return ir_add_node(ir, node);
}

void build_reload_packet(struct builder *b)
{
	b->vars[VAR_DATA] = ir_load(b->ir, b->packet, PACKET_MEMBER(data), NODE_PACKET_START);
	b->vars[VAR_LEN] = ir_load(b->ir, b->packet, PACKET_MEMBER(len), 0);
}

void build_fail_on_status(struct builder *b)
{
	struct node *status = ir_load(b->ir, b->packet, PACKET_MEMBER(status), 0);

	build_goto_if(b, COMPARE32(COND_NE, status, ir_const(b->ir, 0)), &b->failed);
}

struct node *build_helper_call(struct builder *b, const struct call_facts *call)
{
	struct node *args[ARG_COUNT + 1], *result;

	for (int i = 0; i < ARG_COUNT; i++) {
		const bool is_passed =
			call->helper->args[i] != ARG_NONE && !(call->zero_args & BIT(i));

		args[i] = is_passed ? b->vars[i + 1] : ir_const(b->ir, 0);
		stack_lend(b, &call->args[i]);
	}
	if (call->helper->facts_register)
		args[call->helper->facts_register - 1] = ir_address(b->ir, call);
	args[ARG_COUNT] = ir_address(b->ir, b->instance);
	result = ir_call(b->ir, (uintptr_t)helper_function(call->helper), ARRAY_SIZE(args), args);
	result->effect = effect_of_helper(b, call);
	for (int i = 0; i < ARG_COUNT; i++)
		if (arg_traits(call->helper->args[i]) & ARG_WRITES)
			stack_take_back(b, &call->args[i]);
	if (call->helper->flags & HELPER_MOVES_PACKET)
		build_reload_packet(b);
	build_pay_helper(b, call->helper);
	return result;
}

void build_run_enter(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *const due = b->vars[VAR_UNENTERED], *const zero = ir_const(ir, 0);
	struct join entered;

	if (is_zero(due))
		return;
	join_init(b, &entered, ALL_REGISTERS, false);
	b->vars[VAR_UNENTERED] = zero;
	if (!is_const(due))
		build_goto_if(b, COMPARE32(COND_EQ, due, zero), &entered);
	ir_call(ir, (uintptr_t)run_enter, NODE_ARGS(ir_address(ir, b->instance), b->packet))
		->effect = &no_effect;
	build_goto(b, &entered);
	build_enter(b, &entered);
}

/* Whether this function alone chooses the port, which then needs no memory. */
static bool keeps_port(const struct builder *b)
{
	return b->facts->program->type == KELP_TYPE_XDP && !b->subject->is_tail_target &&
	       !b->facts->shared.count && !(b->facts->helper_flags & HELPER_FINDS_PORT);
}

static void choose_port(struct builder *b)
{
	struct ir *ir = b->ir;
	const struct comparison is_valid = COMPARE64(COND_EQ, b->vars[2], ir_const(ir, 0));

	b->chooses_port = true;
	b->vars[VAR_PORT] = ir_select(ir, is_valid, ir_low_bytes(ir, b->vars[1], sizeof(u32)),
				      b->vars[VAR_PORT]);
	b->vars[0] = ir_select(ir, is_valid, ir_const(ir, XDP_REDIRECT), ir_const(ir, XDP_ABORTED));
}

static void give_port(struct builder *b)
{
	struct ir *ir = b->ir;
	struct node *port =
		ir_select(ir, COMPARE32(COND_EQ, b->vars[0], ir_const(ir, XDP_REDIRECT)),
			  b->vars[VAR_PORT], ir_const(ir, 0));

	ir_add_node(ir, ir_node(ir, OP_REDIRECT, TYPE_VOID, NODE_ARGS(port)));
}

/* Only a redirect, or a socket buffer, leaves anything to do. */
void build_run_leave(struct builder *b)
{
	struct ir *ir = b->ir;
	struct join left;

	if (!b->facts->needs_run)
		return;
	if (keeps_port(b)) {
		if (b->chooses_port)
			give_port(b);
		return;
	}
	join_init(b, &left, BIT(0), false);
	if (!run_has_socket_buffer(b->instance))
		build_goto_if(b, COMPARE32(COND_NE, b->vars[0], ir_const(ir, XDP_REDIRECT)), &left);
	build_goto_if(b, COMPARE32(COND_NE, b->vars[VAR_UNENTERED], ir_const(ir, 0)), &left);
	ir_call(ir, (uintptr_t)run_leave, NODE_ARGS(ir_address(ir, b->instance), b->vars[0]))
		->effect = &no_effect;
	build_goto(b, &left);
	build_enter(b, &left);
}

static void tail_call(struct builder *b, const struct call_facts *call)
{
	struct ir *ir = b->ir;
	struct node *const instance = ir_address(ir, b->instance), *const zero = ir_const(ir, 0);
	struct node *called;
	struct join missed;

	b->shares_fuel = true;
	ir_store(ir, instance, INSTANCE_MEMBER(fuel), b->vars[VAR_FUEL]);
	b->vars[0] = build_helper_call(b, call);
	b->vars[VAR_FUEL] = ir_load(ir, instance, INSTANCE_MEMBER(fuel), 0);
	called = ir_load(ir, instance, INSTANCE_MEMBER(tail_called), 0);
	join_init(b, &missed, ALL_REGISTERS, false);
	build_goto_if(b, COMPARE32(COND_EQ, called, zero), &missed);
	ir_store(ir, instance, INSTANCE_MEMBER(tail_called), zero);
	build_reload_packet(b);
	build_fail_on_status(b);
	build_goto(b, &b->frame->exit);
	build_enter(b, &missed);
}

/* Runs whichever of the call's callbacks @function names. */
static void build_callback(struct builder *b, const struct call_facts *call, struct node *function)
{
	struct join done;

	join_init(b, &done, ALL_REGISTERS, false);
	for (const struct callee *callee = call->callees; callee; callee = callee->next) {
		struct join other;

		join_init(b, &other, ALL_REGISTERS, false);
		if (callee->next)
			build_goto_if(b,
				      COMPARE64(COND_NE, function,
						ir_const(b->ir, callee->frame->function->start)),
				      &other);
		build_callee(b, callee->frame);
		if (b->ir->cursor)
			build_goto(b, &done);
		build_enter(b, &other);
	}
	/* Without a callback, the verifier has shown that there is no round. */
	if (b->ir->cursor)
		ir_trap(b->ir);
	b->ir->cursor = NULL;
	build_enter(b, &done);
}

/* The loop of bpf_loop or bpf_for_each_map_elem. Between rounds r0 counts them. */
struct callback_loop {
	struct node *subject, *function, *data, *flags; /* r1 to r4 */
	struct node *walk;				/* a struct map_walk, or NULL */
	struct join done;
};

static void fail_if(struct builder *b, struct callback_loop *loop, struct comparison test,
		    int error)
{
	b->vars[0] = ir_const(b->ir, (u64)(s64)error);
	build_goto_if(b, test, &loop->done);
}

static void start_walk(struct builder *b, struct callback_loop *loop)
{
	loop->walk = ir_local(b->ir, sizeof(struct map_walk));
	for (u32 offset = 0; offset < sizeof(struct map_walk); offset += 8)
		ir_store(b->ir, loop->walk, offset, 8, ir_const(b->ir, 0));
}

/* Leaves the loop if no round is left, and otherwise sets the callback's arguments. */
static void start_round(struct builder *b, struct callback_loop *loop)
{
	struct ir *ir = b->ir;
	struct node *more;

	if (may_collect(b))
		loop->data = ir_load(ir, b->frame->callback_data, 0, SLOT_SIZE, 0);
	if (!loop->walk) {
		build_goto_if(b, COMPARE32(COND_UGE, b->vars[0], loop->subject), &loop->done);
		b->vars[1] = b->vars[0];
		b->vars[2] = loop->data;
		return;
	}
	more = ir_call(ir, (uintptr_t)map_walk_next, NODE_ARGS(loop->subject, loop->walk));
	build_goto_if(b, COMPARE64(COND_EQ, more, ir_const(ir, 0)), &loop->done);
	b->vars[1] = loop->subject;
	b->vars[2] = ir_load(ir, loop->walk, offsetof(struct map_walk, key), 8, 0);
	b->vars[3] = ir_load(ir, loop->walk, offsetof(struct map_walk, value), 8, 0);
	b->vars[4] = loop->data;
	build_made_up_element(b);
}

static void callback_loop(struct builder *b, const struct call_facts *call)
{
	struct callback_loop loop = { .subject = b->vars[1],
				      .function = b->vars[2],
				      .data = b->vars[3],
				      .flags = b->vars[4] };
	const u16 kept = ALL_REGISTERS & ~(BIT(ARG_COUNT + 1) - 2);
	struct ir *ir = b->ir;
	struct node *rounds, *verdict;
	struct join head;

	if (may_collect(b)) {
		b->frame->callback_data = b->frame->callback_data ?: ir_local(ir, SLOT_SIZE);
		ir_store(ir, b->frame->callback_data, 0, SLOT_SIZE, loop.data);
	}
	join_init(b, &loop.done, kept, false);
	join_init(b, &head, kept, true);
	fail_if(b, &loop, COMPARE64(COND_NE, loop.flags, ir_const(ir, 0)), -EINVAL);
	if (call->helper->form == FORM_LOOP)
		fail_if(b, &loop, COMPARE32(COND_UGT, loop.subject, ir_const(ir, MAX_LOOP_ROUNDS)),
			-E2BIG);
	else
		start_walk(b, &loop);
	b->vars[0] = ir_const(ir, 0);
	build_goto(b, &head);
	build_enter(b, &head);
	rounds = b->vars[0];
	start_round(b, &loop);
	build_callback(b, call, loop.function);
	if (ir->cursor) {
		verdict = b->vars[0];
		b->vars[0] = ir_with_const(ir, OP_ADD, TYPE_I32, rounds, 1);
		build_goto_if(b, COMPARE64(COND_NE, verdict, ir_const(ir, 0)), &loop.done);
		build_goto(b, &head);
	}
	build_enter(b, &loop.done);
}

static struct node *build_clock(struct builder *b, u64 lead)
{
	return ir_with_const(b->ir, OP_ADD, TYPE_I64, build_input(b->ir, PACKET_MEMBER(time_ns)),
			     lead);
}

static void build_real_call(struct builder *b, const struct call_facts *call, u32 next)
{
	b->frame->call = call;
	if (!call->helper) {
		build_callee(b, call->callees->frame);
		return;
	}
	if (call->helper->form == FORM_REDIRECT && keeps_port(b)) {
		choose_port(b);
		return;
	}
	if (call->helper->flags & HELPER_NEEDS_RUN)
		build_run_enter(b);
	switch (call->helper->form) {
	case FORM_SLEEP:
		build_sleep(b, call);
		break;
	case FORM_FLOW_VIEW:
		b->vars[0] = build_flow_view(b, call->helper);
		break;
	case FORM_HEAP:
		build_heap_call(b, call);
		break;
	case FORM_DOUBLE:
		b->vars[0] = build_double(b, call->helper);
		break;
	case FORM_TIME:
		b->vars[0] = build_input(b->ir, PACKET_MEMBER(time_ns));
		break;
	case FORM_BOOT_TIME:
		b->vars[0] = build_clock(b, b->instance->object->leads.boot);
		break;
	case FORM_TAI_TIME:
		b->vars[0] = build_clock(b, b->instance->object->leads.tai);
		break;
	case FORM_ZERO:
		b->vars[0] = ir_const(b->ir, 0);
		break;
	case FORM_CPU:
		b->vars[0] = ir_const(b->ir, run_cpu(b->instance));
		break;
	case FORM_LOCK:
		b->vars[0] = run_has_locks(b->instance) ? build_helper_call(b, call) :
							  ir_const(b->ir, 0);
		break;
	case FORM_LOOKUP:
		build_lookup(b, call, next);
		break;
	case FORM_START_COUNT:
	case FORM_COUNT_ON:
	case FORM_END_COUNT:
		build_iterator(b, call, next);
		break;
	case FORM_TAIL_CALL:
		tail_call(b, call);
		break;
	case FORM_LOOP:
	case FORM_WALK:
		callback_loop(b, call);
		break;
	default:
		b->vars[0] = build_helper_call(b, call);
	}
}

void build_call(struct builder *b, const struct call_facts *call, u32 next)
{
	const bool translates = b->facts->makes_up_addresses;
	struct node *const first = b->vars[1], *map;

	if (translates)
		build_real_arguments(b, call);
	map = b->vars[1];
	build_real_call(b, call, next);
	if (call->helper && call->helper->result == RESULT_DESTINATION)
		b->vars[0] = first;
	else if (translates && b->ir->cursor && call->helper && gives_address(call->helper))
		build_made_up_result(b, call->helper, map);
}
