/*
 * Register allocation, shared by liveness.c and the regalloc*.c files.
 *
 * One linear scan over the blocks keeps what each register holds, and evicts
 * the value whose next use is furthest (second-chance allocation: Traub,
 * Holloway and Smith, 1998). Moves on the edges then reconcile the blocks.
 *
 * A value that is ever evicted is stored once, where it is defined. SSA values
 * never change, so from there on its slot is valid on every path.
 */
#pragma once

#include "jit/backend/backend.h"

struct use {
	u32 position;
	struct block *block;
};

enum { RESULT_UNUSED = 1 << 7 };

struct value {
	struct use *uses; /* in order; a phi uses its argument at the predecessor's end */
	u32 use_count;
	u32 start, end;	  /* positions that span wherever it is live */
	u32 stamp;	  /* marks membership of a set, for whoever is building one */
	u32 calls_after;  /* in the block being scanned, after its last use */
	struct node *phi; /* one that it feeds */
	u8 dies;	  /* of the node: a bit for each operand last used here, RESULT_UNUSED */
	u8 reg;		  /* where it is now */
	u8 hint;
	bool crosses_call, is_spilled;
};

struct holding {
	struct node *value;
	u8 reg;
};

struct holdings {
	struct holding *at;
	u32 count;
};

/* The most values that are live at once, and whether any call is made. */
struct demand {
	u32 pressure[CLASS_COUNT];
	bool has_call;
	u64 phi_registers; /* of a loop's header */
};

struct block_state {
	u32 start, end;
	VEC(struct node *) live_in; /* phis apart */
	struct holdings entry, exit;
};

/* A register, or with NO_REGISTER the slot of @value, or @value itself if it floats. */
struct location {
	u8 reg;
	struct node *value;
};

struct move {
	struct location to, from;
};

struct allocator {
	struct ir *ir;
	const struct target *target;
	struct value *values;	    /* by node id */
	struct block_state *blocks; /* by block index */
	struct demand *loops;	    /* by loop index, inner loops included */
	u32 stamp;
	struct node *held[REGISTER_COUNT];
	u64 taken, ever_taken;
	u64 loop_phis; /* registers that the current loop's next round will want */
	VEC(struct node *) spilled;
	VEC(struct move) moves; /* that happen at once */
	u32 *readers, *writer;	/* of each location, among the moves */
	struct node *swap_slot; /* stands for memory that breaks a cycle of moves */
	bool has_calls;
};

static inline struct value *value_of(const struct allocator *a, const struct node *node)
{
	return &a->values[node->id];
}

static inline u64 register_bit(u8 reg)
{
	return reg == NO_REGISTER ? 0 : BIT(reg);
}

static inline struct location location_of(const struct allocator *a, struct node *node)
{
	return (struct location){ node_is(node, IR_FLOATS) ? NO_REGISTER : value_of(a, node)->reg,
				  node };
}

/* liveness.c */

void find_liveness(struct allocator *a);

/* How far off the next use of @node is, seen from @position in @block. */
u64 next_use_distance(const struct allocator *a, const struct node *node, const struct block *block,
		      u32 position);
bool is_used_in(const struct allocator *a, const struct node *value, const struct loop *loop);

/* regalloc_moves.c */

void insert_move(struct allocator *a, struct block *block, struct node *before, struct move move);
void add_move(struct allocator *a, struct location to, struct location from);

/* Puts the added moves before @before, in an order that loses no value. */
void flush_moves(struct allocator *a, struct block *block, struct node *before);

/* regalloc_edges.c: adds the moves of every edge, and puts the blocks in the order for emitting. */
void resolve_edges(struct allocator *a);

/* regalloc_slots.c: returns the bytes that the slots of the spilled values take. */
u32 assign_slots(struct allocator *a);
