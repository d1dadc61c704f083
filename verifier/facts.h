/*
 * What the verifier proved, for the engines to build on.
 *
 * A function is analysed once for each chain of calls that reaches it. In a small
 * program each chain has a frame of facts to itself. In a large one, chains of equal
 * depth *share* a frame, and then all that it calls. Every fact holds on all paths
 * that reach its instruction in its frame, by whichever chain.
 *
 * The frames of a chain share one stack: r10 at depth d is frame_stride * d below
 * the entry's r10, and stack positions here count from the entry's r10, so
 * they are negative. Each frame reads as zero whenever it is entered.
 */
#pragma once

#include "bytecode/abi/helpers.h"
#include "bytecode/object.h"
#include "verifier/guards.h"
#include "verifier/liberty.h"
#include "verifier/sleep_site.h"
#include "verifier/timer_callback.h"

#define ANY_MAP UINT32_MAX

/* A made-up address has no low half of 0 this near its region's start, or its element's. */
enum { LOW_HALF_MARGIN = 1 << 28 };

/* The memory that an access or a helper's argument may touch. */
struct pointer_facts {
	u32 regions; /* enum region; 0 for a number */
	u32 map;     /* the object's map, if it is the same on all paths; else ANY_MAP */
	/*
	 * The bytes [begin, end). If REGION_STACK is among the regions these are
	 * stack positions and cover the stack paths only. For the context they are
	 * offsets, of one field if it points into the packet. For REGION_MAP_VALUE alone they are
	 * offsets in a value. Otherwise they mean nothing.
	 */
	s32 begin, end;
	u64 maps; /* the map_bit() of each that it may touch; for an inner map, its holder's */
};

/* Past the 64th, maps share bits. */
static inline u64 map_bit(u32 map)
{
	return BIT(map % 64);
}

#define ANY_CLASS UINT32_MAX

/* Of a call of one of the heap's functions; the last three also of one into a shared frame. */
struct heap_facts {
	u32 class_id; /* its ARG_CLASS, if that is the same on all paths; else ANY_CLASS */
	/* A bit for each argument that on some path is... */
	u8 may_be_nil, may_be_int, may_be_reference;
	bool may_collect;
	struct stack_map roots;	    /* of the paths on which it may */
	struct root_survey *survey; /* the verifier's own */
};

enum { MAX_LENGTH_FUEL = MAX_ARRAY_BYTES / 8 };

struct callee {
	struct frame_facts *frame;
	struct callee *next;
};

/* What a call's ARG_PROBED is, on all paths where it is not null. */
enum __attribute__((packed)) probed { PROBED_NULL, PROBED_NOTHING, PROBED_PACKET, PROBED_MEMORY };

struct call_facts {
	/* Unless 0: the call first spends this register >> length_shift, up to MAX_LENGTH_FUEL. */
	u8 length_register, length_shift;
	const struct helper *helper; /* NULL for a local call; the same on all paths for callx */
	struct pointer_facts args[ARG_COUNT];
	u32 zero_args;	    /* a bit for each of args[] that is printed though unset: pass 0 */
	u16 *string_limits; /* for helper_with_pointers(): the most bytes of each argument */
	u8 listed;	    /* ... and the arguments in its list */
	enum probed probed;
	u32 probed_bytes;			/* that may be read of PROBED_MEMORY */
	struct timer_callback *timer_callbacks; /* that it may set */
	struct callee *callees; /* the one of a local call, or the possible callbacks */
	struct heap_facts heap;
	struct sleep_site *sleep; /* of a call of kelp_next() */
	u32 most_unfilled; /* the buffer that it fills is at most this short of MAX_FRAME_SIZE */
};

enum fact_flags {
	FACT_REACHED = 1 << 0,
	FACT_JUMPS = 1 << 1, /* a conditional jump may be taken */
	FACT_FALLS = 1 << 2, /* ... or not taken */
	/*
	 * The jump orders two pointers into one region, or is a 32-bit one that tests a
	 * pointer for null. Engines compare the operands as signed 64-bit numbers, so
	 * the result depends on offsets alone.
	 */
	FACT_POINTERS = 1 << 3,
	/* Both operands of the jump, or their offsets with FACT_POINTERS, fit this type. */
	FACT_FITS_U32 = 1 << 4,
	FACT_FITS_S32 = 1 << 5,
	/* The store may put a young reference in a slot that is not young. */
	FACT_BARRIER = 1 << 8,
	FACT_MAY_STORE_INT = 1 << 9, /* ... or a tagged integer */
	FACT_MAY_DROP =
		1 << 10, /* The store may overwrite a reference in a slot that is not young. */
};

struct insn_facts {
	u16 flags; /* enum fact_flags */
	u16 live;  /* a bit for each register that may be read from here on before it is written */
	u32 fuel;  /* spent just before the instruction; the run ends if that leaves less than 0 */
	/*
	 * Arithmetic and loads: the bits that may be 1, and that must be, in the
	 * result. A pointer may have any and must have none.
	 */
	u64 may_bits, must_bits;
	union {
		struct pointer_facts access; /* loads, stores and atomics */
		struct call_facts *call;
	};
};

/* Of a shared frame together with all that it calls. It never sleeps. */
struct shared_facts {
	u32 index; /* in facts->shared */
	u32 call_sites;
	bool moves_packet, has_loops, may_collect;
	bool spends_fuel;	     /* or looks at it; otherwise only a guard can fail it */
	u64 outer_slots[MAX_FRAMES]; /* of its callers, by depth: see slots_touched() */
};

struct frame_facts {
	const struct function *function;
	struct shared_facts *shared;	   /* NULL if only one chain can lead here */
	u32 depth;			   /* 0 for the entry function */
	u32 size;			   /* in bytes: a multiple of FRAME_SIZE */
	const struct frame_layout *layout; /* the verifier's own */
	struct insn_facts *insns;	   /* indexed by pc - function->start */
	struct insn_guards *guards;	   /* likewise, or NULL if it has none */
};

struct facts {
	struct arena arena;
	const struct program *program;
	struct frame_facts *entry;
	VEC(struct sleep_site *) sleeps;
	VEC(struct timer_callback *) timer_callbacks; /* of all its calls */
	const struct timer_callback
		*timer;		  /* whose function the entry is, or NULL for the program's */
	struct facts *next_entry; /* the proofs of those follow the program's, which owns them */
	VEC(struct guard_site) guards; /* by pc; their numbers start at first_guard */
	u32 first_guard;
	VEC(struct liberty) liberties; /* by pc, if it @is_reviewed for them */
	u32 linux_steps;	       /* about as many instructions as Linux would follow */
	bool is_reviewed;
	VEC(struct frame_facts *) shared; /* callees before their callers */
	u64 copied_insns;		  /* see count_copies() */
	s64 exact_len;		 /* the length that the proof assumes of every packet, or -1 */
	u32 frame_stride;	 /* the size of the largest frame */
	u32 frame_count;	 /* in the deepest chain */
	u32 packet_reach;	 /* no byte from here on is touched, by helpers either */
	u32 helper_flags;	 /* enum helper_flags of all helpers that may be called */
	bool makes_up_addresses; /* it uses one as a number: see runtime/addresses.h */
	bool writes_packet;
	bool spends_fuel; /* or looks at it: may_goto and tail calls count */
	bool needs_run;	  /* a stored context field, data_meta, a legacy load or HELPER_NEEDS_RUN */
	u64 work;	  /* what the proof cost, in the units of the budget */
	u64 memory;	  /* and the bytes that its last attempt held */
};

static inline const struct insn_facts *facts_at(const struct frame_facts *frame, u32 pc)
{
	return &frame->insns[pc - frame->function->start];
}

static inline u32 words_per_frame(const struct facts *facts)
{
	return facts->frame_stride / sizeof(u64);
}

/* NULL in a frame that has none. */
static inline const struct insn_guards *guards_at(const struct frame_facts *frame, u32 pc)
{
	return frame->guards ? &frame->guards[pc - frame->function->start] : NULL;
}

/* Visits a program's facts, and then those of each of its timers' callbacks. */
#define for_each_entry(each, first) \
	for (const struct facts *each = (first); each; each = each->next_entry)

/* NULL unless a call at @pc is reached. */
static inline const struct call_facts *facts_call_at(const struct program *program,
						     const struct frame_facts *frame, u32 pc)
{
	const struct insn insn = program->insns.at[pc];

	if (insn_class(insn) != CLASS_JMP || insn_op(insn) != JMP_CALL)
		return NULL;
	return facts_at(frame, pc)->call;
}

#define for_each_callee(each, call)                                       \
	for (const struct callee *each##_at = (call)->callees; each##_at; \
	     each##_at = each##_at->next)                                 \
		for (struct frame_facts *each = each##_at->frame; each; each = NULL)

/* A bit for each of the 64 words below r10 of the frame at @depth that @where may touch. */
u64 slots_touched(const struct facts *facts, const struct pointer_facts *where, u32 depth);
