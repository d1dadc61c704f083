/*
 * The passes between bytecode and machine code, in the order that they run.
 * Each takes and leaves an IR on which cfg_analyse() is up to date.
 */
#pragma once

#include "jit/ir/ir.h"
#include "jit/jit.h"
#include "jit/backend/target.h"
#include "runtime/instance.h"

/* One function of a verified program, and the run that it is compiled for. */
struct subject {
	const struct facts *facts;
	struct instance *instance;
	struct jit_code *code;		 /* being made */
	bool is_tail_target;		 /* or is otherwise entered as one */
	u64 scouted_bytes;		 /* a hash map that can grow to this is worth scouting */
	const struct frame_facts *frame; /* the entry, or one that is called */
	const bool *is_called;		 /* as facts->shared */
};

const bool *choose_calls(struct arena *arena, const struct facts *facts, bool calls_all);

/*
 * The *body*: what the program does with one packet, with one return. Gives the
 * most fuel that it can lose if nothing runs twice.
 */
u64 build_body(struct ir *ir, const struct subject *subject);

/* Folds and numbers every value, and removes dead code and needless blocks. */
void optimise(struct ir *ir);
void remove_dead_nodes(struct ir *ir);

/* Returns whether anything changed. */
bool simplify_control_flow(struct ir *ir);

/* Returns whether it left folding more to do. Only @whole_result keeps all 64 bits of r0. */
bool narrow_values(struct ir *ir, bool whole_result);

/* Edges that bring the same values to a block are made to arrive as one. */
void merge_equal_edges(struct ir *ir);

/* Each of these returns whether it left work for optimise().  */
bool merge_bounds_checks(struct ir *ir);
bool drop_fuel_checks(struct ir *ir, u64 affordable_rounds);
bool drop_pause_checks(struct ir *ir, u64 affordable_rounds);
bool convert_chains_to_sets(struct ir *ir, const struct subject *subject);
bool convert_branches_to_selects(struct ir *ir);
bool unroll_loops(struct ir *ir, u32 lanes);

void mark_cold_blocks(struct ir *ir);

enum { MAX_SCOUTED_MAPS = 8 };

/* What lanes compute: with no maps the verdicts, and otherwise a hash for each of those. */
struct lanes_plan {
	u32 lanes;
	u32 map_count;
	uintptr_t maps[MAX_SCOUTED_MAPS];
};

/* Makes @out a body that only finds what @body will look up. False if there is nothing to find. */
bool build_scout(struct ir *out, const struct ir *body, struct lanes_plan *plan);
void remove_lookups(struct ir *ir);

/*
 * Makes @out a function of (packets, results) for one group, which traps if the scalar
 * function has to take the group. False if @body cannot run in lanes.
 */
bool build_group(struct ir *out, const struct ir *body, const struct subject *subject,
		 const struct lanes_plan *plan);
bool is_too_large_for_lanes(const struct ir *body);
bool lanes_pay_off(const struct ir *group, const struct ir *body, u32 count);

/* Turns that into the lanes function, which takes a batch. */
void wrap_group(struct ir *ir, const struct subject *subject, const struct lanes_plan *plan);

/* Turns the body into a whole function: the batch loop, or one that is called for a packet. */
void wrap_body(struct ir *ir, const struct subject *subject);

/* Forms addresses and shifted operands, and copies to registers the constants that @target cannot
 * take in place. */
void select_operands(struct ir *ir, const struct target *target);
void hoist_constants(struct ir *ir, const struct target *target);

/* Fills in every node's registers and adds moves. Blocks are then in the order for emitting. */
struct frame allocate_registers(struct ir *ir, const struct target *target);

void emit_function(struct emitter *emitter, const struct ir *ir);
