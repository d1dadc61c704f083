/*
 * What the files of the lanes pass share: a front is run on a group of packets at once, every
 * path under a mask.
 *
 * Each 64-bit value becomes two vectors, and what nothing needs of them is removed afterwards.
 * Lanes whose mask is off compute nonsense, so no load follows their addresses.
 */
#pragma once

#include "jit/build/batch.h"
#include "jit/lanes/lanes.h"
#include "jit/opt/opt.h"

enum {
	TILE_BYTES = HALF_BYTES, /* loaded from each packet at once; so no packet may be shorter */
	TILE_WORDS = TILE_BYTES / 4,
};

/*
 * No result depends on where a packet lies, so in lanes all lie at this address:
 * a pointer's low half is its offset, and it is still not NULL.
 */
#define PACKET_ADDRESS BIT(46)

enum group_parameter { PARAM_PACKETS, PARAM_VERDICTS, PARAM_COLUMN };

/* What comes between two stages. */
struct tile_lookup {
	tile_finder *find;
	void *subject;
	u16 rows;
};

struct filled_row {
	const struct node *vector;
	u16 row;
};

struct wide {
	struct node *low, *high;
};

/* Where a comparison holds: in the lanes of the mask, or in the others. */
struct lane_test {
	struct node *mask;
	bool negated;
};

struct lanes {
	struct ir *ir;	       /* the function being made */
	const struct ir *body; /* the front */
	struct lanes_plan *plan;
	const struct subject *subject;
	u32 count;
	struct node *packets;	      /* the first descriptor */
	struct wide *values;	      /* by the id of the body's node */
	const struct node **defaults; /* likewise: the argument that a phi starts with */
	struct tile **tiles;	      /* likewise, for its loads */
	struct node **block_masks; /* by the index of the body's block: the lanes that enter it */
	struct node *column;	   /* the first packet's word in row 0 */
	struct node *verdicts, *exits;
	struct node *descriptor_words[2][TILE_WORDS];
	struct node **data; /* by lane */
	struct node *table; /* being gathered from */
	u16 address_rows;   /* through which vectors reach scalar registers, or NO_ROW */
	u16 lookup_rows;    /* or NO_ROW */
	VEC(struct filled_row) count_rows;
};

static inline struct node *lanes_op(struct lanes *l, enum op op, struct node *a, struct node *b)
{
	return ir_binary(l->ir, op, TYPE_VECTOR, a, b);
}

static inline struct node *lanes_op_const(struct lanes *l, enum op op, struct node *a, u32 b)
{
	return ir_with_const(l->ir, op, TYPE_VECTOR, a, b);
}

/* mask.c: runs every path of the body at the cursor. */
void lanes_flatten(struct lanes *l);

/* value.c */

/* Given values for its operands, and that its effect allows it. */
bool lanes_can_run(const struct subject *subject, const struct node *node);
struct wide lanes_value(struct lanes *l, const struct node *node);
struct wide lanes_compute(struct lanes *l, const struct node *node);
struct lane_test lanes_compare(struct lanes *l, const struct node *node);
struct node *lanes_blend_half(struct lanes *l, struct node *mask, struct node *yes,
			      struct node *no);
struct wide lanes_blend(struct lanes *l, struct node *mask, struct wide yes, struct wide no);

/* Byte i of each lane's result is its byte bytes[i], or zero for a negative index. */
struct node *lanes_shuffle(struct lanes *l, struct node *value, const s8 bytes[4]);

/* tiles.c */

bool lanes_can_load(const struct subject *subject, const struct node *load);

/* Groups the body's loads into tiles. */
void lanes_plan_loads(struct lanes *l);

/* load.c */

struct wide lanes_load(struct lanes *l, const struct node *load);

/* The 32 bits at @offset in each packet's descriptor. */
struct node *lanes_descriptor_word(struct lanes *l, u32 offset);

/* state.c */

bool is_worth_fetching(const struct node *node);
void lanes_write_row(struct lanes *l, u32 row, struct node *vector);

/* A stage may end here, and for a @lookup it does. */
void lanes_end_stage(struct lanes *l, const struct tile_lookup *lookup);
struct wide lanes_look_up(struct lanes *l, const struct node *node);

/* For a node that has no value. */
void lanes_put_off(struct lanes *l, const struct node *node);

/* group.c */

/* Goes to @yes if any lane of @mask is set, and otherwise carries on. */
void lanes_goto_if_any(struct lanes *l, struct node *mask, struct block *yes);
