/*
 * What the shared passes need from a back end. A back end only says what its
 * instructions can take, and encodes them.
 *
 *	| saved registers |
 *	| locals          |  OP_FRAME offsets from 0 up
 *	| program's stack |  negative ones, as far as they need memory
 *	| spill slots     |
 *	+-----------------+  the stack pointer; aligned for vectors if there are any
 */
#pragma once

#include "jit/backend/code.h"
#include "jit/ir/ir.h"

enum {
	FIRST_VECTOR_REGISTER = 32, /* general registers are numbered below this */
	REGISTER_COUNT = 64,
	MAX_CALL_ARGS = 6,
	PROBE_INTERVAL =
		2048, /* a frame touches the stack this often, so as not to skip a guard page */
};

enum register_class { GENERAL, VECTOR, CLASS_COUNT };

struct frame {
	u32 size;   /* below the saved registers; a multiple of vector_bytes */
	s32 origin; /* of OP_FRAME offsets, from the stack pointer */
	u64 saved;  /* the callee-saved registers in use */
	bool has_vectors, has_calls;
};

struct emitter {
	struct code code;
	const struct target *target;
	struct frame frame;
	u32 first_label;       /* of the function's blocks */
	u32 scalar_entry;      /* the label that OP_CALL_SCALAR calls */
	u32 first_frame_entry; /* and those for OP_CALL_FRAME */
};

/* The comparison of a branch, under its own condition or the opposite. */
struct test {
	const struct node *node;
	enum cond cond;
};

struct target {
	u32 vector_bytes; /* a multiple of HALF_BYTES, and the alignment of frames */
	bool has_vectors; /* that this processor can use */
	u32 features;
	u64 allocatable[CLASS_COUNT];
	u64 callee_saved;
	u8 scratch[CLASS_COUNT];	    /* not allocatable; dead between nodes */
	u8 constant_registers[CLASS_COUNT]; /* how many may hold constants throughout a loop */
	u8 args[MAX_CALL_ARGS];
	u8 result;
	u8 loop_alignment;
	bool has_three_addresses; /* a scalar result costs the same in any register */
	padding_fn *pad_with_nops, *pad_with_traps;

	/* Whether the floating operand @arg of @node needs no register. */
	bool (*takes_in_place)(const struct node *node, u32 arg);
	/* Whether the access @node can add an index shifted by @scale to @base. */
	bool (*takes_index)(const struct node *node, const struct node *base, u32 scale);

	/* Whether the sum or logic @node can do the constant @shift to its second operand. */
	bool (*takes_shifted)(const struct node *node, const struct node *shift);
	/* Optional: joins nodes into forms of the target's own. @uses counts to 2, by node id. */
	void (*combine)(struct ir *ir, const u8 *uses);

	void (*emit_prologue)(struct emitter *e);
	void (*emit_epilogue)(struct emitter *e);
	/* Any node but those below, phis and parameters. A call leaves its result in ->result. */
	void (*emit_node)(struct emitter *e, const struct node *node);
	void (*emit_jump)(struct emitter *e, u32 label);
	void (*emit_branch)(struct emitter *e, struct test test, u32 label);
	/* One branch if either test holds, or with @negate if neither does. May decline. */
	bool (*emit_either)(struct emitter *e, struct test first, struct test second, bool negate,
			    u32 label);
	void (*emit_move)(struct emitter *e, u8 to, u8 from);
	void (*emit_floating)(struct emitter *e, u8 to, const struct node *value);
	void (*emit_spill)(struct emitter *e, u32 slot, u8 from);
	void (*emit_reload)(struct emitter *e, u8 to, u32 slot);
};

static inline enum register_class class_of(const struct node *value)
{
	return value->type == TYPE_VECTOR ? VECTOR : GENERAL;
}

static inline bool uses_vectors(const struct node *node)
{
	return node->type == TYPE_VECTOR || node->op == OP_ANY ||
	       (node->op == OP_STORE && node->bytes > sizeof(u64));
}

static inline bool is_vector_register(u8 reg)
{
	return reg >= FIRST_VECTOR_REGISTER;
}

struct target x86_64_target(void);
struct target arm64_target(void);
