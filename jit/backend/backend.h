/*
 * jit/backend/: a function's IR to machine code, by the steps that all targets share, in the
 * order that they run. It builds on ir/ and opt/. Each target's folder fills in target.h.
 */
#pragma once

#include "jit/backend/target.h"

/* Forms addresses and shifted operands, and copies to registers the constants that @target cannot
 * take in place. */
void select_operands(struct ir *ir, const struct target *target);
void hoist_constants(struct ir *ir, const struct target *target);

/* Fills in every node's registers and adds moves. Blocks are then in the order for emitting. */
struct frame allocate_registers(struct ir *ir, const struct target *target);

void emit_function(struct emitter *emitter, const struct ir *ir);
