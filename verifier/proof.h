/*
 * One attempt to prove a program safe, and the passes that share it.
 *
 * A check that fails calls refuse(), which does not return. The attempt's
 * memory is all in arenas, so nothing needs unwinding.
 */
#pragma once

#include "bytecode/abi/context.h"
#include "verifier/walk/cfg.h"
#include "verifier/explain/refusal.h"
#include "verifier/verifier.h"

enum {
	MAX_LOOP_DEPTH = 256,	      /* over all frames */
	MAX_EXPANDED_INSNS = 1 << 22, /* a function counts once for each chain of calls */
	MAX_STATE_BYTES = 256 << 20,
	MAX_LISTED_LOOPS = 8,
	PATIENT_ROUNDS = 16, /* of widening; after them a loop is made to end, at any loss */
	LANDMARK_COUNT = 128,
	SUM_COUNT = 16,
	SHIFTED_COUNT = 4,
};

/* Loops go by their first instruction, or by the call that runs their callback. */
struct loop_list {
	u32 count, pcs[MAX_LISTED_LOOPS];
};

/* How closely an attempt looks. This decides what can be proved, never whether a proof holds. */
struct policy {
	enum demand demand; /* paths that differ in this stay apart */
	u32 max_alike;	    /* states at one instruction that differ in that alone */
	u32 max_states;	    /* and in all */
	bool tracks_all;    /* forgets no slot, and outside loop heads merges only twins */
	bool splits_ranges; /* follows "x != 5" as "x < 5" and as "x > 5" */
	bool reasons;	    /* with linear inequalities: see premise.h */
	bool unrolls_all;
	struct loop_list unrolled, endless;
};

/* The states that a loop's head has been widened to. */
struct loop_head {
	struct state *states;
	u32 widenings; /* since it was last entered */
	u32 all_widenings;
	bool is_endless; /* following it round by round was tried, and took too long */
	bool repeats;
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

/* Whether sharing a function's frames may have stood in the way of the proof, or has. */
enum __attribute__((packed)) apartness { SHARABLE, SUSPECTED, APART };

/* One block in one activation. */
struct node {
	struct state *waiting;
	struct loop_head *head, *callback_head;
	struct activation *callees;
};

/* A function as one chain of calls reaches it. */
struct activation {
	struct routine *routine;
	struct frame_facts *facts;
	struct activation *caller, *sibling;
	u32 call_pc;
	bool is_callback;
	struct node *nodes;
	struct state *returned; /* already in the caller's frame */
};

enum landmark_kind { LANDMARK_ABOVE, LANDMARK_BELOW, LANDMARK_GAP };

/* A bound that a jump in a loop puts on a symbol: a good guess at where widening should stop. */
struct landmark {
	u32 symbol;
	u32 bound; /* modulo 2^32 */
	enum landmark_kind kind;
};

/* Gives the sum of two symbols the same name each time, for one generation of a state. */
struct named_sum {
	u32 left, right, symbol;
	u32 generation;
};

/* What was shifted left by 32 to give a symbol. */
struct shifted {
	u32 symbol, generation;
	struct value value;
};

/* A conditional jump that could have gone the other way. */
struct choice {
	u32 previous;
	u32 pc : 31, taken : 1;
};

struct expectation {
	place_set demanded; /* as the policy has it */
	place_set tested;   /* DEMAND_SOON */
};

/* What all attempts on one program share. */
struct verifier {
	struct arena arena;
	const struct program *program;
	const struct program_type *type;
	const struct verify_options *options;
	struct routine *routines;  /* as program->functions; built when first reached */
	enum apartness *apartness; /* likewise */
	bool shares;
	u64 work, budget;
};

struct proof {
	struct arena arena;
	struct verifier *verifier;
	const struct program *program;
	struct facts *facts;
	struct refusal *refusal;
	struct policy policy;
	state_observer *observe;
	void *observer;

	/* Where it is. */
	struct activation *activation;
	const struct state *state;
	u32 pc;
	struct expectation expected[MAX_FRAMES]; /* by each frame, when it next runs */

	u32 last_name; /* of symbols and objects */
	u32 loop_depth;
	u32 landmark_count;
	u64 expanded_insns, reached_insns;
	struct variant **variants; /* the newest of each function */
	bool must_repeat;	   /* with other frames shared, so its outcome means nothing */
	u64 aside_work; /* on routines and on endless loops: it counts against no other loop */
	VEC(struct choice) choices;
	VEC(u64) barred;	       /* from stack maps: see roots.c */
	VEC(struct loop_head *) heads; /* those that hold states, oldest first */
	struct state *free_states;
	struct frame *free_frames[SLOT_COUNT + 1]; /* by slot_count */
	struct landmark landmarks[LANDMARK_COUNT];
	struct named_sum sums[SUM_COUNT];
	struct shifted shifted[SHIFTED_COUNT];
};

/* refusal.c */
void refusal_note(struct proof *proof, u32 pc, const char *note);
/* Names the value at fault, so that the loop that blurred it can be looked at more closely. */
void refusal_blame(struct proof *proof, const struct value *value);
_Noreturn void refuse(struct proof *proof, const char *hint, const char *format, ...)
	PRINTF_LIKE(3, 4);
_Noreturn void refuse_too_large(struct proof *proof, const char *format, ...) PRINTF_LIKE(2, 3);
extern const char A_NUMBER[]; /* what is wanted where an address would leak */
extern const char A_VALUE[];
/* "<use> r<reg>, which is <what it is>", with the note and the hint that fit the value. */
_Noreturn void refuse_value(struct proof *proof, const char *use, u32 reg, const char *wanted);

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
	const struct frame_facts *frame = proof->activation->facts;

	return &frame->insns[proof->pc - frame->function->start];
}

/* The definition of the map that a VALUE_MAP or a VALUE_ELEMENT belongs to. */
static inline const struct map_def *map_of(const struct program *program, const struct value *value)
{
	const struct map_def *def = &program->object->maps.at[value->target];

	return value->index ? def->inner : def;
}

/* structure.c */
void check_structure(struct proof *proof);

/* cfg.c */
void build_blocks(struct proof *proof, struct routine *routine);

/* demand.c */
struct routine *routine_of(struct proof *proof, const struct function *function);
place_set demanded_at(struct proof *proof, struct routine *routine, enum demand demand, u32 block);

/* state.c */
struct state *state_create(struct proof *proof, const struct routine *routine);
/* Of the running frame's places, the copy has only those in @keep. */
struct state *state_copy(struct proof *proof, const struct state *state, place_set keep);
void state_free(struct proof *proof, struct state *state);
void state_push_frame(struct proof *proof, struct state *state, const struct routine *routine);
/* Hands r0 to the caller, and spoils the pointers into what ends with the frame. */
void state_pop_frame(struct proof *proof, struct state *state);
void state_spoil(struct proof *proof, struct state *state, enum value_kind kind, u32 first_index,
		 u32 last_index, enum spoil spoil);
void state_move_packet(struct proof *proof, struct state *state);

/* Refuses a register that is not set. */
static inline struct value *read_register(struct proof *proof, struct state *state, u32 reg)
{
	struct frame *frame = state_frame(state);

	if (unlikely(!frame_has(frame, reg)))
		refuse_value(proof, "reads", reg, NULL);
	value_refresh(&frame->at[reg], state->length);
	return &frame->at[reg];
}

/* Likewise, and refuses all but a number. */
static inline struct value *read_number(struct proof *proof, struct state *state, u32 reg,
					const char *use)
{
	struct value *value = read_register(proof, state, reg);

	if (unlikely(!value_is_number(value)))
		refuse_value(proof, use, reg, A_NUMBER);
	return value;
}

void write_register(struct proof *proof, struct state *state, u32 reg, const struct value *value);
/* Likewise, and records the value's bits as a fact about the instruction. */
void write_result(struct proof *proof, struct state *state, u32 reg, const struct value *value);

/* distance.c */
#define STATES_DIVERGE (1U << 16)  /* or more: the next jump may send them different ways */
#define STATES_CONFLICT (1U << 20) /* or more: merging would make some value unusable */
#define STATES_CLASH UINT32_MAX	   /* they can never be merged */
/* 0 if they differ in nothing that the policy demands. Stops counting once it has @enough. */
u32 state_distance(struct proof *proof, const struct state *a, const struct state *b, u32 enough);

/* merge.c */
bool state_covers(struct proof *proof, const struct state *outer, const struct state *inner);
/* Makes @state cover @other too. A @loop other than NO_PC widens, the harder the more @rounds. */
void state_merge(struct proof *proof, struct state *state, const struct state *other, u32 loop,
		 u32 rounds);

/* widen.c */
void note_landmark(struct proof *proof, const struct value *value, enum landmark_kind kind,
		   u64 bound);
/* @merged covers @old and @next; it gets room to grow further in the direction that it grew. */
void widen_scalar(const struct proof *proof, struct scalar *merged, const struct scalar *old,
		  const struct value *next, u32 rounds);
struct bounds widen_gap(const struct proof *proof, struct bounds merged, struct bounds old,
			const struct value *next, u32 rounds);

/* stride.c. A @level is the depth of a loop, from 1. */
void count_entry(struct state *state, u32 first_level);
void count_round(struct proof *proof, struct state *state, u32 level);
void apply_ties(struct proof *proof, struct state *state, u32 level);
bool tie_is_covered(const struct value *outer, const struct value *inner,
		    const struct state *state);
/* @level is the loop that the second state has just gone round, or 0. */
void merge_ties(struct value *merged, const struct value *values[2], const struct state *states[2],
		u32 level, bool widens);

/* sum.c */
enum { TERM_SPOTS = 3 };

struct spot {
	u8 depth, place;
};

/* Checked sums on their way from two states to the merge of both. */
struct placed_sums {
	u32 count;
	struct placed_sum {
		struct spot left, right;
		s64 gap;
	} at[(2 * CHECKED_SUMS + 1) * TERM_SPOTS * TERM_SPOTS];
};

struct bounds gap_of_sum(const struct state *state, const struct value *a, const struct value *b);
void link_sum(struct proof *proof, const struct state *state, struct value *value,
	      const struct value *a, const struct value *b);
/* Gives a number that is linked by its low half, and its like, an exact link in place of that. */
void make_term(struct proof *proof, struct state *state, const struct value *number);
void remember_sum(struct state *state, const struct value *a, const struct value *b, s64 gap);
/* Follows from @lower + @step <= @upper. */
void inherit_sums(struct state *state, const struct value *lower, const struct value *upper,
		  s64 step);
bool spread_to_sums(struct proof *proof, struct state *state, const struct value *learned);
bool sums_are_covered(struct proof *proof, const struct state *outer, const struct state *inner);
void list_common_sums(struct proof *proof, const struct state *states[2], bool is_loop, u32 rounds,
		      struct placed_sums *list);
void restore_sums(struct state *state, const struct placed_sums *list);

/* gather.c: these take over the states that they are given. */
void meet_at(struct proof *proof, struct state **list, struct state *state);
/* Follows the states in @starts once round a loop, and returns those that come back. */
typedef struct state *loop_round(struct proof *proof, void *loop, struct state *starts, u32 round);
#define ANY_ROUND UINT32_MAX
void follow_loop(struct proof *proof, struct loop_head **head, u32 pc, struct state *entries,
		 loop_round *round, void *loop);
bool loop_list_add(struct loop_list *list, u32 pc);
/* Drops the states of all but the first @kept of proof->heads. */
void clear_heads(struct proof *proof, u32 kept);

/* variant.c */
struct variant *entry_variant(struct proof *proof);
/* That of @function for the current call. @state has the new frame on top. */
struct variant *callee_variant(struct proof *proof, const struct function *function,
			       const struct state *state);
/* The compiler will have about @insns more to do for @variant, which may be a copy. */
void count_copies(struct proof *proof, const struct variant *variant, u32 insns);
/* For paths that disagree: false if they are all of one chain. Otherwise the attempt is void. */
bool keep_chain_apart(struct proof *proof);
/* Sharing may have spoiled a value. That matters only if the use of one is refused. */
void suspect_chain(struct proof *proof);
void keep_suspects_apart(struct proof *proof);

/* summary.c */
void summarise_shared(struct proof *proof);

/* explore.c */
void explore(struct proof *proof);
/* Runs @function on states that have its frame on top, and returns them back in the caller. */
struct state *run_callee(struct proof *proof, struct node *call, const struct function *function,
			 struct state *states);
/* The instruction may also end the running frame with the number @result. */
void may_leave_frame(struct proof *proof, const struct state *state, struct scalar result,
		     bool is_tail_call);

/* alu.c */
void step_alu(struct proof *proof, struct state *state);
void step_wide_load(struct proof *proof, struct state *state);

/* branch.c. Takes over @state, and gives the lists of those that fall through and that jump. */
void step_branch(struct proof *proof, struct state *state, const place_set keep[2],
		 struct state *next[2]);

/* compare.c. Whether @relation between the compared bits is also that between the signed values. */
bool holds_of_values(struct relation relation, const struct value *a, const struct value *b);
/* These return false if no run is left. */
bool assume_relation(struct proof *proof, struct relation relation, struct value *a,
		     struct value *b, struct length *length);
bool spread_to_links(struct proof *proof, struct state *state, const struct value *learned,
		     u32 source);

/* access.c */
struct access {
	u32 reg; /* holds the pointer */
	s32 offset;
	const struct value *size;
	bool reads, writes;
	const struct helper *helper; /* or NULL for the program itself */
};

/* Refuses an access that may leave its region or is not allowed there; returns the pointer. */
const struct value *check_access(struct proof *proof, struct state *state,
				 const struct access *access, struct pointer_facts *facts);
void record_pointer(struct proof *proof, struct pointer_facts *facts, const struct value *pointer,
		    s64 begin, s64 end);
/* The bytes of the region that a pointer other than to the stack or the packet points into. */
u32 region_size(const struct proof *proof, const struct value *pointer);

/* stack.c. Offsets count from the frame's r10 and are in bounds. */
struct value stack_load(struct proof *proof, struct frame *frame, s32 offset, u32 bytes);
void stack_store(struct proof *proof, struct frame *frame, s32 offset, u32 bytes,
		 const struct value *value);
/* Bytes @begin..@end become unknown numbers, or unless @surely may do so. */
void stack_clobber(struct proof *proof, struct frame *frame, s32 begin, s32 end, bool surely);
/* The first of the bytes @begin..@end that may be part of an address, or @end. */
s32 stack_find_secret(const struct frame *frame, s32 begin, s32 end);

/* memory.c */
void step_load(struct proof *proof, struct state *state);
void step_store(struct proof *proof, struct state *state);
void step_legacy_load(struct proof *proof, struct state *state);
/* What @bytes bytes at @offset from a checked pointer to plain memory hold. */
struct value peek(struct proof *proof, struct state *state, const struct value *pointer, s32 offset,
		  u32 bytes);

/* helper_call.c. False if the helper has a callback, which follow_callbacks() then runs. */
bool step_helper_call(struct proof *proof, struct state *state);
struct call_facts *current_call(struct proof *proof);
void finish_call(struct proof *proof, struct state *state, const struct value *result);

/* printk.c: both return the form of @helper to call. This comes before its arguments' checks... */
const struct helper *choose_vprintk(struct proof *proof, struct state *state,
				    const struct helper *helper);
/* ... and this after them. It checks what the format prints, if there is one. */
const struct helper *check_printed(struct proof *proof, struct state *state,
				   const struct helper *helper);

/* resource.c */
void refuse_if_held(struct proof *proof, const struct state *state, const char *action);
void step_lock(struct proof *proof, struct state *state, u32 reg, bool locks);
struct value reserve(struct proof *proof, struct state *state, u32 size);
/* Forgets the reservation in @place, and spoils all pointers into it. */
void drop_reservation(struct proof *proof, struct state *state, u32 place);
void release_reservation(struct proof *proof, struct state *state, u32 reg);

/* callback.c: takes over @states, and returns those after the call. */
struct state *follow_callbacks(struct proof *proof, struct node *call, struct state *states,
			       place_set kept);

/* fuel.c */
/* What a size counts for that only a packet's or an array's length bounds, and so may be huge. */
enum { USUAL_BYTES = 1 << 16 };
void charge_helper(struct proof *proof, const struct helper *helper, u64 bytes);
void charge_loops(struct proof *proof);

/* describe.c */
enum { VALUE_TEXT_SIZE = 256 };
/* In words, for a refusal: "a pointer to the stack". */
const char *value_in_words(const struct program *program, const struct value *value,
			   char text[VALUE_TEXT_SIZE]);
/* The region alone: "the packet". */
const char *region_in_words(const struct program *program, const struct value *pointer,
			    char text[VALUE_TEXT_SIZE]);
/* "3", or "3..7". */
const char *span_in_words(s64 first, s64 last, char text[VALUE_TEXT_SIZE]);

/* listing.c: a state_observer whose context is a struct listing. */
struct listing {
	FILE *out;
	const struct program *program;
	const struct source_line *line; /* the last one shown */
};

void list_state(void *context, const struct frame_facts *facts, u32 pc, const struct state *state);
