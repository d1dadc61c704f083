/*
 * Bytecode to SSA, shared by the files of this folder.
 *
 * The builder walks each frame's reached instructions in reverse postorder and
 * keeps the current value of every *variable*: the registers, the packet's data
 * and length, the fuel, and the stack slots that need no memory. Calls are
 * inlined, except for the frames that choose_calls() names.
 */
#pragma once

#include "jit/build/body.h"

enum variable {
	VAR_DATA = REG_FP, /* r10 is a constant of its frame, and needs no variable */
	VAR_LEN,
	VAR_FUEL,
	VAR_UNENTERED, /* 1 while run_enter() has yet to be called for this packet, else 0 */
	VAR_PORT,      /* that the program has chosen, if keeps_port() */
	VAR_FIRST_SLOT,
};

enum {
	SLOT_SIZE = 8,
	FRAME_SLOTS = FRAME_SIZE / SLOT_SIZE,
	FIRST_KEPT_REGISTER = ARG_COUNT + 1,
	KEPT_REGISTERS = REG_FP - FIRST_KEPT_REGISTER,
	MAX_VARIABLES = VAR_FIRST_SLOT + MAX_FRAMES * (FRAME_SLOTS + KEPT_REGISTERS + 1),
	ALL_REGISTERS = BIT(REG_FP) - 1,
};

/* A place where control flow meets, and the variables as its edges so far bring them. */
struct join {
	struct block *block;
	struct node **vars;
	u32 var_count;
	u16 live;	/* the registers that matter there */
	bool is_header; /* edges still arrive after it is entered */
};

/* One inlined function. Slot 0 is the one just below r10. */
struct inlined {
	const struct frame_facts *facts;
	u64 promoted; /* slots that are variables, numbered from first_var */
	u64 pinned;   /* slots that live in memory */
	u32 first_var, var_count;
	u32 fallen_var;		       /* counts the may_gotos that fall through, if it has any */
	const struct call_facts *call; /* that is being built */
	/* In a program that allocates, whose collector may change them: */
	u32 first_saved;	    /* the variables that keep the caller's r6 to r9 */
	struct node *callback_data; /* the address at which the running loop keeps its r3 */
	struct join **joins;	    /* by pc - start, where jumps lead */
	struct join exit;
	VEC(struct node **) free_vars;
};

/* The branches by which a flow program's entry finds where it slept. */
struct dispatch {
	struct block *rest; /* not yet ended: it stands for the sites that are still to be built */
	u32 sites_left;
	struct node *frozen, *class_id;
	struct node *data, *len, *fuel; /* on entry */
};

struct builder {
	const struct subject *subject;
	struct ir *ir; /* its cursor is NULL between a jump and the next join */
	const struct facts *facts;
	struct instance *instance;
	struct node *packet;
	const struct node *found; /* what a lookup has just found, and so is not NULL */
	struct inlined *frame;
	struct inlined *frames[MAX_FRAMES]; /* by depth; NULL for those of other functions */
	u32 base_depth;			    /* of the first */
	struct join done, failed, out_of_fuel;
	struct dispatch dispatch;
	struct node *root_room;
	u32 root_room_size;
	struct node *outer_roots; /* those that the function was passed */
	u64 fuel_per_round;	  /* the most that every instruction so far spends, once each */
	u64 holders;		  /* the maps of maps, as pointer_facts.maps */
	bool chooses_port;
	bool shares_fuel; /* with other code, through a call or a tail call */
	struct node *vars[MAX_VARIABLES];
};

static inline bool may_collect(const struct builder *b)
{
	return b->facts->helper_flags & HELPER_ALLOCATES;
}

static inline bool is_called(const struct builder *b, const struct frame_facts *frame)
{
	return frame->shared && b->subject->is_called[frame->shared->index];
}

/* build_join.c */

void join_init(struct builder *b, struct join *join, u16 live, bool is_header);
void build_goto(struct builder *b, struct join *to);

/* Goes to @to if @test holds, and otherwise carries on. */
void build_goto_if(struct builder *b, struct comparison test, struct join *to);

/* Carries on at @join. Returns false, with no cursor, if nothing leads there. */
bool build_enter(struct builder *b, struct join *join);

/* build.c */

#define NOWHERE UINT32_MAX

/* Where control can go from an instruction, as far as the verifier found. */
struct exits {
	u32 jump, next;
};

struct exits exits_of(const struct builder *b, u32 pc);
struct join *join_at(struct builder *b, u32 pc);
bool starts_loop(const struct builder *b, u32 pc);

/* Builds an instruction that is no jump, call or exit, and spends no fuel for it. */
void build_plain(struct builder *b, u32 pc);

/* Inlines a function on the current r1 to r5, and leaves its result in r0. */
void build_function(struct builder *b, const struct frame_facts *facts);

/* build_callee.c */

/* Likewise, or calls it. */
void build_callee(struct builder *b, const struct frame_facts *callee);

/* Starts a function that is called. */
void build_parameters(struct builder *b);

/* Go round a call that may collect, into or in a shared frame. The first gives a held_roots. */
struct node *build_hold_roots(struct builder *b);
void build_take_back_roots(struct builder *b, struct node *held);

/* build_fuel.c */

void build_spend(struct builder *b, struct node *amount);
void build_pay_length(struct builder *b, const struct call_facts *call);

/* Follows a call of the runtime's @helper, and spends what that has charged. */
void build_pay_helper(struct builder *b, const struct helper *helper);

/* Gives b->frame its count, after its slots. */
void may_goto_enter(struct builder *b);
void build_may_goto(struct builder *b, u32 target);

/* guard.c */

/* Goes before the instruction at @pc, reached or not. */
void build_guards(struct builder *b, u32 pc);
void build_moves(struct builder *b, u32 pc, enum move_time time);

/* build_thread.c: as build_goto() and build_goto_if(), to an instruction of the current frame. */

void build_jump_to(struct builder *b, u32 pc);
void build_jump_if(struct builder *b, struct comparison test, u32 pc);

/* build_insn.c */

struct node *build_reg(struct builder *b, u8 reg);
void build_alu(struct builder *b, struct insn insn, const struct insn_facts *facts);
void build_wide(struct builder *b, const struct insn *insn, u32 pc);
void build_access(struct builder *b, struct insn insn, const struct insn_facts *facts, u32 pc);
void build_legacy_load(struct builder *b, struct insn insn);
struct comparison build_comparison(struct builder *b, struct insn insn, u16 fact_flags);

/* build_stack.c */

/* Decides where the slots of b->frame live, and zeroes them. */
void stack_enter(struct builder *b);

/* Zeroes all that @frame has in memory, but for the pinned slots that are @spared. */
void stack_clear(struct builder *b, const struct inlined *frame, u64 spared);

/* Where a stack position is, if it is in a frame of this function. */
struct node *stack_address(struct builder *b, s32 position);

/* An access through @pointer + @offset, which the verifier describes as @where. */
struct place {
	const struct pointer_facts *where;
	struct node *pointer;
	s16 offset;
	u8 bytes;
};

struct node *place_read(struct builder *b, struct place place);
void place_write(struct builder *b, struct place place, struct node *value);

/* Copy promoted slots to memory before a helper sees them, and back if it may write them. */
void stack_lend(struct builder *b, const struct pointer_facts *where);
void stack_take_back(struct builder *b, const struct pointer_facts *where);

/* effects.c: each gives a node's effect. */

extern const struct effect no_effect;

u64 holders_of_maps(const struct object *object);
const struct effect *effect_of_access(const struct builder *b, const struct pointer_facts *where,
				      bool writes);
const struct effect *effect_of_lookup(const struct builder *b, u64 maps);
const struct effect *effect_of_helper(const struct builder *b, const struct call_facts *call);

/* addresses.c */

/* These two as the program sees them. */
struct node *build_data(struct builder *b);
struct node *build_frame_pointer(struct builder *b, u32 depth);
struct place build_real_place(struct builder *b, struct place place);
struct node *build_made_up_in_map(struct builder *b, const struct map *map, struct node *real);
/* For what was @loaded from the real @place, which may be a field of the context. */
struct node *build_made_up_field(struct builder *b, struct place place, struct node *loaded);
/* For the map, the key and the value in a callback's r1 to r3. */
void build_made_up_element(struct builder *b);
/* Go round a call, only if addresses are made up. @map is the real r1. */
void build_real_arguments(struct builder *b, const struct call_facts *call);
void build_made_up_result(struct builder *b, const struct helper *helper, struct node *map);

/* build_heap.c, build_double.c */

void build_heap_call(struct builder *b, const struct call_facts *call);
struct node *build_double(struct builder *b, const struct helper *helper);

/* The address of @size bytes in the native frame, which all collecting calls share. */
struct node *build_root_room(struct builder *b, u32 size);

/* The bytes of a root that is a slot. */
struct pointer_facts root_place(const struct root *root);

/* Reads a root, or unless @value is NULL writes it. */
struct node *build_root(struct builder *b, const struct root *root, struct node *value);

/* Calls the runtime's own version of an allocating function, and leaves its result in r0. */
void build_collecting_call(struct builder *b, const struct call_facts *call);

/* Follows the store of @value to a reference slot. */
void build_barrier(struct builder *b, struct place place, struct node *value, u16 fact_flags);

/* Comes before a store that may overwrite a reference. */
void build_drop_barrier(struct builder *b, struct place place, struct node *value);

/* build_flow.c */

/* Goes before the entry function of a program that sleeps; the end goes after that of any. */
void build_dispatch(struct builder *b);
void build_dispatch_end(struct builder *b);
void build_sleep(struct builder *b, const struct call_facts *call);
struct node *build_flow_view(struct builder *b, const struct helper *helper);

/* build_map.c */

/* May itself go on to the instruction @next, and then leaves no cursor. */
void build_lookup(struct builder *b, const struct call_facts *call, u32 next);

/* wrap.c */

/* Points the body's inputs at @packet, whose length is @len. Returns its return, if it has one. */
struct node *bind_inputs(struct ir *ir, struct node *packet, struct node *len);

/* Whether a batch may take long or send events. */
bool heeds_pauses(const struct ir *ir, const struct facts *facts);
struct comparison build_is_paused(struct ir *ir, const struct instance *instance);

/* iterator.c: as build_lookup(). */

void build_iterator(struct builder *b, const struct call_facts *call, u32 next);

/* build_call.c */

void build_call(struct builder *b, const struct call_facts *call, u32 next);

/* Each calls the runtime's function of that name, if it is due on this path. */
void build_run_enter(struct builder *b);
void build_run_leave(struct builder *b);

/* Calls the runtime's version of a helper, and returns its result. */
struct node *build_helper_call(struct builder *b, const struct call_facts *call);

/* Follows a call of code that may have set the packet's status. */
void build_fail_on_status(struct builder *b);

/* Reads the packet's data and length from its descriptor, where a helper has changed them. */
void build_reload_packet(struct builder *b);

/* A member of the packet's descriptor as it was on entry. */
struct node *build_input(struct ir *ir, u32 offset, u8 bytes);

/* The offset and the size of a member, as loads and stores take them. */
#define MEMBER(type, member) offsetof(type, member), sizeof(__typeof__(((type *)NULL)->member))
#define PACKET_MEMBER(member) MEMBER(struct kelp_packet, member)
#define INSTANCE_MEMBER(member) MEMBER(struct instance, member)
