/* Lookups and counts in lanes: both only fill rows, for the code in finish.c. */
#include "jit/lanes/group.h"
#include "runtime/maps/pool.h"

bool is_worth_fetching(const struct node *node)
{
	return node->op == OP_LOOKUP && finder_of(node)->map && pool_is_large(finder_of(node)->map);
}

void lanes_write_row(struct lanes *l, u32 row, struct node *vector)
{
	ir_store(l->ir, l->column, (s64)row * ROW_BYTES, (u8)l->ir->vector_bytes, vector);
}

void lanes_end_stage(struct lanes *l, const struct tile_lookup *lookup)
{
	ir_add_node(l->ir, ir_node(l->ir, OP_STAGE, TYPE_VOID, 0, NULL))->imm =
		(s64)(uintptr_t)lookup;
}

/* All lookups share their rows. */
struct wide lanes_look_up(struct lanes *l, const struct node *node)
{
	const struct finder *finder = finder_of(node);
	struct tile_lookup *lookup = arena_new(l->ir->arena, struct tile_lookup, 1);

	if (l->lookup_rows == NO_ROW)
		l->lookup_rows = plan_rows(l->plan, LOOKUP_KEYS + MAP_WORDS + MAX_KEY_WORDS);
	*lookup = (struct tile_lookup){ node->op == OP_FETCH ? fetcher_of(finder->ops) :
							       finder->ops->find_many,
					finder->subject, l->lookup_rows };
	lanes_write_row(l, lookup->rows + LOOKUP_LANES, l->block_masks[node->block->index]);
	for (u32 i = 0; i < node->arg_count; i++)
		lanes_write_row(l, lookup->rows + LOOKUP_KEYS + i,
				lanes_value(l, node->args[i]).low);
	lanes_end_stage(l, lookup);
	return (struct wide){ ir_load(l->ir, l->column,
				      (s64)(lookup->rows + LOOKUP_RESULTS) * ROW_BYTES,
				      (u8)l->ir->vector_bytes, 0),
			      NULL };
}

static void keep(struct lanes *l, const struct node *node)
{
	const struct wide value = lanes_value(l, node->args[0]);

	lanes_write_row(l, (u32)node->imm, value.low);
	if (node->bytes == sizeof(u64))
		lanes_write_row(l, (u32)node->imm + 1, value.high);
}

/* Counts next to each other often share their lanes and their element. */
static u16 row_with(struct lanes *l, struct node *vector)
{
	if (is_zero(vector))
		return NO_ROW;
	vec_for_each(known, &l->count_rows)
		if (same_value(known->vector, vector))
			return known->row;
	vec_push(l->ir->arena, &l->count_rows, { vector, plan_rows(l->plan, 1) });
	lanes_write_row(l, vec_last(&l->count_rows).row, vector);
	return vec_last(&l->count_rows).row;
}

static struct row_number number_in_rows(struct lanes *l, const struct node *value, u64 base)
{
	struct wide halves;

	if (is_const(value))
		return (struct row_number){ base + (u64)value->imm, NO_ROW, NO_ROW };
	if (adds_constant(value, sizeof(u64)))
		return number_in_rows(l, value->args[0], base + (u64)value->args[1]->imm);
	halves = lanes_value(l, value);
	return (struct row_number){ base, row_with(l, halves.low), row_with(l, halves.high) };
}

static void count(struct lanes *l, const struct node *node)
{
	struct row_counter counter = { .lanes = row_with(l, l->block_masks[node->block->index]),
				       .bytes = node->bytes };

	if (counter.lanes == NO_ROW)
		return;
	counter.address = number_in_rows(l, node->args[0], (u64)node->imm);
	counter.amount = number_in_rows(l, node->args[2], 0);
	vec_push(l->ir->arena, &l->plan->counters, counter);
}

static void redirect(struct lanes *l, const struct node *node)
{
	l->plan->redirects = plan_rows(l->plan, 1);
	lanes_write_row(l, l->plan->redirects,
			lanes_op(l, OP_AND, l->block_masks[node->block->index],
				 lanes_value(l, node->args[0]).low));
}

void lanes_put_off(struct lanes *l, const struct node *node)
{
	if (node->op == OP_FETCH)
		lanes_look_up(l, node);
	else
		(node->op == OP_KEEP ? keep : node->op == OP_REDIRECT ? redirect : count)(l, node);
}
