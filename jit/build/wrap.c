/* Turning the body, which handles one packet, into a function; runtime/instance.h has the contract.
 */
#include "bytecode/abi/context.h"
#include "jit/build/batch.h"
#include "jit/build/build.h"

static struct node *load_before(struct ir *ir, struct node *input, struct node *packet)
{
	struct node *load = ir_access(ir, packet, input->imm, input->bytes, NULL);

	load->may_bits = input->may_bits;
	ir_insert(input->block, input, load);
	return load;
}

struct node *bind_inputs(struct ir *ir, struct node *packet, struct node *len)
{
	struct node *returns = NULL;

	for_each_block(block, ir) {
		for_each_node(node, block) {
			if (node->op == OP_RETURN)
				returns = node;
			else if (node->op == OP_PACKET)
				ir_replace(node, packet);
			else if (node->op == OP_INPUT &&
				 node->imm == offsetof(struct kelp_packet, len))
				ir_replace(node, len);
			else if (node->op == OP_INPUT)
				ir_replace(node, load_before(ir, node, packet));
		}
	}
	return returns;
}

static void store_result(struct ir *ir, const struct subject *subject,
			 const struct batch_loop *loop, struct node *result)
{
	if (subject->facts->program->type == KELP_TYPE_RAW)
		ir_store(ir, ir_address(ir, subject->instance), INSTANCE_MEMBER(result), result);
	ir_store(ir, loop->at.verdict, 0, sizeof(u32), result);
}

/* Leaves the cursor where @test fails. Otherwise the packet gets @status, and goes to @next. */
static void skip_packet_if(struct ir *ir, const struct subject *subject,
			   const struct batch_loop *loop, struct comparison test,
			   enum kelp_status status, struct block *next)
{
	struct block *skipped = ir_block(ir), *runs = ir_block(ir);

	ir_branch(ir, test, skipped, runs);
	skipped->cold = true;
	ir->cursor = skipped;
	ir_store(ir, loop->at.packet, PACKET_MEMBER(status), ir_const(ir, status));
	if (status == KELP_STATUS_NOT_RUN) {
		struct node *instance = ir_address(ir, subject->instance);
		struct node *end = ir_load(ir, instance, INSTANCE_MEMBER(batch_end), 0);

		ir_store(ir, instance, INSTANCE_MEMBER(batch_end),
			 ir_with_const(ir, OP_SUB, TYPE_I64, end, 1));
	}
	store_result(ir, subject, loop,
		     ir_const(ir, program_type(subject->facts->program->type)->drop_verdict));
	ir_jump(ir, next);
	ir->cursor = runs;
}

static struct comparison length_is_bad(struct ir *ir, const struct facts *facts, struct node *len)
{
	if (facts->exact_len < 0)
		return COMPARE32(COND_UGT, len, ir_const(ir, KELP_MAX_PACKET));
	return COMPARE32(COND_NE, len, ir_const(ir, (u64)facts->exact_len));
}

struct comparison build_is_paused(struct ir *ir, const struct instance *instance)
{
	return COMPARE32(COND_NE, ir_load(ir, ir_address(ir, instance->pause), 0, sizeof(u32), 0),
			 ir_const(ir, 0));
}

bool heeds_pauses(const struct ir *ir, const struct facts *facts)
{
	if (ir->has_cycles || facts->shared.count)
		return true;
	if (!facts->spends_fuel && !(facts->helper_flags & HELPER_NEEDS_RUN))
		return false;
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node_is(node, IR_CALLS))
				return true;
	return false;
}

/* A loop in vectors streams through its packets, which our prefetches would only disturb. */
static u32 bytes_to_prefetch(const struct ir *ir, const struct subject *subject)
{
	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->type == TYPE_VECTOR)
				return 0;
	return subject->facts->packet_reach;
}

static bool wrap_in_loop(struct ir *ir, const struct subject *subject, struct block *body,
			 bool is_large)
{
	const bool may_pause =
		!subject->leaves_calls && (is_large || heeds_pauses(ir, subject->facts));
	const struct batch_loop loop = batch_begin_scalar(ir);
	struct node *len = ir_load(ir, loop.at.packet, PACKET_MEMBER(len), 0);
	struct node *returns = bind_inputs(ir, loop.at.packet, len);
	struct block *next = ir_block(ir);

	batch_clear_results(ir, &loop);
	if (may_pause)
		skip_packet_if(ir, subject, &loop, build_is_paused(ir, subject->instance),
			       KELP_STATUS_NOT_RUN, next);
	skip_packet_if(ir, subject, &loop, length_is_bad(ir, subject->facts, len),
		       KELP_STATUS_BAD_LENGTH, next);
	ir_jump(ir, body);
	if (returns) {
		ir->cursor = returns->block;
		ir_remove(returns);
		store_result(ir, subject, &loop, resolve(returns->args[0]));
		ir_jump(ir, next);
	}
	ir->cursor = next;
	batch_end_scalar(ir, &loop, bytes_to_prefetch(ir, subject));
	return may_pause;
}

/* Parameters come before all else, while their registers still hold them. */
static void move_parameters(struct block *from, struct block *to)
{
	for_each_node(node, from) {
		if (node->op != OP_PARAM)
			continue;
		ir_remove(node);
		ir_insert(to, NULL, node);
	}
}

bool wrap_body(struct ir *ir, const struct subject *subject, bool is_large)
{
	struct block *body = batch_new_entry(ir);
	bool may_pause = true;

	move_parameters(body, ir->cursor);
	if (subject->is_tail_target) {
		struct node *packet = ir_load(ir, ir_address(ir, subject->instance),
					      offsetof(struct instance, packet), sizeof(void *), 0);

		bind_inputs(ir, packet, ir_load(ir, packet, PACKET_MEMBER(len), 0));
		ir_jump(ir, body);
	} else {
		may_pause = wrap_in_loop(ir, subject, body, is_large);
	}
	cfg_analyse(ir);
	return may_pause;
}
