/*
 * A model of Linux's search, which follows one path at a time and keeps no relations between
 * values but copies. It tests only the rules that are stricter there than in kelp.
 *
 * It also follows paths that kelp has ruled out, so it assumes nothing but well-formed
 * instructions. Where it departs from Linux it knows more, or prunes more, and so stays silent.
 */
#pragma once

#include "verifier/domain/scalar.h"
#include "verifier/linux/review.h"

enum {
	LINUX_FRAMES = 8,
	LINUX_SLOT = 8,
	LINUX_MAX_OFFSET = 1 << 29, /* exclusive, and of sizes too */
	LINUX_MAX_PACKET_OFFSET = 0xffff,
	FRAME_CELLS = REG_COUNT + FRAME_SIZE / LINUX_SLOT, /* registers, then slots from r10 down */
};

enum __attribute__((packed)) cell_type {
	CELL_UNSET, /* in a slot: any bytes */
	CELL_NUMBER,
	CELL_CONTEXT,
	CELL_STACK, /* target: the frame's depth */
	CELL_PACKET,
	CELL_METADATA,
	CELL_PACKET_END,
	CELL_MAP,      /* target: the map */
	CELL_ELEMENT,  /* likewise */
	CELL_MEMORY,   /* target: its size */
	CELL_SOCKET,   /* which allows no arithmetic */
	CELL_KERNEL,   /* any other structure of the kernel's */
	CELL_FUNCTION, /* target: its first instruction */
	CELL_ITERATOR, /* only in a slot; target: 1 once it is drained */
};

/* The reach of a packet pointer that a jump has found to be at the end or past it. */
enum { REACH_AT_END = -1, REACH_PAST_END = -2 };

/* What a register or a slot holds. */
struct cell {
	struct scalar scalar; /* a number, or the variable part of a pointer's offset */
	s32 offset; /* the fixed part; or what was added to a number since it was copied */
	s32 reach;  /* in the packet: the fixed offset up to which bytes are proved */
	/* Unless 0, shared by a number's copies, or pointers with one null test or variable part.
	 */
	u32 id;
	u32 target;
	u32 origin; /* see origin.h */
	enum cell_type type;
	u8 bytes; /* in a slot: those that the rest describes */
	u8 zeros; /* in a slot: a bit for each byte that is 0 */
	bool may_be_null : 1;
	bool is_acquired : 1; /* unless it is null */
	bool is_checked : 1;  /* against the end, so that it has a reach */
	bool is_inner : 1;    /* of the target's inner map */
	bool is_shifted : 1;  /* a copy can have only one number added */
};

/* All of a path's state but its cells. */
struct position {
	u32 pc, depth;
	struct model_frame {
		u32 function; /* its index */
		u32 call_pc;
		u32 cell_count;
		u32 callbacks; /* the rounds that its current call has made */
		bool is_callback;
	} frames[LINUX_FRAMES];
	struct checkpoint *checkpoint; /* the last on the path, or NULL */
	u32 turns;		       /* of iterators, callbacks and may_goto */
	u32 history; /* the jumps and spills since the checkpoint, as Linux records them */
	struct holdings {
		u32 references, locks, rcu_locks, preemption_locks;
	} held;
};

struct snapshot {
	struct snapshot *next;
	u32 cell_count;
	struct position at;
	struct cell cells[]; /* of each frame in turn */
};

/* A function that Linux verifies by itself. */
struct path_root {
	enum { ROOT_PROGRAM, ROOT_GLOBAL, ROOT_TIMER } kind;
	u32 function;
	struct cell element; /* that holds the timer */
};

/* What the search has learnt of a function. */
struct function_notes {
	u32 stack_bytes;
	bool is_root, is_timer;
	bool is_scanned, moves_packet;
	struct prototype *prototype; /* of a global one, once it is called */
};

enum site_flags {
	SITE_PRUNES = 1 << 0,
	SITE_TURNS = 1 << 1, /* a loop that Linux need not count comes round here */
	SITE_IS_TARGET = 1 << 2,
};

/* Of one instruction. */
struct site {
	struct checkpoint *checkpoints; /* newest first */
	u32 visits;
	u16 live; /* a bit for each register */
	u8 flags; /* enum site_flags */
};

struct model {
	struct review *review;
	const struct program *program;
	struct arena *arena;
	struct site *sites;
	struct function_notes *functions;
	VEC(struct path_root) roots;
	struct path_root root; /* the current one */

	struct position at;
	struct cell cells[LINUX_FRAMES][FRAME_CELLS];
	u32 next_pc;
	bool has_ended; /* the path */

	struct snapshot *branches; /* that wait their turn, newest first */
	u32 branch_count;
	struct snapshot *spare[LINUX_FRAMES * FRAME_CELLS + 1]; /* by cell_count */
	VEC(struct origin) origins;
	VEC(u32) unmarked;
	u32 last_id;
	u32 steps, jumps;
	u32 checkpoint_steps, checkpoint_jumps; /* those two at the last checkpoint */
	u64 work;				/* the cells that were copied or compared */
};

#define for_each_cell(each, model)                                                          \
	for (u32 depth_ = 0; depth_ <= (model)->at.depth; depth_++)                         \
		for (struct cell *each = (model)->cells[depth_];                            \
		     each < (model)->cells[depth_] + (model)->at.frames[depth_].cell_count; \
		     each++)

static inline struct cell *model_registers(struct model *model)
{
	return model->cells[model->at.depth];
}

static inline struct insn model_insn(const struct model *model)
{
	return model->program->insns.at[model->at.pc];
}

static inline struct cell cell_number(struct scalar scalar)
{
	return (struct cell){ .type = CELL_NUMBER, .scalar = scalar };
}

static inline struct cell cell_pointer(enum cell_type type, u32 target)
{
	return (struct cell){ .type = type, .target = target };
}

static inline bool cell_is_constant(const struct cell *cell)
{
	return cell->type == CELL_NUMBER && scalar_is_constant(&cell->scalar);
}

static inline bool cell_is_zero(const struct cell *cell)
{
	return cell->type == CELL_NUMBER && scalar_is(&cell->scalar, 0);
}

static inline bool cell_is_in_packet(const struct cell *cell)
{
	return cell->type == CELL_PACKET || cell->type == CELL_METADATA;
}

/* Those of a slot that are not part of a stored number. */
static inline u8 plain_zeros(const struct cell *slot)
{
	return slot->zeros & ~(BIT(slot->bytes) - 1);
}

static inline void cell_unlink(struct cell *number)
{
	number->id = 0;
	number->offset = 0;
	number->is_shifted = false;
}

/* Of a CELL_MAP or a CELL_ELEMENT. */
static inline const struct map_def *cell_map(const struct model *model, const struct cell *cell)
{
	const struct map_def *def = &model->program->object->maps.at[cell->target];

	return cell->is_inner ? def->inner : def;
}

/* path.c */
/* Names a liberty of the current instruction. After path_refuse() the path cannot go on. */
void path_object(struct model *model, enum liberty_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
#define path_refuse(model, ...) (path_object(model, __VA_ARGS__), (void)((model)->has_ended = true))
/* A register that the instruction reads. One that is unset ends the path. */
struct cell *path_read(struct model *model, u32 reg);
/* Prepares a number for being copied. */
void path_link(struct model *model, struct cell *cell);
void path_return(struct model *model, struct cell result);
void path_forget_packet(struct model *model);
struct snapshot *path_save(struct model *model);
void path_restore(struct model *model, const struct snapshot *snapshot);
void path_discard(struct model *model, struct snapshot *snapshot);
/* Lets the path as it is now wait its turn at @pc, and goes back to the snapshot @fork. */
void path_postpone(struct model *model, struct snapshot *fork, u32 pc);

/* sites.c */
void survey_sites(struct model *model);

/* prune.c */
/* Ends the path if an earlier one covers it. Otherwise it may leave a checkpoint. */
void path_prune(struct model *model);
void path_branch_off(struct model *model);
void path_finish(struct model *model);
/* Blurs the numbers that have changed since the last turn at @pc, unless they are needed. */
void path_widen(struct model *model, u32 pc);

/* alu.c, jump.c, memory.c, helper.c and function.c: each follows the current instruction. */
void follow_alu(struct model *model);
void follow_branch(struct model *model);
void follow_may_goto(struct model *model);
void follow_wide_load(struct model *model);
void follow_legacy_load(struct model *model);
void follow_load(struct model *model);
void follow_store(struct model *model);
void follow_helper(struct model *model);
void follow_call(struct model *model);
void follow_exit(struct model *model);

/* arguments.c */
void follow_arguments(struct model *model, const struct helper *helper);

/* memory.c: for a call that takes @bytes at @reg. */
void follow_buffer(struct model *model, u32 reg, u32 bytes, bool writes);
void expect_context(struct model *model, u32 reg);

/* slots.c. The bytes lie within the frame that @pointer points into. */
struct cell *slot_at(struct model *model, const struct cell *pointer, s64 offset);
struct cell slots_load(struct model *model, const struct cell *pointer, s64 offset, u32 bytes);
void slots_store(struct model *model, const struct cell *pointer, s64 offset, u32 bytes,
		 struct cell *value);
void slots_touch(struct model *model, const struct cell *pointer, s64 begin, s64 end, bool writes);

/* function.c */
void add_root(struct model *model, struct path_root root);
void enter_root(struct model *model);
/* What a callback gets for an element of @map, or of its map: that map, a key and a value. */
void describe_element(const struct model *model, struct cell map, struct cell arguments[3]);
/* Starts a frame whose first registers are @arguments. */
void enter_function(struct model *model, u32 pc, const struct cell *arguments, u32 count);
/* @action, such as "ends", is one that Linux allows only with nothing held. */
void expect_nothing_held(struct model *model, const char *action);

/* chains.c: what Linux checks last, of each chain of calls. */
void review_chains(struct model *model);
