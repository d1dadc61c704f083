/*
 * A function's blocks in the order in which they are analysed, and what each
 * still needs of the state.
 *
 * A loop is a run of blocks from its head to its latch, an empty block that
 * stands for all jumps back to the head. Every other edge leads forwards, though
 * in an irreducible loop it may lead past the head.
 */
#pragma once

#include "bytecode/abi/externs.h"
#include "verifier/domain/state.h"
#include "verifier/facts.h"

#define NO_BLOCK UINT32_MAX

enum block_end {
	END_GOTO, /* or it just runs into the next */
	END_BRANCH,
	END_CALL, /* of something that may run code: a function, a callback's helper, callx */
	END_EXIT,
	END_LATCH,
};

static inline bool call_may_run_code(struct insn insn)
{
	const struct helper *helper = helper_called_by(insn);

	return insn_uses_src(insn) || insn.src == CALL_LOCAL ||
	       (helper && helper_register(helper, ARG_CALLBACK));
}

static inline bool insn_ends_block(struct insn insn)
{
	return insn_is_jump_class(insn) && (insn_op(insn) != JMP_CALL || call_may_run_code(insn));
}

/* Which places matter. */
enum demand {
	DEMAND_NONE,
	DEMAND_SOON,	 /* what flows into the very next conditional jump */
	DEMAND_FOCUS,	 /* ... or else into an instruction that the search has chosen */
	DEMAND_BRANCHES, /* ... or else into an address, a size or any conditional jump */
	DEMAND_LIVE,	 /* all that is read */
	DEMAND_COUNT,
};

struct basic_block {
	u32 start, last; /* instructions */
	u32 next[2];	 /* falling through and jumping; END_GOTO has only the first */
	u32 latch;	 /* of a loop's head; otherwise NO_BLOCK */
	u8 end;		 /* enum block_end */
	bool is_join;	 /* states may arrive by several ways, or from several rounds */
};

struct stored_places {
	__attribute__((packed, aligned(8))) place_set set;
};

struct routine {
	const struct function *function;
	struct basic_block *blocks;
	u32 block_count;
	bool has_loops;
	bool is_ready; /* false while its callees are being built */
	bool has_calls;
	bool lends_slots; /* to a helper whose proof goes by what they hold */

	const struct frame_layout *layout; /* NULL unless its frame is large */
	u32 slot_count;			   /* the stack that it appears to use */
	u64 escaped;			   /* the slots that it appears to take the address of */
	u64 upper_read;			   /* the slots whose upper half it loads */
	u16 *live;			   /* registers, by instruction */
	struct stored_places *demanded[DEMAND_COUNT]; /* by block; made when first asked for */
};

/* What the passes after the walk keep for one block of a variant. */
struct block_notes {
	u8 *live;     /* the stack that is needed at its start: see live_stack.c */
	bool repeats; /* it heads a loop that can go round */
};

/* A frame of facts, as the proof sees it. */
struct variant {
	struct frame_facts facts;
	struct routine *routine;
	struct variant *older;	 /* of the same function */
	struct activation *idle; /* those that hold no state, and that no call has */
	struct block_notes *blocks;
	u64 signature; /* of its first arguments */
	bool is_callback, is_in_loop;
};

static inline struct variant *variant_of(struct frame_facts *facts)
{
	return (struct variant *)facts;
}
