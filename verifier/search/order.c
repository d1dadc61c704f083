/*
 * Splits a function into blocks, finds its loops and puts the blocks in order.
 *
 * After a depth-first search, a head is a block that one of its descendants
 * jumps to, and its loop is the descendants that can reach it (Havlak). Reverse
 * postorder, with each loop pulled together at its head, then leaves only the
 * jumps to a head pointing backwards. That holds for irreducible loops too.
 */
#include "verifier/search/search.h"

struct vertex {
	struct basic_block block;
	u32 number, last_descendant; /* in preorder, from 1; 0 if it cannot be reached */
	u32 first_predecessor, predecessor_count;
	u32 loop;     /* the head of the innermost loop around it, itself apart */
	u32 size;     /* of a head: the blocks of its loop, latches included */
	u32 position; /* in the final order */
	u32 cursor;   /* of a head: the next free position in its loop */
	u8 next_edge;
	bool is_head;
};

struct graph {
	struct proof *proof;
	struct arena *arena;
	const struct function *function;
	struct vertex *vertices;
	u32 count;
	u32 *order; /* reverse postorder */
	u32 reached, heads;
	u32 *predecessors, *stack;
};

/* For each instruction that starts a block, and for the function's end, its number plus 1. */
static u32 *number_blocks(struct graph *graph)
{
	const struct insn *insns = graph->proof->program->insns.at + graph->function->start;
	const u32 count = graph->function->count;
	u32 *numbers = arena_new(graph->arena, u32, count + 1);

	numbers[0] = 1;
	for (u32 i = 0; i < count; i++) {
		if (insn_ends_block(insns[i]))
			numbers[i + 1] = 1;
		if (insn_branches(insns[i]))
			numbers[insn_target(insns[i], i)] = 1;
	}
	for (u32 i = 0; i < count; i++)
		if (numbers[i])
			numbers[i] = ++graph->count;
	numbers[count] = graph->count + 1;
	return numbers;
}

static void end_block(struct basic_block *block, struct insn insn, u32 following, u32 target)
{
	block->end = END_GOTO;
	block->next[0] = following;
	block->next[1] = block->latch = NO_BLOCK;
	if (!insn_ends_block(insn))
		return;
	if (insn_op(insn) == JMP_EXIT) {
		block->end = END_EXIT;
		block->next[0] = NO_BLOCK;
	} else if (insn_op(insn) == JMP_CALL) {
		block->end = END_CALL;
	} else if (insn_op(insn) == JMP_JA) {
		block->next[0] = target;
	} else {
		block->end = END_BRANCH;
		block->next[1] = target;
	}
}

static void split(struct graph *graph)
{
	const u32 start = graph->function->start, *numbers = number_blocks(graph);
	const struct insn *insns = graph->proof->program->insns.at + start;
	u32 i = 0;

	graph->vertices = arena_new(graph->arena, struct vertex, graph->count);
	for (u32 index = 0; index < graph->count; index++) {
		struct basic_block *block = &graph->vertices[index].block;
		u32 last;

		block->start = start + i;
		do {
			last = i;
			i += insn_slots(insns[i]);
		} while (!numbers[i]);
		block->last = start + last;
		end_block(block, insns[last], index + 1,
			  insn_branches(insns[last]) ? numbers[insn_target(insns[last], last)] - 1 :
						       0);
		graph->vertices[index].loop = NO_BLOCK;
	}
}

/* A jump's target is searched first, so that the order follows the text where it can. */
static void search(struct graph *graph)
{
	u32 depth = 1, unplaced = graph->count;

	graph->stack = arena_new(graph->arena, u32, graph->count);
	graph->order = arena_new(graph->arena, u32, graph->count);
	graph->vertices[0].number = graph->reached = 1;
	while (depth) {
		struct vertex *vertex = &graph->vertices[graph->stack[depth - 1]], *next;
		u32 target;

		if (vertex->next_edge == 2) {
			vertex->last_descendant = graph->reached;
			graph->order[--unplaced] = graph->stack[--depth];
			continue;
		}
		target = vertex->block.next[1 - vertex->next_edge++];
		if (target == NO_BLOCK)
			continue;
		if (target == graph->count) {
			graph->proof->pc = vertex->block.last;
			graph->proof->refusal->is_structural = true;
			refuse(graph->proof, "end the function with an exit",
			       "runs off the end of its function");
		}
		next = &graph->vertices[target];
		next->predecessor_count++;
		if (!next->number) {
			next->number = ++graph->reached;
			graph->stack[depth++] = target;
		} else if (!next->last_descendant && !next->is_head) {
			next->is_head = true;
			graph->heads++;
		}
	}
	graph->order += unplaced;
}

static bool descends_from(const struct vertex *vertex, const struct vertex *ancestor)
{
	return vertex->number >= ancestor->number && vertex->number <= ancestor->last_descendant;
}

static void list_predecessors(struct graph *graph)
{
	u32 total = 0;

	for (u32 i = 0; i < graph->count; i++) {
		total += graph->vertices[i].predecessor_count;
		graph->vertices[i].first_predecessor = total;
	}
	graph->predecessors = arena_new(graph->arena, u32, total);
	for (u32 i = 0; i < graph->reached; i++) {
		const u32 from = graph->order[i], *next = graph->vertices[from].block.next;

		for (u32 edge = 0; edge < 2 && next[edge] != NO_BLOCK; edge++)
			graph->predecessors[--graph->vertices[next[edge]].first_predecessor] = from;
	}
}

/* Outer loops must be found first, so that inner ones overwrite their marks. */
static void find_loop(struct graph *graph, u32 index)
{
	struct vertex *head = &graph->vertices[index];
	u32 depth = 1;

	graph->stack[0] = index;
	while (depth) {
		const struct vertex *member = &graph->vertices[graph->stack[--depth]];

		head->size += 1 + member->is_head;
		for (u32 i = 0; i < member->predecessor_count; i++) {
			const u32 from = graph->predecessors[member->first_predecessor + i];
			struct vertex *vertex = &graph->vertices[from];

			if (from != index && vertex->loop != index && descends_from(vertex, head)) {
				vertex->loop = index;
				graph->stack[depth++] = from;
			}
		}
	}
	spend_aside(graph->proof, head->size);
}

static void assign_positions(struct graph *graph)
{
	u32 outermost = 0;

	for (u32 i = 0; i < graph->reached; i++) {
		struct vertex *vertex = &graph->vertices[graph->order[i]];
		u32 *cursor = vertex->loop == NO_BLOCK ? &outermost :
							 &graph->vertices[vertex->loop].cursor;

		if (vertex->is_head)
			find_loop(graph, graph->order[i]);
		vertex->position = *cursor;
		vertex->cursor = *cursor + 1;
		*cursor += vertex->is_head ? vertex->size : 1;
	}
}

static u32 latch_of(const struct vertex *head)
{
	return head->position + head->size - 1;
}

static void place(const struct graph *graph, u32 index, struct basic_block *blocks)
{
	const struct vertex *vertex = &graph->vertices[index];
	const u32 loop = vertex->is_head ? index : vertex->loop;
	struct basic_block *block = &blocks[vertex->position];
	const bool is_join = block->is_join || vertex->predecessor_count > 1;

	*block = vertex->block;
	block->is_join = is_join;
	for (u32 edge = 0; edge < 2 && block->next[edge] != NO_BLOCK; edge++) {
		const struct vertex *next = &graph->vertices[block->next[edge]];

		block->next[edge] = descends_from(vertex, next) ? latch_of(next) : next->position;
		blocks[block->next[edge]].is_join |= next->loop != loop;
	}
	if (vertex->is_head) {
		block->latch = latch_of(vertex);
		blocks[block->latch] = (struct basic_block){ .start = block->start,
							     .last = block->start,
							     .next = { vertex->position, NO_BLOCK },
							     .latch = NO_BLOCK,
							     .end = END_LATCH,
							     .is_join = true };
	}
}

void propose_blocks(struct proof *proof, struct routine *routine)
{
	struct graph graph = { .proof = proof,
			       .arena = &proof->arena,
			       .function = routine->function };

	split(&graph);
	search(&graph);
	if (graph.heads)
		list_predecessors(&graph);
	assign_positions(&graph);
	routine->block_count = graph.reached + graph.heads;
	routine->blocks =
		arena_new(&proof->verifier->arena, struct basic_block, routine->block_count);
	for (u32 i = 0; i < graph.reached; i++)
		place(&graph, graph.order[i], routine->blocks);
}
