/* A loop that may be one over rules, and what is found out about it. */
#pragma once

#include "jit/opt/counted.h"
#include "jit/opt/opt.h"
#include "jit/rules/boxes.h"

enum {
	MAX_ROUNDS = UINT16_MAX,
	MAX_BOXES_IN_ALL = 1 << 14,
	MAX_FIELDS = 64,
	NO_FIELD = MAX_FIELDS
};

/* A phi of the header. A *counter* is base + round * step from round 1 on; see counters.c. */
struct carried {
	struct node *phi, *first, *next;
	struct node *base; /* NULL unless it is a counter */
	u64 step;
	enum type type; /* of that sum */
	/* Some rounds set it to its first value. It is taken to have that, or nothing is skipped.
	 */
	bool is_reset;
};

/* The rounds are only run as far as they pass this exit, so it has no part in their boxes. */
struct limit {
	struct counted_exit exit;
	struct node *start;
	u32 bound; /* a field */
};

/* A round may do something for the packets in this box. */
struct entry {
	const struct box *box;
	u32 round;
};

struct rule_loop {
	struct ir *ir;
	const struct subject *subject;
	struct block *before, *header, *latch; /* the header has no other predecessors */
	u32 block_count;
	VEC(struct carried) carried;
	struct node *fields[MAX_FIELDS];
	u32 field_count;
	struct limit limits[MAX_COUNTED_EXITS];
	u32 limit_count;
	VEC(struct entry) entries; /* by round */
	u32 round_count;	   /* nothing is known of the later ones */
};

static inline bool is_in_loop(const struct rule_loop *loop, const struct block *block)
{
	return block && block->index - loop->header->index < loop->block_count;
}

static inline struct node *least_of(struct ir *ir, struct node *a, struct node *b)
{
	return ir_select(ir, COMPARE64(COND_ULT, a, b), a, b);
}

/* loop.c */

/* Leaves cfg_analyse() up to date. */
void rule_loop_init(struct rule_loop *loop, struct ir *ir, const struct subject *subject,
		    struct block *header);

/* Whether @node may be computed anywhere, from its operands alone. */
bool is_arithmetic(const struct node *node);

/* A clone without what the verifier found, which holds only where @node itself runs. */
struct node *clone_for_anywhere(struct ir *ir, const struct node *node);

/* packed.c: returns whether it left work for optimise(). */
bool split_packed_phis(struct ir *ir, struct block *header);

/* counters.c. A @bench is a scratch IR, whose only block counts as one of the loop's. */

/* False if no counter is known in each round. */
bool find_counters(struct rule_loop *loop, struct ir *bench);
struct node *counter_in_round(struct ir *ir, const struct carried *counter, struct node *round);

/* Whether the round after @round starts with what counter_in_round() says, by whichever path. */
bool counters_keep_step(const struct rule_loop *loop, struct ir *bench, u32 round);

/*
 * fields.c. A *formula* is a tree of arithmetic and loads, over constants, the header's phis and
 * values from before the loop. A field is a formula that is kept, in no block's list.
 */

/* Whether a formula may hold @load: it is safe anywhere, or can be made so by a test. */
bool may_load_early(const struct rule_loop *loop, const struct node *load);

/* NO_FIELD if it is too large, or there are too many. */
u32 field_for(struct rule_loop *loop, struct node *formula);

/* Computes @field at the cursor, for a round that starts by the edge @way. It may go to @plain. */
struct node *compute_field(const struct rule_loop *loop, u32 field, struct edge way,
			   struct block *plain);

/* claims.c: a box that has all values for which @test, of two formulas on the @bench, holds. */
const struct box *box_where(struct rule_loop *loop, struct ir *bench, struct comparison test);

/* rounds.c: finds the counters, fields, limits and entries. Returns its work, up to @budget. */
u64 explore_rounds(struct rule_loop *loop, u64 budget);
