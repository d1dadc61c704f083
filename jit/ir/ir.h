/*
 * jit/ir/: a graph of blocks, each a list of SSA nodes, for every pass from
 * bytecode to register allocation. It includes nothing else of jit/.
 *
 * A scalar is 64 bits. A 32-bit operation reads the low halves of its operands
 * and zeroes the high half of its result, as eBPF and both targets do, so there
 * is no truncation. Division and shifts have eBPF's meaning. A vector holds one
 * 32-bit lane for each packet of a group, in 16-byte halves that shuffles do
 * not cross; a mask is a vector whose lanes are 0 or all ones.
 *
 * Everything lives in the compilation's arena.
 */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "jit/ir/ops.h"
#include "runtime/maps/map.h"

enum __attribute__((packed)) type { TYPE_VOID, TYPE_I32, TYPE_I64, TYPE_VECTOR };

enum node_flags {
	NODE_IN_PACKET = 1 << 0,    /* a load that reads the packet and nothing else */
	NODE_STABLE = 1 << 1,	    /* a load of memory that does not change during the run */
	NODE_PACKET_START = 1 << 2, /* the value is the packet's data pointer */
	NODE_POINTERS = 1 << 3,	    /* a comparison of two pointers into one region */
	NODE_NARROW = 1 << 4,	    /* ... whose offsets fit in 32 signed bits */
	NODE_FUEL = 1 << 5,	    /* a branch that is taken when the fuel runs out */
	NODE_PAUSE = 1 << 6,	    /* ... or when the host asks for the packet to end */
	NODE_IN_MAP = 1 << 7,	    /* an access to a map's value and nothing else */
};

enum {
	MAX_REGISTER_ARGS = 4, /* of any node but a phi or a call */
	NO_REGISTER = 0xff,
	HALF_BYTES = 16, /* of a vector */
	LANE_BYTES = 4,
};

#define SIGN_BIT 0x80000000U /* of a lane */

enum { MAP_STRUCTURE = -1 }; /* as a byte of each value, it stands for which keys a map has */

/* What a node may do to the maps that programs see. */
struct effect {
	u64 reads, writes; /* as pointer_facts.maps */
	s32 begin, end;	   /* the bytes of their values */
};

/* What an OP_LOOKUP asks. */
struct finder {
	const struct finder_ops *ops;
	void *subject;
	const struct map *map; /* the same, if that is what it is */
};

struct node {
	enum op op;
	enum type type; /* of the result */
	enum cond cond;
	u8 bytes;      /* of the access, the comparison, or the part that is swapped or extended */
	u8 flags;      /* enum node_flags */
	enum op shift; /* from selection: arithmetic shifts args[1] so, by scale */
	u8 scale;
	u8 reg;			  /* from the allocator: where the result goes, */
	u8 in[MAX_REGISTER_ARGS]; /* and where each operand is, or NO_REGISTER */
	struct {
		u16 least, end;
	} seen;	      /* small values that the traffic has given it, for guesses alone */
	u32 id;	      /* 0 for all that float */
	u32 position; /* grows in block order; each pass that needs it sets it */
	u32 slot;     /* from the allocator: where it is spilled, from the stack pointer */
	u32 arg_count, arg_capacity;
	struct node **args; /* a phi has one for each predecessor */
	union {
		struct {
			s64 imm;
			u64 may_bits; /* of a scalar: the bits that may be 1 */
		};
		u8 pattern[HALF_BYTES]; /* of a constant vector: every half */
	};
	const struct effect *effect; /* if NULL, a call may do anything and another node nothing */
	struct block *block;
	struct node *prev, *next;
	struct node *replacement; /* users still have to be pointed here */
};

/* One end of an edge: the block at the other end, and the edge's index there. */
struct edge {
	struct block *block;
	u32 index;
};

/* A natural loop. Its blocks are contiguous in ir->blocks, header first. */
struct loop {
	struct block *header, *last;
	struct loop *parent;
	u32 index;
	bool has_inner;
};

enum { FULL_SHARE = 1024 };

struct block {
	u32 index; /* in ir->blocks */
	u32 succ_count;
	struct edge succs[2];
	VEC(struct edge) preds;
	struct node *first, *last; /* phis first, then the rest, then one that ends it */
	bool cold;
	bool is_unaligned; /* a loop's header that is often run only once */
	u32 share;	   /* at most so many times does it run for FULL_SHARE packets */

	/* Set by cfg_analyse(). */
	struct block *dominator;
	struct block *far_dominator; /* a shortcut up the tree, for logarithmic queries */
	u32 depth;
	struct loop *loop; /* the innermost */
};

typedef VEC(struct block *) block_list;
typedef VEC(struct node *) node_list;

struct ir {
	struct arena *arena;
	block_list blocks;    /* the entry is first and has no predecessors */
	struct block *cursor; /* where new nodes go */
	u32 node_count;	      /* ids are below this */
	u32 loop_count;
	u32 vector_bytes; /* the target's */
	bool folds;	  /* new nodes are simplified */
	bool numbers;	  /* ... and reuse an equal one; needs valid dominators */
	bool has_cycles, is_irreducible;
	bool is_selected; /* for a target, whose own forms may have more or fewer operands */
	s32 frame_low, frame_high; /* the OP_FRAME offsets that must be real memory */
	u32 clock;		   /* the next node's position */
	struct node **known;	   /* a cache of constants and pure nodes, by content */
};

#define for_each_block(each, ir)                                                            \
	for (struct block **each##_at = (ir)->blocks.at, *each;                             \
	     each##_at < (ir)->blocks.at + (ir)->blocks.count && (each = *each##_at, true); \
	     each##_at++)

/* The current node may be removed, and nodes put next to it are not visited. */
#define for_each_node(each, in)                             \
	for (struct node *each = (in)->first, *each##_next; \
	     each && (each##_next = each->next, true); each = each##_next)

#define for_each_phi(each, in)                              \
	for (struct node *each = (in)->first, *each##_next; \
	     each && each->op == OP_PHI && (each##_next = each->next, true); each = each##_next)

static inline u32 ir_lanes(const struct ir *ir)
{
	return ir->vector_bytes / LANE_BYTES;
}

static inline bool node_is(const struct node *node, enum op_trait traits)
{
	return op_is(node->op, traits);
}

/* Besides passing control on. */
static inline bool has_effect(const struct node *node)
{
	return node_is(node, IR_EFFECT) && !node_is(node, IR_ENDS);
}

/* Whether it may as well be computed on a path that does not need it. */
static inline bool is_cheap(const struct node *node)
{
	return node_is(node, IR_PURE) && !node_is(node, IR_SLOW);
}

static inline bool is_const(const struct node *node)
{
	return node->op == OP_CONST;
}

static inline bool is_zero(const struct node *node)
{
	return is_const(node) && !node->imm && !node->may_bits;
}

static inline bool fits_u32(const struct node *node)
{
	return node->may_bits <= UINT32_MAX;
}

static inline unsigned type_bits(enum type type)
{
	return type == TYPE_I64 ? 64 : 32;
}

/* Whether @node adds a constant, and is right in its low @bytes. */
static inline bool adds_constant(const struct node *node, u32 bytes)
{
	return node->op == OP_ADD && is_const(node->args[1]) && type_bits(node->type) >= bytes * 8;
}

/* Floating nodes may exist twice, so they are compared by content. */
static inline bool same_value(const struct node *a, const struct node *b)
{
	return a == b || (node_is(a, IR_FLOATS) && a->op == b->op && a->type == b->type &&
			  a->imm == b->imm && a->may_bits == b->may_bits);
}

static inline bool same_operation(const struct node *a, const struct node *b)
{
	return a->op == b->op && a->type == b->type && a->cond == b->cond && a->bytes == b->bytes &&
	       a->flags == b->flags && a->imm == b->imm;
}

static inline struct node *resolve(struct node *node)
{
	struct node *end = node;

	while (end->replacement)
		end = end->replacement;
	while (node != end) {
		struct node *const next = node->replacement;

		node->replacement = end;
		node = next;
	}
	return end;
}

static inline void resolve_args(struct node *node)
{
	for (u32 i = 0; i < node->arg_count; i++)
		node->args[i] = resolve(node->args[i]);
}

static inline const struct effect *effect_of(const struct node *node)
{
	static const struct effect none, any = { UINT64_MAX, UINT64_MAX, MAP_STRUCTURE, INT32_MAX };

	return node->effect ?: node_is(node, IR_CALLS) ? &any : &none;
}

/* Whether the first may write what the second touches. */
static inline bool effect_changes(const struct effect *a, const struct effect *b)
{
	return a->writes & (b->reads | b->writes) && a->begin < b->end && b->begin < a->end;
}

static inline const struct finder *finder_of(const struct node *lookup)
{
	return (const struct finder *)(uintptr_t)lookup->imm;
}

static inline bool has_phis(const struct block *block)
{
	return block->first && block->first->op == OP_PHI;
}

/* ir.c: the graph. */

/* Starts with an empty entry block under the cursor. */
void ir_init(struct ir *ir, struct arena *arena, u32 vector_bytes, bool folds);
struct block *ir_block(struct ir *ir);

/* A node in no block yet. */
struct node *ir_node(struct ir *ir, enum op op, enum type type, u32 arg_count,
		     struct node *const *args);
#define NODE_ARGS(...)                                                    \
	(u32)(sizeof((struct node *[]){ __VA_ARGS__ }) / sizeof(void *)), \
		((struct node *[]){ __VA_ARGS__ })

/* Likewise, with the same operands and meaning. */
struct node *ir_clone(struct ir *ir, const struct node *node);

/* Puts @node in @block before @next, or last for NULL. */
void ir_insert(struct block *block, struct node *next, struct node *node);
void ir_remove(struct node *node);
void ir_replace(struct node *node, struct node *replacement);

/* A phi whose arguments are pushed in the order of the block's predecessors. */
struct node *ir_phi(struct ir *ir, struct block *block, enum type type);
void ir_phi_push(struct ir *ir, struct node *phi, struct node *value);

/* Makes @to successor @index of @from. The caller extends the phis of @to. */
void ir_link(struct ir *ir, struct block *from, u32 index, struct block *to);

/* Removes that edge from its target, phi arguments included. */
void ir_unlink(struct block *from, u32 index);

/* Puts a new block that only jumps on that edge. */
struct block *ir_split_edge(struct ir *ir, struct block *from, u32 index);

/* Moves the nodes from @first on to the end of @to, which gets their block's successors. */
void ir_move_tail(struct node *first, struct block *to);

/* Makes a branch a jump to successor @index. */
void ir_keep_edge(struct block *block, u32 index);

/* Closes the gaps among the ids, which size the passes' tables.  */
void ir_renumber(struct ir *ir);

/* Reserves @size bytes of the native frame, aligned for a vector, and returns their address. */
struct node *ir_local(struct ir *ir, u32 size);

/* make.c: adding nodes at the cursor. Each returns a node of that value, maybe an older one. */

struct comparison {
	enum cond cond;
	u8 bytes;
	struct node *a, *b;
	u8 flags; /* NODE_POINTERS, NODE_NARROW, NODE_FUEL, NODE_PAUSE */
};

#define COMPARE32(how, x, y) ((struct comparison){ .cond = (how), .bytes = 4, .a = (x), .b = (y) })
#define COMPARE64(how, x, y) ((struct comparison){ .cond = (how), .bytes = 8, .a = (x), .b = (y) })

static inline struct comparison comparison_of(const struct node *node)
{
	return (struct comparison){ node->cond, node->bytes, node->args[0], node->args[1],
				    node->flags };
}

/* A store of @value, or for NULL a load, that is yet to be added. */
struct node *ir_access(struct ir *ir, struct node *base, s64 offset, u8 bytes, struct node *value);

struct node *ir_add_node(struct ir *ir, struct node *node);
void ir_forget_known(struct ir *ir);

struct node *ir_const(struct ir *ir, u64 value);
struct node *ir_address(struct ir *ir, const void *pointer);
struct node *ir_frame(struct ir *ir, s64 offset);
struct node *ir_pattern(struct ir *ir, const u8 pattern[HALF_BYTES]);
struct node *ir_splat(struct ir *ir, u32 lane);
struct node *ir_param(struct ir *ir, u32 index);
struct node *ir_unary(struct ir *ir, enum op op, enum type type, u8 bytes, struct node *a);
struct node *ir_binary(struct ir *ir, enum op op, enum type type, struct node *a, struct node *b);
struct node *ir_with_const(struct ir *ir, enum op op, enum type type, struct node *a, u64 b);
struct node *ir_low_bytes(struct ir *ir, struct node *value, u32 bytes);
struct node *ir_indexed(struct ir *ir, struct node *index, size_t stride, const void *first);
struct node *ir_select(struct ir *ir, struct comparison test, struct node *yes, struct node *no);
struct node *ir_load(struct ir *ir, struct node *base, s64 offset, u8 bytes, u8 flags);
struct node *ir_row(struct ir *ir, struct node *address, struct node *low_half); /* or NULL */
void ir_store(struct ir *ir, struct node *base, s64 offset, u8 bytes, struct node *value);
void ir_prefetch(struct ir *ir, struct node *base, s64 offset);
struct node *ir_call(struct ir *ir, uintptr_t function, u32 arg_count, struct node *const *args);

/* Only the low halves of the @words count. @finder is copied. */
struct node *ir_lookup(struct ir *ir, const struct finder *finder, u32 count,
		       struct node *const *words);

/* These end the block under the cursor. A return may have no value. */
void ir_jump(struct ir *ir, struct block *to);
void ir_branch(struct ir *ir, struct comparison test, struct block *yes, struct block *no);
void ir_end_with_test(struct ir *ir, struct comparison test); /* the caller links both edges */
void ir_leave_if(struct ir *ir, struct comparison test, struct block *to); /* else a new block */
void ir_return(struct ir *ir, struct node *value);
void ir_trap(struct ir *ir);

/* fold*.c */

/* Returns a simpler node of the same value, or NULL having perhaps simplified @node's operands. */
struct node *fold_scalar(struct ir *ir, struct node *node);
struct node *fold_vector(struct ir *ir, struct node *node);
struct node *fold_access(struct ir *ir, struct node *node);
void fold_comparison(struct ir *ir, struct node *node);

/* The simplest node that equals @value in the @wanted bits. */
struct node *fold_demanded(struct node *value, u64 wanted);

/* How far @pointer is past the data pointer, or NULL unless it is a short sum over that. */
struct node *offset_in_packet(struct ir *ir, const struct node *pointer);

bool cond_holds(enum cond cond, u32 bytes, u64 a, u64 b);

/* Whether the comparison in @node always has one outcome, and which. */
bool comparison_is_decided(const struct node *node, bool *outcome);

/* Whether @node is a constant vector with equal lanes, and their value. */
bool is_splat(const struct node *node, u32 *lane);

/* cfg.c */

/* Also orders the rest. */
void cfg_drop_unreachable(struct ir *ir);

/* Does that, and finds dominators and loops. */
void cfg_analyse(struct ir *ir);
bool dominates(const struct block *a, const struct block *b);
struct block *common_dominator(const struct block *a, const struct block *b);

static inline bool is_loop_header(const struct block *block)
{
	return block->loop && block->loop->header == block;
}

/* copy.c */

struct copies {
	struct node **nodes;   /* by the original's id */
	struct block **blocks; /* by its index */
};

struct copies ir_copy(struct ir *to, const struct ir *from);

/* A copy that nothing enters yet, and that goes on to the loop itself or to where that ends. */
struct copies ir_copy_round(struct ir *ir, const struct loop *loop);

/* Points each use of a value at whichever of it and its substitutes comes last on the way there. */
struct mender {
	struct ir *ir;
	u32 node_count;
	struct node ***at_end; /* by node id, then by block index */
	VEC(struct node *) empty_phis;
};

/* The control flow must be complete. The last leaves cfg_analyse() up to date. */
struct mender mender_start(struct ir *ir);
void mender_define(struct mender *mender, struct node *value, const struct block *block,
		   struct node *substitute);
void mender_finish(struct mender *mender);

/* print.c, check.c */

void ir_print(const struct ir *ir, const char *title, FILE *out);

/* NULL, or the first broken invariant. */
const char *ir_check(const struct ir *ir);
