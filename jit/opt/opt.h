/*
 * jit/opt/: the passes that improve a body for any target. They build on ir/ and build/.
 * Each takes and leaves an IR on which cfg_analyse() is up to date.
 */
#pragma once

#include "jit/build/body.h"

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
bool convert_chains_to_sets(struct ir *ir, struct jit_tables *tables);
bool convert_branches_to_selects(struct ir *ir);
bool unroll_loops(struct ir *ir, bool may_use_vectors);
bool lower_to_scalar_code(struct ir *ir);
bool fold_known_loads(struct ir *ir, const struct subject *subject);

/* What @load would read at the real @address, or NULL. The code then relies on that map. */
const u8 *known_bytes(const struct subject *subject, const struct node *load, u64 address);

bool convert_stores_to_counts(struct ir *ir);

/* How often @header can run each time that its loop is entered, or UINT64_MAX. */
u64 most_rounds(const struct block *header);

/* Bounds each block's share by those of the blocks before it. One that is cold has none. */
void weigh_blocks(struct ir *ir);
void mark_cold_blocks(struct ir *ir);
