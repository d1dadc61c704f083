/* How far into a body lanes go. */
#include "jit/lanes/front.h"

#include "jit/lanes/group.h"

/* Every packet pays for all of the front, and each lookup or count for a pass over the tile. */
enum { MAX_FRONT_NODES = 2048, MAX_SPECULATED = 96 };

/* Packets that will leave lanes anyway gain only the branches on their way there. */
enum { LEAST_VAIN_SHARE = FULL_SHARE / 3 };

struct survey {
	struct front *front;
	const bool *leads_on; /* by block index, from an earlier survey; or NULL */
	bool *is_entered;     /* by block index */
	bool *is_passed;      /* likewise: lanes get to its end */
	VEC(struct node *) stops;
	u32 size;
	bool has_work;
};

/* What another CPU writes is read in packet order, since the program may rely on that. */
static bool may_speculate(const struct front *front, const struct node *node)
{
	return !front->subject->instance->member && front->speculated.count < MAX_SPECULATED &&
	       is_free_of_conflicts(front, node);
}

bool has_operands(const struct front *front, const struct node *node)
{
	for (u32 i = 0; i < node->arg_count; i++)
		if (node->args[i]->op == OP_FRAME || front->is_absent[node->args[i]->id])
			return false;
	return true;
}

static bool can_run(const struct front *front, const struct node *node)
{
	if (!has_operands(front, node))
		return false;
	if (node->op == OP_JUMP)
		return !is_loop_header(node->block->succs[0].block);
	return lanes_can_run(front->subject, node) && (!node->effect || may_speculate(front, node));
}

static bool merges_absent_value(const struct survey *survey, const struct node *phi)
{
	for (u32 i = 0; i < phi->arg_count; i++)
		if (survey->is_passed[phi->block->preds.at[i].block->index] &&
		    (phi->args[i]->op == OP_FRAME || survey->front->is_absent[phi->args[i]->id]))
			return true;
	return false;
}

/* Without a profile no code is known to be rare. To go on costs no more than to leave. */
static bool is_worth_running(const struct survey *survey, const struct node *node)
{
	const struct block *block = node->block;
	const bool is_in_vain = survey->leads_on && !survey->leads_on[block->index];

	if (node_is(node, IR_ENDS) && node->op != OP_BRANCH)
		return true;
	return survey->size < MAX_FRONT_NODES &&
	       (!survey->front->subject->feedback.insns ||
		block->share >= (is_in_vain ? LEAST_VAIN_SHARE : LEAST_FRONT_SHARE));
}

/*
 * Lanes neither read nor write the frame otherwise, so where a packet leaves them all of it is zero
 * or dead, and the rest may as well begin with every such store.
 */
static bool clears_frame(const struct node *node)
{
	return node->op == OP_STORE && node->args[0]->op == OP_FRAME && is_zero(node->args[2]);
}

/* Returns the first node of @block that lanes leave to the rest, or NULL. */
static struct node *take_block(struct survey *survey, const struct block *block)
{
	struct front *front = survey->front;

	for_each_node(node, block) {
		if (node->op == OP_PHI)
			front->is_absent[node->id] = merges_absent_value(survey, node);
		else if (node->op == OP_PACKET)
			front->is_absent[node->id] = true;
		else if (clears_frame(node))
			vec_push(front->body->arena, &front->clearings, node);
		else if (!is_worth_running(survey, node) || !can_run(front, node))
			return node;
		if (node->effect && !clears_frame(node))
			vec_push(front->body->arena, &front->speculated, node);
		front->has[node->id] = true;
		survey->has_work |=
			node->op == OP_BRANCH || node->op == OP_LOOKUP || node->op == OP_RETURN;
		survey->size++;
	}
	return NULL;
}

/* Lanes stop in a block of its own before each loop, so that the rest enters loops as usual. */
static void give_loops_ways_in(struct ir *ir)
{
	for (u32 i = 0, count = ir->blocks.count; i < count; i++) {
		struct block *block = ir->blocks.at[i];

		for (u32 side = 0; !block->loop && block->succ_count == 2 && side < 2; side++)
			if (is_loop_header(block->succs[side].block))
				ir_split_edge(ir, block, side);
	}
	cfg_analyse(ir);
}

static void split_at(struct front *front, struct node *stop)
{
	struct ir *ir = front->body;
	const struct site site = { stop->block, ir_block(ir), EXIT_RESTART };

	site.rest->cold = site.last->cold;
	site.rest->share = site.last->share;
	ir_move_tail(stop, site.rest);
	ir->cursor = site.last;
	ir_jump(ir, site.rest);
	vec_push(ir->arena, &front->sites, site);
}

static struct survey take_survey(struct front *front, const bool *leads_on)
{
	const struct ir *body = front->body;
	const u32 most_nodes = body->node_count + body->blocks.count; /* once it is split */
	struct survey survey = { front, leads_on,
				 .is_entered = arena_new(body->arena, bool, body->blocks.count),
				 .is_passed = arena_new(body->arena, bool, body->blocks.count) };

	front->has = arena_new(body->arena, bool, most_nodes);
	front->is_absent = arena_new(body->arena, bool, most_nodes);
	front->speculated.count = front->clearings.count = 0;
	survey.is_entered[0] = true;
	for_each_block(block, body) {
		struct node *stop =
			survey.is_entered[block->index] ? take_block(&survey, block) : NULL;

		if (stop) {
			vec_push(body->arena, &survey.stops, stop);
			survey.has_work |= is_worth_fetching(stop);
		}
		survey.is_passed[block->index] = survey.is_entered[block->index] && !stop;
		for (u32 i = 0; survey.is_passed[block->index] && i < block->succ_count; i++)
			survey.is_entered[block->succs[i].block->index] = true;
	}
	return survey;
}

/* By block index: whether lanes may get from there to a verdict, or to a lookup. */
static const bool *find_ways_on(const struct survey *survey)
{
	const struct ir *body = survey->front->body;
	bool *leads_on = arena_new(body->arena, bool, body->blocks.count);

	vec_for_each(stop, &survey->stops)
		leads_on[(*stop)->block->index] = is_worth_fetching(*stop);
	for (u32 index = body->blocks.count; index--;) {
		const struct block *block = body->blocks.at[index];

		for_each_node(node, block)
			leads_on[index] |= survey->front->has[node->id] &&
					   (node->op == OP_RETURN || node->op == OP_LOOKUP ||
					    node->op == OP_FETCH);
		for (u32 i = 0; survey->is_passed[index] && i < block->succ_count; i++)
			leads_on[index] |= leads_on[block->succs[i].block->index];
	}
	return leads_on;
}

bool choose_front(struct front *front, struct ir *body, const struct subject *subject)
{
	struct survey survey;

	give_loops_ways_in(body);
	weigh_blocks(body);
	*front = (struct front){ .body = body, .subject = subject };
	survey_state(front);
	survey = take_survey(front, NULL);
	survey = take_survey(front, find_ways_on(&survey));
	vec_for_each(stop, &survey.stops)
		split_at(front, *stop);
	cfg_analyse(body);
	return survey.has_work;
}
