/* Which loops are tried, and within what bounds. */
#include "jit/rules/rules.h"

#include "jit/rules/columns.h"

/* No further loop is tried past one of these. */
enum {
	MAX_LOOPS = 16,	      /* in a function */
	MAX_BYTES = 32 << 20, /* of scratch memory, likewise */
	MAX_TABLE_BYTES = 16 << 20,
	MAX_WORK = 1 << 22,
	LOOP_WORK = MAX_WORK / 256, /* for shaping one */
	CLASSIFIER_WORK = MAX_WORK / 32,
};

static bool reads_map_by_index(const struct ir *ir, const struct loop *loop)
{
	for (u32 i = loop->header->index; i <= loop->last->index; i++)
		for_each_node(node, ir->blocks.at[i])
			if (node->op == OP_LOAD && node->flags & NODE_IN_MAP &&
			    !is_const(node->args[0]))
				return true;
	return false;
}

static block_list likely_headers(struct ir *ir)
{
	block_list headers = { 0 };

	for_each_block(block, ir)
		if (headers.count < MAX_LOOPS && is_loop_header(block) &&
		    reads_map_by_index(ir, block->loop))
			vec_push(ir->arena, &headers, block);
	return headers;
}

static bool try_loop(struct rule_loop *loop, struct rule_effort *effort)
{
	struct columns columns;

	effort->work += LOOP_WORK + explore_rounds(loop, MAX_WORK - effort->work);
	if (loop->round_count < (effort->is_forced ? 1 : ROUNDS_FOR_LOOKUP))
		return false;
	effort->work += CLASSIFIER_WORK;
	if (!choose_columns(loop, &columns) && !effort->is_forced)
		return false;
	add_skips(loop, &columns, make_classifier(loop, &columns));
	return true;
}

/* A loop that is left as it was relies on no map that it has looked into. */
static void skip_in_loop(struct ir *ir, const struct subject *subject, struct block *header,
			 struct rule_effort *effort)
{
	const size_t size = subject->relies_on ? subject->facts->program->object->maps.count : 0;
	const bool *relied_on = arena_copy(ir->arena, subject->relies_on, size);
	struct rule_loop loop;

	rule_loop_init(&loop, ir, subject, header);
	if (!try_loop(&loop, effort) && size)
		memcpy(subject->relies_on, relied_on, size);
}

bool skip_idle_rounds(struct ir *ir, const struct subject *subject, struct rule_effort *effort)
{
	block_list headers = likely_headers(ir);
	const bool has_loops = headers.count;
	const size_t most_bytes = ir->arena->size + MAX_BYTES;
	bool has_split = false;

	vec_for_each(header, &headers)
		has_split |= split_packed_phis(ir, *header);
	if (has_split) {
		remove_dead_nodes(ir);
		optimise(ir);
		headers = likely_headers(ir);
	}
	vec_for_each(header, &headers)
		if (effort->work < MAX_WORK && ir->arena->size < most_bytes &&
		    tables_bytes(subject->tables) < MAX_TABLE_BYTES)
			skip_in_loop(ir, subject, *header, effort);
	return has_loops;
}
