/*
 * Where each value is live, found by walking back from its uses to its
 * definition, which costs only as much as the answer is large.
 */
#include "jit/backend/regalloc.h"

typedef void use_visitor(struct allocator *a, struct node *value, struct use use);

static inline __attribute__((always_inline)) void visit_uses(struct allocator *a,
							     use_visitor *visit)
{
	for_each_block(block, a->ir) {
		const struct use at_end = { a->blocks[block->index].end, block };

		for_each_node(node, block)
			for (u32 i = 0; node->op != OP_PHI && i < node->arg_count; i++)
				visit(a, node->args[i], (struct use){ node->position, block });
		for (const struct edge *succ = block->succs;
		     succ < block->succs + block->succ_count; succ++)
			for_each_phi(phi, succ->block)
				visit(a, phi->args[succ->index], at_end);
	}
}

static void count_use(struct allocator *a, struct node *node, struct use use UNUSED)
{
	if (!node_is(node, IR_FLOATS))
		value_of(a, node)->use_count++;
}

static void record_use(struct allocator *a, struct node *node, struct use use)
{
	struct value *value = value_of(a, node);

	if (node_is(node, IR_FLOATS))
		return;
	value->uses[value->use_count++] = use;
	value->end = MAX(value->end, use.position);
}

static void number_nodes(struct allocator *a)
{
	u32 position = 0;

	for_each_block(block, a->ir) {
		a->blocks[block->index].start = position++;
		for_each_node(node, block) {
			struct value *value = value_of(a, node);

			node->position = position++;
			*value = (struct value){ .reg = NO_REGISTER, .hint = NO_REGISTER };
			value->start = value->end = node->position;
		}
		a->blocks[block->index].end = position++;
	}
}

static void list_uses(struct allocator *a)
{
	visit_uses(a, count_use);
	for_each_block(block, a->ir) {
		for_each_node(node, block) {
			struct value *value = value_of(a, node);

			if (value->use_count)
				value->uses = arena_new(a->ir->arena, struct use, value->use_count);
			value->use_count = 0;
		}
	}
	visit_uses(a, record_use);
}

/* A value is live at, and a phi's slot is written at, the end of each predecessor. */
static void span_predecessors(struct allocator *a, struct value *value, const struct block *block)
{
	vec_for_each(pred, &block->preds) {
		value->start = MIN(value->start, a->blocks[pred->block->index].end);
		value->end = MAX(value->end, a->blocks[pred->block->index].end);
	}
}

static inline void reach(struct allocator *a, struct node *node, struct block *block,
			 block_list *work)
{
	struct block_state *state = &a->blocks[block->index];

	if (block == node->block || (state->live_in.count && vec_last(&state->live_in) == node))
		return;
	vec_push(a->ir->arena, &state->live_in, node);
	vec_push(a->ir->arena, work, block);
}

static void spread_liveness(struct allocator *a, struct node *node, block_list *work)
{
	struct value *value = value_of(a, node);

	for (u32 i = 0; i < value->use_count; i++)
		reach(a, node, value->uses[i].block, work);
	while (work->count) {
		const struct block *block = vec_pop(work);

		span_predecessors(a, value, block);
		vec_for_each(pred, &block->preds)
			reach(a, node, pred->block, work);
	}
	if (node->op == OP_PHI)
		span_predecessors(a, value, node->block);
}

/* The live values, stamped, during a backward scan of one block. */
struct scan {
	u32 live[CLASS_COUNT];
	u32 calls;
	struct demand demand;
};

/* Returns whether @node was dead below this point. */
static inline bool make_live(struct allocator *a, struct scan *scan, const struct node *node)
{
	struct value *value = value_of(a, node);
	const enum register_class class = class_of(node);

	if (node_is(node, IR_FLOATS) || value->stamp == a->stamp)
		return false;
	value->stamp = a->stamp;
	value->calls_after = scan->calls;
	scan->live[class]++;
	scan->demand.pressure[class] = MAX(scan->demand.pressure[class], scan->live[class]);
	return true;
}

static void end_range(struct allocator *a, struct scan *scan, const struct node *node)
{
	struct value *value = value_of(a, node);

	if (value->stamp != a->stamp) {
		value->dies |= RESULT_UNUSED;
		return;
	}
	value->crosses_call |= value->calls_after != scan->calls;
	scan->live[class_of(node)]--;
}

static void scan_node(struct allocator *a, struct scan *scan, const struct node *node)
{
	if (node->type != TYPE_VOID)
		end_range(a, scan, node);
	if (node->op == OP_PHI)
		return;
	if (node_is(node, IR_CALLS) && !node->block->cold)
		scan->calls++;
	for (u32 i = 0; i < node->arg_count; i++) {
		if (!make_live(a, scan, node->args[i]))
			continue;
		value_of(a, node)->dies |= (u8)BIT(i);
		if (node_is(node, IR_CALLS))
			value_of(a, node->args[i])->hint = a->target->args[i];
	}
}

static void add_demand(struct demand *total, const struct demand *part)
{
	for (int class = 0; class < CLASS_COUNT; class ++)
		total->pressure[class] = MAX(total->pressure[class], part->pressure[class]);
	total->has_call |= part->has_call;
}

static void scan_block(struct allocator *a, const struct block *block)
{
	struct scan scan = { 0 };

	a->stamp++;
	for (const struct edge *succ = block->succs; succ < block->succs + block->succ_count;
	     succ++) {
		vec_for_each(live, &a->blocks[succ->block->index].live_in)
			make_live(a, &scan, *live);
		for_each_phi(phi, succ->block) {
			struct value *source = value_of(a, phi->args[succ->index]);

			make_live(a, &scan, phi->args[succ->index]);
			if (!source->phi || is_loop_header(succ->block))
				source->phi = phi;
		}
	}
	for (const struct node *node = block->last; node; node = node->prev)
		scan_node(a, &scan, node);
	vec_for_each(live, &a->blocks[block->index].live_in)
		end_range(a, &scan, *live);
	scan.demand.has_call = scan.calls;
	if (block->loop && !block->cold)
		add_demand(&a->loops[block->loop->index], &scan.demand);
	if (is_loop_header(block) && block->loop->parent)
		add_demand(&a->loops[block->loop->parent->index], &a->loops[block->loop->index]);
}

void find_liveness(struct allocator *a)
{
	block_list work = { 0 };

	number_nodes(a);
	list_uses(a);
	for_each_block(block, a->ir)
		for_each_node(node, block)
			spread_liveness(a, node, &work);
	for (u32 i = a->ir->blocks.count; i--;)
		scan_block(a, a->ir->blocks.at[i]);
}

/* The first use at or after @position, or UINT32_MAX. */
static u32 use_from(const struct value *value, u32 position)
{
	u32 low = 0, high = value->use_count;

	while (low < high) {
		const u32 middle = low + (high - low) / 2;

		if (value->uses[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < value->use_count ? value->uses[low].position : UINT32_MAX;
}

bool is_used_in(const struct allocator *a, const struct node *value, const struct loop *loop)
{
	return use_from(value_of(a, value), a->blocks[loop->header->index].start) <=
	       a->blocks[loop->last->index].end;
}

/* A use in the loop's next round is nearer than any use after the loop. */
u64 next_use_distance(const struct allocator *a, const struct node *node, const struct block *block,
		      u32 position)
{
	const struct value *value = value_of(a, node);
	const u32 next = use_from(value, position);
	u32 start, end;

	if (!block->loop)
		return next - position;
	start = a->blocks[block->loop->header->index].start;
	end = a->blocks[block->loop->last->index].end;
	if (next <= end)
		return next - position;
	if (node->position < start && is_used_in(a, node, block->loop))
		return (u64)(end - position) + (use_from(value, start) - start);
	return BIT(32) + (next - position);
}
