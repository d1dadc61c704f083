/*
 * What the generator's files share.
 *
 * Programs are safe by construction, flaws apart. Between statements every
 * register holds a number, unless it is the *home* of something that an
 * enclosing statement keeps, so any statement can follow or jump to any other.
 *
 * Each choice is made in a statement of its own, because C leaves the order of
 * arguments open and a gene must mean the same under every compiler.
 */
#pragma once

#include "bytecode/abi/context.h"
#include "bytecode/abi/helpers.h"
#include "fuzz/choices.h"
#include "fuzz/generator/generate.h"

enum {
	MAX_NESTING = 7,
	MAX_AREAS = 2 * MAX_NESTING + 6,
	MAX_FUNCTIONS = 12,
	GLOBAL_BYTES = 40,
	TAIL_SLOTS = 4,
	REFILL_WORDS = 4,     /* the first of the stack's numbers */
	KEY_MARGIN = 16,      /* a key starts at most this far into the stack's numbers */
	CALL_CLOBBERS = 0x3f, /* r0 to r5 */
	ALL_REGISTERS = 0x3ff,
};

/* What a program may use. One with none of the first four can run in lanes. */
enum feature {
	USES_EFFECTS = 1 << 0, /* stores outside the stack, and stack that has to be memory */
	USES_LOOPS = 1 << 1,
	USES_HELPERS = 1 << 2,
	USES_DIVISION = 1 << 3,
	USES_CALLS = 1 << 4,
	USES_HEAP = 1 << 5,
	USES_SLEEP = 1 << 6,
	USES_MAPS = 1 << 7, /* this and the two above need USES_HELPERS */
};

/* A register, or a stack slot if the offset is not 0. */
struct home {
	u8 reg;
	s16 offset;
};

/* Memory that is proved to be there: the bytes [begin, end) from the pointer at home. */
struct area {
	struct home home;
	s32 begin, end;
	bool is_writable;
	u32 epoch; /* in which it lasts, or 0 for all */
};

/* A loop's counter, which is from 0 to max inside the loop. */
struct counter {
	struct home home;
	u32 max;
};

/* What holds for one statement and those inside it. */
struct scope {
	u16 numbers; /* registers that hold numbers, and that anything may overwrite */
	u16 outer;   /* those that did before the statement, and must after it */
	u16 spoiled; /* those of them that it may have left without one */
	u16 kept;    /* the homes that it has made */
	s16 next_slot;
	u32 area_count, counter_count, node_count, nesting, loop_depth;
	u32 break_label; /* where the enclosing statement ends, or 0 */
	bool must_release, holds_lock;
	bool pins_packet; /* a loop may come back to an area on it, so nothing may move it */
};

enum function_kind { FUNCTION_PROGRAM, FUNCTION_LOCAL, FUNCTION_ROUND, FUNCTION_ELEMENT };

struct function_text {
	enum function_kind kind;
	char *text; /* once it is complete */
	bool moves_packet, sleeps;
	bool takes_seventh; /* argument, which stands for its fourth */
	u32 map;	    /* that a FUNCTION_ELEMENT walks */
};

/* The function being written. */
struct body {
	struct function_text *function;
	FILE *out;
	struct scope scope;
	struct home context;	      /* for a raw program, the packet */
	struct home length;	      /* of a raw program's packet */
	struct area areas[MAX_AREAS]; /* the first is the stack that holds plain numbers */
	struct counter counters[MAX_NESTING + 1];
	struct home nodes[MAX_NESTING + 1]; /* objects of the heap */
	u32 lent;	/* the area that the caller lends, in all but a program */
	u32 fail_label; /* made on demand */
};

/* One at a time, since a second flaw would hide a verifier's blindness to the first. */
enum dare {
	DARE_NOTHING,
	DARE_OVERREACH, /* touches a byte beside an area */
	DARE_ACCESS,	/* uses memory that is gone, read-only, or perhaps null */
	DARE_LEAK,	/* takes a pointer for a number */
	DARE_RULE,	/* breaks a rule on helpers, maps, locks or reservations */
};

struct gene {
	struct choices choices;
	enum dare dares;
	s32 until_bend; /* instructions, or negative for never */
};

struct map_shape {
	const char *name;
	u32 kind, key_size, value_size, max_entries, flags;
	bool has_lock; /* in the value's first four bytes */
	u32 inner;     /* the map that a map of maps holds */
};

/* A call of a helper. Its arguments are made up, apart from these. */
struct call {
	const struct helper *helper;
	u32 map;
	const struct home *inner; /* if set, has a map of that shape to pass in its place */
	s32 key;		  /* if not 0, where on the stack the key already is */
	u32 size;		  /* of the last buffer */
	struct home lent;	  /* has its ARG_POINTER */
};

struct generator {
	struct choices genes; /* those that are left */
	struct gene gene;
	struct body *body;
	enum kelp_type type;
	u32 features, used_features;
	u32 max_loop_depth; /* mostly low, or the proof would outrun its budget */
	u32 labels;
	u32 epoch;   /* grows whenever the packet may move, as it does in a sleep */
	u32 padding; /* instructions so far */
	u64 last_constant;
	u32 key_size, value_size, max_entries; /* of the maps that can have any */
	u32 used_maps;
	bool uses_globals, uses_opaque, uses_search, uses_rules, has_metadata;
	u32 function_count;
	struct function_text functions[MAX_FUNCTIONS];
};

#define choose(g, bound) choose_below(&(g)->gene.choices, bound)
#define one_in(g, times) choose_rarely(&(g)->gene.choices, times)
#define pick(g, ...) choose_from(&(g)->gene.choices, ((const s32[]){ __VA_ARGS__ }))

static inline bool dares(const struct generator *g, enum dare dare)
{
	return g->gene.dares == dare;
}

static inline bool has_context(const struct generator *g)
{
	return program_type(g->type)->context_name;
}

/* emit.c. Widths are 32 or 64 bits. */
void emit(struct generator *g, struct insn insn);
void emit_alu(struct generator *g, u32 bits, enum alu_op op, u8 dst, s32 imm);
void emit_alu_reg(struct generator *g, u32 bits, enum alu_op op, u8 dst, u8 src);
void emit_move(struct generator *g, u8 dst, u8 src);
void emit_constant(struct generator *g, u8 dst, u64 value);
void emit_load(struct generator *g, u32 bytes, u8 dst, u8 base, s32 offset);
void emit_store(struct generator *g, u32 bytes, u8 base, s32 offset, u8 src);
void emit_store_constant(struct generator *g, u32 bytes, u8 base, s32 offset, s32 value);
void emit_jump(struct generator *g, struct insn jump, u32 label);
void emit_if(struct generator *g, u32 bits, u8 a, enum jmp_op op, s32 imm, u32 label);
void emit_if_reg(struct generator *g, u32 bits, u8 a, enum jmp_op op, u8 b, u32 label);
void emit_goto(struct generator *g, u32 label);
void emit_label(struct generator *g, u32 label);
void emit_text(struct generator *g, const char *format, ...) PRINTF_LIKE(2, 3);
u32 new_label(struct generator *g);
enum mem_size size_code(u32 bytes);
enum alu_op any_alu_op(struct generator *g);
enum jmp_op any_comparison(struct generator *g);

/* scope.c */
u8 any_number(struct generator *g);
/* Sets a register aside until the statement ends or has a block. */
u8 take(struct generator *g);
/* Likewise, for what may not be a number. */
u8 take_for_pointer(struct generator *g);
void spoil(struct generator *g, u16 registers);
/* Puts numbers back in those of @registers that are spoiled and no homes. */
void refill(struct generator *g, u16 registers);
/* Finds a home for what @reg holds, which lasts through the statement's blocks. */
struct home keep(struct generator *g, u8 reg);
/* The register with what is at @home, which is @scratch if that needs a load. */
u8 fetch(struct generator *g, struct home home, u8 scratch);
void fetch_into(struct generator *g, u8 dst, struct home home);
void put_back(struct generator *g, struct home home, u8 src);
s16 new_slot(struct generator *g);
/* The label of an exit, or @otherwise where the function must not end. */
u32 fail_label(struct generator *g, u32 otherwise);
/* Where paths meet: gives up the homes and areas made since @before, and refills registers. */
void rejoin(struct generator *g, const struct scope *before);
/* Frees all that the statement has taken, apart from its homes. */
void settle(struct generator *g);

/* statements.c */
/* One that uses @feature, which must be allowed here. If no gene is left, it makes one up. */
void statement_with(struct generator *g, u32 feature);
/* Some statements, which may leave for @break_label unless it is 0. */
void block(struct generator *g, u32 break_label);
void statements(struct generator *g, u32 count);

/* numbers.c */
u64 any_constant(struct generator *g);
u32 any_width(struct generator *g);
/* From 0 to @max, and often one of those two. */
u32 up_to(struct generator *g, u32 max);
/* Leaves a number from 0 to @max in @dst, by one of the ways in which programs prove that. */
void make_bounded(struct generator *g, u8 dst, u32 max);
void mix_into(struct generator *g, u8 dst, u8 src);
/* Adds @src to the stack word that reaches the verdict, before something overwrites it. */
void tally(struct generator *g, u8 src);
void gen_arithmetic(struct generator *g);
void gen_constant(struct generator *g);
void gen_conversion(struct generator *g);
void gen_idiom(struct generator *g);
void gen_narrow(struct generator *g);
void gen_tally(struct generator *g);

/* relations.c */
void gen_relations(struct generator *g);
void gen_strides(struct generator *g);

/* totals.c */
void gen_total(struct generator *g);

/* rules.c */
void gen_rule_loop(struct generator *g);
void declare_rules(struct generator *g, FILE *out);

/* memory.c */
void add_area(struct generator *g, struct area area);
/* One with at least @bytes bytes; the stack has as many as a key or a value. */
const struct area *any_area(struct generator *g, u32 bytes, bool writes);
/* Points @dst at @bytes bytes of @area. */
void make_pointer(struct generator *g, u8 dst, const struct area *area, u32 bytes);
void load_from(struct generator *g, const struct area *area, u8 dst);
void gen_load(struct generator *g);
void gen_store(struct generator *g);
void gen_atomic(struct generator *g);
void gen_ordered_access(struct generator *g);
void gen_spill(struct generator *g);
void gen_globals(struct generator *g);
void gen_either_pointer(struct generator *g);
void gen_masked_pointer(struct generator *g);
void gen_pointer_arithmetic(struct generator *g);

/* addresses.c */
void gen_address(struct generator *g);

/* packet.c */
/* These two are false where the program's type has no such thing. */
bool load_edge(struct generator *g, u8 dst, enum field_kind edge);
bool load_length(struct generator *g, u8 dst);
/* Goes to @too_short, or adds an area on the packet. */
void check_packet(struct generator *g, u32 too_short);
void gen_packet_check(struct generator *g);
void gen_packet_walk(struct generator *g);
void gen_context(struct generator *g);
void gen_legacy_load(struct generator *g);

/* conditions.c */
void jump_on_range(struct generator *g, u32 bits, u8 reg, u32 label);
void jump_sometimes(struct generator *g, u32 label);

/* control.c */
void gen_if(struct generator *g);
void gen_select(struct generator *g);
void gen_switch(struct generator *g);
void gen_leave(struct generator *g);
void gen_counted_loop(struct generator *g);
void gen_open_loop(struct generator *g);
void gen_long_jump(struct generator *g);
void gen_jump_table(struct generator *g);

/* maps.c */
struct map_shape map_shape(const struct generator *g, u32 map);
bool holds_maps(u32 map);

/* In a set of kinds of map. Those beyond Linux's share the last bit. */
static inline u64 kind_bit(u32 kind)
{
	return BIT(MIN(kind, 63));
}

/* One of the @kinds. */
u32 any_map(struct generator *g, u64 kinds);
u64 map_kinds_for(const struct helper *helper);
void emit_map(struct generator *g, u8 dst, u32 map);
/* The area on a value of @map, with its pointer at @home. */
struct area value_area(const struct generator *g, u32 map, struct home home);
void declare_data(struct generator *g, FILE *out);

/* helpers.c */
void emit_helper(struct generator *g, u32 id);
void emit_call(struct generator *g, struct call *call);
/* Calls a helper that takes only what is at @argument, and flags. */
void call_on(struct generator *g, u32 id, struct home argument);
/* Goes to @null if r0 is, and gives its home. */
struct home keep_unless_null(struct generator *g, u32 null);
/* A block that cannot be left until the helper @release has had what is at @home. */
void block_holding(struct generator *g, struct home home, u32 release);
void gen_helper(struct generator *g);
void gen_reservation(struct generator *g);
void gen_packet_helper(struct generator *g);
void gen_print(struct generator *g);
void gen_library_call(struct generator *g);

/* lent.c */
void gen_lent(struct generator *g);

/* opaque.c */
void gen_iterator(struct generator *g);
void gen_dynptr(struct generator *g);
void gen_timer(struct generator *g);
void gen_probe(struct generator *g);
void gen_string(struct generator *g);
void declare_opaque(FILE *out);

/* lookups.c */
/* Makes a key for @map on the stack, and returns its offset. It overwrites @scratch. */
s32 write_key(struct generator *g, u32 map, u8 scratch);
/* Follows a @call that has left a value or null in r0. */
void use_lookup(struct generator *g, const struct call *call);
void gen_lookups(struct generator *g);

/* data_plane.c: writes a whole program, from all the genes that are left. */
void write_data_plane(struct generator *g, FILE *out);

/* strings.c */
void gen_search(struct generator *g);
void declare_search(FILE *out);

/* heap.c */
void gen_heap(struct generator *g);
void declare_heap(FILE *out);

/* sleep.c */
/* Sleeps, and puts the new context at its home. */
void emit_sleep(struct generator *g);
void gen_sleep(struct generator *g);

/* functions.c */
/* The line that switches to the function's section. */
const char *section_of(const struct generator *g, const struct function_text *function);
void write_function(struct generator *g, enum function_kind kind, u32 map);
void gen_call(struct generator *g);
void gen_callback(struct generator *g);
void gen_tail_call(struct generator *g);
