/* Linux's contexts, protocol headers and BPF enums, the same on every machine. */
#pragma once

#include "bytecode/btf.h"

extern const char linux_definitions[];

/*
 * Fills the zeroed @btf, inside arena_try(). Depths and counts of nodes are left
 * out. A structure that is known only by its name has a size of 0.
 */
void linux_types_read(struct btf *btf, struct arena *arena);
