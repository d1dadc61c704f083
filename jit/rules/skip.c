/*
 * The code that skips. Both ways to the header, from before the loop and from its latch, ask the
 * classifier for the next round that may not be idle, and set the counters for that one. Each also
 * keeps its *plain* edge, to the round that it would have gone to.
 *
 * A lookup that skips too few rounds to pay for itself is followed by some plain ones, so no
 * traffic makes the loop much slower than it was.
 */
#include "jit/rules/columns.h"

enum { PLAIN_ROUNDS = 4 * ROUNDS_FOR_LOOKUP };

struct skipper {
	const struct rule_loop *loop;
	struct ir *ir;
	const struct columns *columns;
	struct classifier *classifier;
	/* New phis of the header: the number of this round, and of the first that may ask again. */
	struct node *round, *patience;
};

/* One of the two ways. */
struct way {
	struct block *start, *plain;
	struct node *round; /* that it would go to, or loop->round_count if that is less */
};

static struct node *field_at(const struct skipper *s, const struct way *way, u32 field)
{
	if (field == NO_FIELD)
		return ir_const(s->ir, 0);
	return compute_field(s->loop, field, way->plain->succs[0], way->plain);
}

/* The furthest round that may be skipped to. */
static struct node *last_round(const struct skipper *s, const struct way *way)
{
	struct node *last = ir_const(s->ir, s->loop->round_count);

	for (u32 i = 0; i < s->loop->limit_count; i++) {
		struct limit limit = s->loop->limits[i];

		limit.exit.bound = field_at(s, way, limit.bound);
		last = groups_within(s->ir, &limit.exit, limit.start, 1, last);
	}
	return last;
}

static struct node *next_candidate(const struct skipper *s, const struct way *way)
{
	const struct classifier_kernels *kernels = fastest_classifier_kernels();
	const bool is_first = way->start == s->loop->before;
	const struct finder finder = { .ops = is_first ? &kernels->first : &kernels->next,
				       .subject = s->classifier };
	const u32 round_count = s->loop->round_count;
	struct node *fields[NO_FIELD + 1] = { 0 }, *words[MAX_KEY_WORDS], *left;
	u32 count = s->classifier->word_count;

	for (u32 i = 0; i < s->columns->count; i++) {
		const u32 field = s->columns->at[i].field;

		fields[field] = fields[field] ?: field_at(s, way, field);
	}
	make_key(s->ir, s->columns, fields, words);
	if (!is_first)
		words[count++] = way->round;
	left = ir_lookup(s->ir, &finder, count, words);
	return ir_with_const(s->ir, OP_AND, TYPE_I32,
			     ir_binary(s->ir, OP_SUB, TYPE_I32, ir_const(s->ir, round_count), left),
			     BIT(log2_up(round_count + 1)) - 1);
}

static struct node *patience_after(struct ir *ir, const struct way *way, struct node *round)
{
	struct node *const enough =
		ir_with_const(ir, OP_ADD, TYPE_I32, way->round, ROUNDS_FOR_LOOKUP);

	return ir_select(ir, COMPARE32(COND_ULT, round, enough),
			 ir_with_const(ir, OP_ADD, TYPE_I32, round, PLAIN_ROUNDS), round);
}

static void go_to_round(const struct skipper *s, const struct way *way, struct node *round)
{
	struct ir *ir = s->ir;

	vec_for_each(carried, &s->loop->carried)
		ir_phi_push(ir, carried->phi,
			    carried->base ? counter_in_round(ir, carried, round) :
					    carried->phi->args[way->plain->succs[0].index]);
	ir_phi_push(ir, s->round, round);
	ir_phi_push(ir, s->patience, is_zero(way->round) ? round : patience_after(ir, way, round));
	ir_jump(ir, s->loop->header);
}

/* Leaves the cursor at the end of @start, which no longer leads to the plain edge. */
static struct way open_way(struct ir *ir, struct block *start)
{
	const struct way way = { start, ir_split_edge(ir, start, 0), ir_const(ir, 0) };

	ir_unlink(start, 0);
	ir_remove(start->last);
	ir->cursor = start;
	return way;
}

static void skip_on_entry(const struct skipper *s)
{
	const struct way way = open_way(s->ir, s->loop->before);
	struct node *const last = last_round(s, &way), *round = next_candidate(s, &way);

	go_to_round(s, &way, s->loop->limit_count ? least_of(s->ir, round, last) : round);
}

static void skip_at_latch(const struct skipper *s)
{
	struct ir *ir = s->ir;
	struct way way = open_way(ir, s->loop->latch);
	struct node *last;

	way.round = least_of(ir, ir_with_const(ir, OP_ADD, TYPE_I32, s->round, 1),
			     ir_const(ir, s->loop->round_count));
	s->round->args[way.plain->succs[0].index] = way.round;
	s->patience->args[way.plain->succs[0].index] = s->patience;
	ir_leave_if(ir, COMPARE32(COND_ULT, way.round, s->patience), way.plain);
	vec_for_each(carried, &s->loop->carried)
		if (carried->is_reset)
			ir_leave_if(ir, COMPARE64(COND_NE, carried->next, carried->first),
				    way.plain);
	last = last_round(s, &way);
	ir_leave_if(ir, COMPARE32(COND_UGE, way.round, last), way.plain);
	go_to_round(s, &way, least_of(ir, next_candidate(s, &way), last));
}

static struct node *phi_of_zeros(struct ir *ir, struct block *block)
{
	struct node *phi = ir_phi(ir, block, TYPE_I64);

	phi->may_bits = low_mask(log2_up(MAX_ROUNDS + PLAIN_ROUNDS));
	for (u32 i = 0; i < block->preds.count; i++)
		ir_phi_push(ir, phi, ir_const(ir, 0));
	return phi;
}

void add_skips(const struct rule_loop *loop, const struct columns *columns,
	       struct classifier *classifier)
{
	struct skipper s = { loop, loop->ir, columns, classifier, NULL, NULL };

	s.round = phi_of_zeros(s.ir, loop->header);
	s.patience = phi_of_zeros(s.ir, loop->header);
	skip_on_entry(&s);
	skip_at_latch(&s);
	cfg_analyse(s.ir);
}
