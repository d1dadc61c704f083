/*
 * One attempt to prove a program safe, as every folder sees it.
 *
 * A check that fails calls refuse(), which does not return. The attempt's
 * memory is all in arenas, so nothing needs unwinding.
 */
#pragma once

#include "bytecode/abi/context.h"
#include "verifier/routine.h"
#include "verifier/verifier.h"

enum {
	MAX_STATE_BYTES = 256 << 20,
	SUM_COUNT = 16,
	DERIVATION_COUNT = 8,
	RESULT_COUNT = 8,
};

/* Whether sharing a function's frames may have stood in the way of the proof, or has. */
enum __attribute__((packed)) apartness { SHARABLE, SUSPECTED, APART };

/* A running function, and the calls that led to it. */
struct chain {
	struct routine *routine;
	struct frame_facts *facts;
	struct chain *caller;
	u32 call_pc;
	bool is_callback;
};

/* How much the steps keep track of. This decides what can be proved, never whether it holds. */
struct precision {
	bool keeps_slots;   /* all of a frame's, even those that the code seems not to use */
	bool splits_ranges; /* follows "x != 5" as "x < 5" and as "x > 5" */
	bool reasons;	    /* with linear inequalities: see premise.h */
};

enum landmark_kind { LANDMARK_ABOVE, LANDMARK_BELOW, LANDMARK_GAP };

/* Gives the sum of two symbols the same name each time, for one generation of a state. */
struct named_sum {
	u32 left, right, symbol;
	u32 generation;
};

/* Likewise for an operation on a symbol and a constant. */
struct named_result {
	struct operation {
		u64 constant;
		u32 symbol;
		s32 shift;
		u32 generation;
		s16 variant;
		u8 op;
		bool is_low; /* it reads low halves only */
	} operation;	     /* with no padding */
	u32 symbol;
};

/* How a symbol was made, as a step in one of clang's idioms. */
struct derivation {
	u32 symbol, generation;
	enum derivation_kind {
		DERIVED_SHIFTED,  /* source << 32 */
		DERIVED_SCALED,	  /* source * constant >> shift, with no overflow */
		DERIVED_QUOTIENT, /* source / divisor */
		DERIVED_MULTIPLE, /* source / divisor * divisor */
		DERIVED_NEGATED,  /* constant - source, which points into the packet */
	} kind;
	u8 bits; /* for which that holds */
	u8 divides_bits, shift;
	s64 constant;
	struct value source, divisor;
};

/* A conditional jump that could have gone the other way. */
struct choice {
	u32 previous;
	u32 pc : 31, taken : 1;
};

/* What all attempts on one program share. */
struct verifier {
	struct arena arena;
	const struct program *program;
	const struct program_type *type;
	const struct verify_options *options;
	struct routine *routines;  /* as program->functions; built when first reached */
	enum apartness *apartness; /* likewise */
	bool *bars_guard;	   /* by instruction: the search is to do without one there */
	bool shares;
	bool makes_up_addresses;
	bool has_plain_frames; /* none is large, as an attempt has found */
	u64 work, budget;
};

struct proof {
	struct arena arena;
	struct verifier *verifier;
	const struct program *program;
	struct facts *facts;
	struct refusal *refusal;
	struct precision precision;
	struct walk *walk;     /* private to walk/ */
	struct search *search; /* private to search/ */
	bool may_guard;
	struct guarding *guarding; /* private to guard/; NULL unless it may */
	state_observer *observe;
	void *observer;

	/* Where it is. */
	struct chain *chain;
	const struct state *state;
	u32 pc;

	u32 last_name; /* of symbols and objects */
	u32 loop_depth;
	u64 reached_insns;
	struct variant **variants; /* the newest of each function */
	bool must_repeat;	   /* with other frames shared, so its outcome means nothing */
	u64 aside_work; /* on routines and on endless loops: it counts against no other loop */
	VEC(struct choice) choices;
	u64 sleep_state_bytes;
	VEC(u64) barred; /* from stack maps: see roots.c */
	struct state *free_states;
	struct frame *free_frames[SLOT_COUNT + 1]; /* by slot_count */
	struct value any_number;		   /* what read_number() gives for an address */
	struct named_sum sums[SUM_COUNT];
	struct named_result results[RESULT_COUNT];
	struct derivation derivations[DERIVATION_COUNT];
};

_Noreturn void refuse_too_large(struct proof *proof, const char *format, ...) PRINTF_LIKE(2, 3);

static inline void spend(struct proof *proof, u64 work)
{
	struct verifier *verifier = proof->verifier;

	verifier->work += work;
	if (unlikely(verifier->work > verifier->budget))
		refuse_too_large(proof, "the proof needs more than its budget of %llu steps",
				 (unsigned long long)verifier->budget);
}

/* For work that attempts share, so that none goes differently for having done it itself. */
static inline void spend_aside(struct proof *proof, u64 work)
{
	proof->aside_work += work;
	spend(proof, work);
}

static inline bool makes_up(const struct proof *proof)
{
	return proof->verifier->makes_up_addresses;
}

/* Whether a register's @value may serve as a number, be that a made-up address. */
static inline bool is_numeric(const struct proof *proof, const struct value *value)
{
	return value_is_number(value) || (makes_up(proof) && !value_secret_bytes(value, true));
}

static inline u32 new_name(struct proof *proof)
{
	return ++proof->last_name;
}

static inline u64 mix_key(u64 key, u64 word)
{
	return (key ^ key >> 29) * 0x9e3779b97f4a7c15 + word;
}

/* Links @value to a symbol of its own, unless it is a constant. */
static inline void link_afresh(struct proof *proof, struct value *value)
{
	value->symbol = scalar_is_constant(&value->scalar) ? 0 : new_name(proof);
	value->shift = 0;
	value->links_low_half = false;
}

static inline const struct insn *current_insn(const struct proof *proof)
{
	return &proof->program->insns.at[proof->pc];
}

static inline struct insn_facts *current_facts(const struct proof *proof)
{
	const struct frame_facts *frame = proof->chain->facts;

	return &frame->insns[proof->pc - frame->function->start];
}

/* The definition of the map that a VALUE_MAP or a VALUE_ELEMENT belongs to. */
static inline const struct map_def *map_of(const struct program *program, const struct value *value)
{
	const struct map_def *def = &program->object->maps.at[value->target];

	return value->index ? def->inner : def;
}

/* What steps and checks may tell the walk. */
/* The instruction may also end the running frame with the number @result. */
void may_leave_frame(struct proof *proof, const struct state *state, struct scalar result,
		     bool is_tail_call);
/* The compiler will have about @insns more to do for @variant, which may be a copy. */
void count_copies(struct proof *proof, const struct variant *variant, u32 insns);
/* For paths that disagree: false if they are all of one chain. Otherwise the attempt is void. */
bool keep_chain_apart(struct proof *proof);
/* Sharing may have spoiled a value. That matters only if the use of one is refused. */
void suspect_chain(struct proof *proof);
void keep_suspects_apart(struct proof *proof);
/* A bound at which widening might stop. */
void note_landmark(struct proof *proof, const struct value *value, enum landmark_kind kind,
		   u64 bound);

/* fuel.c */
/* What a size counts for that only a packet's or an array's length bounds, and so may be huge. */
enum { USUAL_BYTES = 1 << 16 };
void charge_helper(struct proof *proof, const struct helper *helper, u64 bytes);
void charge_loops(struct proof *proof);
