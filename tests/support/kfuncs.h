/* The running kernel's numbers for the functions that a program calls by name. */
#pragma once

#include "bytecode/object.h"

/* Copies @program into @insns with those numbers. Returns false if the kernel lacks one. */
bool copy_with_kernel_functions(struct insn *insns, const struct program *program);
